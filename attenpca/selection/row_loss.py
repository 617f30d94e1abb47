"""The reconstruction loss of candidate subspaces on rows that they were not fitted to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..covariance.sample import Covariances
from ..data.sparse_zeros import ShiftedRows
from ..linalg import packed
from ..linalg.subspace import Subspaces, principal_axes
from ..runtime.arrays import Array, slices, squared_norms


@dataclass(frozen=True)
class RowScorer:
    """Candidates' subspaces; and for rows with gaps, their principal ``axes`` and ``ridges``."""

    subspaces: Subspaces
    axes: Array | None = None
    ridges: Array | None = None

    @staticmethod
    def of(covariances: Covariances, subspaces: Subspaces, gaps: bool) -> "RowScorer":
        full = subspaces.coordinates.shape[2] == covariances.diagonal.shape[1]
        return RowScorer(
            subspaces, *(_axes_and_ridges(covariances, subspaces) if gaps and not full else ())
        )

    def take(self, problems: slice) -> "RowScorer":
        coordinates, frame = self.subspaces.coordinates, self.subspaces.frame
        subspaces = Subspaces(coordinates[problems], None if frame is None else frame[problems])
        if self.axes is None or self.ridges is None:
            return RowScorer(subspaces)
        return RowScorer(subspaces, self.axes[problems], self.ridges[:, problems])

    def losses(self, rows: Any) -> Array:
        """The squared error on each held-out row's observed cells: (B, candidate, m)."""
        coordinates, frame = self.subspaces.coordinates, self.subspaces.frame
        count, candidates, rank, size = coordinates.shape
        if isinstance(rows, ShiftedRows):
            vectors = coordinates[0].reshape(-1, size)
            scores = rows.scores(vectors) if frame is None else rows.scores(frame[0]) @ vectors.T
            return (rows.row_squares - squared_norms(scores.reshape(-1, candidates, rank)).T)[None]
        total = squared_norms(rows)[:, None]
        if np.isnan(total).any():
            if self.axes is None or self.ridges is None:
                return np.zeros((count, candidates, rows.shape[1]))
            return _incomplete_losses(rows, self.axes, self.ridges)
        framed = rows.mT if frame is None else frame @ rows.mT
        scores = (coordinates.reshape(count, -1, size) @ framed).reshape(
            count, candidates, rank, -1
        )
        losses = total - np.einsum("bckm,bckm->bcm", scores, scores)
        if (losses.sum(axis=-1) < 1e-7 * total.sum(axis=-1)).any():
            # The difference has lost its digits; form the residuals.
            for index, basis in enumerate(self.subspaces.bases().swapaxes(0, 1)):
                losses[:, index] = squared_norms(rows - scores[:, index].mT @ basis)
        return losses


def _incomplete_losses(held: Array, bases: Array, ridge: Array) -> Array:
    """Each candidate fills the rows from its own subspace, so that none is favoured."""
    count, candidates, rank, _ = bases.shape
    missing = held != held
    values = np.where(missing, 0, held).mT
    scores = (bases.reshape(count, -1, bases.shape[-1]) @ values).reshape(
        count, candidates, rank, -1
    )
    change = -np.einsum("bckm,bckm->bcm", scores, scores)
    rows, columns = (np.flatnonzero(missing.any(axis=(0, axis))) for axis in (2, 1))
    gaps = np.ascontiguousarray(missing[:, rows][..., columns].mT) * -1.0
    for part in slices(candidates, count * packed.length(rank) * max(gaps.shape[1:]), 2**20):
        # The basis is orthonormal, so its Gram matrix on the observed cells is I less the gaps'.
        products = packed.outer(np.moveaxis(bases[:, part][..., columns], 2, 0))
        system = (
            (products.swapaxes(0, 1).reshape(count, -1, len(columns)) @ gaps)
            .reshape(count, len(products), -1, len(rows))
            .swapaxes(0, 1)
        )
        right, shrink = np.moveaxis(scores[:, part][..., rows], 2, 0), ridge[:, :, part, None]
        system[packed.diagonal_positions(rank)] += 1 + shrink
        fitted = packed.solution(system, right) * (1 + shrink)
        system[packed.diagonal_positions(rank)] -= shrink
        change[:, part, rows] = packed.quadratic(system, fitted) - 2 * (fitted * right).sum(axis=0)
    return change + squared_norms(values.mT)[:, None]


def _axes_and_ridges(covariances: Covariances, subspaces: Subspaces) -> tuple[Array, Array]:
    """Principal axes of each candidate, and noise over signal along them: (k, B, candidate).

    The noise is the mean variance outside the subspace.
    """
    coordinates, frame = subspaces.coordinates, subspaces.frame
    if frame is None:
        projected = covariances.project(coordinates)
    else:
        projected = coordinates @ covariances.project(frame)[:, None] @ coordinates.mT
    bases, variances = principal_axes(subspaces.bases(), projected)
    total, (rank, p) = covariances.diagonal.sum(axis=1)[:, None, None], bases.shape[2:]
    outside = (total - variances.sum(axis=-1, keepdims=True)) / (p - rank)
    # Below this floor, rounding would rule the scores of sparse rows.
    noise = np.maximum(outside, 1e-11 * total + 1e-100)
    return bases, np.moveaxis(noise / np.maximum(variances - noise, 1e-9 * noise), 2, 0)
