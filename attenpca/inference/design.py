"""How the rows were sampled, and so how they are resampled: units, within strata."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.options import check_labels
from ..data.standardized import Prepared
from ..runtime.arrays import Array
from ..runtime.errors import InputError


@dataclass(frozen=True)
class Design:
    """``units`` labels the kept rows, and ``strata``, if there are any, labels the units."""

    units: Array
    strata: Array | None

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def n_strata(self) -> int:
        return 0 if self.strata is None else int(self.strata.max()) + 1

    def effective_units(self, weights: Array) -> float:
        """Units of unequal weight are worth fewer equal ones (Kish)."""
        totals = np.bincount(self.units, weights)
        return float(totals.sum() ** 2 / (totals @ totals))

    def counts(self, generators: list[np.random.Generator]) -> Array:
        """How often each row is present in one resample for each generator."""
        size = self.n_units
        if self.strata is None:
            drawn = [np.bincount(g.integers(size, size=size), minlength=size) for g in generators]
            return np.array(drawn, dtype=float)[:, self.units]
        # One unit fewer than a stratum has, scaled back up, gives its full variance (Rao and Wu).
        sizes, order = np.bincount(self.strata), np.argsort(self.strata, kind="stable")
        starts, lengths = (np.repeat(part, sizes - 1) for part in (np.cumsum(sizes) - sizes, sizes))
        drawn = [
            np.bincount(order[starts + g.integers(lengths)], minlength=size) for g in generators
        ]
        return (np.array(drawn) * (sizes / (sizes - 1))[self.strata])[:, self.units]


def check_design(prepared: Prepared, groups: Array | None, strata: Any) -> Design:
    """``groups`` are codes for all the rows, and ``strata`` the user's labels."""
    labels = np.arange(prepared.shape[0]) if groups is None else groups[prepared.kept]
    _, first, units = np.unique(labels, return_index=True, return_inverse=True)
    if len(first) < 3:
        raise InputError(f"The bootstrap needs at least 3 rows or groups; got {len(first)}.")
    if strata is None:
        return Design(units, None)
    rows = np.arange(prepared.data.shape[0])[prepared.kept] + prepared.data.origin
    codes = check_labels(strata, "strata", prepared.data.shape[0])[prepared.kept]
    codes = np.unique(codes, return_inverse=True)[1]
    for row in rows[codes != codes[first][units]][:1]:
        raise InputError(
            f"The group of row {row} lies in more than one stratum. Each group must lie in one: if "
            "their labels start again in each stratum, join the two labels."
        )
    for row in rows[np.bincount(codes[first])[codes] < 2][:1]:
        raise InputError(
            f"The stratum of row {row} has only one {'row' if groups is None else 'group'} "
            "with data, which cannot show its variance. Merge it with a similar stratum."
        )
    return Design(units, codes[first])
