import inspect

import numpy as np
import pytest
from PIL import Image

from blobwire.engine import pycaffe as caffe


def test_arrays_and_messages(both):
    def script():
        io, values = caffe.io, np.arange(24).reshape(2, 3, 4)
        datums = [io.array_to_datum(values.astype(np.uint8), 3), io.array_to_datum(values / 7)]
        old = caffe.proto.caffe_pb2.BlobProto(num=1, channels=2, height=3, width=4, data=values.ravel().tolist())
        blob, vector = io.array_to_blobproto(values, -values), io.arraylist_to_blobprotovector_str([values, values[0]])
        return (
            [message.SerializeToString() for message in (*datums, blob)],
            [io.datum_to_array(datum) for datum in datums],
            [io.blobproto_to_array(old), io.blobproto_to_array(blob, True), vector],
            io.blobprotovector_str_to_arraylist(vector),
        )

    both(script)


@pytest.fixture
def pictures(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(13, 18, 4), dtype=np.uint8)
    colour = Image.fromarray(pixels[..., :3])
    made = {
        "colour.png": colour,
        "alpha.png": Image.fromarray(pixels),
        "grey.png": colour.convert("L"),
        "palette.png": colour.convert("P"),
        "deep.png": Image.fromarray(pixels[..., 0].astype(np.uint16) * 250),
    }
    for name, picture in made.items():
        picture.save(tmp_path / name)
    return list(made)


def use_constant_edges():
    """Caffe asks for them since 1.0."""
    if "blobwire" not in caffe.__name__:
        resize = caffe.io.resize
        caffe.io.resize = lambda *arguments, **options: resize(*arguments, mode="constant", **options)


def with_constant_edges(source, name, *arguments):
    namespace = {"caffe": caffe, "np": np}
    exec(source, namespace)
    namespace["use_constant_edges"]()
    return namespace[name](*arguments)


@pytest.fixture
def both_resizing(both):
    def run(script, *arguments):
        source = inspect.getsource(use_constant_edges) + "if True:\n" + inspect.getsource(script)
        return both(with_constant_edges, source, script.__name__, *arguments)

    return run


def test_loading_and_cropping_images(both, pictures):
    def script(names):
        images = [caffe.io.load_image(name) for name in names]
        greys = [caffe.io.load_image(name, color=False) for name in names if name != "alpha.png"]
        return images, greys, caffe.io.oversample(images[:2], (6, 7))

    both(script, pictures)


def test_resizing(both_resizing):
    def script():
        random = np.random.RandomState(0)
        sizes = ((20, 31), (7, 9), (3, 40), (45, 50), (20, 5))
        images = [random.rand(20, 31, channels).astype("f") * 9 - 2 for channels in (1, 3, 4)] + [np.ones((5, 5, 3))]
        return [caffe.io.resize_image(image, size) for image in images for size in sizes]

    both_resizing(script)


def test_scikit_images_resize(both):
    def script():
        pixels = np.random.RandomState(0).randint(256, size=(20, 31, 3)).astype(np.uint8)
        grey = pixels[..., 0] / 255
        cases = ((pixels, (33, 40)), (pixels / 255, (45, 12, 3)), (grey, (7, 9)), (grey, (5, 40, 1)))
        return [caffe.io.resize(image, size) for image, size in cases]

    both(script)


def test_the_transformer(both_resizing, pictures):
    def script():
        results = []
        for mean in (np.array([104, 117, 123]), np.arange(108.0).reshape(3, 6, 6)):
            transformer = caffe.io.Transformer({"data": (1, 3, 6, 6)})
            transformer.set_transpose("data", (2, 0, 1))
            transformer.set_channel_swap("data", (1, 2, 0))
            transformer.set_raw_scale("data", 255)
            transformer.set_mean("data", mean)
            transformer.set_input_scale("data", 0.017)
            ready = transformer.preprocess("data", caffe.io.load_image("colour.png"))
            results += [ready, transformer.deprocess("data", ready[None]), transformer.mean["data"]]
        return results

    both_resizing(script)


def test_the_classifier_and_the_detector(both_resizing, pictures):
    def script():
        caffe.set_random_seed(3)
        caffe.Net("deploy.prototxt", caffe.TEST).save("a.caffemodel")
        steps = {"mean": np.array([0.4, 0.5, 0.6]), "raw_scale": 2, "channel_swap": (2, 1, 0), "input_scale": 0.5}
        images = [caffe.io.load_image(name) for name in ("colour.png", "grey.png")]
        classifier = caffe.Classifier("deploy.prototxt", "a.caffemodel", image_dims=(9, 8), **steps)
        centres = classifier.predict(images, oversample=False)
        if "blobwire" in caffe.__name__:
            oversampled = classifier.predict(images)
        else:  # its own division fails under Python 3
            crops = caffe.io.oversample([caffe.io.resize_image(image, (9, 8)) for image in images], (6, 6))
            classifier.image_dims = (6, 6)
            oversampled = classifier.predict(crops, oversample=False).reshape(2, 10, -1).mean(1)
        detector = caffe.Detector("deploy.prototxt", "a.caffemodel", **steps)
        windows = np.array([[0, 0, 8, 8], [2, 5, 13, 11]])
        return centres, oversampled, detector.detect_windows([("colour.png", windows), ("grey.png", windows[:1])])

    both_resizing(script)
