"""Horn's parallel analysis: the correlations' eigenvalues, against those of permuted columns."""

import numpy as np

from ..data.standardized import Prepared
from ..runtime.arrays import Array, slices, squared_norms
from ..runtime.threads import all_blas_threads

LEVEL = 0.95


def parallel_analysis(
    prepared: Prepared, count: int, draws: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The first ``count`` eigenvalues, and the level that each stays under in permuted tables."""
    columns = np.ascontiguousarray(prepared.rows.resident.T)
    (p, n), seen = columns.shape, columns == columns
    weights = prepared.weighting(np.ones(n))
    columns = np.where(
        seen, columns / np.nanmax(np.abs(columns), axis=1, keepdims=True).clip(1e-300), 0
    )
    if prepared.weights is None:
        # Permuting leaves equal weights' means and spreads as they are.
        columns = _standardized(columns, seen, weights, prepared.centered)

    def eigenvalues(tables: Array) -> Array:
        if prepared.weights is not None:
            tables = _standardized(tables, seen, weights, prepared.centered)
        with all_blas_threads(tables[0].size * min(n, p)):
            grams = tables @ tables.mT if p <= n else tables.mT @ tables
        values = np.linalg.eigvalsh(grams)[:, ::-1][:, :count]
        # Gaps count as zeros, which weakens every correlation by the observed share.
        return np.maximum(1 + (values - 1) / seen.mean(), 0)

    chance = []
    for part in slices(draws, columns.size, 2**20):
        tables = np.zeros((part.stop - part.start, p, n))
        for index, (column, where) in enumerate(zip(columns, seen, strict=True)):
            cells = np.tile(column[where], (len(tables), 1))
            tables[:, index, slice(None) if where.all() else where] = rng.permuted(
                cells, axis=1, out=cells
            )
        chance.append(eigenvalues(tables))
    return eigenvalues(columns[None])[0], np.quantile(
        np.vstack(chance), LEVEL, axis=0, method="weibull"
    )


def _standardized(tables: Array, seen: Array, weights: Array, centered: bool) -> Array:
    """Each column (here a row) of unit length under the weights, and zero in its gaps."""
    means = tables @ weights / (seen @ weights) * centered
    tables = (tables - means[..., None]) * seen * np.sqrt(weights)
    return tables / np.sqrt(squared_norms(tables) + 1e-24)[..., None]
