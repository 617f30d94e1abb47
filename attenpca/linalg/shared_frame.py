"""One frame for the leading subspaces of several large S − αD, grown by their residuals.

Each round costs one pass over the data, whatever the number of covariances and strengths.
"""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array, squared_norms
from ..runtime.errors import ConvergenceWarning, warn
from .davidson import bordered, independent
from .eigen import leading, leading_of_stack
from .subspace import orthonormal

MAX_ROUNDS = 500
# Eigenvalues closer than this share are as good as tied, and their vectors need not be told apart.
LEAST_GAP = 1e-4


def frame_width(rank: int, p: int) -> int:
    """A few vectors past the cut speed those before it."""
    return min(rank + max(6, rank // 3), p)


def allowed_residuals(values: Array, rank: int, size: Array, tolerance: float) -> Array:
    """For Ritz vectors to be within ``tolerance`` in sin Θ, given the operator's ``size``."""
    cut = values[..., [min(rank, values.shape[-1] - 1)]]
    gaps = np.maximum(values - cut, LEAST_GAP * np.abs(cut))
    gaps[..., rank:] = gaps[..., rank - 1, None]
    return tolerance * gaps + 1e-14 * size + 1e-300


def warn_crowded() -> None:
    warn("The leading eigenvalues are too crowded to separate fully.", ConvergenceWarning)


class SharedFrame:
    """``vectors`` Q, their ``images`` Q·S for each S, a = Q S Qᵀ and e = Q D Qᵀ."""

    def __init__(self, apply: Callable[[Array], Array], diagonal: Array, rank: int) -> None:
        (count, p), self.width = diagonal.shape, frame_width(rank, diagonal.shape[1])
        self.apply, self.diagonal, self.rank = apply, diagonal, rank
        self._room = np.empty((count + 1, 6 * self.width, p))
        self.a = self.e = np.empty((count, 0, 0))
        self._add(orthonormal(np.random.default_rng(0).standard_normal((self.width, p))))

    @property
    def vectors(self) -> Array:
        return self._room[0, : self.a.shape[1]]

    @property
    def images(self) -> Array:
        return self._room[1:, : self.a.shape[1]]

    def grow(self, alphas: Array, tolerance: float, together: bool = False) -> tuple[Array, Array]:
        """Until each subspace is within ``tolerance``; then its eigenvalues and coordinates.

        ``alphas`` is (problem, strength). With ``together`` the problems' mean is solved instead,
        which finds what they share for the cost of one.
        """
        rank, p = self.rank, self.diagonal.shape[1]
        for _ in range(MAX_ROUNDS):
            parts = self.a, self.e, self.diagonal
            a, e, diagonal = (part.mean(axis=0)[None] for part in parts) if together else parts
            pencils = (a[:, None] - alphas[..., None, None] * e[:, None]).reshape(-1, *a.shape[1:])
            values, mix = (
                part.reshape(*alphas.shape, *part.shape[1:])
                for part in leading_of_stack(pencils, self.width)
            )
            # One problem gains from a block of further vectors; many would only multiply it.
            followed = self.width if alphas.size == 1 else rank
            own = mix[:, :, :followed]
            shifts = (
                values[..., :followed, None] + alphas[..., None, None] * diagonal[:, None, None]
            )
            flat = own.reshape(len(own), -1, own.shape[-1])
            residuals = flat @ self.images
            residuals = (residuals.mean(axis=0) if together else residuals).reshape(shifts.shape)
            shifts *= (flat @ self.vectors).reshape(shifts.shape)
            residuals -= shifts
            size = np.abs(values[..., :1]) + alphas[..., None] * diagonal.max()
            residuals /= allowed_residuals(values, rank, size, tolerance)[..., :followed, None]
            errors = squared_norms(residuals)
            if errors[..., :rank].max() <= 1 or len(self.vectors) == p:
                break
            if len(self.vectors) > max(12 * self.width, 5 * errors.size):
                self._restart(mix)
            wanted = residuals[errors > 0.3] / np.sqrt(errors[errors > 0.3])[:, None]
            wanted -= (wanted @ self.vectors.T) @ self.vectors
            # Directions that the residuals share are added once.
            new = independent(wanted[None], self.vectors[None], 1e-4 if alphas.size == 1 else 0.2)[
                0
            ]
            if not new.any():
                break
            self._add(new[: p - len(self.vectors)])
        else:
            warn_crowded()
        return values[..., :rank], mix[:, :, :rank]

    def _add(self, new: Array) -> None:
        old, size = len(self.vectors), len(self.vectors) + len(new)
        if size > self._room.shape[1]:
            room, self._room = (
                self._room,
                np.empty((len(self._room), size + size // 2, new.shape[1])),
            )
            self._room[:, :old] = room[:, :old]
        self._room[0, old:size], self._room[1:, old:size] = new, self.apply(new)
        vectors = self._room[0, :size]
        self.a = bordered(self.a, self._room[1:, old:size] @ vectors.T)
        self.e = bordered(self.e, (new * self.diagonal[:, None]) @ vectors.T)

    def _restart(self, mix: Array) -> None:
        """Keep the present solutions, and the mean problem's next best vectors."""
        further = leading(self.a.mean(axis=0), 4 * self.width)[1]
        kept = independent(np.vstack([mix.reshape(-1, mix.shape[-1]), further])[None], None, 1e-5)[
            0
        ]
        self._room[:, : len(kept)] = kept @ self._room[:, : kept.shape[1]]
        self.a, self.e = kept @ self.a @ kept.T, kept @ self.e @ kept.T
