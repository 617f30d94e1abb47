"""One small orthonormal frame that holds the leading subspace of S − αD for a range of α."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..runtime.arrays import Array, diagonals, squared_norms

MAX_ROUNDS = 16
# Corrections above this share of the tolerance join the frame.
KEEP = 0.015


class Operator(Protocol):
    """A stack of covariances, acting on (problem, vector, column) arrays.

    A sketch is linear in its vector, and says all that is needed of S·vector.
    """

    @property
    def diagonal(self) -> Array: ...

    def sketch(self, vectors: Array) -> Array: ...

    def products(self, sketch: Array, others: Array, their_sketch: Array) -> Array:
        """vectors·S·othersᵀ."""

    def correction(self, sketch: Array, target: Array, shifts: Array) -> Array:
        """About (shift − S)⁻¹(S·vector − target)."""


@dataclass(frozen=True)
class _Corrections:
    """Of the leading Ritz vectors and one more, at each probe; and the size allowed."""

    vectors: Array
    allowed: Array
    negligible: Array


class Frame:
    """``vectors`` Q, with a = Q S Qᵀ and e = Q D Qᵀ. Zero rows pad the problems to one size.

    Corrections are negligible below ``relative`` times the distance that the subspace has moved
    from the start; with ``relative`` zero, below 3e-8.
    """

    def __init__(
        self, operator: Operator, start: Array, rank: int, relative: Array | float
    ) -> None:
        self.operator, self.rank, self.relative = operator, rank, relative
        vectors = independent(start, None, 1e-4)
        self.n_start, self.rounds = vectors.shape[1], 0
        if self.n_start <= rank:
            vectors = np.pad(vectors, [(0, 0), (0, rank + 1 - self.n_start), (0, 0)])
        self.vectors, self.sketch = vectors, operator.sketch(vectors)
        self.live = squared_norms(vectors) > 0.5
        self.a = operator.products(self.sketch, vectors, self.sketch)
        self.e = (vectors * operator.diagonal[:, None]) @ vectors.mT
        self.converged = np.ones(len(vectors), dtype=bool)
        self._sink_padding()

    def grow(self, probes: Array) -> None:
        """Add corrections at the probes until they are negligible, the last ones included."""
        while True:
            found = self._corrections(probes)
            done = found.negligible.all()
            room = min(self.vectors.shape[-1], 20 * self.rank + 60) - self.vectors.shape[1]
            stuck = self.rounds == MAX_ROUNDS or room < 1
            if not stuck:
                self._add(independent(found.vectors, self.vectors, KEEP * found.allowed)[:, :room])
            if done or stuck:
                self.converged &= found.negligible & (self.live.sum(axis=1) > self.rank)
                return

    def _corrections(self, probes: Array) -> _Corrections:
        # One vector past the cut is followed too, since its eigenvalue decides where the cut falls.
        rank, followed, count = self.rank, self.rank + 1, len(probes)
        values, mix = np.linalg.eigh(self.a[:, None] - probes[..., None, None] * self.e[:, None])
        values = values[..., ::-1][..., :followed]
        mix = mix.mT[..., ::-1, :][..., :followed, :].reshape(count, -1, self.a.shape[-1])
        target = (mix @ self.vectors).reshape(*values.shape, -1)
        target *= (
            values[..., None] + probes[..., None, None] * self.operator.diagonal[:, None, None]
        )
        shifts = ((mix @ self.a) * mix).sum(axis=-1)
        vectors = self.operator.correction(
            mix @ self.sketch, target.reshape(count, len(shifts[0]), -1), shifts
        )
        vectors -= (vectors @ self.vectors.mT) @ self.vectors

        sizes = squared_norms(vectors).reshape(values.shape)
        # Rotations among the starting vectors are left out: near a tie they tell little.
        outside = squared_norms(mix[..., self.n_start :]).reshape(values.shape) + sizes
        moved = np.minimum(outside[..., :rank].sum(axis=-1).max(axis=1, keepdims=True), 0.1)
        allowed = (1e-11 if np.any(self.relative) else 3e-8) + self.relative * np.sqrt(moved)
        # The vector past the cut matters only as far as its eigenvalue's error could close the gap.
        error = sizes[..., rank] * np.abs(shifts[:, rank::followed])
        urgency = 20 * np.sqrt(
            error / np.maximum(values[..., rank - 1] - values[..., rank], 1e-9 * error + 1e-300)
        )
        weight = np.minimum(1, urgency * allowed / np.sqrt(sizes[..., rank] + 1e-300))
        vectors[:, rank::followed] *= weight[..., None]
        largest = np.maximum(sizes[..., :rank].sum(axis=-1), sizes[..., rank] * weight**2)
        return _Corrections(vectors, allowed, (largest <= allowed**2).all(axis=1))

    def _add(self, new: Array) -> None:
        sketch = self.operator.sketch(new)
        self.vectors, self.sketch = np.hstack([self.vectors, new]), np.hstack([self.sketch, sketch])
        self.live = np.hstack([self.live, squared_norms(new) > 0.5])
        self.a = bordered(self.a, self.operator.products(sketch, self.vectors, self.sketch))
        self.e = bordered(self.e, (new * self.operator.diagonal[:, None]) @ self.vectors.mT)
        self.rounds += 1
        self._sink_padding()

    def _sink_padding(self) -> None:
        """Below the whole spectrum, where it is never chosen."""
        bottom = -2 * self.operator.diagonal.max(axis=1, keepdims=True)
        diagonals(self.a)[:] = np.where(self.live, diagonals(self.a), bottom)


def independent(vectors: Array, frame: Array | None, least: float | Array) -> Array:
    """Orthonormal rows for the directions of size above ``least``, padded with zero rows."""
    for again in (False, True):
        sizes, rotation = np.linalg.eigh(vectors @ vectors.mT)
        sizes, rotation = sizes[:, ::-1], rotation.mT[:, ::-1]
        kept = sizes > (0.25 if again else np.maximum(least**2, 1e-12 * sizes[:, :1]))
        scales = np.where(kept, 1 / np.sqrt(np.where(kept, sizes, 1)), 0)
        vectors = (rotation * scales[..., None])[:, : max(1, kept.sum(axis=1).max())] @ vectors
        # Rounding grows with the square of the sizes' spread, and only then needs a second pass.
        if again or ((scales**2 * sizes[:, :1] < 1e4) & (scales < 1e4)).all():
            break
        if frame is not None:
            vectors -= (vectors @ frame.mT) @ frame
    return vectors


def bordered(matrix: Array, rows: Array) -> Array:
    """The symmetric matrix that ``rows`` extend."""
    old = matrix.shape[1]
    return np.hstack([np.dstack([matrix, rows[..., :old].mT]), rows])
