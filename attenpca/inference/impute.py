"""Filling in missing cells."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..data.cells import row_counts
from ..data.checked import Data
from ..data.containers import to_table
from ..data.options import check_cells, check_count, check_rng, shown
from ..estimators.predict import (
    blanked,
    callers_order,
    is_fitted_data,
    read_for,
    refuse_dense_result,
)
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
    absent: str | None = None,
    rng: Seed = 0,
) -> Array:
    """The fitted columns of ``x`` as an array, in x's order, with the missing cells filled.

    Parameters
    ----------
    draws : None gives conditional means, n × p. A number gives that many multiple imputations,
        draws × n × p, which carry the uncertainty of the cells and of their model. For the fitted
        data the model is refitted to reweighted rows for each draw; for new rows it is drawn from
        its sampling distribution.
    auxiliary : for the fitted data, further columns of numbers or labels that only inform the fill.
        Give every variable of a later analysis, or its associations with x will be too weak.
    bounds : (lower, upper), each a number, one for each column, a mapping or series by column name,
        or None. Filled cells are clipped.
    absent : as for ``transform``.
    rng : a seed or Generator, for the draws.

    Observed cells are returned untouched, and an empty row's mean is the centre.
    """
    data, order = read_for(fit, x, absent).with_dense_zeros("impute"), callers_order(fit, x)
    draws = None if draws is None else check_count(draws, "draws")
    count = draws or 1
    refuse_dense_result(data, "impute", count)
    lower, upper = _check_bounds(bounds, fit, order)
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
        return blanked(fit, _keep_observed(data, rows, lower, upper))[:, order]
    filled = np.empty((count, *data.shape))
    for index, rows in enumerate(progress(completions, count, "impute")):
        filled[index] = blanked(fit, _keep_observed(data, rows, lower, upper))[:, order]
    return filled


def _keep_observed(data: Data, rows: Array, lower: Array, upper: Array) -> Array:
    np.clip(rows, lower, upper, out=rows)
    if data.is_sparse:
        cells = data.values.tocoo()
        rows[cells.row, cells.col] = cells.data
    else:
        np.copyto(rows, data.values, where=data.values == data.values)
    return rows


def _check_bounds(bounds: Any, fit: Fit, order: Any) -> tuple[Array, Array]:
    p = len(fit.center)
    problem = InputError(
        f"bounds must be (lower, upper), each a number, {p} numbers or numbers by column name, "
        f"with lower at most upper; got {shown(bounds)}."
    )
    sides = (None, None) if bounds is None else bounds
    if isinstance(sides, Mapping | str) or not hasattr(sides, "__len__") or len(sides) != 2:
        raise problem
    lower, upper = np.full(p, -np.inf), np.full(p, np.inf)
    for side, into in zip(sides, (lower, upper), strict=True):
        given = to_table(into if side is None else side, "bounds")
        values = given.values.ravel()
        if given.columns is not None:
            into[check_cells(list(given.columns), "bounds", fit.columns, p, 0, "label")] = values
        elif values.size not in (1, p):
            raise problem
        elif np.ptp(values.clip(-1e300, 1e300)) and np.any(np.arange(p)[order] != np.arange(p)):
            raise InputError(
                "x has its columns in another order than the fit, so give bounds by column name."
            )
        else:
            into[:] = values
    if not (lower <= upper).all():
        raise problem
    return lower, upper
