"""The reconstruction loss of candidate subspaces on rows that they were not fitted to."""

from dataclasses import dataclass

import numpy as np

from ..foundations import packed
from ..foundations.arrays import Array, slices, squared_norms
from ..foundations.dense import DenseCovariances
from ..foundations.subspace import Subspaces, principal_axes
from ..foundations.wide import RowCovariances
from .conditional import least_noise

Covariances = DenseCovariances | RowCovariances


@dataclass(frozen=True)
class Split:
    """A stack of training covariances, each with held-out ``rows`` (B, m, p) about its centre.

    ``weights`` counts each row, and is zero for padding. Missing cells are NaN.
    """

    covariances: Covariances
    rows: Array
    weights: Array

    def rescaled(self) -> "Split":
        """In units of the training part's standard deviations."""
        assert isinstance(self.covariances, DenseCovariances)
        variances = self.covariances.diagonal
        # A column that varies only in the held-out rows keeps the whole data's scale.
        spread = np.sqrt(np.where(variances > 1e-12, variances, 1))[:, None]
        matrices = self.covariances.matrices / spread / spread.mT
        return Split(DenseCovariances(matrices), self.rows / spread, self.weights)

    def losses(self, subspaces: Subspaces) -> Array:
        """The squared error on each row's observed cells: (B, candidate, m)."""
        total = squared_norms(self.rows)[:, None]
        if np.isnan(total).any():
            return self._incomplete_losses(subspaces)
        coordinates, frame = subspaces.coordinates, subspaces.frame
        count, candidates, rank, size = coordinates.shape
        rows = self.rows.mT if frame is None else frame @ self.rows.mT
        scores = (coordinates.reshape(count, -1, size) @ rows).reshape(count, candidates, rank, -1)
        losses = total - np.einsum("bckm,bckm->bcm", scores, scores)
        if (losses.sum(axis=-1) < 1e-7 * total.sum(axis=-1)).any():
            # The difference has lost its digits; form the residuals.
            for index, basis in enumerate(subspaces.bases().swapaxes(0, 1)):
                losses[:, index] = squared_norms(self.rows - scores[:, index].mT @ basis)
        return losses

    def _incomplete_losses(self, subspaces: Subspaces) -> Array:
        """Each candidate fills the rows from its own model, so that none is favoured."""
        bases, ridge = self._models(subspaces)
        count, candidates, rank, p = bases.shape
        observed = self.rows == self.rows
        mask, values = observed.astype(np.float64).mT, np.where(observed, self.rows, 0).mT
        losses = np.empty((count, candidates, values.shape[-1]))
        each = count * packed.length(rank) * max(p, values.shape[-1])
        for part in slices(candidates, each, 2**20):
            vectors, shrink = np.moveaxis(bases[:, part], 2, 0), ridge[:, :, part, None]
            gram, right = packed.outer(vectors) @ mask, vectors @ values
            system = gram.copy()
            system[packed.diagonal_positions(rank)] += shrink
            scores = packed.solve(system, right)[0] * (1 + shrink)
            fitted = packed.inner(packed.outer(scores), gram)
            losses[:, part] = fitted - 2 * (scores * right).sum(axis=0)
        return losses + squared_norms(values.mT)[:, None]

    def _models(self, subspaces: Subspaces) -> tuple[Array, Array]:
        """Principal axes of each candidate, and noise over signal along them: (k, B, candidate)."""
        coordinates, frame = subspaces.coordinates, subspaces.frame
        if frame is None:
            projected = self.covariances.project(coordinates)
        else:
            projected = coordinates @ self.covariances.project(frame)[:, None] @ coordinates.mT
        bases, variances = principal_axes(subspaces.bases(), projected)
        signal, noise = signal_and_noise(variances, self.covariances.diagonal[:, None])
        return bases, np.moveaxis(noise / np.maximum(signal, 1e-9 * noise), 2, 0)


def signal_and_noise(variances: Array, columns: Array) -> tuple[Array, Array]:
    """The low-rank-plus-noise model of a fit that has none of its own.

    The noise is the mean variance outside the subspace. At full rank it is the smallest variance,
    which makes the model the whole covariance.
    """
    rank, p, total = variances.shape[-1], columns.shape[-1], columns.sum(axis=-1)
    outside = (total - variances.sum(axis=-1)) / (p - rank) if rank < p else variances[..., -1]
    noise = np.maximum(outside, least_noise(columns))[..., None]
    return np.maximum(variances - noise, 0), noise
