"""Variational Bayes PCA (Ilin and Raiko 2010), for a stack of row weightings at once.

The scores' prior mean and covariance are re-estimated at each sweep. That equals centring and
whitening the scores, which is what makes the sweeps few, without touching any array.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..foundations import packed
from ..foundations.arrays import Array, diagonals, squared_norms
from ..foundations.cells import Block, Cells
from ..foundations.threads import sum_blocks
from .conditional import Models, least_noise, point_models, second_moments

MAX_SWEEPS = 1000
EARLY_SWEEPS = 8
TOLERANCE = 1e-3
# As a share of a cell's variance; it keeps the small systems solvable on noise-free data.
NOISE_FLOOR = 1e-12


@dataclass(frozen=True)
class Solution:
    models: Models
    n_iter: Array
    converged: Array


@dataclass(frozen=True)
class RowSums:
    """Weighted sums over rows: of ⟨bbᵀ⟩ and x·b by column, and of ⟨bbᵀ⟩ over all rows."""

    moments: Array
    cross: Array
    total: Array


def strengths(cells: Cells, model: Models) -> Array:
    """Each component's signal, over the least that can be told from noise in data of this size.

    That least is σ²·√(p/n) for complete data (Baik, Ben Arous and Péché), over the observed share.
    """
    n, p = cells.shape
    signal = np.linalg.eigvalsh(model.a[:-1, 0] @ model.a[:-1, 0].T)[::-1]
    return signal / (model.noise * np.sqrt(p / n) * n * p / cells.row_counts.sum())


def _modest_variance(counts: Array, squares: Array, rank: int) -> Array:
    """A cell's variance outside the ``rank`` largest columns, which bounds the noise.

    The plain mean would be ruled by one column in large units.
    """
    order = np.argsort(squares, axis=1)[:, : max(squares.shape[1] - rank, 1)]
    cells, total = (np.take_along_axis(part, order, 1).sum(axis=1) for part in (counts, squares))
    return (
        np.maximum(
            total / np.maximum(cells, 1),
            1e-16 * squares.sum(axis=1) / np.maximum(counts.sum(axis=1), 1),
        )
        + 1e-100
    )


def start_from(cells: Cells, basis: Array) -> Models:
    """A model on ``basis`` with little noise, since much noise would prune weak components."""
    k, p = basis.shape
    counts, _, squares = cells.column_totals(np.ones(cells.shape[0]))
    variance = squares.sum() / counts.sum()
    a = np.vstack([basis * np.sqrt(variance * p / k), np.zeros(p)])
    return point_models(a[:, None], 0.1 * _modest_variance(counts[None], squares[None], k))


def fit_models(
    cells: Cells, start: Models, weights: Array, center: bool, tolerance: float = TOLERANCE
) -> Solution:
    """Sweep from one ``start`` for each row of weights; each stops when it has settled."""
    count = len(weights)
    result = start.take(np.zeros(count, dtype=int))
    n_iter, converged = np.zeros(count, dtype=int), np.zeros(count, dtype=bool)
    active, models = np.arange(count), result.take(np.arange(count))
    counts, _, squares = cells.column_totals(weights)
    modest = _modest_variance(counts, squares, start.rank)
    for sweep in range(1, MAX_SWEEPS + 1):
        previous = models
        sums = _row_sums(cells, models, weights[active])
        models = _update_columns(_update_score_prior(models, sums, center), sums, center)
        models = _update_noise(models, sums, counts[active], squares[active])
        settled = _change(previous, models) < tolerance
        if sweep <= EARLY_SWEEPS:
            # A large column that is not yet fitted must not pass for noise, and prune the rest.
            settled &= models.noise <= 2 * modest[active]
            models = replace(models, noise=np.minimum(models.noise, 2 * modest[active]))
        done = settled | (sweep == MAX_SWEEPS)
        if done.any():
            result.put(active[done], models.take(done))
            n_iter[active[done]], converged[active[done]] = sweep, settled[done]
            active, models = active[~done], models.take(~done)
            if not active.size:
                break
    return Solution(result.standardized(), n_iter, converged)


def model_for_basis(cells: Cells, basis: Array, center: bool) -> Models:
    """EM for the score covariance and noise with the basis fixed, then one column update.

    A basis that noise alone could have given is overfitted, and would predict worse than the
    column means; the sweeps then go on until they settle.
    """
    weights = np.ones((1, cells.shape[0]))
    counts, _, squares = cells.column_totals(weights)
    models = start_from(cells, basis)
    for _ in range(50):
        previous, sums = models, _row_sums(cells, models, weights)
        models = _update_noise(_update_score_prior(models, sums, False), sums, counts, squares)
        if abs(np.log(models.noise / previous.noise)[0]) < 0.01:
            break
    edge = 2 + np.sqrt(cells.shape[1] / cells.shape[0])
    overfitted = strengths(cells, models.standardized())[-1] < 2 * edge
    models = _update_noise(_update_columns(models, sums, center), sums, counts, squares)
    return (
        fit_models(cells, models, weights, center).models if overfitted else models.standardized()
    )


def _row_sums(cells: Cells, models: Models, weights: Array) -> RowSums:
    def of_block(block: Block) -> tuple[Array, Array, Array]:
        b, covariance = models.posterior(block)
        moments = second_moments(b, covariance)
        moments *= weights[:, block.rows]
        cross = block.values.by_column(b * weights[:, block.rows])
        return block.mask.by_column(moments), cross, moments.sum(axis=-1)

    return RowSums(*sum_blocks(of_block, cells.blocks))


def _update_score_prior(models: Models, sums: RowSums, center: bool) -> Models:
    k = models.rank
    average = packed.unpack(sums.total / sums.total[-1]).T
    mean = average[:, k, :k] * center
    covariance = average[:, :k, :k] - mean[:, None] * mean[..., None]
    diagonals(covariance)[:] += 1e-12 * diagonals(average)[:, :k]
    return replace(models, score_mean=mean, score_covariance=covariance)


def _update_columns(models: Models, sums: RowSums, center: bool) -> Models:
    k = models.rank
    inner = packed.length(k)
    prior = packed.unpack(models.moments[:inner].mean(axis=-1)).T
    prior += (
        np.eye(k) * 1e-14 * np.trace(prior, axis1=1, axis2=2)[:, None, None] + np.eye(k) * 1e-100
    )
    gram = sums.moments.copy()
    gram[:inner] += packed.pack(np.linalg.inv(prior).T * models.noise)[..., None]
    # The mean's prior is flat, but a column can be absent from a fold or a resample.
    gram[-1] += gram[-1] == 0
    size = k + 1 if center else k
    solution, inverse = packed.solve(gram[: packed.length(size)], sums.cross[:size])
    a, uncertainty = np.zeros(models.a.shape), np.zeros(gram.shape)
    a[:size], uncertainty[: len(inverse)] = solution, inverse * models.noise[:, None]
    return replace(models, a=a, uncertainty=uncertainty)


def _update_noise(models: Models, sums: RowSums, counts: Array, squares: Array) -> Models:
    residual = squares - 2 * (models.a * sums.cross).sum(axis=0)
    residual = np.maximum(residual + packed.inner(models.moments, sums.moments), 0)
    noise = np.maximum(
        residual.sum(axis=1) / np.maximum(counts.sum(axis=1), 1),
        least_noise(squares / np.maximum(counts, 1), NOISE_FLOOR),
    )
    # A small column inherits uncertainty from the pooled noise; its own spread caps that.
    seen = np.maximum(counts, 1)
    own = np.minimum(residual, squares * (1 + 20 / seen)) / seen
    return replace(models, noise=noise, column_noise=np.where(counts > 1, own, noise[:, None]))


def _change(old: Models, new: Models) -> Array:
    """How far a sweep moved the model. Less is tolerated where there is less noise."""
    k, p = new.rank, new.a.shape[-1]
    before = np.linalg.qr(old.a[:k].transpose(1, 2, 0))[0].mT
    weights = np.linalg.cholesky(new.score_covariance).mT @ new.a[:k].swapaxes(0, 1)
    signal = squared_norms(weights).sum(axis=1)
    outside = squared_norms(weights - (weights @ before.mT) @ before).sum(axis=1)
    yardstick = np.minimum(np.maximum(signal, new.noise), 9 * p * new.noise)
    # At its floor the noise is all rounding.
    noisy = new.noise > 100 * least_noise(squared_norms(weights.mT), NOISE_FLOOR)
    drift = 0.1 * np.abs(np.log(new.noise / old.noise)) * noisy
    return np.maximum(np.sqrt(outside / yardstick), drift)
