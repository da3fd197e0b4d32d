"""The layer that samples boxes within images, as R-CNN is trained."""

import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ...proto.errors import BlobwireError
from ..buffer import Floats, Shape
from ..data.images import read_image
from ..data.transformer import check_means, read_mean, transform_field
from ..data.windows import Window, cut_window, read_windows
from ..layer import Ports, Surroundings
from ..problems import LayerError, Problem, Severity, format_shape, setting_fix
from ..random_stream import RandomStream
from . import register
from .image_layer import ImageFacts, misplaced
from .streaming import Batch, StreamingLayer


@register
class WindowData(StreamingLayer):
    """Draws boxes at random from a window file, and warps each to crop_size.

    fg_fraction of a batch are objects, which overlap a true box by fg_threshold or more. The rest are background,
    with the label 0.
    """

    type_name = "WindowData"
    tops = Ports(("data", "label"))
    blocks = ("window_data_param", "transform_param")
    short_name = "windows"
    starter = (
        "transform_param { crop_size: 227 mirror: true } "
        'window_data_param { source: "data/windows.txt" batch_size: 128 context_pad: 16 }'
    )
    facts: ImageFacts

    def advice(self) -> Iterator[Problem]:
        transform = self.spec.transform_param
        yield from misplaced(self, ("mean_file", "crop_size", "mirror"), "window_data_param", "transform_param")
        for problem in misplaced(self, ("scale",) * (transform.scale != 1), "transform_param", "window_data_param"):
            yield Problem(Severity.WARNING, problem.message, problem.field, problem.fix)
        if self.settings.crop_mode not in ("warp", "square"):
            field, message = self.field("crop_mode"), 'crop_mode is "warp" or "square"; any other means "warp".'
            yield Problem(Severity.WARNING, message, field, setting_fix(field, None))

    def _kinds(self, source: Path, folder: Path | None) -> tuple[int, list[Window], list[Window]]:
        """The channels, the background windows and the objects."""
        settings = self.settings
        channels, windows = read_windows(source, settings.root_folder, folder)
        limit = min(settings.bg_threshold, settings.fg_threshold)
        background = [window._replace(label=0) for window in windows if window.overlap < limit]
        return channels, background, [window for window in windows if window.overlap >= settings.fg_threshold]

    def inspect(self, source: Path, folder: Path | None) -> ImageFacts:
        channels, background, objects = self._kinds(source, folder)
        if channels != 3:
            raise BlobwireError(f"{source} gives {channels} as the channels, but windows are always read with 3.")
        if wrong := next((window for window in objects if window.label < 1), None):
            raise BlobwireError(f"{source}:{wrong.line}: An object's class must be above 0, which is the background.")
        if not objects and self.settings.fg_fraction > 0:
            raise LayerError(f"No window in {source} overlaps by fg_threshold or more.", self.field("fg_threshold"))
        if not background and self.settings.fg_fraction < 1:
            raise LayerError(f"No window in {source} overlaps by less than bg_threshold.", self.field("bg_threshold"))
        mean, labels = read_mean(self.spec.transform_param, folder), [each.label for each in background + objects]
        return ImageFacts((), 0, (min(labels), max(labels)), None if mean is None else mean.shape)

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        side, mean = self.spec.transform_param.crop_size, self.facts.mean
        if not side:
            raise LayerError("It needs a crop_size, to which the windows are warped.", transform_field("crop_size"))
        if 2 * self.settings.context_pad >= side:
            raise LayerError(f"context_pad must be less than half of crop_size, {side}.", self.field("context_pad"))
        if not 0 <= self.settings.fg_fraction <= 1:
            raise LayerError("fg_fraction must be from 0 to 1.", self.field("fg_fraction"))
        check_means(self.spec.transform_param, 3)
        if mean is not None and not (len(mean) == 3 == mean[0] and side <= mean[2] <= mean[1]):
            message = f"The mean file is {format_shape(mean)}, but must be a colour square of at least {side} × {side}."
            raise LayerError(message, transform_field("mean_file"))
        return self.batch_of([(3, side, side), ()])

    def start(self, surroundings: Surroundings) -> None:
        super().start(surroundings)
        transform, side = self.spec.transform_param, self.spec.transform_param.crop_size
        _, self._background, self._objects = self._kinds(self.source, surroundings.folder)
        if (mean := read_mean(transform, surroundings.folder)) is None:
            self._mean = np.broadcast_to(
                np.array(transform.mean_value or 0, np.float32).reshape(-1, 1, 1), (3, side, side)
            )
        else:
            margin = (mean.shape[2] - side) // 2
            self._mean = mean[:, margin : margin + side, margin : margin + side]
        unused = int(transform.mirror or self.is_training)  # Caffe seeds a transformer before and after
        self.position = [int(surroundings.random.words(2 * unused + 2)[unused]), 0]

    def gulps(self, position: Any) -> Generator[Sequence[Batch]]:
        """The position is the seed of the draws, and the number of batches used."""
        (seed, used), size = position, self.whole_batch
        random, read = RandomStream(seed), functools.partial(read_image, colour="colour")
        load = functools.cache(read) if self.settings.cache_images else read
        for number in count():
            words = random.words(size * (1 + self.spec.transform_param.mirror)).reshape(size, -1)
            if number >= used:
                yield [Batch(self._batch(self.share.of(words).tolist(), load), [seed, number + 1])]

    def _batch(self, draws: list[list[int]], load: Callable[[str], np.ndarray]) -> tuple[Floats, Floats]:
        settings, side = self.settings, self.spec.transform_param.crop_size
        first_object = len(draws) - int(np.float32(len(draws)) * np.float32(settings.fg_fraction))
        data, labels = np.zeros((len(draws), 3, side, side), np.float32), np.empty(len(draws), np.float32)
        for item, (choice, *coin) in enumerate(draws):
            windows = self._background if item < first_object else self._objects
            window = windows[choice % len(windows)]
            pixels, place = cut_window(
                load(window.file), window, side, settings.context_pad,
                square=settings.crop_mode == "square", mirror=any(word % 2 for word in coin),
            )  # fmt: skip
            data[item][place] = (pixels - self._mean[place]) * np.float32(settings.scale)
            labels[item] = window.label
        return data, labels
