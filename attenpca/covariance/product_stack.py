"""A stack of covariances known through products with the rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..data.rows import sum_by_class
from ..data.sparse_zeros import ShiftedRows
from ..linalg.eigen import leading_of_stack
from ..linalg.lanczos import lanczos, misses_a_copy
from ..linalg.pencil import pencil_path
from ..linalg.shared_frame import SharedFrame
from ..linalg.subspace import Subspaces, orthonormal
from ..runtime.arrays import Array, squared_norms
from ..runtime.streams import Stream, added, sum_blocks
from ..runtime.threads import all_blas_threads, block_pool

# The subspaces at so many even steps along a path together hold those between them.
ANCHORS = 4
# In sin Θ: for a fit, for a resample, and at most for folds, whose errors vary little with α.
EXACT, ROUGH, FOLDED = 3e-7, 1e-3, 3e-3
# A subspace that moves less than this along a path, in sin Θ, is all but known from its two ends.
STRAIGHT = 0.3

Part = tuple[int, ShiftedRows, Array]
Total = Callable[[Callable[[Any], tuple[Any, ...]], Any], list[Any]]


@dataclass(frozen=True)
class ProductCovariances:
    """Σ factor·(a class's weighted products), less the ``means``, for rows times ``scale``.

    ``parts`` are (class, ``ShiftedRows``, weights), all with this ``offset``, and ``factors`` is
    (problem, class). With ``cheap_passes`` they are solved by Lanczos, and otherwise in blocks.
    """

    parts: Any
    factors: Array
    totals: Array
    means: Array
    diagonal: Array
    scale: Array
    offset: Array
    cheap_passes: bool

    def _summed(self, function: Callable[[ShiftedRows, Array], Array]) -> Array:
        return mixed(self.factors, sum_by_class(function, self.parts, self.factors.shape[1]))

    def _images(self, vectors: Array) -> Array:
        """Of the same vectors under every problem."""
        scaled = vectors * self.scale
        images = self._summed(
            lambda rows, weights: rows.combined(rows.scores(scaled) * weights[:, None])
        )
        images *= self.scale
        images -= (self.totals[:, None] * self.means @ vectors.T)[..., None] * self.means[:, None]
        images /= (self.totals - 1)[:, None, None]
        return images

    @property
    def matrices(self) -> Array:
        products = self._summed(ShiftedRows.scatter) * self.scale * self.scale[:, None]
        products -= self.totals[:, None, None] * self.means[:, None] * self.means[..., None]
        return products / (self.totals - 1)[:, None, None]

    def take(self, problems: Array) -> Self:
        names = ("factors", "totals", "means", "diagonal")
        return replace(self, **{name: getattr(self, name)[problems] for name in names})

    def divided(self, spreads: Array) -> Self:
        """The rows then differ, so the stack has one problem."""
        (spread,) = spreads
        return replace(
            self,
            means=self.means / spread,
            diagonal=self.diagonal / spread**2,
            scale=self.scale / spread,
        )

    def times(self, vectors: Array) -> Array:
        return self._product(sum_blocks)(
            vectors.reshape(len(vectors), -1, vectors.shape[-1])
        ).reshape(vectors.shape)

    def _scorer(self) -> Callable[[Array], Callable[[Part], tuple[Array, Array, Array]]]:
        """Given (problem, m, p) vectors and then a part: its users, their scores, its shares."""
        shares, center = self.factors / (self.totals - 1)[:, None], self._center
        users, plain = [np.flatnonzero(own) for own in shares.T], (self.scale == 1).all()

        def of_vectors(vectors: Array) -> Callable[[Part], tuple[Array, Array, Array]]:
            scaled, levels = vectors if plain else vectors * self.scale, vectors @ center[..., None]

            def of_part(part: Part) -> tuple[Array, Array, Array]:
                label, rows, weights = part
                used = users[label]
                scores = rows.factor.by_row(scaled[used]) - levels[used]
                return used, scores, shares[used, label, None, None] * weights

            return of_part

        return of_vectors

    def _product(self, total: Total) -> Callable[[Array], Array]:
        """Of each problem's own vectors, (problem, m, p), in one pass."""
        scorer, center, plain = self._scorer(), self._center, (self.scale == 1).all()

        def product(vectors: Array) -> Array:
            score = scorer(vectors)

            def of_part(part: Part) -> tuple[Array, Array]:
                used, scores, shares = score(part)
                scores *= shares
                found = part[1].factor.by_column(scores), scores.sum(axis=-1, keepdims=True)
                return _among(found[0], used, len(vectors)), _among(found[1], used, len(vectors))

            images, sums = total(of_part, self.parts)
            return (images if plain else images * self.scale) - sums * center[:, None]

        return product

    @property
    def _center(self) -> Array:
        """What each problem subtracts from the stored rows, once they are scaled."""
        return self.means + self.offset * self.scale

    @contextmanager
    def _many_passes(self) -> Iterator[Total]:
        """A way to sum over the parts that does not start threads for each pass."""
        if isinstance(self.parts, Stream):
            yield sum_blocks
            return
        entries = sum(rows.stored.size for _, rows, _ in self.parts)
        dense = self.parts[0][1].factor.is_dense
        with (
            all_blas_threads(1e3 * entries * dense),
            block_pool(not dense and len(self.parts) > 1) as run,
        ):
            yield lambda function, parts: added(run(function, parts))

    def project(self, vectors: Array) -> Array:
        score = self._scorer()(vectors.reshape(len(vectors), -1, vectors.shape[-1]))

        def of_part(part: Part) -> tuple[Array]:
            used, scores, shares = score(part)
            scores = (scores * np.sqrt(shares)).reshape(
                len(used), *vectors.shape[1:-1], len(part[2])
            )
            return (_among(scores @ scores.mT, used, len(vectors)),)

        return sum_blocks(of_part, self.parts)[0]

    def outside(self, basis: Array, scores: Array) -> None:
        return None

    def principal(self, rank: int) -> tuple[Array, Array]:
        return self._solved(rank, np.zeros(len(self.totals)), EXACT)

    def solve(self, rank: int, alpha: Array, rough: bool = False) -> Array:
        return self._solved(rank, alpha, ROUGH if rough else EXACT)[0]

    def _solved(self, rank: int, alpha: Array, tolerance: float) -> tuple[Array, Array]:
        if self.cheap_passes:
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
        held = count == 1 and not isinstance(self.parts, Stream)
        size = p if alpha.any() or not held else min(self._n_rows, p)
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

    @property
    def _n_rows(self) -> int:
        return sum(len(weights) for _, _, weights in self.parts)

    def _among_rows(
        self, total: Total
    ) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
        """One problem's n × n Gram matrix as an operator, and the way back to the columns."""
        shares, center = self.factors[0] / (self.totals[0] - 1), self._center[0]
        roots = np.sqrt(np.concatenate([shares[label] * own for label, _, own in self.parts]))
        ends = np.cumsum([len(own) for _, _, own in self.parts])
        runs = [
            (rows.factor, slice(end - len(own), end))
            for (_, rows, own), end in zip(self.parts, ends, strict=True)
        ]
        squared_scale = None if (self.scale == 1).all() else self.scale**2

        def to_rows(vectors: Array) -> Array:
            return np.hstack(total(lambda run: ([run[0].by_row(vectors)],), runs)[0])

        def combined(mixtures: Array) -> Array:
            return total(lambda run: (run[0].by_column(mixtures[:, run[1]]),), runs)[0]

        # The centre's part is taken among the rows too, which are fewer.
        toward, length = to_rows(center[None] * self.scale), center @ center

        def gram(vectors: Array) -> Array:
            mixtures = vectors * roots
            sums, columns = mixtures.sum(axis=1)[:, None], combined(mixtures)
            images = to_rows(columns if squared_scale is None else columns * squared_scale)
            return (images - sums * (toward - length) - mixtures @ toward.T) * roots

        def back(vectors: Array) -> Array:
            return combined(vectors * roots) * self.scale - (vectors @ roots)[:, None] * center

        return gram, back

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


def _among(values: Array, places: Array, count: int) -> Array:
    if len(places) == count:
        return values
    every = np.zeros((count, *values.shape[1:]))
    every[places] = values
    return every


def mixed(factors: Array, by_class: list[Any]) -> Array:
    present = [label for label, sums in enumerate(by_class) if sums is not None]
    return np.tensordot(factors[:, present], [by_class[label] for label in present], 1)
