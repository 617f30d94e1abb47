"""Sparse rows whose absent entries are zeros: centred outside the products, and so never dense."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from .cells import column_counts, rescaled
from .columns import ColumnSummary


@dataclass(frozen=True)
class ShiftedRows:
    """The rows ``stored`` − ``offset``. Large dense tables save a copy in the same way."""

    stored: Any
    offset: Array

    @staticmethod
    def of(values: Any, center: Array, divisor: Array | None) -> "ShiftedRows":
        """A column with no zero may lie far from the origin, so its own entries are centred."""
        own = np.where(column_counts(values) == values.shape[0], center, 0)
        divisor = np.ones(len(center)) if divisor is None else divisor
        return ShiftedRows(rescaled(values, own, divisor), (center - own) / divisor)

    def moved(self, shift: Array, divisor: Array | None) -> "ShiftedRows":
        if divisor is None:
            return ShiftedRows(self.stored, self.offset + shift)
        return ShiftedRows(
            rescaled(self.stored, 0 * divisor, divisor), (self.offset + shift) / divisor
        )

    def scores(self, vectors: Array) -> Array:
        return self.stored @ vectors.T - vectors @ self.offset

    def combined(self, mixtures: Array) -> Array:
        """Σ mixture_i · row_i, for each column of mixtures."""
        return mixtures.T @ self.stored - mixtures.sum(axis=0)[:, None] * self.offset

    @property
    def row_squares(self) -> Array:
        squares = self.stored.power(2).sum(axis=1) - 2 * (self.stored @ self.offset)
        return squares + self.offset @ self.offset

    def column_squares(self, weights: Array) -> Array:
        stored, p = self.stored, len(self.offset)
        if isinstance(stored, np.ndarray):
            return weights @ np.square(stored - self.offset)
        each = np.repeat(weights, np.diff(stored.indptr))
        squares = np.bincount(
            stored.indices, each * (stored.data - self.offset[stored.indices]) ** 2, p
        )
        zeros = np.maximum(weights.sum() - np.bincount(stored.indices, each, p), 0)
        return squares + zeros * self.offset**2

    def scatter(self, weights: Array) -> Array:
        stored = self.stored
        if isinstance(stored, np.ndarray):
            rows = (stored - self.offset) * np.sqrt(weights)[:, None]
            return np.dot(rows.T, rows)
        products = (stored.T @ stored.multiply(weights[:, None])).toarray()
        cross = np.outer(weights @ stored - weights.sum() * self.offset / 2, self.offset)
        return products - cross - cross.T


def summarize_zeros(
    values: Any, weights: Array | None, center: Array | None, scale: bool
) -> ColumnSummary:
    weights = np.ones(values.shape[0]) if weights is None else weights
    low, high = (np.ravel(side(axis=0).toarray()) for side in (values.min, values.max))
    mean = (
        np.where(low == high, low, weights @ values / weights.sum()) if center is None else center
    )
    size = np.maximum(high - mean, mean - low)
    if not scale:
        return ColumnSummary(mean, size, None)
    unit = np.where(size > 0, size, 1)
    squares = ShiftedRows.of(values, mean, unit).column_squares(weights)
    return ColumnSummary(mean, size, unit * np.sqrt(squares / (weights.sum() - 1)))
