"""How a search holds rows out, and the candidates' losses on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..covariance.sample import HeldOut, Split
from ..data.cells import with_nan
from ..data.checked import Data, read_new_rows
from ..data.grids import with_blanks
from ..data.options import check_rank, check_seed
from ..data.standardized import Prepared
from ..runtime.arrays import Array, diagonals, slices, squared_norms
from ..runtime.errors import InputError
from ..runtime.progress import progress
from ..runtime.threads import map_blocks
from .candidates import Plan
from .folds import Folding, check_folding, fewest_training_rows
from .row_loss import RowScorer


@dataclass(frozen=True)
class Losses:
    """Mean held-out loss per row, (problem, candidate), in working units.

    ``se`` is the standard error of each one's difference from the first candidate's, and
    ``rounding`` the size of a loss that is nothing but rounding. A blend also gets those
    differences' ``covariance``.
    """

    mean: Array
    se: Array
    rounding: Array
    converged: bool
    covariance: Array | None = None


@dataclass(frozen=True)
class Holdout:
    """By folds, or by a separate validation set."""

    folding: Folding
    validation: Data | None
    seed: int

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "folds": self.folding.folds,
            "groups": self.folding.groups,
            "validation": self.validation is not None,
            "rng": self.seed,
        }

    def check_rank(self, prepared: Prepared, rank: Any) -> int:
        """The rank, which every training part must support."""
        if self.validation is not None:
            return prepared.check_rank(rank)
        ones = np.ones(prepared.shape[0])
        rows = fewest_training_rows(ones, self._labels(prepared))
        if rows == 0:
            raise InputError(
                "Cross-validation needs at least two folds, but folds or groups has only one "
                "label. Give more labels, or fix alpha."
            )
        if rows > 1 and rows - prepared.centered >= prepared.shape[1]:
            return prepared.check_rank(rank)
        reason = (
            f"holding out a fold can leave {rows} of the {len(ones)} rows. Lower the rank, use "
            f"more folds, or fix alpha, which allows {prepared.rank_limit[0]}."
        )
        largest = (rows - prepared.centered) * (rows > 1)
        return prepared.check_rank(check_rank(rank, largest, reason))

    def _labels(self, prepared: Prepared) -> Array:
        folding = self.folding.on_rows(prepared.kept)
        return folding.assign(np.ones(prepared.shape[0]), np.random.default_rng(self.seed))

    def losses(self, plan: Plan) -> Losses:
        """For the table as it is."""
        sample, prepared = plan.sample, plan.sample.prepared
        if self.validation is None:
            ones = np.broadcast_to(1.0, (1, prepared.shape[0]))
            return cross_validate(plan, ones, self._labels(prepared)[None], False)
        values = with_nan(self.validation.values)
        values = values[~np.isnan(values).all(axis=1)]
        stack = sample.scaled(sample.whole)
        rows = stack.in_units(prepared.rows.standardize(values)[None])
        scores = _score(plan, Split.of(stack, rows, np.ones((1, len(values)))), False)
        losses = _averaged([scores], np.zeros(1), np.array([len(values)]))
        # What the validation rows do in constant columns is lost by every candidate alike.
        rest = (values - prepared.center) / prepared.scale / prepared.unit
        outside = np.nansum(np.delete(rest, prepared.live, axis=1) ** 2)
        return replace(losses, mean=losses.mean + outside / len(values))


def check_holdout(data: Data, folds: Any, groups: Any, validation: Any, rng: Any) -> Holdout:
    if validation is not None:
        validation = read_new_rows(
            validation, data.columns, data.shape[1], "validation", usual=data.absent
        )
        validation = validation.densified("validation")
        validation = validation if data.blank is None else with_blanks(validation, data.blank)
        if np.isnan(validation.values).all():
            raise InputError(
                "validation has no observed cell. Give rows to score, or leave it out."
            )
    return Holdout(check_folding(folds, groups, data.shape[0]), validation, check_seed(rng))


def cross_validate(plan: Plan, counts: Array, labels: Array, rough: bool) -> Losses:
    """For each problem, whose row i is present ``counts[i]`` times and in fold ``labels[i]``."""
    sample, weights = plan.sample, plan.sample.prepared.weighting(counts)
    present = [
        np.flatnonzero(np.bincount(own, each)) for own, each in zip(labels, counts, strict=True)
    ]
    owners, folds = (
        np.repeat(np.arange(len(counts)), list(map(len, present))),
        np.concatenate(present),
    )
    by_row = bool(plan.guarded.any()) or plan.kinds[0].blends

    def score(part: slice) -> tuple[Any, ...]:
        held = HeldOut(counts, weights, labels, owners[part], folds[part])
        return _score(plan, sample.split(held, by_row), rough)

    stacks = list(slices(len(owners), 1, sample.folds_at_once))
    scores = map_blocks(score, stacks) if sample.light_folds else map(score, stacks)
    return _averaged(list(progress(scores, len(stacks), "folds")), owners, weights.sum(axis=1))


def _score(plan: Plan, split: Split, rough: bool) -> tuple[Any, ...]:
    """For each fold: summed losses, squared differences from the first, and total variance."""
    subspaces, blends = plan.subspaces(split.train, rough), plan.kinds[0].blends
    scorer = RowScorer.of(split.train.covariances, subspaces, split.has_gaps)

    def sums(rows: Any, weights: Array, problems: slice) -> tuple[Array, Array]:
        losses = scorer.take(problems).losses(rows)
        # Copies of a row move together, so they count with squared weight.
        changes = (losses - losses[:, :1]) * weights[:, None]
        return (losses @ weights[..., None])[
            ..., 0
        ], changes @ changes.mT if blends else squared_norms(changes)

    variance = split.train.covariances.diagonal.sum(axis=1, keepdims=True)
    return *split.total(sums), variance, subspaces.converged


def _averaged(scores: list[tuple[Any, ...]], owners: Array, sizes: Array) -> Losses:
    starts, (*parts, converged) = (
        np.searchsorted(owners, np.arange(len(sizes))),
        zip(*scores, strict=True),
    )
    total, second, scale = (np.add.reduceat(np.vstack(part), starts) for part in parts)
    mean = total / sizes[:, None]
    change, counts = mean - mean[:, :1], sizes[:, None]
    freedom, covariance = np.maximum(counts - 1, 1), None
    if second.ndim == 3:
        covariance = (second / counts[..., None] - change[..., None] * change[:, None]) / freedom[
            ..., None
        ]
        second = diagonals(second)
    se = np.sqrt(np.maximum(second / counts - change**2, 0) / freedom)
    return Losses(mean, se, 1e-26 * scale, all(converged), covariance)
