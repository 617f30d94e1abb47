"""Rotating a fit's components toward simple structure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.cells import with_nan
from ..data.options import check_choice
from ..linalg.rotations import ROTATIONS
from ..results.fit import Fit, check_fit
from ..results.rotation import Rotation
from ..runtime.arrays import Array, squared_norms
from ..runtime.errors import InputError
from ..runtime.threads import one_blas_thread


@one_blas_thread()
def rotate(fit: Fit, method: str = "varimax") -> Rotation:
    """The components turned so that each column loads on few of them, as by psych::principal.

    ``method`` is "varimax", or the oblique "promax" or "oblimin". "none" only multiplies the
    loadings by the components' standard deviations. ``transform``, ``bootstrap``, tables, reports
    and plots all take the result.

    Examples
    --------
    >>> from attenpca import fit_projector, rotate, simulate
    >>> x = simulate.spiked(200, 6, 2, strength=4).x
    >>> rotate(fit_projector(x, 2, scale=True)).loadings.shape
    (6, 2)
    """
    check_choice(method, "method", ROTATIONS)
    if check_fit(fit).variances[-1] <= 1e-20 * fit.variances[0]:
        raise InputError("The fit's last component has no variance to rotate. Lower the rank.")
    turned = rotated(fit.loadings.T[None], fit.variances[None], method)
    to_scores = np.linalg.inv(turned.mixing[0]).T / np.sqrt(fit.variances)[:, None]
    return Rotation(
        fit=fit,
        method=method,
        loadings=turned.loadings[0],
        scores=with_nan(fit.scores) @ to_scores,
        variances=turned.variances[0],
        correlation=turned.correlation[0],
        communalities=turned.communalities[0],
        to_scores=to_scores,
    )


@dataclass(frozen=True)
class Rotated:
    """``unrotated`` loadings (B, p, k), times their standard deviations, and their rotations."""

    unrotated: Array
    mixing: Array

    @cached_property
    def loadings(self) -> Array:
        return self.unrotated @ self.mixing

    @cached_property
    def correlation(self) -> Array:
        return np.linalg.pinv(self.mixing.mT @ self.mixing, hermitian=True)

    @property
    def variances(self) -> Array:
        return ((self.loadings @ self.correlation) * self.loadings).sum(axis=1)

    @property
    def communalities(self) -> Array:
        return squared_norms(self.unrotated)

    def arranged(self, order: Array, signs: Array) -> "Rotated":
        mixing = np.take_along_axis(self.mixing, order[:, None], axis=2) * signs[:, None]
        return Rotated(self.unrotated, mixing)


def rotated(bases: Array, variances: Array, method: str) -> Rotated:
    unrotated = bases.mT * np.sqrt(variances)[:, None]
    # The criteria take fourth powers, which must stay in range.
    mixing = ROTATIONS[method](unrotated / np.sqrt(variances[:, :1, None]))
    turned = Rotated(unrotated, mixing)
    if method == "none":
        return turned
    order = np.argsort(-turned.variances, axis=1)
    sums = np.take_along_axis(turned.loadings.sum(axis=1), order, axis=1)
    return turned.arranged(order, np.where(sums < 0, -1.0, 1.0))
