"""The classes from which users derive their layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ...proto.errors import BlobwireError
from ..blob import Blob
from ..problems import format_shape


class BlobList(list[Blob]):
    def add_blob(self, *shape: int) -> None:
        self.append(Blob(*shape))


class UserLayer:
    """`caffe.Layer`. `setup` is called once, and `reshape` then and before each forward pass."""

    blobs: BlobList  # the parameters that it learns; add them in `setup`
    gpu_blobs: Sequence[Any]  # the same as GpuBlobs, inside `forward_gpu` and `backward_gpu` if it has those
    phase: int
    param_str: str
    type: str

    def setup(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Check the bottoms, and make the parameters."""

    def reshape(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Give the tops their shapes."""

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Write the tops' data."""
        raise BlobwireError("It has no forward method.")

    def backward(self, top: Sequence[Blob], propagate_down: Sequence[bool], bottom: Sequence[Blob]) -> None:
        """Replace the diff of each bottom whose flag is set, and add to the diffs of `blobs`."""
        raise BlobwireError("It has no backward method, but a gradient must pass through it.")


class CustomLayer(UserLayer):
    """A layer type named after the subclass. The subclass's docstring is its help, and its annotated attributes are
    the settings in its prototxt block.

    Write the declarations as plain literals: the editor reads them from the file without running it.
    """

    bottoms: ClassVar[Sequence[str]] = ("input",)  # "name?" may be left out, and a last "name..." may repeat
    tops: ClassVar[Sequence[str]] = ("output",)
    without_gradient: ClassVar[Sequence[str]] = ()  # bottoms such as labels
    is_loss: ClassVar[bool] = False
    block: ClassVar[str] = ""  # by default the type's name, as in convolution_mix_param

    def __init_subclass__(cls, **options: Any) -> None:
        from .finding import register_class

        super().__init_subclass__(**options)
        register_class(cls)

    def reshape(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        """Unless overridden: a loss is a scalar, and other layers have bottoms and tops of one shape."""
        for blob, shape in zip(top, usual_shapes([each.shape for each in bottom], len(top), self.is_loss), strict=True):
            blob.reshape(*shape)


def usual_shapes(bottoms: Sequence[tuple[int, ...]], tops: int, is_loss: bool) -> list[tuple[int, ...]]:
    if is_loss:
        return [()] * tops
    if not bottoms:
        raise BlobwireError("A layer without bottoms needs a reshape method.")
    if len(set(bottoms)) > 1:
        raise BlobwireError(f"Its bottoms must have one shape, but are {' and '.join(map(format_shape, bottoms))}.")
    return [bottoms[0]] * tops
