"""A simulator that fails on any race, and is quick enough for blocks as large as a card's.

In numba's, threads seldom overtake each other. Here each is a generator that runs from barrier to barrier, and every
access to memory that a kernel writes is noted.
"""

import itertools
import re
from types import SimpleNamespace

import numpy as np

from blobwire.engine.backends.cuda import simulator


class Watched:
    """`notes` holds each address's accesses. Two are in order if one thread made both, or a barrier lay between."""

    def __init__(self, values, notes, origin, device):
        self.values, self.notes, self.origin, self.device = values, notes, origin, device

    def _note(self, index, *, writes):
        block, thread, barriers = now = self.device.now
        readers, writers = self.notes.setdefault(self.origin + index, ([], []))
        for other in writers + readers if writes else writers:
            assert other[0] == block and (other[1] == thread or other[2] < barriers), f"{now} races with {other}"
        (writers if writes else readers).append(now)
        if writes:
            del readers[:], writers[:-1]

    def __getitem__(self, index):
        self._note(index, writes=False)
        return self.values[index]

    def __setitem__(self, index, value):
        self._note(index, writes=True)
        self.values[index] = value


class Unset(dict):
    """Shared or local memory, which holds nothing until it is written."""

    def __init__(self, count):
        self.count = count

    def __setitem__(self, index, value):
        assert 0 <= index < self.count
        super().__setitem__(index, value)


class TakingTurns(simulator.Simulator):
    def run(self, calls):
        for call in calls:
            with np.errstate(all="ignore"):
                self._launch(call)

    def _launch(self, call):
        kernel, (columns, rows), _ = call
        assert 0 < columns < 2**31 and 0 < rows < 2**16
        written = set(re.findall(r"^ *(\w+)\[.*\] \+?= ", kernel.source, re.MULTILINE))
        notes, values = {}, simulator.simulated_arguments(call)
        names = re.search(r"\((.*)\):", kernel.source)[1].split(", ")
        changing = {call.arguments[names.index(name)].memory for name in written & {*names}}
        for number, pointer in enumerate(call.arguments):
            if getattr(pointer, "memory", None) in changing:
                origin = pointer.start + pointer.offset
                values[number] = Watched(values[number], notes.setdefault(pointer.memory, {}), origin, self)
        source = re.sub(r"(\w+) = cuda\.shared\.array\((\d+).*", r"\1 = cuda.shared('\1', \2)", kernel.source)
        source = source.replace("cuda.syncthreads()", "yield") + "    yield from ()\n"
        cuda = SimpleNamespace(
            gridDim=SimpleNamespace(x=columns, y=rows),
            local=SimpleNamespace(array=lambda count, kind: Unset(count)),
            selp=lambda condition, chosen, otherwise: chosen if condition else otherwise,
        )
        function = kernel._replace(source=source).function(simulator.NAMES | {"cuda": cuda})
        for x, y in itertools.product(range(columns), range(rows)):
            cuda.blockIdx = SimpleNamespace(x=x, y=y)
            self._run_block(cuda, [function(*values) for _ in range(kernel.threads)])

    def _run_block(self, cuda, threads):
        arrays = {}
        cuda.shared = lambda name, count: arrays.setdefault(name, Watched(Unset(count), {}, 0, self))
        cuda.threadIdx, block = SimpleNamespace(), (cuda.blockIdx.x, cuda.blockIdx.y)
        for barriers in itertools.count():
            places = set()
            for cuda.threadIdx.x, thread in enumerate(threads):
                self.now = block, cuda.threadIdx.x, barriers
                next(thread, None)
                places.add(thread.gi_frame and thread.gi_frame.f_lineno)
            assert len(places) == 1, "the threads of a block stopped at different barriers"
            if places == {None}:
                return
