"""`train` as one of the processes that mpiexec starts."""

import contextlib
import logging
import shlex
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from ...engine.cluster import ranks
from ...engine.cluster.launching import LastWords
from ...engine.cluster.world import World
from ...engine.log import log
from ...engine.runs.watcher import Watcher
from ...engine.snapshots import Snapshot
from ...engine.solver import Solver
from ...proto.errors import BlobwireError

_DIED = "The job has ended, because one of its processes died or was killed."


class Leader(Watcher):
    """Watches rank 0's trainer. mpiexec gives it no terminal, so it shows no bar."""

    def __init__(self, world: World) -> None:
        self.world, self.last_words = world, LastWords()
        self.last_words.leave(f"{_DIED} It had not yet written a snapshot.\n")

    def prepared(self, solver: Solver, folder: Path) -> None:
        ranks.lead(self.world, solver, folder)

    def snapshotted(self, snapshot: Snapshot) -> None:
        state = shlex.quote(str(snapshot.state.absolute()))
        self.last_words.leave(f"{_DIED} To go on from its last snapshot, run it again with --snapshot {state}\n")


def train_as_rank(train: Callable[[Leader], None], gpus: str) -> None:
    """An error that the ranks cannot agree on aborts the job, since the others would wait for ever."""
    world = World()
    ranks.enter(world)
    if world.rank:
        log.setLevel(logging.ERROR)
        for name in {"SIGINT", "SIGHUP"}.intersection(dir(signal)):  # rank 0 answers them
            signal.signal(getattr(signal, name), signal.SIG_IGN)
        with _aborting(world):
            ranks.follow(world, gpus)
        return
    leader, failure = Leader(world), None
    with _aborting(world):
        try:
            train(leader)
        except BlobwireError as error:
            failure = error
        ranks.dismiss(world)
    leader.last_words.close()
    if failure:
        raise failure


@contextlib.contextmanager
def _aborting(world: World) -> Iterator[None]:
    try:
        yield
        return
    except (BlobwireError, MemoryError, KeyboardInterrupt) as error:
        print(f"Rank {world.rank}: {str(error) or type(error).__name__}", file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    world.abort()
