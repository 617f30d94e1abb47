"""Array aliases and small helpers that every layer uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Names = tuple[str, ...] | None
Seed = int | np.random.Generator | np.random.SeedSequence | None

# Cells in a working array that should stay in cache.
CACHE_CELLS = 2**17


def slices(count: int, cells_each: int, budget: int = CACHE_CELLS) -> Iterator[slice]:
    """Cut ``range(count)`` into near-equal runs of about ``budget`` cells, one item at least."""
    runs = -(-count // max(1, budget // max(1, cells_each)))
    for run in range(runs):
        yield slice(run * count // runs, (run + 1) * count // runs)


def squared_norms(vectors: Array) -> Array:
    """Sum of squares along the last axis."""
    return np.einsum("...i,...i->...", vectors, vectors)


def diagonals(matrices: Array) -> Array:
    """A view of each matrix's diagonal, writable if the matrices are."""
    return np.einsum("...ii->...i", matrices)


def nonzero_first(weights: Array) -> tuple[Array, Array]:
    """For each row of weights, the positions and values of the non-zero ones, padded with zeros."""
    width = np.count_nonzero(weights, axis=1).max()
    positions = np.argsort(weights == 0, axis=1, kind="stable")[:, :width]
    return positions, np.take_along_axis(weights, positions, axis=1)


def on_all_columns(values: Array, live: Array | slice, p: int) -> Array:
    """Values for the ``live`` columns, along the last axis, among zeros for the others."""
    if isinstance(live, slice):
        return values
    spread = np.zeros((*values.shape[:-1], p))
    spread[..., live] = values
    return spread
