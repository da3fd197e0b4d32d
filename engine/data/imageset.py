"""From a list of image files to a database."""

import io
import os
import random
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ...proto.binary import array_to_datum
from ...proto.errors import BlobwireError
from ...proto.messages import Datum
from ..buffer import Shape
from ..log import log
from ..problems import counted, format_shape
from ..progress import Progress, no_progress
from .database import database_writer, numbered_key
from .images import MOST_PIXELS, Colour, array_to_picture, decode_image, read_image_file, resize_image
from .lists import ImageList
from .parallel import map_in_order

_ENCODINGS = {"jpg": "JPEG", "jpeg": "JPEG", "png": "PNG", "bmp": "BMP", "tif": "TIFF", "tiff": "TIFF", "ppm": "PPM"}
_ENCODER_SETTINGS: dict[str | None, dict] = {"JPEG": {"quality": 95}, "PNG": {"compress_level": 1}}  # as OpenCV's


class Converted(NamedTuple):
    value: bytes
    shape: Shape


@dataclass(frozen=True)
class Conversion:
    colour: Colour = "colour"
    size: tuple[int, int] | None = None  # height and width
    encoded: bool = False
    encoding: str = ""  # a file extension; by default each image's own format

    def check(self) -> None:
        if self.encoding and self._format is None:
            raise BlobwireError(f'Images cannot be stored as "{self.encoding}". Use one of: {", ".join(_ENCODINGS)}.')
        if self.size and self.size[0] * self.size[1] > MOST_PIXELS:
            raise BlobwireError(f"{format_shape(self.size)} is larger than the limit of {MOST_PIXELS:,} pixels.")

    @property
    def _format(self) -> str | None:
        return _ENCODINGS.get(self.encoding.lower().lstrip("."))

    def __call__(self, item: tuple[str, int]) -> Converted | BlobwireError:
        """The record for a file and its label, or why there can be none."""
        file, label = item
        try:
            data = read_image_file(file)
            image = decode_image(data, self.colour, file)
        except BlobwireError as error:
            return error
        if self.size:
            image = resize_image(image, *self.size)
        if not self.encoded:
            datum = array_to_datum(image, label)
            datum.encoded = False
            return Converted(datum.SerializeToString(), image.shape)
        picture = Image.open(io.BytesIO(data))
        kind = self._format or (picture.format if picture.format in _ENCODINGS.values() else "PNG")
        if self.size or kind != picture.format or not _decodes_as(picture, self.colour):
            stream = io.BytesIO()
            array_to_picture(image).save(stream, kind, **_ENCODER_SETTINGS.get(kind, {}))
            data = stream.getvalue()
        return Converted(Datum(data=data, label=label, encoded=True).SerializeToString(), image.shape)


def _decodes_as(picture: Image.Image, colour: Colour) -> bool:
    """Whether the file, kept as it is, gives the Data layer the channels and orientation that were asked for."""
    is_upright = "exif" not in picture.info or picture.getexif().get(0x0112, 1) == 1
    return is_upright and picture.mode == ("L" if colour == "grey" else "RGB") and not picture.has_transparency_data


def convert_images(
    listed: ImageList,
    path: Path,
    conversion: Conversion,
    backend: str = "LMDB",
    *,
    shuffle: bool = False,
    check_size: bool = False,
    progress: Progress = no_progress,
) -> int:
    """Returns the number of images stored. Each that cannot be read is logged and left out."""
    conversion.check()
    images = random.sample(listed.images, len(listed.images)) if shuffle else listed.images
    log.info("A total of %d images.", len(images))
    if not any(os.path.isfile(listed.file(image)) for image in images):  # noqa: PTH113
        first = listed.file(listed.images[0])
        raise BlobwireError(f"None of the files in {listed.path} exists. The first should be at {first}.")
    stored = 0
    first_of: dict[Shape, str] = {}
    results = map_in_order(conversion, [(listed.file(image), image.label) for image in images], processes=True)
    with database_writer(path, backend) as put, closing(results):
        for number, (image, result) in enumerate(zip(images, results, strict=True)):
            if isinstance(result, BlobwireError):
                log.warning("%s:%d: %s", listed.path, image.line, result)
                continue
            if result.shape not in first_of:
                first_of[result.shape] = image.name
                if len(first_of) == 2:
                    _report_sizes(first_of, refuse=check_size)
            put(numbered_key(number, image.name), result.value)
            stored += 1
            if stored % 1000 == 0:
                log.info("Processed %d files.", stored)
            progress("Converting", number + 1, len(images))
        if not stored:
            raise BlobwireError(f"None of the files in {listed.path} could be read as an image.")
    if stored % 1000:
        log.info("Processed %d files.", stored)
    if stored < len(images):
        log.warning("Left out %s that could not be read.", counted(len(images) - stored, "image"))
    return stored


def _report_sizes(first_of: dict[Shape, str], *, refuse: bool) -> None:
    (usual, first), (other, name) = first_of.items()
    message = (
        f"{name} is {format_shape(other[1:])}, but {first} is {format_shape(usual[1:])}. "
        "To give all one size, use --resize_width and --resize_height."
    )
    if refuse:
        raise BlobwireError(message)
    log.warning("%s", message)
