"""Choosing the rank by held-out cells."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ..estimators.held_out_cells import cell_folds
from ..foundations.arrays import Array, Seed
from ..foundations.data import read_data
from ..foundations.errors import InputError, warn
from ..foundations.options import check_rank, check_rng
from ..foundations.prepared import prepare
from ..foundations.progress import progress
from ..foundations.threads import one_blas_thread

FOLDS = 5
# Once this many cells are held out, further folds would not change the choice.
ENOUGH_CELLS = 50_000
DEFAULT_MAX_RANK = 50
PATIENCE = 3


@dataclass(frozen=True, eq=False, repr=False)
class RankChoice:
    """The chosen ``rank``; and at each of ``ranks``, the mean squared error of a held-out cell."""

    rank: int
    ranks: Array
    loss: Array
    se: Array

    def __repr__(self) -> str:
        return f"attenpca rank choice: {self.rank}, from ranks 0 to {self.ranks[-1]}"


@one_blas_thread()
def choose_rank(
    x: Any, *, max_rank: int | None = None, center: bool = True, scale: bool = False, rng: Seed = 0
) -> RankChoice:
    """The smallest rank whose held-out loss is within one standard error of the best.

    A fifth of the observed cells is held out at a time, and predicted by Bayes PCA; rank 0 predicts
    column means. ``x`` may be complete, incomplete or sparse. Without ``max_rank``, ranks are tried
    until several in a row gain less than a standard error, up to 50.

    Examples
    --------
    >>> from attenpca import choose_rank, simulate
    >>> choose_rank(simulate.spiked(200, 30, 3, strength=5).x).rank
    3
    """
    prepared, generator = prepare(read_data(x), center, scale), check_rng(rng)
    p, cells = prepared.shape[1], prepared.cells
    observed = int(cells.row_counts.sum())
    if p < 2 or observed < 2 * FOLDS:
        raise InputError(
            f"choose_rank needs 2 columns that vary and {2 * FOLDS} observed cells; "
            f"got {p} and {observed}."
        )
    largest, reason = prepared.rank_limit
    last = (
        min(largest, DEFAULT_MAX_RANK)
        if max_rank is None
        else check_rank(max_rank, largest, reason, "max_rank")
    )
    folds = list(islice(cell_folds(cells, FOLDS, generator), -(-ENOUGH_CELLS * FOLDS // observed)))

    losses, errors, chosen = [], [], 0
    for rank in progress(range(last + 1), last + 1, "choose_rank"):
        # With noise, p − 1 components already give every covariance.
        if rank < p:
            count, total, squares = np.sum([f.squared_errors(rank, center) for f in folds], axis=0)
        losses.append(total / count)
        errors.append(np.sqrt(max(squares / count - losses[-1] ** 2, 0) / (count - 1)))
        best = int(np.argmin(losses))
        chosen = int(np.argmax(np.array(losses) <= losses[best] + errors[best] + 1e-10 * losses[0]))
        if max_rank is None and rank >= chosen + max(PATIENCE, chosen // 3):
            break
    if chosen == last < largest - 1:
        warn(f"The loss was still falling at rank {last}, the largest tried. Raise max_rank.")
    unit = prepared.unit**2
    return RankChoice(
        chosen, np.arange(len(losses)), np.array(losses) * unit, np.array(errors) * unit
    )
