"""The shapes of layers that cannot run here, where their settings leave no doubt. Later layers then have shapes."""

from collections.abc import Callable, Sequence

from ..proto.messages import LayerParameter
from ..proto.parser import parse_block
from ..proto.syntax import Node
from .buffer import Shape

_KEEP_SHAPE = ("Normalize", "ReLU6", "ShuffleChannel")


def foreseen_tops(spec: LayerParameter, bottoms: Sequence[Shape | None]) -> list[Shape]:
    """Of a fork's layer, or of a data layer whose files are missing. Empty if they cannot be known."""
    if spec.type in ("Data", "ImageData"):
        return _cropped_images(spec)
    known = [shape for shape in bottoms if shape is not None]
    if not known or len(known) < len(bottoms):
        return []
    if spec.type in _KEEP_SHAPE:
        return known[:1]
    if spec.type not in _RULES or not spec.custom_settings:
        return []
    try:
        shape = _RULES[spec.type](parse_block(spec.custom_settings, 0).nodes[0], known)
    except (ValueError, IndexError, ZeroDivisionError):  # the settings or the bottoms are wrong
        return []
    return [shape] if all(0 < size < 2**31 for size in shape) else []


def _cropped_images(spec: LayerParameter) -> list[Shape]:
    transform, is_database = spec.transform_param, spec.type == "Data"
    batch = (spec.data_param if is_database else spec.image_data_param).batch_size
    if is_database:
        channels = len(transform.mean_value) if len(transform.mean_value) > 1 else 0
    else:
        channels = 3 if spec.image_data_param.is_color else 1
    shape = (batch, channels, transform.crop_size, transform.crop_size)
    return [shape, (batch,)] if all(shape) else []


def _permuted(settings: Node, bottoms: Sequence[Shape]) -> Shape:
    order = dict.fromkeys([*(int(node.value) for node in settings.named("order")), *range(len(bottoms[0]))])
    return tuple(bottoms[0][axis] for axis in order)


def _prior_boxes(settings: Node, bottoms: Sequence[Shape]) -> Shape:
    """Four corners for each box at each place, and a second row for their variances."""
    _, _, height, width = bottoms[0]
    ratios = [float(node.value) for node in settings.named("aspect_ratio")]
    flips = all(node.value.lower() not in ("false", "0") for node in settings.named("flip"))
    distinct = {round(ratio, 6) for ratio in (1, *ratios, *(1 / ratio for ratio in ratios if flips))}
    boxes = len(distinct) * len(settings.named("min_size")) + len(settings.named("max_size"))
    return 1, 2, 4 * boxes * height * width


def _pooled_regions(settings: Node, bottoms: Sequence[Shape]) -> Shape:
    (height,), (width,) = ([int(node.value) for node in settings.named(name)] for name in ("pooled_h", "pooled_w"))
    return bottoms[1][0], bottoms[0][1], height, width


_RULES: dict[str, Callable[[Node, Sequence[Shape]], Shape]] = {
    "Permute": _permuted,
    "PriorBox": _prior_boxes,
    "ROIPooling": _pooled_regions,
    "ROIAlign": _pooled_regions,
}
