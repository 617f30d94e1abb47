"""The expected covariance of incomplete data, from Bayes PCA, under any weighting of its rows."""

from functools import cached_property
from typing import Any

import numpy as np

from ..foundations import packed
from ..foundations.arrays import Array, diagonals, slices
from ..foundations.dense import DenseCovariances
from ..foundations.prepared import Prepared
from ..foundations.threads import all_blas_threads
from ..foundations.wide import RowCovariances
from .bayes import report_convergence, solve_bayes
from .conditional import Models, filled_rows
from .held_out import Covariances
from .samples import Sample, complete_sample, needs_matrices
from .variational import Solution, fit_models


class ExpectedSample(Sample):
    """Each weighting gets its own model, so that a fold's model has not seen the held-out rows."""

    def __init__(self, prepared: Prepared, rank: int, matrices: bool) -> None:
        super().__init__(prepared)
        self.rank = rank
        n, p = prepared.shape
        self.matrices = matrices or p <= max(n, 256)
        if not self.matrices:
            counts, _, squares = prepared.cells.column_totals(np.ones(n))
            self.matrices = needs_matrices(squares / counts, rank)

    @property
    def cells_each(self) -> int:
        n, p = self.prepared.shape
        return (min(n, 4096) + 4 * p) * (p + packed.length(self.rank)) if self.matrices else 2**62

    @cached_property
    def solution(self) -> Solution:
        return solve_bayes(self.prepared, self.rank)[0]

    @cached_property
    def whole(self) -> tuple[Covariances, Array]:
        return self.expected(self.solution.models, np.ones((1, self.prepared.shape[0])))

    def refitted(self, weights: Array) -> Solution:
        return fit_models(
            self.prepared.cells, self.solution.models, weights, self.prepared.centered
        )

    def covariances(self, weights: Array) -> tuple[Covariances, Array]:
        return self.expected(self.refitted(weights).models, weights)

    def expected(self, models: Models, weights: Array) -> tuple[Covariances, Array]:
        return (self._as_matrices if self.matrices else self._as_rows)(models, weights)

    def _as_matrices(self, models: Models, weights: Array) -> tuple[Covariances, Array]:
        count, p = models.column_noise.shape
        loadings = models.a[:-1].swapaxes(0, 1)
        sums, products = np.zeros((count, 1, p)), np.zeros((count, p, p))
        for block in self.prepared.cells.blocks:
            b, covariance = models.posterior(block)
            filled, missing = filled_rows(block, b, models.a)
            share = weights[:, block.rows]
            sums += share[:, None] @ filled
            filled *= np.sqrt(share)[..., None]
            products += filled.mT @ filled
            diagonals(products)[:] += (share @ missing) * models.column_noise
            gaps = np.flatnonzero((block.counts < p) & share.any(axis=0))
            missing, spread = missing[gaps], packed.unpack((covariance * share)[..., gaps])
            with all_blas_threads(2 * missing.size * p):
                for component, line in enumerate(spread):
                    tied = (line.transpose(1, 2, 0) @ loadings) * missing
                    products += (missing.T @ tied) * loadings[:, component, :, None]
        totals = weights.sum(axis=1)[:, None, None]
        means = sums / totals * self.prepared.centered
        return DenseCovariances((products - sums.mT * means) / (totals - 1)), means[:, 0]

    def _as_rows(self, models: Models, weights: Array) -> tuple[Covariances, Array]:
        cells, loadings, (weight,) = self.prepared.cells, models.a[:-1, 0], weights
        z, missing = np.empty(cells.shape), np.empty(cells.shape)
        spread = np.empty((packed.length(models.rank), len(z)))
        for block in cells.blocks:
            b, covariance = models.posterior(block)
            (z[block.rows],), missing[block.rows] = filled_rows(block, b, models.a)
            spread[:, block.rows] = covariance[:, 0]
        mean = weight @ z / weight.sum() * self.prepared.centered
        share = weight / (weight.sum() - 1)
        z -= mean
        gaps = missing.any(axis=1) & (weight > 0)
        missing, spread = missing[gaps], (spread * share)[:, gaps]
        noise = (share[gaps] @ missing) * models.column_noise[0]
        diagonal = share @ z**2 + noise + packed.inner(packed.outer(loadings), spread @ missing)
        full = packed.unpack(spread)

        def conditional(vectors: Array) -> Array:
            image = vectors * noise
            for part in slices(len(vectors), loadings.size, 2**20):
                flat = (vectors[part, None] * loadings).reshape(-1, loadings.shape[1])
                along = (flat @ missing.T).reshape(part.stop - part.start, len(loadings), -1)
                back = np.einsum("abm,qbm->qam", full, along).reshape(len(flat), -1) @ missing
                image[part] += np.einsum("qap,ap->qp", back.reshape(-1, *loadings.shape), loadings)
            return image

        return RowCovariances(z, z @ z.T, weights, diagonal[None], False, conditional), mean[None]


def sample_of(prepared: Prepared, rank: int, matrices: bool, attenuating: bool = True) -> Sample:
    if prepared.complete:
        return complete_sample(prepared, rank, matrices, attenuating)
    return ExpectedSample(prepared, rank, matrices)


def model_fields(sample: Sample, **own: Any) -> dict[str, Any]:
    """What a fit takes from the Bayes model that filled its data, unless in ``own``."""
    if not isinstance(sample, ExpectedSample):
        return own
    solution = sample.solution
    converged = report_convergence(solution)
    return {
        "model": solution.models,
        "converged": converged,
        "n_iter": int(solution.n_iter[0]),
    } | own
