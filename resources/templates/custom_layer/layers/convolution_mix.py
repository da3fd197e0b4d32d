"""A custom layer. To check its gradient: blobwire check_gradient layers/convolution_mix.py"""

from collections.abc import Sequence

from numba import cuda
from numpy import float32, ndarray

from blobwire.engine import Blob, CustomLayer, GpuBlob


@cuda.jit
def mix(result: ndarray, a: ndarray, b: ndarray, scale: float) -> None:
    index = cuda.grid(1)
    if index < result.size:
        result[index] = scale * (a[index] + b[index])


@cuda.jit
def scaled(result: ndarray, source: ndarray, scale: float) -> None:
    index = cuda.grid(1)
    if index < result.size:
        result[index] = scale * source[index]


class ConvolutionMix(CustomLayer):
    """Mixes two blobs of one shape: key_scale × (a + b)."""

    bottoms = ("a", "b")
    tops = ("mix",)

    key_scale: float = 1.0
    """The factor on the sum. 0.5 gives the mean."""

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        top[0].data[...] = self.key_scale * (bottom[0].data + bottom[1].data)

    def backward(self, top: Sequence[Blob], propagate_down: Sequence[bool], bottom: Sequence[Blob]) -> None:
        for blob, is_wanted in zip(bottom, propagate_down, strict=True):
            if is_wanted:
                blob.diff[...] = self.key_scale * top[0].diff

    # These two are optional. Without them the layer still works on a GPU, but its blobs go to the host and back.

    def forward_gpu(self, bottom: Sequence[GpuBlob], top: Sequence[GpuBlob]) -> None:
        result, a, b = (blob.data.ravel() for blob in (*top, *bottom))
        mix.forall(result.size)(result, a, b, float32(self.key_scale))

    def backward_gpu(self, top: Sequence[GpuBlob], propagate_down: Sequence[bool], bottom: Sequence[GpuBlob]) -> None:
        for blob, is_wanted in zip(bottom, propagate_down, strict=True):
            if is_wanted:
                scaled.forall(blob.diff.size)(blob.diff.ravel(), top[0].diff.ravel(), float32(self.key_scale))
