"""The masked-target loss of a projector, and its minimisation over subspaces."""

from dataclasses import dataclass

import numpy as np

from ..linalg.eigen import leading
from ..linalg.subspace import orthonormal, principal_axes
from ..runtime.arrays import Array


class MaskedLoss:
    """E‖(I − M)(x − PMx)‖² / m, when each group of columns is masked with probability m.

    With B(·) the within-group blocks, Q = P − B(P) and N = q²S + qm·B(S), it is
    tr S − 2q·tr(QS) + tr(QNQ). Q is never formed.
    """

    def __init__(self, cov: Array, groups: Array) -> None:
        self.cov, self.same = cov, groups[:, None] == groups
        self._group = np.unique(groups, return_inverse=True)[1]
        self._place = np.tril(self.same, -1).sum(axis=1)
        self._shape = (self._group.max() + 1, self._place.max() + 1)
        self._blocks = np.zeros((*self._shape, self._shape[1]))
        rows, columns = np.nonzero(self.same)
        self._blocks[self._group[rows], self._place[rows], self._place[columns]] = cov[
            rows, columns
        ]

    def at_rate(self, rate: float) -> "_AtRate":
        q = 1 - rate
        return _AtRate(self, q, self.cov * (q * q + q * rate * self.same))

    def split(self, vectors: Array) -> Array:
        """k × p as (group, member, k), padded with zeros."""
        grouped = np.zeros((*self._shape, len(vectors)))
        grouped[self._group, self._place] = vectors.T
        return grouped

    def join(self, grouped: Array) -> Array:
        return grouped[self._group, self._place].T


@dataclass(frozen=True)
class _AtRate:
    loss: MaskedLoss
    q: float
    n: Array

    def __call__(self, basis: Array) -> tuple[float, Array]:
        """The value at an orthonormal basis, and the gradient along the subspaces."""
        loss, q, s_blocks = self.loss, self.q, self.loss._blocks
        times = np.multiply if s_blocks.shape[-1] == 1 else np.matmul
        sv, nv = basis @ loss.cov, basis @ self.n
        v, grouped_nv = loss.split(basis), loss.split(nv)
        p_blocks, np_blocks = v @ v.mT, grouped_nv @ v.mT
        nq_blocks = np_blocks - q * times(s_blocks, p_blocks)
        value = np.trace(loss.cov) + np.vdot(nv - 2 * q * sv, basis)
        value += np.vdot(2 * q * s_blocks - np_blocks - nq_blocks, p_blocks)
        slope_blocks = nq_blocks + nq_blocks.mT - 2 * q * s_blocks
        gradient = nv - 2 * q * sv - loss.join(times(p_blocks, v)) @ self.n
        gradient -= loss.join(times(p_blocks, grouped_nv) + times(slope_blocks, v))
        return float(value), 2 * (gradient - (gradient @ basis.T) @ basis)


@dataclass(frozen=True)
class Minimum:
    basis: Array
    value: float
    n_iter: int
    converged: bool


def minimise(
    cov: Array, groups: Array, rank: int, rates: Array, max_iter: int, tolerance: float
) -> list[Minimum]:
    """For each rate, the better end of two descents; rate 0 stands for PCA.

    One starts from PCA and one from PCA without the within-group blocks, nudged so that it cannot
    rest on a saddle.
    """
    cov = cov / (np.trace(cov) or 1)
    loss = MaskedLoss(cov, groups)
    values, vectors = np.linalg.eigh(cov)
    pca = vectors.T[::-1][:rank]
    nudge = np.random.default_rng(0).standard_normal(pca.shape) * 0.05 / np.sqrt(len(cov))
    starts = (pca, orthonormal(leading(cov * ~loss.same, rank)[1] + nudge))
    minima = []
    for rate in rates:
        if rate == 0:
            minima.append(Minimum(pca, np.nan, 0, True))
            continue
        objective = loss.at_rate(rate)
        ends = [
            _descend(objective, start, values, vectors, max_iter, tolerance) for start in starts
        ]
        minima.append(min(ends, key=lambda end: end.value))
    return minima


def _descend(
    objective: _AtRate, start: Array, values: Array, vectors: Array, max_iter: int, tolerance: float
) -> Minimum:
    from scipy.optimize import minimize

    start, variances = principal_axes(start, start @ objective.loss.cov @ start.T)
    # PCA's curvature is the eigenvalue gap; in these coordinates it is about 1 in all directions.
    unit = max(variances[-1], 1e-12)
    curvature = np.abs(variances[:, None] - values) + 0.2 * variances[:, None] + 0.1 / len(values)
    stretch = 0.3 * np.sqrt(unit / curvature)

    def spanning(step: Array) -> Array:
        return start + (step.reshape(start.shape) * stretch) @ vectors.T

    def value_and_gradient(step: Array) -> tuple[float, Array]:
        span = spanning(step)
        whitening = np.linalg.inv(np.linalg.cholesky(span @ span.T))
        value, gradient = objective(whitening @ span)
        scale = objective.q * unit
        return (value - base) / scale, (
            (whitening.T @ gradient @ vectors) * stretch
        ).ravel() / scale

    base = objective(start)[0]
    options = {"maxiter": max_iter, "ftol": tolerance, "gtol": 1e-10, "maxcor": 6}
    end = minimize(
        value_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
    )
    basis = orthonormal(spanning(end.x))
    return Minimum(basis, objective(basis)[0], int(end.nit), end.status != 1)
