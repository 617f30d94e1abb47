"""The attenuated covariance, and the mask rate that corresponds to a strength."""

from math import inf
from typing import Any

from ..data.checked import read_covariance
from ..data.options import check_fraction, check_fractions
from ..linalg.matrix_stack import attenuated
from ..runtime.arrays import Array
from .pooling import MAX_COLUMNS, check_layout, check_window, pooled


def attenuate(cov: Any, alpha: float, *, layout: Any = None, window: float = inf) -> Array:
    """S − α·diag(S); with a ``layout``, S + α·(pool(S) − S).

    Parameters
    ----------
    cov : a p × p covariance.
    alpha : the strength, from 0 (no change) to 1.
    layout : the columns' shape, such as (256,) or (8, 8), last axis fastest. Each entry is then
        pulled toward the mean of the entries at the same lag.
    window : the standard deviation, in columns, of the Gaussian weights in that mean.

    Examples
    --------
    >>> attenuate([[4, 1], [1, 2]], 0.5)
    array([[2., 1.],
           [1., 1.]])
    """
    alpha = check_fraction(alpha, "alpha")
    if layout is None:
        check_window(None if window == inf else window, None)
        return attenuated(read_covariance(cov), alpha)
    matrix = read_covariance(cov, MAX_COLUMNS, "Attenuate without layout, or use fewer columns.")
    shape = check_layout(layout, len(matrix))
    (result,) = pooled(matrix, shape, check_window(window, shape) or inf, [alpha])
    return (result + result.T) / 2


def mask_rate_to_alpha(m: Any) -> Any:
    """The strength m/(1 + m) that masking each input with probability m in [0, 1) amounts to."""
    rate = check_fractions(m, "m", below=True)
    return rate / (1 + rate) if rate.ndim else float(rate / (1 + rate))


def alpha_to_mask_rate(alpha: Any) -> Any:
    """The mask rate α/(1 − α). Only strengths below 1/2 have one."""
    strength = check_fractions(alpha, "alpha", 0.5, below=True)
    return strength / (1 - strength) if strength.ndim else float(strength / (1 - strength))
