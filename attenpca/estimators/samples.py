"""The covariance of complete data under any weighting of its rows, in the form its shape suits."""

from functools import cached_property

import numpy as np

from ..foundations.arrays import Array, nonzero_first, slices, squared_norms
from ..foundations.dense import DenseCovariances, is_graded
from ..foundations.errors import InputError
from ..foundations.prepared import Prepared
from ..foundations.threads import all_blas_threads, sum_blocks
from ..foundations.wide import RowCovariances
from .held_out import Covariances, Split

# Wide data whose column scales defeat the iterative solver may use matrices up to this size.
MAX_GRADED_COLUMNS = 2048


class Sample:
    """Rows in memory, with covariances as matrices. Subclasses serve the other shapes."""

    # Folds that share the rows need little memory of their own, and can run side by side.
    shares_rows = False

    def __init__(self, prepared: Prepared) -> None:
        self.prepared = prepared

    @property
    def cells_each(self) -> int:
        """Working memory for one problem of a stack."""
        n, p = self.prepared.shape
        return (n + 8 * p) * p

    def covariances(self, weights: Array) -> tuple[Covariances, Array]:
        """The covariance and the mean under each row of weights."""
        means = self._means(weights)
        rows = self.prepared.z - means[:, None]
        rows *= np.sqrt(weights / (weights.sum(axis=1, keepdims=True) - 1))[..., None]
        with all_blas_threads(rows[0].size * rows.shape[-1]):
            return DenseCovariances(rows.mT @ rows), means

    @cached_property
    def whole(self) -> tuple[Covariances, Array]:
        return self.covariances(np.ones((1, self.prepared.shape[0])))

    def split(self, train: Array, held: Array, by_row: bool) -> Split:
        """Unless ``by_row``, the held-out rows may give way to fewer of the same total loss."""
        covariances, means = self.covariances(train)
        positions, weights = nonzero_first(held)
        return Split(covariances, self.prepared.z[positions] - means[:, None], weights)

    def _means(self, weights: Array) -> Array:
        if not self.prepared.centered:
            return np.zeros((len(weights), self.prepared.shape[1]))
        return (weights / weights.sum(axis=1, keepdims=True)) @ self.prepared.z


class WideSample(Sample):
    """All weightings share the rows and their n × n Gram matrix."""

    shares_rows = True

    @property
    def cells_each(self) -> int:
        n, p = self.prepared.shape
        return 256 * p + 2 * n * n

    @cached_property
    def _gram(self) -> Array:
        z = self.prepared.z
        with all_blas_threads(z.size * len(z)):
            return z @ z.T

    @cached_property
    def whole(self) -> tuple[Covariances, Array]:
        z = self.prepared.z
        diagonal = squared_norms(z.T)[None] / (len(z) - 1)
        covariances = RowCovariances(z, self._gram, np.ones((1, len(z))), diagonal, False)
        return covariances, np.zeros_like(diagonal)

    def covariances(self, weights: Array) -> tuple[Covariances, Array]:
        z, means = self.prepared.z, self._means(weights)
        totals = weights.sum(axis=1, keepdims=True)
        squares = np.hstack([weights @ z[:, part] ** 2 for part in slices(z.shape[1], len(z))])
        diagonal = np.maximum(squares - totals * means**2, 0) / (totals - 1)
        return RowCovariances(z, self._gram, weights, diagonal, self.prepared.centered), means


class TallSample(Sample):
    """Moments are taken in cache-sized blocks, so that no centred copy of the data is made."""

    def _moments(self, weights: Array) -> tuple[Array, Array]:
        """The weighted sum of the rows, and of their outer products."""
        prepared, p = self.prepared, self.prepared.shape[1]
        chosen, plain = np.flatnonzero(weights), weights.max() == 1

        def of_block(part: slice) -> tuple[Array, Array]:
            rows = part if len(chosen) == len(weights) else chosen[part]
            block = prepared.standardize(prepared.entries[rows])
            sums = np.dot(weights[rows], block)
            if not plain:
                block *= np.sqrt(weights[rows])[:, None]
            return sums, block.T @ block

        sums, products = sum_blocks(of_block, list(slices(len(chosen), 1, max(2**17 // p, 2 * p))))
        return sums, products

    @cached_property
    def _all_moments(self) -> tuple[Array, Array]:
        return self._moments(np.ones(self.prepared.shape[0]))

    def _from_moments(
        self, moments: list[tuple[Array, Array]], counts: Array
    ) -> tuple[Covariances, Array]:
        sums, products = (np.stack(part) for part in zip(*moments, strict=True))
        means = sums / counts[:, None] * self.prepared.centered
        products -= sums[..., None] * means[:, None]
        return DenseCovariances(products / (counts - 1)[:, None, None]), means

    def covariances(self, weights: Array) -> tuple[Covariances, Array]:
        moments = [self._all_moments if (w == 1).all() else self._moments(w) for w in weights]
        return self._from_moments(moments, weights.sum(axis=1))

    def split(self, train: Array, held: Array, by_row: bool) -> Split:
        (train,), (held,), prepared = train, held, self.prepared
        sums, products = self._moments(held)
        if (train + held == 1).all():
            rest = self._all_moments[0] - sums, self._all_moments[1] - products
        else:
            rest = self._moments(train)
        covariances, (mean,) = self._from_moments([rest], train.sum(keepdims=True))
        chosen, count = np.flatnonzero(held), held.sum()
        if not by_row and len(chosen) > 2 * len(mean):
            cross = np.outer(sums - count * mean / 2, mean)
            values, vectors = np.linalg.eigh(products - cross - cross.T)
            # Where the scatter is nearly singular, its root would lose the small residuals.
            if np.median(values) > 1e-9 * values[-1]:
                root = (vectors * np.sqrt(np.maximum(values, 0))).T
                return Split(covariances, root[None], np.ones((1, len(root))))
        rows = prepared.standardize(prepared.entries[chosen]) - mean
        return Split(covariances, rows[None], held[None, chosen])

    @property
    def cells_each(self) -> int:
        return 2**62


def complete_sample(prepared: Prepared, rank: int, matrices: bool, attenuating: bool) -> Sample:
    """``matrices`` asks for p × p covariances whatever the shape."""
    n, p = prepared.shape
    if n >= 4 * p and n * p > 2**18:
        return TallSample(prepared)
    if matrices or p <= n or (attenuating and p <= 64 and 2 * n > p):
        return Sample(prepared)
    wide = WideSample(prepared)
    if attenuating and needs_matrices(wide.whole[0].diagonal, rank):
        return Sample(prepared)
    return wide


def needs_matrices(variances: Array, rank: int) -> bool:
    """Whether wide data is too graded for the iterative solver; refused if also too wide."""
    graded = is_graded(variances, rank)
    if graded and variances.shape[-1] > MAX_GRADED_COLUMNS:
        raise InputError(
            "A few columns of x are over 10,000 times as spread as the rest. Past "
            f"{MAX_GRADED_COLUMNS} columns, attenuation cannot then resolve the later components. "
            "Use scale=True or alpha=0, or put those columns in smaller units."
        )
    return graded
