"""Sparse rows whose absent entries are zeros: centred outside the products, and so never dense."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array
from .cells import Factor, column_counts, rescaled
from .columns import ColumnSummary


@dataclass(frozen=True)
class ShiftedRows:
    """The rows ``stored`` − ``offset``. Large dense tables save a copy in the same way."""

    stored: Any
    offset: Array

    @staticmethod
    def of(values: Any, center: Array, divisor: Array | None) -> "ShiftedRows":
        """A column with no zero may lie far from the origin, so its own entries are centred."""
        own = (
            np.where(column_counts(values) == values.shape[0], center, 0)
            if center.any()
            else center
        )
        if divisor is None and not own.any():
            return ShiftedRows(values, center)
        divisor = np.ones(len(center)) if divisor is None else divisor
        return ShiftedRows(rescaled(values, own, divisor), (center - own) / divisor)

    def moved(self, shift: Array, divisor: Array | None) -> "ShiftedRows":
        if divisor is None:
            return ShiftedRows(self.stored, self.offset + shift)
        return ShiftedRows(
            rescaled(self.stored, 0 * divisor, divisor), (self.offset + shift) / divisor
        )

    @cached_property
    def factor(self) -> Factor:
        return Factor(self.stored)

    def scores(self, vectors: Array) -> Array:
        return self.stored @ vectors.T - vectors @ self.offset

    def combined(self, mixtures: Array) -> Array:
        """Σ mixture_i · row_i, for each column of mixtures."""
        return mixtures.T @ self.stored - mixtures.sum(axis=0)[:, None] * self.offset

    @property
    def _squares(self) -> Any:
        return self.factor.squares().matrix

    def run(self, rows: slice) -> "ShiftedRows":
        """Consecutive sparse rows, without a copy."""
        stored, starts = self.stored, self.stored.indptr[rows.start : rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        arrays = stored.data[entries], stored.indices[entries], starts - starts[0]
        return ShiftedRows(
            sparse.csr_array(arrays, (len(starts) - 1, stored.shape[1])), self.offset
        )

    @property
    def row_squares(self) -> Array:
        squares = self._squares @ np.ones(len(self.offset)) - 2 * (self.stored @ self.offset)
        return squares + self.offset @ self.offset

    def column_squares(self, weights: Array) -> Array:
        """The rows are never so far from the origin that this loses its digits."""
        stored = self.stored
        squares = (
            np.einsum("i,ij,ij->j", weights, stored, stored)
            if self.factor.is_dense
            else weights @ self._squares
        )
        cross = 2 * (weights @ stored) - weights.sum() * self.offset
        return np.maximum(squares - cross * self.offset, 0)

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
    counts, first = column_counts(values), values[[0]].toarray()[0]
    first[counts < len(weights)] = 0
    moved = ShiftedRows.of(values, first, None).stored
    size = (
        np.ones(len(weights))
        @ Factor(moved).like(np.abs(moved.data)).matrix
        / np.maximum(counts, 1)
    )
    mean = first + weights @ moved / weights.sum() if center is None else center
    size = np.maximum(size, np.abs(mean - first))
    if not scale:
        return ColumnSummary(mean, size, None)
    unit = np.where(size > 0, size, 1)
    squares = ShiftedRows.of(values, mean, unit).column_squares(weights)
    return ColumnSummary(mean, size, unit * np.sqrt(squares / (weights.sum() - 1)))
