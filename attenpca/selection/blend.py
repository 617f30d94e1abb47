"""Blending candidates instead of picking one, which with few rows would follow the noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..covariance.neighbours import Neighbours
from ..covariance.sample import Stack
from ..data.standardized import Prepared
from ..linalg.eigen import leading_of_rows, rough_bases
from ..linalg.matrix_stack import DenseCovariances
from ..linalg.subspace import Subspaces
from ..runtime.arrays import Array
from ..runtime.threads import all_blas_threads, map_blocks
from .candidates import Candidates, Solved
from .holdout import Losses
from .recipes import MAX_WEIGHTED_ROWS, Recipe, attenuated_rows, with_shrunk_correlations

DRAWS = 256
# Each candidate in a blend must be solved, and lighter ones than this hardly move it.
LEAST_WEIGHT = 0.03
# A standard error is added to each candidate's loss, as long as none beats PCA by more than this
# many. Beyond that it fades, since it would only favour the timid among good candidates.
CLEAR_GAIN = 1.5


@dataclass(frozen=True)
class Blend(Candidates):
    """The ``recipes``, with ``held`` weights or with those that held-out rows give them."""

    recipes: Sequence[Recipe]
    prepared: Prepared
    neighbours: Neighbours | None
    held: Array | None = None

    @property
    def alpha(self) -> Array:
        return np.array([recipe.alpha for recipe in self.recipes], dtype=float)

    @property
    def is_pca(self) -> Array:
        return ~np.array(self.recipes).any(axis=1)

    @property
    def needs_matrices(self) -> bool:
        return any(recipe.needs_matrix for recipe in self.recipes)

    @property
    def searches(self) -> bool:
        return self.held is None

    @property
    def blends(self) -> bool:
        return True

    def described(self) -> dict[str, Array]:
        windows = np.array([recipe.window or np.nan for recipe in self.recipes])
        return {"alpha": self.alpha, "window": windows}

    def weigh(self, losses: Losses | None, count: int) -> Array:
        """How often each would win, if the held-out rows were drawn again: (problem, candidate)."""
        if losses is None:
            return np.tile(np.asarray(self.held), (count, 1))
        assert losses.covariance is not None
        values, vectors = np.linalg.eigh(losses.covariance)
        root = (vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.mT
        noise = root @ np.random.default_rng(0).standard_normal((len(self.recipes), DRAWS))
        gains = (losses.mean[:, :1] - losses.mean) / (losses.se + losses.rounding + 1e-300)
        caution = (CLEAR_GAIN / np.maximum(gains.max(axis=1, keepdims=True), CLEAR_GAIN)) ** 2
        drawn = (losses.mean + caution * losses.se)[..., None] + np.dstack([noise, -noise])
        # Ties, and differences that are only rounding, go to PCA.
        drawn[:, 0] -= 1e-9 * np.abs(losses.mean[:, :1]) + losses.rounding
        wins = (drawn.argmin(axis=1)[:, None] == np.arange(len(noise[0]))[:, None]).mean(axis=2)
        wins[wins < LEAST_WEIGHT] = 0
        return wins / wins.sum(axis=1, keepdims=True)

    def subspaces(self, stack: Stack, rank: int, rough: bool) -> Subspaces:
        wanted = np.ones((len(stack.means), len(self.recipes)), dtype=bool)
        return Subspaces(self._bases(stack, rank, wanted, True))

    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        """The leading vectors of the mean projector, under the weights ``members``."""
        bases = self._bases(stack, rank, members > 0, rough) * np.sqrt(members)[..., None, None]
        each = (
            own[weights > 0].reshape(-1, bases.shape[-1])
            for own, weights in zip(bases, members, strict=True)
        )
        return Solved(np.stack([leading_of_rows(vectors, rank) for vectors in each]))

    def _bases(self, stack: Stack, rank: int, wanted: Array, rough: bool) -> Array:
        """(problem, candidate, k, p), and zero where it is not wanted."""
        bases = np.zeros((*wanted.shape, rank, stack.means.shape[1]))
        bases[:, 0] = stack.covariances.principal(rank)[0]
        simple = np.array([not (each.changes_rows or each.needs_matrix) for each in self.recipes])
        for index in np.flatnonzero(simple & wanted.any(axis=0) & ~self.is_pca).tolist():
            strength = np.full(len(bases), self.recipes[index].alpha)
            bases[:, index] = stack.covariances.solve(rank, strength, rough)

        def fill(one: int) -> None:
            problem = _Problem(self, stack.take(np.array([one])), bases[one, 0])
            for index in np.flatnonzero(wanted[one] & ~simple).tolist():
                bases[one, index] = problem.basis(self.recipes[index], rough)

        # Threads would each hold their own p × p matrices.
        list((map_blocks if 64 < bases.shape[-1] <= 1024 else map)(fill, range(len(bases))))
        return bases


@dataclass(frozen=True)
class _Problem:
    """One covariance of a stack, with PCA's basis for it."""

    blend: Blend
    stack: Stack
    pca: Array

    @cached_property
    def weights(self) -> Array:
        prepared, counts = self.blend.prepared, self.stack.counts
        return prepared.weighting(np.ones(prepared.shape[0]) if counts is None else counts[0])

    @cached_property
    def rows(self) -> tuple[Array, Array]:
        """With their weights. Many rows, which are never reweighted, give way to a root."""
        stack, source, used = self.stack, self.blend.prepared.rows, self.weights > 0
        if len(used) > MAX_WEIGHTED_ROWS and isinstance(stack.covariances, DenseCovariances):
            values, vectors = np.linalg.eigh(stack.covariances.matrices[0])
            return vectors.T, values.clip(0) + 1e-300
        rows = (
            stack.fillers[0]()[used] if stack.fillers else source.standardize(source.values[used])
        )
        return stack.in_units(rows[None])[0], self.weights[used]

    def basis(self, recipe: Recipe, rough: bool) -> Array:
        rank, neighbours = len(self.pca), self.blend.neighbours
        if recipe.changes_rows:
            rows = attenuated_rows(*self.rows, self.pca, recipe, self.blend.prepared.centered)
            rows = neighbours.smoothed(rows, recipe.width) if neighbours and recipe.width else rows
            if not recipe.needs_matrix:
                return leading_of_rows(rows, rank)
            with all_blas_threads(rows.size * rows.shape[1]):
                matrix = rows.T @ rows
        else:
            matrix = self.stack.covariances.matrices[0]

        def targets(matrix: Array) -> Iterable[Array]:
            if neighbours:
                return neighbours.pooled(matrix, recipe.window, [float(recipe.alpha)])
            return [with_shrunk_correlations(matrix, recipe, float(self.weights.sum()))]

        if rough and neighbours:
            return rough_bases(targets, matrix, rank)[0]
        return DenseCovariances(np.stack(list(targets(matrix)))).principal(rank)[0][0]
