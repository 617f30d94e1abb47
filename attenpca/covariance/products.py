"""Covariances known through products with the rows: large tables, and sparse zeros."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..data.rows import sum_by_class
from ..data.sparse_zeros import ShiftedRows
from ..data.streamed import Streamed, is_remote
from ..linalg.matrix_stack import DenseCovariances
from ..runtime.arrays import Array, slices
from ..runtime.streams import sum_blocks
from .product_stack import ProductCovariances
from .row_products import mixed
from .sample import FOLDS_A_PASS, HeldOut, Sample, Split, Stack, Visitor

# Up to this many columns, one sparse p × p product is quicker than many thin ones.
MAX_SPARSE_GRAM = 512
# A dense part stays in cache between its two products.
PART_CELLS = 2**19
# A table of up to this many cells is held in memory, and passes over it are cheap.
MAX_CACHED_CELLS = 10**7
# Fewer stored entries are multiplied before a second thread has woken.
THREADED_ENTRIES = 800_000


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
                runs = slices(n, 1, -(-n // (1 + (zeros.stored.nnz > THREADED_ENTRIES))))
                return [(0, zeros.run(rows), weights[rows]) for rows in runs]
            parts = replace(source, values=zeros.stored).parts(weights, n, classes)
            return parts.map(lambda part: (part[0], replace(zeros, stored=part[1]), part[2]))
        held = n * p <= MAX_CACHED_CELLS and not is_remote(source.values)
        if held and isinstance(source.values, Streamed):
            source = replace(source, values=source.values.toarray())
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

        if held:
            return source.parts(weights, n, classes).then(shifted).map(lambda part: part)
        return source.parts(weights, max(PART_CELLS // p, 128), classes).then(shifted)

    def _stack(self, parts: Any, factors: Array, counts: Array) -> Stack:
        source, (n, p) = self.prepared.rows, self.prepared.shape
        is_sparse = sparse.issparse(source.values)
        scale = np.ones(p) if is_sparse or source.divisor is None else 1 / source.divisor

        def totals_of(rows: ShiftedRows, weights: Array) -> Array:
            sums = rows.combined(weights[:, None])[0]
            return np.array([np.full(p, weights.sum()), sums, rows.column_squares(weights)])

        totals, sums, squares = mixed(
            factors, sum_by_class(totals_of, parts, factors.shape[1])
        ).swapaxes(0, 1)
        means = sums * scale / totals * self.prepared.centered
        diagonal = np.maximum(squares * scale**2 - totals * means**2, 0) / (totals - 1)
        offset = source.zeros.offset if is_sparse else source.center * source.near_origin
        cheap = is_sparse or n * p <= MAX_CACHED_CELLS
        covariances = ProductCovariances(
            parts, factors, totals[:, 0], means, diagonal, scale, offset, cheap
        )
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
