"""From a fitted basis to a ``Fit``: axes, signs, scores and variances, in the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..foundations.arrays import Array, slices, squared_norms
from ..foundations.errors import warn
from ..foundations.fit import CellModel, Fit
from ..foundations.prepared import Prepared, out_of_range
from ..foundations.subspace import principal_axes, standard_signs
from .conditional import Models, expectation


def assemble(
    prepared: Prepared,
    basis: Array,
    *,
    model: Models | None = None,
    noise: float | None = None,
    diagonal: Array | None = None,
    aligned: bool = False,
    keep_center: bool = False,
    **fields: Any,
) -> Fit:
    """``model`` is needed where cells are missing, and ``fields`` go to the fit.

    ``diagonal`` saves a pass if the column variances are known, and ``aligned`` says that the basis
    already diagonalises the covariance. The centre moves to the mean of the filled rows unless
    ``keep_center``.
    """
    (n, p), unit = prepared.shape, prepared.unit
    shift = np.zeros(p)
    if prepared.complete:
        basis, scores, variances, row_loss = _complete_axes(prepared, basis, aligned)
        if diagonal is None:
            blocks = (prepared.standardize(prepared.entries[rows]) for rows in slices(n, p))
            diagonal = np.sum([squared_norms(block.T) for block in blocks], axis=0) / (n - 1)
    else:
        assert model is not None
        expected = expectation(prepared.cells, model, basis, prepared.centered)
        axes, variances = principal_axes(basis, expected.projected)
        axes *= standard_signs(axes)[:, None]
        shift = shift if keep_center else expected.mean
        scores = (expected.scores - basis @ shift) @ (basis @ axes.T)
        basis, diagonal = axes, expected.diagonal
        factors = np.vstack([scores.T, np.ones(n)])
        row_loss = prepared.cells.row_errors(factors, np.vstack([basis, shift]))

    total, rank = float(diagonal.sum()), len(basis)
    if not 1e-307 < total * unit * unit < np.inf:
        raise out_of_range()
    if noise is None:
        outside = max(total - variances.sum(), 0) / (p - rank) if rank < p else 0.0
        noise = float(outside if model is None else model.noise[0])
    if unit != 1:
        scores *= unit
    return Fit(
        loadings=_on_all_columns(prepared, basis),
        scores=_on_all_rows(prepared, scores),
        row_loss=_on_all_rows(prepared, row_loss * unit * unit),
        variances=variances * unit * unit,
        column_variances=_on_all_columns(prepared, diagonal * unit * unit),
        center=prepared.center + _on_all_columns(prepared, shift * unit) * prepared.scale,
        scale=prepared.scale,
        noise_variance=noise * unit * unit,
        columns=prepared.data.columns,
        rows=prepared.data.rows,
        model=None if model is None else _cell_model(prepared, model, shift),
        **fields,
    )


def with_rank_note(fit: Fit) -> Fit:
    spanned = np.count_nonzero(fit.variances > 1e-28 * fit.total_variance)
    if spanned == fit.rank:
        return fit
    return noted(fit, f"The data spans only {spanned} directions: later loadings are arbitrary.")


def noted(fit: Fit, note: str) -> Fit:
    """Warn now, and keep the note with the fit."""
    warn(note)
    return replace(fit, notes=(*fit.notes, note))


def _complete_axes(prepared: Prepared, basis: Array, aligned: bool) -> tuple[Array, ...]:
    """The principal axes within the basis, their scores and variances, and each row's loss."""
    basis = basis * standard_signs(basis)[:, None]
    scores, squares = prepared.project(basis)
    if not aligned:
        axes, variances = principal_axes(basis, scores.T @ scores)
        if variances[-1] < 1e-6 * variances[0]:
            # Squaring would lose the small axes.
            axes = np.linalg.svd(scores, full_matrices=False)[2] @ basis
        axes *= standard_signs(axes)[:, None]
        basis, scores = axes, ((axes @ basis.T) @ scores.T).T
    variances = np.minimum.accumulate(squared_norms(scores.T)) / (len(scores) - 1)
    return basis, scores, variances, np.maximum(squares - squared_norms(scores), 0)


def _on_all_columns(prepared: Prepared, values: Array) -> Array:
    """Transposed so that columns come first, with zeros for the constant ones."""
    spread = np.zeros((prepared.data.shape[1], *values.shape[:-1]))
    spread[prepared.live] = values.T
    return spread


def _on_all_rows(prepared: Prepared, scores: Array) -> Array:
    if isinstance(prepared.kept, slice):
        return scores
    spread = np.full((prepared.data.shape[0], *scores.shape[1:]), np.nan)
    spread[prepared.kept] = scores
    return spread


def _cell_model(prepared: Prepared, model: Models, shift: Array) -> CellModel:
    unit = prepared.unit
    return CellModel(
        mean=_on_all_columns(prepared, (model.a[-1, 0] - shift) * unit),
        weights=_on_all_columns(prepared, model.a[:-1, 0] * unit),
        uncertainty=_on_all_columns(prepared, model.uncertainty[:, 0] * unit * unit),
        noise=float(model.noise[0]) * unit * unit,
        column_noise=_on_all_columns(prepared, model.column_noise[0] * unit * unit),
    )
