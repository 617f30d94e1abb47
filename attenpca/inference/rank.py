"""Choosing the rank, by held-out cells or by parallel analysis."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.cells import row_counts
from ..data.checked import read_data
from ..data.options import check_choice, check_count, check_rank, check_rng
from ..data.standardized import Prepared, prepare
from ..gaps.observed import observe
from ..results.record import Record
from ..runtime.arrays import Array, Seed
from ..runtime.batches import MAX_JOBS
from ..runtime.errors import InputError, warn
from ..runtime.progress import progress
from ..runtime.threads import one_blas_thread
from ..selection.folds import Folding
from .cell_folds import FOLDS, errors_by_rank, heavy_tailed, normal_scores
from .parallel import parallel_analysis

DEFAULT_MAX_RANK = 50
PATIENCE = 3


@dataclass(frozen=True, eq=False, repr=False)
class RankChoice(Record):
    """The chosen ``rank``; and at each of ``ranks``, the mean squared error of a held-out cell.

    Every column counts alike: an error is a share of its column's variance, times their mean.
    A parallel analysis has ``eigenvalues`` and their ``thresholds`` instead, and NaN for errors.
    """

    rank: int
    ranks: Array
    loss: Array
    se: Array
    method: str = "cells"
    eigenvalues: Array | None = None
    thresholds: Array | None = None

    def __repr__(self) -> str:
        how = "parallel analysis" if self.method == "parallel" else f"ranks 0 to {self.ranks[-1]}"
        return f"attenpca rank choice: {self.rank}, from {how}"


@one_blas_thread()
def choose_rank(
    x: Any,
    *,
    method: str = "cells",
    max_rank: int | None = None,
    draws: int = 99,
    weights: Any = None,
    absent: str | None = None,
    center: Any = True,
    scale: Any = False,
    rng: Seed = 0,
) -> RankChoice:
    """The rank that predicts best, or the number of components that stand above chance.

    "cells" takes the smallest rank whose held-out loss is within one standard error of the best.
    A fifth of the rows is held out at a time, and each of their cells is predicted from the row's
    others by a factor model of that rank; rank 0 predicts column means. Where tails are heavy the
    columns' normal scores are tried too, and the better predicted of the two decides.

    "parallel" counts the correlations' leading eigenvalues that exceed the 95th percentile of those
    of ``draws`` tables, in which each column is permuted and keeps its gaps. Neither choice depends
    on the columns' units.

    ``x`` may be complete, incomplete or sparse, and the other options are those of ``bayes_pca``.
    Without ``max_rank``, ranks are tried until several in a row gain less than a standard error,
    up to 50.

    Examples
    --------
    >>> from attenpca import choose_rank, simulate
    >>> choose_rank(simulate.spiked(200, 30, 3, strength=5).x).rank
    3
    """
    check_choice(method, "method", ("cells", "parallel"))
    draws = check_count(draws, "draws", 19, MAX_JOBS)
    data = read_data(x, absent=absent, usual="missing").with_dense_zeros("choose_rank")
    prepared, generator = prepare(data, center, scale, weights), check_rng(rng)
    (n, p), count = prepared.shape, int(row_counts(prepared.rows.values).sum())
    if p < 2 or n < 3 or count < 2 * FOLDS:
        raise InputError(
            f"choose_rank needs 2 columns that vary, 3 rows and {2 * FOLDS} observed cells; "
            f"got {p}, {n} and {count}."
        )
    largest, reason = prepared.rank_limit
    last = (
        min(largest, DEFAULT_MAX_RANK)
        if max_rank is None
        else check_rank(max_rank, largest, reason, "max_rank")
    )
    if method == "parallel":
        data.refuse_dense("Parallel analysis")
        return _by_permutation(prepared, max_rank and last, draws, generator)
    choice = _by_cells(prepared, last, max_rank is None, generator)
    if choice.rank == last < largest - 1:
        warn(f"The loss was still falling at rank {last}, the largest tried. Raise max_rank.")
    return choice


def _by_permutation(
    prepared: Prepared, last: int | None, draws: int, generator: np.random.Generator
) -> RankChoice:
    count = last or prepared.rank_limit[0]
    values, thresholds = parallel_analysis(prepared, count, draws, generator)
    rank = int(np.argmin(np.append(values > thresholds, False)))
    if rank == count < prepared.rank_limit[0]:
        warn(f"All {count} components that were tried stand above chance. Raise max_rank.")
    shown = last or min(count, max(rank + 5, 10))
    unknown = np.full(shown, np.nan)
    curves = values[:shown], thresholds[:shown]
    return RankChoice(rank, np.arange(shown) + 1, unknown, unknown, "parallel", *curves)


def _by_cells(
    prepared: Prepared, last: int, stopping: bool, generator: np.random.Generator
) -> RankChoice:
    n = prepared.shape[0]
    labels = Folding(FOLDS, None).assign(np.ones(n), generator)
    tables, observed = [prepared], observe(prepared)
    if prepared.centered and heavy_tailed(observed):
        scores = read_data(normal_scores(prepared.rows.values), usual="missing")
        tables.append(prepare(scores, True, False, prepared.weights))
    curves = [_curve(errors_by_rank(table, labels), last, stopping) for table in tables]
    choice = min(curves, key=lambda curve: curve.loss.min() / curve.loss[0])
    columns = observed.columns(prepared.weighting(np.ones((1, n))))
    squares = columns.variances * observed.factor**2
    if not prepared.centered:
        squares += (observed.offset + observed.factor * columns.means) ** 2
    unit = squares.mean() * prepared.unit**2
    return replace(choice, loss=choice.loss * unit, se=choice.se * unit)


def _curve(errors: Iterator[tuple[float, float]], last: int, stopping: bool) -> RankChoice:
    losses, spreads, chosen = [], [], 0
    for rank in progress(range(last + 1), last + 1, "choose_rank"):
        loss, se = next(errors)
        losses.append(loss)
        spreads.append(se)
        best = int(np.argmin(losses))
        chosen = int(np.argmax(np.array(losses) <= losses[best] + spreads[best] + 1e-9 * losses[0]))
        if stopping and rank >= chosen + max(PATIENCE, chosen // 3):
            break
    return RankChoice(chosen, np.arange(len(losses)), np.array(losses), np.array(spreads))
