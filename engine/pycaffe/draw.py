"""`caffe.draw`. The draw_net command does the drawing, so Graphviz is not needed and Qt stays out of the script."""

from __future__ import annotations

import subprocess
import tempfile
from copy import deepcopy
from pathlib import Path
from typing import Any

from ...proto import files
from ...proto.messages import NetParameter, Phase
from ...proto.upgrade import upgrade_net
from ..state import is_included, net_state
from .launchers import blobwire_command
from .net import FileName, path_of
from .runtime import CaffeError, as_caffe_errors


def _shown(caffe_net: NetParameter, phase: int | None) -> NetParameter:
    """The layers of a phase, without any weights."""
    net = upgrade_net(deepcopy(caffe_net))
    layers = [layer for layer in net.layer if phase is None or is_included(layer, net_state(net, phase))]
    for layer in layers:
        del layer.blobs[:]
    return NetParameter(name=net.name, layer=layers)


def draw_net(
    caffe_net: NetParameter, rankdir: str, ext: str = "png", phase: int | None = None, display_lrm: bool = False
) -> bytes:
    """The contents of a PNG, JPEG, SVG or PDF file."""
    with tempfile.TemporaryDirectory() as folder:
        net, image = Path(folder, "net.prototxt"), Path(folder, f"net.{ext}")
        net.write_text(str(_shown(caffe_net, phase)), encoding="utf-8")
        flags = ["--rankdir", rankdir, "--phase", "ALL" if phase is None else Phase.Name(phase)]
        done = subprocess.run([*blobwire_command(), "draw_net", net, image, *flags], capture_output=True, text=True)
        if done.returncode:
            raise CaffeError(done.stderr.strip().replace(str(image), image.name))
        return image.read_bytes()


def draw_net_to_file(
    caffe_net: NetParameter,
    filename: FileName,
    rankdir: str = "LR",
    phase: int | None = None,
    display_lrm: bool = False,
) -> None:
    path = path_of(filename)
    with as_caffe_errors():
        files.write_bytes(path, draw_net(caffe_net, rankdir, path.suffix[1:], phase))


def get_pydot_graph(
    caffe_net: NetParameter, rankdir: str, label_edges: bool = True, phase: int | None = None, display_lrm: bool = False
) -> Any:
    """Layers as boxes and blobs as octagons. This alone needs pydot."""
    import pydot

    graph = pydot.Dot(graph_type="digraph", rankdir=rankdir)
    blobs: dict[str, Any] = {}
    for index, layer in enumerate(_shown(caffe_net, phase).layer):
        graph.add_node(box := pydot.Node(f"layer{index}", label=f"{layer.name} ({layer.type})", shape="box"))
        for name in (name for name in (*layer.bottom, *layer.top) if name not in blobs):
            blobs[name] = pydot.Node(f"blob{len(blobs)}", label=name, shape="octagon")
            graph.add_node(blobs[name])
        for ends in [(blobs[name], box) for name in layer.bottom] + [(box, blobs[name]) for name in layer.top]:
            graph.add_edge(pydot.Edge(*ends))
    return graph
