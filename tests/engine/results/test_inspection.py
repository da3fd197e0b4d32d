"""Expected values come from the formulas, on a net that is small enough to do by numpy."""

import numpy as np
import pytest

from blobwire.engine import Net
from blobwire.engine.results import Inspector, Trained
from blobwire.engine.results.files import FileWatch, classify_files
from blobwire.engine.results.layer_view import shown_layers, weights_of
from blobwire.engine.results.pictures import activation_tiles, filter_tiles, histogram, overlay, sheet
from tests.engine.data.sources import picture, pixels
from tests.engine.layers.nets import assert_close, convolution, dense, inputs, layer, parse_net

TEXT = (
    inputs(data=(1, 3, 6, 5)).replace("input_param", "transform_param { scale: 0.01 mean_value: 120 } input_param")
    + convolution("data", "conv", "num_output: 4 kernel_size: 1")
    + layer("ReLU", "conv", "conv", name="relu")
    + dense("conv", "scores", 3)
    + layer("Softmax", "scores", "prob")
)


@pytest.fixture
def trained():
    return Trained(parse_net(TEXT), Net(parse_net(TEXT)))


def test_activations_and_saliency_follow_the_formulas(trained):
    classifier, image = trained.classifier(), pixels(3, 6, 5)
    inspector = Inspector(classifier)
    for _ in range(2):  # the second time with other weights, as in a training
        (kernels, bias), (rows, _) = trained.parameters("conv"), trained.parameters("scores")
        before = np.einsum("oc,chw->ohw", kernels[..., 0, 0], (image - 120.0) * 0.01) + bias[:, None, None]
        found = {name: inspector.inspect(classifier.classify_array(image), name) for name in ("conv", "relu", "prob")}
        assert_close(found["conv"].activations, before)
        assert_close(found["relu"].activations, before.clip(0))
        assert_close(found["prob"].activations, found["prob"].prediction.probabilities)
        gradient = rows[found["conv"].prediction.label].reshape(4, 6, 5)
        saliency = np.abs(np.einsum("oc,ohw->chw", kernels[..., 0, 0], gradient * (before > 0))).max(axis=0)
        assert_close(found["conv"].saliency, saliency / saliency.max())
        class_map = np.einsum("o,ohw->hw", gradient.mean(axis=(1, 2)), before.clip(0)).clip(0)
        assert_close(found["relu"].class_map, class_map / (class_map.max() or 1))
        assert found["prob"].class_map is None
        trained.weights.params["conv"][0].data[...] *= -2
    assert not any(blob.diff.any() for blobs in trained.weights.params.values() for blob in blobs)


def test_a_sample_of_floats_is_shown_stretched(trained):
    seen = trained.classifier().classify_array(np.linspace(-1, 1, 90, dtype=np.float32).reshape(3, 6, 5)).image
    assert (seen.min(), seen.max()) == (0, 255)


def test_first_filters_are_shown_in_their_own_colours(trained, tmp_path):
    trained.weights.params["conv"][0].data[:, :, 0, 0] = [[1, -1, -1], [-1, -1, 1], [0, 0, 0], [1, 1, 1]]
    trained.weights.save(tmp_path / "w.h5", hdf5=True)
    for each in (trained, Trained(trained.definition, tmp_path / "w.h5")):
        conv, relu = shown_layers(each)[:2]
        found = weights_of(each, conv, (3, 6, 5))
        assert found.filters.pixels[:, 0, 0].tolist() == [[0, 0, 255], [255, 0, 0], [127] * 3, [255] * 3]
        title, counted = found.histograms[0]
        assert (title, counted.counts[[0, 30, -1]].tolist()) == ("Weights 4 × 3 × 1 × 1", [4, 3, 5])
        assert weights_of(each, relu) is None


@pytest.mark.filterwarnings("error")
def test_values_of_any_shape_and_kind_can_be_drawn():
    random = np.random.default_rng(0)
    for _ in range(150):
        values = random.normal(size=random.choice([1, 1, 2, 3, 7, 13], random.integers(1, 6))).astype(np.float32)
        values[random.random(values.shape) < random.choice([0, 0.3, 1])] = random.choice([0, 1e30, np.nan, np.inf])
        for tiles in (filter_tiles(values), filter_tiles(values, (3, 1, 1)), activation_tiles(values)):
            assert sheet(tiles, 64).dtype == np.uint8
            assert tiles.pixels.shape[3:] == (3,)
        assert histogram(values).counts.sum() == values.size
    assert overlay(pixels(6, 5), np.ones((2, 2)), 60).shape == (60, 50, 3)


def test_a_folder_is_classified_and_a_broken_picture_is_named(trained, tmp_path):
    good = [picture(tmp_path / name) for name in ("a b.PNG", "sub/猫.jpg")]
    (tmp_path / "Thumbs.db").write_text("x")
    (tmp_path / "z.png").write_bytes(good[0].read_bytes()[:60])
    classifier = trained.classifier()
    *answers, broken = classify_files(classifier, [tmp_path])
    assert [each[:2] for each in answers] == [(file, str(classifier.classify_picture(file).label)) for file in good]
    assert "z.png: it is cut short" in broken.error


def test_a_watched_file_counts_as_changed_once_it_is_written_out(tmp_path):
    watch = FileWatch(path := picture(tmp_path / "a.png"))
    assert not watch.has_changed()
    path.unlink()
    assert [watch.has_changed() for _ in range(2)] == [False, False]
    picture(tmp_path / "new.png", 20).rename(path)
    assert [watch.has_changed() for _ in range(3)] == [False, True, False]
