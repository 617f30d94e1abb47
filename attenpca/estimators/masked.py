"""Rivals that are trained on masked inputs: the masked-target projector and the linear map."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..covariance.choice import sample_of
from ..covariance.pooling import Layout, check_layout
from ..covariance.sample import Stack
from ..data.checked import read_covariance
from ..data.grids import with_blanks
from ..data.options import MAX_GRID, check_count, check_fraction, check_fractions, check_rank
from ..data.standardized import Prepared, prepare
from ..linalg.subspace import Subspaces
from ..results.fit import Fit
from ..runtime.arrays import Array, Seed
from ..runtime.errors import ConvergenceWarning, InputError, warn
from ..runtime.threads import one_blas_thread
from ..selection.candidates import Candidates, Plan, Solved
from ..selection.holdout import check_holdout
from .assemble import fit_plan
from .hetero import MAX_COLUMNS, read_for_matrices
from .masked_loss import Minimum, minimise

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
    absent: str | None = None,
    center: Any = True,
    scale: Any = False,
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
    x, rank, folds, groups, validation, absent, center, scale, rng : as for ``fit_projector``.
    """
    block, max_iter = check_count(block, "block"), check_count(max_iter, "max_iter")
    searching = isinstance(mask_rate, str) and mask_rate == "cv"
    given = check_fractions(
        RATES if searching else mask_rate, "mask_rate", below=True, limit=MAX_GRID
    )
    rates = np.union1d(given, [0.0]) if given.ndim else given[None]
    data = read_for_matrices(x, absent, "masked_target_pca")
    prepared = prepare(data if layout is None else with_blanks(data), center, scale)
    p = prepared.data.shape[1]
    shape = None if layout is None else check_layout(layout, p)
    holdout = check_holdout(prepared.data, folds, groups, validation, rng)
    settings = {
        "estimator": "masked_target_pca",
        "rank": holdout.check_rank(prepared, rank) if len(rates) > 1 else prepared.check_rank(rank),
        "mask_rate": "cv" if searching else np.squeeze(rates).tolist(),
        "block": block,
        "layout": shape,
        **holdout.settings,
        "max_iter": max_iter,
    }
    method = "masked_coordinate" if block == 1 else "masked_block"
    # The strength that matches a mask rate describes the path, but nothing was attenuated.
    return replace(fit_plan(masked_plan(prepared, settings), method, settings, holdout), alpha=0.0)


def masked_plan(prepared: Prepared, settings: Mapping[str, Any]) -> Plan:
    rank, block, given = settings["rank"], settings["block"], settings["mask_rate"]
    tiles = tile_labels(settings["layout"] or (len(prepared.center),), block)[prepared.live]
    if (tiles == tiles[0]).all():
        raise InputError(f"block={block} masks all the columns at once. Use a smaller block.")
    rates = np.array((0, *RATES) if isinstance(given, str) else given, dtype=float, ndmin=1)
    masked = Masked(rates, tiles, settings["max_iter"])
    return Plan(sample_of(prepared, rank, matrices=True), rank, (masked,))


@dataclass(frozen=True)
class Masked(Candidates):
    rates: Array
    tiles: Array
    max_iter: int

    @property
    def alpha(self) -> Array:
        return np.zeros(len(self.rates))

    def described(self) -> dict[str, Array]:
        return {"alpha": self.rates / (1 + self.rates), "mask_rate": self.rates}

    def subspaces(self, stack: Stack, rank: int, rough: bool) -> Subspaces:
        ends = self._descend(stack, rank, [self.rates] * len(stack.means), 1e-6)
        bases = np.array([end.basis for end in ends]).reshape(
            len(stack.means), -1, rank, len(self.tiles)
        )
        return Subspaces(bases, converged=all(end.converged for end in ends))

    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        ends = self._descend(stack, rank, self.rates[members, None], 1e-13)
        bases, converged = (
            np.array([end.basis for end in ends]),
            np.array([end.converged for end in ends]),
        )
        return Solved(bases, None, converged, {"n_iter": ends[-1].n_iter})

    def _descend(self, stack: Stack, rank: int, rates: Any, tolerance: float) -> list[Minimum]:
        ends = [
            end
            for matrix, own in zip(stack.covariances.matrices, rates, strict=True)
            for end in minimise(matrix, self.tiles, rank, own, self.max_iter, tolerance)
        ]
        if not all(end.converged for end in ends):
            message = f"A masked-target descent hit max_iter={self.max_iter}. Raise it."
            warn(message, ConvergenceWarning)
        return ends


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
