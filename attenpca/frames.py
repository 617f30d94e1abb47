"""Results as Polars tables, and long tables as data. What does not apply is null."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from scipy import sparse

from .data.checked import read_data
from .data.containers import Table, numbered, refuse_dask, to_table
from .data.frames import is_frame, label_kind, read_frame
from .inference import tables
from .inference.intervals import Interval
from .inference.outliers import Outliers
from .inference.rank import RankChoice
from .inference.report_table import loadings_by_component, read_loadings
from .results.fit import Fit
from .results.rotation import Rotation, fit_of
from .runtime.errors import InputError
from .theory.monte_carlo import SimulatedRisk
from .theory.risk import Risk

__all__ = [
    "from_long",
    "gain_table",
    "interval_table",
    "loadings_table",
    "outlier_table",
    "path_table",
    "rank_table",
    "report_table",
    "risk_table",
    "scores_table",
    "variance_table",
]


def _frame(columns: tables.Columns, **kinds: str) -> pl.DataFrame:
    """``kinds`` says what some columns of labels stand for."""
    frame = pl.DataFrame(columns, nan_to_null=True)
    for name, kind in kinds.items():
        if kind != "text" and frame.schema.get(name) == pl.String:
            # Labels that Polars has no type for, such as a missing date, stay text.
            with suppress(pl.exceptions.PolarsError):
                frame = frame.with_columns(_READERS[kind](frame[name]))
    return frame


_READERS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "integer": lambda labels: labels.cast(pl.Int64),
    "number": lambda labels: labels.cast(pl.Float64),
    "date": lambda labels: labels.str.to_date(),
    "time": lambda labels: labels.str.to_datetime(),
}


def loadings_table(fit: Fit | Rotation, *, correlations: bool = False) -> pl.DataFrame:
    """column, PC1, PC2, ..., and a rotation's communality.

    With ``correlations``, the entries are each column's correlations with the scores.
    """
    return _frame(tables.loadings_table(fit, correlations), column=fit_of(fit).kinds[1])


def scores_table(fit: Fit | Rotation) -> pl.DataFrame:
    """row, PC1, PC2, ..."""
    return _frame(tables.scores_table(fit), row=fit_of(fit).kinds[0])


def report_table(
    result: Any, *, top: int | None = None, level: float = 0.95, digits: int = 2
) -> pl.DataFrame:
    """Loadings as a paper prints them: sorted by component, as "estimate [lower, upper]".

    ``result`` is a bootstrap or its intervals, or for estimates alone a fit or rotation. ``top``
    keeps each component's largest, whose intervals are then simultaneous.
    """
    found = read_loadings(result, top, level)
    return _frame(loadings_by_component(found, top, digits), column=found.column_kind)


def outlier_table(found: Outliers) -> pl.DataFrame:
    """row, score_distance, orthogonal_distance, flagged."""
    return _frame(tables.outlier_table(found), row=found.row_kind)


def variance_table(fit: Fit | Rotation) -> pl.DataFrame:
    """component, variance, share, cumulative_share. Shares are of the data's whole variance."""
    return _frame(tables.variance_table(fit))


def path_table(fit: Fit) -> pl.DataFrame:
    """Each candidate of the fit's search: alpha (and window) or mask_rate, loss, chosen.

    A blend also has each one's name, as candidate, and its weight; the heaviest is the chosen one.
    """
    return _frame(tables.path_table(fit))


def rank_table(choice: RankChoice) -> pl.DataFrame:
    """rank, loss, se, chosen; for a parallel analysis, eigenvalue and threshold in the middle."""
    return _frame(tables.rank_table(choice))


def risk_table(risk: Risk | SimulatedRisk) -> pl.DataFrame:
    """A row for each strength, with the result's fields along the path."""
    return _frame(tables.risk_table(risk))


def interval_table(interval: Interval) -> pl.DataFrame:
    """what, component, column, estimate, lower, upper, identified, level, method."""
    return _frame(tables.interval_table(interval), column=interval.column_kind)


def gain_table(*comparisons: Any, level: float = 0.95, wide: bool = False) -> pl.DataFrame:
    """Each method's gain over PCA, in percent.

    Give comparisons one by one, in lists, or in a mapping from the names of data sets. Columns are
    data (if named), method, rank, n_fit, repeats, gain, lower, upper, win_rate, mean_alpha,
    alpha_above_half, p_value, and p_holm, which is adjusted over the whole table. With ``wide``,
    there is a row for each comparison and a column of "gain [lower, upper]" for each method.
    """
    if wide:
        return _frame(tables.wide_gain_table(comparisons, level))
    columns = tables.gain_table(comparisons, level)
    adjusted = columns["p_value"].copy()
    order = np.argsort(adjusted)[: np.count_nonzero(adjusted == adjusted)]
    adjusted[order] = np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)).clip(
        0, 1
    )
    return _frame(columns | {"p_holm": adjusted})


def from_long(
    frame: Any,
    row: str = "row",
    column: str = "column",
    value: str = "value",
    *,
    dense: bool = False,
) -> Table:
    """Data from a data frame, eager or lazy, that has a line for each observed cell.

    The result goes wherever data does. Its ``values`` are sparse, or with ``dense`` an array with
    NaN; its ``rows`` and ``columns`` are the labels. Numbers, dates and ordered categories are
    sorted, and text stays in order of first appearance. A missing value is a missing cell, and a
    cell given twice is an error.
    """
    refuse_dask(frame, "frame")
    table = read_frame(frame, "frame", collect=True) if is_frame(frame) else None
    names = (table.columns or numbered(table.frame.shape[1])) if table else ()
    for name in (row, column, value):
        if str(name) not in names:
            raise InputError(
                f"frame has no column {name!r}. Name its row, column and value columns."
            )
    assert table is not None
    series = {name: table.series(names.index(str(name))) for name in (row, column, value)}
    values = to_table(series[value].alias(str(value)).to_frame().to_native(), "frame").values[:, 0]
    (rows, row_names, row_kind), (columns, column_names, column_kind) = (
        _codes(series[name], name) for name in (row, column)
    )
    cells = sparse.coo_array((values, (rows, columns)), shape=(len(row_names), len(column_names)))
    data = read_data(Table(cells, column_names, row_names, absent="missing"), "frame")
    data = data.densified("from_long") if dense else data
    kinds = row_kind, column_kind
    return Table(data.values, column_names, row_names, absent="missing", kinds=kinds)


def _codes(labels: Any, name: str) -> tuple[Any, tuple[str, ...], str]:
    native = labels.to_native()
    if labels.null_count() or (labels.dtype.is_float() and labels.is_nan().any()):
        raise InputError(f"Column {name!r} of frame has missing labels. Drop those lines.")
    ordered = labels.dtype not in (nw.String, nw.Categorical, nw.Object)
    if hasattr(native, "factorize"):
        # Periods and intervals are pandas' own.
        sortable = ordered or (
            labels.dtype == nw.Object and not any(isinstance(v, str) for v in native)
        )
        codes, names = native.factorize(sort=sortable)
        return codes, tuple(map(str, names)), label_kind(names)
    native = pl.Series(native)
    names = native.unique().sort() if ordered else native.unique(maintain_order=True)
    codes = native.replace_strict(names, pl.Series(np.arange(len(names))))
    return codes.to_numpy(), tuple(map(str, names)), label_kind(names)
