"""The input layer: data and covariances are checked here, once."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, Names, slices
from ..runtime.errors import InputError
from ..runtime.streams import sum_blocks
from .cells import with_nan
from .containers import Table, numbered, to_table, without_padding
from .options import check_choice
from .streamed import Streamed, is_streamable, stream_of, surveyed

READINGS = ("zero", "missing")
NOT_MISSING = "Inf is not read as missing: correct the value, or mark it as missing."
MAX_DENSE_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Data(Table):
    """Checked data: float64 with NaN where missing, held whole or ``Streamed``; or sorted CSR.

    ``sums`` holds the column sums when no cell is missing; a CSR matrix's absent entries are then
    zeros. ``blank`` flags a layout's columns that were never observed, and now hold zeros.
    ``precision`` is the relative rounding of the numbers as they were given.
    """

    sums: Array | None = None
    blank: Array | None = None
    precision: float = 2.0**-52

    @property
    def complete(self) -> bool:
        return self.sums is not None

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.values))

    def take(self, rows: Array | slice, keep_names: bool = False) -> "Data":
        values = self.values[rows]
        if isinstance(values, Streamed):
            sums = None
        elif self.is_sparse:
            sums = values.sum(axis=0) if self.complete else None
        else:
            sums = complete_sums(values)
        return replace(self, values=values, rows=self.rows if keep_names else None, sums=sums)

    def densified(self, job: str = "This job") -> "Data":
        if isinstance(self.values, Streamed):
            return replace(self, values=self.values.toarray())
        if not self.is_sparse:
            return self
        self.refuse_dense(job)
        values = self.values.toarray() if self.complete else with_nan(self.values)
        return replace(self, values=values)

    def refuse_dense(self, job: str) -> None:
        cells = self.shape[0] * self.shape[1]
        if self.is_sparse and cells > MAX_DENSE_CELLS:
            raise InputError(
                f"{job} needs all {cells:,} cells of this sparse data in memory; the limit is "
                f"{MAX_DENSE_CELLS:,}. bayes_pca, transform and predict_cells have no such limit."
            )

    def with_dense_zeros(self, job: str) -> "Data":
        """For work that goes cell by cell, to which a zero is a cell like any other."""
        return self.densified(job) if self.complete else self


def read_data(x: Any, name: str = "x", absent: Any = None, usual: str | None = None) -> Data:
    """Data to fit. Absent sparse entries are read as ``absent`` or x says, or else as ``usual``."""
    if isinstance(x, Data):
        return x
    data = _checked(to_table(_with_reading(x, absent, usual), name), name)
    # Dense data has no absent entries, but its fit may be given sparse rows.
    data = data if absent is None else replace(data, absent=absent)
    return replace(data, precision=2.0**-23) if getattr(x, "dtype", None) == np.float32 else data


def read_in_blocks(x: Any, absent: Any = None, usual: str | None = None) -> Data:
    """As ``read_data``, for the estimators that need no whole copy of large data."""
    if not is_streamable(x):
        return read_data(x, "x", absent, usual)
    absent = None if absent is None else check_choice(absent, "absent", READINGS)
    stream, head = stream_of(x)
    values = surveyed(stream, _checked(head, "x").shape[1])
    survey, kinds = values.survey, list(x.dtypes) if hasattr(x, "columns") else [x.dtype]
    for column in np.flatnonzero(np.isinf(survey.low) | np.isinf(survey.high))[:1]:
        raise InputError(f"x is infinite in column {head.column_label(column)}. {NOT_MISSING}")
    sums = complete_sums(values)
    precision = 2.0**-23 if all(kind == np.float32 for kind in kinds) else 2.0**-52
    return Data(
        values, head.columns, None, 0, absent, ("text", head.kinds[1]), sums, None, precision
    )


def read_new_rows(
    x: Any,
    columns: Names,
    n_columns: int,
    name: str = "x",
    absent: Any = None,
    usual: str | None = None,
) -> Data:
    """Rows whose columns must be those of other data: by name where both have names."""
    if isinstance(x, Data) and x.columns == columns and x.shape[1] == n_columns:
        return x
    table = to_table(_with_reading(x, absent, usual), name, columns)
    if columns is None and table.columns and set(table.columns) == set(numbered(n_columns)):
        # Labels that only count the columns say where each belongs.
        table = to_table(table, name, numbered(n_columns))
    if table.values.ndim == 1:
        table = replace(table, values=table.values[None])
    data = _checked(table, name)
    if data.shape[1] != n_columns:
        raise InputError(
            f"{name} has {data.shape[1]} columns, but the fitted data has {n_columns}. "
            "Give the same columns in the same order, or name them in both."
        )
    return data


def _with_reading(x: Any, absent: Any, usual: str | None) -> Any:
    absent = None if absent is None else check_choice(absent, "absent", READINGS)
    table = Table(x) if sparse.issparse(x) else x
    if not (isinstance(table, Table) and sparse.issparse(table.values)):
        return x
    return replace(table, absent=absent or table.absent or usual)


def complete_sums(values: Array | Streamed) -> Array | None:
    """The columns' sums, if every cell is finite."""
    if isinstance(values, Streamed):
        survey = values.survey
        return survey.means * survey.counts if (survey.counts == values.shape[0]).all() else None
    with np.errstate(all="ignore"):
        if not np.isfinite(values[:2]).all():
            return None
        blocks = list(slices(len(values), 1, max(2**20 // values.shape[1], 64))) or [slice(0)]
        (sums,) = sum_blocks(lambda rows: (_column_sums(values[rows]),), blocks)
    return sums if np.isfinite(sums).all() else None


def _column_sums(block: Array) -> Array:
    with np.errstate(all="ignore"):
        # Unlike @, dot lets other threads run; but it would copy a block that is not contiguous.
        return (np.dot if block.flags.c_contiguous else np.matmul)(np.ones(len(block)), block)


def _checked(table: Table, name: str) -> Data:
    values, sums = table.values, None
    if values.ndim != 2:
        raise InputError(
            f"{name} must have two dimensions, rows by columns; got shape {values.shape}."
        )
    if values.shape[1] == 0:
        raise InputError(f"{name} has no columns.")
    if sparse.issparse(values):
        if table.absent not in READINGS:
            raise InputError(
                f"{name} is sparse, which has two readings. If its absent entries are zeros, give "
                'absent="zero". If they are missing, give absent="missing".'
            )
        table = replace(table, values=without_padding(values, name, table.absent))
        if table.absent == "zero":
            return _with_zeros(table, name)
        values = _observed_entries(table, name)
    else:
        # One sum of all cells answers for both NaN and Inf in the usual, complete case.
        sums = complete_sums(values)
        if sums is None and np.isinf(values).any():
            raise _infinite(table, name, *np.argwhere(np.isinf(values))[0])
    absent = table.absent if sparse.issparse(values) else None
    return Data(values, table.columns, table.rows, table.origin, absent, table.kinds, sums)


def _with_zeros(table: Table, name: str) -> Data:
    """Repeated entries add up, as they do in SciPy."""
    matrix = table.values
    if matrix.format != "csr" or not matrix.has_canonical_format:
        matrix = matrix.tocsr(copy=True)
        matrix.sum_duplicates()
    with np.errstate(all="ignore"):
        sums = matrix.sum(axis=0)
    data = Data(matrix, table.columns, table.rows, table.origin, "zero", table.kinds, sums)
    # Gaps among the zeros need every cell; and a small or crowded table is quicker that way.
    if not np.isfinite(sums).all() or prod(matrix.shape) <= max(2**14, 2 * matrix.nnz):
        return replace(
            _checked(data.densified("Fitting zeros that have gaps"), name), absent="zero"
        )
    return data


def _infinite(table: Table, name: str, row: int, column: int) -> InputError:
    return InputError(f"{name} is infinite at {table.cell_label(row, column)}. {NOT_MISSING}")


def _observed_entries(table: Table, name: str) -> Any:
    given = table.values
    matrix = given
    if given.format != "csr" or not given.has_canonical_format:
        matrix = given.tocsr(copy=True)
        matrix.sum_duplicates()
    if matrix.nnz != given.nnz:
        cells = given.tocoo()
        keys, counts = np.unique(
            cells.row.astype(np.int64) * given.shape[1] + cells.col, return_counts=True
        )
        cell = table.cell_label(*divmod(int(keys[counts > 1][0]), given.shape[1]))
        raise InputError(
            f"{name} gives the cell at {cell} more than once. Keep one value, or average them."
        )
    finite = np.isfinite(matrix.data)
    if finite.all():
        return matrix
    cells = matrix.tocoo()
    for entry in np.flatnonzero(np.isinf(cells.data))[:1]:
        raise _infinite(table, name, cells.row[entry], cells.col[entry])
    return sparse.csr_array(
        (cells.data[finite], (cells.row[finite], cells.col[finite])), shape=matrix.shape
    )


def read_covariance(cov: Any, limit: int | None = None, alternative: str = "") -> Array:
    """A square, finite, symmetric, positive semi-definite matrix of at most ``limit`` columns."""
    table = to_table(cov, "cov")
    matrix = table.values
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(
            f"cov must be a square matrix; got shape {matrix.shape}. Pass a covariance, not data."
        )
    if limit is not None and matrix.shape[0] > limit:
        raise InputError(f"cov has {matrix.shape[0]} columns; the limit is {limit}. {alternative}")
    if sparse.issparse(matrix):
        raise InputError("cov must be dense; got a sparse matrix. Make it dense first.")
    if not np.isfinite(matrix).all():
        cell = table.cell_label(*np.argwhere(~np.isfinite(matrix))[0])
        raise InputError(f"cov must be finite, but is missing or infinite at {cell}.")
    # Judged as correlations, so that a large column cannot hide a fault among small ones.
    spread = np.sqrt(np.abs(np.diag(matrix)))
    spread[spread == 0] = spread.max() or 1.0
    correlation = matrix / spread / spread[:, None]
    rounding = 1e-6 if getattr(cov, "dtype", None) == np.float32 else 1e-10
    skew = np.abs(correlation - correlation.T)
    if skew.max() > 100 * rounding:
        cell = table.cell_label(*divmod(int(skew.argmax()), len(matrix)))
        raise InputError(f"cov must be symmetric, but differs from its transpose at {cell}.")
    try:
        np.linalg.cholesky(correlation + rounding * len(matrix) * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        raise InputError(
            "cov must be positive semi-definite, but has a negative eigenvalue. "
            "Pairwise-complete and rounded covariances often do: compute it from whole rows."
        ) from None
    return matrix / 2 + matrix.T / 2
