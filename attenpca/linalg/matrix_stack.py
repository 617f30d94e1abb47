"""A stack of covariances held as matrices: small and tall data."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array, diagonals
from .eigen import leading_graded, leading_of_stack
from .pencil import pencil_path
from .subspace import Subspaces

# The whole spectrum of a matrix is cheap up to this size.
MAX_SPECTRUM = 512


def attenuated(matrices: Array, alpha: float | Array) -> Array:
    result = matrices.copy()
    diagonals(result)[:] *= 1 - np.asarray(alpha)[..., None]
    return result


def is_graded(variances: Array, rank: int, ratio: float = 10_000) -> bool:
    """Whether a few columns are ``ratio`` times as spread, and so hide later components."""
    place = max(variances.shape[-1] - rank - 1, 0)
    modest = np.partition(variances, place, axis=-1)[..., place]
    return bool((variances.max(axis=-1) > ratio**2 * modest).any())


@dataclass(frozen=True)
class DenseCovariances:
    matrices: Array

    @property
    def diagonal(self) -> Array:
        return diagonals(self.matrices)

    def take(self, problems: Array) -> "DenseCovariances":
        return DenseCovariances(self.matrices[problems])

    def divided(self, spreads: Array) -> "DenseCovariances":
        """Of the columns over each problem's ``spreads``."""
        return DenseCovariances(self.matrices / spreads[:, None] / spreads[..., None])

    def times(self, vectors: Array) -> Array:
        flat = vectors.reshape(len(vectors), -1, vectors.shape[-1])
        return (flat @ self.matrices).reshape(vectors.shape)

    def project(self, vectors: Array) -> Array:
        """V S Vᵀ, for sets of vectors indexed by problem first."""
        return self.times(vectors) @ vectors.mT

    def outside(self, basis: Array, scores: Array) -> Array | None:
        """A small matrix whose eigenvalues are the first problem's variances outside a basis."""
        if basis.shape[1] > MAX_SPECTRUM:
            return None
        rest = self.matrices[0] - basis.T @ (basis @ self.matrices[0])
        return rest - (rest @ basis.T) @ basis

    def path(self, rank: int, alphas: Array, rough: bool = False) -> Subspaces:
        """The attenuated subspaces at every α, accurately enough to compare their losses."""
        if is_graded(self.diagonal, rank):
            each = [self.solve(rank, np.full(len(self.matrices), alpha)) for alpha in alphas]
            return Subspaces(np.stack(each, axis=1))
        return Subspaces(pencil_path(self.matrices, self.diagonal, rank, alphas))

    def principal(self, rank: int) -> tuple[Array, Array | None]:
        """PCA's bases and, where solving gives them, the variances along these."""
        if is_graded(self.diagonal, rank):
            return self.solve(rank, np.zeros(len(self.matrices))), None
        values, vectors = leading_of_stack(self.matrices, rank)
        return vectors, values

    def solve(self, rank: int, alpha: Array, rough: bool = False) -> Array:
        """Each problem's subspace at its own α, to rounding even if ``rough`` would do."""
        targets = attenuated(self.matrices, alpha)
        if is_graded(self.diagonal, rank):
            pairs = zip(targets, self.diagonal, strict=True)
            return np.stack([leading_graded(target, rank, sizes) for target, sizes in pairs])
        return leading_of_stack(targets, rank)[1]
