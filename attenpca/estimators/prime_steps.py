"""The steps of primePCA: screen the rows, regress them on the basis, update the basis."""

from dataclasses import dataclass

import numpy as np

from ..data.cells import Cells, Factor
from ..linalg import packed
from ..linalg.eigen import leading_of_operator
from ..linalg.subspace import distance, orthonormal
from ..runtime.arrays import Array
from ..runtime.errors import InputError


@dataclass(frozen=True)
class Problem:
    """A row is used when V_JᵀV_J − ``threshold``·I is positive definite."""

    cells: Cells
    threshold: Array
    counts: Array


def screened(cells: Cells, counts: Array, n_columns: int, rank: int, sigma: float) -> Problem:
    """``counts`` and ``n_columns`` include constant columns, as the paper's rule does."""
    threshold = np.maximum(counts / (n_columns * sigma**2), 1e-14)
    return Problem(cells, np.where((counts > rank) | (counts == n_columns), threshold, 2.0), counts)


@dataclass(frozen=True)
class Regression:
    """The filled rows UᵀV + R, never built: ``scores`` U and ``residuals`` R by block.

    A row that is not ``used`` has zero scores, and its residuals must be ignored.
    """

    basis: Array
    scores: list[Array]
    residuals: list[Factor]
    used_by_block: list[Array]
    used: Array
    loss: float


def regress(problem: Problem, basis: Array) -> Regression:
    rank, cells = len(basis), problem.cells
    products = packed.outer(basis)
    scores, residuals, used, squares = [], [], [], 0.0
    for block in cells.blocks:
        gram = block.mask.by_row(products)
        shifted = gram.copy()
        shifted[packed.diagonal_positions(rank)] -= problem.threshold[block.rows]
        passed = packed.positive_definite(shifted)
        right = block.values.by_row(basis)
        fitted = np.where(passed, packed.solution(gram, right), 0)
        scores.append(fitted)
        residuals.append(block.residuals(fitted, basis))
        used.append(passed)
        squares += max(block.row_squares @ passed - np.vdot(fitted, right), 0)
    flags = np.concatenate(used)
    if np.count_nonzero(flags) < rank:
        raise InputError(
            f"Only {np.count_nonzero(flags)} rows pass primePCA's screen, which needs more than "
            f"rank = {rank} observed cells in a row, well spread over the loadings. "
            "Lower the rank, raise sigma, or use bayes_pca, which uses every row."
        )
    return Regression(basis, scores, residuals, used, flags, squares / (problem.counts @ flags))


@dataclass
class Refinement:
    """What further subspace iterations did to the first one's step, when last measured.

    ``shift`` is how far they moved it and ``gain`` the factor on its length, per unit of step.
    """

    shift: float = np.inf
    gain: float = 1.0
    age: int = 0


def plain_update(fit: Regression, known: Refinement | None = None) -> tuple[Array, float]:
    """The leading right singular vectors of the filled rows, and the distance moved.

    Without ``known`` they are found from scratch. Otherwise warm subspace iteration gives them in
    a few products, or in one where the rest were just seen to change under 1e-7.
    """
    basis = fit.basis
    blocks = list(zip(fit.scores, fit.residuals, fit.used_by_block, strict=True))

    def apply(vectors: Array) -> Array:
        overlap, image = vectors @ basis.T, np.zeros(vectors.shape)
        for scores, residuals, used in blocks:
            rows = overlap @ scores + residuals.by_row(vectors) * used
            image += (rows @ scores.T) @ basis + residuals.by_column(rows)
        return image

    if known is not None:
        # Residuals are orthogonal to the basis, so the first product needs only the scores.
        inside = sum(scores @ scores.T for scores in fit.scores) @ basis
        outside = sum(residuals.by_column(scores) for scores, residuals, _ in blocks)
        first = current = orthonormal(inside + known.gain * outside)
        step = change = float(distance(basis, first))
        known.age += 1
        if known.age < 10 and known.shift < 0.01 and known.shift * step < 1e-7:
            return first, step
        for _ in range(12):
            previous, current = current, orthonormal(apply(current))
            last, change = change, float(distance(previous, current))
            # The error left is about change · ratio / (1 − ratio).
            if change * change <= 1e-5 * step * (last - change) or change < 1e-14:
                moved = float(distance(basis, current))
                if 1e-12 < step < 0.01:
                    known.shift = float(distance(first, current)) / step + abs(known.gain - 1)
                    known.gain, known.age = known.gain * moved / step, 0
                return current, moved
            if change > 0.5 * last:
                break
        known.shift, known.gain = np.inf, 1.0
    current = leading_of_operator(apply, basis.shape[1], len(basis), 1e-13)[1]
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
    basis = orthonormal(fit.basis + packed.solution(gram, cross))
    return basis, float(distance(fit.basis, basis))
