"""Random completions of rows, and the plain one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..foundations import packed
from ..foundations.arrays import Array, slices
from ..foundations.cells import Cells
from ..foundations.data import Data
from ..foundations.fit import Fit
from .conditional import Models
from .predict import cells_for, conditional_factors, is_fitted_data, model_of, unit_of
from .variational import fit_models


def predicted_rows(fit: Fit, data: Data) -> Array:
    """The model's conditional mean of every cell, in the data's units."""
    model, rows = model_of(fit), np.empty(data.shape)
    for block in cells_for(fit, data).blocks:
        rows[block.rows] = conditional_factors(model, block).T @ model.a[:, 0]
    return _in_data_units(fit, rows)


def drawn_rows(fit: Fit, data: Data, draws: int, rng: np.random.Generator) -> Iterator[Array]:
    """Every cell drawn afresh each time: first the loadings, then the scores, then the noise."""
    cells = cells_for(fit, data)
    fitted = is_fitted_data(fit, data)
    for model in _refitted(fit, cells, draws, rng) if fitted else _perturbed(fit, draws, rng):
        rows = rng.standard_normal(data.shape) * np.sqrt(model.column_noise[0])
        for block in cells.blocks:
            b, covariance = (part[:, 0] for part in model.posterior(block))
            b[:-1] += _gaussian(covariance, rng)
            rows[block.rows] += b.T @ model.a[:, 0]
        yield _in_data_units(fit, rows)


def _in_data_units(fit: Fit, rows: Array) -> Array:
    rows *= fit.scale * unit_of(fit) * (fit.column_variances > 0)
    rows += fit.center
    return rows


def _refitted(fit: Fit, cells: Cells, draws: int, rng: np.random.Generator) -> Iterator[Models]:
    """The model refitted to rows resampled with replacement."""
    start, observed = model_of(fit), cells.row_counts > 0
    for part in slices(draws, sum(cells.shape) * len(start.uncertainty), 2**19):
        counts = rng.multinomial(observed.sum(), observed / observed.sum(), part.stop - part.start)
        models = fit_models(cells, start, counts.astype(float), fit.settings["center"]).models
        yield from (models.take(slice(index, index + 1)) for index in range(len(counts)))


def _perturbed(fit: Fit, draws: int, rng: np.random.Generator) -> Iterator[Models]:
    """Without the fitted rows, draw each column's weights from their sampling distribution."""
    model = model_of(fit)
    if fit.model is None:
        unit = np.diag([1.0] * model.rank + [float(fit.settings["center"])])
        spread = packed.pack(unit)[:, None] * model.column_noise / len(fit.scores)
    else:
        spread = model.uncertainty[:, 0] * model.column_noise / model.noise
    for _ in range(draws):
        yield replace(model, a=model.a + _gaussian(spread, rng)[:, None])


def _gaussian(covariances: Array, rng: np.random.Generator) -> Array:
    """One draw for each packed covariance, which may be singular."""
    values, vectors = np.linalg.eigh(packed.unpack(covariances).T)
    # The symmetric root does not depend on the eigenvectors' arbitrary signs.
    along = np.sqrt(np.maximum(values, 0))[..., None] * (
        vectors.mT @ rng.standard_normal((*values.shape, 1))
    )
    return (vectors @ along)[..., 0].T
