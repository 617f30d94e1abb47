"""A table's covariances under weightings of its rows: what every estimator works from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..data.cells import with_nan
from ..data.standardized import Prepared
from ..data.streamed import Streamed
from ..linalg.subspace import Subspaces
from ..runtime.arrays import Array, nonzero_first


class Covariances(Protocol):
    """A stack of covariances, however they are held. Vectors are indexed by problem first."""

    @property
    def diagonal(self) -> Array: ...

    @property
    def matrices(self) -> Array: ...

    def take(self, problems: Array) -> "Covariances": ...

    def divided(self, spreads: Array) -> "Covariances": ...

    def times(self, vectors: Array) -> Array: ...

    def project(self, vectors: Array) -> Array: ...

    def outside(self, basis: Array, scores: Array) -> Array | None: ...

    def principal(self, rank: int) -> tuple[Array, Array | None]: ...

    def solve(self, rank: int, alpha: Array, rough: bool = False) -> Array: ...

    def path(self, rank: int, alphas: Array, rough: bool = False) -> Subspaces: ...


# Working cells for one stack of problems.
STACK_CELLS = 2**21
# Held-out rows of a larger table are scored a block at a time.
MAX_RESIDENT_CELLS = 2**20
# Of the folds that share one pass over a large table.
FOLDS_A_PASS = 10


@dataclass(frozen=True)
class Stack:
    """Covariances of the working rows less ``means``, over ``spreads``: one for each weighting.

    ``counts`` says how often each row is present, and is None for the table as it is. With gaps,
    each of ``fillers`` gives the working rows as its weighting's model fills them.
    """

    covariances: Covariances
    means: Array
    counts: Array | None
    converged: Array | bool = True
    spreads: Array | None = None
    fillers: Sequence[Callable[[], Array]] = ()

    def take(self, problems: Array) -> "Stack":
        if len(problems) == len(self.means):
            return self
        counts, spreads = (
            None if part is None else part[problems] for part in (self.counts, self.spreads)
        )
        fillers = self.fillers and [self.fillers[one] for one in problems]
        return Stack(
            self.covariances.take(problems), self.means[problems], counts, True, spreads, fillers
        )

    def standardized(self, variances: Array) -> "Stack":
        # A column that is constant in these rows keeps the whole table's scale.
        spreads = np.sqrt(np.where(variances > 1e-10, variances, 1))
        return replace(self, covariances=self.covariances.divided(spreads), spreads=spreads)

    def in_units(self, rows: Array) -> Array:
        """Working rows, (B, m, p), as each covariance sees them."""
        rows = rows - self.means[:, None]
        return rows if self.spreads is None else rows / self.spreads[:, None]


@dataclass(frozen=True)
class HeldOut:
    """Some ``folds``, each of one of the ``owners``: the weightings that the other arrays list."""

    counts: Array
    weights: Array
    labels: Array
    owners: Array
    folds: Array

    @cached_property
    def mask(self) -> Array:
        return np.array([self.labels[o] == f for o, f in zip(self.owners, self.folds, strict=True)])

    @property
    def train(self) -> Array:
        return ~self.mask if (self.counts == 1).all() else self.counts[self.owners] * ~self.mask

    def held(self, one: Any = slice(None)) -> Array:
        return self.weights[self.owners[one]] * self.mask[one]

    def as_classes(self, sampling: Array | None) -> tuple[Array, Array]:
        """For one owner: each row's class, and each fold's factors on the classes' weights.

        Class i is the i-th fold's rows, and the last class is the rest.
        """
        count, weights = len(self.folds), self.weights[self.owners[0]]
        classes = np.full(len(weights), count, dtype=np.int8)
        for index, mask in enumerate(self.mask):
            classes[mask] = index
        factors = 1 - np.eye(count, count + 1)
        if sampling is not None:
            # Each training part's weights add up to its own effective number of rows.
            mass, squares = (
                np.bincount(classes, w, count + 1) for w in (weights, weights * sampling)
            )
            factors *= ((factors @ mass) / (factors @ squares) * squares.sum() / mass.sum())[
                :, None
            ]
        return classes, factors


# Takes held-out rows (B, m, p) with NaN where missing, their weights, and whose they are.
Visitor = Callable[[Any, Array, slice], tuple[Array, ...]]


@dataclass(frozen=True)
class Split:
    """Training covariances; and a way to sum over each one's held-out rows, in its own units."""

    train: Stack
    total: Callable[[Visitor], Sequence[Array]]
    has_gaps: bool = False

    @staticmethod
    def of(train: Stack, rows: Array, weights: Array) -> "Split":
        return Split(
            train, lambda visit: visit(rows, weights, slice(None)), bool(np.isnan(rows).any())
        )

    @staticmethod
    def by_fold(
        train: Stack, of_fold: Callable[[Visitor, int], list[Array]], gaps: bool
    ) -> "Split":
        def total(visit: Visitor) -> list[Array]:
            each = (of_fold(visit, one) for one in range(len(train.means)))
            return list(map(np.vstack, zip(*each, strict=True)))

        return Split(train, total, gaps)


class Sample(ABC):
    """Subclasses hold the covariances in the form that suits the table's shape."""

    # Whether folds need so little memory of their own that they can run side by side.
    light_folds = False

    def __init__(self, prepared: Prepared) -> None:
        self.prepared = prepared

    @property
    @abstractmethod
    def stack_size(self) -> int:
        """How many weightings to take at once."""

    @abstractmethod
    def unscaled(self, counts: Array) -> Stack: ...

    @abstractmethod
    def _unscaled_whole(self) -> Stack: ...

    def scaled(self, stack: Stack) -> Stack:
        """In units of its own standard deviations, if the fit is to be."""
        if not self.prepared.scaled or (stack.counts is None and self.prepared.complete):
            return stack
        return stack.standardized(stack.covariances.diagonal)

    @cached_property
    def whole(self) -> Stack:
        """Not yet scaled, like the result of ``unscaled``."""
        return self._unscaled_whole()

    def of_folds(self, counts: Array) -> Stack:
        """As ``unscaled``, for most of the table's own rows, which may start from its solution."""
        return self.unscaled(counts)

    def training(self, counts: Array) -> Stack:
        return self.scaled(self.of_folds(counts))

    @property
    def folds_at_once(self) -> int:
        return self.stack_size

    def split(self, held: HeldOut, by_row: bool) -> Split:
        """Unless ``by_row``, the held-out rows may give way to fewer of the same total loss."""
        return self.with_rows(self.training(1.0 * held.train), held)

    def with_rows(self, stack: Stack, held: HeldOut) -> Split:
        source, (n, p) = self.prepared.rows, self.prepared.shape
        if n * p <= MAX_RESIDENT_CELLS and not isinstance(source.values, Streamed):
            positions, weights = nonzero_first(held.held())
            return Split.of(stack, stack.in_units(source.resident[positions]), weights)

        def of_fold(visit: Visitor, one: int) -> list[Array]:
            mean, spread = stack.means[one], 1 if stack.spreads is None else stack.spreads[one]

            def of_part(part: tuple[int, Any, Array]) -> tuple[Array, ...]:
                rows = source.standardize(with_nan(part[1]) if gaps else part[1])
                rows -= mean
                return visit((rows / spread)[None], part[2][None], slice(one, one + 1))

            return source.parts(held.held(one), max(MAX_RESIDENT_CELLS // 4 // p, 64)).sum(of_part)

        gaps = not self.prepared.complete
        return Split.by_fold(stack, of_fold, gaps)


def fitting_in_a_stack(cells_each: int) -> int:
    return max(STACK_CELLS // cells_each, 1)
