"""Each column's centre and spread, accurate at any offset and free of overflow at any size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Array, slices


@dataclass(frozen=True)
class ColumnSummary:
    """``size`` is the rough magnitude of a deviation from the centre: zero for a constant column.

    ``spread`` is the standard deviation about the centre, where it was asked for.
    """

    center: Array
    size: Array
    spread: Array | None


def summarize_complete(values: Array, sums: Array, center: bool, scale: bool) -> ColumnSummary:
    n, p = values.shape
    mean = sums / n if center else np.zeros(p)
    probes = values[:: max(1, (n - 1) // 3)]
    first = values[0] if center else mean
    size = np.abs(probes - first).max(axis=0)
    flat = np.flatnonzero(size == 0)
    if flat.size:
        for rows in slices(n, flat.size):
            size[flat] = np.maximum(
                size[flat], np.abs(values[rows, flat] - first[flat]).max(axis=0)
            )
    if center:
        # Summing at a large offset loses digits that a second pass recovers.
        if ((np.abs(mean) > 1e4 * size) & (size > 0)).any():
            mean = mean + sum((values[rows] - mean).sum(axis=0) for rows in slices(n, p)) / n
        mean[size == 0] = first[size == 0]
        size = np.maximum(size, np.abs(first - mean))
    if not scale:
        return ColumnSummary(mean, size, None)
    unit = np.where(size > 0, size, 1)
    with np.errstate(over="ignore"):
        squares = sum((((values[rows] - mean) / unit) ** 2).sum(axis=0) for rows in slices(n, p))
    return ColumnSummary(mean, size, unit * np.sqrt(squares / (n - 1)))


def summarize_incomplete(entries: Any, counts: Array, center: bool, scale: bool) -> ColumnSummary:
    """The same from each column's observed cells, which number ``counts``."""
    p = entries.shape[1]
    dense = isinstance(entries, np.ndarray)
    where: Any
    values, where = (
        (entries, slice(None)) if dense else (entries.data, entries.indices.astype(np.intp))
    )

    def total(terms: Array) -> Array:
        return np.nansum(terms, axis=0) if dense else np.bincount(where, terms, p)

    first = np.zeros(p)
    if center and dense:
        first = np.fmax.reduce(values, axis=0)
    elif center:
        first[where] = values
    with np.errstate(over="ignore", invalid="ignore"):
        deviations = values - first[where]
        shift = total(deviations) / counts if center else np.zeros(p)
        size = total(np.abs(deviations, out=deviations)) / counts
        if not scale:
            return ColumnSummary(first + shift, size, None)
        unit = np.where(size > 0, size, 1)
        squares = total(((values - (first + shift)[where]) / unit[where]) ** 2)
    return ColumnSummary(first + shift, size, unit * np.sqrt(squares / np.maximum(counts - 1, 1)))
