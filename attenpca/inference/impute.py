"""Filling in missing cells."""

from typing import Any

import numpy as np

from ..estimators.draws import drawn_rows, predicted_rows
from ..estimators.predict import read_for, refuse_dense_result
from ..foundations.arrays import Array, Seed
from ..foundations.data import Data
from ..foundations.errors import InputError
from ..foundations.fit import Fit
from ..foundations.options import check_count, check_rng, shown
from ..foundations.progress import progress
from ..foundations.threads import one_blas_thread


@one_blas_thread()
def impute(
    fit: Fit, x: Any, *, draws: int | None = None, bounds: Any = None, rng: Seed = 0
) -> Array:
    """``x`` as an array, in the fit's column order, with its missing cells filled.

    Parameters
    ----------
    draws : None gives conditional means, n × p. A number gives that many multiple imputations,
        draws × n × p, which carry the uncertainty of the scores, the noise and the loadings. For
        the fitted data the model is refitted to resampled rows for each draw; for new rows its
        loadings are drawn from their sampling distribution.
    bounds : (lower, upper), each a number, one for each column, or None. Filled cells are clipped.
    rng : a seed or Generator, for the draws.

    Observed cells are returned untouched, and an empty row's mean is the centre.
    """
    data = read_for(fit, x)
    count = 1 if draws is None else check_count(draws, "draws")
    refuse_dense_result(data, "impute", count)
    lower, upper = _check_bounds(bounds, data.shape[1])
    if draws is None:
        return _keep_observed(data, predicted_rows(fit, data), lower, upper)
    filled = np.empty((count, *data.shape))
    for index, rows in enumerate(
        progress(drawn_rows(fit, data, count, check_rng(rng)), count, "impute")
    ):
        filled[index] = _keep_observed(data, rows, lower, upper)
    return filled


def _keep_observed(data: Data, rows: Array, lower: Array, upper: Array) -> Array:
    np.clip(rows, lower, upper, out=rows)
    if data.is_sparse:
        cells = data.values.tocoo()
        rows[cells.row, cells.col] = cells.data
    else:
        np.copyto(rows, data.values, where=data.values == data.values)
    return rows


def _check_bounds(bounds: Any, p: int) -> tuple[Array, Array]:
    problem = InputError(
        f"bounds must be (lower, upper), each a number or {p} numbers, with lower at most upper; "
        f"got {shown(bounds)}."
    )
    try:
        lower, upper = (
            np.broadcast_to(np.asarray(default if side is None else side, dtype=float), p)
            for side, default in zip(
                (None, None) if bounds is None else bounds, (-np.inf, np.inf), strict=True
            )
        )
    except (TypeError, ValueError):
        raise problem from None
    if not (lower <= upper).all():
        raise problem
    return lower, upper
