"""One small orthonormal frame that holds the leading subspace of S − αD for a range of α."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .arrays import Array, diagonals, squared_norms

MAX_ROUNDS = 14
# Corrections above this share of the tolerance join the frame, the last round's included.
KEEP = 0.01


@dataclass(frozen=True)
class Operator:
    """A stack of covariances, acting on (problem, vector, column) arrays."""

    apply: Callable[[Array], Array]
    precondition: Callable[[Array, Array], Array]
    diagonal: Array


@dataclass(frozen=True)
class Frame:
    """Vectors Q, with a = Q S Qᵀ and e = Q D Qᵀ. The first ``n_start`` span PCA's leading ones."""

    vectors: Array
    a: Array
    e: Array
    n_start: int
    converged: Array


def grow_frame(
    operator: Operator, start: Array, rank: int, probes: Array, relative: Array | float
) -> Frame:
    """Add preconditioned residuals at each problem's ``probes`` until they are negligible.

    They are negligible below ``relative`` times the distance that the subspace has moved from
    PCA's; with ``relative`` zero, below 1e-8.
    """
    d = operator.diagonal[:, None]
    frame = _independent(start, None, 1e-4)
    # One vector past the cut is followed too, since its eigenvalue decides where the cut falls.
    n_start, followed = frame.shape[1], rank + 1
    if n_start < followed:
        frame = np.pad(frame, [(0, 0), (0, followed - n_start), (0, 0)])
    image = operator.apply(frame)
    a, e = image @ frame.mT, (frame * d) @ frame.mT
    _sink_padding(a, frame, d)
    for step in range(MAX_ROUNDS + 1):
        # Within PCA's own vectors all probes ask for the same directions.
        alphas = probes if step else probes[:, -1:]
        values, mix = np.linalg.eigh(a[:, None] - alphas[..., None, None] * e[:, None])
        values = values[..., ::-1][..., :followed]
        mix = mix.mT[..., ::-1, :][..., :followed, :].reshape(len(a), -1, a.shape[-1])
        ritz = mix @ frame
        residuals = mix @ image
        residuals -= values.reshape(len(a), -1, 1) * ritz
        ritz *= d
        ritz *= np.repeat(alphas, followed, axis=1)[..., None]
        residuals -= ritz
        corrections = operator.precondition(residuals, ((mix @ a) * mix).sum(axis=-1))
        drop = np.abs((corrections[:, rank::followed] * residuals[:, rank::followed]).sum(axis=-1))
        del ritz, residuals
        corrections -= (corrections @ frame.mT) @ frame

        sizes = squared_norms(corrections).reshape(values.shape)
        # Rotations among PCA's own vectors are left out: near a tie they are large and tell little.
        outside = squared_norms(mix[..., n_start:]).reshape(values.shape) + sizes
        moved = np.minimum(outside[..., :rank].sum(axis=-1).max(axis=1, keepdims=True), 0.1)
        allowed = (1e-11 if np.any(relative) else 1e-8) + relative * np.sqrt(moved)
        gap = values[..., rank - 1] - values[..., rank]
        # The vector past the cut matters only as far as its eigenvalue's error could close the gap.
        urgency = np.minimum(np.sqrt(drop / (gap + 1e-300)) / 0.05, 1e6)
        pending = (sizes[..., :rank].sum(axis=-1) > allowed**2) | (
            (urgency > 1) & (sizes[..., rank] > allowed**2)
        )
        converged = ~pending.any(axis=1)
        room = min(frame.shape[-1], 20 * followed + 40) - frame.shape[1]
        if step == MAX_ROUNDS or room < 1:
            break
        corrections[:, rank::followed] *= np.minimum(
            1, urgency * allowed / np.sqrt(sizes[..., rank] + 1e-300)
        )[..., None]
        new = _independent(corrections, frame, KEEP * allowed)[:, :room]
        new_image = operator.apply(new)
        frame, image = np.hstack([frame, new]), np.hstack([image, new_image])
        a, e = _bordered(a, new_image @ frame.mT), _bordered(e, (new * d) @ frame.mT)
        _sink_padding(a, frame, d)
        if converged.all():
            break
    converged &= (squared_norms(frame) > 0.5).sum(axis=1) >= followed
    return Frame(frame, a, e, n_start, converged)


def _sink_padding(a: Array, frame: Array, d: Array) -> None:
    """Zero rows pad the frames to one size; put them below the whole spectrum."""
    diagonals(a)[:] = np.where(squared_norms(frame) < 0.5, -2 * d.max(axis=-1), diagonals(a))


def _independent(vectors: Array, frame: Array | None, least: float | Array) -> Array:
    """Orthonormal rows for the directions of size above ``least``, padded with zero rows."""
    for again in (False, True):
        sizes, rotation = np.linalg.eigh(vectors @ vectors.mT)
        sizes, rotation = sizes[:, ::-1], rotation.mT[:, ::-1]
        kept = sizes > (0.25 if again else np.maximum(least**2, 1e-12 * sizes[:, :1]))
        scales = np.where(kept, 1 / np.sqrt(np.where(kept, sizes, 1)), 0)
        vectors = (rotation * scales[..., None])[:, : max(1, kept.sum(axis=1).max())] @ vectors
        if frame is not None and not again:
            vectors -= (vectors @ frame.mT) @ frame
    return vectors


def _bordered(matrix: Array, rows: Array) -> Array:
    """The symmetric matrix that ``rows`` extend."""
    old = matrix.shape[1]
    return np.hstack([np.dstack([matrix, rows[..., :old].mT]), rows])
