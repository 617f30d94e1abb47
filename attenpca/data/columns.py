"""Each column's centre and spread, accurate at any offset and free of overflow at any size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arrays import Array, slices
from .streamed import Streamed, Survey


@dataclass(frozen=True)
class ColumnSummary:
    """``size`` is the rough magnitude of a deviation from the centre: zero for a constant column.

    ``spread`` is the standard deviation about the centre, where it was asked for.
    """

    center: Array
    size: Array
    spread: Array | None


def summarize_complete(
    values: Any, sums: Array | None, weights: Array | None, center: Array | None, scale: bool
) -> ColumnSummary:
    """About ``center``, or the mean if that is None. ``sums`` are unweighted, if known."""
    n, p = values.shape
    if isinstance(values, Streamed):
        survey = values.survey if weights is None else values.weighted_survey(weights)
        summary = _from_survey(survey, scale)
        return summary if center is None else about_center(summary, survey.counts, center)

    def total(terms: Callable[[Array], Array]) -> Array:
        """The weighted sum over all the rows."""
        each = np.ones(n) if weights is None else weights
        return np.sum([each[rows] @ terms(values[rows]) for rows in slices(n, p)], axis=0)

    count = n if weights is None else weights.sum()
    if center is not None:
        mean = first = center
    else:
        mean = (total(np.asarray) if sums is None or weights is not None else sums) / count
        first = values[0]
    size = np.abs(values[:: max(1, (n - 1) // 3)] - first).max(axis=0)
    flat = np.flatnonzero(size == 0)
    if flat.size:
        for rows in slices(n, flat.size):
            size[flat] = np.maximum(
                size[flat], np.abs(values[rows, flat] - first[flat]).max(axis=0)
            )
    if center is None:
        # Summing at a large offset loses digits that a second pass recovers.
        if ((np.abs(mean) > 1e4 * size) & (size > 0)).any():
            mean = mean + total(lambda block: block - mean) / count
        mean[size == 0] = first[size == 0]
        size = np.maximum(size, np.abs(first - mean))
    if not scale:
        return ColumnSummary(mean, size, None)
    unit = np.where(size > 0, size, 1)
    squares = total(lambda block: ((block - mean) / unit) ** 2)
    return ColumnSummary(mean, size, unit * np.sqrt(squares / (count - 1)))


def summarize_observed(entries: Any, counts: Array, scale: bool) -> ColumnSummary:
    """About the unweighted mean of each column's observed cells, which number ``counts``."""
    if isinstance(entries, Streamed):
        return _from_survey(entries.survey, scale)
    p = entries.shape[1]
    dense = isinstance(entries, np.ndarray)
    where: Any
    values, where = (
        (entries, slice(None)) if dense else (entries.data, entries.indices.astype(np.intp))
    )

    def total(terms: Array) -> Array:
        return np.nansum(terms, axis=0) if dense else np.bincount(where, terms, p)

    if dense:
        first = np.fmax.reduce(values, axis=0)
    else:
        first = np.zeros(p)
        first[where] = values
    deviations = values - first[where]
    mean = first + total(deviations) / counts
    size = total(np.abs(deviations, out=deviations)) / counts
    if not scale:
        return ColumnSummary(mean, size, None)
    unit = np.where(size > 0, size, 1)
    squares = total(((values - mean[where]) / unit[where]) ** 2)
    return ColumnSummary(mean, size, unit * np.sqrt(squares / np.maximum(counts - 1, 1)))


def _from_survey(survey: Survey, scale: bool) -> ColumnSummary:
    mean = np.where(survey.low == survey.high, survey.low, survey.means)
    spread = np.sqrt(survey.column_squares / np.maximum(survey.counts - 1, 1e-300))
    return ColumnSummary(mean, survey.high - mean, spread if scale else None)


def about_center(observed: ColumnSummary, counts: Array, center: Array) -> ColumnSummary:
    """The summary of the same cells about a given centre."""
    offset = np.abs(observed.center - center)
    if observed.spread is None:
        return ColumnSummary(center, observed.size + offset, None)
    spread = np.hypot(observed.spread, offset * np.sqrt(counts / np.maximum(counts - 1, 1)))
    return ColumnSummary(center, observed.size + offset, spread)


def differ_by_rounding(summary: ColumnSummary, precision: float) -> Array:
    """Columns, such as a total of proportions, that only rounding keeps from being constant."""
    assert summary.spread is not None
    return summary.spread <= 2 * precision * np.abs(summary.center)


def too_few_to_be_constant(counts: Array, n: Any) -> Array:
    """A few equal cells, among many gaps, do not show that the rest would be equal too."""
    return (counts <= 10) & (2 * counts < n)


def with_typical(sizes: Array, unknown: Array) -> Array:
    """The geometric mean of the positive sizes, in place of the ``unknown`` ones."""
    if not unknown.any():
        return sizes
    known = sizes[sizes > 0]
    return np.where(unknown, np.exp(np.log(known).mean()) if known.size else 1.0, sizes)
