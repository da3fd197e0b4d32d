"""Short ways to write small nets."""

import numpy as np

from blobwire.engine.analysis import analyse, probe_now
from blobwire.engine.state import net_state
from blobwire.proto import prototxt
from blobwire.proto.messages import NetParameter
from blobwire.proto.upgrade import upgrade_net

UNIFORM = '{ type: "uniform" min: -0.5 max: 0.5 }'
FILLERS = f"weight_filler {UNIFORM} bias_filler {UNIFORM}"


def parse_net(text):
    return upgrade_net(prototxt.parse(text, NetParameter))


def layer(kind, bottoms, tops, settings="", name=None):
    """Bottoms and tops are names with spaces between them. The layer is named after its first top."""
    blobs = [f'{side}: "{each}"' for side, names in (("bottom", bottoms), ("top", tops)) for each in names.split()]
    name = name or (tops.split() or [kind.lower()])[0]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(blobs)} {settings} }}\n'


def inputs(**shapes):
    blocks = " ".join(f"shape {{ {' '.join(f'dim: {size}' for size in shape)} }}" for shape in shapes.values())
    return layer("Input", "", " ".join(shapes), f"input_param {{ {blocks} }}", "input") if shapes else ""


def dense(bottom, top, outputs=4, settings=""):
    return layer("InnerProduct", bottom, top, f"{settings} inner_product_param {{ num_output: {outputs} {FILLERS} }}")


def convolution(bottom, top, window="num_output: 4 kernel_size: 3 pad: 1", settings=""):
    return layer("Convolution", bottom, top, f"{settings} convolution_param {{ {window} {FILLERS} }}")


def analysed(text, phase="TRAIN", folder=None):
    net = parse_net(text)
    return analyse(net, net_state(net, phase), probe_now(folder))


def assert_close(ours, expected, what="", tolerance=1e-4, floor=0.01):
    """Within a share of the largest expected value. Below `floor`, rounding in sums that cancel would dominate."""
    expected = np.asarray(expected)
    assert np.shape(ours) == expected.shape, what
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=floor)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance * largest, err_msg=what)
