"""Calls a user's `forward_gpu` and `backward_gpu`, which launch kernels on arrays that stay on the device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from .user_classes import CustomLayer, UserLayer


class GpuBlob(NamedTuple):
    """numba's device arrays. `diff` is None in the forward pass, and where no gradient is wanted."""

    data: Any
    diff: Any = None


class GpuMethods:
    """During a call, the layer's `gpu_blobs` are its parameters."""

    def __init__(self, instance: UserLayer, call: Callable[..., None]) -> None:
        self.instance, self.call = instance, call

    @classmethod
    def of(cls, instance: UserLayer, call: Callable[..., None]) -> GpuMethods | None:
        """A backward pass on the host may rely on what the host's forward pass kept, so it keeps both there."""
        needs_host = type(instance).backward is not UserLayer.backward and not hasattr(instance, "backward_gpu")
        offers = isinstance(instance, CustomLayer) and hasattr(instance, "forward_gpu")
        return cls(instance, call) if offers and not needs_host else None

    def forward(self, tops: int, bottoms: int) -> Callable[..., None]:
        def run(*arrays: Any) -> None:
            blobs = [GpuBlob(array) for array in arrays]
            self.instance.gpu_blobs = blobs[tops + bottoms :]
            self.call("forward_gpu", blobs[tops : tops + bottoms], blobs[:tops])

        return run

    def backward(self, tops: int, wanted: Sequence[bool]) -> Callable[..., None] | None:
        """The arrays come in the order that CodeLayer.backward gives them."""

        def run(*arrays: Any) -> None:
            params, rest = len(self.instance.blobs), iter(arrays)
            bottom_diffs = [next(rest) if is_wanted else None for is_wanted in wanted]
            sums, top_diffs, _, weights, top_data = ([*islice(rest, n)] for n in (params, tops, params, params, tops))
            self.instance.gpu_blobs = [*map(GpuBlob, weights, sums)]
            top, bottom = [*map(GpuBlob, top_data, top_diffs)], [*map(GpuBlob, rest, bottom_diffs)]
            self.call("backward_gpu", top, list(wanted), bottom)

        return run if hasattr(self.instance, "backward_gpu") else None
