"""Timing contenders side by side, each in a process of its own."""

import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

# A contender sets itself up and returns the work to time.
Contender = Callable[[], Callable[[], object]]

_work: Callable[[], object]


class Timing(NamedTuple):
    first: float
    median: float
    peak_gigabytes: float


def _set_up(contender: Contender) -> None:
    global _work
    _work = contender()


def _time_once() -> tuple[float, float]:
    start = time.perf_counter()
    _work()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def race(
    title: str,
    contenders: Mapping[str, Contender],
    rounds: int = 5,
    units: Mapping[str, int] | None = None,
) -> dict[str, Timing]:
    """Prints the time per unit, where a call does several `units`. The first contender is ours.

    Contenders take turns, so that a change in the machine's speed reaches all of them.
    """
    context = multiprocessing.get_context("spawn")
    pools = {name: ProcessPoolExecutor(1, context) for name in contenders}
    for name, pool in pools.items():
        pool.submit(_set_up, contenders[name]).result()
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in pools}
    for _ in range(1 + rounds):
        for name, pool in pools.items():
            runs[name].append(pool.submit(_time_once).result())
    timings = {}
    for name, pool in pools.items():
        pool.shutdown()
        seconds, peaks = zip(*runs[name], strict=True)
        timings[name] = Timing(
            seconds[0], statistics.median(seconds[1:]) / (units or {}).get(name, 1), peaks[-1]
        )

    print(f"\n{title}")
    ours = next(iter(timings.values()))
    for name, timing in timings.items():
        print(
            f"  {name:40}{1000 * timing.median:10.1f} ms {timing.median / ours.median:8.2f}x"
            f"   first call {timing.first:5.1f} s   peak {timing.peak_gigabytes:.2f} GB",
            flush=True,
        )
    return timings
