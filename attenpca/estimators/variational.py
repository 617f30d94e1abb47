"""Variational Bayes PCA (Ilin and Raiko 2010), for a stack of row weightings at once.

The scores' prior mean and covariance are re-estimated at each sweep. That equals centring and
whitening the scores, which is what makes the sweeps few, without touching any array.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..foundations import packed
from ..foundations.arrays import Array, squared_norms
from ..foundations.cells import Block, Cells
from ..foundations.eigen import leading
from ..foundations.subspace import orthonormal
from ..foundations.threads import sum_blocks
from .conditional import Models, point_models, second_moments

MAX_SWEEPS = 1000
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


def spectral_start(cells: Cells, rank: int) -> Array:
    """Rough leading vectors of the zero-filled data, with nothing p × p for many columns.

    Columns are balanced by their counts, and the diagonal, which sampling inflates, is deflated.
    """
    n, p = cells.shape
    counts, _, squares = cells.column_totals(np.ones(n))
    balance = 1 / np.sqrt(counts + 0.1 * counts.mean())
    excess = (1 - counts / n) * squares * balance**2

    def apply(vectors: Array) -> Array:
        scaled = vectors * balance
        (image,) = sum_blocks(
            lambda b: (b.values.by_column(b.values.by_row(scaled)),), cells.blocks
        )
        return image * balance - (excess - excess.min()) * vectors

    if p <= 32:
        basis = np.eye(p)
    else:
        # Dealt out in order of size, so that the order of the columns cannot matter.
        basis = np.empty((min(p, rank + 4), p))
        basis[:, np.argsort(squares)] = np.random.default_rng(0).standard_normal(basis.shape)
        for _ in range(3):
            basis = orthonormal(apply(basis))
    image = apply(basis)
    rotation = leading(image @ basis.T, rank)[1]
    return orthonormal(rotation @ basis * balance)


def start_from(cells: Cells, basis: Array) -> Models:
    """A model on ``basis`` with little noise, since much noise would prune weak components."""
    k, p = basis.shape
    counts, _, squares = cells.column_totals(np.ones(cells.shape[0]))
    variance = squares.sum() / counts.sum()
    a = np.vstack([basis * np.sqrt(variance * p / k), np.zeros(p)])
    return point_models(a[:, None], np.array([0.1 * variance]))


def fit_models(
    cells: Cells, start: Models, weights: Array, center: bool, tolerance: float = TOLERANCE
) -> Solution:
    """Sweep from one ``start`` for each row of weights; each stops when it has settled."""
    count = len(weights)
    result = start.take(np.zeros(count, dtype=int))
    n_iter, converged = np.zeros(count, dtype=int), np.zeros(count, dtype=bool)
    active, models = np.arange(count), result.take(np.arange(count))
    counts, _, squares = cells.column_totals(weights)
    for sweep in range(1, MAX_SWEEPS + 1):
        previous = models
        sums = _row_sums(cells, models, weights[active])
        models = _update_columns(_update_score_prior(models, sums, center), sums, center)
        models = _update_noise(models, sums, counts[active], squares[active])
        settled = _change(previous, models) < tolerance
        done = settled | (sweep == MAX_SWEEPS)
        if done.any():
            result.put(active[done], models.take(done))
            n_iter[active[done]], converged[active[done]] = sweep, settled[done]
            active, models = active[~done], models.take(~done)
            if not active.size:
                break
    return Solution(result.standardized(), n_iter, converged)


def model_for_basis(cells: Cells, basis: Array, center: bool) -> Models:
    """EM for the score covariance and noise with the basis fixed, then one column update."""
    weights = np.ones((1, cells.shape[0]))
    counts, _, squares = cells.column_totals(weights)
    models = start_from(cells, basis)
    for _ in range(50):
        previous, sums = models, _row_sums(cells, models, weights)
        models = _update_noise(_update_score_prior(models, sums, False), sums, counts, squares)
        if abs(np.log(models.noise / previous.noise)[0]) < 0.01:
            break
    return _update_noise(
        _update_columns(models, sums, center), sums, counts, squares
    ).standardized()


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
    return replace(models, score_mean=mean, score_covariance=covariance)


def _update_columns(models: Models, sums: RowSums, center: bool) -> Models:
    k = models.rank
    inner = packed.length(k)
    prior = packed.unpack(models.moments[:inner].mean(axis=-1)).T
    prior += (
        np.eye(k) * 1e-14 * np.trace(prior, axis1=1, axis2=2)[:, None, None] + np.eye(k) * 1e-300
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
    floor = NOISE_FLOOR * squares.sum(axis=1) + 1e-300
    noise = np.maximum(residual.sum(axis=1), floor) / counts.sum(axis=1)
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
    noisy = new.noise * p > 100 * NOISE_FLOOR * signal
    drift = 0.1 * np.abs(np.log(new.noise / old.noise)) * noisy
    return np.maximum(np.sqrt(outside / yardstick), drift)
