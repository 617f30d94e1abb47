"""Rotations toward simple structure, for a stack of loadings A (B, p, k).

Each gives matrices M, for which A·M are the rotated loadings.
"""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array, squared_norms

MAX_STEPS = 1000
PROMAX_POWER = 4


def varimax(loadings: Array) -> Array:
    """Orthogonal, after scaling each row to unit length (Kaiser 1958)."""
    lengths = np.sqrt(squared_norms(loadings))[..., None]
    rows, mixing = loadings / np.where(lengths > 0, lengths, 1), _identities(loadings)
    active = np.arange(len(rows))
    for _ in range(MAX_STEPS):
        rotated = rows[active] @ mixing[active]
        squares = rotated**2
        slope = rows[active].mT @ (rotated * (squares - squares.mean(axis=1, keepdims=True)))
        # A little of the present rotation damps the cycles that plain steps can fall into.
        damping = 0.1 * np.linalg.norm(slope, axis=(1, 2), keepdims=True) / rows.shape[2] + 1e-12
        left, _, right = np.linalg.svd(slope + damping * mixing[active])
        moved = np.abs(left @ right - mixing[active]).max(axis=(1, 2))
        mixing[active] = left @ right
        if not (active := active[moved > 1e-7]).size:
            break
    return mixing


def promax(loadings: Array) -> Array:
    """Oblique: varimax, then least squares toward its powers (Hendrickson and White 1964)."""
    first = varimax(loadings)
    rotated = loadings @ first
    target = rotated * np.abs(rotated) ** (PROMAX_POWER - 1)
    mixing = np.linalg.pinv(rotated) @ (target / np.abs(target).max(axis=1, keepdims=True))
    return first @ (mixing * np.sqrt(squared_norms(np.linalg.pinv(mixing)))[:, None])


def oblimin(loadings: Array) -> Array:
    """Oblique: direct quartimin, by gradient projection (Jennrich 2002)."""
    loadings = loadings / np.sqrt(squared_norms(loadings).mean(axis=1))[:, None, None]
    axes, steps = _identities(loadings), np.ones(len(loadings))
    (values, slopes), active = _quartimin(loadings, axes), np.arange(len(loadings))
    for _ in range(5 * MAX_STEPS):
        sizes = (slopes[active] ** 2).sum(axis=(1, 2))
        going = (sizes > 1e-12) & (steps[active] > 1e-12)
        if not (active := active[going]).size:
            break
        trial = axes[active] - steps[active, None, None] * slopes[active]
        trial /= np.linalg.norm(trial, axis=1, keepdims=True)
        value, slope = _quartimin(loadings[active], trial)
        better = values[active] - value > 0.5 * sizes[going] * steps[active]
        moved = active[better]
        axes[moved], values[moved], slopes[moved] = trial[better], value[better], slope[better]
        steps[active] *= np.where(better, 1.5, 0.5)
    return np.linalg.inv(axes).mT


def _quartimin(loadings: Array, axes: Array) -> tuple[Array, Array]:
    """The criterion, and its gradient along the matrices whose columns have unit length."""
    inverse = np.linalg.inv(axes)
    rotated = loadings @ inverse.mT
    others = squared_norms(rotated)[..., None] - rotated**2
    slope = -(rotated.mT @ (rotated * others) @ inverse).mT / loadings.shape[1]
    value = (rotated**2 * others).sum(axis=(1, 2)) / 4 / loadings.shape[1]
    return value, slope - axes * (axes * slope).sum(axis=1, keepdims=True)


def _identities(loadings: Array) -> Array:
    return np.tile(np.eye(loadings.shape[2]), (len(loadings), 1, 1))


ROTATIONS: dict[str, Callable[[Array], Array]] = {
    "varimax": varimax,
    "promax": promax,
    "oblimin": oblimin,
    "none": _identities,
}
