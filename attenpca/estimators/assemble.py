"""From a plan to a ``Fit``: axes, signs, scores and variances, in the user's units."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..covariance.expected import ExpectedSample
from ..covariance.sample import Stack
from ..data.standardized import Prepared, out_of_range
from ..gaps.family import best_predictor
from ..gaps.full_prediction import flags_of
from ..linalg.subspace import standard_signs
from ..results.cell_models import FullModel
from ..results.fit import Fit, SearchPath
from ..runtime.arrays import Array, on_all_columns
from ..runtime.errors import ConvergenceWarning, warn
from ..selection.blend import Blend
from ..selection.candidates import Plan
from ..selection.holdout import Holdout, Losses
from ..selection.search import Outcome, search_and_solve
from .predict import project_cells, scores_and_losses

# The covariance of complete data is kept, to predict incomplete new rows, up to this many columns.
MAX_KEPT_COLUMNS = 256


def fit_plan(
    plan: Plan,
    method: str,
    settings: dict[str, Any],
    holdout: Holdout | None = None,
    keep_center: bool = False,
) -> Fit:
    """With gaps the centre moves to the mean of the filled rows, unless ``keep_center``."""
    sample, prepared = plan.sample, plan.sample.prepared
    losses = holdout.losses(plan) if holdout and plan.searches else None
    outcome = search_and_solve(plan, sample.whole, losses)
    stack, unit, variances = outcome.stack, prepared.unit, outcome.variances[0]
    basis = outcome.axes[0] * standard_signs(outcome.axes[0])[:, None]
    diagonal, (rank, p) = stack.covariances.diagonal[0], basis.shape
    total = float(diagonal.sum())
    if not 1e-307 < total * unit * unit < np.inf:
        raise out_of_range()
    everywhere = partial(on_all_columns, live=prepared.live, p=len(prepared.center))
    center, scale = prepared.center, prepared.scale
    fields: dict[str, Any] = {"converged": bool(outcome.converged[0])}
    if isinstance(sample, ExpectedSample):
        shift = np.zeros(p) if keep_center else stack.means[0]
        spread = np.ones(p) if stack.spreads is None else stack.spreads[0]
        center = center + everywhere(shift * unit) * scale
        scale = scale.copy()
        scale[prepared.live] *= spread
        predictor = best_predictor(sample.fitted, sample.observed, sample.weights)
        offset, factor = (sample.offset - shift) / spread, sample.factor / spread
        scores, row_loss = project_cells(predictor, sample.observed.cells, basis, factor, offset)
        fields["model"] = predictor.stored(offset * unit, factor * unit, prepared.live, len(center))
        fields["n_iter"] = int(sample.fitted.n_iter[0])
        if not sample.fitted.converged[0]:
            warn(
                "The model of the cells had not settled. Too many may be missing.",
                ConvergenceWarning,
            )
    else:
        scores, row_loss = prepared.rows.project(basis)
        fields["model"] = _kept_covariance(prepared, stack)
    outside = stack.covariances.outside(basis, scores)
    if unit != 1:
        scores, row_loss = scores * unit, row_loss * unit * unit
    fit = Fit(
        loadings=everywhere(basis).T,
        scores=_on_all_rows(prepared, scores),
        row_loss=_on_all_rows(prepared, row_loss),
        variances=variances * unit * unit,
        column_variances=everywhere(diagonal * unit * unit),
        center=center,
        scale=scale,
        noise_variance=max(total - float(variances.sum()), 0) / (p - rank) * unit * unit
        if rank < p
        else 0.0,
        method=method,
        settings=settings | prepared.settings,
        columns=prepared.data.columns,
        rows=prepared.data.rows,
        kinds=prepared.data.kinds,
        weights=prepared.given_weights,
        absent=prepared.data.absent,
        blank=prepared.data.blank,
        covariances=None
        if outcome.is_pca[0]
        else everywhere(stack.covariances.times(basis[None])[0]).T * unit * unit,
        outside=None if outside is None else outside * unit * unit if unit != 1 else outside,
        **fields | _choice(plan, outcome, losses) | outcome.fields,
    )
    if fit.weights is not None and not fit.weights.all():
        idle = np.flatnonzero(fit.weights == 0)
        fit.scores[idle], fit.row_loss[idle] = scores_and_losses(fit, prepared.data.take(idle))
    return fit


def noted(fit: Fit, note: str) -> Fit:
    """Warn now, and keep the note with the fit."""
    warn(note)
    return replace(fit, notes=(*fit.notes, note))


def _choice(plan: Plan, outcome: Outcome, losses: Losses | None) -> dict[str, Any]:
    described, chosen, kind = plan.described(), outcome.chosen[0], plan.kinds[0]
    fields: dict[str, Any] = {name: float(values[chosen]) for name, values in described.items()}
    fields = {name: value for name, value in fields.items() if value == value}
    unknown = np.full(len(plan.alpha), np.nan)
    path: dict[str, Any] = {
        "loss": unknown if losses is None else losses.mean[0] * plan.sample.prepared.unit**2
    }
    if isinstance(kind, Blend) and outcome.weights is not None:
        labels = tuple(recipe.label for recipe in kind.recipes)
        path |= {
            "weight": outcome.weights[0],
            "labels": labels,
            "recipes": np.array(kind.recipes, dtype=float),
        }
    elif losses is None:
        return fields
    path |= described
    return fields | {"path": SearchPath(**path)}


def _kept_covariance(prepared: Prepared, stack: Stack) -> FullModel | None:
    n, p = prepared.shape
    if n <= p or p > MAX_KEPT_COLUMNS:
        return None
    count = float(n) if prepared.weights is None else float(prepared.weighting(np.ones(n)).sum())
    matrix, varying = (
        stack.covariances.matrices[0] * prepared.unit**2,
        flags_of(prepared.live, len(prepared.center)),
    )
    return FullModel(np.zeros(p), matrix, np.full(p, count), count, varying)


def _on_all_rows(prepared: Prepared, scores: Array) -> Array:
    if isinstance(prepared.kept, slice):
        return scores
    spread = np.full((prepared.data.shape[0], *scores.shape[1:]), np.nan)
    spread[prepared.kept] = scores
    return spread
