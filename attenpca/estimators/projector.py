"""``fit_projector``: PCA of the attenuated covariance, its strength chosen on held-out rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..covariance.choice import sample_of
from ..covariance.pooling import MAX_COLUMNS
from ..data.checked import read_in_blocks
from ..data.containers import is_dask
from ..data.grids import with_blanks
from ..data.options import check_rank
from ..data.standardized import Prepared, prepare
from ..data.streamed import never_gathered
from ..results.fit import Fit
from ..runtime.arrays import Array, Seed
from ..runtime.threads import one_blas_thread
from ..selection.candidates import Candidates, Plan, searches
from ..selection.holdout import check_holdout
from ..selection.recipes import MAX_WEIGHTED_ROWS
from ..selection.strengths import (
    PCA,
    Pooled,
    check_strength_options,
    searches_a_blend,
    strength_candidates,
)
from .assemble import fit_plan, noted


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
    weights: Any = None,
    absent: str | None = None,
    center: Any = True,
    scale: Any = False,
    rng: Seed = 0,
) -> Fit:
    """The leading eigenvectors of S − α·diag(S) (Sun 2026), or a blend of such estimates.

    Parameters
    ----------
    x : n × p array or frame, which may be Dask's or a memory map. With missing cells, S is the
        expected covariance of ``bayes_pca``.
    rank : the number of components.
    alpha : "cv" searches the path in steps of 0.05; a grid searches its values and 0; a number is
        used as it is, and 0 is PCA. Ties go to the smaller strength. A blended fit's ``path`` holds
        its weights as they are.
    path : "direct" allows 0 ≤ α ≤ 1; "mask" allows α < 1/2, which masking inputs can produce.
        "blend" mixes attenuation of the diagonal, of rows and of correlations, by held-out loss.
    layout : the columns' shape, such as (256,) or (8, 8), last axis fastest. The search then blends
        smoothing, row attenuation and, up to 4096 columns, neighbour pooling. With ``alpha`` or
        ``window`` given, it only pools. Columns that are never observed stay blank.
    window : with a layout, a fixed pooling width.
    folds : a number of folds (fewer are used if rows are fewer), or a fold label for each row.
    groups : a label for each row; rows of one group share a fold.
    validation : rows on which to choose, in place of folds. They are not fitted.
    weights : a sampling weight for each row. Only their ratios matter, and a row of weight 0 gets
        scores but has no say.
    absent : for a sparse matrix, whether its absent entries are "zero" or "missing".
    center, scale : subtract each column's mean; divide by its standard deviation. Either may be a
        number for each column instead. On standardised columns diagonal attenuation does nothing,
        and α is reported as 0.
    rng : a seed or Generator, for the folds.

    Examples
    --------
    >>> from attenpca import fit_projector, simulate
    >>> fit = fit_projector(simulate.spiked(40, 20, 2, strength=3).x, 2)
    >>> fit.loadings.shape, fit.path.alpha.shape
    ((20, 2), (21,))
    """
    if is_dask(x):
        _check_before_reading(x.shape, rank, alpha, path, layout, window)
    data = read_in_blocks(x, absent)
    options = check_strength_options(alpha, path, layout, window, data.shape[1])
    if layout is not None:
        data = with_blanks(data)
    holdout = check_holdout(data, folds, groups, validation, rng)
    prepared = prepare(data, center, scale, weights)
    kinds = strength_candidates(options, prepared)
    searching = searches(kinds)
    if kinds[0].blends or (searching and not data.complete):
        data.refuse_dense("Searching alpha")
    rank = holdout.check_rank(prepared, rank) if searching else prepared.check_rank(rank)
    plan = _plan(prepared, rank, kinds)
    method = "pca" if options["alpha"] == 0 else "mask" if path == "mask" else "direct"
    if kinds[0].blends:
        method = "blend"
    elif isinstance(kinds[-1], Pooled):
        method = "pooled"
    elif kinds[0].alpha[-1] and _level(plan.sample.whole.covariances.diagonal):
        plan = replace(plan, kinds=(PCA,))
    settings = {"estimator": "fit_projector", "rank": rank, **options, **holdout.settings}
    fit = fit_plan(plan, method, settings, holdout)
    spanned = np.count_nonzero(fit.variances > 1e-28 * fit.total_variance)
    if spanned == rank:
        return fit
    return noted(fit, f"The data spans only {spanned} directions: later loadings are arbitrary.")


def _check_before_reading(
    shape: tuple[Any, ...], rank: Any, alpha: Any, path: Any, layout: Any, window: Any
) -> None:
    """As far as the shape is known: a Dask frame's length is not."""
    if len(shape) != 2 or not isinstance(shape[1], int):
        return
    (n, p), options = shape, check_strength_options(alpha, path, layout, window, shape[1])
    check_rank(rank, p, f"x has {p} columns.")
    few, layout = isinstance(n, int) and n <= MAX_WEIGHTED_ROWS, options["layout"]
    if searches_a_blend(options) and (few or (layout and p > MAX_COLUMNS)):
        raise never_gathered(
            f"A blend of up to {MAX_WEIGHTED_ROWS} rows, or over {MAX_COLUMNS} columns,"
        )


def projector_plan(prepared: Prepared, settings: Mapping[str, Any]) -> Plan:
    return _plan(prepared, settings["rank"], strength_candidates(settings, prepared))


def _plan(prepared: Prepared, rank: int, kinds: tuple[Candidates, ...]) -> Plan:
    # Pooling takes matrices from wide complete data as it needs them, unless folds rescale them.
    n, p = prepared.shape
    matrices = kinds[-1].needs_matrices and (prepared.scaled or not (prepared.complete and n < p))
    return Plan(sample_of(prepared, rank, matrices, bool(kinds[-1].alpha.any())), rank, kinds)


def _level(variances: Array) -> bool:
    """Whether the columns are already standardised, which leaves no diagonal to attenuate."""
    return bool(np.ptp(variances) <= 1e-10 * variances.max())
