"""What a low-rank-plus-noise model expects of the cells that were not observed.

A row is (z, 1)·a + noise, where a stacks the weights and the mean: (k + 1) × p.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..foundations import packed
from ..foundations.arrays import Array
from ..foundations.cells import Block, Cells
from ..foundations.fit import CellModel
from ..foundations.threads import sum_blocks


def least_noise(variances: Array, share: float = 1e-9) -> Array:
    """A floor, given the columns' variances, below which rounding rules sparse rows' scores."""
    middle = variances.shape[-1] // 2
    typical = np.partition(variances, middle, axis=-1)[..., middle]
    return np.maximum(share * typical, 1e-11 * variances.max(axis=-1)) + 1e-100


@dataclass(frozen=True)
class Models:
    """A stack of B models of the same columns.

    Shapes: ``a`` (k + 1, B, p); its packed posterior covariance ``uncertainty`` (·, B, p);
    ``noise`` (B); ``column_noise`` (B, p); the prior of z, ``score_mean`` (B, k) and
    ``score_covariance`` (B, k, k).
    """

    a: Array
    uncertainty: Array
    noise: Array
    column_noise: Array
    score_mean: Array
    score_covariance: Array

    @property
    def rank(self) -> int:
        return len(self.a) - 1

    @cached_property
    def moments(self) -> Array:
        return packed.outer(self.a) + self.uncertainty

    @cached_property
    def _prior(self) -> tuple[Array, Array]:
        precision = np.linalg.inv(self.score_covariance) * self.noise[:, None, None]
        pull = (precision @ self.score_mean[..., None])[..., 0]
        return packed.pack(precision.T)[..., None], pull.T[..., None]

    def posterior(self, block: Block) -> tuple[Array, Array]:
        """Mean of (z, 1) and packed covariance of z, for each model and row of the block."""
        k = self.rank
        sums = block.mask.by_row(self.moments[:-1])
        gram, offset = sums[: packed.length(k)], sums[packed.length(k) :]
        precision, pull = self._prior
        gram += precision
        z, covariance = packed.solve(gram, block.values.by_row(self.a[:k]) - offset + pull)
        covariance *= self.noise[:, None]
        return np.concatenate([z, np.ones((1, *z.shape[1:]))]), covariance

    def take(self, chosen: Array | slice) -> "Models":
        return Models(
            self.a[:, chosen],
            self.uncertainty[:, chosen],
            self.noise[chosen],
            self.column_noise[chosen],
            self.score_mean[chosen],
            self.score_covariance[chosen],
        )

    def put(self, chosen: Array, other: "Models") -> None:
        self.a[:, chosen], self.uncertainty[:, chosen] = other.a, other.uncertainty
        for name in ("noise", "column_noise", "score_mean", "score_covariance"):
            getattr(self, name)[chosen] = getattr(other, name)

    def standardized(self) -> "Models":
        """The same models with z standard normal, and enough noise to predict stably."""
        k, count = self.rank, len(self.noise)
        change = np.zeros((count, k + 1, k + 1))
        change[:, :k, :k] = np.linalg.cholesky(self.score_covariance).mT
        change[:, k, :k], change[:, k, k] = self.score_mean, 1
        # The change acts linearly on packed matrices; this is its matrix.
        units = packed.unpack(np.eye(len(self.uncertainty))).T[:, None]
        on_packed = packed.pack((change @ units @ change.mT).T).swapaxes(0, 1)
        a = change @ self.a.swapaxes(0, 1)
        return replace(
            self,
            a=a.swapaxes(0, 1),
            noise=np.maximum(self.noise, least_noise((a[:, :k] ** 2).sum(axis=1))),
            uncertainty=(on_packed @ self.uncertainty.swapaxes(0, 1)).swapaxes(0, 1),
            score_mean=np.zeros((count, k)),
            score_covariance=np.tile(np.eye(k), (count, 1, 1)),
        )


def point_models(a: Array, noise: Array) -> Models:
    """Models with known columns and standard normal z."""
    k, count, p = len(a) - 1, *a.shape[1:]
    return Models(
        a,
        np.zeros((packed.length(k + 1), count, p)),
        noise,
        np.repeat(noise[:, None], p, axis=1),
        np.zeros((count, k)),
        np.tile(np.eye(k), (count, 1, 1)),
    )


def from_cell_model(model: CellModel, unit: float, live: Array | slice = slice(None)) -> Models:
    a = np.vstack([model.weights.T, model.mean])[:, None, live] / unit
    return replace(
        point_models(a, np.array([model.noise / unit**2])),
        uncertainty=model.uncertainty.T[:, None, live] / unit**2,
        column_noise=model.column_noise[None, live] / unit**2,
    )


def second_moments(b: Array, covariance: Array) -> Array:
    moments = packed.outer(b)
    moments[: len(covariance)] += covariance
    return moments


def project_filled(block: Block, b: Array, a: Array, basis: Array) -> tuple[Array, Array]:
    """Scores of the rows filled with their conditional means, and Σ v_j a_jᵀ over missing j."""
    products = basis[:, None] * a
    unseen = products.sum(axis=-1, keepdims=True) - block.mask.by_row(products)
    return block.values.by_row(basis) + np.einsum("vam,am->vm", unseen, b), unseen


@dataclass(frozen=True)
class Expectation:
    """Scores of the filled rows; the expected covariance's projection and diagonal; its mean."""

    scores: Array
    projected: Array
    diagonal: Array
    mean: Array


def expectation(cells: Cells, model: Models, basis: Array, center: bool) -> Expectation:
    """The expected covariance: that of the filled rows, plus what filling in leaves out."""
    (n, p), a, k = cells.shape, model.a[:, 0], model.rank
    scores = np.empty((n, len(basis)))

    def of_block(block: Block) -> tuple[Array, Array]:
        b, covariance = (part[:, 0] for part in model.posterior(block))
        filled, unseen = project_filled(block, b, a, basis)
        scores[block.rows] = filled.T
        unseen = np.ascontiguousarray(unseen[:, :k].transpose(2, 0, 1))
        spread = np.ascontiguousarray(packed.unpack(covariance).T)
        moments = second_moments(b, covariance)
        return (
            (unseen @ spread @ unseen.mT).sum(axis=0),
            moments.sum(axis=1, keepdims=True) - block.mask.by_column(moments),
        )

    projected, unseen_moments = sum_blocks(of_block, cells.blocks)
    counts, sums, squares = cells.column_totals(np.ones(n))
    noise = (n - counts) * model.column_noise[0]
    squares = squares + packed.inner(packed.outer(a), unseen_moments) + noise
    mean = (sums + (a * unseen_moments[-k - 1 :]).sum(axis=0)) / n if center else np.zeros(p)
    deviations = scores - basis @ mean
    projected += deviations.T @ deviations + (basis * noise) @ basis.T
    return Expectation(scores, projected / (n - 1), (squares - n * mean**2) / (n - 1), mean)


def filled_rows(block: Block, b: Array, a: Array) -> tuple[Array, Array]:
    """The block filled in by each model, (B, m, p), and the 0/1 matrix of its missing cells."""
    missing = 1 - block.mask.dense()
    filled = b.transpose(1, 2, 0) @ a.swapaxes(0, 1)
    filled *= missing
    filled += block.values.dense()
    return filled, missing
