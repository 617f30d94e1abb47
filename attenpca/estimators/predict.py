"""Using a fit on rows: scores, reconstructions, losses and predicted cells."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..foundations.arrays import Array, slices, squared_norms
from ..foundations.cells import Block, Cells, observed_entries, rescaled, to_cells, with_nan
from ..foundations.convert import to_table
from ..foundations.data import Data, read_new_rows
from ..foundations.errors import InputError
from ..foundations.fit import Fit, check_fit
from ..foundations.options import check_indices
from ..foundations.subspace import distance
from ..foundations.threads import one_blas_thread
from .conditional import Models, from_cell_model, point_models, project_filled
from .held_out import signal_and_noise

MAX_DENSE_CELLS = 250_000_000


@one_blas_thread()
def transform(fit: Fit, x: Any) -> Array:
    """Scores of the rows of ``x``, n × k.

    Missing cells are first filled with their conditional mean under the fit, so sparse rows get
    shrunken scores. A row with nothing observed gets NaN. Columns are matched by name where both
    sides have names, and a vector is one row.
    """
    return _scores(fit, read_for(fit, x))


@one_blas_thread()
def reconstruct(fit: Fit, x: Any) -> Array:
    """The rows of ``x`` projected on the subspace, in the data's units; the centre if empty."""
    data = read_for(fit, x)
    refuse_dense_result(data, "reconstruct")
    return from_scores(fit, _scores(fit, data))


def residuals(fit: Fit, x: Any) -> Array:
    """The rows less their reconstruction; NaN where missing."""
    data = read_for(fit, x)
    rows = reconstruct(fit, data)
    return np.subtract(with_nan(data.values), rows, out=rows)


def from_scores(fit: Fit, scores: Array) -> Array:
    rows = np.nan_to_num(scores) @ (fit.loadings.T * fit.scale)
    rows += fit.center
    return rows


@one_blas_thread()
def reconstruction_loss(fit: Fit, x: Any) -> Array:
    """Each row's squared error on its observed cells, in the fit's scaled units; NaN if empty."""
    data = read_for(fit, x)
    losses, basis = np.empty(data.shape[0]), fit.loadings.T
    if data.complete:
        for rows, z in _complete_blocks(fit, data):
            z -= (z @ basis.T) @ basis
            losses[rows] = squared_norms(z)
        return losses
    for block, scores in _incomplete_blocks(fit, data):
        squares = block.residuals(scores, basis).row_squares() * unit_of(fit) ** 2
        losses[block.rows] = np.where(block.counts > 0, squares, np.nan)
    return losses


@one_blas_thread()
def predict_cells(fit: Fit, x: Any, rows: Any, columns: Any) -> Array:
    """Predictions for the cells (``rows[i]``, ``columns[i]``), from the observed cells of ``x``.

    Nothing n × p is built. Indices count from 0, and columns are in the fit's order. A missing
    cell gets what ``impute`` would give it; an observed one gets the model's value, not its own.
    """
    data = read_for(fit, x)
    rows = check_indices(rows, "rows", data.shape[0], data.origin)
    columns = check_indices(columns, "columns", data.shape[1], data.origin)
    if len(rows) != len(columns):
        raise InputError(
            f"rows and columns are paired, so they must have one length; got {len(rows)} and "
            f"{len(columns)}."
        )
    needed, position = np.unique(rows, return_inverse=True)
    model = model_of(fit)
    factors = np.empty((len(needed), model.rank + 1))
    for block in cells_for(fit, data.take(needed)).blocks:
        factors[block.rows] = conditional_factors(model, block).T
    a, values = np.ascontiguousarray(model.a[:, 0].T), np.empty(len(rows))
    for part in slices(len(rows), len(a[0])):
        values[part] = np.einsum("ik,ik->i", factors[position[part]], a[columns[part]])
    return fit.center[columns] + values * unit_of(fit) * fit.scale[columns]


def sin_theta(a: Any, b: Any) -> float:
    """The Frobenius sin Θ distance between two subspaces, given as fits or p × k bases.

    The bases need not be orthonormal. The distance runs from 0 to √k.
    """
    first, second = _basis(a, "a"), _basis(b, "b")
    if first.shape != second.shape:
        raise InputError(
            f"a and b must have one shape, p × k; got {first.T.shape} and {second.T.shape}."
        )
    if isinstance(a, Fit) and isinstance(b, Fit) and a.columns and b.columns:
        named = replace(to_table(second, "b"), columns=b.columns)
        second = to_table(named, "b", a.columns).values
    return float(distance(first, second))


def _basis(given: Any, name: str) -> Array:
    if isinstance(given, Fit):
        return given.loadings.T
    values = to_table(given, name).values
    values = values[:, None] if values.ndim == 1 else values
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.size:
        sizes = np.abs(values).max(axis=0)
        if np.isfinite(sizes).all() and sizes.all() and len(sizes) <= len(values):
            vectors, singular, _ = np.linalg.svd(values / sizes, full_matrices=False)
            if singular[-1] > 1e-12 * singular[0]:
                return vectors.T
    raise InputError(
        f"{name} must be a fit, or a finite p × k matrix whose columns are linearly independent; "
        f"got shape {values.shape}."
    )


def read_for(fit: Fit, x: Any) -> Data:
    return read_new_rows(x, check_fit(fit).columns, len(fit.center))


def refuse_dense_result(data: Data, function: str, copies: int = 1) -> None:
    cells = copies * data.shape[0] * data.shape[1]
    if cells > MAX_DENSE_CELLS and (data.is_sparse or copies > 1):
        raise InputError(
            f"{function} would return {cells:,} cells; the limit is {MAX_DENSE_CELLS:,}. "
            "Use predict_cells for the cells that you need, or pass fewer rows."
        )


def unit_of(fit: Fit) -> float:
    """The size of a typical scaled cell; models work in this unit to keep squares in range."""
    return float(np.sqrt(fit.total_variance / len(fit.center)))


def cells_for(fit: Fit, data: Data) -> Cells:
    return to_cells(rescaled(observed_entries(data.values), fit.center, fit.scale * unit_of(fit)))


def model_of(fit: Fit) -> Models:
    unit = unit_of(fit)
    if fit.model is not None:
        return from_cell_model(fit.model, unit)
    columns = fit.column_variances / unit**2
    signal, noise = signal_and_noise(fit.variances / unit**2, columns[columns > 0])
    weights = fit.loadings.T * np.sqrt(signal)[:, None]
    model = point_models(np.vstack([weights, np.zeros(len(columns))])[:, None], noise)
    return replace(model, column_noise=np.maximum(columns - squared_norms(weights.T), 0)[None])


def conditional_factors(model: Models, block: Block) -> Array:
    """The mean of (z, 1) for each row; zero for an empty row, which so predicts the centre."""
    return model.posterior(block)[0][:, 0] * (block.counts > 0)


def _complete_blocks(fit: Fit, data: Data) -> Iterator[tuple[slice, Array]]:
    scaled = (fit.scale != 1).any()
    for rows in slices(data.shape[0], 1, max(2**16 // data.shape[1], 16)):
        z = data.values[rows] - fit.center
        yield rows, np.divide(z, fit.scale, out=z) if scaled else z


def _incomplete_blocks(fit: Fit, data: Data) -> Iterator[tuple[Block, Array]]:
    model = model_of(fit)
    for block in cells_for(fit, data).blocks:
        factors = conditional_factors(model, block)
        yield block, project_filled(block, factors, model.a[:, 0], fit.loadings.T)[0]


def _scores(fit: Fit, data: Data) -> Array:
    scores = np.empty((data.shape[0], fit.rank))
    if data.complete:
        for rows, z in _complete_blocks(fit, data):
            np.matmul(z, fit.loadings, out=scores[rows])
    else:
        for block, filled in _incomplete_blocks(fit, data):
            scores[block.rows] = np.where(block.counts > 0, filled * unit_of(fit), np.nan).T
    return scores


def is_fitted_data(fit: Fit, data: Data) -> bool:
    """Whether these rows give the fit's own scores and, if complete, its column variances."""
    if data.shape[0] != len(fit.scores):
        return False
    unit = unit_of(fit)
    if not np.allclose(_scores(fit, data) / unit, fit.scores / unit, 1e-7, 1e-5, equal_nan=True):
        return False
    if not data.complete:
        return True
    squares = sum(squared_norms(z.T / unit) for _, z in _complete_blocks(fit, data))
    return np.allclose(squares / (data.shape[0] - 1), fit.column_variances / unit**2, 1e-6, 1e-9)
