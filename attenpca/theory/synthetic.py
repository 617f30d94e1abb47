"""Synthetic data with a known subspace, and patterns of missingness."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.cells import with_nan
from ..data.checked import read_data
from ..data.options import (
    check_choice,
    check_count,
    check_fraction,
    check_positive,
    check_rank,
    check_rng,
)
from ..linalg.subspace import orthonormal
from ..results.record import Record
from ..runtime.arrays import Array, Seed
from ..runtime.errors import InputError

MECHANISMS = {"H1": 0.05, "H2": 0.05, "H3": 0.1, "H4": 0.1, "value": 0.1}


@dataclass(frozen=True, eq=False)
class Spiked(Record):
    """The data ``x``, with its population ``loadings`` and the ``variances`` along them."""

    x: Array
    loadings: Array
    variances: Array


def spiked(
    n: int = 2000,
    p: int = 500,
    rank: int = 2,
    *,
    strength: Any = 20.0,
    noise: float = 1.0,
    loadings: str = "signs",
    rng: Seed = 0,
) -> Spiked:
    """Gaussian rows with a few strong directions. The defaults are the primePCA test design.

    Parameters
    ----------
    strength : the standard deviation ν of the scores: one number, or one for each component.
    noise : the standard deviation of each cell's noise.
    loadings : "signs" gives entries ±1/√p, in 1, 2, 3, ... equal runs of alternating sign (made
        orthonormal where they are not); "random" gives a uniformly random subspace.
    """
    n, p = check_count(n, "n"), check_count(p, "p")
    rank = check_rank(rank, p, f"there are {p} columns.")
    spreads = np.array([check_positive(s, "strength", zero=True) for s in np.ravel(strength)])
    noise = check_positive(noise, "noise", zero=True)
    if len(spreads) not in (1, rank) or not np.isfinite([*spreads, noise]).all():
        raise InputError(f"strength must be 1 or {rank} finite numbers, and noise must be finite.")
    generator = check_rng(rng)
    if check_choice(loadings, "loadings", ("signs", "random")) == "signs":
        directions = (-1.0) ** (np.outer(np.arange(1, rank + 1), np.arange(p)) // p)
    else:
        directions = generator.standard_normal((rank, p))
    basis = orthonormal(directions)
    basis *= np.where((basis * directions).sum(axis=1, keepdims=True) < 0, -1, 1)
    x = (generator.standard_normal((n, rank)) * spreads) @ basis
    x += noise * generator.standard_normal((n, p))
    return Spiked(x, basis.T, np.broadcast_to(spreads, rank) ** 2 + noise**2)


def missing(
    x: Any,
    mechanism: str = "H1",
    *,
    observed: float | None = None,
    absent: str | None = None,
    rng: Seed = 0,
) -> Array:
    """A copy of ``x`` with NaN in the cells that a mechanism hides.

    A cell is observed with probability

    - "H1": 0.05;
    - "H2": PᵢQⱼ, with P ~ U(0, 0.2) by row and Q ~ U(0.05, 0.95) by column;
    - "H3": 0.19 and 0.01 in alternate columns;
    - "H4": 0.18 and 0.02 in alternate rows;
    - "value": 0.2 times the logistic function of the cell's standard score in its column.

    ``observed`` multiplies these probabilities to have about that mean, capping them at 1.
    """
    data = read_data(x, absent=absent).densified("missing")
    usual = MECHANISMS[check_choice(mechanism, "mechanism", MECHANISMS)]
    factor = 1 if observed is None else check_fraction(observed, "observed") / usual
    (n, p), values = data.shape, with_nan(data.values)
    # A child stream, so that the seed which drew the data does not also shape its mask.
    generator = check_rng(rng).spawn(1)[0]
    chance: Any = usual
    if mechanism == "H2":
        chance = generator.uniform(0, 0.2, (n, 1)) * generator.uniform(0.05, 0.95, p)
    elif mechanism == "H3":
        chance = np.resize([0.19, 0.01], p)
    elif mechanism == "H4":
        chance = np.resize([0.18, 0.02], (n, 1))
    elif mechanism == "value":
        cells = np.ma.masked_invalid(values)
        chance = 0.1 + 0.1 * np.tanh(
            ((cells - cells.mean(axis=0)) / cells.std(axis=0)).filled(0) / 2
        )
    values[generator.random((n, p)) >= factor * chance] = np.nan
    return values
