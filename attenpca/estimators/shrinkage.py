"""What Bayes PCA's prior takes from a fit, which resampling cannot see."""

from dataclasses import dataclass

import numpy as np

from ..foundations.arrays import Array
from ..foundations.data import Data
from ..foundations.fit import Fit
from ..foundations.prepared import prepare
from ..foundations.subspace import principal_axes
from .bayes import solve_bayes, span_of
from .conditional import Models, expectation
from .variational import fit_models


@dataclass(frozen=True)
class Unshrunk:
    """Loadings (k × p, in any order and signs), variances and shares."""

    loadings: Array
    variances: Array
    shares: Array


def unshrunk(fit: Fit, data: Data) -> Unshrunk:
    """Roughly the fit's limit for endless copies of these rows, which is the bootstrap's own truth.

    Shrinkage falls as 1/n, so doubling the rows goes half of the way, and unlike the limit itself
    it cannot overfit a rare column.
    """
    prepared = (
        None if data.complete else prepare(data, fit.settings["center"], fit.settings["scale"])
    )
    if prepared is None or prepared.complete:
        return Unshrunk(fit.loadings.T, fit.variances, fit.variance_shares)
    cells, (solution, spare) = prepared.cells, solve_bayes(prepared, fit.rank)
    doubled = fit_models(
        cells, solution.models, np.full((1, cells.shape[0]), 2.0), prepared.centered
    )

    def components(model: Models) -> tuple[Array, Array, Array]:
        basis = span_of(model, spare)[0]
        expected = expectation(cells, model, basis, prepared.centered)
        axes, variances = principal_axes(basis, expected.projected)
        return axes, variances + 1e-30 * expected.diagonal.sum(), expected.diagonal.sum()

    (_, before, old_total), (axes, after, new_total) = map(
        components, (solution.models, doubled.models)
    )
    loadings, factors = np.zeros(fit.loadings.T.shape), (after / before) ** 2
    loadings[:, prepared.live] = axes
    shares = fit.variance_shares * factors * (old_total / new_total) ** 2
    return Unshrunk(loadings, fit.variances * factors, shares)
