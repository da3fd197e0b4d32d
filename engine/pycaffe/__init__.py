"""Caffe's Python interface, as a face on the library. Scripts import it as `caffe`; see `alias`."""

from ...proto.messages import TEST, TRAIN
from ..blob import Blob
from ..custom.user_classes import UserLayer as Layer
from . import coord_map, draw, io, net_spec, proto
from .classifier import Classifier
from .detector import Detector
from .net import BlobVec, Net
from .net_spec import NetSpec, layers, params, to_proto
from .runtime import (
    Timer,
    has_nccl,
    init_log,
    layer_type_list,
    log,
    set_device,
    set_mode_cpu,
    set_mode_gpu,
    set_multiprocess,
    set_random_seed,
    set_solver_count,
    set_solver_rank,
    solver_count,
    solver_rank,
)
from .solver import (
    NCCL,
    AdaDeltaSolver,
    AdaGradSolver,
    AdamSolver,
    NesterovSolver,
    RMSPropSolver,
    SGDSolver,
    Solver,
    get_solver,
)

RawBlobVec = list  # the type of a Python layer's bottoms and tops, which many import

__version__ = "1.0.0"
__all__ = [
    "NCCL", "TEST", "TRAIN", "AdaDeltaSolver", "AdaGradSolver", "AdamSolver", "Blob", "BlobVec", "Classifier",
    "Detector", "Layer", "NesterovSolver", "Net", "NetSpec", "RMSPropSolver", "SGDSolver", "Solver", "Timer",
    "coord_map", "draw", "get_solver", "has_nccl", "init_log", "io", "layer_type_list", "layers", "log", "net_spec",
    "params", "proto", "set_device", "set_mode_cpu", "set_mode_gpu", "set_multiprocess", "set_random_seed",
    "set_solver_count", "set_solver_rank", "solver_count", "solver_rank", "to_proto",
]  # fmt: skip
