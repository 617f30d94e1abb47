"""Rivals that treat the diagonal in other ways: correlation PCA and HeteroPCA."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..foundations.arrays import diagonals
from ..foundations.data import read_data, refuse_sparse
from ..foundations.eigen import leading_by_products
from ..foundations.errors import ConvergenceWarning, InputError, warn
from ..foundations.fit import Fit
from ..foundations.options import check_count, check_positive
from ..foundations.prepared import Prepared, prepare
from ..foundations.subspace import orthonormal
from ..foundations.threads import one_blas_thread
from .assemble import assemble
from .expected_sample import model_fields, sample_of

MAX_COLUMNS = 4096


@one_blas_thread()
def correlation_pca(x: Any, rank: int, *, center: bool = True, scale: bool = False) -> Fit:
    """The correlation matrix's leading vectors, mapped back to the data's units.

    Unlike ``fit_projector(scale=True)``, it is scored in the same units as unscaled PCA.
    """
    data = read_data(x)
    refuse_sparse(data, "correlation_pca")
    prepared = prepare(data, center, scale)
    rank = prepared.check_rank(rank)
    sample = sample_of(prepared, rank, matrices=False, attenuating=False)
    spread = np.ones(data.shape[1])
    spread[prepared.live] = np.sqrt(sample.whole[0].diagonal[0])
    standardized = replace(prepared, scaled=True, scale=prepared.scale * spread)
    correlations = sample_of(standardized, rank, matrices=False, attenuating=False).whole[0]
    return assemble(
        prepared,
        orthonormal(correlations.solve(rank, np.zeros(1))[0] * spread[prepared.live]),
        method="correlation",
        settings={"estimator": "correlation_pca", "rank": rank, "center": center, "scale": scale},
        **model_fields(sample),
    )


@one_blas_thread()
def hetero_pca(
    x: Any,
    rank: int,
    *,
    max_iter: int = 1000,
    tol: float = 1e-9,
    center: bool = True,
    scale: bool = False,
) -> Fit:
    """HeteroPCA (Zhang, Cai and Wu 2022), for at most 4096 columns.

    The covariance's diagonal is zeroed, then repeatedly replaced by that of the rank-k
    approximation, until no entry changes by more than ``tol`` times the largest variance.
    """
    max_iter, tol = check_count(max_iter, "max_iter"), check_positive(tol, "tol", zero=True)
    prepared = prepare_for_matrices(x, center, scale, "hetero_pca")
    rank = prepared.check_rank(rank)
    sample = sample_of(prepared, rank, matrices=True)
    target = sample.whole[0].matrices[0].copy()
    diagonal = diagonals(target)
    allowed, n_iter, converged = tol * diagonal.max(), 0, False
    diagonal[:] = 0
    while n_iter < max_iter and not converged:
        values, basis = leading_by_products(target, rank, 1e-12)
        explained = np.maximum(values, 0) @ basis**2
        n_iter, converged = n_iter + 1, bool(np.abs(explained - diagonal).max() <= allowed)
        diagonal[:] = explained
    if not converged:
        warn(f"HeteroPCA had not converged at max_iter={max_iter}. Raise it.", ConvergenceWarning)
    settings = {"estimator": "hetero_pca", "rank": rank, "max_iter": max_iter, "tol": tol}
    return assemble(
        prepared,
        basis,
        method="hetero",
        settings=settings | {"center": center, "scale": scale},
        **model_fields(sample, converged=converged, n_iter=n_iter),
    )


def prepare_for_matrices(x: Any, center: bool, scale: bool, function: str) -> Prepared:
    data = read_data(x)
    refuse_sparse(data, function)
    if data.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"{function} needs p × p matrices, and x has {data.shape[1]} columns; the limit is "
            f"{MAX_COLUMNS}. Use fit_projector, which has no such limit."
        )
    return prepare(data, center, scale)
