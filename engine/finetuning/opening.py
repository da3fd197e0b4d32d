"""From a caffemodel, with or without its prototxt, to a project that trains on from it."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ...proto import files, prototxt
from ...proto.errors import BlobwireError
from ...proto.legacy_text import upgraded_document
from ...proto.messages import NetParameter, TransformationParameter
from ...proto.net_document import NetDocument
from ..analysis import probe_now
from ..check import check_document
from ..paths import WEIGHTS_FOLDER, find_input
from ..problems import format_shape
from ..progress import Progress, no_progress
from ..project import Project, open_project
from ..templates import read_template
from ..weights import read_stored_net
from .head import with_fillers
from .matching import (
    Entry,
    Match,
    Status,
    match_layers,
    needs_copy,
    read_entries,
    start_from,
    write_fitted,
)
from .rebuilding import rebuild

BASE_LR = 0.001  # a tenth of the usual rate, so that the first steps do not wreck the weights
_MEAN = f"{WEIGHTS_FOLDER}/mean.binaryproto"
_MOST_NEIGHBOURS = 50


class Pretrained(NamedTuple):
    weights: Path
    entries: list[Entry]
    net: NetDocument
    model: Path | None  # the prototxt, unless the net was rebuilt from the weights
    mean: Path | None
    notes: list[str]

    def matches(self) -> list[Match]:
        return _matches(self.net, self.entries, (self.model or self.weights).parent)


def open_pretrained(weights: Path, model: Path | None = None, progress: Progress = no_progress) -> Pretrained:
    """Without `model`, the net is that prototxt beside the weights which fits them, or else the one inside them."""
    progress("Reading the weights", 0, 0)
    weights = weights.absolute()
    stored = read_stored_net(weights)
    if not (entries := read_entries(weights, stored.layer)):
        raise BlobwireError(f"{weights} holds no weights.")
    if model := model or _best_neighbour(weights, entries, progress):
        net, notes = _read_net(model), [f"The net is that of {model.name}."]
        if not any(match.entry for match in _matches(net, entries, model.parent) if match.layer_id is not None):
            raise BlobwireError(f"{weights} has weights for none of the layers in {model}. They are matched by name.")
    else:
        rebuilt, is_guessed = rebuild(stored, entries, weights, progress)
        net, notes = NetDocument(prototxt.format_message(rebuilt)), [f"The net was rebuilt from {weights.name}."]
        if is_guessed:
            size = format_shape(tuple(rebuilt.layer[0].input_param.shape[0].dim[1:]))
            notes.append(f"Its input of {size} fits the weights, but is a guess.")
    net, mean = _with_preprocessing(with_fillers(net), stored, weights, notes)
    return Pretrained(weights, entries, net, model and model.absolute(), mean, notes)


def create_project(pretrained: Pretrained, folder: Path) -> Project:
    """A new folder with a copy of the weights, which appears whole or not at all."""
    name = Path(WEIGHTS_FOLDER, re.sub(r"[,\s]+", "_", pretrained.weights.name))  # a solver splits names at commas
    origin, matches = Project((pretrained.model or pretrained.weights).with_name("tuned"), None), pretrained.matches()
    with files.new_folder(folder.absolute()) as staging:
        project = origin.save_as(staging, pretrained.net, read_template("empty")[1].set("base_lr", BASE_LR), {})
        net, weights = project.read_net(), staging / name
        files.make_folder(weights.parent)
        shutil.copyfile(pretrained.weights, weights)
        if needs_copy(matches):
            weights = write_fitted(weights, matches, staging)
        if pretrained.mean:
            shutil.copyfile(pretrained.mean, staging / _MEAN)
            net = net.set_in_layer(net.layers[0].id, "transform_param.mean_file", _MEAN)
        project.save(net, start_from(project.read_solver(), weights, staging), {})
    return open_project(folder)


def _read_net(path: Path) -> NetDocument:
    (net := NetDocument.read(open_project(path).net_path)).raise_errors(path)
    return upgraded_document(net).without_header()


def _matches(net: NetDocument, entries: Sequence[Entry], folder: Path) -> list[Match]:
    return match_layers(net, check_document(net, probe_now(folder)), entries)


def _best_neighbour(weights: Path, entries: Sequence[Entry], progress: Progress) -> Path | None:
    """The net in which most layers get their weights. Of equals, one that can run, and then one that trains."""

    def ranked() -> Iterator[tuple[int, int, int, Path]]:
        for path in sorted(weights.parent.glob("*.p*t*"))[:_MOST_NEIGHBOURS]:
            progress(f"Trying {path.name}", 0, 0)
            with suppress(BlobwireError):
                (net := NetDocument.read(path)).raise_errors()
                matches = [each for each in _matches(net, entries, path.parent) if each.layer_id is not None]
                if matches and all(match.is_kept for match in matches):
                    yield len(matches), sum(each.status is Status.LOADED for each in matches), len(net.layers), path

    return max(ranked(), default=[None])[-1]


def _with_preprocessing(
    net: NetDocument, stored: NetParameter, weights: Path, notes: list[str]
) -> tuple[NetDocument, Path | None]:
    """An Input layer is given the preprocessing that the weights learned with, and data layers take it from there."""
    first = net.layers[0]
    trained = next((layer for layer in stored.layer if layer.type in ("Data", "ImageData", "WindowData")), None)
    if first.message.type != "Input" or first.message.HasField("transform_param"):
        return net, None
    if trained is None:
        notes.append("The file does not say how pictures were prepared, so check the scale and the mean.")
        return net, None
    given, mean = trained.transform_param, None
    transform = TransformationParameter(
        scale=given.scale, mean_value=given.mean_value, crop_size=given.crop_size or None
    )
    if given.mean_file:
        places = find_input(given.mean_file, weights.parent), weights.parent / PureWindowsPath(given.mean_file).name
        if mean := next(filter(Path.is_file, places), None):
            transform.mean_file = mean.absolute().as_posix()
        else:
            transform.mean_file = given.mean_file  # so that the net refuses pictures, and does not misread them
            notes.append(f"It answers only with its mean file, {given.mean_file}, which is missing.")
    return net.set_in_layer(first.id, "transform_param", transform), mean
