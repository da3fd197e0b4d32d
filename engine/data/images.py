"""Image files as Caffe sees them through OpenCV: channels x height x width bytes, in BGR order."""

import functools
import io
import warnings
from contextlib import suppress
from typing import Literal

import numpy as np
import simplejpeg
from PIL import Image, ImageOps, UnidentifiedImageError

from ...proto.errors import BlobwireError
from ...proto.files import PathLike, read_bytes

Colour = Literal["colour", "grey", "native"]

MOST_PIXELS = 80_000_000
MOST_FILE_BYTES = 512 << 20
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF", "JPEG2000", "SUN", "AVIF")
_JPEG_HEAD_BYTES = 1 << 20
_BAND_ROWS = 64
_ONE = 2048  # OpenCV interpolates bytes in fixed point

warnings.filterwarnings("ignore", module=r"PIL\.")  # about damaged or huge pictures, which get a message of ours


def read_image_file(path: PathLike) -> bytes:
    return read_bytes(path, "image", MOST_FILE_BYTES)


def read_image(path: PathLike, colour: Colour) -> np.ndarray:
    return decode_image(read_image_file(path), colour, path)


def decode_image(data: bytes, colour: Colour, path: PathLike | None = None, *, blend: bool = False) -> np.ndarray:
    """With `blend`, transparent parts show white."""
    if (image := _plain_jpeg(data, colour)) is not None:
        return image
    picture = decode_picture(data, colour, path)
    return picture_to_array(_on_white(picture) if blend else picture, colour)


def _plain_jpeg(data: bytes, colour: Colour) -> np.ndarray | None:
    """The same pixels as Pillow's, which takes eight times as long to open a small JPEG as to decode it."""
    if not data.startswith(b"\xff\xd8") or data.find(b"Exif\0", 0, _JPEG_HEAD_BYTES) >= 0:
        return None
    with suppress(ValueError, KeyError):  # Pillow says what is wrong with it
        height, width, stored, _ = simplejpeg.decode_jpeg_header(data)
        if stored in ("YCbCr", "Gray") and height * width <= MOST_PIXELS:
            as_grey = colour == "grey" or (colour == "native" and stored == "Gray")
            return simplejpeg.decode_jpeg(data, "GRAY" if as_grey else "BGR").transpose(2, 0, 1)
    return None


def read_picture(path: PathLike, colour: Colour = "colour") -> Image.Image:
    return decode_picture(read_image_file(path), colour, path)


def decode_picture(data: bytes, colour: Colour, path: PathLike | None = None) -> Image.Image:
    """Upright and in 8 bits. As in OpenCV, native pictures are not turned."""
    refusal = f"Cannot read the image {path}" if path else "Cannot decode its image"
    try:
        picture = Image.open(io.BytesIO(data), formats=_FORMATS)
        if picture.width * picture.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        if colour == "grey":
            picture.draft("L", None)  # a JPEG's own brightness channel
        picture.load()
        if colour != "native" and ("exif" in picture.info or picture.format == "TIFF"):
            ImageOps.exif_transpose(picture, in_place=True)
    except UnidentifiedImageError as error:
        raise BlobwireError(f"{refusal}: it is not a picture in a known format.") from error
    except Image.DecompressionBombError as error:
        raise BlobwireError(f"{refusal}: it is larger than the limit of {MOST_PIXELS:,} pixels.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise BlobwireError(f"{refusal}: it is cut short or damaged.") from error
    if picture.mode.startswith("I"):
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return picture


def is_grey(picture: Image.Image) -> bool:
    return picture.mode in ("1", "L", "LA", "F")


def fit_picture(picture: Image.Image, shape: tuple[int, ...], *, blend: bool = False) -> np.ndarray:
    """As 1 or 3 channels of the given height and width. With `blend`, transparent parts show white."""
    image = picture_to_array(_on_white(picture) if blend else picture, colour_for(shape))
    return resize_image(image, *shape[1:])


def colour_for(shape: tuple[int, ...]) -> Colour:
    return "grey" if shape[0] == 1 else "colour"


def _on_white(picture: Image.Image) -> Image.Image:
    if not picture.has_transparency_data:
        return picture
    layer = picture if picture.mode == "RGBA" else picture.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), layer)


def picture_to_array(picture: Image.Image, colour: Colour) -> np.ndarray:
    """Alpha is dropped, not blended, unless the channels are native."""
    if colour == "native" and picture.mode not in ("1", "L") and picture.has_transparency_data:
        return _planes(picture.convert("RGBA"), "BGRA")
    if is_grey(picture) and colour != "colour":
        return _planes(picture if picture.mode == "L" else picture.convert("L"), "L")
    is_png = picture.format == "PNG"
    if picture.mode == "P":
        picture = picture.convert("RGBA")
    planes = _planes(picture if picture.mode in ("RGB", "RGBA") else picture.convert("RGB"), "BGR")
    if colour != "grey":
        return planes
    # libpng rounds down, with weights of its own
    return _grey(planes, (3737, 19234, 9797), 0) if is_png else _grey(planes, (3736, 19234, 9798), 1 << 14)


def _grey(planes: np.ndarray, weights: tuple[int, int, int], rounding: int) -> np.ndarray:
    """Weights are out of 2 ** 15. A band at a time, since the sums for a whole large picture would take gigabytes."""
    grey = np.empty((1, *planes.shape[1:]), np.uint8)
    for top in range(0, planes.shape[1], _BAND_ROWS):
        blue, green, red = planes[:, top : top + _BAND_ROWS].astype(np.int32)
        grey[0, top : top + _BAND_ROWS] = (blue * weights[0] + green * weights[1] + red * weights[2] + rounding) >> 15
    return grey


def _planes(picture: Image.Image, order: str) -> np.ndarray:
    pixels = np.frombuffer(picture.tobytes("raw", order), np.uint8)
    return pixels.reshape(picture.height, picture.width, len(order)).transpose(2, 0, 1)


def as_bytes(values: np.ndarray) -> np.ndarray:
    """For display: numbers that are not bytes are stretched to them."""
    if values.dtype == np.uint8:
        return values
    return ((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8)


def array_to_picture(image: np.ndarray) -> Image.Image:
    """From grey or BGR bytes."""
    return Image.fromarray(image[0] if len(image) == 1 else np.ascontiguousarray(image[2::-1].transpose(1, 2, 0)))


def resize_image(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """OpenCV's INTER_LINEAR, to the bit: no smoothing, and the aspect ratio is not kept."""
    channels, old_height, old_width = image.shape
    if (old_height, old_width) == (height, width):
        return image
    above, below, upper, lower = _taps(old_height, height, 1, False)
    left, right, near, far = _taps(old_width, width, channels, True)
    rows = image.transpose(1, 2, 0).reshape(old_height, -1)
    chosen = rows.take((above, below), 0)
    blend = chosen.take(left, axis=2) * near
    blend += chosen.take(right, axis=2) * far
    blend >>= 4
    blend *= np.array((upper, lower))[..., None]
    blend >>= 16
    total = blend[0] + blend[1]
    total += 2
    total >>= 2
    return total.astype(np.uint8).reshape(height, width, channels).transpose(2, 0, 1)


@functools.lru_cache(maxsize=256)
def _taps(old: int, new: int, channels: int, across: bool) -> tuple[np.ndarray, ...]:
    """For each new value along an axis: the positions of two old ones, and their weights."""
    centres = ((np.arange(new) + 0.5) * (1 / (new / old)) - 0.5).astype(np.float32)
    if across:
        centres = centres.clip(0, old - 1)
    first = np.floor(centres)
    share = centres - first
    places = (np.clip(first + step, 0, old - 1).astype(np.intp)[:, None] * channels for step in (0, 1))
    weights = (np.rint(part * _ONE).astype(np.int32).repeat(channels) for part in (1 - share, share))
    return *((place + np.arange(channels)).ravel() for place in places), *weights
