"""The bootstrap of any fit: resampling, alignment and the record of the replicates."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..covariance.expected import ExpectedSample
from ..data.cells import column_counts
from ..data.options import check_count, check_flag, check_labels, check_seed
from ..estimators.predict import read_fitted
from ..gaps.observed import THIN_SHARE
from ..linalg.subspace import distance
from ..results.fit import Fit
from ..results.record import Record
from ..results.rotation import Rotation, fit_of
from ..runtime.arrays import Array, Seed
from ..runtime.batches import MAX_JOBS, check_executor
from ..runtime.errors import ConvergenceWarning, InputError, silenced, warn
from ..runtime.threads import one_blas_thread
from .alignment import (
    Aligned,
    Replicates,
    aligned,
    joined,
    matched,
    matching,
    regression_errors,
)
from .design import check_design
from .replicates import Components, Refits, Resampler, replicate
from .rotated import RotatedReplicates, joined_rotations, rotated_sums, rotated_values
from .separation import gap_stretch, nearest_gaps, separations
from .tails import tail_stretches

# Past this many numbers, replicate loadings are kept only as their spreads.
MAX_KEPT_LOADINGS = 2**23


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Record):
    """The replicates of a fit, for ``confint``. Failed ones are left out, and counted.

    Attributes
    ----------
    replicates : the refits, aligned to the fit.
    reference : PCA of the data and of each resample. It aims at the population's own components,
        and so measures the bias of an estimator that does not.
    alpha : each replicate's strength.
    angles : each replicate's sin Θ distance from the reference's subspace.
    next_variance : the variance of the first component left out, or 0.
    cut_gap : how many standard errors that lies below the last one kept.
    limit_loadings, limit_variances, limit_shares : what the replicates estimate: the reference's
        values, less the priors' shrinkage where cells are missing.
    observed_shares : the share of rows in which each column is observed.
    n_rows, n_units : rows with data; and rows, or groups, resampled.
    effective_rows, effective_units : how many of equal weight those are worth.
    n_strata : 0 without strata.
    least_spread : for each loading, a floor where resampling cannot see how little is known of it.
    tail_stretch, gap_stretch : factors on each component's spreads, for heavy tails and for a
        variance that lies near another. ``angle_stretch`` is the first of these for the angle.
    n_failed, failures : how many refits could not be made, and how often for each reason.
    rotated : for a rotation, what its replicates showed.
    n_unconverged : refits that stopped short; they are kept.
    """

    fit: Fit
    replicates: Replicates
    reference: Replicates
    alpha: Array
    angles: Array
    next_variance: float
    limit_loadings: Array
    limit_variances: Array
    limit_shares: Array
    observed_shares: Array
    n_rows: int
    n_units: int
    n_resamples: int
    n_failed: int
    n_unconverged: int
    failures: dict[str, int]
    n_strata: int
    effective_rows: float
    effective_units: float
    least_spread: Array
    cut_gap: float
    tail_stretch: Array
    gap_stretch: Array
    angle_stretch: float
    rotated: RotatedReplicates | None

    @property
    def subject(self) -> Fit | Rotation:
        """What was bootstrapped."""
        return self.fit if self.rotated is None else self.rotated.rotation

    def __repr__(self) -> str:
        units = "rows" if self.n_units == self.n_rows else "groups"
        return (
            f"attenpca bootstrap ({self.subject.method}, rank {self.fit.rank}): {self.n_resamples} "
            f"resamples of {self.n_units} {units}, {self.n_failed} failed, "
            f"{self.n_unconverged} not converged"
        )


def bootstrap(
    fit: Fit | Rotation,
    x: Any,
    *,
    n_resamples: int = 999,
    groups: Any = None,
    strata: Any = None,
    retune: bool = True,
    absent: str | None = None,
    rng: Seed = 0,
    executor: Executor | None = None,
) -> Bootstrap:
    """Refit to whole rows, or whole groups, drawn with replacement.

    Parameters
    ----------
    fit, x : any fit or rotation, and the data that it was fitted to. Weights go with their rows.
    groups : a label for each row; by default the fit's own groups, if it had any.
    strata : a label for each row of a stratified sample. Rows, or groups, are drawn within them.
    retune : search again in each replicate for whatever the fit searched, with copies of a row in
        one fold. A choice made on a validation set is always held.
    absent : as for ``transform``.
    executor : any ``concurrent.futures.Executor``. The results do not depend on it.

    Examples
    --------
    >>> from attenpca import bootstrap, confint, fit_projector, simulate
    >>> x = simulate.spiked(100, 10, 1, strength=3).x
    >>> confint(bootstrap(fit_projector(x, 1), x, n_resamples=99)).lower.shape
    (10, 1)
    """
    n_resamples, retune = (
        check_count(n_resamples, "n_resamples", 2, MAX_JOBS),
        check_flag(retune, "retune"),
    )
    check_executor(executor)
    rotation, fit = fit if isinstance(fit, Rotation) else None, fit_of(fit)
    with one_blas_thread(), silenced():
        data = read_fitted(fit, x, absent)
        groups = fit.settings.get("groups") if groups is None else groups
        codes = None if groups is None else check_labels(groups, "groups", data.shape[0])
        resampler = Resampler(fit, data, codes, retune)
        sample = resampler.plan.sample
        design = check_design(sample.prepared, codes, strata)
        reference, next_variance = _reference(resampler)
        limit = reference if sample.prepared.complete else _unshrunk(resampler, reference)
    order, signs = (part[0] for part in matching(reference.loadings, fit.loadings.T))
    target = reference.loadings[0, order] * signs[:, None]
    keep = n_resamples * fit.loadings.size <= MAX_KEPT_LOADINGS
    about = {} if rotation is None else rotated_values(reference, rotation)
    turning = None if rotation is None else partial(rotated_sums, rotation=rotation, about=about)
    statistic = partial(_summarize, fit.loadings.T, target, keep, turning)
    parts, failures = replicate(
        resampler, design, statistic, n_resamples, check_seed(rng), executor
    )

    n_failed, n_unconverged = failures.total(), sum(part.n_unconverged for part in parts)
    if n_failed:
        reason = f"{n_failed} of {n_resamples} resamples could not be fitted. Most often: "
        reason += failures.most_common(1)[0][0]
        if 2 * n_failed > n_resamples or n_resamples - n_failed < 2:
            raise InputError(reason)
        warn(reason + " They are left out, which can make the intervals too narrow.")
    if n_unconverged and fit.converged:
        warn(f"{n_unconverged} of {n_resamples} refits did not converge.", ConvergenceWarning)
    own = Components(fit.loadings.T[None], fit.variances[None], fit.column_variances[None])
    prepared, n_rows = sample.prepared, sample.prepared.shape[0]
    weights = prepared.weighting(np.ones(n_rows))
    cells = (
        np.full(data.shape[1], n_rows) if prepared.complete else column_counts(prepared.rows.values)
    )
    units = design.effective_units(weights)
    tail_stretch, angle_stretch = tail_stretches(
        fit.scores[prepared.kept], fit.row_loss[prepared.kept], weights, units
    )
    references = joined([part.reference for part in parts], reference, order, target)
    return Bootstrap(
        fit=fit,
        replicates=joined([part.own for part in parts], own, np.arange(fit.rank), fit.loadings.T),
        reference=references,
        alpha=np.concatenate([part.alpha for part in parts]),
        angles=np.concatenate([part.angles for part in parts]),
        next_variance=next_variance,
        limit_loadings=matched(limit.loadings, target)[0].T,
        limit_variances=limit.variances[0],
        limit_shares=limit.shares[0],
        observed_shares=cells / n_rows,
        n_rows=n_rows,
        n_units=design.n_units,
        n_resamples=n_resamples,
        n_failed=n_failed,
        n_unconverged=n_unconverged,
        failures=dict(failures),
        cut_gap=float(separations(references, next_variance, weights.sum())[-1]),
        tail_stretch=tail_stretch,
        angle_stretch=angle_stretch,
        gap_stretch=gap_stretch(nearest_gaps(references, next_variance, weights.sum())),
        rotated=None
        if rotation is None
        else joined_rotations([part.rotated for part in parts], rotation, about),
        n_strata=design.n_strata,
        effective_rows=float(weights.sum()),
        effective_units=units,
        least_spread=_least_spread(references, reference.column_variances[0], cells, n_rows),
    )


def _reference(resampler: Resampler) -> tuple[Components, float]:
    """PCA of the data, and the variance of the first component that it leaves out, or 0."""
    sample, rank = resampler.plan.sample, resampler.fit.rank
    more = resampler.reference(sample.whole, min(rank + 1, sample.prepared.rank_limit[0]))
    kept = Components(more.loadings[:, :rank], more.variances[:, :rank], more.column_variances)
    return kept, float(more.variances[0, rank:].sum())


def _unshrunk(resampler: Resampler, reference: Components) -> Components:
    """Roughly the reference's limit for endless copies of these rows: the bootstrap's own truth.

    The priors shrink resamples too, so resampling cannot see what they take. Shrinkage falls as
    1/n, so doubling the rows goes half of the way, and cannot overfit a rare column.
    """
    sample, n = resampler.plan.sample, resampler.plan.sample.prepared.shape[0]
    assert isinstance(sample, ExpectedSample)
    lengths = np.sqrt(reference.variances[0])[:, None] / sample.prepared.unit
    doubled = sample.doubled(lengths * reference.loadings[0][:, sample.prepared.live])
    halfway = resampler.reference(doubled, resampler.fit.rank)
    # Twice the rows also change the divisor, which is no shrinkage.
    divisor = 1 if sample.prepared.scaled else (n - 0.5) / (n - 1)

    def onward(start: Array, middle: Array) -> Array:
        return start * (middle * divisor / np.maximum(start, middle / 2 + 1e-300)) ** 2

    return Components(
        halfway.loadings,
        onward(reference.variances, halfway.variances),
        onward(reference.column_variances, halfway.column_variances),
    )


def _least_spread(
    reference: Replicates, column_variances: Array, cells: Array, n_rows: int
) -> Array:
    """A prior steadies a thin column's loadings, and a constant column's never move at all.

    The first gets the standard error of a regression on the scores, from its own cells alone. The
    second is taken to be as uncertain as any other column.
    """
    least = regression_errors(reference, column_variances, cells[:, None])
    least[cells >= THIN_SHARE * n_rows] = 0
    least[column_variances == 0] = np.maximum(reference.loadings_spread.max(axis=0), 1 / n_rows)
    return least


@dataclass(frozen=True)
class _Summary:
    own: Aligned
    reference: Aligned
    alpha: Array
    angles: Array
    n_unconverged: int
    rotated: dict[str, Array]


def _summarize(
    loadings: Array,
    target: Array,
    keep: bool,
    turning: Callable[[Components], dict[str, Array]] | None,
    refits: Refits,
) -> _Summary:
    """The bootstrap's statistic: refits aligned to the fit's ``loadings``, and to PCA's."""
    own = aligned(refits.components, loadings, keep)
    same = refits.reference is None and np.allclose(loadings, target, 0, 1e-9)
    return _Summary(
        own,
        replace(own, loadings=None)
        if same
        else aligned(refits.reference or refits.components, target, False),
        refits.alpha,
        distance(target, refits.components.loadings),
        int(np.count_nonzero(~refits.converged)),
        turning(refits.reference or refits.components) if turning else {},
    )
