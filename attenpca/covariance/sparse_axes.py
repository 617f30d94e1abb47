"""One subspace of sparse rows, by Lanczos: their products gain little from a block of vectors."""

from functools import partial, reduce
from typing import Any

import numpy as np

from ..data.cells import Factor
from ..linalg.eigen import leading_of_operator
from ..linalg.subspace import orthonormal
from ..runtime.arrays import Array
from ..runtime.threads import block_pool

# Fewer stored entries are multiplied before a second thread has woken.
THREADED_ENTRIES = 800_000
# Lanczos is told a residual, which is the error times the gap. This is the least usual gap.
USUAL_GAP = 3e-3


def sparse_axes(
    parts: list[tuple[Any, Array]],
    scale: Array,
    mean: Array,
    loss: Array,
    rank: int,
    tolerance: float,
) -> tuple[Array, Array]:
    """Of Σ share·zzᵀ − diag(loss), with z = row·scale − mean; ``parts`` are (rows, shares).

    Returns a stack of one basis, and its eigenvalues.
    """
    factors, roots = (
        [Factor(rows) for rows, _ in parts],
        np.sqrt(np.concatenate([s for _, s in parts])),
    )
    starts = np.cumsum([0, *(len(shares) for _, shares in parts)])

    def to_rows(vectors: Array) -> Array:
        scaled = vectors * scale
        scores = np.hstack(list(run(lambda factor: factor.by_row(scaled), factors)))
        return (scores - (vectors @ mean)[:, None]) * roots

    def to_columns(mixtures: Array) -> Array:
        mixtures = mixtures * roots
        each = run(
            lambda i: factors[i].by_column(mixtures[:, starts[i] : starts[i + 1]]),
            range(len(parts)),
        )
        return reduce(np.add, each) * scale - mixtures.sum(axis=1)[:, None] * mean

    with block_pool(sum(rows.nnz for rows, _ in parts) >= THREADED_ENTRIES) as run:
        solve = partial(leading_of_operator, count=rank, tolerance=tolerance * USUAL_GAP)
        if loss.any() or len(roots) >= len(mean):
            # ARPACK's test is relative to each eigenvalue, so none may be below zero.
            shift = loss.max() - loss
            values, basis = solve(lambda v: to_columns(to_rows(v)) + shift * v, len(mean))
        else:
            values, mixtures = solve(lambda u: to_rows(to_columns(u)), len(roots))
            basis = orthonormal(to_columns(mixtures))
    return basis[None], values[None] - loss.max()
