"""The processes that mpiexec started, and the messages between them. Only this module touches MPI."""

from __future__ import annotations

import os
import time
from typing import Any, NoReturn

import numpy as np

from ...proto.errors import BlobwireError

_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")  # of MPICH and its relatives, and of Open MPI
_EAGER_SECONDS, _NAP_SECONDS = 0.01, 0.0005
_give_way = getattr(os, "sched_yield", lambda: time.sleep(0))


def _launched_size() -> int | None:
    return next((int(os.environ[name]) for name in _SIZE_VARIABLES if name in os.environ), None)


def is_launched() -> bool:
    """Whether this process is one of several, as far as can be told without starting MPI. PMIx gives no size."""
    return (_launched_size() or 1 + ("PMIX_RANK" in os.environ)) > 1


def load_mpi() -> Any:
    """Does not start it."""
    try:
        import mpi4py

        mpi4py.rc.initialize = False
        mpi4py.rc.finalize = True
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second if there is no library for it to load
        raise BlobwireError(
            "Training in several processes needs mpi4py and an MPI library. "
            'Add them with: pip install "blobwire[mpi]" mpich (on a cluster, leave out mpich and use its own MPI).'
        ) from error
    return MPI


class World:
    """Every method but `abort` must be called by all ranks, in the same order."""

    def __init__(self) -> None:
        self._mpi = load_mpi()
        self._mpi.Init_thread(self._mpi.THREAD_FUNNELED)
        self._all = self._mpi.COMM_WORLD
        self.rank: int = self._all.rank
        self.size: int = self._all.size
        if _launched_size() not in (None, self.size):  # each would train by itself, over the others' files
            library = self._mpi.get_vendor()[0]
            raise BlobwireError(f"The ranks cannot find each other. mpi4py uses {library}: use the mpiexec of that.")
        self._local = self._all.Split_type(self._mpi.COMM_TYPE_SHARED, key=self.rank)
        self.local_rank: int = self._local.rank

    def share_cores(self) -> None:
        """Before numba loads. A rank that mpiexec has bound to cores of its own keeps them all."""
        mine = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
        rivals = sum(1 for theirs in self._local.allgather(mine) if mine & theirs)
        os.environ.setdefault("NUMBA_NUM_THREADS", str(max(len(mine) // rivals, 1)))

    def announce(self, number: int = 0) -> int:
        """Rank 0's number. The others may wait long for it."""
        held = np.array([number], np.int64)
        _wait(self._all.Ibcast(held))
        return int(held[0])

    def totals(self, *numbers: float) -> list[float]:
        """Over all ranks, any of which may be late."""
        held = np.array(numbers, np.float64)
        _wait(self._all.Iallreduce(self._mpi.IN_PLACE, held))
        return list(held.tolist())

    # MPI waits for these on a busy core, so they follow one of the two above.

    def add_up(self, values: np.ndarray) -> None:
        self._all.Allreduce(self._mpi.IN_PLACE, values)

    def spread(self, values: np.ndarray) -> None:
        """Every rank gets rank 0's."""
        self._all.Bcast(values)

    def tell(self, message: Any = None) -> Any:
        """Rank 0's."""
        return self._all.bcast(message)

    def gather(self, message: Any) -> list[Any]:
        return list(self._all.allgather(message))

    def abort(self) -> NoReturn:
        self._all.Abort(1)
        raise SystemExit(1)


def _wait(request: Any) -> None:
    """A rank that waits leaves its core to those that work."""
    start = time.perf_counter()
    while not request.Test():
        if time.perf_counter() - start < _EAGER_SECONDS:
            _give_way()
        else:
            time.sleep(_NAP_SECONDS)
