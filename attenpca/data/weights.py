"""Row weights: the user's sampling weights, and how they combine with a resample's counts."""

from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .cells import with_nan
from .checked import Data
from .containers import to_table


def check_weights(weights: Any, data: Data) -> Array:
    """One finite weight a row, none negative and not all zero."""
    values = to_table(weights, "weights").values
    n = data.shape[0]
    if not isinstance(values, np.ndarray) or values.shape not in ((n,), (n, 1), (1, n)):
        raise InputError(
            f"weights must hold one number for each of the {n} rows; got shape {values.shape}."
        )
    values = with_nan(values.ravel())
    for row in np.flatnonzero(~(np.isfinite(values) & (values >= 0)))[:1]:
        found = "missing" if np.isnan(values[row]) else f"{values[row]:g}"
        raise InputError(
            f"weights must be finite and not negative, but that of row {row + data.origin} is "
            f"{found}. To leave a row out of the fit, give it a weight of 0."
        )
    if not values.any():
        raise InputError("weights are all zero. Give at least 2 rows a weight above zero.")
    return values


def weighting(counts: Array, weights: Array | None) -> Array:
    """Each row's weight when it is present ``counts`` times, for each row of counts.

    They add up to the effective number of rows, (Σw)²/Σw² over all the copies. Priors can then
    count that many rows, and a divisor of one less gives the variances of R's ``cov.wt``.
    """
    if weights is None:
        return np.asarray(counts, dtype=float)
    mass = counts * weights
    return mass * (mass.sum(axis=-1, keepdims=True) / (mass @ weights)[..., None])
