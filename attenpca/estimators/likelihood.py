"""The likelihood of rows under a fit's components, as in probabilistic PCA."""

import numpy as np

from ..data.cells import Block, observed_entries, rescaled, to_cells
from ..data.checked import Data
from ..linalg import packed
from ..results.fit import Fit
from ..runtime.arrays import Array, squared_norms
from ..runtime.threads import map_blocks
from .predict import scores_and_losses


def log_likelihoods(fit: Fit, data: Data) -> Array:
    """Of each row's observed cells, in the data's units; 0 for an empty row.

    The covariance has the fit's variances along its loadings, and its noise in other directions.
    """
    k, unit = fit.rank, fit.total_variance / len(fit.center)
    # At full rank there is no other direction, and any smaller noise gives the same covariance.
    noise = fit.noise_variance if k < len(fit.center) else fit.variances[-1]
    noise = max(noise / unit, 1e-12)
    variances = np.maximum(fit.variances / unit, noise)
    if data.complete:
        scores, losses = scores_and_losses(fit, data)
        distances = (scores**2 / variances).sum(axis=1) / unit + losses / unit / noise * (
            k < len(fit.center)
        )
        volume = (
            np.log(variances / noise).sum() + np.log(2 * np.pi * noise * unit * fit.scale**2).sum()
        )
        return -(distances + volume) / 2
    weights = fit.loadings.T * np.sqrt(variances / noise - 1)[:, None]
    cells = to_cells(
        rescaled(observed_entries(data.values), fit.center, fit.scale * np.sqrt(unit * noise))
    )

    def of_block(block: Block) -> Array:
        gram = block.mask.by_row(packed.outer(weights))
        gram[packed.diagonal_positions(k)] += 1
        z = packed.solution(gram, block.values.by_row(weights))
        distances = block.residuals(z, weights).row_squares() + squared_norms(z.T)
        volume = packed.log_determinant(gram) + block.mask.by_row(
            np.log(2 * np.pi * noise * unit * fit.scale**2)
        )
        return -(distances + volume) / 2

    return np.concatenate(list(map_blocks(of_block, cells.blocks)))
