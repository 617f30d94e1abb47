"""Completions of a table: its conditional mean, or draws that each stand for another sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.auxiliary import read_auxiliary
from ..data.cells import Cells, observed_entries, rescaled, to_cells, with_nan
from ..data.checked import Data
from ..data.standardized import prepare
from ..estimators.predict import cells_for, predictor_for, to_data_units
from ..gaps.family import Fitted, Predictor, best_predictor, fit_cells, predictor_of, refit_alike
from ..gaps.full_prediction import FullPredictor
from ..gaps.observed import Observed, observe
from ..results.fit import Fit
from ..runtime.arrays import Array, on_all_columns
from ..runtime.threads import map_blocks


def stored_completions(
    fit: Fit, data: Data, draws: int | None, rng: np.random.Generator
) -> Iterator[Array]:
    """From the fit's own model. Observed cells are not yet put back."""
    predictor, cells = predictor_for(fit), cells_for(fit, data)
    for _ in range(draws or 1):
        rows = (
            _completed(predictor.perturbed(rng), cells, rng)
            if draws
            else _completed(predictor, cells)
        )
        rows *= to_data_units(fit)
        rows += fit.center
        yield rows


def refitted_completions(
    fit: Fit, data: Data, auxiliary: Any, draws: int | None, rng: np.random.Generator
) -> Iterator[Array]:
    """From models of the fitted rows themselves, and of any further columns."""
    p = data.shape[1]
    if auxiliary is not None:
        further = read_auxiliary(auxiliary, data.shape[0])
        names = (*(data.columns or map(str, range(p))), *(further.columns or ()))
        data = Data(np.hstack([with_nan(data.values), further.values]), names, origin=data.origin)
    prepared = prepare(data, True, False, fit.weights)
    if not prepared.shape[1]:
        # Every column is constant, which only an uncentred fit can bear.
        yield from stored_completions(fit, Data(data.values[:, :p]), draws, rng)
        return
    observed, live = observe(prepared), prepared.live
    weights = prepared.weighting(np.ones((1, prepared.shape[0])))
    ((_, whole),) = fit_cells(observed, weights, fit.rank)
    cells = observed.cells
    if not isinstance(prepared.kept, slice):
        cells = to_cells(
            rescaled(observed_entries(data.values[:, live]), observed.center, observed.sizes)
        )
    for _ in range(draws or 1):
        if draws:
            rows = _completed(_reweighted(observed, weights, whole, rng), cells, rng)
        else:
            rows = _completed(best_predictor(whole, observed, weights), cells)
        rows *= observed.sizes
        yield (on_all_columns(rows, live, data.shape[1]) + prepared.center)[:, :p]


def _completed(predictor: Predictor, cells: Cells, rng: np.random.Generator | None = None) -> Array:
    rows = np.empty(cells.shape)
    # Draws come from one stream, so their blocks go in order.
    parts = (
        map_blocks(predictor.filled, cells.blocks)
        if rng is None
        else (predictor.drawn(b, rng) for b in cells.blocks)
    )
    for block, part in zip(cells.blocks, parts, strict=True):
        rows[block.rows] = part
    return rows


def _reweighted(
    observed: Observed, weights: Array, whole: Fitted, rng: np.random.Generator
) -> Predictor:
    """The model under Dirichlet weights on the rows, which is the Bayesian bootstrap."""
    drawn = weights * rng.standard_exponential(weights.shape)
    drawn *= weights.sum() / drawn.sum()
    predictor = predictor_of(refit_alike(observed, drawn, whole), drawn)
    if isinstance(predictor, FullPredictor):
        return predictor
    # Reweighting a few cells cannot show how little they say.
    return predictor.perturbed(rng, observed.columns(weights).thin[0])
