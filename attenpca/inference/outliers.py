"""Outlying rows: far out within the subspace, or far from it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..data.checked import Data
from ..data.containers import listed
from ..data.options import check_labels, check_level
from ..estimators.predict import read_fitted, read_for
from ..estimators.refit import plan_of
from ..results.fit import Fit
from ..results.record import Record
from ..results.rotation import fit_of
from ..runtime.arrays import Array, Names, on_all_columns, squared_norms
from ..runtime.errors import InputError, silenced
from ..runtime.threads import one_blas_thread
from ..selection.folds import Folding, fewest_training_rows
from ..selection.search import search_and_solve
from .impute import impute
from .replicates import Components

FOLDS = 10
# Distances are read from the median up to this quantile, so that up to 15% may be outliers.
SHOULDER = 0.85


@dataclass(frozen=True, eq=False, repr=False)
class Outliers(Record):
    """Each row's distances, and whether either is past its cut-off. An empty row has NaN.

    ``score_distance`` is the length of the standardised scores. ``orthogonal_distance`` is that of
    the residual in the fit's scaled units; a row with gaps has it scaled up to a whole row's.
    """

    score_distance: Array
    orthogonal_distance: Array
    score_cutoff: float
    orthogonal_cutoff: float
    flagged: Array
    level: float
    rows: Names = None
    row_kind: str = "text"

    def __repr__(self) -> str:
        flagged = np.flatnonzero(self.flagged)
        names = [repr(self.rows[row]) if self.rows else str(row) for row in flagged[:9]]
        return (
            f"attenpca outliers: {len(flagged)} of {len(self.flagged)} rows, level {self.level:g}\n"
            f"  cut-offs: score {self.score_cutoff:.4g}, orthogonal {self.orthogonal_cutoff:.4g}"
            + (f"\n  flagged: {listed(names, len(flagged))}" if names else "")
        )


@one_blas_thread()
def outliers(
    fit: Fit, x: Any, *, new: Any = None, level: float = 0.975, absent: str | None = None
) -> Outliers:
    """Judge the rows of ``x``, the fitted data, or those of ``new``.

    A fitted row lies nearer its subspace than a new one does, by far when rows are few. So each row
    of ``x`` is measured against a fit that left it out, and the cut-offs come from those distances.
    A clean row passes each with a chance of about ``level``.

    Examples
    --------
    >>> from attenpca import fit_projector, outliers, simulate
    >>> x = simulate.spiked(50, 20, 1, strength=5).x
    >>> x[7, 0] += 20
    >>> outliers(fit_projector(x, 1), x).flagged[7].item()
    True
    """
    fit, level = fit_of(fit), check_level(level)
    data = read_fitted(fit, x, absent)
    judged = data if new is None else read_for(fit, new, absent)
    distances, counted = _held_out(fit, data)
    cutoffs = [_cutoff(each[counted], level) for each in distances]
    # Below this a distance is only rounding, as at full rank.
    cutoffs[1] = max(cutoffs[1], 1e-6 * fit.total_variance**0.5)
    if new is not None:
        distances = _distances(fit, *_filled(fit, judged), fit.loadings.T, fit.variances)
    flagged = (distances[0] > cutoffs[0]) | (distances[1] > cutoffs[1])
    return Outliers(
        distances[0],
        distances[1],
        cutoffs[0],
        cutoffs[1],
        flagged,
        level,
        judged.rows,
        judged.kinds[0],
    )


def _filled(fit: Fit, data: Data) -> tuple[Array, Array]:
    """The rows in the fit's scaled units, with their gaps filled; and which cells were observed."""
    data = data.densified("outliers")
    return np.nan_to_num((impute(fit, data) - fit.center) / fit.scale), data.values == data.values


def _distances(fit: Fit, rows: Array, seen: Array, basis: Array, variances: Array) -> Array:
    scores = rows @ basis.T
    squares = squared_norms((rows - scores @ basis) * seen)
    expected = (fit.column_variances * (1 - squared_norms(fit.correlations))).clip(
        0
    ) / fit.total_variance + 1e-30
    squares *= expected.sum() / np.maximum(seen @ expected, 1e-30)
    distances = np.sqrt(
        [(scores**2 / np.maximum(variances, 1e-20 * variances[0])).sum(axis=1), squares]
    )
    return np.where(seen.any(axis=1), distances, np.nan)


def _held_out(fit: Fit, data: Data) -> tuple[Array, Array]:
    """Each row's distances from a fit of the other folds, and the rows that had a say."""
    rows, seen = _filled(fit, data)
    distances = _distances(fit, rows, seen, fit.loadings.T, fit.variances)
    with silenced():
        plan = plan_of(fit, data, retune=False)
        prepared = plan.sample.prepared
        groups, ones = fit.settings.get("groups"), np.ones(prepared.shape[0])
        folding = Folding(
            FOLDS, None if groups is None else check_labels(groups, "groups", len(rows))
        )
        labels = folding.on_rows(prepared.kept).assign(ones, np.random.default_rng(0))
        left = fewest_training_rows(ones, labels)
        if left <= fit.rank + 1:
            raise InputError(
                f"Holding out a fold leaves {left} rows, too few to judge rank {fit.rank}. "
                "Lower the rank."
            )
        kept, everywhere = (
            np.arange(len(rows))[prepared.kept],
            partial(on_all_columns, live=prepared.live, p=rows.shape[1]),
        )
        for fold in np.unique(labels):
            outcome = search_and_solve(plan, plan.sample.of_folds(1.0 * (labels != fold)[None]))
            held, refit = kept[labels == fold], Components.of(outcome, prepared)
            own = outcome.stack.in_units(
                prepared.rows.standardize(rows[held] * fit.scale + fit.center)[None]
            )[0]
            own = everywhere(own * prepared.unit)
            distances[:, held] = _distances(
                fit, own, seen[held], refit.loadings[0], refit.variances[0]
            )
    return distances, kept


def _cutoff(distances: Array, level: float) -> float:
    """Distances to the power 2/3 are about normal (Wilson and Hilferty), but real tails are longer.

    So the rows' own quantile is used where it is larger, without those that are grossly far.
    """
    from scipy.special import ndtri, stdtrit

    values = distances ** (2 / 3)
    middle, shoulder = np.quantile(values, [0.5, SHOULDER], method="weibull")
    # Two quantiles tell a spread about as well as a third of the rows would.
    reach = (shoulder - middle) * stdtrit(len(values) / 3, level) / ndtri(SHOULDER)
    own = np.quantile(values[values <= middle + 2 * abs(reach)], level)
    return float(max(middle + reach, own) ** 1.5)
