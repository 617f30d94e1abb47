"""Refitting to rows that are repeated given numbers of times: in stacks where that is possible."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..foundations.arrays import Array, slices
from ..foundations.data import Data
from ..foundations.errors import InputError
from ..foundations.fit import Fit
from ..foundations.prepared import Prepared, prepare
from ..foundations.subspace import principal_axes
from .bayes import span_of
from .expected_sample import ExpectedSample
from .folds import Folding, fewest_training_rows
from .grid import Grid, check_grid, sample_for, usable_grid
from .held_out import Covariances
from .refit import moves_target, options_of, refit, unattenuated
from .samples import Sample
from .search import STACK_CELLS, cross_validate


@dataclass(frozen=True)
class Components:
    """Loadings (R, k, p) and variances (R, k) of R fits, and their total variances."""

    loadings: Array
    variances: Array
    total: Array

    @staticmethod
    def blank(count: int, rank: int, p: int) -> "Components":
        return Components(np.zeros((count, rank, p)), np.zeros((count, rank)), np.zeros(count))

    def record(self, index: int, fit: Fit) -> None:
        self.loadings[index], self.variances[index] = fit.loadings.T, fit.variances
        self.total[index] = fit.total_variance


@dataclass(frozen=True)
class Refits:
    """``reference`` is the unattenuated fit of the same rows, where the estimator moves its target.

    ``failures`` gives the reason for each refit that could not be made.
    """

    components: Components
    reference: Components | None
    alpha: Array
    converged: Array
    failures: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Resampler:
    """Pickles as the fit and its data; what it derives from them is built where it runs."""

    fit: Fit
    data: Data
    groups: Array | None
    retune: bool

    def __call__(self, counts: Array, generators: list[np.random.Generator]) -> Refits:
        fit, count = self.fit, len(counts)
        blank = partial(Components.blank, count, fit.rank, len(fit.center))
        reference = blank() if moves_target(fit, self.retune) else None
        refits = Refits(blank(), reference, np.zeros(count), np.ones(count, dtype=bool))
        if self._stackable:
            self._in_stacks(counts[:, self._prepared.kept], generators, refits)
            return refits
        for index, generator in enumerate(generators):
            try:
                self._singly(counts[index], generator, index, refits)
            except InputError as error:
                refits.failures[index] = str(error)
        return refits

    @cached_property
    def _options(self) -> dict[str, Any]:
        return options_of(self.fit, self.retune)

    @cached_property
    def _folding(self) -> Folding:
        folds = self._options.get("folds", 5)
        return Folding(
            np.asarray(folds, dtype=np.intp) if np.ndim(folds) else int(folds), self.groups
        )

    def _singly(
        self, counts: Array, generator: np.random.Generator, index: int, refits: Refits
    ) -> None:
        rows = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
        data, changes = self.data.take(rows), {}
        if "folds" in self._options:
            changes = {"folds": self._folding.assign(counts, generator)[rows], "groups": None}
        # A run that stopped early was regularised by its start, and must keep that start.
        if "init" in self._options and self.fit.converged:
            changes["init"] = self.fit.loadings
        fit = refit(self.fit, data, retune=self.retune, **changes)
        if fit.variances[-1] <= 1e-20 * fit.variances[0]:
            raise InputError(_TOO_FEW)
        refits.components.record(index, fit)
        refits.alpha[index], refits.converged[index] = fit.alpha, fit.converged
        if refits.reference is not None:
            refits.reference.record(index, unattenuated(self.fit, data, fit.rank))

    @cached_property
    def _stackable(self) -> bool:
        """Stacks share one scaling of the columns, and work with squares of the data."""
        options, variances = self._options, self.fit.variances
        if options["scale"] or variances[-1] < 1e-8 * variances[0]:
            return False
        if options["estimator"] == "bayes_pca":
            cautious = self.fit.model and self.fit.model.noise != self.fit.noise_variance
            return not (self.data.is_sparse or cautious) and len(self.fit.center) <= 128
        return options["estimator"] == "fit_projector"

    @cached_property
    def _prepared(self) -> Prepared:
        return prepare(self.data, self._options["center"], False)

    @cached_property
    def _grid(self) -> Grid | None:
        if "alpha" not in self._options:
            return None
        given = {name: self._options[name] for name in ("alpha", "path", "layout", "window")}
        return usable_grid(check_grid(**given, p=self.data.shape[1])[0], self._prepared)

    @cached_property
    def _sample(self) -> Sample:
        if self._grid is None:
            return ExpectedSample(self._prepared, self.fit.rank, matrices=True)
        return sample_for(self._grid, self._prepared, self.fit.rank)

    def _in_stacks(
        self, counts: Array, generators: list[np.random.Generator], refits: Refits
    ) -> None:
        grid, sample, rank = self._grid, self._sample, self.fit.rank
        chosen, distinct = np.zeros(len(counts), dtype=int), np.count_nonzero(counts, axis=1)
        searching = grid is not None and len(grid.alpha) > 1
        if searching:
            folding = self._folding.on_rows(self._prepared.kept)
            labels = np.array(
                [folding.assign(*pair) for pair in zip(counts, generators, strict=True)]
            )
            distinct = np.array(
                [fewest_training_rows(*pair) for pair in zip(counts, labels, strict=True)]
            )
        possible = distinct >= max(rank + self._prepared.centered, 2)
        refits.failures.update(dict.fromkeys(np.flatnonzero(~possible).tolist(), _TOO_FEW))
        good = np.flatnonzero(possible)
        if grid is not None and searching and good.size:
            candidates = partial(grid.subspaces, rank=rank, rough=True)
            by_row = grid.layout is not None
            chosen[good] = grid.choose(
                cross_validate(sample, candidates, counts[good], labels[good], by_row)
            )

        for part in slices(len(good), sample.cells_each, STACK_CELLS):
            members = good[part]
            if isinstance(sample, ExpectedSample):
                solution = sample.refitted(counts[members])
                covariances = sample.expected(solution.models, counts[members])[0]
                refits.converged[members] = solution.converged
            else:
                covariances = sample.covariances(counts[members])[0]
            if grid is None:
                bases = span_of(solution.models, self.fit.loadings.T[:, self._prepared.live])
            else:
                bases = grid.solve(covariances, rank, chosen[members], rough=True)
                refits.alpha[members] = grid.alpha[chosen[members]]
            self._record(refits.components, members, covariances, bases)
            if refits.reference is not None:
                bases = covariances.solve(rank, np.zeros(len(members)))
                self._record(refits.reference, members, covariances, bases)
        variances = refits.components.variances[good]
        flat = good[variances[:, -1] <= 1e-14 * variances[:, 0]]
        refits.failures.update(dict.fromkeys(flat.tolist(), _TOO_FEW))

    def _record(
        self, into: Components, members: Array, covariances: Covariances, bases: Array
    ) -> None:
        prepared = self._prepared
        axes, variances = principal_axes(bases, covariances.project(bases))
        loadings = np.zeros((len(members), *into.loadings.shape[1:]))
        loadings[..., prepared.live] = axes
        into.loadings[members], into.variances[members] = loadings, variances * prepared.unit**2
        into.total[members] = covariances.diagonal.sum(axis=1) * prepared.unit**2


_TOO_FEW = "The resample has too few distinct rows for this rank."
