"""Complete rows in weighted blocks: the one source of their moments and products."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import CACHE_CELLS, Array, slices, squared_norms
from ..runtime.streams import Stream, sum_blocks
from ..runtime.threads import all_blas_threads, join_blocks
from .cells import with_nan
from .sparse_zeros import ShiftedRows
from .streamed import Streamed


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

    def each(self, function: Callable[[Array], Array]) -> "Moments":
        """With the same function of all three, such as a choice or a mixture of the weightings."""
        return Moments(function(self.total), function(self.sums), function(self.products))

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
class _Root:
    rows: Array

    def __post_init__(self) -> None:
        if len(self.rows) > self.rows.shape[1]:
            object.__setattr__(self, "rows", np.linalg.qr(self.rows, mode="r"))

    def __add__(self, other: "_Root") -> "_Root":
        return _Root(np.vstack([self.rows, other.rows]))


@dataclass(frozen=True)
class _ByClass:
    sums: dict[int, Any]

    def __add__(self, other: "_ByClass") -> "_ByClass":
        both = {
            label: self.sums[label] + own for label, own in other.sums.items() if label in self.sums
        }
        return _ByClass(self.sums | other.sums | both)


def sum_by_class(function: Callable[[Any, Array], Any], parts: Any, count: int) -> list[Any]:
    """Over the ``parts`` of each class; None for one that has no rows."""
    (total,) = sum_blocks(lambda part: (_ByClass({part[0]: function(*part[1:])}),), parts)
    return [total.sums.get(label) for label in range(count)]


def _by_class(
    weights: Array | None, classes: Array | None, pair: tuple[slice, Array]
) -> Iterator[tuple[int, Array, Array]]:
    rows, block = pair
    own = np.ones(len(block)) if weights is None else weights[rows]
    labels = np.where(own > 0, 0 if classes is None else classes[rows], -1)
    for label in np.unique(labels[labels >= 0]).tolist():
        chosen = slice(None) if (labels == label).all() else labels == label
        yield label, block[chosen], own[chosen]


@dataclass(frozen=True)
class Rows:
    """The rows (``values``[:, ``live``] − ``center``) / ``divisor``, made a block at a time.

    ``near_origin`` says that centring can come after a product, without losing digits.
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
    def zeros(self) -> ShiftedRows:
        """For sparse values whose absent entries are zeros."""
        values = self.values if isinstance(self.live, slice) else self.values[:, self.live]
        return ShiftedRows.of(values, self.center, self.divisor)

    def collect(self, function: Callable[[Array], tuple[Array, ...]]) -> list[Array]:
        """``function``'s arrays for each block as it is stored, joined along their last axis."""
        n, p = self.values.shape
        if isinstance(self.values, Streamed):
            joined = [np.empty((*each.shape[:-1], n)) for each in function(np.empty((0, p)))]
            for rows, pieces in self.values.blocks.in_rounds(
                lambda pair: (pair[0], function(pair[1]))
            ):
                for whole, piece in zip(joined, pieces, strict=True):
                    whole[..., rows] = piece
            return joined
        parts = list(slices(n, 1, max(CACHE_CELLS // p, 16))) or [slice(0)]
        return join_blocks(lambda rows: function(self.values[rows]), parts, n)

    def parts(self, weights: Array, size: int, classes: Array | None = None) -> Stream:
        """(class, stored rows, their weights), in runs of about ``size`` rows that have weight."""
        values, equal = self.values, bool((weights == 1).all())
        if isinstance(values, Streamed):
            # Equal weights need not travel to a cluster.
            return values.blocks.then(partial(_by_class, None if equal else weights, classes))
        runs: list[Any] = [(0, rows) for rows in slices(len(weights), 1, size)]
        if classes is not None or not weights.all():
            labels = np.where(weights > 0, 0 if classes is None else classes, -1)
            members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
            runs = [
                (c, own[part])
                for c, own in enumerate(members)
                for part in slices(len(own), 1, size)
            ]
        return Stream(runs, lambda _, run: [(run[0], values[run[1]], weights[run[1]])])

    def moments(self, weights: Array, classes: Array | None = None, count: int = 1) -> Moments:
        """Of the rows of each class, without a whole copy of them."""
        p, known = len(self.center), getattr(self.values, "known", None)
        if classes is None and known and known.squares.ndim == 2 and (weights == 1).all():
            divisor = np.ones(p) if self.divisor is None else self.divisor
            total, mean = known.counts[:1], self.standardize(known.means[None])
            scatter = known.squares[self.live][:, self.live] / divisor / divisor[:, None]
            # Unless the squares left the range of double precision.
            if 1e-200 < np.abs(known.squares).max() < np.inf:
                return Moments(total, total * mean, (scatter + total * mean * mean.T)[None])

        def of_part(rows: Array, own: Array) -> Moments:
            return Moments.of(self.standardize(rows)[None], own[None])

        parts = self.parts(weights, max(CACHE_CELLS // p, 2 * p), classes)
        empty = Moments(np.zeros(1), np.zeros((1, p)), np.zeros((1, p, p)))
        each = [vars(own or empty).values() for own in sum_by_class(of_part, parts, count)]
        return Moments(*map(np.concatenate, zip(*each, strict=True)))

    def root(self, weights: Array, about: Array) -> Array:
        """A matrix R with RᵀR the weighted scatter, found without squaring the rows."""

        def of_part(rows: Array, own: Array) -> _Root:
            return _Root((self.standardize(rows) - about) * np.sqrt(own[:, None]))

        return sum_by_class(of_part, self.parts(weights, max(4 * len(about), 4096)), 1)[0].rows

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
            if self.near_origin and self.divisor is None:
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
