"""Many small symmetric systems at once.

A k × k matrix is packed along the first axis, column by column of its upper triangle, so that the
packing of a leading block is a prefix. The other axes run over the systems, which keeps every
operation a long vector one.
"""

from functools import cache
from math import isqrt

import numpy as np

from .arrays import Array, slices


def length(size: int) -> int:
    return size * (size + 1) // 2


@cache
def _positions(size: int) -> tuple[Array, Array, Array]:
    """Row and column of each packed entry, and the packed position of each matrix entry."""
    columns, rows = np.tril_indices(size)
    position = np.empty((size, size), dtype=np.intp)
    position[rows, columns] = position[columns, rows] = np.arange(len(rows))
    return rows, columns, position


def _size(packed: Array) -> int:
    return (isqrt(8 * len(packed) + 1) - 1) // 2


def diagonal_positions(size: int) -> Array:
    return _positions(size)[2].diagonal()


def pack(matrices: Array) -> Array:
    rows, columns, _ = _positions(len(matrices))
    return matrices[rows, columns]


def unpack(packed: Array) -> Array:
    return packed[_positions(_size(packed))[2]]


def outer(vectors: Array) -> Array:
    products = np.empty((length(len(vectors)), *vectors.shape[1:]), dtype=vectors.dtype)
    for column, entries in enumerate(vectors):
        np.multiply(
            vectors[: column + 1], entries, out=products[length(column) : length(column + 1)]
        )
    return products


def inner(first: Array, second: Array) -> Array:
    """tr(first · second) for each system."""
    rows, columns, _ = _positions(_size(first))
    return np.einsum("i,i...,i...->...", np.where(rows == columns, 1.0, 2.0), first, second)


def solve(gram: Array, right: Array) -> tuple[Array, Array]:
    """Solution and packed inverse of each system, by the sweep operator.

    The results for a matrix that is not positive definite mean nothing.
    """
    size, shape = len(right), right.shape[1:]
    work = np.zeros((length(size + 1), *shape))
    work[: len(gram)], work[len(gram) : -1] = gram, right
    # Just above rounding, so that a matrix that is only barely definite keeps positive pivots.
    work[diagonal_positions(size)] *= 1 + 1e-13
    flat = work.reshape(len(work), -1)
    with np.errstate(all="ignore"):
        for part in slices(flat.shape[1], min(len(work), 128)):
            _sweep(flat[:, part], size)
    return work[len(gram) : -1], -work[: len(gram)]


def _sweep(work: Array, size: int) -> None:
    rows, columns, position = _positions(size + 1)
    for pivot in range(size):
        column = work[position[pivot]]
        reciprocal = 1 / column[pivot]
        scaled = column * reciprocal
        if work.shape[1] < 400:
            work -= column[rows] * scaled[columns]
        else:
            # Half the memory traffic, for more calls.
            for other in range(size + 1):
                if other != pivot:
                    work[length(other) : length(other + 1)] -= column[: other + 1] * scaled[other]
        scaled[pivot] = -reciprocal
        work[position[pivot]] = scaled


def positive_definite(gram: Array) -> Array:
    """Whether each matrix has only positive pivots, eliminating from the last row up."""
    positive = gram[-1] > 0
    with np.errstate(all="ignore"):
        for size in range(_size(gram) - 1, 0, -1):
            gram = gram[: length(size)] - outer(gram[length(size) : -1]) / gram[-1]
            positive &= gram[-1] > 0
    return positive
