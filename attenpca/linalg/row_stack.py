"""A stack of covariances held as weighted rows: wide data, with no p × p matrix."""

import numpy as np

from ..runtime.arrays import Array
from .davidson import Frame
from .eigen import leading, leading_of_operator
from .matrix_stack import DenseCovariances, attenuated
from .pencil import pencil_path
from .row_gram import Preconditioned, WeightedRows
from .subspace import Subspaces, orthonormal

# How small a frame's corrections must be, as a share of attenuation's effect.
PATH_TOLERANCE = 1e-2
# The share of that effect which a resample, whose own noise is far larger, may get wrong.
RESAMPLE_TOLERANCE = 0.3


class RowCovariances(WeightedRows):
    """Attenuated subspaces of wide data. ``rough`` results are accurate enough for a resample."""

    @property
    def _barely_wide(self) -> bool:
        """A p × p matrix is then no larger than three copies of the data, or is tiny."""
        n, p = self.z.shape
        return self.extra is None and p <= max(128, min(3 * n, 512))

    def _search(self, rank: int, alpha: Array, rough: bool, relative: float) -> tuple[Frame, Array]:
        """A frame for each problem's strength, and the α = 0 eigenvalues found on the way."""
        n_start = rank + 2 + rank // 2 if rough else rank + max(6, rank)
        values, mixtures = self.spectrum(n_start + 1 if rough else None)
        operator = Preconditioned(self, values, mixtures, not rough)
        tolerance: Array | float = relative
        if rough:
            # A correction leaves about this share of itself, so one round is often enough.
            spread = alpha[:, None] * self.diagonal.std(axis=1, keepdims=True)
            left = (values[:, -1:] / 2 + spread) / (
                values[:, rank - 1, None] + operator.rounding[:, 0]
            )
            tolerance = np.clip(RESAMPLE_TOLERANCE / (left + 1e-9), 0.1, 1.1)
        frame = Frame(operator, operator.start(n_start), rank, tolerance)
        frame.grow(alpha[:, None])
        return frame, values

    def path(self, rank: int, alphas: Array, rough: bool = False) -> Subspaces:
        """The attenuated subspaces at every α, accurately enough to compare their losses."""
        ends = np.full(len(self.weights), alphas[-1])
        # With many columns, an end that two rounds reach is nearly linear in α, as is the rest.
        # With few, the end is only roughed in, since the probes along the path then refine it.
        many = self.z.shape[1] >= 1000
        frame, values = self._search(rank, ends, rough, PATH_TOLERANCE * (2 if many else 15))
        if not rough and (frame.rounds > 2 or not many):
            frame.relative = PATH_TOLERANCE
            frame.grow(ends[:, None] * np.array([0.35, 0.9]))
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

    def principal(self, rank: int) -> tuple[Array, Array | None]:
        """PCA's bases and, where solving gives them, the variances along these."""
        if self.extra is not None:
            return self.solve(rank, np.zeros(1)), None
        values, mixtures = self.spectrum(rank)
        return np.stack([orthonormal(vectors) for vectors in self.to_columns(mixtures)]), values

    def solve(self, rank: int, alpha: Array, rough: bool = False) -> Array:
        """Each problem's subspace at its own α, certified to be the leading one."""
        if self.extra is None and not alpha.any():
            return self.principal(rank)[0]
        if self._barely_wide and not rough:
            return DenseCovariances(self.matrices).solve(rank, alpha)
        frame, plain = self._search(rank, alpha, rough, 0)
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
        mixtures = self.spectrum()[1][problem]
        reduced = mixtures @ ((self.z / shifted) @ self.z.T) @ mixtures.T
        return int((shifted < 0).sum() + (np.linalg.eigvalsh(reduced) > 1).sum())

    def _solve_one(self, problem: int, rank: int, alpha: float) -> Array:
        """The slow, sure way, for spectra that the frame cannot follow."""
        rows = self.spectrum()[1][problem] @ self.z
        loss, size = alpha * self.diagonal[problem], rows.shape[1]
        if self._barely_wide:
            return leading(attenuated(rows.T @ rows, alpha), rank)[1]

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
