"""Kernels with a thread for each element: formulas, padding, and the preprocessing of images."""

from __future__ import annotations

from collections.abc import Sequence

from ....formula import Formula
from ....tensor import Tensor
from ...axes import joint_axes, merged
from ..device import Limits
from .draft import Draft, Launch, Raw


def map_launch(limits: Limits, outputs: Sequence[Tensor], formula: Formula, inputs: Sequence[Tensor]) -> Launch:
    """Neighbouring threads take neighbouring elements of the first output."""
    draft, operands = Draft("formula", limits), [*outputs, *inputs]
    axes = merged(sorted(joint_axes(operands), key=lambda axis: -abs(axis.strides[0])))
    with draft.each_element([axis.size for axis in axes]) as position:
        elements = [
            draft.element(f"operand{number}", tensor, position, [axis.strides[number] for axis in axes])
            for number, tensor in enumerate(operands)
        ]
        for target, result in zip(elements, draft.evaluate(formula, elements[len(outputs) :]), strict=False):
            draft.write(f"{target} = {result}")
    return draft.launch(outputs, inputs)


def padding_launch(limits: Limits, output: Tensor, source: Tensor, starts: Sequence[int]) -> Launch:
    """The output is a region of the source that begins at `starts` on the last axes. Outside the source it is zero."""
    draft, lead = Draft("pad", limits), source.ndim - len(starts)
    with draft.each_element(output.shape) as position:
        shifted, inside = position[:lead], []
        for axis, start in enumerate(starts, lead):
            draft.takes(**{f"start{axis}": start, f"size{axis}": source.shape[axis]})
            draft.write(f"at{axis} = int32({position[axis]} + start{axis})")
            shifted.append(f"at{axis}")
            inside.append(f"(at{axis} >= 0) & (at{axis} < size{axis})")
        draft.write(f"""
            value = float32(0)
            if {" & ".join(inside)}:
                value = {draft.element("source", source, shifted)}
            {draft.element("output", output, position)} = value
        """)
    return draft.launch([output], [source])


def preprocessing_launch(
    limits: Limits, output: Tensor, samples: Raw, crops: Raw, mean: Tensor, scale: float
) -> Launch:
    """See StoredImages. The samples are dense, and `mean` has the shape of one."""
    draft, (channels, height, width) = Draft("preprocess", limits), mean.shape
    draft.takes(samples=samples, crops=crops, scale=scale, channels=channels, height=height, width=width)
    draft.takes(last=output.shape[3] - 1)
    with draft.each_element(output.shape) as position:
        image, channel, row, column = position
        draft.write(f"""
            y = int32(crops[3 * {image}] + {row})
            x = int32(crops[3 * {image} + 1] + (last - {column} if crops[3 * {image} + 2] else {column}))
            value = float32(samples[int32((({image} * channels + {channel}) * height + y) * width + x)])
            value -= {draft.element("mean", mean, [channel, "y", "x"])}
            {draft.element("output", output, position)} = value * scale
        """)
    return draft.launch([output], [mean])
