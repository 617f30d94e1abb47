"""The expected covariance of incomplete data: the filled rows', plus what filling in leaves out."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ..data.cells import SPARSE_SHARE, Block, row_counts
from ..data.standardized import Prepared
from ..data.streamed import Streamed, is_remote, never_gathered
from ..gaps.factor_covariance import Unseen, factor_moments
from ..gaps.factor_model import Models, filled_rows
from ..gaps.family import Fitted, fit_cells, refit_alike
from ..gaps.gaussian import Gaussians
from ..gaps.growth import USUAL_RANK_LIMIT
from ..gaps.observed import observe
from ..gaps.ridge_em import FullSolution
from ..gaps.variational import Solution
from ..linalg import packed
from ..linalg.matrix_stack import DenseCovariances
from ..linalg.row_stack import RowCovariances
from ..runtime.arrays import Array, diagonals, squared_norms
from ..runtime.streams import each_block
from .complete import needs_matrices
from .sample import Covariances, Sample, Stack, fitting_in_a_stack

# Up to this many columns, a p × p matrix is quicker than working through the rows.
MAX_SMALL_COLUMNS = 128
# Rows that cannot be gathered give a p × p matrix instead, up to this size.
MAX_REMOTE_COLUMNS = 2048
# A model lacks a component if it holds less than this share of its variance.
LACKING = 0.9


class ExpectedSample(Sample):
    """Each weighting has its own model of the cells, so a fold's has not seen the held-out rows."""

    def __init__(self, prepared: Prepared, rank: int, matrices: bool, attenuating: bool) -> None:
        super().__init__(prepared)
        (n, p), values = prepared.shape, prepared.rows.values
        self.is_sparse = row_counts(values).sum() < SPARSE_SHARE * n * p
        matrices = matrices or p <= max(MAX_SMALL_COLUMNS, 0 if self.is_sparse else n)
        if is_remote(values) and not (matrices or self.is_sparse):
            matrices = True
            if p > MAX_REMOTE_COLUMNS:
                raise never_gathered(f"Wide data with gaps, past {MAX_REMOTE_COLUMNS} columns,")
        self.rank, self.observed = rank, observe(prepared)
        self.weights = prepared.weighting(np.ones((1, n)))
        ((_, self.fitted),) = fit_cells(self.observed, self.weights, rank)
        self.offset, self.factor = self.observed.offset, self.observed.factor
        self.light_folds = not isinstance(values, Streamed) and len(self.observed.cells.blocks) < 4
        self.matrices = matrices or needs_matrices(self._model_variances, rank, attenuating)

    @property
    def _model_variances(self) -> Array:
        assert isinstance(self.fitted, Solution)
        model = self.fitted.models
        variances = squared_norms(model.a[:-1, 0].T) + model.noise[0]
        return variances * self.factor**2 + self.offset**2

    @property
    def stack_size(self) -> int:
        n, p = self.prepared.shape
        if not self.matrices:
            return 1
        if isinstance(self.fitted, FullSolution):
            gaps = (p - self.observed.cells.row_counts) ** 2
            return fitting_in_a_stack(int(min(n, 4096) * (2 * p + gaps.mean()) + 16 * p * p))
        return fitting_in_a_stack(
            (min(n, 4096) + 4 * p) * (p + packed.length(self.fitted.models.rank))
        )

    def _unscaled_whole(self) -> Stack:
        return self._stack([(np.zeros(1, dtype=int), self.fitted)], self.weights, None)

    def unscaled(self, counts: Array) -> Stack:
        weights = self.prepared.weighting(counts)
        return self._stack(fit_cells(self.observed, weights, self.rank), weights, counts)

    def of_folds(self, counts: Array) -> Stack:
        return self._refitted(counts, self.fitted)

    def doubled(self, components: Array) -> Stack:
        """With each row present twice, and a model that is given the ``components`` it lacks.

        Priors can erase from the model a component that the covariance shows, and sweeps alone
        would not bring that back. A component is an eigenvector times its standard deviation.
        """
        start, spreads = self.fitted, self.scaled(self.whole).spreads
        if isinstance(start, Solution):
            model, factor = start.models, self.factor / (1 if spreads is None else spreads[0])
            along = components * factor
            held = squared_norms(along @ model.a[:-1, 0].T) + along**2 @ model.unseen_variance[0]
            lacking = components[held < LACKING * squared_norms(components) ** 2] / factor
            room = min(USUAL_RANK_LIMIT, len(factor) - 1 - model.rank)
            start = replace(start, models=model.with_components(lacking[:room, None]))
        return self._refitted(np.full((1, self.prepared.shape[0]), 2.0), start)

    def _refitted(self, counts: Array, start: Fitted) -> Stack:
        weights = self.prepared.weighting(counts)
        models = refit_alike(self.observed, weights, start, fold=True)
        return self._stack([(np.arange(len(counts)), models)], weights, counts)

    def _stack(
        self, models: Iterable[tuple[Array, Fitted]], weights: Array, counts: Array | None
    ) -> Stack:
        count, p = len(weights), len(self.factor)
        means, converged = np.empty((count, p)), np.empty(count, dtype=bool)
        matrices = np.empty((count, p, p) if self.matrices else 0)
        fillers: dict[int, Callable[[], Array]] = {}
        for members, fitted in models:
            for own, member in enumerate(members):
                fillers[member] = partial(self._filled, fitted.models, own)
            converged[members] = fitted.converged
            if isinstance(fitted, FullSolution) or self.matrices:
                covariances, means[members] = self._from_moments(fitted, weights[members])
            elif self.is_sparse:
                covariances, means[members] = self._from_model(fitted.models)
            else:
                covariances, means[members] = self._from_rows(fitted.models, weights[0])
            if self.matrices:
                matrices[members] = covariances.matrices
        covariances = DenseCovariances(matrices) if self.matrices else covariances
        return Stack(
            covariances, means, counts, converged, None, [fillers[i] for i in range(count)]
        )

    def _filled(self, models: Gaussians | Models, one: int) -> Array:
        model = models.take(np.array([one]))

        def of_block(block: Block) -> Array:
            if isinstance(model, Gaussians):
                return model.complete(block).rows[0]
            return filled_rows(block, model.posterior(block)[0], model.a)[0][0]

        if is_remote(self.prepared.rows.values):
            raise never_gathered("Blending this few rows, or this many columns,")
        return self.offset + self.factor * self.observed.cells.by_row(of_block)

    def _working_mean(self, mean: Array) -> Array:
        return (self.offset + self.factor * mean) * self.prepared.centered

    def _from_moments(self, fitted: Fitted, weights: Array) -> tuple[Covariances, Array]:
        if isinstance(fitted, FullSolution):
            moments = fitted.moments
        else:
            moments = factor_moments(fitted.models, self.observed.cells, weights)
        about = moments.means if self.prepared.centered else -self.offset / self.factor
        matrices = moments.covariance(about) * self.factor * self.factor[:, None]
        # Rounding can leave a constant column's variance just below zero.
        diagonals(matrices)[:] = diagonals(matrices).clip(0)
        return DenseCovariances(matrices), self._working_mean(moments.means)

    def _from_rows(self, model: Models, weights: Array) -> tuple[Covariances, Array]:
        """The filled rows, and their conditional covariance as an operator."""
        used = weights > 0

        def of_block(block: Block) -> tuple[Array, Array, Array]:
            (b, covariance), kept = model.posterior(block), used[block.rows]
            filled, gaps = filled_rows(block, b, model.a)
            return filled[0, kept], gaps[kept], covariance[:, 0, kept]

        rows, missing, spread = zip(*each_block(of_block, self.observed.cells.blocks), strict=True)
        z, weights = np.vstack(rows), weights[used]
        mean, shares = (
            self._working_mean(weights @ z / weights.sum()),
            weights / (weights.sum() - 1),
        )
        z *= self.factor
        z += self.offset - mean
        unseen = Unseen.of(
            model, np.vstack(missing), (np.hstack(spread) * shares)[:, None], shares[None]
        )
        diagonal = np.einsum("i,ij,ij->j", shares, z, z) + unseen.diagonal * self.factor**2

        def extra(vectors: Array) -> Array:
            return unseen.apply(vectors * self.factor) * self.factor

        return RowCovariances(z, weights[None], diagonal, False, extra), mean

    def _from_model(self, model: Models) -> tuple[Covariances, Array]:
        """With most cells missing, the rows' expected covariance is all but the model's own."""
        level = self.offset + self.factor * model.a[-1, 0]
        mean, noise = level * self.prepared.centered, model.unseen_variance[0] * self.factor**2
        # The noisiest columns become rows, so that the solver starts with enough directions.
        noisiest = np.argsort(-noise)[: self.rank + 1]
        single = np.zeros((len(noisiest), len(noise)))
        single[np.arange(len(noisiest)), noisiest], noise[noisiest] = np.sqrt(noise[noisiest]), 0
        z = np.vstack([model.a[:-1, 0] * self.factor, level - mean, single])
        diagonal = (squared_norms(z.T) + noise)[None]
        z *= np.sqrt(len(z) - 1)
        return RowCovariances(z, np.ones((1, len(z))), diagonal, False, lambda v: v * noise), mean
