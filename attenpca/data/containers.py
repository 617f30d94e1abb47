"""Users' containers as float64 arrays, without importing the libraries that made them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array
from ..runtime.errors import InputError

Names = tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class Table:
    """A dense or sparse matrix with names, accepted wherever data is.

    ``origin`` is the number by which messages call the first row or column: 1 for R.
    """

    __module__ = "attenpca"

    values: Any
    columns: Names = None
    rows: Names = None
    origin: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def column_label(self, index: int) -> str:
        return repr(self.columns[index]) if self.columns else str(index + self.origin)

    def column_labels(self, indices: Sequence[int] | Array) -> str:
        return _listed([self.column_label(index) for index in indices[:9]], len(indices))

    def cell_label(self, row: int, column: int) -> str:
        named = f" ({self.rows[row]!r})" if self.rows else ""
        return f"row {row + self.origin}{named}, column {self.column_label(column)}"


def _listed(labels: list[str], count: int) -> str:
    return ", ".join(labels[:8]) + (f" and {count - 8} more" if count > 8 else "")


def to_table(x: Any, name: str, wanted: Names = None) -> Table:
    """``x`` as a float64 array or COO/CSR matrix; only the ``wanted`` columns if it has names."""
    library = type(x).__module__.partition(".")[0]
    if type(x) is np.ndarray and x.dtype.names is None:
        return Table(_from_array(x, name))
    if isinstance(x, Table):
        return _from_table(x, name, wanted)
    if sparse.issparse(x):
        return Table(_from_sparse(x, name))
    if library == "polars" and hasattr(x, "collect"):
        raise InputError(f"{name} is a lazy frame. Call .collect() on it first.")
    if library == "polars" and hasattr(x, "columns"):
        return _from_polars(x, name, wanted)
    if hasattr(x, "iloc"):
        return _from_pandas(x if x.ndim == 2 else x.to_frame().T, name, wanted)
    if getattr(getattr(x, "dtype", None), "names", None):
        chosen = [x.dtype.names[j] for j in _match(x.dtype.names, wanted, name)]
        return _from_columns([x[column] for column in chosen], tuple(chosen), None, name)
    return Table(_from_array(x, name))


def _match(columns: tuple[str, ...], wanted: Names, name: str) -> list[int]:
    if wanted is None or columns == wanted:
        return list(range(len(columns)))
    counts, needed = Counter(columns), Counter(wanted)
    repeated = [repr(column) for column in needed if max(counts[column], needed[column]) > 1]
    if repeated:
        raise InputError(
            f"The columns of {name} are matched by name, but {_listed(repeated, len(repeated))} "
            "is repeated. Make the names unique."
        )
    absent = [repr(column) for column in wanted if column not in counts]
    if absent:
        raise InputError(
            f"{name} lacks the fitted column {_listed(absent, len(absent))}. "
            "Add it, with missing values if it was not measured."
        )
    position = {column: index for index, column in enumerate(columns)}
    return [position[column] for column in wanted]


def _not_numeric(name: str, column: str, kind: Any) -> InputError:
    return InputError(
        f"Column {column} of {name} is not numeric: it holds {kind}. "
        "Leave it out (drop it, or select the numeric columns), or code it as numbers."
    )


def _from_array(x: Any, name: str, column: str | None = None) -> Array:
    if isinstance(x, list | tuple) and any(np.ma.isMaskedArray(row) for row in x):
        x = np.ma.array(x)
    try:
        values = np.asarray(x)
        if values.dtype.kind in "US" and not isinstance(x, np.ndarray):
            values = np.asarray(x, dtype=object)
    except ValueError as error:
        raise InputError(f"The rows of {name} must all have the same length.") from error
    if np.ma.is_masked(x) and values.dtype.kind in "biufO":
        values = np.where(np.ma.getmaskarray(x), np.nan, values)
    if values.dtype.kind == "O" and values.ndim:
        values = _from_objects(values, name, column)
    if values.dtype.kind not in "biuf":
        if column:
            raise _not_numeric(name, column, values.dtype)
        kind = values.dtype if values.ndim else type(x).__name__
        raise InputError(f"{name} must be a table of real numbers; got {kind}.")
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64, copy=False)


def _from_objects(values: Array, name: str, column: str | None) -> Array:
    numbers = np.full(values.shape, np.nan)
    for index, item in np.ndenumerate(values):
        if isinstance(item, Real | Decimal | np.bool_):
            numbers[index] = float(item)
        elif item is not None and type(item).__name__ not in ("NAType", "MaskedConstant"):
            raise _not_numeric(name, column or str(index[-1]), f"{item!r:.40}")
    return numbers


def _from_columns(series: list[Any], columns: Names, rows: Names, name: str) -> Table:
    table = Table(
        np.empty((len(series[0]) if series else 0, len(series)), order="F"), columns, rows
    )
    for index, values in enumerate(series):
        table.values[:, index] = _from_array(values, name, table.column_label(index))
    return table


def _from_polars(frame: Any, name: str, wanted: Names) -> Table:
    available = frame.get_columns()
    series = [available[index] for index in _match(tuple(frame.columns), wanted, name)]
    for column in series:
        if not (column.dtype.is_numeric() or str(column.dtype) in ("Boolean", "Null")):
            raise _not_numeric(name, repr(column.name), column.dtype)
    columns = tuple(column.name for column in series)
    return _from_columns([column.cast(float).to_numpy() for column in series], columns, None, name)


def _pandas_names(index: Any) -> Names:
    """None for the default 0, 1, 2, ..., which names nothing."""
    if index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index))):
        return None
    return tuple(map(str, index))


def _from_pandas(frame: Any, name: str, wanted: Names) -> Table:
    columns, rows = _pandas_names(frame.columns), _pandas_names(frame.index)
    if columns is None and wanted and all(column.isdigit() for column in wanted):
        columns = tuple(map(str, frame.columns))
    if columns is not None and wanted is not None:
        frame, columns = frame.iloc[:, _match(columns, wanted, name)], wanted
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return Table(frame.to_numpy(dtype=np.float64, na_value=np.nan), columns, rows)
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufO" or dtype.name == "category":
            raise _not_numeric(name, Table(None, columns).column_label(index), dtype)
    series = [column.to_numpy(dtype=object) for _, column in frame.items()]
    return _from_columns(series, columns, rows, name)


def _from_sparse(x: Any, name: str) -> Any:
    if x.dtype.kind not in "biuf" or x.ndim != 2:
        raise InputError(f"{name} must be a matrix of real numbers; got {x.ndim}-D {x.dtype}.")
    # Built from the parts, because astype and most conversions add up repeated cells.
    if x.format == "csr":
        values = x.data.astype(np.float64, copy=False)
        return sparse.csr_array((values, x.indices, x.indptr), shape=x.shape)
    x = x.tocoo()
    return sparse.coo_array((x.data.astype(np.float64, copy=False), (x.row, x.col)), shape=x.shape)


def _from_table(table: Table, name: str, wanted: Names) -> Table:
    values = to_table(table.values, name).values
    columns = None if table.columns is None else tuple(map(str, table.columns))
    rows = None if table.rows is None else tuple(map(str, table.rows))
    if values.ndim == 1 and columns is not None:
        values = values[None]
    for names, count, kind in zip((rows, columns), values.shape, ("row", "column"), strict=False):
        if names is not None and len(names) != count:
            raise InputError(f"{name} has {count} {kind}s but {len(names)} {kind} names.")
    if columns is not None and wanted is not None and columns != wanted:
        chosen = _match(columns, wanted, name)
        values, columns = _select_columns(values, chosen), wanted
    return Table(values, columns, rows, table.origin)


def _select_columns(values: Any, chosen: list[int]) -> Any:
    if not sparse.issparse(values):
        return values[:, chosen]
    cells, position = values.tocoo(), np.full(values.shape[1], -1)
    position[chosen] = np.arange(len(chosen))
    kept = position[cells.col] >= 0
    return sparse.coo_array(
        (cells.data[kept], (cells.row[kept], position[cells.col[kept]])),
        shape=(values.shape[0], len(chosen)),
    )
