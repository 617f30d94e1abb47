"""Predicting from a full covariance: with more shrinkage than inference, and groups of rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from ..data.cells import Block, Cells, Factor
from ..data.rows import Moments
from ..linalg.eigen import leading_of_stack
from ..results.cell_models import FullModel
from ..runtime.arrays import Array, diagonals, on_all_columns
from ..runtime.streams import derived, sum_blocks
from .gaussian import Completed, Gaussians
from .ridge_em import ridged

# The rows are halved this many times.
SPLITS = 3
# Wider tables gain little from groups, each of which costs a p × p matrix and a pass.
MAX_GROUPED_COLUMNS = 64
# Times the likelihood that groups would gain on Gaussian rows, which they must exceed to count.
GROUP_HURDLE = 1.3


@dataclass(frozen=True)
class FullPredictor:
    """A ``FullModel`` in the units of some cells."""

    model: FullModel

    @cached_property
    def inference(self) -> Gaussians:
        """The least ridge keeps the covariance of collinear complete data invertible."""
        covariance = self.model.covariance[None]
        return Gaussians(self.model.mean[None], ridged(covariance, np.zeros(1), 0.0))

    @cached_property
    def overall(self) -> Gaussians:
        """With the correlations' eigenvalues shrunk by as much as sampling has spread them."""
        model, (covariance,) = self.model, self.inference.covariances
        spreads = np.sqrt(np.diag(covariance))
        values, vectors = np.linalg.eigh(covariance / spreads / spreads[:, None])
        vectors *= spreads[:, None]
        shrunk = shrunk_eigenvalues(values, model.counts.mean() ** 2 / model.n_rows)
        return Gaussians(model.mean[None], ((vectors * shrunk) @ vectors.T)[None])

    @cached_property
    def _all(self) -> Gaussians:
        """The overall Gaussian, then those of the groups."""
        if self.model.group_means is None or self.model.group_covariances is None:
            return self.overall
        return Gaussians(
            np.vstack([self.overall.means, self.model.group_means]),
            np.vstack([self.overall.covariances, self.model.group_covariances]),
        )

    def _narrowed(self, block: Block) -> Block:
        varying = self.model.varying
        if varying is None:
            return block
        return Block(
            block.rows, *(Factor(f.dense()[:, varying]) for f in (block.mask, block.values))
        )

    def _widened(self, rows: Array) -> Array:
        varying = self.model.varying
        return rows if varying is None else on_all_columns(rows, varying, len(varying))

    def _mixed(self, block: Block) -> tuple[Array, Array]:
        """The rows as each Gaussian fills them, and its weight in each row."""
        block, model = self._narrowed(block), self.model
        if model.group_shares is None:
            return self.overall.complete(block).rows, np.ones((1, len(block.counts)))
        rows, evidence = self._all.judged(block)
        weights = np.full(evidence.shape, 1 - model.blend)
        weights[1:] = model.blend * _memberships(evidence[1:], model.group_shares)[0]
        return rows, weights

    def filled(self, block: Block) -> Array:
        return self._widened(np.einsum("bmp,bm->mp", *self._mixed(block)))

    def scores(self, block: Block, basis: Array) -> Array:
        return basis @ self.filled(block).T

    def predict(self, block: Block, rows: Array, columns: Array) -> Array:
        """Each cell from the rest of its filled row, which for a gap is its fill."""
        (filled, weights), precisions = self._mixed(block), self._all.precisions
        filled -= (filled - self._all.means[:, None]) @ precisions / diagonals(precisions)[:, None]
        return self._widened(np.einsum("bmp,bm->mp", filled, weights))[rows, columns]

    def drawn(self, block: Block, rng: np.random.Generator) -> Array:
        return self._widened(self.inference.complete(self._narrowed(block), rng).rows[0])

    def perturbed(self, rng: np.random.Generator) -> "FullPredictor":
        """With a draw of the mean, and an inverse Wishart one of the covariance (Bartlett)."""
        model, p = self.model, len(self.model.mean)
        # The ridge counts as p rows.
        freedom = (model.counts**2).mean() / model.n_rows + p + 1
        triangle = np.tril(rng.standard_normal((p, p)), -1)
        diagonals(triangle)[:] = np.sqrt(rng.chisquare(freedom - np.arange(p)))
        root = np.linalg.cholesky(self.inference.covariances[0])
        root = np.linalg.solve(triangle, root.T).T * np.sqrt(freedom)
        mean = model.mean + root @ rng.standard_normal(p) / np.sqrt(model.counts)
        return FullPredictor(replace(model, mean=mean, covariance=root @ root.T))

    def stored(self, offset: Array, factor: Array, live: Array | slice, p: int) -> FullModel:
        """For cells in the units ``offset + factor · cell``, among p columns."""
        return replace(_moved(self.model, offset, factor), varying=flags_of(live, p))


def shrunk_eigenvalues(values: Array, n_rows: float) -> Array:
    """Ledoit and Wolf's quadratic-inverse shrinkage (2022), which smooths over the inverses."""
    p, inverses = len(values), 1 / values
    ratio = min(p / n_rows, 0.9)
    width = (ratio**2 / p) ** 0.35
    kernel = inverses[:, None] / (inverses[:, None] * (1 - 1j * width) - inverses)
    shrunk = values / np.abs(1 - ratio + ratio * kernel.mean(axis=0)) ** 2
    # A few eigenvalues are too few to smooth flat, where chance alone could have spread them.
    chance = min(ratio / (values.var() + 1e-12), 1) ** 2
    return (1 - chance) * shrunk + chance


def flags_of(live: Array | slice, p: int) -> Array | None:
    return None if isinstance(live, slice) else np.isin(np.arange(p), live)


def full_predictor(model: FullModel, units: Array) -> FullPredictor:
    """For cells divided by ``units``."""
    units = units if model.varying is None else units[model.varying]
    return FullPredictor(_moved(model, 0.0, 1 / units))


def _moved(model: FullModel, offset: Array | float, factor: Array) -> FullModel:
    moved = {
        name: offset + factor * value if "mean" in name else value * factor * factor[:, None]
        for name in ("mean", "covariance", "group_means", "group_covariances")
        if (value := getattr(model, name)) is not None
    }
    return replace(model, **moved)


def with_groups(predictor: FullPredictor, cells: Cells, weights: Array) -> FullPredictor:
    """Give each group of similar rows a Gaussian, shrunk toward the overall one by p rows' worth.

    Their blend is the part of their gain in likelihood that chance would not give.
    """
    model, overall, (_, p) = predictor.model, predictor.overall, cells.shape
    if p > MAX_GROUPED_COLUMNS:
        return predictor
    done = derived(overall.complete, cells.blocks)
    spreads, planes = np.sqrt(diagonals(overall.covariances)), np.zeros((0, p + 1))

    def members(each: Completed, planes: Array) -> Array:
        """Each group's weights. The planes are a binary tree, listed level by level."""
        above, node = (
            each.rows[0] @ planes[:, :-1].T > planes[:, -1],
            np.zeros(each.rows.shape[1], dtype=int),
        )
        for _ in range(len(planes).bit_length()):
            node = 2 * node + 1 + above[np.arange(len(node)), node]
        return (node - len(planes) == np.arange(len(planes) + 1)[:, None]) * weights[
            each.block.rows
        ]

    def filled_moments(planes: Array, each: Completed) -> tuple[Moments]:
        own = members(each, planes)
        return (Moments.of(np.repeat(each.rows, len(own), axis=0), own),)

    # Every group is cut across its first principal axis, and then every half.
    for _ in range(SPLITS):
        (moments,) = sum_blocks(partial(filled_moments, planes), done)
        means = moments.sums / np.maximum(moments.total, 1e-300)[:, None]
        axes = leading_of_stack(moments.scatter(means) / spreads / spreads.T, 1)[1][:, 0] / spreads
        planes = np.vstack([planes, np.column_stack([axes, (axes * means).sum(axis=1) + 1e-9])])
    (moments,) = sum_blocks(lambda each: (each.moments(members(each, planes)),), done)
    moments = moments.each(itemgetter(moments.total > 0))
    sizes = moments.total
    covariances = moments.scatter(moments.means) + p * overall.covariances
    groups = Gaussians(moments.means, covariances / (sizes + p)[:, None, None])
    shares = sizes / sizes.sum()

    def gain(each: Completed) -> tuple[float]:
        mixture = _memberships(groups.judged(each.block)[1], shares)[1]
        return (weights[each.block.rows] @ (mixture - overall.log_likelihoods(each)[0]),)

    # Half a unit for each parameter that the groups add, as far as the data decides it.
    chance = (sizes / (sizes + p)).mean() * (len(sizes) - 1) * p * (p + 3) / 4
    chance *= GROUP_HURDLE * (model.counts.mean() / model.n_rows) ** 2
    (gained,) = sum_blocks(gain, done)
    if gained <= chance or len(sizes) == 1:
        return predictor
    return FullPredictor(
        replace(
            model,
            blend=float(1 - chance / gained),
            group_shares=shares,
            group_means=groups.means,
            group_covariances=groups.covariances,
        )
    )


def _memberships(log_likelihoods: Array, shares: Array) -> tuple[Array, Array]:
    """Each row's chance of being in each group, and its log-likelihood under the mixture."""
    top = log_likelihoods.max(axis=0)
    chances = np.exp(log_likelihoods - top) * shares[:, None]
    return chances / chances.sum(axis=0), top + np.log(chances.sum(axis=0))
