"""The one search-and-solve. A fit is a stack of one weighting, and resamples are longer stacks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..covariance.product_stack import ProductCovariances
from ..covariance.sample import Stack
from ..linalg.subspace import principal_axes
from ..runtime.arrays import Array, squared_norms
from .blend import Blend
from .candidates import Candidates, Plan, Solved
from .holdout import Losses

# Below this ratio of a fit's last variance to its first, squaring the rows has cost it digits.
STEEP = 1e-5


@dataclass(frozen=True)
class Outcome:
    """For each problem of ``stack``, its ``chosen`` candidate's principal axes (B, k, p).

    In a blend that is the heaviest candidate, and the axes are those of all, at these ``weights``.
    """

    stack: Stack
    chosen: Array
    axes: Array
    variances: Array
    converged: Array
    fields: dict[str, Any]
    weights: Array | None
    is_pca: Array


def search_and_solve(plan: Plan, unscaled: Stack, losses: Losses | None = None) -> Outcome:
    """``losses`` are those on held-out rows, if the plan has more than one candidate."""
    stack, count = (plan.scaling or plan.sample.scaled)(unscaled), len(unscaled.means)
    first, weights = plan.kinds[0], None
    if isinstance(first, Blend):
        weights = first.weigh(losses, count)
        chosen, is_pca = weights.argmax(axis=1), weights[:, 0] == 1
        solved = _solve(plan, first, stack, weights, is_pca)
    else:
        chosen = np.zeros(count, dtype=int) if losses is None else _choose(plan, losses)
        is_pca = plan.is_pca[chosen]
        parts = [
            (problems, _solve(plan, kind, stack.take(problems), members, is_pca[problems]))
            for kind, problems, members in plan.by_kind(chosen)
        ]
        solved = parts[0][1] if len(parts) == 1 else _merged(parts)
    converged = (
        np.full(count, losses is None or losses.converged) & stack.converged & solved.converged
    )
    assert solved.variances is not None
    return Outcome(
        stack, chosen, solved.bases, solved.variances, converged, solved.fields, weights, is_pca
    )


def _solve(plan: Plan, kind: Candidates, stack: Stack, members: Array, is_pca: Array) -> Solved:
    """With each basis turned to its principal axes."""
    solved = kind.solve(stack, plan.rank, members, stack.counts is not None)
    if solved.variances is None:
        axes, variances = principal_axes(solved.bases, stack.covariances.project(solved.bases))
    else:
        axes, variances = solved.bases, np.maximum(solved.variances, 0)
    if plan.sample.prepared.complete:
        for one in (variances[:, -1] < STEEP * variances[:, 0]).nonzero()[0].tolist():
            axes[one], variances[one] = _without_squares(plan, stack, one, axes[one], is_pca[one])
    return Solved(axes, variances, solved.converged, solved.fields)


def _merged(parts: list[tuple[Array, Solved]]) -> Solved:
    order = np.argsort(np.concatenate([problems for problems, _ in parts]))
    each = [(s.bases, s.variances, np.broadcast_to(s.converged, len(s.bases))) for _, s in parts]
    bases, variances, converged = (
        np.concatenate(field)[order] for field in zip(*each, strict=True)
    )
    return Solved(bases, variances, converged)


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
    spreads = 1 if stack.spreads is None else stack.spreads[one]
    if isinstance(stack.covariances, ProductCovariances):
        # A root of all the columns would be far larger than the scores.
        vectors = basis / spreads
        scores = (prepared.rows.scores(vectors) - vectors @ stack.means[one]) * np.sqrt(weights)[
            :, None
        ]
        _, sizes, turn = np.linalg.svd(scores, full_matrices=False)
        return turn @ basis, sizes**2 / (weights.sum() - 1)
    root = prepared.rows.root(weights, stack.means[one]) / spreads
    if is_pca:
        basis = np.linalg.svd(root, full_matrices=False)[2][: plan.rank]
    else:
        basis = np.linalg.svd(root @ basis.T, full_matrices=False)[2] @ basis
    return basis, np.minimum.accumulate(squared_norms(basis @ root.T)) / (weights.sum() - 1)
