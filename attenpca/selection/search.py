"""The one search-and-solve. A fit is a stack of one weighting, and resamples are longer stacks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..covariance.sample import Stack
from ..linalg.subspace import principal_axes
from ..runtime.arrays import Array, squared_norms
from .candidates import Plan
from .holdout import Losses

# Below this ratio of a fit's last variance to its first, squaring the rows has cost it digits.
STEEP = 1e-5


@dataclass(frozen=True)
class Outcome:
    """For each problem of ``stack``, its ``chosen`` candidate's principal axes (B, k, p)."""

    stack: Stack
    chosen: Array
    axes: Array
    variances: Array
    converged: Array
    fields: dict[str, Any]


def search_and_solve(plan: Plan, unscaled: Stack, losses: Losses | None = None) -> Outcome:
    """``losses`` are those on held-out rows, if the plan has more than one candidate."""
    stack, count = (plan.scaling or plan.sample.scaled)(unscaled), len(unscaled.means)
    chosen = np.zeros(count, dtype=int) if losses is None else _choose(plan, losses)
    axes, variances = (
        np.empty((count, plan.rank, stack.means.shape[1])),
        np.empty((count, plan.rank)),
    )
    converged, fields = np.full(count, losses is None or losses.converged) & stack.converged, {}
    for kind, problems, members in plan.by_kind(chosen):
        part = stack.take(problems)
        solved = kind.solve(part, plan.rank, members, stack.counts is not None)
        if solved.variances is None:
            projected = part.covariances.project(solved.bases)
            axes[problems], variances[problems] = principal_axes(solved.bases, projected)
        else:
            axes[problems], variances[problems] = solved.bases, np.maximum(solved.variances, 0)
        converged[problems] &= solved.converged
        fields = solved.fields
        steep = variances[problems, -1] < STEEP * variances[problems, 0]
        if plan.sample.prepared.complete and steep.any():
            for one, is_pca in zip(problems[steep], kind.is_pca[members[steep]], strict=True):
                axes[one], variances[one] = _without_squares(plan, stack, one, axes[one], is_pca)
    return Outcome(stack, chosen, axes, variances, converged, fields)


def _choose(plan: Plan, losses: Losses) -> Array:
    """The candidate of lowest loss; ties go to the earlier one.

    Guarded candidates are considered only if one of them wins by a paired standard error.
    """
    guarded, mean = plan.guarded, losses.mean
    # At full rank there is one subspace, and the losses differ only by rounding.
    if plan.rank == plan.sample.prepared.shape[1]:
        return np.zeros(len(mean), dtype=int)
    if guarded.any() and not guarded.all():
        plain = mean[:, ~guarded].min(axis=1, keepdims=True)
        convincing = ((mean + losses.se)[:, guarded] < plain).any(axis=1, keepdims=True)
        mean = np.where(convincing | ~guarded, mean, np.inf)
    lowest = mean.min(axis=1, keepdims=True)
    return (mean <= lowest + 1e-11 * np.abs(lowest) + losses.rounding).argmax(axis=1)


def _without_squares(
    plan: Plan, stack: Stack, one: int, basis: Array, is_pca: bool
) -> tuple[Array, Array]:
    """Axes and variances from the rows themselves, which keep components far below the first."""
    prepared = plan.sample.prepared
    weights = prepared.weighting(
        np.ones(prepared.shape[0]) if stack.counts is None else stack.counts[one]
    )
    root = prepared.rows.root(weights, stack.means[one])
    root = root if stack.spreads is None else root / stack.spreads[one]
    if is_pca:
        basis = np.linalg.svd(root, full_matrices=False)[2][: plan.rank]
    else:
        basis = np.linalg.svd(root @ basis.T, full_matrices=False)[2] @ basis
    return basis, np.minimum.accumulate(squared_norms(basis @ root.T)) / (weights.sum() - 1)
