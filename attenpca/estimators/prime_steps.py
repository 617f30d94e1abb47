"""The steps of primePCA: screen the rows, regress them on the basis, update the basis."""

from dataclasses import dataclass

import numpy as np

from ..foundations import packed
from ..foundations.arrays import Array, squared_norms
from ..foundations.cells import Cells, Factor
from ..foundations.eigen import leading_of_operator
from ..foundations.errors import InputError
from ..foundations.subspace import distance, orthonormal


@dataclass(frozen=True)
class Problem:
    """A row is used when V_JᵀV_J − ``threshold``·I is positive definite."""

    cells: Cells
    threshold: Array


def screened(cells: Cells, counts: Array, n_columns: int, rank: int, sigma: float) -> Problem:
    """``counts`` and ``n_columns`` include constant columns, as the paper's rule does."""
    threshold = np.maximum(counts / (n_columns * sigma**2), 1e-14)
    return Problem(cells, np.where((counts > rank) | (counts == n_columns), threshold, 2.0))


@dataclass(frozen=True)
class Regression:
    """The filled rows UᵀV + R, never built: ``scores`` U and ``residuals`` R by block."""

    basis: Array
    scores: list[Array]
    residuals: list[Factor]
    used: Array
    loss: float


def regress(problem: Problem, basis: Array) -> Regression:
    rank, cells = len(basis), problem.cells
    products = packed.outer(basis)
    scores, residuals, used, squares, count = [], [], [], 0.0, 0.0
    for block in cells.blocks:
        gram = block.mask.by_row(products)
        shifted = gram.copy()
        shifted[packed.diagonal_positions(rank)] -= problem.threshold[block.rows]
        passed = packed.positive_definite(shifted)
        fitted = np.where(passed, packed.solve(gram, block.values.by_row(basis))[0], 0)
        residual, entries = block.residuals(fitted, basis, passed)
        scores.append(fitted)
        residuals.append(residual)
        used.append(passed)
        squares += squared_norms(entries)
        count += block.counts[passed].sum()
    flags = np.concatenate(used)
    if np.count_nonzero(flags) < rank:
        raise InputError(
            f"Only {np.count_nonzero(flags)} rows pass primePCA's screen, which needs more than "
            f"rank = {rank} observed cells in a row, well spread over the loadings. "
            "Lower the rank, raise sigma, or use bayes_pca, which uses every row."
        )
    return Regression(basis, scores, residuals, flags, squares / count)


def plain_update(fit: Regression, exact: bool = False) -> tuple[Array, float]:
    """The leading right singular vectors of the filled rows, and the distance moved.

    Warm subspace iteration gives them in a few products, unless the next singular value is close.
    It cannot leave an invariant subspace that is not the leading one, which ``exact`` can.
    """
    basis, pairs = fit.basis, list(zip(fit.scores, fit.residuals, strict=True))

    def back(rows: list[Array]) -> Array:
        parts = zip(rows, pairs, strict=True)
        return np.sum([(t @ u.T) @ basis + r.by_column(t) for t, (u, r) in parts], axis=0)

    def apply(vectors: Array) -> Array:
        overlap = vectors @ basis.T
        return back([overlap @ u + r.by_row(vectors) for u, r in pairs])

    if not exact:
        # Residuals are orthogonal to the basis, so the first product is the scores themselves.
        current = orthonormal(back(fit.scores))
        step = change = float(distance(basis, current))
        for _ in range(12):
            previous, current = current, orthonormal(apply(current))
            last, change = change, float(distance(previous, current))
            # The error left is about change · ratio / (1 − ratio).
            if change * change <= 1e-5 * step * (last - change) or change < 1e-14:
                return current, float(distance(basis, current))
            if change > 0.5 * last:
                break
    current = leading_of_operator(apply, basis.shape[1], len(basis))[1]
    return current, float(distance(basis, current))


def least_squares_update(cells: Cells, fit: Regression) -> tuple[Array, float]:
    """Regress each column on the scores: alternating least squares has the same fixed points."""
    rank = len(fit.basis)
    gram, cross = np.zeros((packed.length(rank), cells.shape[1])), np.zeros(fit.basis.shape)
    for block, scores, residual in zip(cells.blocks, fit.scores, fit.residuals, strict=True):
        gram += block.mask.by_column(packed.outer(scores))
        cross += residual.by_column(scores)
    # Damping the change, not the basis, serves columns with few cells and moves no fixed point.
    diagonal = packed.diagonal_positions(rank)
    gram[diagonal] += 1e-9 * gram[diagonal].mean(axis=1, keepdims=True) + 1e-300
    basis = orthonormal(fit.basis + packed.solve(gram, cross)[0])
    return basis, float(distance(fit.basis, basis))
