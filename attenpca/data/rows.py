"""Complete rows in weighted blocks: the one source of their moments and products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import CACHE_CELLS, Array, slices, squared_norms
from ..runtime.threads import all_blas_threads, join_blocks, sum_blocks
from .cells import with_nan
from .sparse_zeros import ZeroRows


@dataclass(frozen=True)
class Moments:
    """For B weightings: the ``total`` weight, and weighted ``sums`` of rows and their ``products``.

    Those of separate blocks add up.
    """

    total: Array
    sums: Array
    products: Array

    @staticmethod
    def of(rows: Array, weights: Array) -> "Moments":
        """``rows`` is (B, m, p) and is overwritten."""
        total = weights.sum(axis=1)
        sums = np.dot(weights, rows[0]) if len(rows) == 1 else (weights[:, None] @ rows)[:, 0]
        if (weights != 1).any():
            rows *= np.sqrt(weights)[..., None]
        with all_blas_threads(rows[0].size * rows.shape[-1]):
            # Unlike @, dot lets other threads run.
            products = np.dot(rows[0].T, rows[0])[None] if len(rows) == 1 else rows.mT @ rows
        return Moments(total, sums, products)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.total + other.total, self.sums + other.sums, self.products + other.products
        )

    @property
    def means(self) -> Array:
        return self.sums / self.total[:, None]

    def scatter(self, about: Array) -> Array:
        """Σ w (x − about)(x − about)ᵀ."""
        cross = (self.sums - self.total[:, None] * about / 2)[..., None] * about[..., None, :]
        return self.products - cross - cross.mT

    def covariance(self, about: Array) -> Array:
        return self.scatter(about) / (self.total - 1)[:, None, None]


@dataclass(frozen=True)
class Rows:
    """The rows (``values``[:, ``live``] − ``center``) / ``divisor``, made a block at a time.

    ``near_origin`` says that they need only centring, and that this can come after a product.
    """

    values: Any
    center: Array
    divisor: Array | None
    live: Array | slice
    near_origin: bool = False

    def standardize(self, values: Array) -> Array:
        z = (values if isinstance(values, np.ndarray) else values.toarray())[
            :, self.live
        ] - self.center
        return z if self.divisor is None else np.divide(z, self.divisor, out=z)

    @cached_property
    def resident(self) -> Array:
        """All the rows at once, with NaN where missing, for data that is small or wide."""
        values = self.values
        return self.standardize(values if isinstance(values, np.ndarray) else with_nan(values))

    @cached_property
    def zeros(self) -> ZeroRows:
        """For sparse values whose absent entries are zeros."""
        values = self.values if isinstance(self.live, slice) else self.values[:, self.live]
        return ZeroRows.of(values, self.center, self.divisor)

    def collect(self, function: Callable[[Array], tuple[Array, ...]]) -> list[Array]:
        """``function``'s arrays for each block as it is stored, joined along their last axis."""
        n, p = self.values.shape
        parts = list(slices(n, 1, max(CACHE_CELLS // p, 16))) or [slice(0)]
        return join_blocks(lambda rows: function(self.values[rows]), parts, n)

    def moments(self, weights: Array) -> Moments:
        """Under one weighting, without a whole copy of the rows."""
        chosen, p = np.flatnonzero(weights), len(self.center)

        def of_block(part: slice) -> tuple[Moments]:
            rows = part if len(chosen) == len(weights) else chosen[part]
            return (Moments.of(self.standardize(self.values[rows])[None], weights[None, rows]),)

        return sum_blocks(of_block, list(slices(len(chosen), 1, max(CACHE_CELLS // p, 2 * p))))[0]

    def root(self, weights: Array, about: Array) -> Array:
        """A matrix R with RᵀR the weighted scatter, found without squaring the rows."""
        n, p = len(weights), len(self.center)
        root = np.zeros((0, p))
        for rows in slices(n, 1, max(4 * p, 4096)):
            block = (self.standardize(self.values[rows]) - about) * np.sqrt(weights[rows, None])
            root = np.vstack([root, block])
            root = np.linalg.qr(root, mode="r") if len(root) > p else root
        return root

    def scores(self, basis: Array) -> Array:
        if sparse.issparse(self.values):
            return self.zeros.scores(basis)
        return self.collect(lambda block: ((self.standardize(block) @ basis.T).T,))[0].T

    def losses(self, basis: Array) -> Array:
        """Each row's squared distance from the subspace."""
        if sparse.issparse(self.values):
            return self.project(basis)[1]

        def of_block(block: Array) -> tuple[Array]:
            z = self.standardize(block)
            z -= (z @ basis.T) @ basis
            return (squared_norms(z),)

        return self.collect(of_block)[0]

    def project(self, basis: Array) -> tuple[Array, Array]:
        """The scores and, in the same pass, the losses to within rounding of the rows' size."""
        if sparse.issparse(self.values):
            scores = self.zeros.scores(basis)
            return scores, np.maximum(self.zeros.row_squares - squared_norms(scores), 0)
        if "resident" in self.__dict__:
            scores, squares = self.resident @ basis.T, squared_norms(self.resident)
            return scores, np.maximum(squares - squared_norms(scores), 0)
        vectors = np.vstack([basis, self.center])
        offsets = vectors @ self.center[:, None]

        def of_block(block: Array) -> tuple[Array, Array]:
            if self.near_origin:
                products = vectors @ block.T - offsets
                scores, squares = (
                    products[:-1],
                    squared_norms(block) - 2 * products[-1] - offsets[-1],
                )
            else:
                block = self.standardize(block)
                scores, squares = basis @ block.T, squared_norms(block)
            return scores, np.maximum(squares - squared_norms(scores.T), 0)

        scores, losses = self.collect(of_block)
        return scores.T, losses
