"""Who uses the cores: BLAS for large products, our own threads for blocks of rows, else nobody.

NumPy and SciPy each bring a BLAS whose idle threads spin. Code that alternates small calls to the
two can run ten times slower on two threads than on one, so public functions hold BLAS to one
thread and release it only around large products.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401 (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController

from .arrays import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

# Floating-point operations below which a second BLAS thread cannot pay for itself.
LARGE_WORK = 5e8


class _Hold:
    """Most limits belong to the process, so the last holder out restores them. MKL's belong to a
    thread, which sets and restores its own."""

    lock = threading.Lock()
    holders = 0
    allowed = 1
    saved: list[int]
    own = threading.local()


@cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """Those whose limit is the process's, and those whose limit is a thread's."""
    every = ThreadpoolController().select(user_api="blas").lib_controllers
    local = [library for library in every if _is_per_thread(library)]
    return [library for library in every if library not in local], local


def _is_per_thread(library: Any) -> bool:
    if library.internal_api != "mkl" and getattr(library, "threading_layer", "") != "openmp":
        return False
    before = library.get_num_threads()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(library.set_num_threads, 1 if before > 1 else 2).result()
    unmoved = library.get_num_threads() == before
    library.set_num_threads(before)
    return unmoved


def _limit(state: Any, libraries: list[Any], change: int) -> None:
    before = getattr(state, "holders", 0)
    state.holders = before + change
    if not before:
        state.saved = [library.get_num_threads() for library in libraries]
    if not (before and state.holders):
        for library, count in zip(libraries, state.saved, strict=True):
            library.set_num_threads(1 if state.holders else count)


def _hold(change: int) -> None:
    with _Hold.lock:
        (shared, local), first = _libraries(), not _Hold.holders
        _limit(_Hold, shared, change)
        _limit(_Hold.own, local, change)
        if first:
            _Hold.allowed = max(_Hold.saved + _Hold.own.saved, default=1)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. Holds nest, and ``all_blas_threads`` lifts only a single one."""
    _hold(1)
    try:
        yield
    finally:
        _hold(-1)


@contextmanager
def all_blas_threads(work: float) -> Iterator[None]:
    """Lift the hold for ``work`` floating-point operations, if they are many."""
    lifted = work >= LARGE_WORK and _Hold.holders == 1 == getattr(_Hold.own, "holders", 0)
    if lifted:
        _hold(-1)
    try:
        yield
    finally:
        if lifted:
            _hold(1)


@contextmanager
def block_pool(wanted: bool, most: int = 8) -> Iterator[Callable[..., Iterator[Any]]]:
    """A ``map`` on as many threads as BLAS was allowed, unless already inside a worker.

    The pool lasts for one call: a longer-lived one would hang in a forked R worker.
    """
    workers = min(most, _Hold.allowed, 8) if wanted and _Hold.holders == 1 else 1
    if workers < 2:
        yield map
        return
    with one_blas_thread(), ThreadPoolExecutor(workers) as pool:
        yield lambda function, items: pool.map(one_blas_thread()(function), items)


def map_blocks(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in order. Few items are not worth a pool."""
    if len(items) < 4:
        yield from map(function, items)
        return
    with block_pool(True, len(items) // 2) as run:
        yield from run(function, items)


def join_blocks(
    function: Callable[[slice], tuple[Array, ...]], parts: Sequence[slice], count: int
) -> list[Array]:
    """Join the arrays that ``function`` returns for each run of rows, along their last axis."""
    if len(parts) == 1:
        return list(function(parts[0]))
    shapes = function(slice(0))
    joined = [np.empty((*empty.shape[:-1], count)) for empty in shapes]

    def store(rows: slice) -> None:
        for whole, piece in zip(joined, function(rows), strict=True):
            whole[..., rows] = piece

    # A pool takes as long to start as a few blocks take to read.
    list(map(store, parts) if len(parts) < 8 else map_blocks(store, parts))
    return joined
