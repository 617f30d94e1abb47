"""Observed cells, in blocks of rows. Whatever is summed over rows adds up over the blocks."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, slices
from ..runtime.streams import each_block, sum_blocks
from .streamed import Streamed

# Below this observed share, sparse products beat dense ones.
SPARSE_SHARE = 0.2


@dataclass(frozen=True)
class Factor:
    """An m × p matrix, dense or CSR, that multiplies arrays along their last axis."""

    matrix: Any

    @property
    def is_dense(self) -> bool:
        return isinstance(self.matrix, np.ndarray)

    @cached_property
    def transposed(self) -> Any:
        return self.matrix.T

    def by_row(self, per_column: Array) -> Array:
        return _product(self.matrix, per_column)

    def by_column(self, per_row: Array) -> Array:
        return _product(self.transposed, per_row)

    def squares(self) -> "Factor":
        return Factor(self.matrix**2) if self.is_dense else self.like(self.matrix.data**2)

    def row_squares(self) -> Array:
        return self.squares().by_row(np.ones(self.matrix.shape[1]))

    def like(self, entries: Array) -> "Factor":
        """Other entries in the same sparse pattern."""
        # Shallow copies skip the constructor's checks, which cost as much as a product.
        other, transposed = Factor(copy(self.matrix)), copy(self.transposed)
        other.matrix.data = transposed.data = entries
        other.__dict__["transposed"] = transposed
        return other

    def dense(self) -> Array:
        return self.matrix if self.is_dense else self.matrix.toarray()


def _product(matrix: Any, arrays: Array) -> Array:
    flat = arrays.reshape(-1, arrays.shape[-1])
    if isinstance(matrix, np.ndarray) or not len(flat):
        product = flat @ matrix.T
    elif len(flat) == 1:
        product = matrix @ flat[0]
    elif len(flat) <= 3:
        product = np.array([matrix @ vector for vector in flat])
    else:
        product = (matrix @ flat.T).T
    return product.reshape(*arrays.shape[:-1], matrix.shape[0])


@dataclass(frozen=True)
class Block:
    """Some rows: a 0/1 ``mask`` of their observed cells, and their ``values``, zero elsewhere."""

    rows: slice
    mask: Factor
    values: Factor

    @cached_property
    def counts(self) -> Array:
        """Observed cells in each row."""
        mask = self.mask.matrix
        return mask.sum(axis=1) if self.mask.is_dense else np.diff(mask.indptr).astype(np.intp)

    @cached_property
    def _columns(self) -> Array:
        return self.mask.matrix.indices.astype(np.intp)

    @cached_property
    def row_squares(self) -> Array:
        return self.values.row_squares()

    @cached_property
    def gap_runs(self) -> Callable[[int], list[tuple[Array, Array]]]:
        return cache(partial(gap_runs, self.mask.dense()))

    @cached_property
    def observed_runs(self) -> Callable[[int], list[tuple[Array, Array]]]:
        return cache(partial(gap_runs, 1 - self.mask.dense()))

    def holds(self, rows: Array) -> Array:
        return (self.rows.start <= rows) & (rows < self.rows.stop)

    def take(self, rows: Array) -> "Block":
        mask, values = Factor(self.mask.matrix[rows]), Factor(self.values.matrix[rows])
        return Block(slice(len(rows)), mask, values)

    def residuals(self, scores: Array, basis: Array) -> Factor:
        """Values less scoresᵀ·basis, on the observed cells."""
        values = self.values.matrix
        if self.values.is_dense:
            fitted = scores.T @ basis
            fitted *= self.mask.matrix
            return Factor(np.subtract(values, fitted, out=fitted))
        entries = values.data
        for score, vector in zip(scores, basis, strict=True):
            fitted = vector.take(self._columns, mode="wrap")
            fitted *= score.repeat(self.counts)
            entries = np.subtract(entries, fitted, out=fitted)
        return self.mask.like(entries)


@dataclass(frozen=True)
class Cells:
    """``blocks`` is a tuple of ``Block``s, or a ``Stream`` of them."""

    shape: tuple[int, int]
    blocks: Any
    known_counts: Array | None = None

    @cached_property
    def row_counts(self) -> Array:
        if self.known_counts is not None:
            return self.known_counts.astype(np.intp)
        return np.concatenate([block.counts for block in self.blocks])

    def by_row(self, function: Callable[[Block], Array]) -> Array:
        return np.concatenate(list(each_block(function, self.blocks)))

    def masks(self, rows: Array) -> Array:
        """Of some rows, in the order given."""

        def of_block(block: Block) -> tuple[Array, Array]:
            own = block.holds(rows)
            return np.flatnonzero(own), block.take(rows[own] - block.rows.start).mask.dense()

        places, parts = zip(*each_block(of_block, self.blocks), strict=True)
        return np.concatenate(parts)[np.argsort(np.concatenate(places))]

    def column_totals(self, weights: Array) -> tuple[Array, Array, Array]:
        """Weighted count, sum and sum of squares of each column, for each row of weights."""

        def of_block(block: Block) -> tuple[Array, ...]:
            factors = block.mask, block.values, block.values.squares()
            return tuple(factor.by_column(weights[..., block.rows]) for factor in factors)

        counts, sums, squares = sum_blocks(of_block, self.blocks)
        return counts, sums, squares


def gap_runs(mask: Array, n_models: int) -> list[tuple[Array, Array]]:
    """The rows that have gaps, in runs of similar numbers of them: (m rows, g × m columns).

    A row with fewer than g gaps is padded with columns past the last.
    """
    p = mask.shape[1]
    gaps = p - np.count_nonzero(mask, axis=1)
    order = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
    runs = []
    while order.size:
        size = int(gaps[order[0]])
        # A run ends where padding has cost as much as the calls for another, or leaves the cache.
        waste = np.cumsum(size**3 - gaps[order] ** 3)
        count = min(np.searchsorted(waste, 20_000 * size / n_models), max(2**19 // size**2, 1))
        rows, order = order[:count], order[count:]
        slots = np.arange(size)[:, None]
        columns = np.argsort(mask[rows] != 0, axis=1, kind="stable")[:, :size].T
        runs.append((rows, np.where(slots < gaps[rows], columns, p + slots)))
    return runs


def with_nan(values: Any) -> Array:
    """A dense copy with quiet NaN where missing. R's NA is a signalling one: NumPy would warn."""
    if isinstance(values, Streamed):
        values = values.toarray()
    if isinstance(values, np.ndarray):
        return np.where(values == values, values, np.nan)
    dense = np.full(values.shape, np.nan)
    dense[np.repeat(np.arange(len(dense)), np.diff(values.indptr)), values.indices] = values.data
    return dense


def observed_entries(values: Any) -> Any:
    """Dense data with NaN, or CSR, in whichever of those two forms suits its observed share."""
    n, p = values.shape
    if isinstance(values, Streamed):
        return values
    if not isinstance(values, np.ndarray):
        return values if values.nnz < SPARSE_SHARE * n * p else with_nan(values)
    observed = values == values
    if n * p < 20_000 or np.count_nonzero(observed) >= SPARSE_SHARE * n * p:
        return with_nan(values)
    flat = np.flatnonzero(observed)
    rows = flat // p
    columns = flat - rows * p
    starts = np.searchsorted(rows, np.arange(n + 1))
    return sparse.csr_array((values[rows, columns], columns, starts), shape=(n, p))


def row_counts(entries: Any) -> Array:
    if isinstance(entries, Streamed):
        return entries.row_counts
    if isinstance(entries, np.ndarray):
        return np.count_nonzero(entries == entries, axis=1)
    return np.diff(entries.indptr)


def column_counts(entries: Any) -> Array:
    if isinstance(entries, Streamed):
        return entries.survey.counts
    if isinstance(entries, np.ndarray):
        return np.count_nonzero(entries == entries, axis=0)
    return np.bincount(entries.indices, minlength=entries.shape[1])


def rescaled(entries: Any, center: Array, divisor: Array) -> Any:
    if isinstance(entries, Streamed):
        return entries.then(lambda block: (block - center) / divisor, len(center))
    if isinstance(entries, np.ndarray):
        return (entries - center) / divisor
    values = np.empty(entries.nnz)
    for part in slices(entries.nnz, 1):
        columns = entries.indices[part].astype(np.intp)
        values[part] = (entries.data[part] - center[columns]) / divisor[columns]
    return sparse.csr_array((values, entries.indices, entries.indptr), shape=entries.shape)


def to_cells(entries: Any) -> Cells:
    """Cut ``observed_entries`` into blocks."""
    n, p = entries.shape
    if isinstance(entries, Streamed):
        stream = entries.blocks.then(lambda pair: [_dense_block(pair[1], pair[0])])
        return Cells((n, p), stream, entries.row_counts)
    if isinstance(entries, np.ndarray):
        parts = slices(n, 1, int(np.clip(2**20 // p, 256, 4096)))
        return Cells((n, p), tuple(_dense_block(entries[rows], rows) for rows in parts))
    # A block hands back p sums, so it should hold many more entries than that.
    parts = slices(n, 1, max(4096, 16 * p * n // max(entries.nnz, 1)))
    bounds = [(rows, entries.indptr[rows.start], entries.indptr[rows.stop]) for rows in parts]
    ones = np.ones(max((stop - start for _, start, stop in bounds), default=0))
    blocks = []
    for rows, start, stop in bounds:
        pattern = entries.indices[start:stop], entries.indptr[rows.start : rows.stop + 1] - start
        shape = (rows.stop - rows.start, p)
        mask = sparse.csr_array((ones[: stop - start], *pattern), shape)
        values = sparse.csr_array((entries.data[start:stop], mask.indices, mask.indptr), shape)
        blocks.append(Block(rows, Factor(mask), Factor(values)))
    return Cells((n, p), tuple(blocks))


def _dense_block(values: Array, rows: slice) -> Block:
    observed = values == values
    if observed.all():
        return Block(rows, Factor(np.ones(values.shape)), Factor(values))
    return Block(rows, Factor(observed.astype(np.float64)), Factor(np.where(observed, values, 0.0)))


def column_groups(cells: Cells) -> Array:
    """Label the connected components of the graph that joins columns observed in one row."""
    p = cells.shape[1]

    def spread(reached: Array, block: Block) -> tuple[Array]:
        for _ in range(2):
            reached = np.minimum(reached + block.mask.by_column(block.mask.by_row(reached)), 1)
        return (reached,)

    # Nearly all real data is connected within a few hops, which is much cheaper to confirm.
    reached = np.eye(1, p)[0]
    for _ in range(2):
        reached = 1.0 * (sum_blocks(partial(spread, reached), cells.blocks)[0] > 0)
        if reached.all():
            return np.zeros(p, dtype=int)
    from scipy.sparse.csgraph import connected_components

    def links(block: Block) -> tuple[Any]:
        """Each row joins its columns to the first of them."""
        mask = sparse.csr_array(block.mask.matrix)
        first = mask.indices[np.repeat(mask.indptr[:-1], np.diff(mask.indptr))]
        return (sparse.csr_array((mask.data, (first, mask.indices)), shape=(p, p)),)

    return connected_components(sum_blocks(links, cells.blocks)[0], directed=False)[1]
