"""The reading thread: it keeps the order whenever Ctrl+C comes, and goes when its reader is dropped."""

import gc
import itertools
import sys
import threading

import pytest

from blobwire.engine.data.read_ahead import ReadAhead


def pairs():
    return ([number, number + 1] for number in itertools.count(0, 2))


def interrupting(step):
    """A trace function that raises at the given bytecode, in whatever Python code is then running."""
    steps = itertools.count()

    def trace(frame, event, argument):
        frame.f_trace_opcodes = True
        if next(steps) == step:
            raise KeyboardInterrupt
        return trace

    return trace


@pytest.mark.parametrize("taken", [0, 1, 2])
def test_an_interrupt_at_any_point_loses_and_repeats_nothing(taken):
    for step in itertools.count():
        reader, before = ReadAhead(pairs()), sys.gettrace()
        numbers, was_interrupted = [reader.take() for _ in range(taken)], False
        try:
            sys.settrace(interrupting(step))
            reader.peek()
        except KeyboardInterrupt:
            was_interrupted = True
        finally:
            sys.settrace(before)
        assert numbers + [reader.take() for _ in range(9 - taken)] == list(range(9))
        reader.close()
        if not was_interrupted:
            break
    assert step > 0


def test_an_error_comes_after_the_items_before_it():
    def failing():
        yield [1]
        raise OSError("unreadable")

    reader = ReadAhead(failing())
    assert reader.take() == 1
    for _ in range(2):
        with pytest.raises(OSError, match="unreadable"):
            reader.peek()
    reader.close()


def test_a_forgotten_reader_leaves_no_thread():
    before, reader = set(threading.enumerate()), ReadAhead(pairs())
    reader.take()
    (thread,) = set(threading.enumerate()) - before
    del reader
    gc.collect()
    thread.join(30)
    assert not thread.is_alive()
