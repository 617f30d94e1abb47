"""The input layer: data and covariances are checked here, once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, slices
from ..runtime.errors import InputError
from ..runtime.threads import sum_blocks
from .containers import Names, Table, to_table


@dataclass(frozen=True, eq=False)
class Data(Table):
    """Checked data: float64 with NaN where missing, or sorted CSR with only observed cells stored.

    ``sums`` holds the column sums when the data is dense and no cell is missing.
    """

    sums: Array | None = None

    @property
    def complete(self) -> bool:
        return self.sums is not None

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def take(self, rows: Array | slice) -> "Data":
        values = self.values[rows]
        sums = None if self.is_sparse else _finite_sums(values)
        return replace(self, values=values, rows=None, sums=sums)


def read_data(x: Any, name: str = "x") -> Data:
    """Data to fit."""
    return x if isinstance(x, Data) else _checked(to_table(x, name), name)


def read_new_rows(x: Any, columns: Names, n_columns: int, name: str = "x") -> Data:
    """Rows whose columns must be those of other data: by name where both have names."""
    if isinstance(x, Data) and x.columns == columns and x.shape[1] == n_columns:
        return x
    table = to_table(x, name, columns)
    if table.values.ndim == 1:
        table = replace(table, values=table.values[None])
    data = _checked(table, name)
    if data.shape[1] != n_columns:
        raise InputError(
            f"{name} has {data.shape[1]} columns, but the fitted data has {n_columns}. "
            "Give the same columns in the same order, or name them in both."
        )
    return data


def refuse_sparse(data: Data, function: str) -> None:
    if data.is_sparse:
        raise InputError(
            f"{function} does not take sparse data, which has two readings. If absent entries are "
            "zeros, make the matrix dense first. If they are missing, use bayes_pca or prime_pca."
        )


def _finite_sums(values: Array) -> Array | None:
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
        values = _observed_entries(table, name)
    else:
        # One sum of all cells answers for both NaN and Inf in the usual, complete case.
        sums = _finite_sums(values)
        if sums is None and np.isinf(values).any():
            raise _infinite(table, name, *np.argwhere(np.isinf(values))[0])
    return Data(values, table.columns, table.rows, table.origin, sums)


def _infinite(table: Table, name: str, row: int, column: int) -> InputError:
    return InputError(
        f"{name} is infinite at {table.cell_label(row, column)}. Inf is not read as missing: "
        "correct the value, or mark it as missing."
    )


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
