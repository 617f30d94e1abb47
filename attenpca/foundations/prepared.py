"""Data made ready to fit: empty rows and constant columns set aside, centre and units found."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Array, slices, squared_norms
from .cells import Cells, column_groups, observed_entries, rescaled, to_cells, with_nan
from .columns import ColumnSummary, summarize_complete, summarize_incomplete
from .data import Data
from .errors import InputError
from .options import check_flag, check_rank
from .threads import map_blocks

# Conditioning on observed cells squares this ratio of column spreads.
MAX_SIZE_RATIO = 1e5


@dataclass(frozen=True)
class Prepared:
    """Estimators see ``kept`` rows and ``live`` columns, as (x − center) / (scale · unit).

    ``unit`` is a power of two that keeps squares within range; it is 1 for ordinary data.
    ``near_origin`` says that the data needs only centring, and that this can come after a product.
    """

    data: Data
    entries: Any
    complete: bool
    kept: Array | slice
    live: Array | slice
    shape: tuple[int, int]
    centered: bool
    scaled: bool
    center: Array
    scale: Array
    sizes: Array
    unit: float
    near_origin: bool

    @property
    def rank_limit(self) -> tuple[int, str]:
        """The largest possible rank, and the reason for a message."""
        n, p = self.shape
        return min(n - self.centered, p), f"x has {n} rows with data and {p} columns that vary."

    def check_rank(self, rank: Any, conditioning: bool = False) -> int:
        """``conditioning`` says that the estimator treats even complete data cell by cell."""
        rank = check_rank(rank, *self.rank_limit)
        if (conditioning or not self.complete) and not self.scaled:
            sizes = np.sort(self.sizes)[::-1]
            if sizes[0] > MAX_SIZE_RATIO * sizes[min(rank, self.shape[1] - 1)]:
                raise InputError(
                    f"Column {self.data.column_label(int(self.sizes.argmax()))} of x is over "
                    "100,000 times as spread as most others, which is past what the methods for "
                    "missing cells can resolve. Use scale=True, or give it smaller units."
                )
        return rank

    def standardize(self, values: Array) -> Array:
        """Dense rows with all the columns, in working units."""
        z = values[:, self.live] - self.center[self.live]
        if self.scaled or self.unit != 1:
            z /= self.scale[self.live] * self.unit
        return z

    @cached_property
    def z(self) -> Array:
        """All the kept rows in working units: dense, with NaN where missing."""
        return self.standardize(self.entries if self.complete else with_nan(self.entries))

    def project(self, basis: Array) -> tuple[Array, Array]:
        """Scores of complete data, and each row's squared distance from the centre."""
        if "z" in self.__dict__:
            return self.z @ basis.T, squared_norms(self.z)
        n, p = self.entries.shape
        scores, squares = np.empty((len(basis), n)), np.empty(n)
        weights = np.vstack([basis, self.center[self.live]])
        offsets = weights @ weights[-1, :, None]

        def of_block(rows: slice) -> None:
            block = self.entries[rows]
            if self.near_origin:
                products = weights @ block.T - offsets
                scores[:, rows] = products[:-1]
                squares[rows] = squared_norms(block) - 2 * products[-1] - offsets[-1]
            else:
                block = self.standardize(block)
                scores[:, rows], squares[rows] = basis @ block.T, squared_norms(block)

        list(map_blocks(of_block, list(slices(n, p))))
        return scores.T, squares

    @cached_property
    def cells(self) -> Cells:
        if isinstance(self.entries, np.ndarray):
            cells = to_cells(self.standardize(self.entries))
        else:
            entries = rescaled(self.entries, self.center, self.scale * self.unit)
            cells = to_cells(entries if isinstance(self.live, slice) else entries[:, self.live])
        if not self.complete:
            self._refuse_separate_blocks(column_groups(cells))
        return cells

    def _refuse_separate_blocks(self, groups: Array) -> None:
        labels = np.unique(groups)
        if len(labels) > 1:
            columns = np.arange(self.data.shape[1])[self.live]
            named = [f"[{self.data.column_labels(columns[groups == g])}]" for g in labels[:4]]
            raise InputError(
                f"The columns of x fall into {len(labels)} blocks that are never observed together "
                f"in a row: {' and '.join(named)}{', ...' if len(labels) > 4 else ''}. Nothing "
                "relates one block to another. Fit each by itself, or add rows that link them."
            )


def prepare(data: Data, center: Any, scale: Any) -> Prepared:
    center, scale = check_flag(center, "center"), check_flag(scale, "scale")
    entries, kept, counts = _with_observed_rows(data)
    n, p = entries.shape
    if n < 2:
        raise InputError(f"x needs at least 2 rows with observed cells; got {n}.")
    if counts is not None and not counts.all():
        raise InputError(
            f"Nothing is observed in column {data.column_labels(np.flatnonzero(counts == 0))} "
            "of x. Leave it out."
        )
    complete = counts is None or bool((counts == n).all())
    if complete:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = entries.sum(axis=0) if data.sums is None else data.sums
            summary = summarize_complete(entries, sums, center, scale)
    else:
        assert counts is not None
        summary = summarize_incomplete(entries, counts, center, scale)

    varies = summary.size > 0
    n_live = np.count_nonzero(varies)
    if scale and n_live < p:
        raise InputError(
            f"Column {data.column_labels(np.flatnonzero(~varies))} of x is constant where "
            "observed, so it cannot be scaled. Leave it out, or use scale=False."
        )
    spread = np.ones(p) if summary.spread is None else summary.spread
    live = slice(None) if n_live == p else np.flatnonzero(varies)
    unit = _working_unit(summary)
    near = not scale and unit == 1 and bool((np.abs(summary.center) < 100 * summary.size).all())
    return Prepared(
        data, entries, complete, kept, live, (n, int(n_live)), center, scale,
        summary.center, spread, summary.size, unit, near,
    )  # fmt: skip


def _with_observed_rows(data: Data) -> tuple[Any, Array | slice, Array | None]:
    """The rows that hold data, their positions, and each column's count if cells are missing."""
    if data.complete or not data.shape[0]:
        return data.values, slice(None), None
    entries = observed_entries(data.values)
    if isinstance(entries, np.ndarray):
        observed = entries == entries
        filled, counts = observed.any(axis=1), np.count_nonzero(observed, axis=0)
    else:
        filled = np.diff(entries.indptr) > 0
        counts = np.bincount(entries.indices, minlength=data.shape[1])
    if filled.all():
        return entries, slice(None), counts
    kept = np.flatnonzero(filled)
    return observed_entries(entries[kept]), kept, counts


def out_of_range() -> InputError:
    return InputError(
        "The variances of x are outside the range of double precision (about 1e-308 to 1e308). "
        "Multiply x by a constant to bring it nearer to 1."
    )


def _working_unit(summary: ColumnSummary) -> float:
    sizes = summary.size if summary.spread is None else summary.spread
    largest = float(sizes.max())
    if not (np.isfinite(largest) and np.isfinite(summary.center).all()):
        raise out_of_range()
    if summary.spread is not None or largest == 0 or 1e-20 < largest < 1e20:
        return 1.0
    if not 1e-160 < largest < 1e160:
        raise out_of_range()
    return float(2.0 ** np.round(np.log2(largest)))
