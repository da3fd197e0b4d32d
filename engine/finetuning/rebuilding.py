"""The net that a caffemodel describes, for when its prototxt is lost."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...proto.errors import BlobwireError
from ...proto.messages import TEST, LayerParameter, NetParameter
from ..analysis import analyse
from ..buffer import Shape
from ..progress import Progress
from ..recognition.deploy import deploy_net, input_layer, is_loss, is_source
from ..state import net_state
from .matching import Entry

_USUAL_SIDES = (224, 227, 32, 28, 256, 299, 24, 48, 64, 96, 112, 128)
_MOST_SIDE = 640


def rebuild(
    stored: NetParameter, entries: Sequence[Entry], path: Path, progress: Progress
) -> tuple[NetParameter, bool]:
    """A deploy net, and whether the size of its input is a guess. Empties the blobs of `stored`."""
    layers = _without_splits(stored.layer)
    learning = [layer for layer in layers if layer.blobs]
    if not learning or not all(layer.type and layer.top for layer in learning):
        raise BlobwireError(f"{path} holds only weights, and not the net that they belong to. Give its prototxt.")
    picture = _origin(layers, learning[0])
    source = next((layer for layer in layers if picture in layer.top and is_source(layer)), LayerParameter())
    for layer in layers:
        for field in ("blobs", "phase", "include", "exclude"):
            layer.ClearField(field)
        if layer.HasField("batch_norm_param") and not layer.batch_norm_param.use_global_stats:
            layer.batch_norm_param.ClearField("use_global_stats")  # the training net's `false` would spoil answers
    if source.type == "Input" and not any(map(is_loss, layers)):
        return NetParameter(name=stored.name, layer=layers), False
    body = _computed_from(picture, layers)
    side = source.transform_param.crop_size
    stated = (side, side) if side else (source.image_data_param.new_height, source.image_data_param.new_width)
    for shape in _shapes(source, stated, entries[0]):
        progress("Finding the size of its input", 0, 0)
        net = NetParameter(name=stored.name, layer=[input_layer(picture, shape), *body])
        if _fits(net, entries):
            return net, source.type != "Input" and shape[2:] != stated
    raise BlobwireError(f"No input up to {_MOST_SIDE} pixels square fits the net in {path}. Give its prototxt.")


def _without_splits(layers: Sequence[LayerParameter]) -> list[LayerParameter]:
    """Those that Caffe adds wherever a blob has several readers."""
    originals: dict[str, str] = {}
    kept = []
    for layer in layers:
        for names in (layer.bottom, layer.top):
            names[:] = [originals.get(name, name) for name in names]
        if layer.type == "Split" and layer.name.endswith("_split") and layer.bottom:
            originals |= dict.fromkeys(layer.top, layer.bottom[0])
        else:
            kept.append(layer)
    return kept


def _origin(layers: Sequence[LayerParameter], reader: LayerParameter) -> str:
    """The blob from outside the net that a layer's first bottom comes from."""
    name = (reader.bottom or reader.top)[0]
    for layer in reversed(layers[: layers.index(reader)]):
        if name in layer.top and layer.bottom:
            name = layer.bottom[0]
    return name


def _computed_from(picture: str, layers: Sequence[LayerParameter]) -> list[LayerParameter]:
    """Every layer that needs no labels, and last whatever turns the main scores into probabilities."""
    known, kept = {picture}, []
    for layer in layers:
        if layer.bottom and layer.top and known.issuperset(layer.bottom) and not is_loss(layer):
            kept.append(layer)
            known.update(layer.top)
    classifying = [layer for layer in layers if not is_source(layer) and layer.type != "EuclideanLoss"]
    last = deploy_net("", [input_layer(picture, ()), *classifying], ()).layer[-1]
    return kept if known.issuperset(last.top) else [*kept, last]


def _shapes(source: LayerParameter, stated: tuple[int, int], first: Entry) -> Iterator[Shape]:
    """The likeliest first."""
    yield from (tuple(shape.dim) for shape in source.input_param.shape[:1])
    weights = first.shapes[0]
    sizes = [stated] * all(stated) + [(side, side) for side in (*_USUAL_SIDES, *range(1, _MOST_SIDE + 1))]
    for size in dict.fromkeys(sizes):
        yield from ((1, channels, *size) for channels in dict.fromkeys((3, 1, *weights[1:2] * (len(weights) == 4))))
    yield 1, *weights[-1:]


def _fits(net: NetParameter, entries: Sequence[Entry]) -> bool:
    """A layer that cannot run here, such as a fork's, leaves the shapes after it unknown, and those pass."""
    analysis, stored = analyse(net, net_state(net, TEST), lambda layer: None), {each.name: each for each in entries}
    for report in analysis.layers.values():
        if report.layer and None not in report.bottoms and report.layer.knows_shapes:
            entry, shapes = stored.get(report.spec.name), [parameter.shape for parameter in report.parameters]
            if None in report.tops or (entry and not entry.fits(shapes)):
                return False
    return True
