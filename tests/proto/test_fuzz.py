"""Seeded damage to real text. protobuf's own parser is the reference for what is valid."""

import random
import re

import pytest
from google.protobuf import text_format

from blobwire.engine.check import check_document
from blobwire.proto.errors import BlobwireError
from blobwire.proto.legacy_text import upgraded_document
from blobwire.proto.messages import NetParameter
from blobwire.proto.net_document import NetDocument
from blobwire.proto.tokens import plain_text
from blobwire.resources import FOLDER

LENET = (FOLDER / "templates/lenet/net.prototxt").read_text()
OLD = """\
input: "data" input_dim: 1 input_dim: 1 input_dim: 4 input_dim: 4
layers { name: "c" type: CONVOLUTION bottom: "data" top: "c" blobs_lr: [1, 2] convolution_param { num_output: 1 } }
layers { layer { name: "p" type: "padding" pad: 1 } bottom: "c" top: "p" }
layers { layer { name: "q" type: "pool" kernelsize: 2 } bottom: "p" top: "q" }
"""
PIECES = [
    *"{}<>[]:,;\"'#\\\n\r\t -.“”″\u00a0\udcb5é",
    *("//", "layer {", "layers {", "layer: [{},{}]", "top:", 'bottom: "x"', "1e99", "0x1F", "010", "-inf", "1.f"),
    *('"\\x41\\101"', '"\\ud800"', "include { phase: TEST }", 'input: "a"', "input_dim: 3", "\n\n", "#}\n"),
]


def damaged(text, chance):
    for _ in range(chance.choice((1, 1, 2, 5))):
        start = chance.choice([match.start() for match in re.finditer(r"\b|\W|\Z", text)])
        end = start + chance.choice((0, 0, 1, 1, 8, 60))
        other = chance.randrange(len(text) + 1)
        text = text[:start] + chance.choice(("", chance.choice(PIECES), text[other : other + 30])) + text[end:]
    return text


def findings(net):
    return net.text, str(net.message), [(found.message, found.span) for found in net.diagnostics]


@pytest.mark.parametrize("seed", range(6))
def test_any_text_is_a_document(seed):
    chance = random.Random(seed)
    net = NetDocument()
    for _ in range(100):
        text = damaged(chance.choice((LENET, LENET, OLD, net.text)), chance)
        net = net.with_text(text)
        assert findings(net) == findings(NetDocument(text)), "reparsing a part must equal parsing the whole"
        assert net.text == text
        check_document(net, lambda layer: None)
        for repair in (found.repair for found in net.diagnostics[:2] if found.repair):
            assert net.spliced(repair.splices).text != text
        try:
            upgraded_document(net)
        except BlobwireError:
            assert net.diagnostics


@pytest.mark.parametrize("seed", range(4))
def test_what_we_accept_protobuf_reads_the_same_once_saved(seed):
    chance = random.Random(seed)
    accepted = 0
    for _ in range(150):
        net = NetDocument(damaged(LENET, chance))
        if not net.diagnostics:
            accepted += 1
            saved = net.to_bytes().decode(errors="replace")
            assert text_format.Parse(saved, NetParameter()) == net.written
            assert NetDocument(plain_text(net.text)).written == net.written
    assert accepted > 10
