"""HeteroPCA, which rebuilds the diagonal: one of the attenuation paper's rivals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..covariance.choice import sample_of
from ..covariance.sample import Stack
from ..data.checked import Data, read_data
from ..data.options import check_count, check_positive
from ..data.standardized import Prepared, prepare
from ..linalg.eigen import leading_by_products
from ..results.fit import Fit
from ..runtime.arrays import Array, diagonals
from ..runtime.errors import ConvergenceWarning, InputError, warn
from ..runtime.threads import one_blas_thread
from ..selection.candidates import Candidates, Plan, Solved
from .assemble import fit_plan

MAX_COLUMNS = 4096


@one_blas_thread()
def hetero_pca(
    x: Any,
    rank: int,
    *,
    max_iter: int = 1000,
    tol: float = 1e-9,
    absent: str | None = None,
    center: Any = True,
    scale: Any = False,
) -> Fit:
    """HeteroPCA (Zhang, Cai and Wu 2022), for at most 4096 columns.

    The covariance's diagonal is zeroed, then repeatedly replaced by that of the rank-k
    approximation, until no entry changes by more than ``tol`` times the largest variance.
    """
    max_iter, tol = check_count(max_iter, "max_iter"), check_positive(tol, "tol", zero=True)
    prepared = prepare(read_for_matrices(x, absent, "hetero_pca"), center, scale)
    rank = prepared.check_rank(rank)
    settings = {"estimator": "hetero_pca", "rank": rank, "max_iter": max_iter, "tol": tol}
    return fit_plan(hetero_plan(prepared, settings), "hetero", settings)


def hetero_plan(prepared: Prepared, settings: Mapping[str, Any]) -> Plan:
    rank, hetero = settings["rank"], Hetero(settings["max_iter"], settings["tol"])
    return Plan(sample_of(prepared, rank, matrices=True), rank, (hetero,))


@dataclass(frozen=True)
class Hetero(Candidates):
    max_iter: int
    tol: float

    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        ends = [self._iterate(matrix.copy(), rank) for matrix in stack.covariances.matrices]
        bases, steps, converged = map(np.array, zip(*ends, strict=True))
        if not converged.all():
            message = f"HeteroPCA had not converged at max_iter={self.max_iter}. Raise it."
            warn(message, ConvergenceWarning)
        return Solved(bases, None, converged, {"n_iter": int(steps[-1])})

    def _iterate(self, target: Array, rank: int) -> tuple[Array, int, bool]:
        diagonal = diagonals(target)
        allowed, n_iter, converged = self.tol * diagonal.max(), 0, False
        diagonal[:] = 0
        while n_iter < self.max_iter and not converged:
            values, basis = leading_by_products(target, rank, 1e-12)
            explained = np.maximum(values, 0) @ basis**2
            n_iter, converged = n_iter + 1, bool(np.abs(explained - diagonal).max() <= allowed)
            diagonal[:] = explained
        return basis, n_iter, converged


def read_for_matrices(x: Any, absent: str | None, function: str) -> Data:
    data = read_data(x, absent=absent)
    if data.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"{function} needs p × p matrices, and x has {data.shape[1]} columns; the limit is "
            f"{MAX_COLUMNS}. Use fit_projector, which has no such limit."
        )
    return data.densified(function)
