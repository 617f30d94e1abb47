"""Choosing among candidate subspaces by held-out loss. Every search is made here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..foundations.arrays import Array, slices
from ..foundations.cells import with_nan
from ..foundations.data import Data, read_new_rows, refuse_sparse
from ..foundations.errors import InputError
from ..foundations.options import check_rank, check_seed
from ..foundations.prepared import Prepared
from ..foundations.progress import progress
from ..foundations.subspace import Subspaces
from ..foundations.threads import map_blocks
from .folds import Folding, check_folding, fewest_training_rows
from .held_out import Covariances, Split
from .samples import Sample

Candidates = Callable[[Covariances], Subspaces]
# Working cells for one stack of problems.
STACK_CELLS = 2**21


@dataclass(frozen=True)
class Losses:
    """Mean held-out loss per row, (replicate, candidate), in working units.

    ``se`` is the standard error of each one's difference from the first candidate's, and
    ``rounding`` the size of a loss that is nothing but rounding.
    """

    mean: Array
    se: Array
    rounding: Array

    def best(self, allowed: Array | bool = True) -> Array:
        """The ``allowed`` candidate of lowest loss; ties go to the earlier one."""
        losses = np.where(allowed, self.mean, np.inf)
        lowest = losses.min(axis=1, keepdims=True)
        return (losses <= lowest + 1e-11 * np.abs(lowest) + self.rounding).argmax(axis=1)


@dataclass(frozen=True)
class Holdout:
    """How a search holds rows out: by folds, or by a separate validation set."""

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

    def losses(self, sample: Sample, candidates: Candidates, by_row: bool = False) -> Losses:
        prepared = sample.prepared
        if self.validation is None:
            ones = np.ones((1, prepared.shape[0]))
            return cross_validate(sample, candidates, ones, self._labels(prepared)[None], by_row)
        values = with_nan(self.validation.values)
        values = values[~np.isnan(values).all(axis=1)]
        covariances, mean = sample.whole
        rows = prepared.standardize(values) - mean
        split = Split(covariances, rows[None], np.ones((1, len(rows))))
        losses = _averaged([_score(split, candidates)], np.zeros(1), np.array([len(rows)]))
        # What the validation rows do in constant columns is lost by every candidate alike.
        outside = np.delete((values - prepared.center) / prepared.unit, prepared.live, axis=1)
        return Losses(losses.mean + np.nansum(outside**2) / len(rows), losses.se, losses.rounding)


def check_holdout(data: Data, folds: Any, groups: Any, validation: Any, rng: Any) -> Holdout:
    if validation is not None:
        validation = read_new_rows(validation, data.columns, data.shape[1], "validation")
        refuse_sparse(validation, "validation")
        if np.isnan(validation.values).all():
            raise InputError(
                "validation has no observed cell. Give rows to score, or leave it out."
            )
    return Holdout(check_folding(folds, groups, data.shape[0]), validation, check_seed(rng))


def cross_validate(
    sample: Sample, candidates: Candidates, counts: Array, labels: Array, by_row: bool
) -> Losses:
    """For each replicate, whose row i is present ``counts[i]`` times and in fold ``labels[i]``."""
    replicate, row = np.nonzero(counts)
    present = np.zeros((len(counts), labels.max() + 1), dtype=bool)
    present[replicate, labels[replicate, row]] = True
    owners, folds = np.nonzero(present)

    def score(part: slice) -> tuple[Array, ...]:
        owner = owners[part]
        held = counts[owner] * (labels[owner] == folds[part, None])
        split = sample.split(counts[owner] - held, held, by_row)
        return _score(split.rescaled() if sample.prepared.scaled else split, candidates)

    stacks = list(slices(len(owners), sample.cells_each, STACK_CELLS))
    scores = map_blocks(score, stacks) if sample.shares_rows else map(score, stacks)
    return _averaged(list(progress(scores, len(stacks), "folds")), owners, counts.sum(axis=1))


def _score(split: Split, candidates: Candidates) -> tuple[Array, ...]:
    """For each problem: summed losses, squared differences from the first, and total variance."""
    losses, weights = split.losses(candidates(split.covariances)), split.weights[..., None]
    # Copies of a row move together, so they count with squared weight.
    squares = (losses - losses[:, :1]) ** 2 @ weights**2
    return (
        (losses @ weights)[..., 0],
        squares[..., 0],
        split.covariances.diagonal.sum(axis=1, keepdims=True),
    )


def _averaged(scores: list[tuple[Array, ...]], owners: Array, sizes: Array) -> Losses:
    starts = np.searchsorted(owners, np.arange(len(sizes)))
    total, second, scale = (
        np.add.reduceat(np.vstack(part), starts) for part in zip(*scores, strict=True)
    )
    mean, rounding = total / sizes[:, None], 1e-26 * scale
    spread = np.maximum(second / sizes[:, None] - (mean - mean[:, :1]) ** 2, 0)
    return Losses(mean, np.sqrt(spread / np.maximum(sizes[:, None] - 1, 1)), rounding)
