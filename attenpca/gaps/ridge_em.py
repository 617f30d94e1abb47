"""EM for a full covariance under a light ridge, for a stack of row weightings at once."""

from dataclasses import dataclass

import numpy as np

from ..data.cells import Cells
from ..data.rows import Moments
from ..runtime.arrays import Array, diagonals
from .gaussian import Gaussians
from .observed import Columns

# Of a column's variance; it keeps exactly collinear columns invertible.
LEAST_RIDGE = 1e-7
# A step's root mean square size, in standard errors, at which EM has settled.
TOLERANCE = 0.01
# A fold only ranks candidates, and by then has forgotten the rows that it holds out.
FOLD_TOLERANCE = 0.2
MAX_CYCLES = 200
LONGEST_LEAP = 30


@dataclass(frozen=True)
class FullSolution:
    """The fitted ``models``, and the rows' expected ``moments``, which have no ridge.

    ``counts`` are each column's observed cells.
    """

    models: Gaussians
    moments: Moments
    counts: Array
    n_iter: Array
    converged: Array


def ridged(covariances: Array, ridge: Array, unexplained: Array | float) -> Array:
    """S + λ·diag(u), where u is the variance that the other columns leave unexplained.

    A ridge on the whole variance would weaken strong correlations by many standard errors.
    """
    result = covariances.copy()
    least = LEAST_RIDGE * diagonals(covariances)
    diagonals(result)[:] += np.maximum(ridge[:, None] * unexplained, least)
    return result


def fit_full(
    cells: Cells,
    columns: Columns,
    weights: Array,
    start: Gaussians | None = None,
    tolerance: float = TOLERANCE,
    known: Moments | None = None,
) -> FullSolution:
    """Two EM steps, a leap along their path (SQUAREM: Varadhan and Roland 2008), and again.

    Where no cell is missing the moments do not depend on the model, and may be ``known``.
    """
    count, p = columns.counts.shape
    # A constant column keeps a variance just above the rounding of its square.
    floors = 1e-12 * (columns.variances + columns.means**2) + 1e-24
    if start is None:
        models = Gaussians(columns.means, (columns.variances + floors)[..., None] * np.eye(p))
    else:
        models = start.take(np.zeros(count, dtype=int))
    moments = Moments(columns.rows[:, 0], np.empty((count, p)), np.empty((count, p, p)))
    found = Gaussians(np.empty((count, p)), np.empty((count, p, p)))
    result = FullSolution(
        found, moments, columns.counts, np.zeros(count, dtype=int), np.zeros(count, dtype=bool)
    )
    active, trail = np.arange(count), [models]
    for step in range(1, 3 * MAX_CYCLES + 1):
        old, expected = trail[-1], known or trail[-1].moments(cells, weights[active])
        covariances = expected.covariance(expected.means)
        diagonals(covariances)[:] += floors[active]
        # This gives back the p degrees of freedom that each column's residuals have lost.
        ridge = p / (expected.total + p)
        new = Gaussians(expected.means, ridged(covariances, ridge, 1 / diagonals(old.precisions)))
        moved = _size(new.means - old.means, new.covariances - old.covariances, new)
        settled = moved * np.sqrt(expected.total / (p * (p + 3) / 2)) < tolerance
        trail = [new] if step % 3 == 1 else [*trail, new]
        done = settled | (step == 3 * MAX_CYCLES)
        if done.any():
            ended = active[done]
            found.means[ended], found.covariances[ended] = new.means[done], new.covariances[done]
            moments.sums[ended], moments.products[ended] = (
                expected.sums[done],
                expected.products[done],
            )
            result.n_iter[ended], result.converged[ended] = step, settled[done]
            if done.all():
                break
            active, trail = active[~done], [each.take(~done) for each in trail]
        if len(trail) == 3:
            trail = [_leap(*trail)]
    return result


def _size(shift: Array, change: Array, at: Gaussians) -> Array:
    """In the metric of the Fisher information, which no choice of units affects."""
    relative = at.precisions @ change
    squares = np.einsum("bij,bji->b", relative, relative) / 2
    return np.sqrt(np.abs(squares + np.einsum("bi,bij,bj->b", shift, at.precisions, shift)))


def _leap(first: Gaussians, second: Gaussians, third: Gaussians) -> Gaussians:
    slope = second.means - first.means, second.covariances - first.covariances
    bend = third.means - second.means - slope[0], third.covariances - second.covariances - slope[1]
    length = np.clip(_size(*slope, third) / (_size(*bend, third) + 1e-300), 1, LONGEST_LEAP)
    # Beyond the third point, with t = length − 1.
    t = (length - 1)[:, None, None]
    shift = (2 * t * (slope[0] + bend[0])[:, None] + t**2 * bend[0][:, None])[:, 0]
    change = 2 * t * (slope[1] + bend[1]) + t**2 * bend[1]
    # No direction may lose more than half of its variance.
    loss = -np.linalg.eigvalsh(third.whitening @ change @ third.whitening.mT)[:, :1]
    allowed = 0.5 / np.maximum(loss, 0.5)
    return Gaussians(third.means + allowed * shift, third.covariances + allowed[..., None] * change)
