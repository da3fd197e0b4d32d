"""Old formats, against Caffe's own upgrade tools."""

import subprocess

import numpy as np
import pytest
from google.protobuf import text_format

from blobwire.proto import binary
from blobwire.proto.errors import BlobwireError
from blobwire.proto.legacy_text import upgraded_document
from blobwire.proto.messages import NetParameter, SolverParameter, V1LayerParameter
from blobwire.proto.net_document import NetDocument
from blobwire.proto.prototxt import parse, read_net, read_solver
from tests.proto.corpus import corpus, is_legacy

EVERY_V1_TYPE = "".join(f'layers {{ name: "{n}" type: {n} }}\n' for n in V1LayerParameter.LayerType.keys()[1:])
V1_FIELDS = """
layers {
  name: "data" type: DATA top: "data" include { phase: TRAIN }
  data_param { source: "a" scale: 0.5 mean_file: "m" crop_size: 3 mirror: true batch_size: 2 }
}
layers { name: "list" type: IMAGE_DATA top: "x" image_data_param { source: "l" scale: 2 } }
layers {
  name: "ip" type: INNER_PRODUCT bottom: "data" top: "ip" loss_weight: 2
  param: "w" param: "b" blob_share_mode: PERMISSIVE blobs_lr: 1 blobs_lr: 2 weight_decay: 0
}
"""
V0_FIELDS = (
    'input: "b0"'
    + " input_dim: 1" * 4
    + "\n"
    + "".join(
        f'layers {{ layer {{ name: "l{n}" type: {settings} }} bottom: "b{n}" top: "b{n + 1}" }}\n'
        for n, settings in enumerate(
            [
                '"data" source: "s" scale: 0.5 meanfile: "m" batchsize: 4 cropsize: 3 mirror: true rand_skip: 2',
                '"padding" pad: 2',
                '"conv" num_output: 4 biasterm: false kernelsize: 3 group: 2 stride: 2 blobs_lr: 1 weight_decay: 0 '
                'weight_filler { type: "xavier" } bias_filler { value: 1 }',
                '"pool" pool: AVE kernelsize: 2 stride: 2 pad: 1',
                '"lrn" local_size: 3 alpha: 0.1 beta: 0.5 k: 2',
                '"dropout" dropout_ratio: 0.25',
                '"innerproduct" num_output: 5 biasterm: true',
                '"concat" concat_dim: 0',
                '"images" source: "l" batchsize: 1 new_height: 4 new_width: 5 shuffle_images: true',
                '"window_data" source: "w" det_fg_threshold: 0.4 det_context_pad: 3 det_crop_mode: "square"',
                '"hdf5_data" source: "h" batchsize: 2',
                '"hdf5_output" hdf5_output_param { file_name: "o" }',
                '"infogain_loss" source: "i"',
                *(
                    f'"{kind}"'
                    for kind in ("softmax_loss", "bnll", "tanh", "split", "im2col", "multinomial_logistic_loss")
                ),
            ]
        )
    )
)
INPUTS = 'input: "a" input: "b" input_shape { dim: 2 } input_shape { dim: 3 }\n'
BATCH_NORM = 'layer { name: "bn" type: "BatchNorm" param { lr_mult: 1 } param {} param {} }'


@pytest.fixture
def by_caffe(caffe_bin, tmp_path):
    def upgrade(tool, path):
        subprocess.run([caffe_bin / f"upgrade_{tool}", path, tmp_path / "out"], check=True, capture_output=True)
        return (tmp_path / "out").read_bytes()

    return upgrade


def assert_upgrades_as_caffe(path, by_caffe):
    expected = text_format.Parse(by_caffe("net_proto_text", path), NetParameter())
    assert read_net(path) == expected
    rewritten = NetDocument(upgraded_document(NetDocument.read(path)).text)
    assert (rewritten.is_legacy, rewritten.diagnostics) == (False, [])
    assert rewritten.message == expected


@pytest.mark.parametrize("path", corpus("nets", lambda path: is_legacy(path) or "resnet50" in path.name))
def test_real_old_nets(path, by_caffe):
    assert_upgrades_as_caffe(path, by_caffe)


@pytest.mark.parametrize("text", [EVERY_V1_TYPE, V1_FIELDS, V0_FIELDS, INPUTS + BATCH_NORM], ids=range(4))
def test_every_old_type_and_field(text, by_caffe, tmp_path):
    (tmp_path / "old").write_text(text)
    assert_upgrades_as_caffe(tmp_path / "old", by_caffe)


@pytest.mark.parametrize("path", corpus("solvers", lambda path: path.name.startswith("legacy")))
def test_real_old_solvers(path, by_caffe):
    assert read_solver(path) == text_format.Parse(by_caffe("solver_proto_text", path), SolverParameter())


@pytest.mark.parametrize("text", [V1_FIELDS, V0_FIELDS], ids=["v1", "v0"])
def test_old_weights(text, by_caffe, tmp_path):
    net = parse(text, NetParameter)
    holder = net.layers[2].layer if net.layers[2].HasField("layer") else net.layers[2]
    holder.blobs.add(num=1, channels=1, height=2, width=3, data=np.arange(6.0))
    binary.write_message(tmp_path / "old", net)
    expected = NetParameter.FromString(by_caffe("net_proto_binary", tmp_path / "old"))
    assert binary.read_weights(tmp_path / "old") == expected
    assert any(layer.blobs for layer in expected.layer)


def test_real_v1_weights(shared, by_caffe):
    path = shared / "corpus/models/cifar10_quick_v1/weights.caffemodel"
    assert binary.read_weights(path) == NetParameter.FromString(by_caffe("net_proto_binary", path))


def test_upgraded_text_keeps_comments_and_the_fields_of_forks():
    old = '# Before\nlayers {\n  name: "a"  # beside\n  type: ROI_THING\n  blobs_lr: 2\n  roi { size: 7 }\n}\n'
    assert upgraded_document(NetDocument(old)).text == (
        '# Before\nlayer {\n  name: "a"  # beside\n  type: "ROI_THING"\n  param {\n    lr_mult: 2\n  }\n'
        "  roi { size: 7 }\n}\n"
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("layer {}\nlayers {}", "mixes"),
        ('input: "a" input_dim: 1', 'four "input_dim"'),
        ('layers { layer { name: "x" type: "wobble" } }', "unknown old type"),
    ],
)
def test_what_cannot_be_upgraded_says_why(text, said):
    with pytest.raises(BlobwireError, match=said):
        NetDocument(text).raise_errors()
