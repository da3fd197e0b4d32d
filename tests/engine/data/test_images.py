import io

import numpy as np
import pytest
from PIL import Image

from blobwire.engine.data.images import decode_image, decode_picture, picture_to_array
from tests.engine.data.sources import pixels


@pytest.mark.parametrize("colour", ["colour", "grey", "native"])
def test_a_jpeg_has_the_same_pixels_for_training_as_for_classifying(colour):
    random = np.random.default_rng(0)
    for seed in range(100):
        picture = Image.fromarray(pixels(*random.integers(1, 50, 2), 3, seed=seed))
        options = {"subsampling": seed % 3, "progressive": seed % 2, "quality": int(random.integers(30, 100))}
        picture.convert(random.choice(["RGB", "RGB", "L", "CMYK"])).save(file := io.BytesIO(), "JPEG", **options)
        data = file.getvalue()
        np.testing.assert_array_equal(
            decode_image(data, colour), picture_to_array(decode_picture(data, colour), colour)
        )
