"""The observed-proportion-weighted (OPW) estimator, which is also primePCA's start."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..covariance.choice import sample_of
from ..covariance.sample import Stack
from ..data.cells import Cells
from ..data.checked import Data, read_data
from ..data.standardized import Prepared, prepare
from ..linalg.eigen import leading_by_products
from ..results.fit import Fit
from ..runtime.arrays import Array, slices
from ..runtime.errors import InputError
from ..runtime.threads import all_blas_threads, one_blas_thread
from ..selection.candidates import Candidates, Plan, Solved
from .assemble import fit_plan

MAX_COLUMNS = 25_000


@one_blas_thread()
def opw_pca(
    x: Any, rank: int, *, absent: str | None = None, center: Any = True, scale: Any = False
) -> Fit:
    """Leading eigenvectors of the pairwise-complete covariance (Zhu, Wang and Samworth 2022).

    Each product of two columns is averaged over the rows that observe both. It needs p² memory,
    so it takes at most 25,000 columns. Arguments are as for ``bayes_pca``, except that ``center``
    and ``scale`` use the observed cells alone, and that there are no weights.
    """
    data = read_data(x, absent=absent, usual="missing").with_dense_zeros("opw_pca")
    refuse_too_wide(data)
    prepared = prepare(data, center, scale)
    settings = {"estimator": "opw_pca", "rank": prepared.check_rank(rank)}
    return fit_plan(opw_plan(prepared, settings), "opw", settings, keep_center=True)


def opw_plan(prepared: Prepared, settings: Mapping[str, Any]) -> Plan:
    return Opw(prepared).plan(settings["rank"])


@dataclass(frozen=True)
class Opw(Candidates):
    """Works on the cells, centred and scaled by what is observed of them, as the paper does."""

    prepared: Prepared

    def plan(self, rank: int) -> Plan:
        return Plan(sample_of(self.prepared, rank), rank, (self,), self._scaled, one_at_a_time=True)

    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        return Solved(opw_basis(self.cells(stack), rank)[None])

    def cells(self, stack: Stack) -> Cells:
        """The rows of a stack's one weighting, each as often as it is present."""
        if stack.counts is None:
            return self._whole
        rows, divisor = self.prepared.rows, self._divisor
        center = rows.center + self._observed(stack.counts)[0][0] * divisor
        divisor = divisor if stack.spreads is None else divisor * stack.spreads[0]
        return self.prepared.cells(center, divisor, repeated(stack.counts[0]))

    @property
    def _divisor(self) -> Array:
        return (self.prepared.scale * self.prepared.unit)[self.prepared.live]

    @cached_property
    def _whole(self) -> Cells:
        return self.prepared.cells(self.prepared.rows.center, self._divisor)

    def _observed(self, counts: Array) -> tuple[Array, Array]:
        """The observed cells' means and variances, in working units."""
        seen, sums, squares = self._whole.column_totals(counts)
        means = sums / np.maximum(seen, 1) * self.prepared.centered
        return means, (squares - means * sums) / np.maximum(seen - 1, 1)

    def _scaled(self, stack: Stack) -> Stack:
        if stack.counts is None or not self.prepared.scaled:
            return stack
        return stack.standardized(self._observed(stack.counts)[1])


def repeated(counts: Array) -> Array:
    return np.repeat(np.arange(len(counts)), np.rint(counts).astype(np.intp))


def refuse_too_wide(data: Data) -> None:
    if data.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The OPW estimate needs a p × p matrix, and x has {data.shape[1]} columns; the limit "
            f"is {MAX_COLUMNS}. Use bayes_pca, or give its fit to prime_pca as init."
        )


def opw_basis(cells: Cells, rank: int) -> Array:
    n, p = cells.shape
    crowded = (cells.row_counts.astype(float) ** 2).sum() > 3e-3 * n * p * p
    covariance = np.empty((p, p))
    # In strips, so that the counts never take a second p × p array.
    for strip in slices(p, p, 2**25):
        products, counts = np.zeros((2, strip.stop - strip.start, p))
        for block in cells.blocks:
            _add_products(products, block.values.matrix, strip, crowded, np.float64)
            _add_products(counts, block.mask.matrix, strip, crowded, np.float32)
        np.divide(products, np.maximum(counts, 1, out=counts), out=covariance[strip])
    return leading_by_products(covariance, rank, 1e-12)[1]


def _add_products(total: Array, matrix: Any, strip: slice, crowded: bool, dtype: type) -> None:
    if sparse.issparse(matrix) and not crowded:
        total += (matrix[:, strip].T @ matrix).toarray()
        return
    for rows in slices(matrix.shape[0], 1, max(512, 2**18 // matrix.shape[1])):
        part = matrix[rows].astype(dtype, copy=False)
        part = part.toarray() if sparse.issparse(part) else part
        with all_blas_threads(part.size * len(total)):
            total += part[:, strip].T @ part
