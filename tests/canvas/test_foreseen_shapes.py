"""Public nets show their shapes, although their data or their fork of Caffe is not here."""

import pytest

from blobwire.engine.analysis import probe_now
from blobwire.engine.check import check_document
from blobwire.proto.net_document import NetDocument


def first_state(net):
    return check_document(net, probe_now(None)).analyses[0]


def test_a_detector_has_its_1917_boxes(shared):
    blobs = first_state(NetDocument.read(shared / "corpus/nets/fork_mobilenet_ssd_deploy.prototxt")).blobs
    boxes = 19 * 19 * 3 + 6 * sum(side * side for side in (10, 5, 3, 2, 1))
    assert (blobs["mbox_loc"], blobs["mbox_priorbox"]) == ((1, 4 * boxes), (1, 2, 4 * boxes))
    assert (blobs["mbox_conf_softmax"], blobs["detection_out"]) == ((1, boxes, 21), None)


def test_a_crop_and_three_means_stand_in_for_a_missing_database(shared):
    analysis = first_state(NetDocument.read(shared / "corpus/nets/bvlc_googlenet_train_val.prototxt"))
    assert (analysis.blobs["data"], analysis.blobs["loss3/classifier"]) == ((32, 3, 224, 224), (32, 1000))
    assert [problem.layer for problem in analysis.problems] == ["data"]


def test_channels_are_not_guessed(shared):
    assert first_state(NetDocument.read(shared / "corpus/nets/bvlc_caffenet_train_val.prototxt")).blobs["data"] is None


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        ('type: "ROIPooling" bottom: "rois" roi_pooling_param { pooled_h: 6 pooled_w: 7 }', (30, 8, 6, 7)),
        ('type: "ROIPooling" roi_pooling_param { pooled_h: 6 pooled_w: 7 }', None),
        ('type: "Permute" permute_param { order: [0, 3] }', (1, 10, 8, 9)),
        ('type: "Permute" permute_param { order: 4 }', None),
        ('type: "PriorBox" prior_box_param { min_size: 3 aspect_ratio: 2 flip: false }', (1, 2, 4 * 2 * 90)),
        ('type: "PriorBox" prior_box_param { min_size: 3 aspect_ratio: 0 }', None),
        ('type: "Normalize"', (1, 8, 9, 10)),
    ],
)
def test_the_layers_of_forks(layer, shape):
    inputs = 'input: ["x", "rois"] input_shape { dim: [1, 8, 9, 10] } input_shape { dim: [30, 5] }\n'
    assert first_state(NetDocument(f'{inputs}layer {{ bottom: "x" top: "y" {layer} }}')).blobs["y"] == shape
