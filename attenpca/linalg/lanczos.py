"""Lanczos with thick restarts, for several operators in step: one product serves them all.

It needs far fewer products than a block method, and more passes. So it suits rows that are sparse
or in cache, where a pass costs little more than its arithmetic.
"""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array, diagonals, squared_norms
from .shared_frame import allowed_residuals, frame_width, warn_crowded

MAX_STEPS = 5000
# In so many steps a second start finds a missed eigenvalue that is a tenth above the rest.
CHECK_STEPS = 12

Operator = Callable[[Array], Array]


class Krylov:
    """Orthonormal ``vectors`` Q for each operator A, and ``projected`` = Q A Qᵀ.

    The last vector is only the direction of the residuals. ``apply`` takes (operator, p).
    """

    def __init__(self, apply: Operator, shape: tuple[int, int], room: int, seed: int = 0) -> None:
        (count, p), self.apply, self.rng = shape, apply, np.random.default_rng(seed)
        self.room, self.size, self.largest = min(room, p), 0, np.zeros(count)
        self.vectors = np.empty((count, self.room + 1, p))
        self.projected = np.zeros((count, self.room + 1, self.room + 1))
        start = self.rng.standard_normal(p)
        self.vectors[:, 0] = start / np.linalg.norm(start)

    def step(self) -> None:
        last, p = self.size, self.vectors.shape[-1]
        known, row = self.vectors[:, : last + 1], self.projected[:, last, None, : last + 1]
        image = self.apply(known[:, last])[:, None]
        # With the large terms gone, one sweep over the earlier vectors leaves only rounding.
        row[:, 0, last] = np.einsum("bp,bp->b", image[:, 0], known[:, last])
        first = 0 if row[..., : max(last - 1, 0)].any() else max(last - 1, 0)
        image -= row[..., first:] @ known[:, first:]
        image -= (image @ known.mT) @ known
        length = np.sqrt(squared_norms(image[:, 0]))
        self.largest = np.maximum(self.largest, np.abs(row[:, 0, last]) + length)
        for one in np.flatnonzero(length <= 1e-14 * self.largest):
            # An invariant subspace is complete, and the search goes on outside it.
            fresh, length[one] = self.rng.standard_normal(p), 0
            for _ in range(2):
                fresh -= (known[one] @ fresh) @ known[one]
            image[one] = fresh / (np.linalg.norm(fresh) or 1)
        self.projected[:, last + 1, last] = length
        np.divide(image[:, 0], np.where(length, length, 1)[:, None], out=self.vectors[:, last + 1])
        self.size += 1

    def ritz(self, count: int) -> tuple[Array, Array, Array]:
        """The leading values, their vectors' coordinates, and those vectors' signed residuals."""
        values, mix = np.linalg.eigh(self.projected[:, : self.size, : self.size])
        values, mix = values[:, ::-1][:, :count], mix.mT[:, ::-1][:, :count].copy()
        return values, mix, (mix @ self.projected[:, self.size, : self.size, None])[..., 0]

    def restart(self, count: int) -> None:
        values, mix, residuals = self.ritz(count)
        self.vectors[:, :count] = mix @ self.vectors[:, : self.size]
        self.vectors[:, count], self.projected[:] = self.vectors[:, self.size], 0
        diagonals(self.projected)[:, :count], self.projected[:, count, :count] = values, residuals
        self.size = count


def lanczos(
    apply: Operator, shape: tuple[int, int], rank: int, tolerance: float
) -> tuple[Array, Array, Array]:
    """Leading values and vectors, and all the vectors searched.

    The first ``rank`` are within ``tolerance``, and a few rough ones follow.
    """
    width = frame_width(rank, shape[1])
    krylov, due = Krylov(apply, shape, max(3 * width, 40)), min(width + 2, shape[1])
    for step in range(1, MAX_STEPS + 1):
        krylov.step()
        full = krylov.size == krylov.room
        if step < due and not full and step < MAX_STEPS:
            continue
        values, mix, residuals = krylov.ritz(width)
        allowed = allowed_residuals(values, rank, krylov.largest[:, None], tolerance)
        excess = np.abs(residuals / allowed)[:, :rank].max()
        if excess <= 1 or krylov.size == shape[1]:
            break
        if step == MAX_STEPS:
            warn_crowded()
        elif full:
            krylov.restart((width + krylov.room) // 2 - 4)
        # A step seldom gains more than a digit.
        due = step + int(np.log10(excess))
    searched = krylov.vectors[:, : krylov.size]
    return values, mix @ searched, searched


def misses_a_copy(apply: Operator, values: Array, searched: Array) -> bool:
    """From one start, Lanczos sees a repeated eigenvalue once. Its copies lie outside the search.

    This is for one operator, and the leading ``values`` found for it.
    """
    floor, p = min(values[-1], 0), searched.shape[1]

    def outside(vectors: Array) -> Array:
        vectors = vectors - (vectors @ searched.T) @ searched
        image = apply(vectors) - floor * vectors
        return image - (image @ searched.T) @ searched

    krylov, cut = Krylov(outside, (1, p), CHECK_STEPS, 1), values[-1] - floor
    while krylov.size < krylov.room:
        krylov.step()
        value, _, residual = (part[0, 0] for part in krylov.ritz(1))
        if value > (1 + 1e-6) * cut + 1e-13 * abs(values[0]):
            return True
        # By Chebyshev's polynomial, a copy would by now have outgrown its small share of the start.
        lead = max(2 * cut / max(value + abs(residual), 1e-9 * cut, 1e-300) - 1, 1)
        if krylov.size > 3 and (krylov.size - 1) * np.arccosh(lead) > np.log(20 * np.sqrt(p)):
            break
    return False
