"""The bootstrap of any fit: resampling, alignment and the record of the replicates."""

from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..estimators.predict import is_fitted_data, read_for
from ..estimators.refit import moves_target, unattenuated
from ..estimators.resample import Resampler
from ..estimators.shrinkage import unshrunk
from ..foundations.arrays import Array, Seed, slices
from ..foundations.batches import check_executor, run_batches
from ..foundations.data import Data
from ..foundations.errors import ConvergenceWarning, InputError, silenced, warn
from ..foundations.fit import Fit
from ..foundations.options import check_count, check_flag, check_labels, check_seed
from ..foundations.subspace import distance
from ..foundations.threads import one_blas_thread
from .alignment import Replicates, aligned, joined, matched, matching

# Past this many numbers, replicate loadings are kept only as their spreads.
MAX_KEPT_LOADINGS = 2**23


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """The replicates of a fit, for ``confint``. Failed ones are left out, and counted.

    Attributes
    ----------
    replicates : the refits, aligned to the fit.
    reference : where the estimator moves its target, the unattenuated fit of the data and of each
        resample, which measure that bias; otherwise the same as ``replicates``.
    alpha : each replicate's strength.
    angles : each replicate's sin Θ distance from the reference's subspace.
    next_variance : the variance of the first component left out, or 0.
    limit_loadings, limit_variances, limit_shares : what the replicates estimate: the reference's
        values, less Bayes PCA's shrinkage where cells are missing.
    observed_shares : the share of rows in which each column is observed.
    n_rows, n_units : rows with data; and rows, or groups, resampled.
    n_failed, failures : how many refits could not be made, and how often for each reason.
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

    def __repr__(self) -> str:
        units = "rows" if self.n_units == self.n_rows else "groups"
        return (
            f"attenpca bootstrap ({self.fit.method}, rank {self.fit.rank}): {self.n_resamples} "
            f"resamples of {self.n_units} {units}, {self.n_failed} failed, "
            f"{self.n_unconverged} not converged"
        )


def bootstrap(
    fit: Fit,
    x: Any,
    *,
    n_resamples: int = 999,
    groups: Any = None,
    retune: bool = True,
    rng: Seed = 0,
    executor: Executor | None = None,
) -> Bootstrap:
    """Refit to whole rows, or whole groups, drawn with replacement.

    Parameters
    ----------
    fit, x : any fit, and the data that it was fitted to.
    groups : a label for each row; by default the fit's own groups, if it had any.
    retune : search again in each replicate for whatever the fit searched, with copies of a row in
        one fold. A choice made on a validation set is always held.
    executor : any ``concurrent.futures.Executor``. The results do not depend on it.

    Examples
    --------
    >>> from attenpca import bootstrap, confint, fit_projector, simulate
    >>> x = simulate.spiked(100, 10, 1, strength=3).x
    >>> confint(bootstrap(fit_projector(x, 1), x, n_resamples=99)).lower.shape
    (10, 1)
    """
    n_resamples, retune = check_count(n_resamples, "n_resamples", 2), check_flag(retune, "retune")
    check_executor(executor)
    with one_blas_thread(), silenced():
        data = read_for(fit, x)
        if not is_fitted_data(fit, data):
            raise InputError(
                "x is not the data that this fit was made from. Pass the same rows, in the same "
                "order, or fit x first."
            )
        groups = fit.settings.get("groups") if groups is None else groups
        codes = None if groups is None else check_labels(groups, "groups", data.shape[0])
        units = _units(fit, codes)
        reference = unattenuated(fit, data, fit.rank) if moves_target(fit, retune) else fit
        next_variance = _next_variance(fit, data)
        limit = unshrunk(reference, data)
    order, signs = (part[0] for part in matching(reference.loadings.T[None], fit.loadings.T))
    target = reference.loadings.T[order] * signs[:, None]
    keep = n_resamples * fit.loadings.size <= MAX_KEPT_LOADINGS
    task = _Batch(Resampler(fit, data, codes, retune), units, target, keep)
    parts = run_batches(task, n_resamples, check_seed(rng), executor, "bootstrap", 64)
    done = _Outcome.join(list(parts))

    n_failed = done.failures.total()
    if n_failed:
        reason = f"{n_failed} of {n_resamples} resamples could not be fitted. Most often: "
        reason += done.failures.most_common(1)[0][0]
        if 2 * n_failed > n_resamples or n_resamples - n_failed < 2:
            raise InputError(reason)
        warn(reason + " They are left out, which can make the intervals too narrow.")
    if done.n_unconverged and fit.converged:
        warn(f"{done.n_unconverged} of {n_resamples} refits did not converge.", ConvergenceWarning)
    replicates = joined(done.replicates, fit, np.arange(fit.rank), fit.loadings.T)
    n_rows = int(np.count_nonzero(units >= 0))
    return Bootstrap(
        fit=fit,
        replicates=replicates,
        reference=joined(done.reference, reference, order, target)
        if done.reference
        else replicates,
        alpha=np.concatenate(done.alpha),
        angles=np.concatenate(done.angles),
        next_variance=next_variance,
        limit_loadings=matched(limit.loadings[None], target)[0].T,
        limit_variances=limit.variances,
        limit_shares=limit.shares,
        observed_shares=data.column_counts() / n_rows,
        n_rows=n_rows,
        n_units=int(units.max()) + 1,
        n_resamples=n_resamples,
        n_failed=n_failed,
        n_unconverged=done.n_unconverged,
        failures=dict(done.failures),
    )


def _units(fit: Fit, groups: Array | None) -> Array:
    """For each row, the unit that is resampled; −1 for an empty row."""
    observed = ~np.isnan(fit.scores[:, 0])
    units = np.full(len(observed), -1)
    labels = np.flatnonzero(observed) if groups is None else groups[observed]
    units[observed] = np.unique(labels, return_inverse=True)[1]
    if units.max() < 2:
        raise InputError(f"The bootstrap needs at least 3 rows or groups; got {units.max() + 1}.")
    return units


def _next_variance(fit: Fit, data: Data) -> float:
    try:
        return float(unattenuated(fit, data, fit.rank + 1).variances[-1])
    except InputError:
        return 0.0


@dataclass
class _Outcome:
    replicates: list[Any]
    reference: list[Any]
    alpha: list[Array]
    angles: list[Array]
    failures: Counter[str]
    n_unconverged: int

    @staticmethod
    def join(parts: list["_Outcome"]) -> "_Outcome":
        whole = _Outcome([], [], [], [], Counter(), 0)
        for part in parts:
            for name, value in vars(part).items():
                setattr(whole, name, getattr(whole, name) + value)
        return whole


@dataclass(frozen=True)
class _Batch:
    resampler: Resampler
    units: Array
    target: Array
    keep: bool

    def __call__(self, generators: list[np.random.Generator]) -> _Outcome:
        runs = slices(len(generators), self.target.size + len(self.units), 2**20)
        return _Outcome.join([self._run(generators[run]) for run in runs])

    def _run(self, generators: list[np.random.Generator]) -> _Outcome:
        size = self.units.max() + 1
        # The spare last count is zero, and is the one that empty rows look up.
        drawn = [np.bincount(g.integers(size, size=size), minlength=size + 1) for g in generators]
        refits = self.resampler(np.array(drawn, dtype=float)[:, self.units], generators)
        good = np.ones(len(generators), dtype=bool)
        good[list(refits.failures)] = False
        own = aligned(refits.components, good, self.resampler.fit.loadings.T, self.keep)
        reference = refits.reference
        return _Outcome(
            replicates=[own],
            reference=[] if reference is None else [aligned(reference, good, self.target, False)],
            alpha=[refits.alpha[good]],
            angles=[distance(self.target, refits.components.loadings[good])],
            failures=Counter(refits.failures.values()),
            n_unconverged=int(np.count_nonzero(~refits.converged[good])),
        )
