import codecs
import random

import pytest
from google.protobuf import text_format

from blobwire.proto.document import SolverDocument
from blobwire.proto.net_document import NetDocument
from tests.proto.corpus import changed_lines, corpus, is_legacy

EVERY_FILE = [*corpus("nets"), *corpus("solvers")]


def read(path):
    return (NetDocument if path.parent.name == "nets" else SolverDocument).read(path)


@pytest.mark.parametrize("path", EVERY_FILE)
def test_opens_and_saves_byte_for_byte(path, tmp_path):
    read(path).write(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == path.read_bytes().removeprefix(codecs.BOM_UTF8)


@pytest.mark.parametrize("path", [each for each in EVERY_FILE if not (each.id or "").startswith(("fork_", "intel_"))])
def test_reads_what_protobuf_reads(path):
    document = read(path)
    text = path.read_bytes().decode("utf-8-sig", "replace")
    assert document.written == text_format.Parse(text, document.kind())
    assert document.diagnostics == []


def numbers(node, path=()):
    """The path of each number that is written in a block."""
    for name in dict.fromkeys(child.name for child in node.children):
        for position, child in enumerate(node.named(name)):
            if child.children is not None:
                yield from numbers(child, (*path, name, position))
            elif child.value[0].isdigit() and name not in ("solver_mode", "bias_term", "snapshot_diff"):
                yield (*path, name, position)


@pytest.mark.parametrize("path", corpus("nets", lambda path: not path.name.startswith(("v0_", "v1_"))))
def test_changing_a_layers_field_changes_one_line(path):
    net = NetDocument.read(path)
    fields = [(key, field) for key, _, block in net.layers if block for field in numbers(block.nodes[0])]
    for key, field in random.Random(0).sample(fields, min(len(fields), 12)):
        changed = net.set_in_layer(key, field, 4321)
        (old,), (new,) = changed_lines(net.text, changed.text)
        assert new.replace("4321", net.layer_node(key).find(field)[0].value) == old
        assert changed.layer_node(key).find(field)[0].value == "4321"


@pytest.mark.parametrize("path", corpus("solvers"))
def test_changing_or_adding_a_solver_field_touches_one_line(path):
    solver = SolverDocument.read(path)
    (_,), (new,) = changed_lines(solver.text, solver.set("base_lr", 0.125).text)
    assert new.startswith("base_lr: 0.125")
    added = solver.set("clip_gradients", 35)
    assert [line.strip() for line in added.text.splitlines() if line not in solver.text.splitlines()] == [
        "clip_gradients: 35"
    ]
    assert added.set("clip_gradients", None).text.rstrip() == solver.text.rstrip()


@pytest.mark.parametrize("path", corpus("nets", lambda path: not is_legacy(path)))
def test_adding_a_layer_keeps_every_other_line(path):
    net = NetDocument.read(path)
    added = net.insert_layers(len(net.layers), ['layer { name: "added" type: "ReLU" }'])
    assert [layer.message.name for layer in added.layers[len(net.layers) :]] == ["added"]
    before, after = ([line for line in each.to_bytes().splitlines() if line.strip()] for each in (net, added))
    assert [line for line in after if b'"added"' not in line] == before
