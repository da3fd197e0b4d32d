"""Times contestants in turn. Each has a process of its own, so that no thread pool disturbs another."""

import multiprocessing
import statistics
import time

ROUNDS = 5
SECONDS = 0.4


def typical_seconds(step, seconds=SECONDS):
    """The mean over a stretch of steps, so that background work such as reading ahead is counted."""
    step()
    steps, start = 0, time.perf_counter()
    while steps < 2 or time.perf_counter() - start < seconds:
        step()
        steps += 1
    return (time.perf_counter() - start) / steps


def fastest(candidates):
    """The best of several settings. Each is a function that puts the setting in place and returns a step."""
    times = {name: typical_seconds(prepare(), SECONDS / 2) for name, prepare in candidates.items()}
    best = min(times, key=times.get)
    return best, candidates[best]()


def _serve(connection, prepare, arguments):
    setting, step = prepare(*arguments)
    connection.send(setting)
    while connection.recv():
        connection.send(step.measure() if hasattr(step, "measure") else typical_seconds(step))


def compete(contestants, *arguments):
    """Each contestant's setting, and the median of its times over the rounds."""
    context, pipes, settings = multiprocessing.get_context("spawn"), {}, {}
    for name, prepare in contestants.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=_serve, args=(theirs, prepare, arguments), daemon=True).start()
        theirs.close()
        settings[name] = pipes[name].recv()
    times = {name: [] for name in contestants}
    for _ in range(ROUNDS):
        for name, pipe in pipes.items():
            time.sleep(0.1)  # the last contestant's threads spin for a while
            pipe.send(True)
            times[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    return {name: (settings[name], statistics.median(times[name])) for name in contestants}


def report(work, results):
    """Prints a line, and returns how many times as fast as the best peer the first contestant is."""
    ours, *peers = (seconds for _, seconds in results.values())
    columns = [
        f"{name} {seconds * 1e3:.3g} ms" + f" ({setting})" * bool(setting)
        for name, (setting, seconds) in results.items()
    ]
    print(f"{work:22} {min(peers) / ours:5.2f} x   " + ", ".join(columns), flush=True)
    return min(peers) / ours
