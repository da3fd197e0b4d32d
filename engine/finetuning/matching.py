"""Which layers of a net get their weights from a caffemodel, and a copy of it that fits the net as it is now."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ...proto import binary, files
from ...proto.document import SolverDocument
from ...proto.messages import BlobProto, LayerParameter, NetParameter
from ...proto.net_document import NetDocument
from ..buffer import Shape
from ..check import Report
from ..hdf5_snapshots import Stored
from ..paths import WEIGHTS_FOLDER, find_input, portable_name, weight_names
from ..weights import read_stored, stored_shape


class Entry(NamedTuple):
    """A layer of a caffemodel, without its values."""

    position: int
    name: str
    shapes: list[Shape]  # empty for a parameter that is stored with another layer
    is_padded: bool  # an old file gives every shape four sizes, with ones on the left

    def fits(self, needed: Sequence[Shape]) -> bool:
        padded = [(1,) * (4 - len(shape)) * self.is_padded + shape for shape in needed]
        pairs = zip(self.shapes, padded, strict=True)
        return len(padded) == len(self.shapes) and all(own in (shape, ()) for own, shape in pairs)


class Status(StrEnum):
    LOADED = "loaded"
    UNCHECKED = "found by name"  # the layer's shapes are not known yet
    MISFIT = "does not fit"
    FRESH = "starts afresh"
    UNUSED = "not in the net"


class Match(NamedTuple):
    layer_id: int | None  # None for a layer that only the file has
    name: str
    shapes: list[Shape]
    entry: Entry | None
    status: Status

    @property
    def is_kept(self) -> bool:
        return self.status in (Status.LOADED, Status.UNCHECKED)

    @property
    def parameters(self) -> int:
        return len(self.shapes or (self.entry.shapes if self.entry else ()))

    @property
    def former_name(self) -> str:
        """Its name in the file, if that is another."""
        return self.entry.name if self.entry and self.entry.name != self.name else ""


def starting_weights(solver: SolverDocument, folder: Path) -> list[Path]:
    return [find_input(name, folder).absolute() for name in weight_names(solver.message)]


def start_from(solver: SolverDocument, weights: Path | None, folder: Path) -> SolverDocument:
    return solver.set("weights", weights and [portable_name(weights, folder)])


def read_entries(path: Path, parsed: Sequence[LayerParameter] = ()) -> list[Entry]:
    """`parsed` has the file's layers, if they have been read already."""
    return [
        Entry(position, layer.name, [stored_shape(blob) for blob in layer.blobs], _is_padded(layer.blobs[0]))
        for position, layer in enumerate(parsed or read_stored(path))
        if layer.blobs
    ]


def _is_padded(blob: Stored) -> bool:
    return isinstance(blob, BlobProto) and binary.has_legacy_shape(blob)


def match_layers(
    net: NetDocument, report: Report, entries: Sequence[Entry], former: Mapping[int, str] | None = None
) -> list[Match]:
    """By name, as in Caffe. A layer that was renamed still gets the weights of its name in `former`, by identity."""
    stored: dict[str, list[Entry]] = defaultdict(list)
    for each in entries:
        stored[each.name].append(each)
    names = {layer.id: name for layer in net.layers if (name := (former or {}).get(layer.id)) in stored}
    free = stored.keys() - names.values()
    seen: Counter[str] = Counter()
    matches = []
    for index, (layer_id, layer, _) in enumerate(net.layers):
        found = report.layer(index)
        shapes = [parameter.shape for parameter in found.parameters] if found else []
        is_known = found is not None and None not in found.tops
        name = names.get(layer_id, layer.name if layer.name in free else None)
        entry = None
        if name is not None and (shapes or not is_known):  # layers that share a name are paired in order
            entry = stored[name][min(seen[name], len(stored[name]) - 1)]
            seen[name] += 1
        if entry:
            status = Status.UNCHECKED if not is_known else Status.LOADED if entry.fits(shapes) else Status.MISFIT
            matches.append(Match(layer_id, layer.name, shapes, entry, status))
        elif shapes:
            matches.append(Match(layer_id, layer.name, shapes, None, Status.FRESH))
    used = {match.entry.position for match in matches if match.entry}
    return matches + [Match(None, each.name, [], each, Status.UNUSED) for each in entries if each.position not in used]


def needs_copy(matches: Sequence[Match]) -> bool:
    """Whether loading the file by name would fail, or would give any layer other weights than these matches do."""
    names = {match.entry.name for match in matches if match.entry}
    wrong = (x.former_name if x.is_kept else x.name in names for x in matches if x.status is not Status.UNUSED)
    return any(wrong) and any(match.is_kept for match in matches)


def write_fitted(source: Path, matches: Sequence[Match], folder: Path) -> Path:
    """A new caffemodel in the project, with only the weights that are kept, under their layers' present names."""
    stored, parts = read_stored(source), []
    for name, position in dict.fromkeys(
        (each.name, each.entry.position) for each in matches if each.is_kept if each.entry
    ):
        content: binary.Parts = [LayerParameter(name=name).SerializeToString()]
        for blob in stored[position].blobs:
            content += binary.field_parts(LayerParameter, "blobs", _wire_form(blob))
        parts += binary.field_parts(NetParameter, "layer", content)
    files.make_folder(folder / WEIGHTS_FOLDER)
    paths = (folder / WEIGHTS_FOLDER / f"fitted_{number}.caffemodel" for number in count(1))
    binary.write_parts(path := next(path for path in paths if not path.exists()), parts)
    return path


def _wire_form(blob: Stored) -> binary.Parts:
    return [blob.SerializeToString()] if isinstance(blob, BlobProto) else binary.blob_parts(blob)
