"""Bases of subspaces. Below the public functions a basis is k × p: one vector a row."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ..runtime.arrays import Array, squared_norms


@dataclass(frozen=True)
class Subspaces:
    """Orthonormal bases for (problem, candidate), as coordinates in one frame for each problem.

    Without a frame, the coordinates are the bases themselves.
    """

    coordinates: Array
    frame: Array | None = None
    converged: bool = True

    def bases(self) -> Array:
        return self.coordinates if self.frame is None else self.coordinates @ self.frame[:, None]


def orthonormal(vectors: Array) -> Array:
    """Householder QR of one set of rows: orthonormal even where the rows are dependent."""
    packed, reflectors, _, _ = lapack.dgeqrf(vectors.T)
    return lapack.dorgqr(packed, reflectors, overwrite_a=True)[0].T


def whitened(vectors: Array) -> Array:
    """Cholesky QR of a stack of well-conditioned sets of rows."""
    return np.linalg.inv(np.linalg.cholesky(vectors @ vectors.mT)) @ vectors


def distance(first: Array, second: Array) -> Array:
    """Frobenius sin Θ distance. The form √(k − Σσ²) could not see below 1e-8."""
    return np.sqrt(squared_norms(second - (second @ first.mT) @ first).sum(axis=-1))


def principal_axes(bases: Array, projected: Array) -> tuple[Array, Array]:
    """Rotate each basis to diagonalise its projected covariance; also the variances, decreasing."""
    variances, rotation = np.linalg.eigh(projected)
    return rotation[..., ::-1].mT @ bases, np.maximum(variances[..., ::-1], 0)


def standard_signs(basis: Array) -> Array:
    """The signs that make each vector's largest entry positive; near-ties go to the first."""
    size = np.abs(basis)
    largest = (size >= size.max(axis=1, keepdims=True) * (1 - 1e-7)).argmax(axis=1)
    return np.where(basis[np.arange(len(basis)), largest] < 0, -1.0, 1.0)
