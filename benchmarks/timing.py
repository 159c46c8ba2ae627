"""Timing contenders side by side, each in a process of its own."""

import contextlib
import functools
import multiprocessing
import resource
import shutil
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

_SHORTEST_TURN, _REST = 0.3, 0.05


class Work(NamedTuple):
    """What a contender times: a call that does so many units of work.

    `operations` counts one unit's multiplications and additions. Contenders that state a number of
    `parameters` must agree in it.
    """

    call: Callable[[], object]
    units: float = 1
    operations: float = 0.0
    parameters: int = 0


# A contender sets itself up and returns its work.
Contender = Callable[[], Work]


class Timing(NamedTuple):
    """One turn of a contender, or the median of its turns."""

    seconds: float
    gigabytes: float


_work: Work


def _set_up(contender: Contender) -> tuple[float, int]:
    global _work
    _work = contender()
    _work.call()
    return _work.operations, _work.parameters


def _take_turn() -> Timing:
    # The last contender's threads may still be spinning.
    time.sleep(_REST)
    start, calls = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < _SHORTEST_TURN:
        _work.call()
        calls += 1
    usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Timing(seconds / calls / _work.units, max(each.ru_maxrss for each in usage) / 1e6)


@functools.cache
def matmul_peak() -> float:
    """The most float32 operations a second that NumPy's matrix product reaches here."""
    matrix = np.ones((2048, 2048), np.float32)
    return 2 * len(matrix) ** 3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))


def race(
    title: str,
    contenders: Mapping[str, Contender],
    target: float | None = None,
    limit: float | None = None,
    rounds: int = 5,
) -> None:
    """Prints each contender's time for a unit, after a first call, and that over the first's.

    The first should be `target` times as fast as the second, or take at most `limit` times as long.
    They take turns, so that a change in the machine's speed reaches all of them.
    """
    # A process that this one started itself would inherit its peak memory.
    context = multiprocessing.get_context("forkserver")
    with contextlib.ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in contenders]
        setting_up = zip(pools, contenders.values(), strict=True)
        operations, parameters = zip(
            *[pool.submit(_set_up, each).result() for pool, each in setting_up], strict=True
        )
        if len(set(parameters) - {0}) > 1:
            sys.exit(f"{title}: the networks differ, with {parameters} parameters")
        turns = [[pool.submit(_take_turn).result() for pool in pools] for _ in range(rounds)]

    print(f"\n{title}")
    for index, name in enumerate(contenders):
        seconds = statistics.median(turn[index].seconds for turn in turns)
        ratio = statistics.median(turn[index].seconds / turn[0].seconds for turn in turns)
        line = f"  {name:38}{1000 * seconds:10.2f} ms{ratio:9.2f}x"
        line += f"{turns[-1][index].gigabytes:7.2f} GB"
        if max(operations):
            line += f"{max(operations) / seconds / matmul_peak():6.0%} of peak"
        if target and index == 1:
            line += f"   target {target:g}x: {'met' if ratio >= target else 'MISSED'}"
        if limit and index == 1:
            verdict = "met" if 1 / ratio <= limit else "MISSED"
            line += f"   the first takes {1 / ratio:.2f}x, limit {limit}x: {verdict}"
        print(line, flush=True)


def command(*arguments: object, units: int = 1, clear: Sequence[Path] = ()) -> Work:
    """A whole Python process with these arguments, once the folders to `clear` are gone."""

    def run() -> None:
        for folder in clear:
            shutil.rmtree(folder, ignore_errors=True)
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode())

    return Work(run, units)


def our_command(*arguments: object, units: int = 1, clear: Sequence[Path] = ()) -> Contender:
    module = ("-m", "hallucinate_jax.main")
    return functools.partial(command, *module, *arguments, units=units, clear=clear)
