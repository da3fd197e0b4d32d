"""A folder with all that real Caffe needs to run a trained net."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ... import resources
from ...proto import binary, files, prototxt
from ...proto.errors import BlobwireError
from ...proto.messages import TEST, LayerParameter, NetParameter, TransformationParameter
from ..analysis import analyse
from ..data.lists import write_class_names
from ..data.mean import write_mean
from ..net import Net
from ..own_files import write_json
from ..problems import Problem, Severity, format_shape
from ..progress import Progress
from ..recognition.preprocessing import Preprocessing
from ..state import net_state
from ..weights import caffemodel_parts
from .comparison import compare, probe_pictures, probe_values
from .deployment import Deployment
from .report import Report

DEPLOY, WEIGHTS, MEAN = "deploy.prototxt", "weights.caffemodel", "mean.binaryproto"
LABELS, PREPROCESSING, SCRIPT = "labels.txt", "preprocessing.json", "classify.py"
FORMAT = 1
_ONLY_FOR_TRAINING = ("param", "include", "exclude", "loss_weight", "propagate_down", "blobs", "transform_param")


def write_bundle(deployment: Deployment, path: Path, labels: Sequence[str] | None, progress: Progress) -> Report:
    net, definition = deployment.net, _for_caffe(deployment)
    with _filling(path) as folder:
        files.write_bytes(folder / DEPLOY, prototxt.format_message(definition).encode())
        parts = caffemodel_parts(net.name, net.nodes, diff=False)
        if deployment.preprocessing is not None:
            parts.append(_write_preprocessing(deployment, deployment.preprocessing, folder).SerializeToString())
        binary.write_parts(folder / WEIGHTS, parts)
        has_script = deployment.reads_pictures and len(net.inputs) == len(deployment.outputs) == 1
        if has_script:
            shutil.copyfile(resources.FOLDER / "export" / SCRIPT, folder / SCRIPT)
        if names := labels or (map(str, range(deployment.classes)) if has_script else ()):
            write_class_names(folder / LABELS, names)
        difference = _try(deployment, folder)
        progress("Finishing", 0, 0)  # the last chance to cancel
    inputs, outputs = (
        [f"{name}: float32, {format_shape(net.blobs[name].shape)}" for name in names]
        for names in (net.inputs, deployment.outputs)
    )
    notes = [f"To classify pictures in Caffe, run: python {shlex.quote(str(path / SCRIPT))} PICTURE..."] * has_script
    modules = sorted({layer.python_param.module for layer in definition.layer if layer.type == "Python"})
    notes += [f'Caffe must be able to import the module "{module}".' for module in modules]
    return Report(path, inputs, outputs, "Blobwire, from its own files", difference, notes)


@contextmanager
def _filling(path: Path) -> Iterator[Path]:
    """A stand-in for a folder that is new or empty, whose files move there once the block succeeds."""
    files.remove_leftovers(path)
    if not path.is_dir() or any(path.iterdir()):
        with files.new_folder(path) as folder:
            yield folder
        return
    with files.reporting(f"write to {path}"), files.temporary_folder(path) as staging:
        yield staging
        for file in list(staging.iterdir()):
            file.rename(path / file.name)


def _for_caffe(deployment: Deployment) -> NetParameter:
    """The net without its training settings. Where Caffe cannot work in place, the earlier blob gets a new name."""
    definition = NetParameter(name=deployment.net.name, layer=deployment.net.definition.layer)
    for layer in definition.layer:
        for name in _ONLY_FOR_TRAINING:
            layer.ClearField(name)
        for block, settings in layer.ListFields():
            if block.message_type and layer.type != "DummyData" and not block.is_repeated:
                for field, _ in settings.ListFields():
                    if field.name.endswith("filler") or field.name == "engine":
                        settings.ClearField(field.name)
    while problems := _beyond_caffe(definition):
        if not (in_place := [problem for problem in problems if problem.field[:1] == ("top",)]):
            lines = [f'Layer "{problem.layer}" cannot be exported for Caffe: {problem.message}' for problem in problems]
            raise BlobwireError("\n".join(lines))
        _separate(definition.layer, in_place[0].index or 0, int(in_place[0].field[1]), deployment)
    return definition


def _beyond_caffe(definition: NetParameter) -> list[Problem]:
    problems = analyse(definition, net_state(definition, TEST), lambda layer: None).problems
    return [problem for problem in problems if problem.severity is Severity.NOT_IN_CAFFE]


def _separate(layers: Sequence[LayerParameter], index: int, position: int, deployment: Deployment) -> None:
    """Rename the blob that layer `index` overwrites, on whichever side of that layer leaves the ports their names."""
    name = new = layers[index].top[position]
    while any(new in layer.top for layer in layers):
        new += "_"
    if name in deployment.net.inputs:
        lists = [layers[index].top, *(names for layer in layers[index + 1 :] for names in (layer.bottom, layer.top))]
    else:
        lists = [layers[index].bottom, *(names for layer in layers[:index] for names in (layer.bottom, layer.top))]
    for names in lists:
        names[:] = [new if each == name else each for each in names]


def _write_preprocessing(deployment: Deployment, preprocessing: Preprocessing, folder: Path) -> NetParameter:
    """Returns a data layer to keep with the weights, from which `classify` learns the same steps."""
    transformer, stored, first = deployment.transformer, preprocessing.stored, deployment.net.inputs[0]
    mean = transformer.mean_values if transformer.mean_image is None else transformer.mean_image
    write_mean(folder / MEAN, np.broadcast_to(mean if mean.size else np.float32(0), stored))
    _, height, width = transformer.shape(stored)
    picture = {
        "channels": "grey" if stored[0] == 1 else "BGR",
        "transparency": "white" if preprocessing.blends else "ignored",
        "resize": stored[1:],
    }
    steps = {
        **(picture if deployment.reads_pictures else {}),
        "mean_file": MEAN,
        "scale": float(transformer.scale),
        "crop": [(stored[1] - height) // 2, (stored[2] - width) // 2, height, width],
    }
    write_json(folder / PREPROCESSING, FORMAT, {"input": first, **steps, "output": deployment.outputs[-1]})
    transform = TransformationParameter(
        mean_file=MEAN, scale=float(transformer.scale), crop_size=transformer.crop or None
    )
    return NetParameter(layer=[LayerParameter(name=first, type="Data", transform_param=transform)])


def _try(deployment: Deployment, folder: Path) -> float:
    """Run the files as written."""
    shapes = deployment.input_shapes
    ours = {name: probe_values(shape, seed) for seed, (name, shape) in enumerate(shapes.items())}
    theirs = dict(ours)
    with Net(folder / DEPLOY, weights=folder / WEIGHTS, folder=deployment.net.folder, fill=False) as net:
        if (preprocessing := deployment.preprocessing) is not None:
            first, stored = net.inputs[0], preprocessing.stored
            count = shapes[first][0]
            pictures = deployment.reads_pictures
            samples = probe_pictures(count, stored, 0) if pictures else probe_values((count, *stored), 0)
            transform = binary.read_weights(folder / WEIGHTS).layer[-1].transform_param
            transform.mean_file = str(folder / MEAN)
            written = Deployment(net, deployment.outputs, Preprocessing(stored, transform), pictures)
            ours[first], theirs[first] = deployment.prepared(samples), written.prepared(samples)
        found = net.forward(theirs)
    return compare(deployment.net, deployment.answers(ours), found, deployment.outputs)
