"""Many small symmetric systems at once.

A k × k matrix is packed along the first axis, column by column of its upper triangle, so that the
packing of a leading block is a prefix. The other axes run over the systems, which keeps every
operation a long vector one.
"""

from functools import cache
from math import isqrt

import numpy as np

from ..runtime.arrays import Array, diagonals, slices

# Above this size LAPACK, one system at a time, beats sweeping all of them at once.
MAX_SWEPT = 20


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


def indices(size: int) -> tuple[Array, Array]:
    """The row and column of each packed entry."""
    return _positions(size)[:2]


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


def quadratic(gram: Array, vectors: Array) -> Array:
    """vᵀ·gram·v for each system."""
    total = np.zeros(vectors.shape[1:])
    for column, entries in enumerate(vectors):
        above = gram[length(column) : length(column + 1) - 1]
        own = (
            2 * np.einsum("i...,i...->...", above, vectors[:column])
            + gram[length(column + 1) - 1] * entries
        )
        total += own * entries
    return total


def congruence(changes: Array) -> Array:
    """For each C of a stack, the matrix that takes a packed U to the packed C U Cᵀ."""
    (a, b), (i, j) = indices(changes.shape[1]), indices(changes.shape[2])
    first, second = changes[:, a], changes[:, b]
    return first[..., i] * second[..., j] + first[..., j] * second[..., i] * (i != j)


def solve(gram: Array, right: Array) -> tuple[Array, Array]:
    """Solution and packed inverse of each system, by the sweep operator.

    The results for a matrix that is not positive definite mean nothing.
    """
    size, shape = len(right), right.shape[1:]
    if size > MAX_SWEPT:
        solution, inverse = _solve_each(gram.reshape(len(gram), -1), right.reshape(size, -1))
        return solution.reshape(right.shape), inverse.reshape(gram.shape)
    work = np.zeros((length(size + 1), *shape))
    work[: len(gram)], work[len(gram) : -1] = gram, right
    # Just above rounding, so that a matrix that is only barely definite keeps positive pivots.
    work[diagonal_positions(size)] *= 1 + 1e-13
    flat = work.reshape(len(work), -1)
    with np.errstate(all="ignore"):
        for part in slices(flat.shape[1], min(len(work), 128), 2**19):
            _sweep(flat[:, part], size)
    return work[len(gram) : -1], -work[: len(gram)]


def solution(gram: Array, right: Array) -> Array:
    """As ``solve`` without the inverse, by elimination from the last row: a third of the work."""
    size, steps = len(right), []
    if size > MAX_SWEPT:
        return solve(gram, right)[0]
    gram, right = gram.copy(), right.copy()
    gram[diagonal_positions(size)] *= 1 + 1e-13
    with np.errstate(all="ignore"):
        for last in range(size - 1, -1, -1):
            column, pivot = gram[length(last) : length(last + 1) - 1], gram[length(last + 1) - 1]
            scaled = column / pivot
            for other in range(last):
                gram[length(other) : length(other + 1)] -= column[: other + 1] * scaled[other]
            right[:last] -= scaled * right[last]
            right[last] /= pivot
            steps.append(scaled)
        for last, scaled in enumerate(steps[::-1]):
            right[last] -= np.einsum("i...,i...->...", scaled, right[:last])
    return right


def _solve_each(gram: Array, right: Array) -> tuple[Array, Array]:
    rows, columns, position = _positions(len(right))
    solution, inverse = np.empty(right.shape), np.empty(gram.shape)
    for part in slices(right.shape[1], position.size):
        matrices = np.ascontiguousarray(gram[:, part].T).take(position, axis=1)
        diagonals(matrices)[:] += 1e-13 * diagonals(matrices) + 1e-150
        inverses = np.linalg.inv(matrices)
        solution[:, part] = (inverses @ right[:, part].T[..., None])[..., 0].T
        inverse[:, part] = (
            inverses.reshape(len(inverses), -1).take(rows * len(right) + columns, 1).T
        )
    return solution, inverse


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


def _pivots(gram: Array) -> Array:
    """Of each matrix, eliminating from the last row up. Their product is its determinant."""
    found = [gram[-1]]
    with np.errstate(all="ignore"):
        for size in range(_size(gram) - 1, 0, -1):
            gram = gram[: length(size)] - outer(gram[length(size) : -1]) / gram[-1]
            found.append(gram[-1])
    return np.array(found)


def positive_definite(gram: Array) -> Array:
    return (_pivots(gram) > 0).all(axis=0)


def log_determinant(gram: Array) -> Array:
    return np.log(np.abs(_pivots(gram))).sum(axis=0)
