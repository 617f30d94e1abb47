"""Products with a stack of covariances, each a pass over the rows: no p × p matrix is held."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..data.rows import sum_by_class
from ..data.sparse_zeros import ShiftedRows
from ..runtime.arrays import Array
from ..runtime.streams import Stream, added, sum_blocks
from ..runtime.threads import all_blas_threads, block_pool

Part = tuple[int, ShiftedRows, Array]
Total = Callable[[Callable[[Any], tuple[Any, ...]], Any], list[Any]]


@dataclass(frozen=True)
class RowProducts:
    """Σ factor·(a class's weighted products), less the ``means``, for rows times ``scale``.

    ``parts`` are (class, ``ShiftedRows``, weights), all with this ``offset``, and ``factors`` is
    (problem, class).
    """

    parts: Any
    factors: Array
    totals: Array
    means: Array
    diagonal: Array
    scale: Array
    offset: Array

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


def _among(values: Array, places: Array, count: int) -> Array:
    if len(places) == count:
        return values
    every = np.zeros((count, *values.shape[1:]))
    every[places] = values
    return every


def mixed(factors: Array, by_class: list[Any]) -> Array:
    present = [label for label, sums in enumerate(by_class) if sums is not None]
    return np.tensordot(factors[:, present], [by_class[label] for label in present], 1)
