"""The candidates of ``fit_projector``: strengths of attenuation and of pooling."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from math import inf
from typing import Any

import numpy as np

from ..covariance.neighbours import Neighbours
from ..covariance.pooling import check_layout, check_shape, check_window
from ..covariance.sample import Stack
from ..data.options import MAX_GRID, check_choice, check_fractions, shown
from ..data.standardized import Prepared
from ..linalg.eigen import rough_bases
from ..linalg.matrix_stack import DenseCovariances
from ..linalg.subspace import Subspaces
from ..results.fit import SearchPath
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .blend import Blend
from .candidates import Candidates, Solved
from .recipes import Recipe, recipes_for

PATHS = {"direct": np.arange(21) / 20, "mask": np.arange(10) / 20}
PATHS["blend"] = PATHS["direct"]
BLENDED_STRENGTHS = {"direct": (1.0,), "mask": (0.45,), "blend": (0.5, 1.0)}
WINDOWS = (1.0, 3.0, 9.0, inf)


@dataclass(frozen=True)
class Attenuated(Candidates):
    """S − α·diag(S), at increasing ``strengths``."""

    strengths: Array

    @property
    def alpha(self) -> Array:
        return self.strengths

    @property
    def is_pca(self) -> Array:
        return self.strengths == 0

    def subspaces(self, stack: Stack, rank: int, rough: bool) -> Subspaces:
        return stack.covariances.path(rank, self.strengths, rough)

    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        alpha = self.strengths[members]
        if not alpha.any():
            return Solved(*stack.covariances.principal(rank))
        return Solved(stack.covariances.solve(rank, alpha, rough))


PCA = Attenuated(np.zeros(1))


@dataclass(frozen=True)
class Pooled(Candidates):
    """S + α·(pool(S) − S), at paired ``strengths`` and ``windows``."""

    strengths: Array
    windows: Array
    neighbours: Neighbours

    @property
    def needs_matrices(self) -> bool:
        return True

    @property
    def alpha(self) -> Array:
        return self.strengths

    @property
    def is_pca(self) -> Array:
        return self.strengths == 0

    @property
    def guarded(self) -> Array:
        return self.strengths > 0

    def described(self) -> dict[str, Array]:
        return {"alpha": self.strengths, "window": self.windows}

    def subspaces(self, stack: Stack, rank: int, rough: bool) -> Subspaces:
        every = partial(self._targets, members=range(len(self.strengths)))
        return Subspaces(
            np.stack([rough_bases(every, s, rank) for s in stack.covariances.matrices])
        )

    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        pairs = zip(stack.covariances.matrices, members, strict=True)
        targets = np.stack([next(self._targets(matrix, [member])) for matrix, member in pairs])
        return Solved(DenseCovariances(targets).principal(rank)[0])

    def _targets(self, matrix: Array, members: Iterable[int]) -> Iterator[Array]:
        for window, run in groupby(members, lambda member: float(self.windows[member])):
            yield from self.neighbours.pooled(matrix, window, self.strengths[list(run)].tolist())


def check_strengths(alpha: Any, path: str, limit: float = inf) -> Array:
    if path == "mask":
        return check_fractions(alpha, "alpha on the mask path", 0.5, below=True, limit=limit)
    return check_fractions(alpha, "alpha", limit=limit)


def check_strength_options(
    alpha: Any, path: Any, layout: Any, window: Any, p: int
) -> dict[str, Any]:
    """As plain values. PCA is in every search of α."""
    check_choice(path, "path", PATHS)
    blending = window is None and isinstance(alpha, str | SearchPath)
    if layout is not None:
        layout = check_shape(layout, p) if blending else check_layout(layout, p)
    if isinstance(alpha, SearchPath):
        if alpha.recipes is None or not blending or (alpha.recipes[:, 1:3].any() and not layout):
            raise InputError("alpha may be the path of a blended fit, with that fit's layout.")
    elif not isinstance(alpha, str):
        given = check_strengths(alpha, path, MAX_GRID)
        alpha = (
            np.union1d(given, [0.0]).tolist() if given.ndim and given.any() else float(given.max())
        )
    elif alpha != "cv":
        raise InputError(f'alpha must be "cv", a number or a grid; got {shown(alpha)}.')
    return {"alpha": alpha, "path": path, "layout": layout, "window": check_window(window, layout)}


def searches_a_blend(options: Mapping[str, Any]) -> bool:
    free = isinstance(options["alpha"], str) and options["window"] is None
    return free and bool(options["layout"] or options["path"] == "blend")


def strength_candidates(options: Mapping[str, Any], prepared: Prepared) -> tuple[Candidates, ...]:
    alpha, path, layout, window = (options[name] for name in ("alpha", "path", "layout", "window"))
    neighbours = layout and Neighbours(layout, prepared.live, prepared.data.blank)
    if isinstance(alpha, SearchPath):
        recipes = [Recipe(*steps) for steps in np.asarray(alpha.recipes).tolist()]
        return (Blend(recipes, prepared, neighbours, alpha.weight),)
    searched = isinstance(alpha, str)
    plain = PATHS[path] if searched else np.array(alpha, dtype=float, ndmin=1)
    if window is not None:
        return (Pooled(plain, np.full(len(plain), window), neighbours),)
    if searches_a_blend(options):
        strengths = BLENDED_STRENGTHS["direct" if layout and path == "blend" else path]
        return (Blend(recipes_for(prepared, layout, strengths), prepared, neighbours),)
    # Scaling leaves no diagonal to attenuate.
    attenuated = PCA if prepared.scaled else Attenuated(plain)
    if layout is None or not plain.any():
        return (attenuated,)
    pooled = plain[plain > 0]
    pooling = Pooled(np.tile(pooled, len(WINDOWS)), np.repeat(WINDOWS, len(pooled)), neighbours)
    return (attenuated, pooling) if len(plain) > 1 else (pooling,)
