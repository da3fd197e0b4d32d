"""Layers that subtract a mean and divide by a standard deviation."""

from collections.abc import Iterator, Sequence

from ...proto.messages import TEST, FillerParameter
from ..buffer import Shape
from ..formula import Term, affine, equal, multiply, sqrt, subtract, where
from ..layer import Family, Layer, Parameter, Variables
from ..problems import LayerError, Problem, Severity, format_shape, setting_fix
from ..program import Program
from ..tensor import Tensor
from . import register


def squared_distance(x: Term, mean: Term) -> Term:
    distance = x - mean
    return distance * distance


def _standardized(x: Term, mean: Term, factor: Term) -> Term:
    return (x - mean) * factor


def _inverse_deviation(variance: Term, inside: Term, outside: Term) -> Term:
    return 1 / (sqrt(variance + inside) + outside)


def _gradient_and_product(gradient: Term, y: Term) -> tuple[Term, Term]:
    return gradient, gradient * y


def _both_scaled(first: Term, second: Term, factor: Term) -> tuple[Term, Term]:
    return first * factor, second * factor


def _standardized_gradient(gradient: Term, y: Term, mean: Term, mean_product: Term, factor: Term) -> Term:
    return (gradient - mean - y * mean_product) * factor


def _share(statistic: Tensor, values: Tensor) -> float:
    """One over the number of values behind each statistic."""
    return statistic.count / values.count if values.count else 0.0


def _mean(ops: Program, x: Tensor, shape: Shape) -> Tensor:
    mean = Tensor.new(shape)
    ops.sum(mean, x)
    ops.map(mean, multiply, mean, _share(mean, x))
    return mean


def _standardize(ops: Program, y: Tensor, x: Tensor, shape: Shape, epsilons: tuple[float, float]) -> list[Tensor]:
    """Returns the means, the biased variances and the factors, each of `shape`.

    The epsilons are added inside and outside the square root.
    """
    mean, variance, factor = _mean(ops, x, shape), Tensor.new(shape), Tensor.new(shape)
    ops.reduce(variance, squared_distance, x, mean)
    ops.map(variance, multiply, variance, _share(variance, x))
    ops.map(factor, _inverse_deviation, variance, *epsilons)
    ops.map(y, _standardized, x, mean, factor)
    return [mean, variance, factor]


def _standardize_backward(ops: Program, diff: Tensor, gradient: Tensor, y: Tensor, factor: Tensor) -> None:
    means = Tensor.new(factor.shape), Tensor.new(factor.shape)
    ops.reduce(means, _gradient_and_product, gradient, y)
    ops.map(means, _both_scaled, *means, _share(factor, y))
    ops.map(diff, _standardized_gradient, gradient, y, *means, factor)


def _running_sum(total: Term, fraction: Term, value: Term, weight: Term) -> Term:
    return total * fraction + value * weight


def _stored_affine(means: Term, variances: Term, batches: Term, eps: Term) -> tuple[Term, Term]:
    share = where(equal(batches, 0), 0, 1 / batches)
    factor = 1 / sqrt(variances * share + eps)
    return factor, -means * share * factor


def _check_eps(layer: Layer, eps: float) -> None:
    if eps < 0:
        raise LayerError(f"eps is {eps:g}; it must be at least 0.", layer.field("eps"))


@register
class BatchNorm(Layer):
    """Gives each channel a mean of 0 and a variance of 1. Follow it with a Scale layer that has a bias.

    Training uses the batch's own statistics and keeps running sums of them, which testing then uses.
    `use_global_stats` overrides that choice. Its three blobs are the sums of means, of variances and of weights.
    """

    type_name = "BatchNorm"
    family = Family.NORMALIZATION
    blocks = ("batch_norm_param",)
    short_name = "bn"
    usually_in_place = safe_in_place = True

    @property
    def uses_stored_statistics(self) -> bool:
        settings = self.spec.batch_norm_param
        return settings.use_global_stats if settings.HasField("use_global_stats") else self.phase == TEST

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        settings = self.spec.batch_norm_param
        self.require_axes(bottoms[0], 2, "batch, channels")
        _check_eps(self, settings.eps)
        if not 0 <= settings.moving_average_fraction <= 1:
            message = f"moving_average_fraction is {settings.moving_average_fraction:g}; it must be from 0 to 1."
            raise LayerError(message, self.field("moving_average_fraction"))
        return [Parameter((size,), FillerParameter(), learned=False) for size in (bottoms[0][1], bottoms[0][1], 1)]

    def summary(self) -> str:
        if not self.spec.batch_norm_param.HasField("use_global_stats"):
            return ""
        return "stored statistics" if self.uses_stored_statistics else "batch statistics"

    def advice(self) -> Iterator[Problem]:
        for position, param in enumerate(self.spec.param if len(self.spec.param) < 3 else ()):
            if param.lr_mult:
                path = ("param", position, "lr_mult")
                message = "Its statistics are not learned, and Caffe 1.0 stops at an lr_mult other than 0 here."
                yield Problem(Severity.NOT_IN_CAFFE, message, path, setting_fix(path, 0))

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        settings, x, y = self.spec.batch_norm_param, bottom[0].data.around(1), top[0].data.around(1)
        means, variances, batches = (param.data[:, None] for param in self.params)
        if self.uses_stored_statistics:
            self.factor, shift = Tensor.new(means.shape), Tensor.new(means.shape)
            ops.map((self.factor, shift), _stored_affine, means, variances, batches, settings.eps)
            ops.map(y, affine, x, self.factor, shift)
            return
        mean, variance, self.factor = _standardize(ops, y, x, means.shape, (settings.eps, 0))
        if not self.borrows_params:
            count, fraction = x.shape[0] * x.shape[2], settings.moving_average_fraction
            ops.map(batches, _running_sum, batches, fraction, 1, 1)
            ops.map(means, _running_sum, means, fraction, mean, 1)
            ops.map(variances, _running_sum, variances, fraction, variance, count / (count - 1) if count > 1 else 1)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        diff, gradient = bottom[0].diff.around(1), top[0].diff.around(1)
        if self.uses_stored_statistics:
            ops.map(diff, multiply, gradient, self.factor)
        else:
            _standardize_backward(ops, diff, gradient, top[0].data.around(1), self.factor)


@register
class MVN(Layer):
    """Gives each channel of each sample a mean of 0 and a variance of 1: (x - mean) / (deviation + eps).

    With `across_channels`, a sample's channels are taken together. The output always has four axes.
    """

    type_name = "MVN"
    family = Family.NORMALIZATION
    blocks = ("mvn_param",)
    short_name = "mvn"
    caffe_reads_top = True

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        _check_eps(self, self.spec.mvn_param.eps)
        if len(bottoms[0]) > 4:
            raise LayerError(f"It takes at most 4 axes, but its input is {format_shape(bottoms[0])}.", ("bottom", 0))
        return [(*bottoms[0], 1, 1, 1, 1)[:4]]

    def summary(self) -> str:
        settings = self.spec.mvn_param
        parts = ["mean only"] * (not settings.normalize_variance) + ["across channels"] * settings.across_channels
        return ", ".join(parts)

    def _statistics_shape(self, y: Tensor) -> Shape:
        return y.shape[0], 1 if self.spec.mvn_param.across_channels else y.shape[1], 1

    def _centre(self, ops: Program, output: Tensor, source: Tensor) -> None:
        ops.map(output, subtract, source, _mean(ops, source, self._statistics_shape(source)))

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        y = top[0].data.around(1)
        x = bottom[0].data.reshape(*y.shape)
        if self.spec.mvn_param.normalize_variance:
            self.factor = _standardize(ops, y, x, self._statistics_shape(y), (0, self.spec.mvn_param.eps))[2]
        else:
            self._centre(ops, y, x)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        gradient = top[0].diff.around(1)
        diff = bottom[0].diff.reshape(*gradient.shape)
        if self.spec.mvn_param.normalize_variance:
            _standardize_backward(ops, diff, gradient, top[0].data.around(1), self.factor)
        else:
            self._centre(ops, diff, gradient)
