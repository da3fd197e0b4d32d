"""Caffe's binary files (weights, solver states, mean blobs, database records) and their arrays."""

import math
from typing import TypeVar

import numpy as np
from google.protobuf.message import DecodeError, EncodeError, Message
from numpy.typing import ArrayLike

from .errors import BlobwireError
from .files import PathLike, atomic_write, map_bytes, write_bytes
from .messages import BlobProto, Datum, NetParameter, SolverState
from .upgrade import upgrade_net

M = TypeVar("M", bound=Message)
Parts = list[bytes | memoryview]  # a message's wire form in pieces, so that large arrays need not be copied

_LEGACY_DIMS = ("num", "channels", "height", "width")
_MOST_BYTES = 2**31 - 1  # protobuf's limit


def has_legacy_shape(blob: BlobProto) -> bool:
    """Whether the blob gives four named dimensions, which match any shape that is padded with leading 1s."""
    return any(blob.HasField(name) for name in _LEGACY_DIMS)


def blob_to_array(blob: BlobProto, diff: bool = False) -> np.ndarray:
    """A float32 copy of the blob's data, or of its gradient."""
    shape = tuple(getattr(blob, name) for name in _LEGACY_DIMS) if has_legacy_shape(blob) else tuple(blob.shape.dim)
    values = (blob.double_diff or blob.diff) if diff else (blob.double_data or blob.data)
    if len(values) != math.prod(shape) or min(shape, default=0) < 0:
        raise BlobwireError(f"A stored blob of shape {list(shape)} holds {len(values)} values: the file is damaged.")
    return np.array(values, dtype=np.float32).reshape(shape)


def store_array(blob: BlobProto, data: ArrayLike, diff: ArrayLike | None = None) -> None:
    """Replace the blob's shape and contents."""
    blob.Clear()
    blob.shape.SetInParent()
    blob.shape.dim.extend(np.shape(data))
    _merge_floats(blob, "data", data)
    if diff is not None:
        _merge_floats(blob, "diff", diff)


def _merge_floats(message: Message, field: str, values: ArrayLike) -> None:
    # Parsing the packed wire form is about 40 times as fast as extending the field.
    message.MergeFromString(b"".join(_float_parts(type(message), field, values)))


def _float_parts(kind: type[Message], field: str, values: ArrayLike) -> Parts:
    return field_parts(kind, field, [np.ascontiguousarray(values, "<f4").reshape(-1).view(np.uint8).data])


def field_parts(kind: type[Message], field: str, content: Parts) -> Parts:
    """The wire form of a field that holds a message or packed numbers, given theirs."""
    header = bytearray()
    for number in (kind.DESCRIPTOR.fields_by_name[field].number << 3 | 2, sum(map(len, content))):
        while number >= 0x80:
            header.append(number & 0x7F | 0x80)
            number >>= 7
        header.append(number)
    return [bytes(header), *content]


def blob_parts(data: ArrayLike, diff: ArrayLike | None = None) -> Parts:
    """The wire form of a BlobProto, with no copy of the arrays."""
    shape = BlobProto(shape={"dim": np.shape(data)}).SerializeToString()
    gradient = [] if diff is None else _float_parts(BlobProto, "diff", diff)
    return [*_float_parts(BlobProto, "data", data), *gradient, shape]


def write_parts(path: PathLike, parts: Parts) -> None:
    if sum(map(len, parts)) > _MOST_BYTES:
        raise BlobwireError(f"Cannot write {path}: a binary file holds at most 2 GB. Use snapshot_format: HDF5.")
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.writelines(parts)


def datum_to_array(datum: Datum) -> np.ndarray:
    """The channels x height x width values of a record that is not an encoded image: uint8 or float32."""
    if datum.encoded:
        raise BlobwireError("The record holds an encoded image, which must be decoded first.")
    shape = (datum.channels, datum.height, datum.width)
    pixels = datum.data
    values = np.frombuffer(pixels, np.uint8) if pixels else np.array(datum.float_data, np.float32)
    if values.size != math.prod(shape) or min(shape) < 0:
        raise BlobwireError(f"A record of shape {list(shape)} holds {values.size} values: the database is damaged.")
    return values.reshape(shape)


def array_to_datum(array: np.ndarray, label: int | None = None) -> Datum:
    """A record of a channels x height x width array: bytes if it is uint8, floats otherwise."""
    if array.ndim != 3:
        raise BlobwireError(f"A record needs channels, height and width, but the array has {array.ndim} axes.")
    channels, height, width = array.shape
    datum = Datum(channels=channels, height=height, width=width, label=None if label is None else int(label))
    if array.dtype == np.uint8:
        datum.data = array.tobytes()
    else:
        _merge_floats(datum, "float_data", array)
    return datum


def read_weights(path: PathLike) -> NetParameter:
    """A .caffemodel, upgraded to the current layer format."""
    return upgrade_net(_read(path, NetParameter))


def read_solver_state(path: PathLike) -> SolverState:
    return _read(path, SolverState)


def read_blob(path: PathLike) -> BlobProto:
    """A .binaryproto, such as a mean image."""
    return _read(path, BlobProto)


def write_message(path: PathLike, message: Message) -> None:
    try:
        data = message.SerializeToString()
    except EncodeError as error:
        raise BlobwireError(f"Cannot write {path}: {error}") from error
    write_bytes(path, data)


# Any bytes that are well-formed parse as any message, so each kind is known by fields that it always has.
_KINDS: dict[type[Message], tuple[str, tuple[str, ...]]] = {
    SolverState: ("solver state", ("iter",)),
    BlobProto: ("blob file", ("data", "double_data")),
    NetParameter: ("weights file", ("layer", "layers")),
}


def _read(path: PathLike, kind: type[M]) -> M:
    what = _KINDS[kind][0]
    data = map_bytes(path, what, _MOST_BYTES)
    message = _decode(data, kind)
    if message is None:
        raise BlobwireError(f"Cannot read the {what} {path}: {_describe(data)}.")
    return message


def _decode(data: memoryview, kind: type[M]) -> M | None:
    try:
        message = kind.FromString(data)  # type: ignore[arg-type]
    except DecodeError:
        return None
    present = {field.name for field, _ in message.ListFields()}
    if isinstance(message, SolverState) and not present & {"learned_net", "history"}:
        return None
    return message if present.intersection(_KINDS[kind][1]) else None


def _describe(data: memoryview) -> str:
    if not (head := bytes(data[:1024])):
        return "it is empty"
    if head.startswith(b"\x89HDF"):
        return "it is an HDF5 file"
    if head.startswith(b"version https://git-lfs"):
        return 'it is a Git LFS pointer; fetch the real file with "git lfs pull"'
    for kind, (what, _) in _KINDS.items():
        if _decode(data, kind) is not None:
            return f"it is a {what}"
    if min(head.translate(None, b"\t\r\n"), default=32) >= 32:
        return "it is text, such as a prototxt, and not a binary file"
    return "it is cut short, damaged or of another kind"
