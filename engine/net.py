"""A net that runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..proto import binary, prototxt
from ..proto.errors import BlobwireError
from ..proto.messages import TEST, TRAIN, NetParameter
from ..proto.upgrade import upgrade_net
from . import hdf5_snapshots
from .analysis import analyse
from .blob import Blob
from .buffer import Buffer, Floats
from .custom.finding import find_layers_for
from .description import Running
from .fillers import draw
from .graph import UNNAMED, Learnable, Node, build_nodes, mark_backward
from .layer import Surroundings
from .passes import Passes
from .problems import format_shape, raise_errors
from .random_stream import RandomStream
from .state import net_state
from .stating import blaming, reshape_node
from .weights import LoadReport, caffemodel_parts, load_file, load_parameters


class Net:
    """The layers of one phase, with their blobs and parameters.

    `definition` is a prototxt file or a message. Relative paths in it are tried against the working directory, then
    `folder` (by default the file's) and its parents. Without `fuse`, each operation runs by itself.
    Without `fill`, no fillers are drawn, which saves time where every parameter is about to be loaded.
    """

    def __init__(
        self,
        definition: str | Path | NetParameter,
        phase: int | str = "TEST",
        *,
        weights: str | Path | None = None,
        level: int = 0,
        stages: Iterable[str] = (),
        folder: Path | None = None,
        random: RandomStream | None = None,
        device: str = "cpu",
        fuse: bool = True,
        fill: bool = True,
    ) -> None:
        if phase not in (TRAIN, TEST, "TRAIN", "TEST"):
            raise BlobwireError(f"The phase is TRAIN or TEST, not {phase!r}.")
        if not isinstance(definition, NetParameter):
            folder, definition = folder or Path(definition).parent, prototxt.read_net(Path(definition))
        self.definition = upgrade_net(definition)
        self.name = self.definition.name
        self.folder = folder
        find_layers_for(self.definition.layer, folder)
        self.analysis = analyse(self.definition, net_state(self.definition, phase, level, stages), Running(folder))
        raise_errors(self.analysis.problems)
        self.nodes = build_nodes(self.analysis)
        self.learnables: list[Learnable] = []  # each shared parameter once, in layer order
        try:
            self._start_layers(Surroundings(folder, random or RandomStream()), fill)
            mark_backward(self.nodes, force=self.definition.force_backward)
            self.passes = Passes(self.nodes, device, force_backward=self.definition.force_backward, fuse=fuse)
            if any(node.layer.spec.blobs for node in self.nodes):
                load_parameters(self.nodes, [node.layer.spec for node in self.nodes], "the net's definition")
            if weights is not None:
                self.load_weights(weights)
        except BaseException:
            self.close()
            raise
        chains = self.passes.chains
        self.blobs = {name: Blob.over(versions[-1].data, versions[0].diff) for name, versions in chains.items()}
        self.params = {node.name: [each.blob for each in node.learnables] for node in self.nodes if node.learnables}
        self.inputs = [link.name for node in self.nodes if node.layer.is_input for link in node.tops]
        self.outputs = sorted(name for name, versions in chains.items() if not versions[-1].is_read and name != UNNAMED)

    def _start_layers(self, surroundings: Surroundings, fill: bool) -> None:
        """In Caffe's order, which decides who gets which random numbers."""
        shared: dict[str, Learnable] = {}
        for node in self.nodes:
            with blaming(node):
                node.layer.start(surroundings)
            node.parameters = reshape_node(node)
            specs = node.layer.spec.param
            for position, parameter in enumerate(node.parameters):
                if (values := parameter.values) is None and fill:
                    values = draw(parameter.filler, parameter.shape, surroundings.random)
                spec = specs[position] if position < len(specs) else None
                if spec is None or (learnable := shared.get(spec.name)) is None:
                    data = Buffer(parameter.shape, persistent=True) if values is None else Buffer.holding(values)
                    learnable = Learnable(Blob.over(data, Buffer(parameter.shape)))
                    self.learnables.append(learnable)
                if spec is not None:
                    if spec.name:
                        shared[spec.name] = learnable
                    learnable.lr_mult = spec.lr_mult if spec.HasField("lr_mult") else learnable.lr_mult
                    learnable.decay_mult = spec.decay_mult if spec.HasField("decay_mult") else learnable.decay_mult
                if not parameter.learned:
                    learnable.lr_mult = learnable.decay_mult = 0
                node.learnables.append(learnable)
            if fill:
                node.layer.filled([link.data.shape for link in node.bottoms])

    def forward(
        self, inputs: Mapping[str, ArrayLike] | None = None, *, start: str | None = None, end: str | None = None
    ) -> dict[str, Floats]:
        """Run the layers from `start` to `end`, both included, and return copies of the outputs.

        Input blobs take the shapes of the arrays given. Afterwards every blob can be read.
        """
        self._feed(inputs or {})
        span = self.span(start, end)
        self.passes.forward(span, "blobs")
        return self._copies(self.outputs if end is None else [link.name for link in self.nodes[span[-1]].tops])

    def evaluate(self, inputs: Mapping[str, ArrayLike] | None = None) -> dict[str, Floats]:
        """A faster `forward` that gives the same outputs, but leaves stale any blob whose `.data` was never taken."""
        self._feed(inputs or {})
        self.passes.forward(self.span(), "outputs")
        return self._copies(self.outputs)

    def backward(self, *, start: str | None = None, end: str | None = None) -> None:
        """After `forward`: from layer `start` down to `end`, replace the blobs' diffs and add to the parameters'."""
        self.passes.backward(self.span(end, start))

    @property
    def loss(self) -> float:
        """The weighted total of the last forward pass."""
        return self.passes.loss()

    def reshape(self) -> None:
        """Let every blob follow inputs that were reshaped. A forward pass does this too."""
        self.passes.reshape()

    def clear_param_diffs(self) -> None:
        for learnable in self.learnables:
            learnable.blob.diff_buffer.write(0)

    def span(self, first: str | None = None, last: str | None = None) -> range:
        """The positions in `nodes` from one layer to another, both included."""
        span = range(self._position(first, 0), self._position(last, len(self.nodes) - 1) + 1)
        if self.nodes and not span:
            raise BlobwireError(f'Layer "{first}" comes after "{last}".')
        return span

    def _position(self, name: str | None, default: int) -> int:
        if name is None:
            return default
        for position, node in enumerate(self.nodes):
            if node.name == name:
                return position
        raise BlobwireError(f'The net has no layer "{name}".')

    def _feed(self, inputs: Mapping[str, ArrayLike]) -> None:
        for name, values in inputs.items():
            if name not in self.blobs:
                raise BlobwireError(f'The net has no blob "{name}". Its inputs are: {", ".join(self.inputs)}.')
            blob, shape = self.blobs[name], np.shape(values)
            if name in self.inputs:
                blob.reshape(*shape)
            elif shape != blob.shape:
                raise BlobwireError(f'Blob "{name}" is {format_shape(blob.shape)}, not {format_shape(shape)}.')
            blob.data_buffer.write(values)

    def _copies(self, names: Iterable[str]) -> dict[str, Floats]:
        return {name: self.blobs[name].data_buffer.read().copy() for name in names}

    def load_weights(self, weights: str | Path | NetParameter) -> LoadReport:
        """Take parameters from a caffemodel, by layer name. On an error nothing is changed."""
        if isinstance(weights, NetParameter):
            return load_parameters(self.nodes, weights.layer, "the caffemodel")
        return load_file(self.nodes, Path(weights))

    def to_proto(self, *, diff: bool = False) -> NetParameter:
        return NetParameter.FromString(b"".join(caffemodel_parts(self.name, self.nodes, diff=diff)))

    def save(self, path: str | Path, *, diff: bool = False, hdf5: bool = False) -> None:
        """Write a caffemodel."""
        if hdf5:
            hdf5_snapshots.write_weights(Path(path), self.nodes, diff=diff)
        else:
            binary.write_parts(Path(path), caffemodel_parts(self.name, self.nodes, diff=diff))

    def share_with(self, other: Net) -> list[str]:
        """Use the very parameters of `other`, by layer name. Returns the layers that it has none for."""
        theirs: dict[str, list[Node]] = {}
        for node in other.nodes:
            if node.learnables:
                theirs.setdefault(node.name, []).append(node)
        missing: list[str] = []
        pairs: list[tuple[Learnable, Learnable]] = []
        for node in (node for node in self.nodes if node.learnables):
            if not theirs.get(node.name):
                missing.append(node.name)
                continue
            source = theirs[node.name].pop(0)
            here, there = ([format_shape(each.shape) for each in side.parameters] for side in (node, source))
            if here != there:
                raise BlobwireError(
                    f'Layer "{node.name}" cannot share its weights between the two nets: '
                    f"they are {', '.join(here)} in one and {', '.join(there)} in the other."
                )
            pairs += zip(node.learnables, source.learnables, strict=True)
            node.layer.borrows_params = True
        for own, shared in pairs:
            own.blob.data_buffer = shared.blob.data_buffer
        self.passes.refresh()
        return missing

    def state(self) -> list[Any]:
        """Data positions and the like, fit for JSON."""
        return [[node.name, state] for node in self.nodes if (state := node.layer.state()) is not None]

    def restore(self, states: list[Any]) -> None:
        remaining = list(states)
        for node in self.nodes:
            if found := next((entry for entry in remaining if entry[0] == node.name), None):
                remaining.remove(found)
                node.layer.restore(found[1])

    def close(self) -> None:
        """Release databases and reader threads."""
        for node in self.nodes:
            node.layer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
