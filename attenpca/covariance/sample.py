"""A table's covariances under weightings of its rows: what every estimator works from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..data.standardized import Prepared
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

    def outside(self, basis: Array) -> Array | None: ...

    def principal(self, rank: int) -> tuple[Array, Array | None]: ...

    def solve(self, rank: int, alpha: Array, rough: bool = False) -> Array: ...

    def path(self, rank: int, alphas: Array, rough: bool = False) -> Subspaces: ...


# Working cells for one stack of problems.
STACK_CELLS = 2**21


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
class Split:
    """Training covariances, each with held-out ``rows`` (B, m, p) in its units; NaN if missing.

    ``weights`` are the rows', and are zero for padding. Sparse zeros come as ``ZeroRows``.
    """

    train: Stack
    rows: Any
    weights: Array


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

    def training(self, counts: Array) -> Stack:
        return self.scaled(self.unscaled(counts))

    def split(self, train: Array, held: Array, by_row: bool) -> Split:
        """``train`` holds counts and ``held`` weights.

        Unless ``by_row``, the held-out rows may give way to fewer of the same total loss.
        """
        stack, (positions, weights) = self.training(train), nonzero_first(held)
        return Split(stack, stack.in_units(self.prepared.rows.resident[positions]), weights)


def fitting_in_a_stack(cells_each: int) -> int:
    return max(STACK_CELLS // cells_each, 1)
