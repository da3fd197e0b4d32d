"""A project's own layers: in the palette and the inspector at once, and run only with consent."""

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from blobwire.engine.custom.consent import distrust
from blobwire.engine.project import create_project

from .user import wait_until


@pytest.fixture
def project(tmp_path):
    """As if someone had sent it. Its layer's file leaves a trace when it runs."""
    folder = create_project(tmp_path / "Mix", "custom_layer").folder
    distrust(folder)
    with (folder / "layers/convolution_mix.py").open("a") as file:
        file.write(f"\nopen({str(tmp_path / 'ran')!r}, 'w').close()\n")
    return folder


def test_a_custom_layer_has_an_entry_and_a_form_and_runs_only_with_consent(user, tmp_path):
    assert user.window.layer_palette.item("ConvolutionMix").toolTip().count("key_scale") == 1
    user.model.select(each.id for each in user.model.net.layers if each.message.type == "ConvolutionMix")
    (field,) = [path for path in user.window.inspector.rows if path[-1] == "key_scale"]
    user.fill(*field, 0.25)
    assert "key_scale: 0.25" in user.model.net.text
    user.set_solver(max_iter=1, test_iter=1)
    with user.answering("Cancel") as said:
        user.train()
    assert "ConvolutionMix" in said[0] and not (tmp_path / "ran").exists()
    with user.answering("Run it"):
        user.train()
    assert user.window.training.run.info()["status"] == "finished" and (tmp_path / "ran").exists()


def test_consent_can_be_given_for_good(user, open_window, project):
    net = user.model.net.message
    assert open_window(project).window.consent.missing(net) == ["ConvolutionMix"]
    with user.answering("Always for this project"):
        assert user.window.consent.to_run(net)
    assert open_window(project).window.consent.missing(net) == []


def test_a_layer_written_meanwhile_is_there_on_coming_back(user, project):
    source = (project / "layers/convolution_mix.py").read_text()
    (project / "layers/other.py").write_text(source.replace("ConvolutionMix", "OtherMix"))
    QApplication.sendEvent(user.window, QEvent(QEvent.Type.WindowActivate))
    assert user.window.layer_palette.item("OtherMix")


def test_a_layer_that_exits_ends_only_its_run(user, project):
    with (project / "layers/convolution_mix.py").open("a") as file:
        file.write("raise SystemExit('no more data')\n")
    with user.answering("Run it"):
        user.press("F5")
    wait_until(lambda: not user.window.training.is_active, 60)
    assert "no more data" in user.notices
    assert user.window.engine.call(lambda: "still working") == "still working"
