"""Candidates as objects, and the plan that says which of them an estimator chooses among."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..covariance.sample import Sample, Stack
from ..linalg.subspace import Subspaces
from ..runtime.arrays import Array


@dataclass(frozen=True)
class Solved:
    """A basis for each problem; with ``variances`` if it is already made of principal axes.

    ``fields`` is what a fit of the last problem should record.
    """

    bases: Array
    variances: Array | None = None
    converged: Array | bool = True
    fields: dict[str, Any] = field(default_factory=dict)


class Candidates(ABC):
    """Candidates of one kind, whose subspaces are cheaper to find together than one by one."""

    @property
    def alpha(self) -> Array:
        """Each member's strength."""
        return np.zeros(1)

    @property
    def is_pca(self) -> Array:
        return np.zeros(len(self.alpha), dtype=bool)

    @property
    def guarded(self) -> Array:
        """Members that must win clearly, since they can do much harm."""
        return np.zeros(len(self.alpha), dtype=bool)

    @property
    def needs_matrices(self) -> bool:
        return False

    @property
    def searches(self) -> bool:
        return len(self.alpha) > 1

    @property
    def blends(self) -> bool:
        """Whether ``solve`` takes weights for all the members, rather than one of them."""
        return False

    def described(self) -> dict[str, Array]:
        """What tells the members apart, by its name in a fit."""
        return {"alpha": self.alpha}

    def subspaces(self, stack: Stack, rank: int, rough: bool) -> Subspaces:
        """Every member's subspace in every problem, accurately enough to compare their losses."""
        members = np.arange(len(self.alpha))[:, None].repeat(len(stack.means), axis=1)
        return Subspaces(np.stack([self.solve(stack, rank, m, rough).bases for m in members], 1))

    @abstractmethod
    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        """The subspace of one member in each problem. A ``rough`` one will do for a resample."""


def searches(kinds: tuple[Candidates, ...]) -> bool:
    return len(kinds) > 1 or kinds[0].searches


@dataclass(frozen=True)
class Plan:
    """What an estimator does to a table, to each fold of it, and to each resample.

    The first candidate of a search is PCA. ``scaling`` replaces the sample's own way to scale.
    """

    sample: Sample
    rank: int
    kinds: tuple[Candidates, ...]
    scaling: Callable[[Stack], Stack] | None = None
    one_at_a_time: bool = False

    @cached_property
    def alpha(self) -> Array:
        return np.concatenate([kind.alpha for kind in self.kinds])

    @cached_property
    def guarded(self) -> Array:
        return np.concatenate([kind.guarded for kind in self.kinds])

    @property
    def is_pca(self) -> Array:
        return np.concatenate([kind.is_pca for kind in self.kinds])

    @property
    def searches(self) -> bool:
        return searches(self.kinds)

    @property
    def stack_size(self) -> int:
        return 1 if self.one_at_a_time else self.sample.stack_size

    def described(self) -> dict[str, Array]:
        """For all the candidates; NaN where a name does not apply."""
        each = [kind.described() for kind in self.kinds]
        return {
            name: np.concatenate([own.get(name, own["alpha"] * np.nan) for own in each])
            for name in each[-1]
        }

    def subspaces(self, stack: Stack, rough: bool) -> Subspaces:
        parts = [kind.subspaces(stack, self.rank, rough) for kind in self.kinds]
        if len(parts) == 1:
            return parts[0]
        return Subspaces(np.concatenate([part.bases() for part in parts], axis=1))

    def by_kind(self, chosen: Array) -> Iterator[tuple[Candidates, Array, Array]]:
        """Each kind that was chosen, the problems that chose it, and their members of it."""
        if len(self.kinds) == 1:
            yield self.kinds[0], np.arange(len(chosen)), chosen
            return
        start = 0
        for kind in self.kinds:
            stop = start + len(kind.alpha)
            (problems,) = ((start <= chosen) & (chosen < stop)).nonzero()
            if problems.size:
                yield kind, problems, chosen[problems] - start
            start = stop
