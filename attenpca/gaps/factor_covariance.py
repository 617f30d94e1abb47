"""The covariance that a factor model's conditional means leave out of the filled rows."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.cells import Block, Cells
from ..data.rows import Moments
from ..linalg import packed
from ..runtime.arrays import Array, slices
from ..runtime.streams import sum_blocks
from ..runtime.threads import all_blas_threads
from .factor_model import Models, filled_rows


@dataclass(frozen=True)
class Unseen:
    """Σ_i w_i·M_i(WᵀΣ_iW + noise)M_i for each model, where M_i picks the gaps of row i.

    Only the rows and ``columns`` that have gaps are held: ``missing`` (m, q), ``weights``
    (B, k, q), ``spread`` (B, m, k, k) for w_i·Σ_i, and the summed ``noise`` (B, p).
    """

    columns: Array
    missing: Array
    weights: Array
    spread: Array
    noise: Array

    @staticmethod
    def of(models: Models, missing: Array, spread: Array, weights: Array) -> "Unseen":
        """``spread`` is packed, (·, B, m), and already weighted."""
        rows = np.flatnonzero(missing.any(axis=1) & weights.any(axis=0))
        columns = np.flatnonzero(missing.any(axis=0))
        return Unseen(
            columns,
            missing[np.ix_(rows, columns)],
            models.a[:-1, :, columns].swapaxes(0, 1),
            np.ascontiguousarray(packed.unpack(spread[..., rows]).transpose(2, 3, 0, 1)),
            (weights @ missing) * models.unseen_variance,
        )

    @property
    def diagonal(self) -> Array:
        diagonal = self.noise.copy()
        for component in range(self.weights.shape[1]):
            summed = self.spread[:, :, component].mT @ self.missing
            diagonal[:, self.columns] += (summed * self.weights).sum(axis=1) * self.weights[
                :, component
            ]
        return diagonal

    @property
    def matrices(self) -> Array:
        count, k, q = self.weights.shape
        shared = np.zeros((count, q, q))
        with all_blas_threads(2 * self.missing.size * q):
            for component in range(k):
                tied = (self.spread[:, :, component] @ self.weights) * self.missing
                shared += (self.missing.T @ tied) * self.weights[:, component, :, None]
        matrices = self.noise[..., None] * np.eye(self.noise.shape[1])
        matrices[:, self.columns[:, None], self.columns] += shared
        return matrices

    def apply(self, vectors: Array) -> Array:
        """Its product with rows of vectors, for a single model."""
        (weights,), (spread,), (m, q) = self.weights, self.spread, self.missing.shape
        image, k = vectors * self.noise, len(weights)
        for part in slices(len(vectors) if m else 0, k * max(m, q), 2**20):
            flat = (weights[:, None] * vectors[part, self.columns]).reshape(-1, q)
            along = spread @ (self.missing @ flat.T).reshape(m, k, -1)
            back = (along.reshape(m, -1).T @ self.missing).reshape(k, -1, q)
            image[part, self.columns] += np.einsum("avq,aq->vq", back, weights)
        return image


def factor_moments(models: Models, cells: Cells, weights: Array) -> Moments:
    """The rows' expected moments under each model and its row of weights."""

    def of_block(block: Block) -> tuple[Moments]:
        (b, covariance), own = models.posterior(block), weights[:, block.rows]
        rows, missing = filled_rows(block, b, models.a)
        filled, unseen = Moments.of(rows, own), Unseen.of(models, missing, covariance * own, own)
        return (replace(filled, products=filled.products + unseen.matrices),)

    return sum_blocks(of_block, cells.blocks)[0]
