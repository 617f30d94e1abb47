"""``fit_projector``: PCA of the attenuated covariance, its strength chosen on held-out rows."""

from functools import partial
from typing import Any

import numpy as np

from ..foundations.arrays import Array, Seed, slices
from ..foundations.data import read_data, refuse_sparse
from ..foundations.fit import Fit, SearchPath
from ..foundations.prepared import Prepared, prepare
from ..foundations.threads import one_blas_thread
from .assemble import assemble, with_rank_note
from .expected_sample import model_fields
from .grid import PCA, check_grid, sample_for, usable_grid
from .search import check_holdout


@one_blas_thread()
def fit_projector(
    x: Any,
    rank: int,
    *,
    alpha: Any = "cv",
    path: str = "direct",
    layout: Any = None,
    window: float | None = None,
    folds: Any = 5,
    groups: Any = None,
    validation: Any = None,
    center: bool = True,
    scale: bool = False,
    rng: Seed = 0,
) -> Fit:
    """The leading eigenvectors of S − α·diag(S) (Sun 2026), or of the pooled covariance.

    Parameters
    ----------
    x : n × p array or frame. With missing cells, S is the expected covariance under Bayes PCA.
    rank : the number of components.
    alpha : "cv" searches the path in steps of 0.05; a grid searches its values and 0; a number is
        used as it is, and 0 is PCA. Ties go to the smaller strength.
    path : "direct" allows 0 ≤ α ≤ 1; "mask" allows α < 1/2, which masking inputs can produce.
    layout : the columns' shape, such as (256,) or (8, 8), last axis fastest. It adds neighbour
        pooling to the search, for at most 4096 columns.
    window : with a layout, a fixed pooling width; searched when None.
    folds : a number of folds (fewer are used if rows are fewer), or a fold label for each row.
    groups : a label for each row; rows of one group share a fold.
    validation : rows on which to choose, in place of folds. They are not fitted.
    center, scale : subtract each column's mean; divide by its standard deviation. On
        standardised columns diagonal attenuation does nothing, and α is reported as 0.
    rng : a seed or Generator, for the folds.

    Examples
    --------
    >>> from attenpca import fit_projector, simulate
    >>> fit = fit_projector(simulate.spiked(40, 20, 2, strength=3).x, 2)
    >>> fit.loadings.shape, fit.path.alpha.shape
    ((20, 2), (21,))
    """
    data = read_data(x)
    refuse_sparse(data, "fit_projector")
    grid, options = check_grid(alpha, path, layout, window, data.shape[1])
    holdout = check_holdout(data, folds, groups, validation, rng)
    prepared = prepare(data, center, scale)
    grid = usable_grid(grid, prepared)
    rank = holdout.check_rank(prepared, rank) if len(grid.alpha) > 1 else prepared.check_rank(rank)
    sample = sample_for(grid, prepared, rank)
    covariances = sample.whole[0]
    diagonal = covariances.diagonal[0]
    if grid.layout is None and grid.alpha.any() and np.ptp(diagonal) <= 1e-10 * diagonal.max():
        grid = PCA

    chosen, curve = np.zeros(1, dtype=int), None
    if len(grid.alpha) > 1:
        losses = holdout.losses(sample, partial(grid.subspaces, rank=rank), grid.layout is not None)
        # At full rank there is one subspace, and the losses differ only by rounding.
        chosen = grid.choose(losses) * (rank < prepared.shape[1])
        loss = losses.mean[0] * prepared.unit**2
        curve = SearchPath(grid.alpha.copy(), loss, grid.window if grid.layout else None)
    strength, pooled = float(grid.alpha[chosen[0]]), grid.pooled[chosen[0]]
    fields: dict[str, Any] = dict(
        diagonal=diagonal,
        aligned=strength == 0,
        method="pooled" if grid.layout else "pca" if options["alpha"] == 0 else path,
        settings={"estimator": "fit_projector", "rank": rank, **options, **holdout.settings}
        | {"center": prepared.centered, "scale": prepared.scaled},
        alpha=strength,
        window=float(grid.window[chosen[0]]) if pooled else None,
        path=curve,
        **model_fields(sample),
    )
    fit = assemble(prepared, grid.solve(covariances, rank, chosen)[0], **fields)
    if strength == 0 and prepared.complete and fit.variances[-1] < 1e-5 * fit.variances[0]:
        fit = assemble(prepared, _singular_vectors(prepared)[:rank], **fields)
    return with_rank_note(fit)


def _singular_vectors(prepared: Prepared) -> Array:
    """PCA without forming squares, which lose components far smaller than the first."""
    n, p = prepared.shape
    rows = np.zeros((0, p))
    for part in slices(n, 1, max(4 * p, 4096)):
        rows = np.vstack([rows, prepared.standardize(prepared.entries[part])])
        rows = np.linalg.qr(rows, mode="r") if len(rows) > p else rows
    return np.linalg.svd(rows, full_matrices=False)[2]
