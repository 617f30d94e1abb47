"""Covariances of the same rows under several weightings, known through the rows alone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..runtime.arrays import Array, nonzero_first
from ..runtime.threads import all_blas_threads
from .eigen import leading_of_stack
from .matrix_stack import MAX_SPECTRUM


@dataclass(frozen=True)
class WeightedRows:
    """The rows ``z`` (n × p) under each row of ``weights``.

    ``extra`` adds a positive semi-definite term, known by its action and counted in ``diagonal``;
    the stack then has one problem. ``shared_gram`` is z zᵀ, if it is already known.
    """

    z: Array
    weights: Array
    diagonal: Array
    center: bool
    extra: Callable[[Array], Array] | None = None
    shared_gram: Array | None = None
    _known: list[Array] = field(default_factory=list, init=False)

    @cached_property
    def gram(self) -> Array:
        if self.shared_gram is not None:
            return self.shared_gram
        with all_blas_threads(self.z.size * len(self.z)):
            return self.z @ self.z.T

    def take(self, problems: Array) -> Self:
        return replace(self, weights=self.weights[problems], diagonal=self.diagonal[problems])

    def divided(self, spreads: Array) -> Self:
        """Of the columns over ``spreads``. The rows then differ, so the stack has one problem."""
        (spread,), used, extra = spreads, self.weights[0] > 0, self.extra
        return type(self)(
            self.z[used] / spread,
            self.weights[:, used],
            self.diagonal / spread**2,
            self.center,
            extra and (lambda vectors: extra(vectors / spread) / spread),
        )

    @cached_property
    def _shares(self) -> Array:
        return (self.weights / self.weights.sum(axis=1, keepdims=True))[:, None]

    @cached_property
    def roots(self) -> Array:
        return np.sqrt(self.weights / (self.weights.sum(axis=1, keepdims=True) - 1))[:, None]

    def to_rows(self, vectors: Array) -> Array:
        flat = vectors.reshape(-1, vectors.shape[-1]) @ self.z.T
        return flat.reshape(*vectors.shape[:-1], -1)

    def to_columns(self, mixtures: Array) -> Array:
        flat = mixtures.reshape(-1, mixtures.shape[-1]) @ self.z
        return flat.reshape(*mixtures.shape[:-1], -1)

    def sketch(self, vectors: Array) -> Array:
        """The rows' scores, centred and weighted; then the extra term's image, if there is one."""
        scores = self.to_rows(vectors)
        if self.center:
            scores -= scores @ self._shares.mT
        scores *= self.roots
        return scores if self.extra is None else np.dstack([scores, self.extra(vectors[0])[None]])

    def products(self, sketch: Array, others: Array, their_sketch: Array) -> Array:
        n = len(self.z)
        plain = sketch[..., :n] @ their_sketch[..., :n].mT
        return plain if self.extra is None else plain + sketch[..., n:] @ others.mT

    def times(self, vectors: Array) -> Array:
        sketch, n = self.sketch(vectors), len(self.z)
        image = self.to_columns(sketch[..., :n] * self.roots)
        return image if self.extra is None else image + sketch[..., n:]

    def outside(self, basis: Array, scores: Array) -> Array | None:
        """A small matrix whose eigenvalues are centred rows' variances outside a basis."""
        if self.extra is not None or self.center or len(self.z) > MAX_SPECTRUM:
            return None
        rest = scores @ -scores.T
        rest += self.gram
        rest *= self.roots[0] * self.roots[0].T
        return rest

    def project(self, vectors: Array) -> Array:
        """V S Vᵀ, for sets of vectors indexed by problem first."""
        flat = vectors.reshape(len(vectors), -1, vectors.shape[-1])
        sketch = self.sketch(flat).reshape(*vectors.shape[:-1], -1)
        return self.products(sketch, vectors, sketch)

    @property
    def matrices(self) -> Array:
        """For callers that need p × p matrices after all."""
        rows = (self.z - self.center * (self._shares @ self.z)) * self.roots.mT
        with all_blas_threads(rows[0].size * rows.shape[-1]):
            plain = rows.mT @ rows
            return plain if self.extra is None else plain + self.extra(np.eye(rows.shape[-1]))

    def spectrum(self, count: int | None = None) -> tuple[Array, Array]:
        """Leading eigenvalues, or all; and mixtures F that make F·z scaled eigenvectors."""
        size = int(np.count_nonzero(self.weights, axis=1).max())
        count = min(count or size, size)
        if not self._known or self._known[0].shape[1] < count:
            values, mixtures = self._decomposed(count)
            self._known[:] = np.maximum(values, 0), mixtures
        return self._known[0][:, :count], self._known[1][:, :count]

    def _decomposed(self, count: int) -> tuple[Array, Array]:
        if not self.center and (self.weights == 1).all():
            values, vectors = leading_of_stack(self.gram[None], count)
            return values / (len(self.z) - 1), vectors / np.sqrt(len(self.z) - 1)
        positions, weights = nonzero_first(self.weights)
        totals = weights.sum(axis=1, keepdims=True)
        roots, shares = np.sqrt(weights / (totals - 1))[:, None], (weights / totals)[:, None]
        gram = np.stack([self.gram.take(rows, 0).take(rows, 1) for rows in positions])
        if self.center:
            means = shares @ gram
            means -= (means @ shares.mT) / 2
            gram -= means
            gram -= means.mT
        gram *= roots
        gram *= roots.mT
        values, vectors = leading_of_stack(gram, count)
        vectors = vectors * roots
        if self.center:
            vectors -= vectors.sum(axis=-1, keepdims=True) * shares
        mixtures = np.zeros((len(vectors), len(self.z), vectors.shape[1]))
        mixtures[np.arange(len(vectors))[:, None], positions] = vectors.mT
        return values, mixtures.mT


@dataclass(frozen=True)
class Preconditioned:
    """The rows with their α = 0 spectrum, ``whole`` or its head, as ``davidson`` needs them."""

    rows: WeightedRows
    values: Array
    mixtures: Array
    whole: bool

    @property
    def diagonal(self) -> Array:
        return self.rows.diagonal

    @cached_property
    def rounding(self) -> Array:
        return 1e-13 * self.values[:, :1, None] + 1e-40 * self.rows.gram.max()

    def start(self, count: int) -> Array:
        sizes = np.sqrt(np.maximum(self.values[:, :count, None], self.rounding))
        return self.rows.to_columns(self.mixtures[:, :count] / sizes)

    def sketch(self, vectors: Array) -> Array:
        return self.rows.sketch(vectors)

    def products(self, sketch: Array, others: Array, their_sketch: Array) -> Array:
        return self.rows.products(sketch, others, their_sketch)

    def correction(self, sketch: Array, target: Array, shifts: Array) -> Array:
        rows, n = self.rows, len(self.rows.z)
        shifts = np.maximum(shifts[..., None], self.rounding)
        mixture = sketch[..., :n] * rows.roots
        if rows.extra is not None:
            target = target - sketch[..., n:]
        if self.whole:
            # The gaps are floored to keep the inverse positive definite.
            gaps = np.maximum(shifts - self.values[:, None], 0.01 * shifts)
            along = (mixture @ rows.gram - rows.to_rows(target)) @ self.mixtures.mT
            mixture += (along / gaps) @ self.mixtures
        else:
            shifts = np.maximum(shifts - self.values[:, -1:, None] / 2, shifts / 2)
        corrections = rows.to_columns(mixture)
        corrections -= target
        corrections /= shifts
        return corrections
