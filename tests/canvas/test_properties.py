import random

import pytest

from blobwire.canvas import wiring
from blobwire.canvas.graph import Graph, Link
from blobwire.canvas.hints import tooltip
from blobwire.canvas.model import EditorModel
from blobwire.proto.document import SolverDocument
from blobwire.proto.errors import BlobwireError
from blobwire.proto.net_document import NetDocument
from tests.canvas.conftest import LENET, SOLVER
from tests.canvas.random_edits import BRANCHED, Editing
from tests.conformance.conftest import oracle as oracle
from tests.conformance.oracle import CaffeFailed


def load(model, seed, project):
    model.load(NetDocument(BRANCHED) if seed % 2 else NetDocument(LENET), SolverDocument(SOLVER), project)
    return Editing(model, random.Random(seed))


def by_place(graph):
    index = graph.net.index
    return {(index[a], top, index[b], bottom, mask) for ((a, top), (b, bottom)), mask in graph.links.items()}


def state(model):
    return model.net.text, model.solver.text, model.arrangement


@pytest.mark.parametrize("seed", range(16))
def test_text_and_canvas_agree_and_undo_restores_every_byte(user, project, seed):
    model, stack = user.model, user.model.undo_stack
    editing = load(model, seed, project)
    history = {0: state(model)}
    for _ in range(40):
        editing.step()
        history[stack.index()] = state(model)
        reopened = NetDocument(model.net.text)
        assert reopened.message == model.net.message
        assert by_place(Graph(reopened)) == by_place(model.graph)
        diagram = user.scene.diagram
        assert diagram.node_of.keys() == model.graph.layers.keys()
        assert (user.scene.nodes.keys(), user.scene.wires.keys()) == (diagram.nodes.keys(), diagram.wires.keys())
        drawn = {(wire.start[0], wire.end[0]) for wire in diagram.wires}
        ends = {(diagram.node_of[top.layer], diagram.node_of[bottom.layer]) for top, bottom in model.graph.links}
        assert drawn == {(start, end) for start, end in ends if start != end}
        for key, item in user.scene.nodes.items():
            assert item.node.is_group or item.node.title == (model.net.layer(key).name or "(no name)")
    user.sheet.grab()
    for index in [*reversed(history), *history]:
        stack.setIndex(index)
        assert state(model) == history[index]
    stack.setIndex(0)
    assert model.net.to_bytes() == (BRANCHED if seed % 2 else LENET).encode()


@pytest.mark.parametrize("seed", range(6))
def test_every_command_in_every_view_can_be_undone(user, project, seed):
    model, commands = user.model, user.editor.commands
    editing = load(model, seed, project)
    chance, first = editing.chance, state(model)
    menus = [*commands.edit_menu, *commands.layer_menu, *commands.view_menu, *commands.views * 3]
    for _ in range(40):
        editing.step()
        if user.scene.wires and chance.random() < 0.3:
            model.select(())
            user.view.mark(chance.choice(list(user.scene.diagram.wires)))
        elif model.graph.layers:
            model.select(editing.layers())
        chance.choice([action for action in menus if action]).trigger()
        for _ in range(2):
            if user.editor.picker.isVisible():
                user.press("Return")
        for item in list(user.scene.nodes.values())[::4]:
            for _, point, _ in [*item.sockets(True), *item.sockets(False)]:
                tooltip(user.view, item.pos() + point)
    model.undo_stack.setIndex(0)
    assert state(model) == first


def flows(graph):
    """Who feeds whom. Bottoms of a Concat close up when one goes, so their positions are left out."""
    return {(top, bottom.layer) for top, bottom in graph.links}


@pytest.mark.parametrize("seed", range(16))
def test_wiring_changes_no_other_wire(qapp, project, seed):
    model = EditorModel()
    editing = load(model, seed, project)
    for _ in range(25):
        editing.step(with_text=False)
        graph = model.graph
        if not graph.links:
            continue
        old, new, doomed = editing.link(), Link(editing.port("top"), editing.port("bottom")), editing.layer()
        others = {(top, bottom.layer) for top, bottom in graph.links if bottom != old.bottom}
        after = Graph(wiring.unwire(graph, [old]))
        assert others <= flows(after) <= flows(graph)
        assert (old.top, old.bottom.layer) in others or (old.top, old.bottom.layer) not in flows(after)
        kept = {(top, reader) for top, reader in flows(graph) if doomed not in (top.layer, reader)}
        assert kept <= flows(Graph(wiring.delete(graph, [doomed])))
        try:
            after = Graph(wiring.wire(graph, new))
        except BlobwireError:
            assert wiring.refusal(graph, new)
            continue
        others = {(top, bottom.layer) for top, bottom in graph.links if bottom != new.bottom}
        assert others | {(new.top, new.bottom.layer)} <= flows(after)


def blob_shapes(text, phases):
    with open("edited.prototxt", "wb") as file:  # noqa: PTH123 (runs in Caffe's Python)
        file.write(text)
    blobs = (caffe.Net("edited.prototxt", phase).blobs for phase in phases)  # noqa: F821
    return [{name: tuple(blob.data.shape) for name, blob in each.items()} for each in blobs]


def sound_nets(model, editing, wait, steps):
    """Edit at random. Take the fixes that are offered, and undo what leaves a problem.

    A Python layer is undone too: a check never runs its code, so it cannot know whether that loads.
    """
    seen = set()
    for _ in range(steps):
        start = model.undo_stack.index()
        editing.step(with_text=False)
        for _ in range(3):
            wait()
            editing.fix()
        wait()
        types = {layer.type for layer in model.graph.layers.values()}
        if model.problems or not types or "Python" in types:
            model.undo_stack.setIndex(start)
        elif model.net.text not in seen:
            seen.add(model.net.text)
            yield model.net


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 16))])
def test_a_net_without_problems_loads_in_caffe_with_our_shapes(qtbot, project, oracle, seed):
    model = EditorModel()
    editing = load(model, seed, project)
    model.commit("No solver", solver=SolverDocument())
    checked = 0
    for net in sound_nets(model, editing, lambda: qtbot.waitUntil(lambda: not model.facts.busy), 60):
        analyses = model.report.analyses
        try:
            theirs = oracle.call(blob_shapes, net.to_bytes(), [each.state.phase for each in analyses], folder=project)
        except CaffeFailed as error:
            pytest.fail(f"{error}\n{net.text}")
        for analysis, shapes in zip(analyses, theirs, strict=True):
            assert analysis.blobs == {name: shapes.get(name) for name in analysis.blobs}, net.text
        checked += 1
    assert checked >= 5
