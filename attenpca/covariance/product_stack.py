"""Leading subspaces from products with the rows: by Lanczos, or by blocks of vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..linalg.eigen import leading_of_stack
from ..linalg.lanczos import lanczos, misses_a_copy
from ..linalg.pencil import pencil_path
from ..linalg.shared_frame import SharedFrame
from ..linalg.subspace import Subspaces, orthonormal
from ..runtime.arrays import Array, squared_norms
from ..runtime.streams import Stream
from .row_products import RowProducts, Total

# The subspaces at so many even steps along a path together hold those between them.
ANCHORS = 4
# In sin Θ: for a fit, for a resample, and at most for folds, whose errors vary little with α.
EXACT, ROUGH, FOLDED = 3e-7, 1e-3, 3e-3
# A subspace that moves less than this along a path, in sin Θ, is all but known from its two ends.
STRAIGHT = 0.3


@dataclass(frozen=True)
class ProductCovariances(RowProducts):
    """Lanczos takes fewer products than blocks do, and more passes: it needs ``cheap_passes``."""

    cheap_passes: bool

    def outside(self, basis: Array, scores: Array) -> None:
        return None

    def principal(self, rank: int) -> tuple[Array, Array]:
        return self._solved(rank, np.zeros(len(self.totals)), EXACT)

    def solve(self, rank: int, alpha: Array, rough: bool = False) -> Array:
        return self._solved(rank, alpha, ROUGH if rough else EXACT)[0]

    def _solved(self, rank: int, alpha: Array, tolerance: float) -> tuple[Array, Array]:
        # Dask's rows are slow to read again. Only their path, which is rough and so would differ
        # between the two methods, goes the way that it would in memory.
        if self.cheap_passes and not isinstance(self.parts, Stream):
            found = self._by_lanczos(rank, alpha, tolerance)
            if found is not None:
                return found
        frame = SharedFrame(self._images, self.diagonal, rank)
        values, coordinates = frame.grow(alpha[:, None], tolerance)
        return coordinates[:, 0] @ frame.vectors, values[:, 0]

    def _attenuated(self, total: Total, alphas: Array) -> Callable[[Array], Array]:
        """S − αD on one vector for each of ``alphas``, which is (problem, strength)."""
        product, loss = self._product(total), alphas[..., None] * self.diagonal[:, None]

        def apply(vectors: Array) -> Array:
            images = product(vectors.reshape(loss.shape))
            if alphas.any():
                images -= loss * vectors.reshape(loss.shape)
            return images.reshape(vectors.shape)

        return apply

    def _by_lanczos(self, rank: int, alpha: Array, tolerance: float) -> tuple[Array, Array] | None:
        """None if it has missed a repeated eigenvalue of a single problem."""
        count, p = self.diagonal.shape
        size = p if alpha.any() or count > 1 else min(self._n_rows, p)
        with self._many_passes() as total:
            apply, back = (
                self._among_rows(total)
                if size < p
                else (self._attenuated(total, alpha[:, None]), None)
            )
            values, bases, searched = lanczos(apply, (count, size), rank, tolerance)
            values, bases = values[:, :rank], bases[:, :rank]
            if count == 1 and misses_a_copy(apply, values[0], searched[0]):
                return None
            bases = bases if back is None else back(bases[0])[None]
        return np.stack([orthonormal(basis) for basis in bases]), values

    def path(self, rank: int, alphas: Array, rough: bool = False) -> Subspaces:
        frames = self._lanczos_frames if self.cheap_passes else self._block_frames
        vectors, a, e = frames(rank, alphas[-1])
        return Subspaces(pencil_path(a, e, rank, alphas), vectors)

    def _lanczos_frames(self, rank: int, strongest: float) -> tuple[Array, Array, Array]:
        """For each problem, a small frame Q that holds its path, with Q S Qᵀ and Q D Qᵀ."""
        count, p = self.diagonal.shape
        with self._many_passes() as total:

            def at(shares: Array) -> Array:
                apply = self._attenuated(total, np.tile(strongest * shares, (count, 1)))
                bases = lanczos(apply, (count * len(shares), p), rank, FOLDED)[1]
                return bases.reshape(count, len(shares), -1, p)

            steps = np.linspace(0, 1, ANCHORS)
            anchors = at(steps[[0, -1]])
            # What each end's subspace has outside the other's frame.
            ends = anchors[:, :, :rank]
            turns = ends - (ends @ anchors[:, ::-1].mT) @ anchors[:, ::-1]
            if squared_norms(turns).max() > STRAIGHT**2:
                further = at(steps[1:-1]).reshape(count, -1, p)
            else:
                # Between the ends, their span leaves residuals in these directions.
                further = turns[:, 0] * self.diagonal[:, None]
        anchors = np.hstack([anchors.reshape(count, -1, p), further])
        own = np.stack([orthonormal(each[:p]) for each in anchors])
        return own, self.project(own), (own * self.diagonal[:, None]) @ own.mT

    def _block_frames(self, rank: int, strongest: float) -> tuple[Array, Array, Array]:
        frame, count = SharedFrame(self._images, self.diagonal, rank), len(self.totals)
        last = frame.grow(np.zeros((1, 1)), 0.1, together=True)[0].min()
        moved = strongest * self.diagonal.std() / max(last, 1e-300)
        frame.grow(np.tile([0, strongest], (count, 1)), float(np.clip(0.1 * moved, 1e-4, FOLDED)))
        # Each problem's path needs few of the frame's directions, and scoring costs as many.
        pencils = (
            frame.a[:, None] - np.linspace(0, strongest, ANCHORS)[:, None, None] * frame.e[:, None]
        )
        anchors = leading_of_stack(pencils.reshape(-1, *frame.a.shape[1:]), frame.width)[1]
        own = np.linalg.qr(anchors.reshape(len(pencils), -1, anchors.shape[-1]).mT)[0].mT
        return own @ frame.vectors, own @ frame.a @ own.mT, own @ frame.e @ own.mT
