"""Filling in missing cells."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.cells import row_counts
from ..data.checked import Data
from ..data.options import check_count, check_rng, shown
from ..estimators.predict import is_fitted_data, read_for, refuse_dense_result
from ..results.fit import Fit
from ..runtime.arrays import Array, Seed
from ..runtime.errors import InputError
from ..runtime.progress import progress
from ..runtime.threads import one_blas_thread
from .imputations import refitted_completions, stored_completions


@one_blas_thread()
def impute(
    fit: Fit,
    x: Any,
    *,
    draws: int | None = None,
    auxiliary: Any = None,
    bounds: Any = None,
    rng: Seed = 0,
) -> Array:
    """``x`` as an array, in the fit's column order, with its missing cells filled.

    Parameters
    ----------
    draws : None gives conditional means, n × p. A number gives that many multiple imputations,
        draws × n × p, which carry the uncertainty of the cells and of their model. For the fitted
        data the model is refitted to reweighted rows for each draw; for new rows it is drawn from
        its sampling distribution.
    auxiliary : for the fitted data, further columns of numbers or labels that only inform the fill.
        Give every variable of a later analysis, or its associations with x will be too weak.
    bounds : (lower, upper), each a number, one for each column, or None. Filled cells are clipped.
    rng : a seed or Generator, for the draws.

    Observed cells are returned untouched, and an empty row's mean is the centre.
    """
    data = read_for(fit, x)
    draws = None if draws is None else check_count(draws, "draws")
    count = draws or 1
    refuse_dense_result(data, "impute", count)
    lower, upper = _check_bounds(bounds, data.shape[1])
    generator = check_rng(rng)
    fitted = (draws is not None or auxiliary is not None) and is_fitted_data(fit, data)
    if auxiliary is not None and not fitted:
        raise InputError(
            "auxiliary goes with the rows that were fitted, in the same order. Fit x first."
        )
    if data.complete:
        completions: Iterator[Array] = (np.zeros(data.shape) for _ in range(count))
    elif fitted:
        completions = refitted_completions(fit, data, auxiliary, draws, generator)
    else:
        completions = stored_completions(fit, data, draws, generator)
    if draws is None:
        rows = next(completions)
        if auxiliary is None:
            rows[row_counts(data.values) == 0] = fit.center
        return _keep_observed(data, rows, lower, upper)
    filled = np.empty((count, *data.shape))
    for index, rows in enumerate(progress(completions, count, "impute")):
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
