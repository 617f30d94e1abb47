"""A stack of covariances held as weighted rows: wide data, with no p × p matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Array, diagonals, nonzero_first
from .davidson import Frame, Operator, grow_frame
from .eigen import leading, leading_of_operator
from .pencil import pencil_path
from .subspace import Subspaces, orthonormal
from .threads import all_blas_threads

# Up to this many columns a direct solve is cheaper than a Lanczos run, and takes no real memory.
TINY_COLUMNS = 128
# Where along the path the frame is tested, and how small its corrections must be there.
PROBES = (0.35, 0.7, 1.0)
PATH_TOLERANCE = 2e-2
# The share of attenuation's effect that a resample, whose own noise is far larger, may get wrong.
ROUGH_TOLERANCE = 0.3


@dataclass(frozen=True)
class RowCovariances:
    """Covariances of the same rows ``z`` (n × p) under each row of ``weights``.

    ``gram`` is z zᵀ. ``extra`` adds a positive semi-definite term, known by its action and
    counted in ``diagonal``; the stack then has one problem.
    """

    z: Array
    gram: Array
    weights: Array
    diagonal: Array
    center: bool
    extra: Callable[[Array], Array] | None = None

    def _spectrum(self, count: int | None) -> tuple[Array, Array]:
        """Eigenvalues, and the mixtures F of rows that make F·z the scaled eigenvectors."""
        if not self.center and (self.weights == 1).all():
            values, vectors = _decompose(self.gram[None], count)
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
        values, vectors = _decompose(gram, count)
        vectors = vectors * roots
        if self.center:
            vectors -= vectors.sum(axis=-1, keepdims=True) * shares
        mixtures = np.zeros((len(vectors), len(self.z), vectors.shape[1]))
        mixtures[np.arange(len(vectors))[:, None], positions] = vectors.mT
        return values, mixtures.mT

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        return self._spectrum(None)

    @property
    def matrices(self) -> Array:
        """For callers that need p × p matrices after all."""
        assert self.extra is None
        rows = self._to_columns(self.spectrum[1])
        return rows.mT @ rows

    def _to_rows(self, vectors: Array) -> Array:
        flat = vectors.reshape(-1, vectors.shape[-1]) @ self.z.T
        return flat.reshape(*vectors.shape[:-1], -1)

    def _to_columns(self, mixtures: Array) -> Array:
        flat = mixtures.reshape(-1, mixtures.shape[-1]) @ self.z
        return flat.reshape(*mixtures.shape[:-1], -1)

    def apply(self, vectors: Array) -> Array:
        weights = self.weights[:, None]
        totals = weights.sum(axis=-1, keepdims=True)
        scores = self._to_rows(vectors)
        if self.center:
            scores -= scores @ (weights / totals).mT
        scores *= weights / (totals - 1)
        image = self._to_columns(scores)
        return image if self.extra is None else image + self.extra(vectors[0])

    def project(self, vectors: Array) -> Array:
        flat = vectors.reshape(len(vectors), -1, vectors.shape[-1])
        return self.apply(flat).reshape(vectors.shape) @ vectors.mT

    def _search(
        self, rank: int, probes: Array, rough: bool, relative: float
    ) -> tuple[Frame, Array]:
        """A frame for the probes, and the α = 0 eigenvalues that were found on the way."""
        n_start = rank + 2 + rank // 2 if rough else rank + max(6, rank)
        values, mixtures = self._head(n_start + 1) if rough else self.spectrum
        rounding = 1e-13 * values[:, :1, None] + 1e-40 * self.gram.max()
        start = self._to_columns(mixtures[:, :n_start])
        start /= np.sqrt(np.maximum(values[:, :n_start, None], rounding))

        def precondition(residuals: Array, shifts: Array) -> Array:
            """(shift − S)⁻¹·residual, kept positive definite."""
            shifts = np.maximum(shifts[..., None], rounding)
            if rough:
                return residuals / np.maximum(shifts - values[:, -1:, None] / 2, shifts / 2)
            gaps = np.maximum(shifts - values[:, None], 0.01 * shifts)
            along = self._to_rows(residuals) @ mixtures.mT
            corrections = self._to_columns((along / gaps) @ mixtures)
            corrections += residuals
            corrections /= shifts
            return corrections

        tolerance: Array | float = relative
        if rough:
            # A correction leaves about this share of itself, so one round is often enough.
            spread = probes[:, -1:] * self.diagonal.std(axis=1, keepdims=True)
            left = (values[:, -1:] / 2 + spread) / (values[:, rank - 1, None] + rounding[:, 0])
            tolerance = np.clip(ROUGH_TOLERANCE / (left + 1e-9), 0.1, 1.1)
        operator = Operator(self.apply, precondition, self.diagonal)
        return grow_frame(operator, start, rank, probes, tolerance), values

    def _head(self, count: int) -> tuple[Array, Array]:
        """The first ``count`` of the spectrum, from what is already known if that is enough."""
        known = self.__dict__.get("spectrum") or self.__dict__.get("head")
        if known is None or known[0].shape[1] < count:
            known = self.__dict__["head"] = self._spectrum(count)
        return known[0][:, :count], known[1][:, :count]

    def path(self, rank: int, alphas: Array, rough: bool = False) -> Subspaces:
        """The attenuated subspaces at every α, accurately enough to compare their losses."""
        probes = np.tile(
            alphas[-1] * np.array(PROBES[-1:] if rough else PROBES), (len(self.weights), 1)
        )
        frame, values = self._search(rank, probes, rough, PATH_TOLERANCE)
        coordinates = pencil_path(frame.a, frame.e, rank, alphas)
        target = coordinates @ frame.a[:, None] - alphas[:, None, None] * (
            coordinates @ frame.e[:, None]
        )
        last = np.linalg.eigvalsh(target @ coordinates.mT)[..., 0]
        doubtful = last < self._ceiling(values, frame.n_start, alphas[None])
        doubtful[~frame.converged] = True
        found = Subspaces(coordinates, frame.vectors)
        for problem, point in np.argwhere(doubtful):
            alpha, cut = alphas[point], last[problem, point]
            if frame.converged[problem] and self._count_above(problem, alpha, cut, -1e-9) <= rank:
                continue
            found = Subspaces(found.bases())
            found.coordinates[problem, point] = self._solve_one(problem, rank, alpha)
        return found

    def solve(self, rank: int, alpha: Array, rough: bool = False) -> Array:
        """Each problem's subspace at its own α, certified to be the leading one."""
        if self.extra is None and not alpha.any():
            return np.stack([orthonormal(v) for v in self._to_columns(self._head(rank)[1])])
        frame, plain = self._search(rank, alpha[:, None], rough, 0)
        values, vectors = np.linalg.eigh(frame.a - alpha[:, None, None] * frame.e)
        bases = vectors.mT[:, ::-1][:, :rank] @ frame.vectors
        cuts = 0.75 * values[:, -rank] + 0.25 * values[:, -rank - 1]
        ceiling = self._ceiling(plain, frame.n_start if rough else rank, alpha[:, None])[:, 0]
        certain = frame.converged & (cuts > ceiling)
        for problem in np.flatnonzero(~certain).tolist():
            strength, cut = alpha[problem], cuts[problem]
            if not frame.converged[problem] or self._count_above(problem, strength, cut) > rank:
                bases[problem] = self._solve_one(problem, rank, strength)
        return bases

    def _ceiling(self, values: Array, count: int, alphas: Array) -> Array:
        """Weyl's bound on the attenuated variance of any direction outside ``count`` PCA ones."""
        beyond = values[:, count, None] if count < values.shape[1] else 0.0
        return beyond - alphas * self.diagonal.min(axis=1, keepdims=True)

    def _count_above(self, problem: int, alpha: float, cut: float, nudge: float = 0.0) -> int:
        """How many eigenvalues of ZᵀZ − αD exceed the cut, by the inertia of an n × n matrix."""
        shifted = cut + nudge * abs(cut) + alpha * self.diagonal[problem]
        if np.abs(shifted).min() <= 1e-12 * np.abs(shifted).max():
            return len(shifted)
        mixtures = self.spectrum[1][problem]
        reduced = mixtures @ ((self.z / shifted) @ self.z.T) @ mixtures.T
        return int((shifted < 0).sum() + (np.linalg.eigvalsh(reduced) > 1).sum())

    def _solve_one(self, problem: int, rank: int, alpha: float) -> Array:
        """The slow, sure way, for spectra that the frame cannot follow."""
        rows = self.spectrum[1][problem] @ self.z
        loss, size = alpha * self.diagonal[problem], rows.shape[1]
        if size <= TINY_COLUMNS and self.extra is None:
            target = rows.T @ rows
            diagonals(target)[:] -= loss
            return leading(target, rank)[1]

        def apply(vectors: Array) -> Array:
            image = (vectors @ rows.T) @ rows - loss * vectors
            return image if self.extra is None else image + self.extra(vectors)

        # ARPACK's test is relative to each eigenvalue, so those near zero are lifted.
        lift = 2 * loss.max() + 1e-6 * self.gram.max() / len(self.z)
        values, basis = leading_of_operator(lambda v: apply(v) + lift * v, size, rank)
        # Lanczos can miss a copy of a repeated eigenvalue: look again outside what it found.
        while self._count_above(problem, alpha, values[-1] - lift, -1e-9) > rank:

            def outside(vectors: Array, basis: Array = basis) -> Array:
                image = apply(vectors) + lift * vectors
                return image - (image @ basis.T) @ basis

            value, missed = leading_of_operator(outside, size, 1)
            if value[0] <= values[-1] * (1 + 1e-10):
                break
            values, basis = np.append(values[:-1], value), np.vstack([basis[:-1], missed])
            order = np.argsort(-values)
            values, basis = values[order], basis[order]
        return orthonormal(basis)


def _decompose(grams: Array, count: int | None) -> tuple[Array, Array]:
    """The leading ``count`` eigenpairs of each matrix, or all of them."""
    if count is not None and grams.shape[-1] > 24:
        values, vectors = map(np.array, zip(*(leading(gram, count) for gram in grams), strict=True))
    else:
        with all_blas_threads(4 * grams.shape[-1] ** 3):
            values, vectors = np.linalg.eigh(grams)
        values, vectors = values[:, ::-1][:, :count], vectors.mT[:, ::-1][:, :count]
    return np.maximum(values, 0), vectors
