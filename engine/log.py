"""The training log. Its lines are those that Caffe's log parsers read."""

import logging
from collections.abc import Iterator, Mapping

from .buffer import Floats

log = logging.getLogger("blobwire")


def output_lines(outputs: Mapping[str, Floats], loss_weights: Mapping[str, float]) -> Iterator[str]:
    """`name = value` for each element of each output."""
    for name, values in outputs.items():
        weight = loss_weights.get(name, 0)
        for value in values.ravel().tolist():
            yield f"{name} = {value:g}" + (f" (* {weight:g} = {weight * value:g} loss)" if weight else "")
