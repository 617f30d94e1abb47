"""The candidates that ``fit_projector`` chooses among, and their subspaces."""

from dataclasses import dataclass, replace
from math import inf, prod
from typing import Any

import numpy as np

from ..foundations.arrays import Array
from ..foundations.dense import DenseCovariances
from ..foundations.eigen import leading_by_products
from ..foundations.errors import InputError
from ..foundations.options import check_choice, check_fractions, shown
from ..foundations.prepared import Prepared
from ..foundations.subspace import Subspaces, whitened
from .expected_sample import sample_of
from .held_out import Covariances
from .pooling import Layout, check_layout, check_window, pool
from .samples import Sample
from .search import Losses

PATHS = {"direct": np.arange(21) / 20, "mask": np.arange(10) / 20}
WINDOWS = (1.0, 3.0, 9.0, inf)
POOLED_STRENGTHS = {"direct": (0.25, 0.7, 1.0), "mask": (0.25, 0.45)}


@dataclass(frozen=True)
class Grid:
    """Strengths with their windows, NaN for the paper's estimator; those come first, increasing.

    ``live`` says which of the layout's columns the covariances hold.
    """

    alpha: Array
    window: Array
    layout: Layout | None = None
    live: Any = None

    @property
    def pooled(self) -> Array:
        return ~np.isnan(self.window)

    def choose(self, losses: Losses) -> Array:
        """Pooling is considered only if a pooled candidate wins by a paired standard error."""
        guarded = self.pooled & (self.alpha > 0)
        if guarded.all() or not guarded.any():
            return losses.best()
        plain = losses.mean[:, ~guarded].min(axis=1, keepdims=True)
        convincing = ((losses.mean + losses.se)[:, guarded] < plain).any(axis=1, keepdims=True)
        return losses.best(convincing | ~guarded)

    def subspaces(self, covariances: Covariances, rank: int, rough: bool = False) -> Subspaces:
        plain = self.alpha[~self.pooled]
        if not self.pooled.any():
            return covariances.path(rank, plain, rough)
        parts = [covariances.path(rank, plain, rough).bases()] if plain.size else []
        parts.append(np.stack([self._pooled_bases(s, rank) for s in covariances.matrices]))
        return Subspaces(np.concatenate(parts, axis=1))

    def solve(
        self, covariances: Covariances, rank: int, chosen: Array, rough: bool = False
    ) -> Array:
        """The basis of each problem's chosen candidate."""
        pooled = self.pooled[chosen] & (self.alpha[chosen] > 0)
        if not pooled.any():
            return covariances.solve(rank, self.alpha[chosen], rough)
        targets = covariances.matrices.copy()
        for problem, index in zip(np.flatnonzero(pooled), chosen[pooled], strict=True):
            targets[problem] += self.alpha[index] * self._pull(targets[problem], self.window[index])
        return DenseCovariances(targets).solve(rank, self.alpha[chosen] * ~pooled)

    def _pull(self, matrix: Array, window: float) -> Array:
        """pool(S) − S. Constant columns keep their place in the layout."""
        assert self.layout is not None
        if isinstance(self.live, slice):
            return pool(matrix, self.layout, window) - matrix
        whole, live = np.zeros((prod(self.layout),) * 2, matrix.dtype), np.ix_(self.live, self.live)
        whole[live] = matrix
        return pool(whole, self.layout, window)[live] - matrix

    def _pooled_bases(self, matrix: Array, rank: int, precision: type = np.float32) -> Array:
        """Single precision halves the time, and ranks candidates unless the spectrum is steep."""
        scaled: Array = (matrix / (np.trace(matrix) or 1)).astype(precision)
        bases = []
        for window in dict.fromkeys(self.window[self.pooled].tolist()):
            pull = self._pull(scaled, window)
            for alpha in self.alpha[self.window == window].tolist():
                values, basis = leading_by_products(scaled + alpha * pull, rank, 1e-5)
                if precision is np.float32 and values[-1] < 1e-4 * values[0]:
                    return self._pooled_bases(matrix, rank, np.float64)
                bases.append(basis)
        return whitened(np.array(bases, dtype=np.float64))


PCA = Grid(np.zeros(1), np.full(1, np.nan))


def check_strengths(alpha: Any, path: str) -> Array:
    if path == "mask":
        return check_fractions(alpha, "alpha on the mask path", 0.5, below=True)
    return check_fractions(alpha, "alpha")


def check_grid(alpha: Any, path: Any, layout: Any, window: Any, p: int) -> tuple[Grid, dict]:
    """The candidates, and the options as plain values. PCA is in every search of α."""
    check_choice(path, "path", PATHS)
    layout = None if layout is None else check_layout(layout, p)
    window = check_window(window, layout)
    if isinstance(alpha, str):
        if alpha != "cv":
            raise InputError(f'alpha must be "cv", a number or a grid; got {shown(alpha)}.')
        plain, strengths = PATHS[path], np.array(POOLED_STRENGTHS[path])
    else:
        given = check_strengths(alpha, path)
        plain = np.union1d(given, [0.0]) if given.ndim else given[None]
        alpha = plain.tolist() if len(plain) > 1 else float(plain[0])
        strengths = plain[plain > 0]
    options = {"alpha": alpha, "path": path, "layout": layout, "window": window}
    if window is not None:
        return Grid(plain, np.full(len(plain), window), layout), options
    if layout is None or not strengths.size:
        return Grid(plain, np.full(len(plain), np.nan)), options
    if isinstance(alpha, float):
        plain = plain[:0]
    alphas = np.concatenate([plain, np.tile(strengths, len(WINDOWS))])
    windows = np.concatenate([np.full(len(plain), np.nan), np.repeat(WINDOWS, len(strengths))])
    return Grid(alphas, windows, layout), options


def usable_grid(grid: Grid, prepared: Prepared) -> Grid:
    """Scaling leaves no diagonal to attenuate."""
    if grid.layout is None:
        return PCA if prepared.scaled else grid
    kept = grid.pooled | (grid.alpha == 0) | (not prepared.scaled)
    return replace(grid, alpha=grid.alpha[kept], window=grid.window[kept], live=prepared.live)


def sample_for(grid: Grid, prepared: Prepared, rank: int) -> Sample:
    # Pooling takes matrices from wide complete data as it needs them, unless folds rescale them.
    matrices = grid.layout is not None and (prepared.scaled or not prepared.complete)
    return sample_of(prepared, rank, matrices, bool(grid.alpha.any()))
