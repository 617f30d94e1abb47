"""Replicates: a fit's own plan, run on resampled rows, with a statistic taken of each."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from ..covariance.sample import Stack
from ..data.checked import Data
from ..data.standardized import Prepared
from ..estimators.refit import plan_of
from ..results.fit import Fit
from ..runtime.arrays import Array, on_all_columns, slices
from ..runtime.batches import run_batches
from ..runtime.errors import InputError
from ..selection.candidates import Plan
from ..selection.folds import Folding, fewest_training_rows
from ..selection.holdout import cross_validate
from ..selection.search import Outcome, search_and_solve
from ..selection.strengths import PCA
from .design import Design

Summary = TypeVar("Summary")
TOO_FEW = "The resample has too few distinct rows for this rank."


@dataclass(frozen=True)
class Components:
    """Of R fits: ``loadings`` (R, k, p), ``variances`` (R, k) and ``column_variances`` (R, p)."""

    loadings: Array
    variances: Array
    column_variances: Array

    @staticmethod
    def of(outcome: Outcome, prepared: Prepared) -> "Components":
        everywhere = partial(on_all_columns, live=prepared.live, p=len(prepared.center))
        squared_unit, diagonal = prepared.unit**2, outcome.stack.covariances.diagonal
        return Components(
            everywhere(outcome.axes),
            outcome.variances * squared_unit,
            everywhere(diagonal * squared_unit),
        )

    def take(self, chosen: Array) -> "Components":
        return Components(
            self.loadings[chosen], self.variances[chosen], self.column_variances[chosen]
        )

    @property
    def shares(self) -> Array:
        return self.variances / self.column_variances.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Refits:
    """Some replicates. ``reference`` is PCA of the same rows, where the estimator is not that."""

    components: Components
    reference: Components | None
    alpha: Array
    converged: Array


@dataclass(frozen=True)
class Resampler:
    """Pickles as the fit and its data; what it derives from them is built where it runs."""

    fit: Fit
    data: Data
    groups: Array | None
    retune: bool

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def plan(self) -> Plan:
        return plan_of(self.fit, self.data, self.retune)

    @property
    def is_pca(self) -> bool:
        return bool(self.plan.is_pca.all())

    def reference(self, stack: Stack, rank: int) -> Components:
        """PCA, whose target is the population's own components."""
        sample = self.plan.sample
        return Components.of(search_and_solve(Plan(sample, rank, (PCA,)), stack), sample.prepared)

    def refits(
        self, counts: Array, generators: list[np.random.Generator]
    ) -> Iterator[Refits | str]:
        """For the kept rows present ``counts`` times: runs of refits, and why each other failed."""
        plan, prepared = self.plan, self.plan.sample.prepared
        labels, distinct = counts, np.count_nonzero(counts, axis=1)
        if plan.searches:
            folds = self.fit.settings["folds"]
            folds = np.asarray(folds, dtype=np.intp) if np.ndim(folds) else int(folds)
            folding = Folding(folds, self.groups).on_rows(prepared.kept)
            labels = np.array(list(map(folding.assign, counts, generators)))
            distinct = np.array(list(map(fewest_training_rows, counts, labels)))
        possible = np.flatnonzero(distinct >= max(plan.rank + prepared.centered, 2))
        yield from [TOO_FEW] * (len(counts) - len(possible))
        for part in slices(len(possible), 1, plan.stack_size):
            try:
                yield from self._refit(counts[possible[part]], labels[possible[part]])
            except InputError as error:
                yield from [str(error)] * (part.stop - part.start)

    def _refit(self, counts: Array, labels: Array) -> Iterator[Refits | str]:
        plan, stack = self.plan, self.plan.sample.unscaled(counts)
        losses = cross_validate(plan, counts, labels, True) if plan.searches else None
        outcome = search_and_solve(plan, stack, losses)
        # Complete rows give their variances unsquared, and so to many more digits.
        rounding = 1e-24 if plan.sample.prepared.complete else 0
        good = outcome.variances[:, -1] > rounding * outcome.variances[:, 0]
        yield from [TOO_FEW] * int(np.count_nonzero(~good))
        if good.any():
            yield Refits(
                Components.of(outcome, plan.sample.prepared).take(good),
                None if self.is_pca else self.reference(stack, plan.rank).take(good),
                plan.alpha[outcome.chosen[good]],
                outcome.converged[good],
            )


def replicate(
    resampler: Resampler,
    design: Design,
    statistic: Callable[[Refits], Summary],
    count: int,
    seed: int,
    executor: Executor | None,
) -> tuple[list[Summary], Counter[str]]:
    """The statistic of each run of refits, and how often each reason for a failure arose."""
    task = partial(_batch, resampler, design, statistic)
    parts = [
        part
        for batch in run_batches(task, count, seed, executor, "bootstrap", 64)
        for part in batch
    ]
    failures = Counter(part for part in parts if isinstance(part, str))
    return [part for part in parts if not isinstance(part, str)], failures


def _batch(
    resampler: Resampler,
    design: Design,
    statistic: Callable[[Refits], Summary],
    generators: list[np.random.Generator],
) -> list[Summary | str]:
    parts: list[Summary | str] = []
    for run in slices(len(generators), len(design.units), 2**20):
        refits = resampler.refits(design.counts(generators[run]), generators[run])
        parts += [part if isinstance(part, str) else statistic(part) for part in refits]
    return parts
