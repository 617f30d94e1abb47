"""Confidence intervals from a bootstrap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.containers import listed
from ..data.options import check_choice, check_flag, check_level
from ..results.record import Record
from ..results.rotation import names_of
from ..runtime.arrays import Array, Names
from ..runtime.errors import InputError, warn
from .alignment import Replicates, regression_errors
from .bootstrap import MAX_KEPT_LOADINGS, Bootstrap
from .rotated import ROTATED_TARGETS, rotated_bounds
from .separation import CLEAR_GAP, nearest_gaps

TARGETS = ("loadings", "variances", "variance_shares", "angle")
METHODS = ("corrected", "percentile", "basic")
# The Gaussian variance's weight in a simultaneous interval, from the coverage study.
POOLING = 0.45


@dataclass(frozen=True, eq=False, repr=False)
class Interval(Record):
    """Intervals: p × k for loadings, k for variances and shares, numbers for the angle.

    The angle's ``estimate`` is the replicates' median and its ``lower`` is 0. ``identified`` is
    False for a component whose variance is not clearly apart from its neighbours'.
    They are pointwise unless ``simultaneous``. ``rotation`` names the method, if there was one.
    """

    estimate: Any
    lower: Any
    upper: Any
    what: str
    method: str
    level: float
    identified: Array
    columns: Names = None
    layout: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
    simultaneous: bool = False
    rotation: str | None = None
    column_kind: str = "text"

    @property
    def title(self) -> str:
        kind = "simultaneous intervals" if self.simultaneous else "intervals"
        return f"attenpca {100 * self.level:g}% {kind} for {self.what} ({self.method})"

    def __repr__(self) -> str:
        if np.ndim(self.lower) == 2 or np.size(self.lower) > 20:
            shape = " × ".join(map(str, self.lower.shape))
            return "\n  ".join([f"{self.title}: {shape}", *self.notes])
        parts = zip(*map(np.atleast_1d, (self.estimate, self.lower, self.upper)), strict=True)
        lines = [f"{value:.4g} [{low:.4g}, {high:.4g}]" for value, low, high in parts]
        return "\n  ".join([self.title, *lines, *self.notes])


def confint(
    boot: Bootstrap,
    what: str = "loadings",
    *,
    level: float = 0.95,
    method: str = "corrected",
    simultaneous: bool = False,
) -> Interval:
    """Intervals for the population covariance's own eigenvectors, eigenvalues and shares.

    Parameters
    ----------
    what : "loadings", "variances", "variance_shares", or "angle" for an upper bound on the sin Θ
        distance between the fitted subspace and the population's. A rotation also has
        "communalities", and the components' "correlation".
    method : "corrected" allows for the biases of small samples and of attenuation or pooling, and
        was chosen by measured coverage. "percentile" and "basic" are the textbook intervals, which
        allow for neither. The angle's bound is the same under all three.
    simultaneous : cover all the loadings of a component at once, or all the variances or shares.
        Use it for loadings that you pick by their size.
    """
    if not isinstance(boot, Bootstrap):
        raise InputError(
            f"boot must be the result of bootstrap(fit, x); got {type(boot).__name__}."
        )
    check_choice(what, "what", (*ROTATED_TARGETS, "angle") if boot.rotated else TARGETS)
    check_choice(method, "method", METHODS)
    if boot.rotated and method != "corrected":
        raise InputError(f'A rotation has only the "corrected" intervals; got method="{method}".')
    level, simultaneous = check_level(level), check_flag(simultaneous, "simultaneous")
    identified, bound = _identified(boot), _angle_bound(boot, level)
    layers: Any = float(np.median(boot.angles)), 0.0, bound
    if what != "angle":
        layers = _with_bounds(boot, what, level, method, simultaneous)
    estimate, lower, upper = layers
    return Interval(
        estimate=estimate,
        lower=lower,
        upper=upper,
        what=what,
        method=method,
        level=level,
        identified=identified,
        columns=boot.fit.columns,
        layout=boot.fit.settings.get("layout"),
        notes=_notes(boot, what, identified, bound, level),
        simultaneous=simultaneous,
        rotation=boot.subject.method if boot.rotated else None,
        column_kind=boot.fit.kinds[1],
    )


def _with_bounds(
    boot: Bootstrap, what: str, level: float, method: str, simultaneous: bool
) -> Array:
    """The estimate, and then its lower and upper bounds."""
    estimate = getattr(boot.subject, what)
    # Bonferroni's bound, which needs no more replicates for more columns.
    each = 1 - (1 - level) / len(estimate) if simultaneous else level
    if method == "corrected":
        lower, upper = _corrected(boot, what, each, simultaneous)
        # The fit may lie off the reference's interval, by its own bias.
        lower, upper = np.minimum(lower, estimate), np.maximum(upper, estimate)
    else:
        lower, upper = _textbook(boot.replicates, what, estimate, each, method, simultaneous)
    layers = np.array([estimate, lower, upper])
    if what in ("loadings", "communalities") and boot.fit.blank is not None:
        layers[:, boot.fit.blank] = np.nan
    return layers


def _textbook(
    replicates: Replicates,
    what: str,
    estimate: Array,
    level: float,
    method: str,
    simultaneous: bool,
) -> tuple[Any, Any]:
    values = getattr(replicates, what)
    if values is None:
        raise InputError(
            f"{method} intervals need every replicate's loadings, which are kept only up to "
            f'{MAX_KEPT_LOADINGS:,} numbers. Use method="corrected", or fewer resamples.'
        )
    if simultaneous and (len(values) + 1) * (1 - level) < 2:
        raise InputError(
            f"Simultaneous {method} intervals need {2 / (1 - level) - 1:,.0f} resamples; got "
            f'{len(values)}. Use method="corrected", which needs no more than usual.'
        )
    lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return (
        (lower, upper) if method == "percentile" else (2 * estimate - upper, 2 * estimate - lower)
    )


def _corrected(boot: Bootstrap, what: str, level: float, simultaneous: bool) -> tuple[Any, Any]:
    """The shrinkage from missing cells is known only roughly, so the centre spans none to all."""
    if boot.rotated:
        shares = {"loadings": boot.observed_shares[:, None], "communalities": boot.observed_shares}
        t = _t_quantile(boot, boot.effective_rows * shares.get(what, 1), level)
        return rotated_bounds(boot.rotated, what, t, boot.least_spread)
    if what == "loadings":
        return _loading_bounds(boot, level, simultaneous)
    if what == "variances" and boot.fit.settings["scale"] is True:
        # The total is fixed, so a variance is known as well as its share.
        lower, upper = _variance_bounds(boot, "variance_shares", level)
        return lower * boot.fit.total_variance, upper * boot.fit.total_variance
    return _variance_bounds(boot, what, level)


def _t_quantile(boot: Bootstrap, rows: Any, level: float) -> Any:
    """For an estimate that rests on so many effective rows."""
    from scipy.special import stdtrit

    freedom = min(boot.effective_units - 1, boot.n_units - max(boot.n_strata, 1))
    t = stdtrit(np.maximum(np.minimum(freedom, rows - 1), 1), (1 + level) / 2)
    if boot.n_strata:
        return t
    # Resampling few groups understates a variance by more than resampling their rows would.
    return t * np.sqrt((1 - 1 / boot.n_rows) / (1 - 1 / boot.n_units))


def _loading_bounds(boot: Bootstrap, level: float, simultaneous: bool) -> tuple[Array, Array]:
    reference = boot.reference
    # Noise shrinks an estimate by its cosine with the truth, and the replicates show how much.
    # They overstate it a little where it is severe: the power is from the coverage study.
    cosine = np.maximum(reference.cosines.mean(axis=0), 1e-6)
    centers = np.array([reference.estimated_loadings, boot.limit_loadings]) / cosine
    # A loading rests on the rows that observe its column.
    rows = boot.effective_rows * boot.observed_shares[:, None]
    spread = np.maximum(reference.loadings_spread, boot.least_spread)
    if simultaneous:
        # Among many spreads some are small by chance, so each is pooled with the Gaussian one.
        gaussian = regression_errors(reference, boot.fit.column_variances, np.maximum(rows - 2, 1))
        spread = np.maximum(spread, np.sqrt(spread**2 + POOLING * (gaussian**2 - spread**2)))
    # Where the replicates turn far, their cosine already allows for a narrow gap.
    stretch = boot.tail_stretch * np.maximum(cosine**-0.9, boot.gap_stretch)
    half = _t_quantile(boot, rows, level) * spread * stretch
    lower, upper = centers.min(axis=0) - half, centers.max(axis=0) + half
    return np.clip(lower, -1, 1), np.clip(upper, -1, 1)


def _variance_bounds(boot: Bootstrap, what: str, level: float) -> tuple[Array, Array]:
    """Variances on the log scale, and shares on the logit scale."""
    from scipy.special import expit, logit, ndtri

    reference = boot.reference
    if what == "variances":
        parts = reference.estimated_variances, boot.limit_variances, reference.variances
        estimate, limit, values = (np.log(part + 1e-320) for part in parts)
    else:
        parts = reference.estimated_shares, boot.limit_shares, reference.variance_shares
        estimate, limit, values = (logit(part.clip(1e-320, 1 - 1e-15)) for part in parts)
    centers = estimate - (values.mean(axis=0) - np.array([estimate, limit]))
    # Few rows seldom show their full spread, so it is never taken to be below Gaussian data's.
    least = ndtri((1 + level) / 2) * np.sqrt(2 / (boot.effective_rows - 1))
    if boot.fit.settings["scale"] is True:
        # Scaling takes out the part of an eigenvalue's noise that its own columns' variances share.
        fourth = (reference.estimated_loadings**4).sum(axis=0)[np.argsort(reference.order)]
        kept = 1 - reference.estimated_variances * fourth
        least = least * np.clip(kept / (1 - reference.estimated_shares + 1e-15), 0, 1)
    t = _t_quantile(boot, boot.effective_rows, level) * boot.tail_stretch
    half = np.maximum(t * values.std(axis=0, ddof=1), least)
    back = np.exp if what == "variances" else expit
    # A variance that is zero to rounding has no upper bound on the log scale.
    with np.errstate(over="ignore"):
        return back(centers.min(axis=0) - half), back(centers.max(axis=0) + half)


def _angle_bound(boot: Bootstrap, level: float) -> float:
    bound, gap = float(np.quantile(boot.angles, level, method="weibull")), boot.cut_gap
    p, rank = boot.fit.loadings.shape
    # Sampling pushes close variances apart, so the replicates wander too little across such a cut.
    stretch = boot.angle_stretch * np.sqrt(CLEAR_GAP / np.clip(gap, 1e-6, CLEAR_GAP))
    # At worst the last component has changed places with the next.
    others = boot.reference.cosines[:, boot.reference.order < rank - 1]
    swapped = min(1 + np.quantile((1 - others**2).sum(axis=1), level), rank, p - rank) ** 0.5
    return float(max(bound, min(bound * stretch, swapped)))


def _identified(boot: Bootstrap) -> Array:
    if boot.rotated and boot.rotated.rotation.method != "none":
        return boot.rotated.identified
    return nearest_gaps(boot.reference, boot.next_variance, boot.effective_rows) > CLEAR_GAP


def _notes(
    boot: Bootstrap, what: str, identified: Array, bound: float, level: float
) -> tuple[str, ...]:
    notes = []
    if what != "angle" and not identified.all():
        names = names_of(boot.subject)
        which = listed([names[i] for i in np.flatnonzero(~identified)], int((~identified).sum()))
        cause = "A neighbouring component's variance is too close"
        if names[0].startswith("R"):
            cause = "Some resamples rotate to another pattern"
        notes.append(
            f"Not identified: {which}. {cause}, so "
            "intervals for the single component may miss. The subspace's sin theta distance from "
            f"the population's is at most {bound:.3g} ({100 * level:g}% bound)."
        )
        if what == "loadings":
            warn(notes[0])
    if boot.n_failed:
        notes.append(f"{boot.n_failed} of {boot.n_resamples} resamples failed, and are left out.")
    return tuple(notes)
