"""Predicting from one factor model, with nothing n × p unless that is what was asked for."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..data.cells import Block
from ..linalg import packed
from ..results.cell_models import CellModel
from ..runtime.arrays import Array, on_all_columns, slices, squared_norms
from .column_priors import shrunk_noise
from .factor_model import Models, filled_rows, standard_models
from .observed import Columns


@dataclass(frozen=True)
class FactorPredictor:
    """One standardised model, and the noise of a missing cell where it is not the model's."""

    model: Models
    column_noise: Array | None = None

    def _factors(self, block: Block) -> Array:
        return self.model.posterior(block)[0]

    def filled(self, block: Block) -> Array:
        return filled_rows(block, self._factors(block), self.model.a)[0][0]

    def scores(self, block: Block, basis: Array) -> Array:
        if block.mask.is_dense:
            return basis @ self.filled(block).T
        b, a = self._factors(block)[:, 0], self.model.a[:, 0]
        return (basis @ a.T) @ b + block.residuals(b, a).by_row(basis)

    def predict(self, block: Block, rows: Array, columns: Array) -> Array:
        b, a = (np.ascontiguousarray(each[:, 0].T) for each in (self._factors(block), self.model.a))
        values = np.empty(len(rows))
        for part in slices(len(rows), len(a[0])):
            values[part] = np.einsum("ik,ik->i", b[rows[part]], a[columns[part]])
        return values

    def drawn(self, block: Block, rng: np.random.Generator) -> Array:
        b, covariance = (part[:, 0] for part in self.model.posterior(block))
        b[:-1] += _gaussian(covariance, rng)
        variances = self.model.noise if self.column_noise is None else self.column_noise
        noise = rng.standard_normal(block.mask.matrix.shape) * np.sqrt(variances)
        return b.T @ self.model.a[:, 0] + noise

    def perturbed(self, rng: np.random.Generator, columns: Any = slice(None)) -> "FactorPredictor":
        """With the weights and means of some columns drawn from their posterior."""
        model, a = self.model, self.model.a.copy()
        a[:, 0, columns] += _gaussian(model.uncertainty[:, 0, columns], rng)
        return replace(self, model=replace(model, a=a))

    def stored(self, offset: Array, factor: Array, live: Array | slice, p: int) -> CellModel:
        """For cells in the units ``offset + factor · cell``, among p columns."""
        model, spread = self.model, partial(on_all_columns, live=live, p=p)
        return CellModel(
            mean=spread(offset + factor * model.a[-1, 0]),
            weights=spread(factor * model.a[:-1, 0]).T,
            uncertainty=spread(model.uncertainty[:, 0] * factor * factor).T,
            noise=spread(model.redundancy * model.noise[0] * factor * factor),
            column_noise=spread(model.noise[0] * factor * factor),
        )


def factor_predictor(model: CellModel, units: Array) -> FactorPredictor:
    """For cells divided by ``units``."""
    a = np.vstack([model.weights.T, model.mean])[:, None] / units
    noise = model.noise / units / units
    uncertainty = (
        None if model.uncertainty is None else model.uncertainty.T[:, None] / units / units
    )
    # A constant column has no weights, so any noise serves.
    models = standard_models(a, np.where(noise > 0, noise, 1)[None], uncertainty)
    return FactorPredictor(models, model.column_noise / units / units)


def from_components(
    weights: Array, varies: Array, n_rows: float, centered: bool
) -> FactorPredictor:
    """The model that the components of complete data imply, with each column's own noise.

    ``weights`` (k, p) are the standardised columns' regressions on the standardised scores.
    """
    k, p = weights.shape
    counts = np.full((1, p), n_rows)
    columns = Columns(counts, 0 * counts, counts * varies, counts[:, :1], np.zeros(p), np.ones(p))
    freedom = np.maximum(counts - k - 1, 1e-3)
    remainder = np.maximum(1 - squared_norms(weights.T), 0) * (n_rows - 1)
    noise = np.where(varies, shrunk_noise(remainder[None], freedom, columns).clip(1e-9, 1), 1)
    doubt = packed.pack(np.diag([1.0] * k + [centered]))[:, None, None] * noise / n_rows
    a = np.vstack([weights, np.zeros(p)])[:, None]
    return FactorPredictor(standard_models(a, noise, doubt))


def _gaussian(covariances: Array, rng: np.random.Generator) -> Array:
    """One draw for each packed covariance, which may be singular."""
    values, vectors = np.linalg.eigh(packed.unpack(covariances).T)
    # The symmetric root does not depend on the eigenvectors' arbitrary signs.
    along = np.sqrt(np.maximum(values, 0))[..., None] * (
        vectors.mT @ rng.standard_normal((*values.shape, 1))
    )
    return (vectors @ along)[..., 0].T
