"""Bayes PCA: the estimator for missing cells that needs no tuning and uses every row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..covariance.choice import sample_of
from ..data.cells import row_counts
from ..data.checked import read_in_blocks
from ..data.rows import Moments
from ..data.standardized import Prepared, prepare
from ..gaps.family import best_predictor, fit_cells
from ..gaps.observed import observe
from ..linalg.matrix_stack import DenseCovariances
from ..results.cell_models import CellModel, FullModel
from ..results.fit import Fit
from ..runtime.arrays import Array
from ..runtime.threads import one_blas_thread
from ..selection.candidates import Plan
from ..selection.strengths import PCA
from .assemble import fit_plan, noted


@one_blas_thread()
def bayes_pca(
    x: Any,
    rank: int,
    *,
    weights: Any = None,
    absent: str | None = None,
    center: Any = True,
    scale: Any = False,
) -> Fit:
    """PCA of the covariance that is expected, given the observed cells.

    The model of the cells is as rich as the data supports, whatever the rank asked for. The fit
    warns, and notes, if some of its components are no stronger than noise.

    Parameters
    ----------
    x : n × p array or frame with NaN or null where missing, or a SciPy sparse matrix whose stored
        entries are the observed cells. Dask's arrays and frames are read block by block.
    rank : the number of components.
    absent : "zero" reads a sparse matrix's absent entries as zeros instead.
    weights : a sampling weight for each row, as for ``fit_projector``.
    center, scale : subtract each column's mean; divide by its standard deviation. Both allow for
        the missing cells. Either may be a number for each column instead.

    Examples
    --------
    >>> from attenpca import bayes_pca, simulate, sin_theta
    >>> truth = simulate.spiked(300, 40, 2, strength=10)
    >>> fit = bayes_pca(simulate.missing(truth.x, "H1", observed=0.3), 2)
    >>> sin_theta(fit, truth.loadings) < 0.2
    True
    """
    prepared = prepare(read_in_blocks(x, absent, "missing"), center, scale, weights)
    settings = {"estimator": "bayes_pca", "rank": prepared.check_rank(rank)}
    plan = bayes_plan(prepared, settings)
    p, ones = prepared.shape[1], prepared.weighting(np.broadcast_to(1.0, (1, prepared.shape[0])))
    # First, so that the scores of large data are not held during its passes.
    model = _model(plan, ones) if prepared.complete and not prepared.data.is_sparse else None
    fit = fit_plan(plan, "bayes", settings)
    fit = replace(fit, model=model or fit.model)
    # A full covariance rests on the rows that observe both of two columns.
    share = 1 if prepared.complete else row_counts(prepared.rows.values).mean() / len(fit.center)
    supported = _supported(fit, ones.sum() * share ** (1 + isinstance(fit.model, FullModel)), p)
    if supported < min(fit.rank, p - 1):
        note = (
            f"The data supports only {supported} of the {fit.rank} components; the others are no "
            "stronger than noise. See choose_rank."
        )
        return noted(fit, note)
    return fit


def _model(plan: Plan, weights: Array) -> CellModel | FullModel:
    """The model of complete data's cells, for the gaps of new rows."""
    prepared, stack, total = plan.sample.prepared, plan.sample.whole, weights.sum(axis=1)
    observed, known = observe(prepared), None
    offset, factor = observed.offset, observed.factor
    if prepared.centered and isinstance(stack.covariances, DenseCovariances):
        mean, scatter = (stack.means - offset) / factor, stack.covariances.matrices * (total - 1)
        known = Moments(
            total, total * mean, scatter / factor / factor[:, None] + total * mean * mean.T
        )
    ((_, fitted),) = fit_cells(observed, weights, plan.rank, known)
    predictor, unit = best_predictor(fitted, observed, weights), prepared.unit
    return predictor.stored(offset * unit, factor * unit, prepared.live, len(prepared.center))


def bayes_plan(prepared: Prepared, settings: Mapping[str, Any]) -> Plan:
    return Plan(sample_of(prepared, settings["rank"]), settings["rank"], (PCA,))


def _supported(fit: Fit, n_rows: float, p: int) -> int:
    """The last component above the largest variance of noise (Marchenko and Pastur)."""
    variances = fit.variances[: p - 1]
    left = p - np.arange(len(variances))
    noise = (fit.total_variance - np.cumsum(variances)) / (left - 1)
    clear = variances > noise * (1 + np.sqrt(left / n_rows)) ** 2
    return int(np.flatnonzero(np.append(True, clear))[-1])
