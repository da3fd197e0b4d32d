"""Spatial pyramid pooling."""

import itertools
import math
from collections.abc import Iterator, Sequence

from ...proto.messages import LayerParameter, PoolingParameter, SPPParameter
from ..buffer import Shape
from ..layer import Family, Layer, Variables
from ..problems import LayerError, Problem, Severity, counted, setting_fix
from ..program import Program
from ..tensor import Tensor, Variable
from . import register
from .pooling import METHODS, Pooling


@register
class SPP(Layer):
    """Pools each channel over grids of 1, 2, 4 and so on bins a side, and joins the results into one row.

    So images of different sizes give rows of one length. With b bins, kernel and stride are ceil(size / b).
    """

    type_name = "SPP"
    family = Family.VISION
    blocks = ("spp_param",)
    short_name = "spp"
    starter = "spp_param { pyramid_height: 2 pool: MAX }"

    def _level(self, level: int, shape: Shape) -> tuple[Pooling, Shape]:
        spec, bins = LayerParameter(name=self.name, top=["pooled"]), 2**level
        spec.pooling_param.MergeFrom(PoolingParameter(pool=SPPParameter.PoolMethod.Name(self.spec.spp_param.pool)))
        for side, size in zip("hw", shape[2:], strict=True):
            kernel = -(-size // bins)
            for name, value in (("kernel", kernel), ("stride", kernel), ("pad", (kernel * bins - size + 1) // 2)):
                setattr(spec.pooling_param, f"{name}_{side}", value)
        pooling = Pooling(spec, self.phase)
        try:
            return pooling, pooling.top_shapes([shape])[0]
        except LayerError as error:
            path = self.field("pyramid_height")
            message = f"An input of {shape[2]} × {shape[3]} cannot be pooled into {bins} × {bins} bins. {error}"
            raise LayerError(message, path, setting_fix(path, level)) from None

    def _levels(self, shape: Shape) -> list[tuple[Pooling, Shape]]:
        self.require_images(shape)
        self.require_positive(self.spec.spp_param.pyramid_height, "pyramid_height")
        return [self._level(level, shape) for level in range(self.spec.spp_param.pyramid_height)]

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        shapes = [shape for _, shape in self._levels(bottoms[0])]
        return shapes if len(shapes) == 1 else [(bottoms[0][0], sum(math.prod(shape[1:]) for shape in shapes))]

    def summary(self) -> str:
        return f"{METHODS[self.spec.spp_param.pool]}, {counted(self.spec.spp_param.pyramid_height, 'level')}"

    def advice(self) -> Iterator[Problem]:
        if self.spec.spp_param.pool == self.spec.spp_param.STOCHASTIC:
            yield Problem(Severity.NOT_IN_CAFFE, "Caffe runs STOCHASTIC pooling only on a GPU.", self.field("pool"))

    def _pieces(self, row: Tensor) -> Iterator[tuple[Pooling, Variable, Tensor]]:
        cuts = itertools.accumulate((math.prod(pooled.shape[1:]) for _, pooled in self.levels), initial=0)
        for (pooling, pooled), (start, end) in zip(self.levels, itertools.pairwise(cuts), strict=True):
            yield pooling, pooled, row.as_matrix(1)[:, start:end].reshape(*pooled.shape)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        self.levels = [
            (pooling, Variable(Tensor.new(shape), Tensor.new(shape), True))
            for pooling, shape in self._levels(bottom[0].shape)
        ]
        for pooling, pooled, piece in self._pieces(top[0].data):
            pooling.start(self.surroundings)
            pooling.forward(ops, bottom, [pooled])
            ops.copy(piece, pooled.data)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        for level, (pooling, pooled, piece) in enumerate(self._pieces(top[0].diff)):
            x = bottom[0]._replace(diff=Tensor.new(bottom[0].shape)) if level else bottom[0]
            ops.copy(pooled.diff, piece)
            pooling.backward(ops, [pooled], [x])
            if level:
                ops.copy(bottom[0].diff, x.diff, accumulate=True)
