"""The covariances of sparse data whose absent entries are zeros."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..data.sparse_zeros import ZeroRows
from ..linalg.eigen import leading_of_operator
from ..linalg.matrix_stack import DenseCovariances
from ..linalg.pencil import pencil_path
from ..linalg.subspace import Subspaces
from ..runtime.arrays import Array
from .sample import Sample, Split, Stack

# Up to this many columns, one sparse p × p product is quicker than many thin ones.
MAX_PRODUCT_COLUMNS = 512
# The subspaces at these shares of a path's length together hold those between them.
ANCHORS = (0, 0.35, 0.7, 1)


@dataclass(frozen=True)
class ZeroCovariances:
    """A stack of one covariance, Σ share_i·row_i row_iᵀ, known through products with the rows."""

    rows: ZeroRows
    shares: Array

    @cached_property
    def diagonal(self) -> Array:
        return self.rows.column_squares(self.shares)[None]

    @property
    def matrices(self) -> Array:
        return self.rows.scatter(self.shares)[None]

    def take(self, problems: Array) -> Self:
        return self

    def divided(self, spreads: Array) -> Self:
        return replace(self, rows=self.rows.moved(0 * spreads[0], spreads[0]))

    def times(self, vectors: Array) -> Array:
        flat = vectors.reshape(-1, vectors.shape[-1])
        return self.rows.combined(self.rows.scores(flat) * self.shares[:, None]).reshape(
            vectors.shape
        )

    def project(self, vectors: Array) -> Array:
        return self.times(vectors) @ vectors.mT

    def outside(self, basis: Array) -> None:
        return None

    def principal(self, rank: int) -> tuple[Array, None]:
        return self.solve(rank, np.zeros(1)), None

    def solve(self, rank: int, alpha: Array, rough: bool = False) -> Array:
        return self._leading(rank, alpha[0], 1e-6 if rough else 1e-12)[None]

    def path(self, rank: int, alphas: Array, rough: bool = False) -> Subspaces:
        count = min(rank + 2, self.diagonal.size)
        anchors = np.vstack([self._leading(count, share * alphas[-1], 1e-6) for share in ANCHORS])
        frame = np.linalg.svd(anchors, full_matrices=False)[2][None]
        loss = (frame * self.diagonal) @ frame.mT
        return Subspaces(pencil_path(self.project(frame), loss, rank, alphas), frame)

    def _leading(self, count: int, alpha: float, tolerance: float) -> Array:
        # ARPACK's test is relative to each eigenvalue, so all are lifted above zero.
        lift = (alpha + 1e-9) * self.diagonal.max() - alpha * self.diagonal
        return leading_of_operator(lambda v: self.times(v) + lift * v, lift.size, count, tolerance)[
            1
        ]


class ZeroSample(Sample):
    stack_size = 1

    def _unscaled_whole(self) -> Stack:
        return replace(self.unscaled(np.ones((1, self.prepared.shape[0]))), counts=None)

    def unscaled(self, counts: Array) -> Stack:
        rows, (weights,) = self.prepared.rows.zeros, self.prepared.weighting(counts)
        means = rows.combined(weights[:, None] / weights.sum()) * self.prepared.centered
        covariances = ZeroCovariances(rows.moved(means[0], None), weights / (weights.sum() - 1))
        if means.size <= MAX_PRODUCT_COLUMNS:
            return Stack(DenseCovariances(covariances.matrices), means, counts)
        return Stack(covariances, means, counts)

    def split(self, train: Array, held: Array, by_row: bool) -> Split:
        stack, rows, chosen = self.training(train), self.prepared.rows.zeros, np.flatnonzero(held)
        rows = replace(rows, stored=rows.stored[chosen])
        spread = None if stack.spreads is None else stack.spreads[0]
        return Split(stack, rows.moved(stack.means[0], spread), held[:, chosen])
