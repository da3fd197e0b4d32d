import random
from itertools import combinations, pairwise

import pytest
from PySide6.QtCore import QRectF

from blobwire.canvas import routing
from blobwire.canvas.arrangement import Arrangement
from blobwire.canvas.export import laid_out
from blobwire.canvas.geometry import Direction
from blobwire.canvas.graph import Graph
from blobwire.canvas.grouping import find_blocks
from blobwire.canvas.scene import DiagramScene
from blobwire.canvas.theme import LIGHT
from blobwire.engine.check import check_document
from blobwire.proto.net_document import NetDocument
from tests.canvas.conftest import LENET
from tests.proto.corpus import corpus

pytestmark = pytest.mark.usefixtures("qapp")


def drawn(net, direction=Direction.DOWN, folded=False):
    graph = Graph(net)
    arrangement = Arrangement(direction=direction, groups=tuple(find_blocks(graph)) if folded else ())
    scene = DiagramScene(LIGHT)
    scene.show_diagram(laid_out(graph, check_document(net, lambda layer: None), arrangement, False))
    return scene


def stretches(scene):
    """Each straight piece of a wire as (left, top, right, bottom) in flow coordinates, with its wire."""
    for wire, item in scene.wires.items():
        for (x0, y0), (x1, y1) in pairwise(item.course):
            yield (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)), wire


def assert_clear(scene):
    flow = scene.diagram.direction.flow
    bodies = [item.scene_body for item in scene.nodes.values()]
    assert not any(one.intersects(other) for one, other in combinations(bodies, 2))
    for (left, top, right, bottom), wire in stretches(scene):
        piece = QRectF(*flow(left - 0.5, top + 0.5), *flow(right - left + 1, max(bottom - top - 1, 0.1)))
        assert not any(map(piece.intersects, bodies)), f"{wire.blob} runs through a node"


def crossings(scene):
    pieces = {(area, wire.blob) for area, wire in stretches(scene)}
    across = [(area, blob) for area, blob in pieces if area[0] != area[2]]
    return len(
        {
            (x, y)
            for (x, top, same, bottom), blob in pieces
            for (left, y, right, _), other in across
            if x == same and left < x < right and top < y < bottom and blob != other
        }
    )


@pytest.mark.parametrize("direction", Direction)
@pytest.mark.parametrize("path", corpus("nets", lambda path: "152" not in path.name))
def test_no_wire_runs_through_a_node(path, direction):
    net = NetDocument.read(path)
    assert_clear(drawn(net, direction))
    assert_clear(drawn(net, direction, folded=True))


@pytest.mark.parametrize("direction", Direction)
@pytest.mark.parametrize("name", ["bvlc_googlenet", "resnet50", "se_resnet50", "squeezenet_v1_1", "mobilenet_v2"])
def test_nested_branches_do_not_cross(shared, name, direction):
    assert crossings(drawn(NetDocument.read(shared / f"corpus/nets/{name}_deploy.prototxt"), direction)) == 0


def test_lenet_crosses_only_where_it_must():
    # Two data layers each feed two readers, as do the scores and the labels: one crossing at either end.
    assert crossings(drawn(NetDocument(LENET))) == 2


def test_labels_pass_outside_the_inception_blocks(shared):
    # Passing between the branches would cost two crossings in each of the nine blocks.
    assert crossings(drawn(NetDocument.read(shared / "corpus/nets/bvlc_googlenet_train_val.prototxt"))) < 18


def test_a_detectors_heads_stand_in_columns(shared):
    scene = drawn(NetDocument.read(shared / "corpus/nets/fork_mobilenet_ssd_deploy.prototxt"))
    for kind in ("mbox_loc", "mbox_conf", "mbox_priorbox"):
        assert len({scene.positions[key][0] for key, item in scene.nodes.items() if kind in item.node.title}) == 1
    lanes = {left for (left, top, _, bottom), wire in stretches(scene) if wire.blob == "data" and bottom - top > 500}
    assert len(lanes) == 1


def test_a_thicket_of_wires_goes_round_the_outside(monkeypatch):
    monkeypatch.setattr(routing, "_EFFORT", (100, 0))
    bottoms = [[n - 1, *([39 - n] if n > 20 else [])] for n in range(40)]
    layers = (
        f'layer {{ type: "Concat" bottom: {[f"u{n}" for n in read]} top: "u{me}" }}' for me, read in enumerate(bottoms)
    )
    scene = drawn(NetDocument("\n".join(layers)))
    assert len(scene.wires) == 39 + 19
    assert_clear(scene)


def tangle(seed):
    chance, layers = random.Random(seed), []
    for number in range(40):
        near = range(max(number - chance.choice((2, 4, 40)), 0), number)
        bottoms = "".join(
            f'bottom: "b{n}" ' for n in chance.sample(near, min(chance.choice((0, 1, 1, 1, 2, 4)), len(near)))
        )
        layers.append(f'layer {{ name: "b{number}" type: "Concat" {bottoms} top: "b{number}" }}')
        layers += [f'layer {{ type: "ReLU" bottom: "b{number}" top: "b{number}" }}'] * chance.choice((0, 0, 1, 2))
    return NetDocument("\n".join(layers))


@pytest.mark.parametrize("direction", Direction)
@pytest.mark.parametrize("seed", range(15))
def test_any_tangle_is_laid_out_clear(seed, direction):
    assert_clear(drawn(tangle(seed), direction))


def test_side_classifiers_fold_apart_from_the_blocks_beside_them(shared):
    graph = Graph(NetDocument.read(shared / "corpus/nets/bvlc_googlenet_train_val.prototxt"))
    blocks = {
        block.name: {graph.layers[key].name.split("/")[0] for key in block.layers} for block in find_blocks(graph)
    }
    for name in ("loss1", "loss2", "inception_4b", "inception_4e"):
        assert blocks[name] == {name}


def test_a_layer_is_described_in_words_before_it_is_wired():
    net = NetDocument('layer { name: "p" type: "Pooling" top: "p" pooling_param { kernel_size: 2 stride: 2 } }')
    diagram = laid_out(Graph(net), check_document(net, lambda layer: None), Arrangement(), False)
    assert [node.summary for node in diagram.nodes.values()] == ["max 2×2, stride 2"]
