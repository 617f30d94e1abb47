"""What a model of a few factors, with each column's own noise, expects of the gaps.

A row is (z, 1)·a + noise, where a stacks the weights and the mean: (k + 1) × p.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data.cells import Block
from ..linalg import packed
from ..runtime.arrays import Array


@dataclass(frozen=True)
class Models:
    """A stack of B models of the same columns.

    Shapes: ``a`` (k + 1, B, p); its packed posterior covariance ``uncertainty`` (·, B, p);
    ``noise`` (B, p); the prior of z, ``score_mean`` (B, k) and ``score_covariance`` (B, k, k).
    So many observed cells as the ``redundancy`` count as one.
    """

    a: Array
    uncertainty: Array
    noise: Array
    score_mean: Array
    score_covariance: Array
    redundancy: float = 1.0

    @property
    def rank(self) -> int:
        return len(self.a) - 1

    @cached_property
    def whitened_moments(self) -> Array:
        """⟨aaᵀ⟩ over the noise, packed."""
        moments = packed.outer(self.a)
        moments += self.uncertainty
        moments /= self.noise
        return moments

    @cached_property
    def whitened_weights(self) -> Array:
        """(B, k, p), for standard normal z and in units of the noise."""
        weights = np.linalg.cholesky(self.score_covariance).mT @ self.a[:-1].swapaxes(0, 1)
        return weights / np.sqrt(self.noise)[:, None]

    @cached_property
    def _prior(self) -> tuple[Array, Array]:
        precision = np.linalg.inv(self.score_covariance)
        pull = (precision @ self.score_mean[..., None])[..., 0]
        return packed.pack(precision.T)[..., None], pull.T[..., None]

    def evidence(self, block: Block) -> tuple[Array, Array]:
        """What each row's observed cells add to the packed precision of z, and to its pull."""
        k, sums = self.rank, block.mask.by_row(self.whitened_moments[:-1])
        inner = packed.length(k)
        return sums[:inner], block.values.by_row(self.a[:k] / self.noise) - sums[inner:]

    def given(self, gram: Array, right: Array) -> tuple[Array, Array]:
        precision, pull = (self.redundancy * part for part in self._prior)
        z, covariance = packed.solve(gram + precision, right + pull)
        if self.redundancy != 1:
            covariance *= self.redundancy
        return np.concatenate([z, np.ones((1, *z.shape[1:]))]), covariance

    def posterior(self, block: Block) -> tuple[Array, Array]:
        """Mean of (z, 1) and packed covariance of z, for each model and row of the block."""
        return self.given(*self.evidence(block))

    def take(self, chosen: Array | slice) -> "Models":
        return Models(
            self.a[:, chosen],
            self.uncertainty[:, chosen],
            self.noise[chosen],
            self.score_mean[chosen],
            self.score_covariance[chosen],
            self.redundancy,
        )

    def put(self, chosen: Array, other: "Models") -> None:
        self.a[:, chosen], self.uncertainty[:, chosen] = other.a, other.uncertainty
        for name in ("noise", "score_mean", "score_covariance"):
            getattr(self, name)[chosen] = getattr(other, name)

    def standardized(self, rank: int | None = None) -> "Models":
        """The same models with z standard normal; with ``rank``, only the strongest components."""
        k, count = self.rank, len(self.noise)
        mixing = np.linalg.cholesky(self.score_covariance).mT
        if rank is not None:
            strongest = np.linalg.eigh(self.whitened_weights @ self.whitened_weights.mT)[1]
            mixing = strongest.mT[:, ::-1][:, :rank] @ mixing
        change = np.zeros((count, mixing.shape[1] + 1, k + 1))
        change[:, :-1, :k], change[:, -1, :k], change[:, -1, k] = mixing, self.score_mean, 1
        uncertainty = packed.congruence(change) @ self.uncertainty.swapaxes(0, 1)
        a = change @ self.a.swapaxes(0, 1)
        return standard_models(a.swapaxes(0, 1), self.noise, uncertainty.swapaxes(0, 1))

    def with_components(self, weights: Array) -> "Models":
        """Standardised models with further ``weights`` (m, B, p)."""
        k, a = self.rank, np.concatenate([self.a[:-1], weights, self.a[-1:]])
        # The new weights are rough, so they may not take nearly all of the noise.
        noise = np.maximum(self.noise - (weights**2).sum(axis=0), 0.3 * self.noise)
        grown = replace(standard_models(a, noise), redundancy=self.redundancy)
        grown.uncertainty[: packed.length(k)] = self.uncertainty[: packed.length(k)]
        return grown

    @property
    def unseen_variance(self) -> Array:
        """Of a missing cell given z, for standardised models: its weights are uncertain too."""
        return self.noise + self.uncertainty[packed.diagonal_positions(self.rank)].sum(axis=0)


def standard_models(a: Array, noise: Array, uncertainty: Array | None = None) -> Models:
    """Models whose z is standard normal. Without ``uncertainty``, the columns are known."""
    k, count, p = len(a) - 1, *a.shape[1:]
    if uncertainty is None:
        uncertainty = np.zeros((packed.length(k + 1), count, p))
    return Models(a, uncertainty, noise, np.zeros((count, k)), np.tile(np.eye(k), (count, 1, 1)))


def filled_rows(block: Block, b: Array, a: Array) -> tuple[Array, Array]:
    """The block filled in by each model, (B, m, p), and the 0/1 matrix of its missing cells."""
    missing = 1 - block.mask.dense()
    filled = b.transpose(1, 2, 0) @ a.swapaxes(0, 1)
    filled *= missing
    filled += block.values.dense()
    return filled, missing
