"""Data made ready to fit: rows and columns with no say set aside, centre and units found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .cells import (
    Cells,
    column_counts,
    column_groups,
    observed_entries,
    rescaled,
    row_counts,
    to_cells,
    with_nan,
)
from .checked import Data
from .columns import (
    ColumnSummary,
    about_center,
    differ_by_rounding,
    summarize_complete,
    summarize_observed,
    too_few_to_be_constant,
    with_typical,
)
from .containers import to_table
from .options import check_rank, shown
from .rows import Rows
from .sparse_zeros import summarize_zeros
from .weights import check_weights, weighting


@dataclass(frozen=True)
class Prepared:
    """Estimators see ``kept`` rows and ``live`` columns, as (x − center) / (scale · unit).

    ``centered`` and ``scaled`` say which of those are estimated, and so move with the weighting of
    the rows; with gaps they start as the observed cells'. ``unit`` is a power of two that keeps
    squares within range, and is 1 for ordinary data. ``weights`` are the kept rows', or None if
    they are equal. ``observed`` summarises the columns where there are gaps.
    """

    data: Data
    given_weights: Array | None
    rows: Rows
    kept: Array | slice
    weights: Array | None
    observed: ColumnSummary | None
    centered: bool
    scaled: bool
    center: Array
    scale: Array
    unit: float
    settings: dict[str, Any]

    @property
    def complete(self) -> bool:
        return self.observed is None

    @property
    def live(self) -> Array | slice:
        return self.rows.live

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.values.shape[0], len(self.rows.center)

    @property
    def rank_limit(self) -> tuple[int, str]:
        """The largest possible rank, and the reason for a message."""
        n, p = self.shape
        rows = "data" if self.given_weights is None else "data and weight"
        return min(n - self.centered, p), f"x has {n} rows with {rows} and {p} columns that vary."

    def check_rank(self, rank: Any) -> int:
        return check_rank(rank, *self.rank_limit)

    def weighting(self, counts: Array) -> Array:
        return weighting(counts, self.weights)

    def cells(self, center: Array, divisor: Array, rows: Array | None = None) -> Cells:
        """The live columns' cells in any units, for the kept rows or some of those."""
        entries = self.rows.values if rows is None else self.rows.values[rows]
        entries = entries if isinstance(self.live, slice) else entries[:, self.live]
        return to_cells(rescaled(entries, center, divisor))

    def refuse_separate_blocks(self, cells: Cells) -> None:
        groups = column_groups(cells)
        labels = np.unique(groups)
        if len(labels) > 1:
            columns = np.arange(self.data.shape[1])[self.live]
            named = [f"[{self.data.column_labels(columns[groups == g])}]" for g in labels[:4]]
            raise InputError(
                f"The columns of x fall into {len(labels)} blocks that are never observed together "
                f"in a row: {' and '.join(named)}{', ...' if len(labels) > 4 else ''}. Nothing "
                "relates one block to another. Fit each by itself, or add rows that link them."
            )


def prepare(data: Data, center: Any, scale: Any, weights: Any = None) -> Prepared:
    center, scale = _flag_or_vector(center, "center", data), _flag_or_vector(scale, "scale", data)
    centered, scaled, p = center is True, scale is True, data.shape[1]
    origin = None if centered else np.zeros(p) if center is False else center
    if origin is not None and data.blank is not None:
        origin = origin * ~data.blank
    given = None if weights is None else check_weights(weights, data)
    entries, kept, counts = _rows_with_a_say(data, given)
    n = entries.shape[0]
    relative = None if given is None else _relative(given[kept])
    observed = None
    with np.errstate(over="ignore", invalid="ignore"):
        if counts is None:
            sums = data.sums if entries is data.values else None
            effective = None if relative is None else weighting(np.ones(n), relative)
            if not sparse.issparse(entries):
                summary = summarize_complete(entries, sums, effective, origin, scaled)
            else:
                summary = summarize_zeros(entries, effective, origin, scaled)
        else:
            observed = summarize_observed(entries, counts, scaled)
            unknown = (observed.size == 0) & too_few_to_be_constant(counts, n)
            spread = None if observed.spread is None else with_typical(observed.spread, unknown)
            observed = ColumnSummary(observed.center, with_typical(observed.size, unknown), spread)
            summary = observed if origin is None else about_center(observed, counts, origin)

    varies = summary.size > 0
    all_vary = bool(varies.all())
    divisor: Array = np.ones(p) if isinstance(scale, bool) else scale
    if summary.spread is not None:
        constant = differ_by_rounding(summary, data.precision)
        refused = constant if data.blank is None else constant & ~data.blank
        if refused.any():
            raise InputError(
                f"Column {data.column_labels(np.flatnonzero(refused))} of x is constant where "
                "observed, so it cannot be scaled. Leave it out, or use scale=False."
            )
        divisor = np.where(constant, 1, summary.spread)
    unit = _working_unit(summary, None if isinstance(scale, bool) else scale)
    live = slice(None) if all_vary else np.flatnonzero(varies)
    plain = scale is False and unit == 1
    near = unit == 1 and bool((np.abs(summary.center) < 100 * summary.size).all())
    rows = Rows(entries, summary.center[live], None if plain else divisor[live] * unit, live, near)
    return Prepared(
        data, given, rows, kept, relative, observed, centered, scaled, summary.center, divisor,
        unit, {"center": center, "scale": scale},
    )  # fmt: skip


def _flag_or_vector(value: Any, name: str, data: Data) -> Any:
    """True, False, or a number for each column: by name where both have names."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    p = data.shape[1]
    rule = f"{name} must be True or False, or a number for each of the {p} columns"
    if value is None or (np.isscalar(value) and (p > 1 or isinstance(value, str))):
        raise InputError(f"{rule}; got {shown(value)}.")
    numbers = to_table(value, name, data.columns).values
    if not isinstance(numbers, np.ndarray) or numbers.size != p:
        raise InputError(f"{rule}; got shape {numbers.shape}.")
    numbers = with_nan(numbers.ravel())
    if data.blank is not None:
        numbers[data.blank] = 1
    valid = np.isfinite(numbers) & ((numbers > 0) | (name == "center"))
    for column in np.flatnonzero(~valid)[:1]:
        raise InputError(
            f"{name} must be finite{' and above zero' * (name == 'scale')}, but is "
            f"{numbers[column]:g} for column {data.column_label(column)}."
        )
    return numbers


def _rows_with_a_say(data: Data, weights: Array | None) -> tuple[Any, Array | slice, Array | None]:
    """The rows with data and weight, their positions, and the columns' counts if they have gaps."""
    whole = data.complete or not data.shape[0]
    entries = data.values if whole else observed_entries(data.values)
    kept: Array | slice = slice(None)
    if not whole or weights is not None:
        wanted = (whole or row_counts(entries) > 0) & (weights is None or weights > 0)
        if not np.all(wanted):
            kept = np.flatnonzero(wanted)
            entries = entries[kept] if whole else observed_entries(entries[kept])
    n, among = entries.shape[0], "" if weights is None else " and a weight above zero"
    if n < 2:
        raise InputError(f"x needs at least 2 rows with observed cells{among}; got {n}.")
    if whole:
        return entries, kept, None
    counts = column_counts(entries)
    if not counts.all():
        raise InputError(
            f"Nothing is observed in column {data.column_labels(np.flatnonzero(counts == 0))} "
            f"of x{among and ', in the rows with data' + among}. Leave it out."
        )
    return entries, kept, None if (counts == n).all() else counts


def _relative(weights: Array) -> Array | None:
    weights = weights / weights.max()
    if weights.sum() < 1 + 1e-6:
        raise InputError(
            "One row has all but a millionth of the weights, so there is no variance to estimate."
        )
    return None if weights.min() == 1 else weights


def out_of_range() -> InputError:
    return InputError(
        "The variances of x are outside the range of double precision (about 1e-308 to 1e308). "
        "Multiply x by a constant to bring it nearer to 1."
    )


def _working_unit(summary: ColumnSummary, divisor: Array | None) -> float:
    sizes = summary.size if summary.spread is None else summary.spread
    largest = float((sizes if divisor is None else sizes / divisor).max())
    if not (np.isfinite(largest) and np.isfinite(summary.center).all()):
        raise out_of_range()
    if summary.spread is not None or largest == 0 or 1e-20 < largest < 1e20:
        return 1.0
    if not 1e-160 < largest < 1e160:
        raise out_of_range()
    return float(2.0 ** np.round(np.log2(largest)))
