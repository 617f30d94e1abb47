"""Timing and table printing for the benchmarks."""

import argparse
import time
import tracemalloc
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

import attenpca


def arguments(description, **defaults):
    """Parse ``--name value`` for each default, and quieten the package's warnings."""
    parser = argparse.ArgumentParser(description=description)
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", default=default, type=type(default))
    warnings.simplefilter("ignore", attenpca.AttenpcaWarning)
    return parser.parse_args()


def seconds(function, budget=1.0):
    """The median time of as many calls as fit the budget, after one to warm up."""
    start = time.perf_counter()
    function()
    first = time.perf_counter() - start
    if first > 5 * budget:
        return first
    times = []
    while not times or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def peer_seconds(function, budget=1.0):
    """A peer gets the better of one BLAS thread and all of them."""
    with threadpool_limits(1):
        single = seconds(function, budget)
    return min(single, seconds(function, budget))


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def duration(time_taken):
    return f"{time_taken * 1e3:.3g} ms" if time_taken < 0.9995 else f"{time_taken:.3g} s"


def _start_worker():
    threadpool_limits(1)
    warnings.simplefilter("ignore")


def workers(count=None):
    return ProcessPoolExecutor(count, get_context("spawn"), _start_worker)


def header(*names):
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
