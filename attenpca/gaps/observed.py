"""The cells as the models see them: each column about its observed mean, in a unit of its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.cells import Cells
from ..data.columns import summarize_observed, too_few_to_be_constant
from ..data.rows import Moments
from ..data.standardized import Prepared
from ..runtime.arrays import Array, diagonals

# A column observed in a smaller share of the rows is thin, and learns from the other columns.
THIN_SHARE = 0.25


@dataclass(frozen=True)
class Columns:
    """Weighted totals of each column's observed cells, (B, p), and of the ``rows``, (B, 1).

    A cell's value in the data's units is ``offsets + sizes · cell``.
    """

    counts: Array
    sums: Array
    squares: Array
    rows: Array
    offsets: Array
    sizes: Array

    def take(self, chosen: Array) -> "Columns":
        totals = self.counts[chosen], self.sums[chosen], self.squares[chosen], self.rows[chosen]
        return Columns(*totals, self.offsets, self.sizes)

    @cached_property
    def means(self) -> Array:
        return self.sums / np.maximum(self.counts, 1e-300)

    @cached_property
    def variances(self) -> Array:
        """Exactly zero for a column that is constant or empty."""
        spread = self.squares - self.sums * self.means
        return np.where(spread > 1e-12 * self.squares, spread / np.maximum(self.counts, 1e-300), 0)

    @cached_property
    def varies(self) -> Array:
        return self.variances > 0

    @cached_property
    def constant(self) -> Array:
        return ~self.varies & ~too_few_to_be_constant(self.counts, self.rows)

    @cached_property
    def thin(self) -> Array:
        return ((self.counts < THIN_SHARE * self.rows) | ~self.varies) & ~self.constant

    @cached_property
    def share(self) -> Array:
        """Of all the cells, those observed: (B,)."""
        return np.maximum(self.counts.mean(axis=1) / self.rows[:, 0], 1e-12)


@dataclass(frozen=True)
class Observed:
    """``cells`` are (x − ``center``) / ``sizes`` on the live columns.

    In the working units of the prepared data, a cell is ``offset + factor · cell``.
    """

    cells: Cells
    center: Array
    sizes: Array
    offset: Array
    factor: Array

    def columns(self, weights: Array, known: Moments | None = None) -> Columns:
        """``known`` moments, of complete cells, save a pass."""
        # Only the ratios of the units matter, and these stay in range when squared.
        unit = np.exp(np.log(self.sizes).mean())
        offsets = (self.center - self.center[self.sizes.argmin()]) / unit
        rows = weights.sum(axis=1, keepdims=True)
        if known is None:
            totals = self.cells.column_totals(weights)
        else:
            totals = np.broadcast_to(rows, known.sums.shape), known.sums, diagonals(known.products)
        return Columns(*totals, rows, offsets, self.sizes / unit)


def observe(prepared: Prepared) -> Observed:
    n, p = prepared.rows.values.shape
    summary = prepared.observed or summarize_observed(prepared.rows.values, np.full(p, n), False)
    center, sizes = summary.center[prepared.live], summary.size[prepared.live]
    # Without centring, a constant column is live.
    sizes = np.where(sizes > 0, sizes, np.abs(center - prepared.rows.center))
    cells = prepared.cells(center, sizes)
    if not prepared.complete:
        prepared.refuse_separate_blocks(cells)
    divisor = 1 if prepared.rows.divisor is None else prepared.rows.divisor
    return Observed(
        cells, center, sizes, (center - prepared.rows.center) / divisor, sizes / divisor
    )
