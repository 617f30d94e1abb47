"""The gain of one method over another, with an interval for both sources of noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.containers import to_table
from ..data.options import check_fraction, check_labels, check_level
from ..results.record import Record
from ..runtime.arrays import Array
from ..runtime.errors import InputError


@dataclass(frozen=True)
class Gain(Record):
    """100·(1 − mean loss / reference's mean loss), its interval, and the two-sided p of no gain."""

    estimate: float
    lower: float
    upper: float
    se: float
    p_value: float
    level: float


@dataclass(frozen=True)
class Margins:
    """Mean losses of a (reference, method) pair: by repeat (2 × R), and by scored row (2 × M).

    ``clusters`` labels rows that are not independent. The uncertainty from which rows could be
    fitted is ``overlap`` times the variance of ``fitting``, which is ``repeats`` if not given.
    Where each repeat scores other rows, ``scoring`` is the part of its variance that this causes.
    """

    repeats: Array
    rows: Array
    overlap: float
    clusters: Array | None = None
    fitting: Array | None = None
    scoring: Array | None = None


def scoring_covariance(reference: Array, loss: Array, n_rows: int) -> Array:
    """Of the means of (reference, loss − reference), as these rows are drawn from ``n_rows``."""
    if len(loss) < 2:
        return np.zeros((2, 2))
    # As shares of the mean, so that the squares stay in range.
    pair = np.array([reference, loss - reference]) / (reference.mean() or 1)
    pair -= pair.mean(axis=1, keepdims=True)
    return pair @ pair.T * (1 / len(loss) - 1 / n_rows) / (len(loss) - 1)


def gain_of(margins: Margins, level: float) -> Gain:
    from scipy.special import stdtr, stdtrit

    reference, loss = margins.repeats.mean(axis=1)
    if not reference > 0:
        raise InputError(
            "The reference's loss is zero, so there is nothing to gain. Lower the rank."
        )

    def errors(pair: Array) -> Array:
        deviations = pair[1] / reference - loss / reference * (pair[0] / reference)
        return deviations - deviations.mean()

    by_row, count = errors(margins.rows), margins.repeats.shape[1]
    sums = by_row if margins.clusters is None else np.bincount(margins.clusters, by_row)
    if len(sums) < 2:
        raise InputError("A gain's interval needs at least 2 scored rows, or groups of rows.")
    parts = [(sums.var(ddof=1) * len(sums) / len(by_row) ** 2, len(sums) - 1)]
    if count > 1:
        fitting = margins.repeats if margins.fitting is None else margins.fitting
        between = errors(fitting).var(ddof=1)
        if margins.scoring is not None:
            # The rows' own term already counts this. It is noisy, so never trust it with all.
            contrast = np.array([1 - loss / reference, 1])
            between = max(between - contrast @ margins.scoring @ contrast, between / 3)
        variance = errors(margins.repeats).var(ddof=1) / count
        parts.append((variance + margins.overlap * between, count - 1))
    variance, estimate = sum(part for part, _ in parts), float(100 * (1 - loss / reference))
    if variance < 1e-26:
        estimate = round(estimate, 9) + 0.0
        return Gain(estimate, estimate, estimate, 0.0, float(estimate == 0), level)
    # Satterthwaite's degrees of freedom.
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    se = float(100 * np.sqrt(variance))
    half = float(stdtrit(freedom, (1 + level) / 2)) * se
    p_value = float(2 * stdtr(freedom, -abs(estimate) / se))
    return Gain(estimate, estimate - half, min(estimate + half, 100.0), se, p_value, level)


def gain_interval(
    reference_loss: Any,
    loss: Any,
    *,
    level: float = 0.95,
    fit_share: float | None = None,
    groups: Any = None,
) -> Gain:
    """The percentage by which ``loss`` is below ``reference_loss``, for paired losses of your own.

    Parameters
    ----------
    reference_loss, loss : a loss for each scored row, for one pair of fits; or repeats × rows, with
        NaN where a repeat did not score a row. With one pair, the interval is for those two fits.
    fit_share : the share n_fit/N of the available rows that each repeat fitted; 0 if each had fresh
        rows. By default it is the share of NaN, as in repeated splits of one data set, or 1/2 if
        there is none, which is safe for repeats that each fit up to half of one pool of rows.
    groups : a label for each scored row, where rows are not independent.
    """
    level = check_level(level)
    given = [
        np.atleast_2d(to_table(x, name).values)
        for x, name in ((reference_loss, "reference_loss"), (loss, "loss"))
    ]
    if given[0].shape != given[1].shape or given[0].ndim != 2:
        raise InputError(
            "reference_loss and loss are paired, so they must have one shape, rows or repeats × "
            f"rows; got {given[0].shape} and {given[1].shape}."
        )
    pair = np.array(given)
    scored = pair[0] == pair[0]
    if (scored != (pair[1] == pair[1])).any():
        raise InputError("reference_loss and loss must be missing in the same places.")
    pair = np.where(scored, pair, 0)
    if not (np.isfinite(pair).all() and (pair >= 0).all() and scored.any(axis=1).all()):
        raise InputError(
            "Losses must be finite and not negative, and each repeat must score a row."
        )
    rows = scored.any(axis=0)
    splits, scoring = not scored[:, rows].all(), None
    overlap = 1 - float(scored[:, rows].mean()) if splits else 0.5
    if fit_share is not None:
        overlap = check_fraction(fit_share, "fit_share", below=True)
    if splits:
        each = zip(pair[0], pair[1], scored, strict=True)
        scoring = np.mean(
            [scoring_covariance(a[on], b[on], rows.sum()) for a, b, on in each], axis=0
        )
    clusters = None if groups is None else check_labels(groups, "groups", len(rows))[rows]
    margins = Margins(
        pair.sum(axis=2) / scored.sum(axis=1),
        pair.sum(axis=1)[:, rows] / scored.sum(axis=0)[rows],
        overlap,
        None if clusters is None else np.unique(clusters, return_inverse=True)[1],
        scoring=scoring,
    )
    return gain_of(margins, level)
