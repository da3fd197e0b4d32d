import re

import pytest

from blobwire.engine.runs.run import latest_weights
from tests.app.commands.running import replace_in
from tests.app.window.user import settle, wait_until

from .steps import RunsTab


def badges(user):
    nodes = (item.node for item in user.view.diagram_scene.nodes.values())
    return {node.title: node.highlight.badge for node in nodes if node.highlight}


def test_nodes_show_gradients_and_dead_units_while_it_trains(user):
    user.start_training()
    wait_until(lambda: "relu" in badges(user))
    assert badges(user).keys() == {"conv", "hidden", "relu", "scores"}
    assert re.fullmatch(r"∇ \de-\d+", badges(user)["conv"])
    assert re.fullmatch(r"\d+% dead", badges(user)["relu"])
    user.press("Ctrl+F12")
    assert not badges(user)
    user.press("Ctrl+F12", "Shift+F5")
    user.wait_for_training()
    assert badges(user)
    user.select("hidden")
    user.fill("inner_product_param", "num_output", 9)
    assert not badges(user)


def test_a_divergence_marks_its_layer_and_one_click_mends_it(user):
    user.set_solver(base_lr="1e20")
    user.train()
    (layer,) = wait_until(lambda: [name for name, badge in badges(user).items() if badge == "diverged"])
    assert f'of layer "{layer}"' in user.notices
    settle()
    user.push("Roll back to the start with base_lr 0.01")
    tab = RunsTab(user)
    tab.wait_for_statuses("diverged", "finished")
    assert tab.panel.summaries[1].loss < 1
    assert user.model.solver.message.base_lr == pytest.approx(0.01)
    assert not user.notices
    assert "diverged" not in badges(user).values()


def test_a_run_whose_units_have_died_is_stopped_and_rolled_back(project, open_window):
    replace_in(project / "solver.prototxt", "base_lr: 0.02", "base_lr: 0.5")
    user = open_window(project)
    user.start_training()
    wait_until(lambda: 'The units of layer "relu" are dead' in user.notices)
    settle()
    user.push("Stop and roll back")
    tab = RunsTab(user)
    tab.wait_for_statuses("stopped", "running")
    assert float(tab.column("base_lr")[0]) <= 0.05


def test_after_a_divergence_the_pad_goes_back_to_the_last_good_weights(user, project):
    recognizer, good = user.window.recognizer, user.model.solver.text

    def train(**settings):
        user.model.set_solver_text(good)
        for name, value in settings.items():
            user.model.set_solver_field(name, value)
        user.train()

    train(base_lr=1e20)
    wait_until(lambda: not recognizer.source)
    train(max_iter=20)
    train(base_lr=1e20, snapshot=1)  # its snapshots are as useless as its end
    wait_until(lambda: recognizer.source == "run 002 at iteration 20")
    assert recognizer.trained.weights == latest_weights(project)
    train(lr_policy="step", stepsize=450, gamma=1e20, max_iter=1000)
    wait_until(lambda: recognizer.source == "run 004 at iteration 200")
    assert recognizer.trained.weights == latest_weights(project)
    assert "run 004 at iteration 200" in user.window.pad.note.text()
