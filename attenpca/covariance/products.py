"""Covariances known through products with the rows: large tables, and sparse zeros."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..data.rows import sum_by_class
from ..data.sparse_zeros import ShiftedRows
from ..linalg.eigen import leading_of_stack
from ..linalg.matrix_stack import DenseCovariances
from ..linalg.pencil import pencil_path
from ..linalg.shared_frame import SharedFrame
from ..linalg.subspace import Subspaces
from ..runtime.arrays import Array, slices
from ..runtime.streams import sum_blocks
from .sample import FOLDS_A_PASS, HeldOut, Sample, Split, Stack, Visitor
from .sparse_axes import sparse_axes

# Up to this many columns, one sparse p × p product is quicker than many thin ones.
MAX_SPARSE_GRAM = 512
# A dense part stays in cache between its two products.
PART_CELLS = 2**19
# The subspaces at so many even steps along a path together hold those between them.
ANCHORS = 4
# In sin Θ: for a fit, for a resample, and at most for folds, whose errors vary little with α.
EXACT, ROUGH, FOLDED = 3e-7, 1e-3, 3e-3


@dataclass(frozen=True)
class ProductCovariances:
    """Σ factor·(a class's weighted products), less the ``means``, for rows times ``scale``.

    ``parts`` are (class, ``ShiftedRows``, weights), and ``factors`` is (problem, class).
    """

    parts: Any
    factors: Array
    totals: Array
    means: Array
    diagonal: Array
    scale: Array

    def _summed(self, function: Callable[[ShiftedRows, Array], Array]) -> Array:
        return _mixed(self.factors, sum_by_class(function, self.parts, self.factors.shape[1]))

    def _images(self, vectors: Array) -> Array:
        """Of the same vectors under every problem."""
        scaled = vectors * self.scale
        images = self._summed(
            lambda rows, weights: rows.combined(rows.scores(scaled) * weights[:, None])
        )
        images *= self.scale
        images -= (self.totals[:, None] * self.means @ vectors.T)[..., None] * self.means[:, None]
        images /= (self.totals - 1)[:, None, None]
        return images

    @property
    def matrices(self) -> Array:
        products = self._summed(ShiftedRows.scatter) * self.scale * self.scale[:, None]
        products -= self.totals[:, None, None] * self.means[:, None] * self.means[..., None]
        return products / (self.totals - 1)[:, None, None]

    def take(self, problems: Array) -> Self:
        names = ("factors", "totals", "means", "diagonal")
        return replace(self, **{name: getattr(self, name)[problems] for name in names})

    def divided(self, spreads: Array) -> Self:
        """The rows then differ, so the stack has one problem."""
        (spread,) = spreads
        return replace(
            self,
            means=self.means / spread,
            diagonal=self.diagonal / spread**2,
            scale=self.scale / spread,
        )

    def times(self, vectors: Array) -> Array:
        each = (
            self.take(np.array([one]))._images(own.reshape(-1, own.shape[-1]))
            for one, own in enumerate(vectors)
        )
        return np.vstack(list(each)).reshape(vectors.shape)

    def project(self, vectors: Array) -> Array:
        return self.times(vectors) @ vectors.mT

    def outside(self, basis: Array, scores: Array) -> None:
        return None

    def principal(self, rank: int) -> tuple[Array, Array]:
        return self._solved(rank, np.zeros(len(self.totals)), EXACT)

    def solve(self, rank: int, alpha: Array, rough: bool = False) -> Array:
        return self._solved(rank, alpha, ROUGH if rough else EXACT)[0]

    def _solved(self, rank: int, alpha: Array, tolerance: float) -> tuple[Array, Array]:
        if isinstance(self.parts, list) and len(alpha) == 1:
            shares = self.factors[0] / (self.totals[0] - 1)
            parts = [(rows.stored, own * shares[c]) for c, rows, own in self.parts if shares[c]]
            mean, loss = (
                self.means[0] + self.parts[0][1].offset * self.scale,
                alpha * self.diagonal[0],
            )
            return sparse_axes(parts, self.scale, mean, loss, rank, tolerance)
        frame = SharedFrame(self._images, self.diagonal, rank)
        values, coordinates = frame.grow(alpha[:, None], tolerance)
        return coordinates[:, 0] @ frame.vectors, values[:, 0]

    def path(self, rank: int, alphas: Array, rough: bool = False) -> Subspaces:
        frame, count = SharedFrame(self._images, self.diagonal, rank), len(self.totals)
        last = frame.grow(np.zeros((1, 1)), 0.1, together=True)[0].min()
        moved = alphas[-1] * self.diagonal.std() / max(last, 1e-300)
        frame.grow(np.tile([0, alphas[-1]], (count, 1)), float(np.clip(0.1 * moved, 1e-4, FOLDED)))
        # Each problem's path needs few of the frame's directions, and scoring costs as many.
        pencils = (
            frame.a[:, None] - np.linspace(0, alphas[-1], ANCHORS)[:, None, None] * frame.e[:, None]
        )
        anchors = leading_of_stack(pencils.reshape(-1, *frame.a.shape[1:]), frame.width)[1]
        own = np.linalg.qr(anchors.reshape(len(pencils), -1, anchors.shape[-1]).mT)[0].mT
        coordinates = pencil_path(own @ frame.a @ own.mT, own @ frame.e @ own.mT, rank, alphas)
        return Subspaces(coordinates, own @ frame.vectors)


def _mixed(factors: Array, by_class: list[Any]) -> Array:
    present = [label for label, sums in enumerate(by_class) if sums is not None]
    return np.tensordot(factors[:, present], [by_class[label] for label in present], 1)


class ProductSample(Sample):
    """The folds of a search share each pass over the rows, unless each rescales them."""

    stack_size = 1

    @property
    def folds_at_once(self) -> int:
        values = self.prepared.rows.values
        # Very sparse rows cost less to read again than a frame for all the folds does to hold.
        thin = sparse.issparse(values) and values.nnz < 100 * self.prepared.shape[1]
        return 1 if self.prepared.scaled or thin else FOLDS_A_PASS

    def _unscaled_whole(self) -> Stack:
        return replace(self.unscaled(np.ones((1, self.prepared.shape[0]))), counts=None)

    def unscaled(self, counts: Array) -> Stack:
        parts = self._parts(self.prepared.weighting(counts)[0], None)
        return self._stack(parts, np.ones((1, 1)), counts)

    def _parts(self, weights: Array, classes: Array | None) -> Any:
        source, (n, p) = self.prepared.rows, self.prepared.shape
        if sparse.issparse(source.values):
            zeros = source.zeros
            if classes is None:
                return [(0, zeros.run(rows), weights[rows]) for rows in slices(n, 1, -(-n // 2))]
            parts = replace(source, values=zeros.stored).parts(weights, n, classes)
            return parts.map(lambda part: (part[0], replace(zeros, stored=part[1]), part[2]))
        if classes is not None and isinstance(source.values, np.ndarray):
            # Picking rows from a matrix that is stored by column, as R's are, is slow.
            source = replace(source, values=np.ascontiguousarray(source.values))
        center, live, near = source.center, source.live, source.near_origin

        def shifted(part: tuple[int, Array, Array]) -> list[Any]:
            rows = (
                ShiftedRows(part[1], center)
                if near
                else ShiftedRows(part[1][:, live] - center, 0 * center)
            )
            return [(part[0], rows, part[2])]

        return source.parts(weights, max(PART_CELLS // p, 128), classes).then(shifted)

    def _stack(self, parts: Any, factors: Array, counts: Array) -> Stack:
        source, p = self.prepared.rows, self.prepared.shape[1]
        is_sparse = sparse.issparse(source.values)
        scale = np.ones(p) if is_sparse or source.divisor is None else 1 / source.divisor

        def totals_of(rows: ShiftedRows, weights: Array) -> Array:
            sums = rows.combined(weights[:, None])[0]
            return np.array([np.full(p, weights.sum()), sums, rows.column_squares(weights)])

        totals, sums, squares = _mixed(
            factors, sum_by_class(totals_of, parts, factors.shape[1])
        ).swapaxes(0, 1)
        means = sums * scale / totals * self.prepared.centered
        diagonal = np.maximum(squares * scale**2 - totals * means**2, 0) / (totals - 1)
        covariances = ProductCovariances(parts, factors, totals[:, 0], means, diagonal, scale)
        if is_sparse and p <= MAX_SPARSE_GRAM:
            return Stack(DenseCovariances(covariances.matrices), means, counts)
        return Stack(covariances, means, counts)

    def split(self, held: HeldOut, by_row: bool) -> Split:
        classes, factors = held.as_classes(self.prepared.weights)
        parts = self._parts(held.weights[held.owners[0]], classes)
        stack = self.scaled(self._stack(parts, factors, held.train))
        if not sparse.issparse(self.prepared.rows.values):
            return self.with_rows(stack, held)

        def of_fold(visit: Visitor, one: int) -> list[Array]:
            spread = None if stack.spreads is None else stack.spreads[one]
            own = [
                (rows.moved(stack.means[one], spread), w[None]) for c, rows, w in parts if c == one
            ]
            return sum_blocks(lambda part: visit(part[0], part[1], slice(one, one + 1)), own)

        return Split.by_fold(stack, of_fold, False)
