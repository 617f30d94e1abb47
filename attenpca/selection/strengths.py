"""The candidates of ``fit_projector``: strengths of attenuation and of pooling."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from math import inf, prod
from typing import Any

import numpy as np

from ..covariance.pooling import Layout, check_layout, check_window, pooled
from ..covariance.sample import Stack
from ..data.options import MAX_GRID, check_choice, check_fractions, shown
from ..data.standardized import Prepared
from ..linalg.eigen import leading_by_products
from ..linalg.matrix_stack import DenseCovariances
from ..linalg.subspace import Subspaces, whitened
from ..runtime.arrays import Array, on_all_columns
from ..runtime.errors import InputError
from .candidates import Candidates, Solved

PATHS = {"direct": np.arange(21) / 20, "mask": np.arange(10) / 20}
WINDOWS = (1.0, 3.0, 9.0, inf)
POOLED_STRENGTHS = {"direct": (0.25, 0.7, 1.0), "mask": (0.25, 0.45)}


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
    """S + α·(pool(S) − S), at paired ``strengths`` and ``windows``.

    ``live`` says which of the layout's columns the covariances hold.
    """

    strengths: Array
    windows: Array
    layout: Layout
    live: Array | slice
    blank: Array | None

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
        return Subspaces(np.stack([self._bases(s, rank) for s in stack.covariances.matrices]))

    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        pairs = zip(stack.covariances.matrices, members, strict=True)
        targets = np.stack([next(self._targets(matrix, [member])) for matrix, member in pairs])
        return Solved(DenseCovariances(targets).principal(rank)[0])

    def _targets(self, matrix: Array, members: Iterable[int]) -> Iterator[Array]:
        # Constant columns keep their place in the layout.
        p, live = prod(self.layout), self.live
        whole = on_all_columns(on_all_columns(matrix, live, p).T, live, p).T.astype(
            matrix.dtype, copy=False
        )
        for window, run in groupby(members, lambda member: float(self.windows[member])):
            for target in pooled(
                whole, self.layout, window, self.strengths[list(run)].tolist(), self.blank
            ):
                yield target[live][:, live]

    def _bases(self, matrix: Array, rank: int, precision: type = np.float32) -> Array:
        """Single precision halves the time, and ranks candidates unless the spectrum is steep."""
        scaled: Array = (matrix / (np.trace(matrix) or 1)).astype(precision)
        bases = []
        for target in self._targets(scaled, range(len(self.strengths))):
            values, basis = leading_by_products(target, rank, 1e-5)
            if precision is np.float32 and values[-1] < 1e-4 * values[0]:
                return self._bases(matrix, rank, np.float64)
            bases.append(basis)
        return whitened(np.array(bases, dtype=np.float64))


def check_strengths(alpha: Any, path: str, limit: float = inf) -> Array:
    if path == "mask":
        return check_fractions(alpha, "alpha on the mask path", 0.5, below=True, limit=limit)
    return check_fractions(alpha, "alpha", limit=limit)


def check_strength_options(
    alpha: Any, path: Any, layout: Any, window: Any, p: int
) -> dict[str, Any]:
    """As plain values. PCA is in every search of α."""
    check_choice(path, "path", PATHS)
    layout = None if layout is None else check_layout(layout, p)
    if not isinstance(alpha, str):
        given = check_strengths(alpha, path, MAX_GRID)
        alpha = (
            np.union1d(given, [0.0]).tolist() if given.ndim and given.any() else float(given.max())
        )
    elif alpha != "cv":
        raise InputError(f'alpha must be "cv", a number or a grid; got {shown(alpha)}.')
    return {"alpha": alpha, "path": path, "layout": layout, "window": check_window(window, layout)}


def strength_candidates(options: Mapping[str, Any], prepared: Prepared) -> tuple[Candidates, ...]:
    alpha, path, layout, window = (options[name] for name in ("alpha", "path", "layout", "window"))
    searched = isinstance(alpha, str)
    plain = PATHS[path] if searched else np.array(alpha, dtype=float, ndmin=1)
    if window is not None:
        return (
            Pooled(plain, np.full(len(plain), window), layout, prepared.live, prepared.data.blank),
        )
    # Scaling leaves no diagonal to attenuate.
    attenuated = PCA if prepared.scaled else Attenuated(plain)
    if layout is None or not plain.any():
        return (attenuated,)
    strengths = np.array(POOLED_STRENGTHS[path]) if searched else plain[plain > 0]
    pairs = np.tile(strengths, len(WINDOWS)), np.repeat(WINDOWS, len(strengths))
    pooling = Pooled(*pairs, layout, prepared.live, prepared.data.blank)
    return (attenuated, pooling) if len(plain) > 1 else (pooling,)
