"""Replicates put in the order and signs of a target, and summed so that they need not be kept."""

from dataclasses import dataclass

import numpy as np

from ..results.record import Record
from ..runtime.arrays import Array
from .replicates import Components


@dataclass(frozen=True, eq=False)
class Replicates(Record):
    """An estimate and R replicates of it.

    Replicate ``loadings`` (R × p × k; None when too many to keep) are matched to the estimate's in
    order and sign, and ``cosines`` are the matched ones' inner products.
    ``loadings_spread`` is the standard deviation of the part at right angles to the estimate.
    Variances and shares stay in decreasing order, since the j-th largest is their target; ``order``
    gives the place of each matched loading in it.
    """

    estimated_loadings: Array
    estimated_variances: Array
    estimated_shares: Array
    order: Array
    loadings: Array | None
    loadings_spread: Array
    cosines: Array
    variances: Array
    variance_shares: Array


@dataclass(frozen=True)
class Aligned:
    """One batch. ``sums`` and ``squares`` are of the parts at right angles to the target."""

    loadings: Array | None
    sums: Array
    squares: Array
    cosines: Array
    variances: Array
    shares: Array


def matching(bases: Array, target: Array) -> tuple[Array, Array]:
    """For each target vector, which vector of each basis matches it, and with what sign."""
    overlap = target @ bases.mT
    order = np.abs(overlap).argmax(axis=-1)
    for clash in np.flatnonzero((np.sort(order) != np.arange(len(target))).any(axis=1)):
        from scipy.optimize import linear_sum_assignment

        order[clash] = linear_sum_assignment(np.abs(overlap[clash]), maximize=True)[1]
    return order, np.where(np.take_along_axis(overlap, order[..., None], -1)[..., 0] < 0, -1.0, 1.0)


def matched(bases: Array, target: Array) -> Array:
    order, signs = matching(bases, target)
    return bases[np.arange(len(bases))[:, None], order] * signs[..., None]


def aligned(components: Components, target: Array, keep: bool) -> Aligned:
    bases = matched(components.loadings, target)
    cosines = np.einsum("rkp,kp->rk", bases, target)
    deviations = bases - cosines[..., None] * target
    return Aligned(
        bases.mT if keep else None,
        deviations.sum(axis=0),
        (deviations**2).sum(axis=0),
        cosines,
        components.variances,
        components.shares,
    )


def joined(parts: list[Aligned], estimate: Components, order: Array, target: Array) -> Replicates:
    variances = np.vstack([part.variances for part in parts])
    count, kept = len(variances), [part.loadings for part in parts if part.loadings is not None]
    shift = sum(part.sums for part in parts) / count
    spread = (sum(part.squares for part in parts) - count * shift**2) / (count - 1)
    return Replicates(
        estimated_loadings=target.T,
        estimated_variances=estimate.variances[0],
        estimated_shares=estimate.shares[0],
        order=order,
        loadings=np.concatenate(kept) if kept else None,
        loadings_spread=np.sqrt(np.maximum(spread, 0)).T,
        cosines=np.vstack([part.cosines for part in parts]),
        variances=variances,
        variance_shares=np.vstack([part.shares for part in parts]),
    )


def regression_errors(replicates: Replicates, column_variances: Array, cells: Array) -> Array:
    """Each loading's standard error, as the slope of so many Gaussian cells on known scores."""
    variances = replicates.estimated_variances[replicates.order]
    unexplained = np.maximum(column_variances - replicates.estimated_loadings**2 @ variances, 0)
    return np.sqrt(unexplained[:, None] / cells / np.maximum(variances, 1e-12 * variances.max()))
