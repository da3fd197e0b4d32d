"""The device menu, and a window that outlives a GPU's errors."""

import pytest

from blobwire.engine.backends import devices
from blobwire.engine.backends.devices import Gpu, NoGpuError
from blobwire.proto.errors import BlobwireError

from .user import wait_until


@pytest.fixture
def cards(monkeypatch):
    """What the driver reports. Tests fill it before they open a window."""

    def survey():
        if not found:
            raise NoGpuError("NVIDIA's driver is not installed.")
        return found

    found = []
    monkeypatch.delenv(devices.SIMULATOR_VARIABLE, raising=False)
    monkeypatch.setattr(devices, "_cards", survey)
    return found


def test_asking_for_a_gpu_that_is_not_there_says_why_and_changes_nothing(cards, user):
    user.press("Ctrl+Alt+G")
    wait_until(lambda: "driver is not installed" in user.notices, 30)
    assert user.window.devices.entries["cpu"].isChecked() and not user.window.isWindowModified()


def test_a_solver_for_a_gpu_trains_on_the_cpu_and_says_so(cards, user):
    user.model.set_solver_field("solver_mode", "GPU")
    user.set_solver(max_iter=1)
    user.train()
    assert user.window.training.error is None and "on the CPU" in user.notices and "driver" in user.notices
    user.push("Set it to CPU")
    assert "solver_mode: CPU" in user.model.solver.text


def test_the_choice_is_an_undoable_setting_of_the_solver(cards, open_window, project):
    cards += [Gpu(0, "Old", (6, 1)), Gpu(1, "New & large")]
    user = open_window(project)
    menu = user.window.devices
    wait_until(lambda: "cuda:1" in menu.entries, 30)
    user.press("Ctrl+Alt+G")
    wait_until(lambda: "too old" in user.notices, 30)
    user.press("Ctrl+Alt+Shift+1")
    wait_until(lambda: user.window.device == "cuda:1", 30)
    assert menu.button.text() == "GPU 1" and "device_id: 1" in user.model.solver.text and not user.notices
    user.press("Ctrl+Z")
    assert (user.window.device, menu.button.text(), user.window.isWindowModified()) == ("cpu", "CPU", False)


def test_after_an_error_on_the_gpu_the_cpu_is_one_click_away(cards, open_window, project, monkeypatch):
    def create(number):
        raise BlobwireError("GPU 0 has no memory left.")

    cards.append(Gpu(0, "Small"))
    monkeypatch.setattr("blobwire.engine.backends.cuda.backend.create", create)
    user = open_window(project)
    user.model.set_solver_field("solver_mode", "GPU")
    user.set_solver(max_iter=1)
    user.train()
    assert "no memory left" in user.notices
    user.push("Use the CPU")
    user.train()
    assert user.window.training.run.info()["status"] == "finished"
