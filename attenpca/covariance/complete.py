"""The covariances of complete data, in the form that its shape suits."""

from functools import cached_property

import numpy as np

from ..data.rows import Moments
from ..data.standardized import Prepared
from ..data.streamed import Streamed
from ..linalg.matrix_stack import DenseCovariances, is_graded
from ..linalg.row_stack import RowCovariances
from ..runtime.arrays import Array, slices
from ..runtime.errors import InputError
from .sample import FOLDS_A_PASS, HeldOut, Sample, Split, Stack, fitting_in_a_stack

# Wide data whose column scales defeat the iterative solver may use matrices up to this size.
MAX_GRADED_COLUMNS = 2048


class SmallSample(Sample):
    """Rows in memory, with covariances as matrices."""

    @property
    def stack_size(self) -> int:
        n, p = self.prepared.shape
        return fitting_in_a_stack((n + 8 * p) * p)

    def _unscaled_whole(self) -> Stack:
        n, p = self.prepared.shape
        return self._stack(self.prepared.weighting(np.ones((1, n))), np.zeros((1, p)), None)

    def unscaled(self, counts: Array) -> Stack:
        weights = self.prepared.weighting(counts)
        return self._stack(weights, _means(self.prepared, weights), counts)

    def _stack(self, weights: Array, means: Array, counts: Array | None) -> Stack:
        moments = Moments.of(self.prepared.rows.resident - means[:, None], weights)
        matrices = moments.products / (moments.total - 1)[:, None, None]
        return Stack(DenseCovariances(matrices), means, counts)


class WideSample(Sample):
    """All weightings share the rows and, unless each rescales them, their n × n Gram matrix."""

    light_folds = True

    @property
    def stack_size(self) -> int:
        n, p = self.prepared.shape
        return 1 if self.prepared.scaled else fitting_in_a_stack(256 * p + 2 * n * n)

    def _unscaled_whole(self) -> Stack:
        z = self.prepared.rows.resident
        weights = self.prepared.weighting(np.ones((1, len(z))))
        diagonal = np.einsum("bi,ij,ij->bj", weights, z, z) / (weights.sum() - 1)
        return Stack(RowCovariances(z, weights, diagonal, False), np.zeros_like(diagonal), None)

    def unscaled(self, counts: Array) -> Stack:
        z, weights = self.prepared.rows.resident, self.prepared.weighting(counts)
        means, totals = _means(self.prepared, weights), weights.sum(axis=1, keepdims=True)
        squares = np.hstack([weights @ z[:, part] ** 2 for part in slices(z.shape[1], len(z))])
        diagonal = np.maximum(squares - totals * means**2, 0) / (totals - 1)
        whole = self.whole.covariances
        assert isinstance(whole, RowCovariances)
        centered = self.prepared.centered
        covariances = RowCovariances(z, weights, diagonal, centered, shared_gram=whole.gram)
        return Stack(covariances, means, counts)


class TallSample(Sample):
    """Moments are taken block by block, so that no centred copy of the data is made."""

    stack_size = 1

    @cached_property
    def _all(self) -> Moments:
        return self._moments(np.ones((1, self.prepared.shape[0])))

    def _moments(self, counts: Array) -> Moments:
        return self.prepared.rows.moments(self.prepared.weighting(counts)[0])

    def _stack(self, moments: Moments, counts: Array | None) -> Stack:
        means = moments.means * self.prepared.centered
        return Stack(DenseCovariances(moments.covariance(means)), means, counts)

    def _unscaled_whole(self) -> Stack:
        return self._stack(self._all, None)

    def unscaled(self, counts: Array) -> Stack:
        return self._stack(self._moments(counts), counts)

    @property
    def folds_at_once(self) -> int:
        return min(FOLDS_A_PASS, fitting_in_a_stack(self.prepared.shape[1] ** 2 // 2 + 1))

    def split(self, held: HeldOut, by_row: bool) -> Split:
        classes, factors = held.as_classes(self.prepared.weights)
        by_class = self.prepared.rows.moments(
            held.weights[held.owners[0]], classes, len(factors) + 1
        )
        train = by_class.each(lambda part: np.tensordot(factors, part, 1))
        stack = self.scaled(self._stack(train, held.train))
        if not by_row:
            own = by_class.each(lambda part: part[:-1])
            values, vectors = np.linalg.eigh(own.scatter(stack.means))
            # Where the scatter is nearly singular, its root would lose the small residuals.
            if (np.median(values, axis=1) > 1e-9 * values.max(axis=1)).all():
                root = (vectors * np.sqrt(np.maximum(values, 0))[:, None]).mT
                root = root if stack.spreads is None else root / stack.spreads[:, None]
                return Split.of(stack, root, np.ones(values.shape))
        return self.with_rows(stack, held)


def _means(prepared: Prepared, weights: Array) -> Array:
    if not prepared.centered:
        return np.zeros((len(weights), prepared.shape[1]))
    return (weights / weights.sum(axis=1, keepdims=True)) @ prepared.rows.resident


def complete_sample(prepared: Prepared, rank: int, matrices: bool, attenuating: bool) -> Sample:
    """``matrices`` asks for p × p covariances whatever the shape."""
    n, p = prepared.shape
    if (n >= 4 * p and n * p > 2**18) or isinstance(prepared.rows.values, Streamed):
        return TallSample(prepared)
    if matrices or p <= n or (attenuating and p <= 64 and 2 * n > p):
        return SmallSample(prepared)
    wide = WideSample(prepared)
    if attenuating and needs_matrices(wide.whole.covariances.diagonal, rank):
        return SmallSample(prepared)
    return wide


def needs_matrices(variances: Array, rank: int, attenuating: bool = True) -> bool:
    """Whether wide data is too graded for the iterative solver; refused if also too wide."""
    ratio = 10_000 if attenuating else 100_000
    graded = is_graded(variances, rank, ratio)
    if graded and variances.shape[-1] > MAX_GRADED_COLUMNS:
        raise InputError(
            f"A few columns of x are over {ratio:,} times as spread as the rest. Past "
            f"{MAX_GRADED_COLUMNS} columns, the later components cannot then be resolved. Use "
            f"scale=True{' or alpha=0' * attenuating}, or put those columns in smaller units."
        )
    return graded
