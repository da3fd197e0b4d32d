"""What must be done to a picture before a given net can read it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...proto.errors import BlobwireError
from ...proto.messages import TEST, LayerParameter, TransformationParameter
from ..buffer import Shape
from ..data.sets.data_set import DataSet, data_set_of
from ..data.transformer import read_mean
from ..layer import SourceLayer
from ..layers import layer_types
from ..problems import format_shape


class Preprocessing(NamedTuple):
    stored: Shape  # pictures are resized to these channels, height and width, in BGR order
    transform: TransformationParameter  # and then go through this
    is_guessed: bool = False  # nothing said how the training pictures were prepared
    data_set: DataSet | None = None  # that the net was trained on, if it is one of a project's

    @property
    def blends(self) -> bool:
        """Whether transparent parts show white. Caffe's tools ignore transparency."""
        return self.data_set is not None


def find_preprocessing(
    source: LayerParameter,
    folder: Path | None,
    trained_with: Sequence[LayerParameter] = (),
    changes: TransformationParameter | None = None,
) -> Preprocessing:
    """From the net's data layer. An Input layer has none, but a caffemodel remembers the one it was trained with."""
    transform = TransformationParameter()
    for layer in (source, *(trained_with if source.type == "Input" else ())):
        if layer.HasField("transform_param"):
            transform.CopyFrom(layer.transform_param)
            break
    if changes is not None:
        if changes.mean_value or changes.mean_file:
            transform.ClearField("mean_value")
            transform.ClearField("mean_file")
        transform.MergeFrom(changes)
        read_mean(changes, folder)  # a mean file that was given is at fault itself, not the training
    sources = (layer.data_param.source for layer in (source, *trained_with) if layer.type == "Data")
    data_set = data_set_of(next(sources, ""), folder)
    if source.type == "Input":
        is_known = bool(transform.ListFields()) or any(layer.type in ("Data", "ImageData") for layer in trained_with)
        found = _for_input(_sample_shape(source, folder), transform, folder)
        return found._replace(is_guessed=not is_known, data_set=data_set)
    try:
        return Preprocessing(_sample_shape(source, folder), transform, data_set=data_set)
    except BlobwireError:
        if (stored := _shape_without_data(transform, folder)) is None:
            raise
        return Preprocessing(stored, transform)


def _sample_shape(source: LayerParameter, folder: Path | None) -> Shape:
    layer = layer_types()[source.type](source, TEST)
    try:
        shape = layer.probe(folder).samples[0] if isinstance(layer, SourceLayer) else layer.top_shapes([])[0][1:]
    except BlobwireError as error:
        raise BlobwireError(f'Layer "{source.name}" gives the size of the pictures, but: {error}') from error
    if len(shape) != 3 or shape[0] not in (1, 3) or not all(shape):
        raise BlobwireError(
            f'The net does not read pictures: a sample of "{source.top[0]}" is {format_shape(shape)}, '
            "where a picture has 1 or 3 channels, a height and a width."
        )
    return shape


def _shape_without_data(transform: TransformationParameter, folder: Path | None) -> Shape | None:
    """A downloaded training net comes without its database."""
    if (mean := read_mean(transform, folder)) is not None:
        return mean.shape
    if transform.crop_size:
        return 1 if transform.force_gray else 3, transform.crop_size, transform.crop_size
    return None


def _for_input(shape: Shape, transform: TransformationParameter, folder: Path | None) -> Preprocessing:
    try:
        mean = read_mean(transform, folder)
    except BlobwireError as error:
        raise BlobwireError(f"The weights were trained with a mean image. {error} Give it as the mean.") from error
    transform.ClearField("crop_size")
    if mean is None or mean.shape == shape:
        return Preprocessing(shape, transform)
    if shape[1] == shape[2] <= min(mean.shape[1:]):
        transform.crop_size = shape[1]
        return Preprocessing(mean.shape, transform)
    transform.ClearField("mean_file")
    transform.mean_value.extend(mean.mean(axis=(1, 2)).tolist())
    return Preprocessing(shape, transform)
