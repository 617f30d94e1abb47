"""How much more a model should shrink its scores than independent noise would call for.

Where neighbouring cells share their residuals and go missing together, as in an image with a hole,
a row's observed cells say less than their number suggests.
"""

from dataclasses import replace

import numpy as np

from ..foundations.cells import Block, Cells, Factor
from .conditional import Models

FACTORS = (1, 3, 10, 30, 100)
MAX_ROWS = 512


def with_caution(cells: Cells, model: Models) -> Models:
    """Hide in each row what another row lacks; inflate the noise if that clearly helps predict it.

    Only for mostly observed data, where a row with a second row's gaps is still a fair likeness.
    """
    n, p = cells.shape
    if not 0.5 <= cells.row_counts.sum() / (n * p) < 1 or p < 50 * model.rank:
        return model
    # Picked and paired in order of size, so that the order of the rows cannot matter.
    squares = np.concatenate([block.row_squares for block in cells.blocks])
    rows = np.argsort(squares)[:: -(-n // MAX_ROWS)]
    picks = [(b, rows[(b.rows.start <= rows) & (rows < b.rows.stop)]) for b in cells.blocks]
    order = np.argsort(squares[np.concatenate([own for _, own in picks])])
    mask = np.vstack([b.mask.dense()[own - b.rows.start] for b, own in picks])[order]
    values = np.vstack([b.values.dense()[own - b.rows.start] for b, own in picks])[order]
    given = mask * np.roll(mask, len(rows) // 2, axis=0)
    trial = Block(slice(len(rows)), Factor(given), Factor(values * given))
    held = Block(trial.rows, Factor(mask - given), Factor(values - trial.values.matrix))
    models = [replace(model, noise=model.noise * factor) for factor in FACTORS]
    errors = np.array(
        [
            held.residuals(each.posterior(trial)[0][:, 0], model.a[:, 0]).row_squares()
            for each in models
        ]
    )
    gains = errors[0] - errors
    least = np.maximum(2 * gains.std(axis=1) * np.sqrt(len(rows)), 0.002 * errors[0].sum())
    return models[int(gains.sum(axis=1).argmax())] if (gains.sum(axis=1) > least).any() else model
