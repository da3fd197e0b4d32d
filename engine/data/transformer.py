"""A `transform_param` at work. Training and prediction both go through it, so they cannot disagree."""

from pathlib import Path

import numpy as np

from ...proto import binary
from ...proto.errors import BlobwireError
from ...proto.messages import TRAIN, TransformationParameter
from ..buffer import Floats, Shape
from ..operations import StoredImages
from ..paths import find_input
from ..problems import LayerError, counted, format_shape, setting_fix
from ..random_stream import RandomStream
from .datums import Samples


def transform_field(name: str) -> tuple[str, str]:
    return "transform_param", name


def read_mean(settings: TransformationParameter, folder: Path | None) -> Floats | None:
    """The mean image, as channels x height x width."""
    if not settings.HasField("mean_file"):
        return None
    try:
        mean = binary.blob_to_array(binary.read_blob(find_input(settings.mean_file, folder)))
    except BlobwireError as error:
        raise LayerError(str(error), transform_field("mean_file")) from error
    return mean[0] if mean.ndim == 4 and len(mean) == 1 else mean


def check_means(settings: TransformationParameter, channels: int) -> None:
    means = len(settings.mean_value)
    if means and settings.HasField("mean_file"):
        field = transform_field("mean_value")
        raise LayerError("It has both a mean_file and a mean_value; use one.", field, setting_fix(field, None))
    if means not in (0, 1, channels):
        message = f"It has {means} mean_value for {counted(channels, 'channel')}; give one, or one each."
        raise LayerError(message, transform_field("mean_value"))


def transformed_shape(settings: TransformationParameter, sample: Shape, mean: Shape | None) -> Shape:
    """The shape that a stored sample gets. Raises LayerError where the settings do not suit it."""
    (channels, height, width), crop = sample, settings.crop_size
    check_means(settings, channels)
    if mean is not None and mean != sample:
        message = (
            f"The mean file is {format_shape(mean)}, but the images are {format_shape(sample)}. "
            "Compute the mean of these images with compute_image_mean, or give a mean_value for each channel."
        )
        raise LayerError(message, transform_field("mean_file"))
    if crop > min(height, width):
        field = transform_field("crop_size")
        message = f"crop_size is {crop}, but the images are only {height} × {width}."
        raise LayerError(message, field, setting_fix(field, min(height, width)))
    return (channels, crop, crop) if crop else sample


class Transformer:
    """y = (x - mean) * scale, then a crop and a mirror. Without `random`, it crops the centre and never mirrors."""

    def __init__(self, settings: TransformationParameter, phase: int, folder: Path | None = None) -> None:
        self.settings = settings
        self.mean_image = read_mean(settings, folder)
        self.mean_values = np.array(settings.mean_value, np.float32).reshape(-1, 1, 1)
        self.scale = np.float32(settings.scale)
        self.crop, self.mirrors = settings.crop_size, settings.mirror
        self.crops_randomly = bool(self.crop) and phase == TRAIN
        self.is_random = self.mirrors or self.crops_randomly
        self._whole_mean = np.empty(0, np.float32)
        self._shapes: dict[Shape, Shape] = {}

    def shape(self, sample: Shape) -> Shape:
        if sample not in self._shapes:
            mean = None if self.mean_image is None else self.mean_image.shape
            self._shapes[sample] = transformed_shape(self.settings, sample, mean)
        return self._shapes[sample]

    def apply(self, samples: Samples, out: Floats, random: RandomStream | None = None) -> None:
        if isinstance(samples, np.ndarray) and not (self.is_random and random):
            self._place(samples, out, self.centre(samples.shape[1:]))
        elif isinstance(samples, np.ndarray) and self._are_plain_bytes(samples, out):
            from .cropping import crop_bytes  # it needs numba, which checking a net must not load

            stored = self.for_kernel(samples, random)
            if self._whole_mean.shape != samples.shape[1:]:
                self._whole_mean = np.ascontiguousarray(np.broadcast_to(stored.mean, samples.shape[1:]), np.float32)
            crop_bytes(out, samples, self._whole_mean, np.array(self.scale), stored.crops)
        else:
            crops = self._crops(len(samples), np.array([sample.shape[1:] for sample in samples]), random).tolist()
            for sample, target, (row, column, mirror) in zip(samples, out, crops, strict=True):
                self._place(sample, target, self._window(row, column), mirror=mirror)

    def _are_plain_bytes(self, samples: np.ndarray, out: Floats) -> bool:
        fits = out.shape == (len(samples), *self.shape(samples.shape[1:])) and out.dtype == np.float32
        return fits and samples.dtype == np.uint8 and samples[0].flags.c_contiguous and out.flags.c_contiguous

    def for_kernel(self, samples: np.ndarray, random: RandomStream | None) -> StoredImages:
        """What a kernel needs to do the same as `apply`."""
        mean = self.mean_values if self.mean_image is None else self.mean_image
        crops = self._crops(len(samples), np.array(samples.shape[2:]), random)
        return StoredImages(samples, crops, mean if mean.size else np.zeros(1, np.float32), float(self.scale))

    def _crops(self, count: int, sizes: np.ndarray, random: RandomStream | None) -> np.ndarray:
        """For each sample: the first row, the first column, and 1 to mirror. They may share one height and width."""
        crops = np.zeros((count, 3), np.int32)
        if random and self.is_random:
            words = random.words(count * (self.mirrors + 2 * self.crops_randomly)).reshape(count, -1)
            if self.mirrors:
                crops[:, 2] = words[:, 0] & 1
        if random and self.crops_randomly:
            crops[:, :2] = words[:, -2:] % (sizes - (self.crop - 1))
        elif self.crop:
            crops[:, :2] = (sizes - self.crop) // 2
        return crops

    def centre(self, sample: Shape) -> tuple:
        """The index of the central crop."""
        return self._window((sample[1] - self.crop) // 2, (sample[2] - self.crop) // 2)

    def _window(self, row: int, column: int) -> tuple:
        return (..., slice(row, row + self.crop), slice(column, column + self.crop)) if self.crop else (...,)

    def _place(self, source: np.ndarray, out: Floats, window: tuple, *, mirror: bool = False) -> None:
        flip = (..., slice(None, None, -1 if mirror else 1))
        out[...] = source[window][flip]
        if self.mean_image is not None:
            out -= self.mean_image[window][flip]
        elif self.mean_values.size:
            out -= self.mean_values
        if self.scale != 1:
            out *= self.scale
