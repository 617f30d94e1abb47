"""Users' containers as float64 arrays, without importing the libraries that made them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, Names
from ..runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Table:
    """A dense or sparse matrix with names, accepted wherever data is.

    ``origin`` is the number by which messages call the first row or column: 1 for R.
    ``absent`` says whether a sparse matrix's absent entries are "zero" or "missing", if known.
    ``kinds`` says what the row and column names stand for: text, integer, number, date or time.
    """

    __module__ = "attenpca"

    values: Any
    columns: Names = None
    rows: Names = None
    origin: int = 0
    absent: str | None = None
    kinds: tuple[str, ...] = ("text", "text")

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def column_label(self, index: int) -> str:
        return repr(self.columns[index]) if self.columns else str(index + self.origin)

    def column_labels(self, indices: Sequence[int] | Array) -> str:
        return listed([self.column_label(index) for index in indices[:9]], len(indices))

    def cell_label(self, row: int, column: int) -> str:
        named = f" ({self.rows[row]!r})" if self.rows else ""
        return f"row {row + self.origin}{named}, column {self.column_label(column)}"


def listed(labels: list[str], count: int) -> str:
    return ", ".join(labels[:8]) + (f" and {count - 8} more" if count > 8 else "")


def is_dask(x: Any) -> bool:
    return hasattr(x, "__dask_graph__") and hasattr(x, "to_delayed")


def refuse_dask(x: Any, name: str) -> None:
    if is_dask(x) or is_dask(getattr(x, "data", None) if hasattr(x, "coords") else None):
        raise InputError(
            f"{name} is a Dask collection, which is never gathered unasked. fit_projector, "
            "bayes_pca and transform take a Dask array or DataFrame as x; for anything else, "
            "call .compute() on it first."
        )


def to_table(x: Any, name: str, wanted: Names = None) -> Table:
    """``x`` as a float64 array or sparse matrix; only the ``wanted`` columns if it has names."""
    if type(x) is np.ndarray and x.dtype.names is None:
        return Table(_from_array(x, name))
    refuse_dask(x, name)
    if isinstance(x, Table):
        return _from_table(x, name, wanted)
    if sparse.issparse(x):
        return Table(_from_sparse(x, name))
    if isinstance(x, Mapping):
        values = _from_array(list(x.values()), name)
        return _from_table(Table(values.T, tuple(x)), name, wanted)
    if getattr(getattr(x, "dtype", None), "names", None):
        chosen = [x.dtype.names[j] for j in _match(x.dtype.names, wanted, name)]
        return _from_columns([x[column] for column in chosen], tuple(chosen), None, name)
    if hasattr(x, "coords") and hasattr(x, "to_pandas") and x.ndim in (1, 2):
        x = x.to_pandas()
    if any(hasattr(type(x), trait) for trait in ("columns", "iloc")):
        return _from_frame(x, name, wanted)
    return Table(_from_array(series_items(x), name))


def by_row_names(basis: Table, columns: Names, name: str) -> Any:
    """A basis with a row for each column of some data: in their order, where both have names."""
    if basis.values.ndim == 1 or basis.shape[0] == 1 < basis.shape[1]:
        basis = Table(basis.values.reshape(-1, 1), rows=basis.columns)
    if basis.rows is None or columns is None:
        return basis.values
    return basis.values[_match(basis.rows, columns, name)]


def column_names(x: Any) -> Names:
    """Without reading the values."""
    names: Any
    if isinstance(x, Table):
        names = x.columns
    elif hasattr(x, "iloc"):
        names = x.columns if x.ndim == 2 else x.index
    elif hasattr(x, "coords") and hasattr(x, "to_pandas"):
        names = x.indexes.get(x.dims[-1])
    else:
        names = getattr(x, "column_names", None) or getattr(x, "columns", None)
        names = names or (
            x if isinstance(x, Mapping) else getattr(getattr(x, "dtype", None), "names", None)
        )
    return None if names is None else tuple(map(str, names))


def series_items(x: Any) -> Any:
    """A Polars series as a list, where NumPy has no type for it."""
    return x.to_list() if "Int128" in str(getattr(x, "dtype", "")) else x


def _from_frame(x: Any, name: str, wanted: Names) -> Table:
    from .frames import index_names, is_frame, read_frame

    if not is_frame(x):
        # A pandas series is one row, which its index names.
        values = x.to_numpy(dtype=object) if not isinstance(x.dtype, np.dtype) else x.to_numpy()
        row = Table(_from_array(values, name), index_names(x.index))
        return _from_table(_with_numbered_columns(row, wanted), name, wanted)
    frame = read_frame(x, name)
    labelled = _with_numbered_columns(Table(frame.frame, frame.columns), wanted)
    columns, chosen = labelled.columns, list(range(frame.frame.shape[1]))
    if columns is not None and wanted is not None:
        columns, chosen = wanted, _match(columns, wanted, name)
    values = frame.numbers(
        chosen, lambda index, kind: _not_numeric(name, labelled.column_label(index), kind)
    )
    if values is None:
        items = [np.array(frame.series(index).to_list(), dtype=object) for index in chosen]
        values = _from_columns(items, columns, frame.rows, name).values
    return Table(values, columns, frame.rows, kinds=frame.kinds)


def _with_numbered_columns(table: Table, wanted: Names) -> Table:
    """pandas' default labels name nothing, unless the fitted columns were numbers too."""
    if table.columns is None and wanted and all(column.isdigit() for column in wanted):
        return replace(table, columns=numbered(table.values.shape[-1]))
    return table


def numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _match(columns: tuple[str, ...], wanted: Names, name: str) -> list[int]:
    if wanted is None or columns == wanted:
        return list(range(len(columns)))
    counts, needed = Counter(columns), Counter(wanted)
    repeated = [repr(column) for column in needed if max(counts[column], needed[column]) > 1]
    if repeated:
        raise InputError(
            f"The columns of {name} are matched by name, but {listed(repeated, len(repeated))} "
            "is repeated. Make the names unique."
        )
    absent = [repr(column) for column in wanted if column not in counts]
    if absent:
        raise InputError(
            f"{name} lacks the fitted column {listed(absent, len(absent))}. "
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


def _from_sparse(x: Any, name: str) -> Any:
    if x.dtype.kind not in "biuf" or x.ndim != 2:
        raise InputError(f"{name} must be a matrix of real numbers; got {x.ndim}-D {x.dtype}.")
    if x.format in ("bsr", "dia"):
        return x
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
        values, columns = _select_columns(values, columns, wanted, name, table.absent), wanted
    return Table(values, columns, rows, table.origin, table.absent, table.kinds)


def _select_columns(
    values: Any, columns: tuple[str, ...], wanted: tuple[str, ...], name: str, absent: str | None
) -> Any:
    """Where absent cells are missing, so are absent columns, as long as some are present."""
    given = set(columns)
    places = (
        [j for j, column in enumerate(wanted) if column in given] if absent == "missing" else []
    )
    places = places or list(range(len(wanted)))
    chosen = _match(columns, tuple(wanted[j] for j in places), name)
    if not sparse.issparse(values):
        selected = np.full((len(values), len(wanted)), np.nan)
        selected[:, places] = values[:, chosen]
        return selected
    cells, position = without_padding(values, name, absent).tocoo(), np.full(values.shape[1], -1)
    position[chosen] = places
    kept = position[cells.col] >= 0
    return sparse.coo_array(
        (cells.data[kept], (cells.row[kept], position[cells.col[kept]])),
        shape=(values.shape[0], len(wanted)),
    )


def without_padding(values: Any, name: str, absent: str | None) -> Any:
    """Blocks and diagonals are stored whole, so their zeros may or may not have been observed."""
    if values.format not in ("bsr", "dia"):
        return values
    cells = values.tocoo()
    if absent != "zero" and np.count_nonzero(cells.data) < values.nnz:
        raise InputError(
            f"{name} is in {values.format.upper()} format, which pads its entries with zeros that "
            "cannot be told from observed ones. Build it as COO, CSR or CSC."
        )
    return _from_sparse(cells, name)
