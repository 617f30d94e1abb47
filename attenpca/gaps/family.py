"""One Gaussian family in two forms: a full covariance where the rows can tell one, else factors."""

from collections.abc import Iterator

import numpy as np

from ..data.rows import Moments
from ..results.cell_models import CellModel, FullModel
from ..runtime.arrays import Array
from .factor_prediction import FactorPredictor, factor_predictor
from .full_prediction import FullPredictor, full_predictor, with_groups
from .growth import grow
from .observed import THIN_SHARE, Columns, Observed
from .ridge_em import FOLD_TOLERANCE, FullSolution, fit_full
from .variational import Solution, final_tolerance, sweep_until_settled

MAX_FULL_COLUMNS = 1000
# A row's cost is the cube of its gaps.
MAX_MEAN_GAPS = 100
# Rows that observe a typical pair of columns, for each column.
PAIRS_NEEDED = 0.75
# Cells in a thin column, for each column.
THIN_CELLS_NEEDED = 10

Fitted = FullSolution | Solution
Predictor = FullPredictor | FactorPredictor


def suits_full(columns: Columns) -> Array:
    """Whether each weighting has the rows for a full covariance, and can afford one."""
    p, share = len(columns.sizes), columns.share
    enough = columns.counts > np.where(columns.thin, THIN_CELLS_NEEDED * p, p + 1)
    affordable = (
        (p <= MAX_FULL_COLUMNS) & ((1 - share) * p <= MAX_MEAN_GAPS) & (share >= THIN_SHARE)
    )
    return enough.all(axis=1) & affordable & (columns.rows[:, 0] * share**2 >= PAIRS_NEEDED * p)


def fit_cells(
    observed: Observed, weights: Array, rank: int, known: Moments | None = None
) -> Iterator[tuple[Array, Fitted]]:
    """Some of the weightings, and the models that they would get as tables of their own."""
    columns = observed.columns(weights, known)
    full = suits_full(columns)
    if full.any():
        yield (
            np.flatnonzero(full),
            fit_full(observed.cells, columns.take(full), weights[full], known=known),
        )
    for one in np.flatnonzero(~full)[:, None]:
        yield one, grow(observed, columns.take(one), weights[one], rank)


def refit_alike(observed: Observed, weights: Array, whole: Fitted, fold: bool = False) -> Fitted:
    """Models of the form and rank of ``whole``, which start from it to save time."""
    cells, columns = observed.cells, observed.columns(weights)
    if isinstance(whole, FullSolution):
        if fold:
            return fit_full(cells, columns, weights, whole.models, FOLD_TOLERANCE)
        return fit_full(cells, columns, weights, whole.models)
    return sweep_until_settled(cells, columns, weights, whole.models, final_tolerance(columns))


def predictor_of(fitted: Fitted, weights: Array) -> Predictor:
    """Of the model for one weighting, (1, n), without the groups that refine a prediction."""
    if isinstance(fitted, Solution):
        return FactorPredictor(fitted.models)
    models, counts = fitted.models, fitted.counts[0]
    return FullPredictor(
        FullModel(models.means[0], models.covariances[0], counts, float(weights.sum()))
    )


def best_predictor(fitted: Fitted, observed: Observed, weights: Array) -> Predictor:
    predictor = predictor_of(fitted, weights)
    if isinstance(predictor, FullPredictor):
        return with_groups(predictor, observed.cells, weights[0])
    return predictor


def stored_predictor(model: CellModel | FullModel, units: Array) -> Predictor:
    """For cells in a fit's scaled units, divided by ``units``."""
    if isinstance(model, FullModel):
        return full_predictor(model, units)
    return factor_predictor(model, units)
