"""Independent, seeded jobs in a bounded number of batches, here or on an executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import TypeVar
from uuid import uuid4

import numpy as np

from .arrays import slices
from .errors import InputError, silenced
from .progress import progress
from .threads import one_blas_thread

Result = TypeVar("Result")
MAX_BATCHES = 32
# Each job keeps some results, and a batch holds all of its generators.
MAX_JOBS = 1_000_000


def check_executor(executor: Executor | None) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            f"executor must be a concurrent.futures.Executor; got {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )


def run_batches(
    task: Callable[[list[np.random.Generator]], Result],
    count: int,
    seed: int,
    executor: Executor | None,
    label: str,
    smallest: int = 1,
) -> Iterator[Result]:
    """``task``'s result for each batch of generators, in order.

    Job i has the seed's i-th child stream, and the batches depend only on ``count`` and
    ``smallest``, so the results are the same on any executor. The task, with whatever data it
    holds, is sent once a batch.
    """
    batches = list(slices(count, 1, max(smallest, -(-count // MAX_BATCHES))))
    if executor is None:
        yield from progress((_run(task, seed, jobs) for jobs in batches), len(batches), label)
        return
    # Dask would take a second run for the first, and hand back its cancelled futures.
    run = uuid4().hex
    futures = [executor.submit(_run, task, seed, jobs, run) for jobs in batches]
    try:
        yield from progress((future.result() for future in futures), len(batches), label)
    finally:
        for future in futures:
            future.cancel()


def _run(
    task: Callable[[list[np.random.Generator]], Result], seed: int, jobs: slice, run: str = ""
) -> Result:
    streams = (
        np.random.SeedSequence(seed, spawn_key=(job,)) for job in range(jobs.start, jobs.stop)
    )
    with one_blas_thread(), silenced():
        return task([np.random.default_rng(stream) for stream in streams])
