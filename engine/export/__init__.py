"""Trained nets as files that other programs run."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from ...proto import files, prototxt
from ...proto.errors import BlobwireError
from ...proto.messages import NetParameter, TransformationParameter
from ...proto.upgrade import upgrade_net
from ..net import Net
from ..progress import Progress, no_progress
from .bundle import write_bundle
from .deployment import deploy
from .report import Report

__all__ = ["FORMATS", "Format", "Report", "export_model"]

Format = Literal["caffe", "onnx"]
FORMATS: tuple[Format, ...] = ("caffe", "onnx")


def export_model(
    model: str | Path | NetParameter,
    weights: str | Path | Net,
    output: str | Path,
    format: Format,
    *,
    folder: Path | None = None,
    labels: Sequence[str] | None = None,
    transform: TransformationParameter | None = None,
    preprocess: bool | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Write a Caffe bundle, which is a new folder, or an ONNX file. It appears once it has run and matched the engine.

    A training net is cut down to its prediction, and brings its data layer's preprocessing; fields set in `transform`
    replace that layer's. A deploy net keeps its own inputs and outputs. `preprocess` overrides either choice.
    """
    if format not in FORMATS:
        raise BlobwireError(f'There is no format "{format}". Use one of: {", ".join(FORMATS)}.')
    output, weights = Path(output), weights if isinstance(weights, Net) else Path(weights)
    if format == "onnx":
        _check_onnx_target(output)
    if not isinstance(model, NetParameter):
        folder, model = folder or Path(model).parent, prototxt.read_net(model)
    progress("Loading the net", 0, 0)
    deployment = deploy(upgrade_net(model), weights, folder, transform=transform, preprocess=preprocess)
    with deployment.net:
        if labels is not None and len(labels) != deployment.classes:
            raise BlobwireError(f"There are {len(labels)} class names, but the net has {deployment.classes} classes.")
        labels = labels or deployment.class_names
        progress("Writing and trying the export", 0, 0)
        if format == "caffe":
            return write_bundle(deployment, output, labels, progress)
        from .onnx_file import write_onnx

        files.make_folder(output.parent)
        return write_onnx(deployment, output, labels, progress)


def _check_onnx_target(path: Path) -> None:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise BlobwireError("ONNX export needs two more packages. Install them with: pip install onnx onnxruntime")
    if path.is_dir():
        raise BlobwireError(f"{path} is a folder. Name the file to write, such as {path / 'model.onnx'}.")
    if path.is_file() and path.stat().st_size and path.suffix.lower() != ".onnx":
        raise BlobwireError(f"{path} already exists, and only an .onnx file is replaced. Choose another name.")
