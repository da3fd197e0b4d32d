"""Runs a user's layer class inside a net."""

from __future__ import annotations

import contextlib
import importlib
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...proto.errors import BlobwireError
from ...proto.messages import FillerParameter, LayerParameter
from ..blob import Blob
from ..buffer import Floats, Shape
from ..layer import Family, Layer, Parameter, Variables
from ..problems import CodeError, format_shape
from ..program import Program
from .on_gpu import GpuMethods
from .user_classes import BlobList, UserLayer

_OURS = (str(Path(__file__).parent.parent), "<frozen", contextlib.__file__, importlib.__file__)


@contextlib.contextmanager
def reporting(subject: str) -> Iterator[None]:
    """Turns an exception in users' code into one message, with the innermost line of the file that was entered."""
    try:
        yield
    except CodeError:
        raise
    except BlobwireError as error:
        raise CodeError(f"{subject}: {error}") from error
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_OURS)]
        places = [f" ({frame.filename}:{frame.lineno})" for frame in frames if frame.filename == frames[0].filename]
        raise CodeError(f"{subject}: {type(error).__name__}: {error}{''.join(places[-1:])}") from error


class CodeLayer(Layer):
    """The user's methods get blobs of their own, which are copied from and to the net's. So they can reshape them
    and keep their arrays, while the net stores its own as it likes.
    """

    family = Family.CUSTOM
    runs_user_code = True
    instance: UserLayer

    _bottom: list[Blob] | None = None
    _is_ahead = False  # its forward method has run for the coming pass

    def __init__(self, spec: LayerParameter, phase: int) -> None:
        super().__init__(spec, phase)
        self.safe_in_place = bool(spec.bottom and spec.top)

    def create(self, folder: Path | None) -> UserLayer:
        """Import the user's code, and make an instance with its settings."""
        raise NotImplementedError

    def load(self, folder: Path | None) -> None:
        with reporting(f'Layer "{self.name}"'):
            self.instance = self.create(folder)
        self.knows_shapes = True
        self._on_gpu = GpuMethods.of(self.instance, self._call) if self.spec.bottom else None
        self.reshapes_by_value &= self._on_gpu is None

    def make(self, user_class: type[UserLayer], **attributes: Any) -> UserLayer:
        """The attributes are there for the class's own __init__ too."""
        instance = user_class.__new__(user_class)
        vars(instance).update(attributes, blobs=BlobList(), phase=self.phase, type=self.type_name)
        instance.__init__()  # type: ignore[misc]
        return instance

    def _call(self, method: str, *arguments: Sequence[Any]) -> None:
        with reporting(f'Layer "{self.name}"'):
            getattr(self.instance, method)(*arguments)

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        if self._bottom is None:
            self._set_up(bottoms)
        elif list(bottoms) != self._given:
            self._take_shapes(bottoms)
            self._call("reshape", self._bottom, self._top)
        return [blob.shape for blob in self._top]

    def _set_up(self, shapes: Sequence[Shape]) -> None:
        """As in Caffe, a top with its bottom's name is the very same blob."""
        self._bottom = bottom = [Blob() for _ in shapes]
        names, tops = self.spec.bottom, self.spec.top or [""] * self.is_loss
        self._top = [bottom[n] if names[n : n + 1] == [name] else Blob() for n, name in enumerate(tops)]
        self._take_shapes(shapes)
        self._call("setup", bottom, self._top)
        self._call("reshape", bottom, self._top)
        self._parameters = [Parameter(b.shape, FillerParameter(), values=b.data) for b in self.instance.blobs]

    def _take_shapes(self, shapes: Sequence[Shape]) -> None:
        self._given = list(shapes)
        for blob, shape in zip(self._bottom or (), shapes, strict=True):
            blob.reshape(*shape)

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        return self._parameters

    # The tops' shapes are known only once the user's forward method has run, so that runs ahead of the net's pass.

    def reshape(self, bottoms: Sequence[Floats]) -> Sequence[Shape]:
        self._take_shapes([array.shape for array in bottoms])
        for blob, array in zip(self._bottom or (), bottoms, strict=True):
            blob.data[...] = array
        self._call("reshape", self._bottom or [], self._top)
        self._call("forward", self._bottom or [], self._top)
        self._is_ahead = True
        return [blob.shape for blob in self._top]

    def next_shapes(self) -> Sequence[Shape]:
        if self._is_ahead:
            return [blob.shape for blob in self._top]
        for blob, buffer in zip(self._top, self._outputs, strict=True):
            if buffer.pinned:  # a script may be filling it through net.blobs
                blob.reshape(*buffer.shape)
                blob.data[...] = buffer.read()
        return self.reshape([])

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        self._outputs = [each.data.buffer for each in top]
        for blob, param in zip(self.instance.blobs, self.params, strict=False):
            blob.data_buffer, blob.diff_buffer = param.data.buffer, param.diff.buffer
            blob.data_buffer.pin()
            blob.diff_buffer.pin()
        on_gpu = self._on_gpu.forward(len(top), len(bottom)) if self._on_gpu else None
        ops.host(self._deliver, [each.data for each in top], [each.data for each in (*bottom, *self.params)], on_gpu)

    def _deliver(self, *arrays: Floats) -> None:
        tops, bottoms = arrays[: len(self._top)], arrays[len(self._top) :][: len(self._given)]
        if not self._is_ahead:
            self.reshape(bottoms)
        self._is_ahead = False
        for array, blob in zip(tops, self._top, strict=True):
            if array.shape != blob.shape:
                raise CodeError(
                    f'Layer "{self.name}": It made a top {format_shape(blob.shape)} instead of '
                    f"{format_shape(array.shape)}. To choose its shapes, it needs a reshape method."
                )
            array[...] = blob.data

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        self._wanted = [each.wants_gradient for each in bottom]
        results = [each.diff for each in bottom if each.wants_gradient]
        sums = [each.diff for each in self.params]  # the user's blobs are these very buffers
        known = [each.data for each in (*self.params, *((*top, *bottom) if self._on_gpu else ()))]
        on_gpu = self._on_gpu.backward(len(top), self._wanted) if self._on_gpu else None
        ops.host(self._propagate, results + sums, [each.diff for each in top] + sums + known, on_gpu)

    def _propagate(self, *arrays: Floats) -> None:
        wanted = [blob for blob, is_wanted in zip(self._bottom or (), self._wanted, strict=True) if is_wanted]
        for blob, array in zip(self._top, arrays[len(wanted) + len(self.params) :], strict=False):
            blob.diff[...] = array
        self._call("backward", self._top, list(self._wanted), self._bottom or [])
        for array, blob in zip(arrays, wanted, strict=False):
            if blob.count != array.size:
                raise CodeError(
                    f'Layer "{self.name}": It left a gradient of {format_shape(blob.shape)} for a bottom of '
                    f"{format_shape(array.shape)}. Give a top of another size a name of its own."
                )
            array[...] = blob.diff.reshape(array.shape)
