"""The factor model's errors, rank by rank, on each cell of rows that it was not given."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..data.cells import Block, Factor
from ..data.standardized import Prepared
from ..gaps.factor_model import Models, standard_models
from ..gaps.growth import distinct_rows, means_only, residual_components
from ..gaps.observed import Observed, observe
from ..gaps.variational import ROUGH_TOLERANCE, sweep_until_settled
from ..linalg import packed
from ..runtime.arrays import Array
from ..runtime.streams import sum_blocks
from .spectral_folds import errors_by_spectrum

FOLDS = 5
# Once this many cells are held out, further folds would not change the choice.
ENOUGH_CELLS = 50_000
# From this size, the models of complete data come from its spectrum, without sweeps.
MANY_COMPLETE_CELLS = 10_000


def errors_by_rank(prepared: Prepared, labels: Array) -> Iterator[tuple[float, float]]:
    """For ranks 0, 1, ...: the mean squared error over each column's variance, and its s.e."""
    observed = observe(prepared)
    if not prepared.centered:
        observed = replace(observed, cells=prepared.cells(prepared.rows.center, observed.sizes))
    cells, center, weights = (
        observed.cells,
        prepared.centered,
        prepared.weighting(np.ones((1, len(labels)))),
    )
    folds = np.arange(
        min(labels.max() + 1, -(-ENOUGH_CELLS * FOLDS // int(cells.row_counts.sum())))
    )
    held = labels == folds[:, None]
    train = prepared.weighting(1.0 * ~held)
    columns, whole = observed.columns(train), observed.columns(weights)
    # A column that is constant where observed has no scale to be judged on.
    variances = whole.variances[0] + (not center) * whole.means[0] ** 2
    precision = (variances > 0) / np.maximum(variances, 1e-300)
    if prepared.complete and np.prod(cells.shape) >= MANY_COMPLETE_CELLS:
        rows = cells.by_row(lambda block: block.values.dense())
        each = [
            errors_by_spectrum(
                rows, train[one], held[one] * weights[0], columns.take(folds[[one]]), center
            )
            for one in folds
        ]
        for squares in zip(*each, strict=True):
            yield _mean_and_error(
                sum(_sums(Factor(own), weight, precision) for own, weight in squares)
            )
    models, used = means_only(columns, center), [distinct_rows(cells, each) for each in train]
    while True:
        (totals,) = sum_blocks(partial(_totals, models, held * weights, precision), cells.blocks)
        yield _mean_and_error(totals)
        if models.rank + 1 < cells.shape[1]:
            ones = np.arange(len(folds))[:, None]
            further = [
                residual_components(cells, models.take(one), used[one[0]])[0][0] for one in ones
            ]
            models = models.with_components(np.array(further)[None])
            models = sweep_until_settled(
                cells, columns, train, models, ROUGH_TOLERANCE, center
            ).models


def _mean_and_error(totals: Any) -> tuple[float, float]:
    count, pairs, total, squares = totals
    mean = total / count
    return mean, np.sqrt(max(squares / count - mean**2, 0) * pairs) / count


def _sums(squares: Factor, weights: Array, precision: Array, counts: Array | None = None) -> Array:
    """Of the held-out cells: weights, their squares, and weighted squared and quartic errors."""
    counts = np.full(len(weights), np.count_nonzero(precision)) if counts is None else counts
    errors = squares.by_row(precision), squares.squares().by_row(precision**2)
    return np.array(
        [weights @ counts, weights**2 @ counts, weights @ errors[0], weights @ errors[1]]
    )


def _totals(models: Models, weights: Array, precision: Array, block: Block) -> tuple[Array]:
    totals = np.zeros(4)
    for fold, weight in enumerate(weights[:, block.rows]):
        rows = np.flatnonzero(weight)
        held, weight = block.take(rows), weight[rows]
        squares = _left_out_errors(models.take(slice(fold, fold + 1)), held).squares()
        totals += _sums(squares, weight, precision, held.mask.by_row(1.0 * (precision > 0)))
    return (totals,)


def _left_out_errors(model: Models, block: Block) -> Factor:
    """Each cell less its prediction from the row's others: a residual over 1 − its leverage."""
    a, k = model.a[:, 0], model.rank
    if not (k and block.counts.size):
        return block.residuals(np.ones((1, len(block.counts))), a[-1:])
    # With the weights taken as known, leaving a cell out is exact.
    b, covariance = (part[:, 0] for part in standard_models(model.a, model.noise).posterior(block))
    first, second = packed.indices(k)
    products = packed.outer(a[:k]) * (1 + (first != second))[:, None] / model.noise
    kept = replace(block, values=block.mask).residuals(covariance, products).matrix
    residuals = block.residuals(b, a)
    if residuals.is_dense:
        return Factor(residuals.matrix / np.maximum(kept, 1e-9))
    return residuals.like(residuals.matrix.data / np.maximum(kept.data, 1e-9))


def heavy_tailed(observed: Observed) -> bool:
    """Whether some column's kurtosis is clearly above a Gaussian's."""
    columns = observed.columns(np.ones((1, observed.cells.shape[0])))
    ones, counts = partial(np.ones_like, dtype=float), columns.counts[0]
    fourths = sum(
        b.values.squares().squares().by_column(ones(b.counts)) for b in observed.cells.blocks
    )
    kurtosis = fourths / counts / np.maximum(columns.variances[0], 1e-100) ** 2
    return bool((columns.varies[0] & (kurtosis - 3 > 4 * np.sqrt(24 / counts))).any())


def normal_scores(entries: Any) -> Any:
    """Each observed cell as the normal quantile of its rank in its column; ties share a rank."""
    from scipy.special import ndtri

    dense = isinstance(entries, np.ndarray)
    seen: Any = entries == entries if dense else None
    values, columns = (
        (entries[seen], np.nonzero(seen)[1]) if dense else (entries.data, entries.indices)
    )
    order = np.lexsort((values, columns))
    values, columns = values[order], columns[order]
    starts = np.flatnonzero(np.append(True, (np.diff(values) != 0) | (np.diff(columns) != 0)))
    lengths, counts = np.diff(starts, append=len(order)), np.bincount(columns)
    middles = np.repeat(starts + lengths / 2, lengths) - (np.cumsum(counts) - counts)[columns]
    scores, result = np.empty(len(order)), entries.copy()
    scores[order] = ndtri(middles / counts[columns])
    if dense:
        result[seen] = scores
    else:
        result.data = scores
    return result
