"""The table of costs and the status bar."""

from .user import settle


def test_the_deploy_view_shows_the_costs_of_the_deploy_net(user):
    chooser = user.window.editor.view_chooser
    chooser.setFocus()
    user.press("End")
    assert chooser.currentText() == "Deploy"
    settle()
    work = {row.name: row.values[1] for row in user.window.inspector.table.rows.shown}
    assert work["conv1"] == 20 * 24 * 24 * 5 * 5  # for one picture
    assert not work.keys() & {"test_data", "accuracy", "loss"}
    text = user.window.statusBar().costs.text()
    assert text.startswith(f"{len(work)} layers") and text.endswith("to run")
    user.select("conv1")
    assert "Output 1" in user.window.inspector.costs.text() and "100" not in user.window.inspector.costs.text()
