"""The terms of E excess risk = B(α) + K(α)/n at one strength. Symbols are docs/theory.md's."""

from dataclasses import dataclass

import numpy as np

from ..linalg.matrix_stack import attenuated
from ..runtime.arrays import Array, slices

# A gap below this share of the largest eigenvalue is a tie, to rounding.
TIE = 1e-10


@dataclass(frozen=True)
class Terms:
    """tr A_rr and K; and E G², whose entries over n are the squared sampling angles."""

    captured: float
    coefficient: float
    tilt: Array


def expand(cov: Array, rank: int, alpha: float, sample: Array | None) -> Terms | None:
    """None where the cut is tied, and there is no expansion."""
    theta, v = np.linalg.eigh(attenuated(cov, alpha))
    theta, v = theta[::-1], np.ascontiguousarray(v[:, ::-1])
    if theta[rank - 1] - theta[rank] <= TIE * max(np.abs(theta).max(), cov.max()):
        return None
    w = v * (theta + alpha * np.diag(cov)[:, None])
    a, g = v.T @ w, 1 / (theta[:rank] - theta[rank:, None])
    if sample is None:
        coefficient, tilt = _gaussian(cov, alpha, v, w, a, g)
    else:
        coefficient, tilt = _from_sample(sample, alpha, theta, v, a, g)
    return Terms(float(np.trace(a[:rank, :rank])), coefficient, tilt)


def _gaussian(
    cov: Array, alpha: float, v: Array, w: Array, a: Array, g: Array
) -> tuple[float, Array]:
    """K as Σ g_mj·Cov(F_mj, what multiplies it), one j at a time: O(k·p³), in O(p²) memory."""
    k = g.shape[1]
    a_rr, a_or, a_oo = a[:k, :k], a[k:, :k], a[k:, k:]
    b, d_r, d_o = a_or * g, np.diag(a_rr), np.diag(a_oo)[:, None]
    # The part of Cov(F_ab, F_cd) that is A_ac·A_bd + A_ad·A_bc.
    inside = d_o * (g @ a_rr**2) + a_or * (b @ a_rr)
    outside = d_r * (a_oo**2 @ g) + a_or * (a_oo @ b)
    crossed = a_or * (a_oo @ b) + d_o * (b * a_or).sum(axis=0)
    crossed -= a_or * (b @ a_rr) + d_r * (b * a_or).sum(axis=1, keepdims=True)
    total, variance = np.vdot(g, inside - outside - 2 * crossed), d_o * d_r + a_or**2
    if alpha == 0:
        return float(total), variance * g**2

    squares = cov**2
    v_o, w_o = np.ascontiguousarray(v[:, k:]), np.ascontiguousarray(w[:, k:])
    v_b, w_b = v[:, :k] @ b.T, w[:, :k] @ b.T
    for j in range(k):
        v_j, w_j, mix = v[:, j, None], w[:, j, None], (g * a_rr[j]).T
        u, ww = v_o * v_j, w_o * (-2 * alpha * w_j)
        y = squares @ u
        y *= 2 * alpha**2
        y += ww
        ww += y
        paired_v = v_o * (v[:, :k] @ mix - 2 * (v_o @ b[:, j, None])) + 2 * v_j * v_b
        paired_w = w_o * (w[:, :k] @ mix - 2 * (w_o @ b[:, j, None])) + 2 * w_j * w_b
        by_column = _dots(paired_v, y) - 2 * alpha * _dots(paired_w, u)
        total += g[:, j] @ (by_column - _dots((u * g[:, j]) @ a_oo, ww))
        variance[:, j] += _dots(u, ww)
    return float(total), variance * g**2


def _dots(first: Array, second: Array) -> Array:
    return np.einsum("pm,pm->m", first, second)


def _from_sample(
    sample: Array, alpha: float, theta: Array, v: Array, a: Array, g: Array
) -> tuple[float, Array]:
    """The average over centred rows. F is applied to 2k fixed vectors, and never formed."""
    p, k = len(v), g.shape[1]
    b = (a[k:, :k] * g).T
    fixed = np.vstack([np.eye(k, p), np.hstack([np.zeros((k, k)), b])])
    rotated, total, tilt = fixed @ v.T, 0.0, np.zeros(g.T.shape)
    for rows in slices(len(sample), 2 * k * p):
        x = sample[rows]
        y = x @ v
        f = (y @ fixed.T)[..., None] * y[:, None] - fixed * theta
        f -= alpha * ((x[:, None] ** 2 * rotated).reshape(-1, p) @ v).reshape(f.shape)
        tilts = f[:, :k, k:] * g.T
        weighted = a[:k, :k] @ tilts - 2 * (f[:, k:, k:] - f[:, :k, :k] @ b)
        flat = tilts.reshape(-1, p - k)
        total += np.vdot(weighted, tilts) - np.vdot(flat @ a[k:, k:], flat)
        tilt += (tilts**2).sum(axis=0)
    return float(total) / len(sample), tilt.T / len(sample)
