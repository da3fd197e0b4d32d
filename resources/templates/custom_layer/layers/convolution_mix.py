"""A custom layer. To check its gradient: blobwire check_gradient layers/convolution_mix.py"""

from collections.abc import Sequence

from blobwire.engine import Blob, CustomLayer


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
