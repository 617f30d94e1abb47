"""Using a fit on rows: scores, reconstructions, losses and predicted cells."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.cells import Block, Cells, observed_entries, rescaled, to_cells, with_nan
from ..data.checked import MAX_DENSE_CELLS, Data, read_new_rows
from ..data.containers import Table, by_row_names, column_names, numbered, to_table
from ..data.grids import with_blanks
from ..data.options import check_cells, check_choice
from ..data.rows import Rows
from ..data.streamed import Streamed, is_streamable, stream_of
from ..data.weights import weighting
from ..gaps.factor_prediction import from_components
from ..gaps.family import Predictor, stored_predictor
from ..linalg.subspace import distance
from ..results.fit import Fit, check_fit
from ..results.rotation import Rotation
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..runtime.streams import Stream, each_block
from ..runtime.threads import one_blas_thread


@one_blas_thread()
def transform(fit: Fit | Rotation, x: Any, *, absent: str | None = None) -> Array:
    """Scores of the rows of ``x``, n × k.

    Missing cells are first filled with their conditional mean under the fit, so sparse rows get
    shrunken scores. A row with nothing observed gets NaN. Columns are matched by name where both
    sides have names, and a vector is one row. ``absent`` says whether a sparse matrix's absent
    entries are "zero" or "missing", unless the fit already knows. A Dask array or DataFrame is
    scored block by block, and only the scores come back.
    """
    if isinstance(fit, Rotation):
        return transform(fit.fit, x, absent=absent) @ fit.to_scores
    if is_streamable(x):
        stream, head = stream_of(x, check_fit(fit).columns)
        read_for(fit, head, absent)
        return _streamed_scores(fit, stream, _scores)
    return _scores(fit, read_for(fit, x, absent))


def _streamed_scores(fit: Fit, stream: Stream, function: Callable[[Fit, Data], Array]) -> Array:
    """Each block is read as new rows, by a fit that is light enough to send."""
    light = without_rows(fit)
    parts = stream.map(lambda pair: function(light, read_for(light, pair[1])))
    return np.vstack(parts) if parts else np.empty((0, fit.rank))


@one_blas_thread()
def reconstruct(fit: Fit, x: Any, *, absent: str | None = None) -> Array:
    """The rows of ``x`` projected on the subspace, in the data's units; the centre if empty.

    The columns are the fitted ones, in the order that ``x`` has them.
    """
    data = read_for(fit, x, absent)
    refuse_dense_result(data, "reconstruct")
    return from_scores(fit, _scores(fit, data))[:, callers_order(fit, x)]


def residuals(fit: Fit, x: Any, absent: str | None = None) -> Array:
    """The rows less their reconstruction; NaN where missing."""
    data = read_for(fit, x, absent).densified("residuals")
    rows = reconstruct(fit, data)
    return np.subtract(with_nan(data.values), rows, out=rows)[:, callers_order(fit, x)]


def callers_order(fit: Fit, x: Any) -> Any:
    """Puts the fit's columns in the order that ``x`` has them, if it names them all."""
    given, fitted = column_names(x), fit.columns or numbered(len(fit.center))
    if given is None or given == fitted:
        return slice(None)
    position = {name: index for index, name in enumerate(fitted)}
    order = [position[name] for name in given if name in position]
    return order if len(order) == len(fitted) else slice(None)


def blanked(fit: Fit, rows: Array) -> Array:
    if fit.blank is not None:
        rows[..., fit.blank] = np.nan
    return rows


def from_scores(fit: Fit, scores: Array) -> Array:
    rows = np.nan_to_num(scores) @ (fit.loadings.T * fit.scale)
    rows += fit.center
    return blanked(fit, rows)


@one_blas_thread()
def reconstruction_loss(fit: Fit, x: Any, *, absent: str | None = None) -> Array:
    """Each row's squared error on its observed cells, in the fit's scaled units; NaN if empty."""
    data = read_for(fit, x, absent)
    if data.complete:
        return _rows(fit, data).losses(fit.loadings.T)
    return scores_and_losses(fit, data)[1]


@one_blas_thread()
def predict_cells(
    fit: Fit, x: Any, rows: Any, columns: Any, *, by: str | None = None, absent: str | None = None
) -> Array:
    """Predictions for the cells (``rows[i]``, ``columns[i]``), from the observed cells of ``x``.

    Nothing n × p is built. A missing cell gets what ``impute`` would give it; an observed one gets
    the model's value, not its own.

    Text is a label. Numbers are positions from 0, with columns in the fit's order, unless ``by`` is
    "label"; where the labels are numbers too, say which you mean with "label" or "position".
    """
    data = read_for(fit, x, absent)
    by = None if by is None else check_choice(by, "by", ("label", "position"))
    rows = check_cells(rows, "rows", data.rows, data.shape[0], data.origin, by)
    columns = check_cells(columns, "columns", fit.columns, data.shape[1], data.origin, by)
    if len(rows) != len(columns):
        raise InputError(
            f"rows and columns are paired, so they must have one length; got {len(rows)} and "
            f"{len(columns)}."
        )
    needed, position = np.unique(rows, return_inverse=True)
    predictor, values = predictor_for(fit), np.empty(len(rows))
    order = np.argsort(position)
    for block in cells_for(fit, data.take(needed).with_dense_zeros("predict_cells")).blocks:
        own = order[slice(*np.searchsorted(position[order], [block.rows.start, block.rows.stop]))]
        local = position[own] - block.rows.start
        values[own] = predictor.predict(block, local, columns[own]) * (block.counts[local] > 0)
    return blanked(fit, fit.center.copy())[columns] + values * to_data_units(fit)[columns]


def sin_theta(a: Any, b: Any) -> float:
    """The Frobenius sin Θ distance between two subspaces, given as fits or p × k bases.

    The bases need not be orthonormal. The distance runs from 0 to √k.
    """
    given = [
        Table(each.loadings, rows=each.columns) if isinstance(each, Fit) else to_table(each, name)
        for each, name in ((a, "a"), (b, "b"))
    ]
    names = (
        given[0].rows if given[0].values.ndim == 2 and given[0].shape[0] > 1 else given[0].columns
    )
    first, second = (
        _basis(by_row_names(each, names if each is given[1] else None, name), name)
        for each, name in zip(given, "ab", strict=True)
    )
    if first.shape != second.shape:
        raise InputError(
            f"a and b must have one shape, p × k; got {first.T.shape} and {second.T.shape}."
        )
    return float(distance(first, second))


def _basis(values: Any, name: str) -> Array:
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


def read_for(fit: Fit, x: Any, absent: str | None = None) -> Data:
    data = read_new_rows(x, check_fit(fit).columns, len(fit.center), "x", absent, fit.absent)
    return data if fit.blank is None or data.blank is fit.blank else with_blanks(data, fit.blank)


def read_fitted(fit: Fit, x: Any, absent: str | None) -> Data:
    data = read_for(fit, x, absent)
    if not is_fitted_data(fit, data):
        raise InputError(
            "x is not the data that this fit was made from. Pass the same rows, in the same order, "
            "or fit x first."
        )
    return data


def refuse_dense_result(data: Data, function: str, copies: int = 1) -> None:
    cells = copies * data.shape[0] * data.shape[1]
    if cells > MAX_DENSE_CELLS and (data.is_sparse or copies > 1):
        raise InputError(
            f"{function} would return {cells:,} cells; the limit is {MAX_DENSE_CELLS:,}. "
            "Use predict_cells for the cells that you need, or pass fewer rows."
        )


def units_of(fit: Fit) -> Array:
    """Each column's scaled spread, in which its model works; a constant's is the largest."""
    return np.sqrt(
        np.where(fit.column_variances > 0, fit.column_variances, fit.column_variances.max())
    )


def to_data_units(fit: Fit) -> Array:
    """The factor from a predicted cell to its deviation from the centre: zero if it is constant."""
    return fit.scale * np.sqrt(fit.column_variances)


def cells_for(fit: Fit, data: Data) -> Cells:
    return to_cells(rescaled(observed_entries(data.values), fit.center, fit.scale * units_of(fit)))


def predictor_for(fit: Fit) -> Predictor:
    if fit.model is not None:
        return stored_predictor(fit.model, units_of(fit))
    weights = fit.loadings.T * np.sqrt(fit.variances)[:, None] / units_of(fit)
    return from_components(weights, fit.column_variances > 0, effective_rows(fit), is_centered(fit))


def without_rows(fit: Fit) -> Fit:
    """A fit that predicts the same, and holds nothing about any one of the fitted rows."""
    p, further = len(fit.center), fit.further_variances
    model = fit.model or predictor_for(fit).stored(np.zeros(p), units_of(fit), slice(None), p)
    labels = (
        {"groups": None, "folds": 5} if np.ndim(fit.settings.get("folds", 5)) else {"groups": None}
    )
    return replace(
        fit,
        scores=fit.scores[:0].copy(),
        row_loss=np.zeros(0),
        rows=None,
        weights=None,
        model=model,
        outside=further,
        settings=fit.settings | (labels if "groups" in fit.settings else {}),
        history=fit.history and replace(fit.history, rows_used=np.zeros(0, dtype=bool)),
    )


def is_centered(fit: Fit) -> bool:
    return fit.settings["center"] is True


def fitted_weights(fit: Fit) -> Array:
    """Each fitted row's weight, which is zero if it is empty. They add up to the effective rows."""
    present = 1.0 * ~np.isnan(fit.row_loss)
    return weighting(present, None if fit.weights is None else fit.weights / fit.weights.max())


def effective_rows(fit: Fit) -> float:
    return float(fitted_weights(fit).sum())


def _rows(fit: Fit, data: Data) -> Rows:
    return Rows(data.values, fit.center, fit.scale if (fit.scale != 1).any() else None, slice(None))


def project_cells(
    predictor: Predictor, cells: Cells, basis: Array, factor: Array, offset: Array
) -> tuple[Array, Array]:
    """Scores of the filled rows ``offset + factor · cell``, and their losses where observed."""
    vectors = np.vstack([basis, -offset]) / factor

    def of_block(block: Block) -> tuple[Array, Array]:
        scores = predictor.scores(block, basis * factor) + (basis @ offset)[:, None]
        residuals = block.residuals(np.vstack([scores, np.ones(scores.shape[1])]), vectors)
        return scores.T, residuals.squares().by_row(factor**2)

    scores, losses = zip(*each_block(of_block, cells.blocks), strict=True)
    return np.vstack(scores), np.concatenate(losses)


def scores_and_losses(fit: Fit, data: Data) -> tuple[Array, Array]:
    if isinstance(data.values, Streamed):
        both = _streamed_scores(
            fit, data.values.blocks, lambda *given: np.column_stack(scores_and_losses(*given))
        )
        return both[:, :-1], both[:, -1]
    if data.complete:
        return _rows(fit, data).project(fit.loadings.T)
    if not data.shape[0]:
        return np.empty((0, fit.rank)), np.empty(0)
    cells, units = cells_for(fit, data), units_of(fit)
    scores, losses = project_cells(predictor_for(fit), cells, fit.loadings.T, units, 0 * units)
    scores[cells.row_counts == 0] = losses[cells.row_counts == 0] = np.nan
    return scores, losses


def _scores(fit: Fit, data: Data) -> Array:
    return (
        _rows(fit, data).scores(fit.loadings.T)
        if data.complete
        else scores_and_losses(fit, data)[0]
    )


def is_fitted_data(fit: Fit, data: Data) -> bool:
    """Whether these rows give the fit's own scores, and their distances from its subspace."""
    if data.shape[0] != len(fit.scores):
        return False
    (scores, losses), size = scores_and_losses(fit, data), fit.total_variance / len(fit.center)
    own = with_nan(fit.scores) / size**0.5
    rounding = 1e-5 + 1e-9 * np.nansum(own**2, axis=1)
    return np.allclose(scores / size**0.5, own, 1e-7, 1e-5, equal_nan=True) and np.allclose(
        losses / size, fit.row_loss / size, 1e-5, rounding, equal_nan=True
    )
