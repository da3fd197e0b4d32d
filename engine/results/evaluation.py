"""A classifier's answer for every test sample."""

from __future__ import annotations

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.messages import TEST, LayerParameter, NetParameter
from ..data.database import open_database
from ..data.leveldb_store import EstimatedCount
from ..layers.data import Data
from ..layers.labelled import LabelledLayer
from ..layers.streaming import StreamingLayer
from ..net import Net
from ..problems import counted, format_shape
from ..progress import Progress, no_progress
from ..recognition.deploy import is_source, prediction_layers, source_layer
from ..state import is_included, net_state
from .samples import StoredSamples
from .trained import Trained

_SOURCES = ("Data", "ImageData", "HDF5Data")


class ClassScore(NamedTuple):
    name: str
    samples: int
    precision: float | None  # None if the net never gives this answer
    recall: float | None  # None if there are no samples of it


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Each array has an entry for each sample, in stored order."""

    samples: StoredSamples
    classes: list[str]
    labels: np.ndarray  # -1 for a sample whose label the net ignores
    answers: np.ndarray
    confidences: np.ndarray  # the probability of the answer
    is_training_data: bool  # the net has no test samples of its own

    @cached_property
    def confusion(self) -> Counter[tuple[int, int]]:
        """The number of samples for each label and answer. Sparse, since there may be thousands of classes."""
        used = self.labels >= 0
        return Counter(zip(self.labels[used].tolist(), self.answers[used].tolist(), strict=True))

    @property
    def count(self) -> int:
        return int((self.labels >= 0).sum())

    @property
    def accuracy(self) -> float:
        return float((self.labels == self.answers).sum() / max(self.count, 1))

    @cached_property
    def scores(self) -> list[ClassScore]:
        used, size = self.labels >= 0, len(self.classes)
        samples, answers, hits = (
            np.bincount(each, minlength=size).tolist()
            for each in (self.labels[used], self.answers[used], self.labels[self.labels == self.answers])
        )
        return [
            ClassScore(name, count, right / given if given else None, right / count if count else None)
            for name, count, given, right in zip(self.classes, samples, answers, hits, strict=True)
        ]

    @property
    def summary(self) -> str:
        samples = counted(self.count, "training sample" if self.is_training_data else "test sample")
        return f"{self.accuracy:.2%} right on {samples}"

    def cell(self, label: int, answer: int) -> np.ndarray:
        """The numbers of the samples in one cell of the confusion matrix, the most confident first."""
        return self._by_confidence((self.labels == label) & (self.answers == answer))

    def mistakes(self, label: int | None = None) -> np.ndarray:
        """The numbers of the samples that got a wrong answer, the most confident first."""
        among = self.labels >= 0 if label is None else self.labels == label
        return self._by_confidence(among & (self.labels != self.answers))

    def _by_confidence(self, chosen: np.ndarray) -> np.ndarray:
        numbers = np.flatnonzero(chosen)
        return numbers[np.argsort(-self.confidences[numbers], kind="stable")]


def evaluate(trained: Trained, progress: Progress = no_progress) -> Evaluation:
    """Run the test net over each of its samples once, whatever the batch size."""
    progress("Loading the net", 0, 0)
    layers = prediction_layers(trained.definition)
    if (first := source_layer(layers)).type not in _SOURCES:
        raise BlobwireError(
            f'The net has no test samples: its layer "{first.name}" is of type {first.type}. Connect it to a data set.'
        )
    definition = NetParameter(layer=[_in_order(layer) for layer in layers if layer.type != "HDF5Output"])
    with Net(definition, TEST, folder=trained.folder, device=trained.device, fill=False) as net:
        trained.fill(net)
        source = next(node.layer for node in net.nodes if isinstance(node.layer, StreamingLayer))
        judge = _judge(net)
        labels, answers, confidences = _answers(net, judge, _sample_count(source), progress)
        count = judge.layout(net.blobs[judge.spec.bottom[0]].shape)[1]
    samples = StoredSamples(source, trained.folder)
    names = samples.data_set.classes if samples.data_set else []
    classes = names + [str(label) for label in range(len(names), count)]
    is_training_data = is_included(first, net_state(trained.definition, "TRAIN")) or samples.part == "train"
    return Evaluation(samples, classes, labels, answers, confidences, is_training_data)


def _in_order(layer: LayerParameter) -> LayerParameter:
    """A copy that belongs to any phase, and that reads its samples from the first on, with nothing left to chance."""
    copy = deepcopy(layer)
    del copy.include[:], copy.exclude[:]
    for _, block in copy.ListFields() if is_source(layer) else ():
        for name in ("shuffle", "rand_skip", "mirror"):
            if hasattr(block, name):
                block.ClearField(name)
    return copy


def _judge(net: Net) -> LabelledLayer:
    """The layer that compares the main scores with the labels: the weightiest loss, or else the last Accuracy."""
    reports = reversed(net.analysis.layers.values())
    weights = {each.layer: max(each.loss_weights) for each in reports if isinstance(each.layer, LabelledLayer)}
    if not weights:
        raise BlobwireError(
            "The net is no classifier: no layer, such as SoftmaxWithLoss, compares scores with classes."
        )
    return max(weights, key=weights.__getitem__)


def _sample_count(source: StreamingLayer) -> int:
    if isinstance(source, Data) and isinstance(source.facts.count, EstimatedCount):
        with open_database(source.source) as database:
            return sum(1 for _ in database.values())
    return source.facts.count


def _answers(net: Net, judge: LabelledLayer, count: int, progress: Progress) -> list[np.ndarray]:
    scores, truths = (net.blobs[name] for name in judge.spec.bottom[:2])
    if judge.layout(scores.shape)[::2] != (scores.shape[0], 1):
        raise BlobwireError(f"The net gives many answers for each sample: its scores are {format_shape(scores.shape)}.")
    makers = [node.layer.spec.type for node in net.nodes if judge.spec.bottom[0] in node.layer.spec.top]
    _ = scores.data, truths.data  # so that the passes keep them
    batches, done = [], 0
    while done < count:
        progress("Testing", done, count)
        net.evaluate()
        values, labels = scores.data.reshape(len(scores.data), -1), truths.data.ravel().astype(np.int64)
        if not np.isfinite(values).all():
            raise BlobwireError("The net's answers are not finite: its weights have diverged.")
        best = values.max(axis=1)
        confidences = best if makers[-1] == "Softmax" else 1 / np.exp(values - best[:, None]).sum(axis=1)
        batches.append((np.where(labels == judge.ignored, -1, labels), values.argmax(axis=1), confidences))
        done += len(values)
    return [np.concatenate(parts)[:count] for parts in zip(*batches, strict=True)]
