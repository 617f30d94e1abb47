"""Variational Bayes for the factor model (after Ilin and Raiko 2010), for a stack of weightings.

The scores' prior mean and covariance are re-estimated at each sweep. That equals centring and
whitening the scores, which is what makes the sweeps few, without touching any array.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.cells import Block, Cells
from ..linalg import packed
from ..runtime.arrays import Array, diagonals, squared_norms
from ..runtime.streams import sum_blocks
from .column_priors import NOISE_FLOOR, shrunk_noise, weight_prior
from .factor_model import Models
from .observed import Columns

MAX_SWEEPS = 1000
# Nearly noise-free data is fitted to within its noise, if that takes no more sweeps than this.
EXACT_SWEEPS = 100
TOLERANCE = 1e-3
# Residuals and held-out errors settle well before the subspace does.
ROUGH_TOLERANCE = 1e-2


@dataclass(frozen=True)
class Solution:
    """Standardised ``models``, and how their sweeps ended."""

    models: Models
    n_iter: Array
    converged: Array


@dataclass(frozen=True)
class RowSums:
    """Weighted sums over rows: of ⟨bbᵀ⟩ and x·b by column, and of ⟨bbᵀ⟩ over all rows."""

    moments: Array
    cross: Array
    total: Array


def sweep_until_settled(
    cells: Cells,
    columns: Columns,
    weights: Array,
    start: Models,
    tolerance: Any,
    center: bool = True,
) -> Solution:
    """From one ``start``, or one for each row of weights; each stops when it has settled."""
    count = len(weights)
    models = replace(start.take(np.arange(count) % len(start.noise)), redundancy=1.0)
    result, tolerance = models.take(np.arange(count)), np.broadcast_to(tolerance, count)
    active, n_iter, converged = np.arange(count), np.zeros(count, dtype=int), np.zeros(count, bool)
    for sweep in range(1, MAX_SWEEPS + 1):
        previous, sums = models, _row_sums(cells, models, weights[active])
        models = _updated(models, sums, columns, center)
        settled = _change(previous, models, columns, sweep <= EXACT_SWEEPS) < tolerance[active]
        done = settled | (sweep == MAX_SWEEPS)
        if done.any():
            result.put(active[done], models.take(done))
            n_iter[active[done]], converged[active[done]] = sweep, settled[done]
            if done.all():
                break
            active, models, columns = active[~done], models.take(~done), columns.take(~done)
    return Solution(replace(result.standardized(), redundancy=start.redundancy), n_iter, converged)


def final_tolerance(columns: Columns) -> Array:
    """The model reaches a covariance only through the gaps, so with few it need be less exact."""
    return TOLERANCE / np.maximum(1 - columns.share, 0.1)


def _row_sums(cells: Cells, models: Models, weights: Array) -> RowSums:
    def of_block(block: Block) -> tuple[Array, Array, Array]:
        b, covariance = models.posterior(block)
        moments = packed.outer(b)
        moments[: len(covariance)] += covariance
        moments *= weights[:, block.rows]
        cross = block.values.by_column(b * weights[:, block.rows])
        return block.mask.by_column(moments), cross, moments.sum(axis=-1)

    return RowSums(*sum_blocks(of_block, cells.blocks))


def _updated(models: Models, sums: RowSums, columns: Columns, center: bool) -> Models:
    """Each column's weights, mean and noise, and the scores' prior."""
    k, prior = models.rank, weight_prior(models, columns, center)
    gram, right = sums.moments + prior.precision, sums.cross + prior.pull
    size = k + center
    a, uncertainty = packed.solve(gram[: packed.length(size)], right[:size])
    squares = columns.squares + prior.energy - (a * right[:size]).sum(axis=0)
    noise = shrunk_noise(squares, columns.counts - prior.flat_mean, columns)
    uncertainty *= noise
    if not center:
        a = np.concatenate([a, np.zeros((1, *noise.shape))])
        uncertainty = np.concatenate([uncertainty, np.zeros(a.shape)])

    average = packed.unpack(sums.total / sums.total[-1]).T
    mean = average[:, k, :k] * center
    covariance = average[:, :k, :k] - mean[:, None] * mean[..., None]
    diagonals(covariance)[:] += 1e-12 * diagonals(average)[:, :k]
    return Models(a, uncertainty, noise, mean, covariance)


def _change(old: Models, new: Models, columns: Columns, exact: bool) -> Array:
    """How far a sweep moved the subspace, against the signal or the noise; and the noise itself."""
    weights, spread = new.whitened_weights, np.sqrt(new.noise)
    before = np.linalg.qr((old.a[:-1] / spread).transpose(1, 2, 0))[0].mT
    signal = squared_norms(weights).sum(axis=1)
    outside = squared_norms(weights - (weights @ before.mT) @ before).sum(axis=1)
    yardstick = np.clip(signal, 1, 9 * spread.shape[1] if exact else np.inf)
    # At its floor the noise is all rounding.
    noisy = new.noise > 100 * NOISE_FLOOR * columns.variances
    drift = np.sqrt((np.log(new.noise / old.noise) ** 2 * noisy).mean(axis=1))
    return np.maximum(np.sqrt(outside / yardstick), 0.1 * drift)
