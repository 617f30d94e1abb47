"""Rivals that are trained on masked inputs: the masked-target projector and the linear map."""

from typing import Any

import numpy as np

from ..foundations.arrays import Array, Seed
from ..foundations.data import read_covariance
from ..foundations.errors import ConvergenceWarning, InputError, warn
from ..foundations.fit import Fit, SearchPath
from ..foundations.options import check_count, check_fraction, check_fractions, check_rank
from ..foundations.subspace import Subspaces
from ..foundations.threads import one_blas_thread
from .assemble import assemble
from .diagonal_rivals import MAX_COLUMNS, prepare_for_matrices
from .expected_sample import model_fields, sample_of
from .held_out import Covariances
from .masked_loss import minimise
from .pooling import Layout, check_layout
from .search import check_holdout

RATES = (0.1, 0.3, 0.5, 0.7, 0.9)


@one_blas_thread()
def masked_target_pca(
    x: Any,
    rank: int,
    *,
    mask_rate: Any = "cv",
    block: int = 1,
    layout: Any = None,
    folds: Any = 5,
    groups: Any = None,
    validation: Any = None,
    max_iter: int = 1000,
    center: bool = True,
    scale: bool = False,
    rng: Seed = 0,
) -> Fit:
    """The projector that best predicts masked columns from the others, for at most 4096 columns.

    Parameters
    ----------
    mask_rate : "cv" searches 0.1, 0.3, ..., 0.9; a grid searches its values; a number is used as it
        is. Rate 0 stands for PCA, which is in every search. See the fit's ``mask_rate``.
    block : columns are masked in contiguous runs of this length; 1 masks single coordinates.
    layout : the columns' shape; blocks are then tiles with sides of ``block``.
    max_iter : the most steps of each descent.
    x, rank, folds, groups, validation, center, scale, rng : as for ``fit_projector``.
    """
    block, max_iter = check_count(block, "block"), check_count(max_iter, "max_iter")
    searching = isinstance(mask_rate, str) and mask_rate == "cv"
    given = check_fractions(RATES if searching else mask_rate, "mask_rate", below=True)
    rates = np.union1d(given, [0.0]) if given.ndim else given[None]
    prepared = prepare_for_matrices(x, center, scale, "masked_target_pca")
    p = prepared.data.shape[1]
    shape = None if layout is None else check_layout(layout, p)
    tiles = tile_labels(shape or (p,), block)[prepared.live]
    holdout = check_holdout(prepared.data, folds, groups, validation, rng)
    rank = holdout.check_rank(prepared, rank) if len(rates) > 1 else prepared.check_rank(rank)
    if (tiles == tiles[0]).all():
        raise InputError(f"block={block} masks all the columns at once. Use a smaller block.")
    sample = sample_of(prepared, rank, matrices=True)
    capped: list[bool] = []

    def candidates(covariances: Covariances) -> Subspaces:
        ends = [minimise(s, tiles, rank, rates, max_iter, 1e-6) for s in covariances.matrices]
        capped.extend(not end.converged for fold in ends for end in fold)
        return Subspaces(np.array([[end.basis for end in fold] for fold in ends]))

    rate, curve = rates[:1], None
    if len(rates) > 1:
        losses = holdout.losses(sample, candidates)
        rate = rates[losses.best()]
        curve = SearchPath(rates / (1 + rates), losses.mean[0] * prepared.unit**2, mask_rate=rates)
    (end,) = minimise(sample.whole[0].matrices[0], tiles, rank, rate, max_iter, 1e-13)
    converged = end.converged and not any(capped)
    if not converged:
        warn(f"A masked-target descent hit max_iter={max_iter}. Raise it.", ConvergenceWarning)
    options = {
        "mask_rate": "cv" if searching else np.squeeze(rates).tolist(),
        "block": block,
        "layout": shape,
    }
    return assemble(
        prepared,
        end.basis,
        method="masked_coordinate" if block == 1 else "masked_block",
        settings={"estimator": "masked_target_pca", "rank": rank, **options, **holdout.settings}
        | {"max_iter": max_iter, "center": center, "scale": scale},
        mask_rate=float(rate[0]),
        path=curve,
        **model_fields(sample, converged=converged, n_iter=end.n_iter),
    )


def tile_labels(layout: Layout, side: int) -> Array:
    tiles = np.indices(layout).reshape(len(layout), -1) // side
    return np.asarray(np.ravel_multi_index(tuple(tiles), layout))


@one_blas_thread()
def masked_linear_map(cov: Any, rank: int, mask_rate: float) -> Array:
    """The rank-k matrix W that minimises E‖x − WMx‖², each input being zeroed at ``mask_rate``.

    W is not a projector, so there is no ``Fit``.
    """
    rate = check_fraction(mask_rate, "mask_rate", below=True)
    matrix = read_covariance(cov, MAX_COLUMNS, "Use fewer columns.")
    rank = check_rank(rank, len(matrix), f"cov has {len(matrix)} columns.")
    q, variances = 1 - rate, np.diag(matrix)
    # Any root of N⁻¹ serves; that of N's correlations survives columns of very different size.
    spread = np.sqrt(np.where(variances > 0, variances, 1))
    values, vectors = np.linalg.eigh(
        (q * q * matrix + q * rate * np.diag(variances)) / spread / spread[:, None]
    )
    kept = values > 1e-13 * values[-1]
    root = vectors[:, kept] / np.sqrt(values[kept]) / spread[:, None]
    left, sizes, right = np.linalg.svd(q * matrix @ root, full_matrices=False)
    return (left[:, :rank] * sizes[:rank]) @ (right[:rank] @ root.T)
