"""Which rows are held out together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.options import check_count, check_labels
from ..runtime.arrays import Array
from ..runtime.errors import InputError

MAX_FOLDS = 10**9


@dataclass(frozen=True)
class Folding:
    """A fold count or fixed fold labels, and groups of rows that share a fold; labels are codes."""

    folds: int | Array
    groups: Array | None

    def on_rows(self, rows: Array | slice) -> "Folding":
        folds = self.folds if isinstance(self.folds, int) else self.folds[rows]
        return Folding(folds, None if self.groups is None else self.groups[rows])

    def assign(self, counts: Array, rng: np.random.Generator) -> Array:
        """A fold for each row, where row i is present ``counts[i]`` times; copies share a fold."""
        if not isinstance(self.folds, int):
            return self.folds
        sizes = counts if self.groups is None else np.bincount(self.groups, counts)
        order = rng.permutation(len(sizes))
        # Dealing the largest first keeps the folds level.
        order = order[np.argsort(-sizes[order], kind="stable")]
        labels = np.empty(len(sizes), dtype=np.int8 if self.folds < 127 else np.intp)
        labels[order] = np.arange(len(sizes)) % self.folds
        return labels if self.groups is None else labels[self.groups]


def check_folding(folds: Any, groups: Any, n_rows: int) -> Folding:
    codes = None if groups is None else check_labels(groups, "groups", n_rows)
    if np.ndim(folds) == 0:
        return Folding(check_count(folds, "folds", 2, MAX_FOLDS), codes)
    labels = check_labels(folds, "folds", n_rows)
    if codes is not None and len(np.unique(codes * n_rows + labels)) > codes.max() + 1:
        raise InputError(
            "folds splits a group, but the rows of a group must share a fold. "
            "Give a number of folds, or labels that respect the groups."
        )
    return Folding(labels, codes)


def fewest_training_rows(counts: Array, labels: Array) -> int:
    """Distinct rows left when the largest fold is held out."""
    sizes = np.bincount(labels[counts > 0])
    return int(sizes.sum() - sizes.max())
