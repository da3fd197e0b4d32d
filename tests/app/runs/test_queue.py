from PySide6.QtCore import QPoint

from blobwire.app.runs.dialogs import ResumeDialog, RulesDialog
from blobwire.app.runs.sweep_dialog import SweepDialog
from blobwire.engine.runs.run import list_runs
from tests.app.data.steps import dialog_of
from tests.app.window.user import wait_until
from tests.engine.runs.projects import last_weights, train

from .steps import RunsTab


def test_a_sweep_fills_a_table_that_sorts_by_number(user):
    tab = RunsTab(user)
    user.push("Sweep")
    dialog = dialog_of(SweepDialog, user)
    user.press("Ctrl+A")
    user.type("0,02")
    assert "ambiguous" in dialog.outcome.text()
    assert not dialog.ok.isEnabled()
    user.press("Ctrl+A")
    user.type("0.02 1e-5")
    user.click(dialog.more)
    dialog.lines[1][0].setCurrentText("hidden.num_output")
    user.click(dialog.lines[1][1])
    user.type("8, 16")
    assert dialog.outcome.text().startswith("4 runs")
    user.push("Start", dialog)
    user.activate()
    tab.wait_for_statuses(*["finished"] * 4)
    wait_until(lambda: len(tab.plotted()) == 4)
    tab.sort_by("hidden.num_output")
    assert tab.column("hidden.num_output") == ["8", "8", "16", "16"]
    tab.sort_by("Best accuracy")
    assert tab.column("base_lr") == ["1e-5", "1e-5", "0.02", "0.02"]
    user.train()
    tab.wait_for_statuses(*["finished"] * 5)
    for expected in (["1e-5", "1e-5", "0.02", "0.02", ""], ["0.02", "0.02", "1e-5", "1e-5", ""]):
        tab.sort_by("base_lr")
        assert tab.column("base_lr") == expected


def test_stop_halts_the_queue_which_waits_after_a_restart_until_it_is_started(user, open_window, project):
    tab = RunsTab(user)
    user.start_training()
    for max_iter in (11, 12):
        user.model.set_solver_field("max_iter", max_iter)
        user.push("Queue")
    tab.wait_for_statuses("running", "queued", "queued")
    user.press("Shift+F5")
    tab.wait_for_statuses("stopped", "queued", "queued")
    wait_until(lambda: any(each.text() == "Start 2" and each.isVisible() for each in tab.panel.buttons.values()))
    user.window.shut_down()

    tab = RunsTab(user := open_window(project))
    tab.wait_for_statuses("stopped", "queued", "queued")
    user.push("Start 2")
    tab.wait_for_statuses("stopped", "finished", "finished")
    assert tab.column("Iterations")[:2] == ["12", "11"]


def test_a_run_resumes_from_the_chosen_snapshot(project, open_window):
    first = train(project)
    tab = RunsTab(user := open_window(project))
    tab.select("001")
    user.push("Resume", tab.panel)
    dialog = dialog_of(ResumeDialog, user)
    assert dialog.max_iter.value() == 80
    user.press("Down")
    assert (dialog.snapshot.currentText(), dialog.max_iter.value()) == ("Iteration 20", 40)
    user.push("Resume", dialog)
    tab.wait_for_statuses("finished", "finished")
    assert last_weights(list_runs(project)[1]) == last_weights(first)
    assert wait_until(lambda: tab.plotted().get("002"))[0][0] == 20


def test_early_stopping_is_set_for_the_project(user, project):
    tab = RunsTab(user)
    user.press("Ctrl+F8")
    dialog = dialog_of(RulesDialog, user)
    user.click(dialog.stops, QPoint(6, dialog.stops.height() // 2))
    user.push("Save", dialog)
    user.activate()
    wait_until((project / "runs/rules.json").exists)
    user.set_solver(max_iter=100000)
    user.train()
    tab.wait_for_statuses("stopped early")
    assert tab.panel.summaries[0].iteration == tab.panel.summaries[0].best_iteration + 50
