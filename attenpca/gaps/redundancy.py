"""How many of a row's observed cells are worth one independent cell.

A factor model takes what its factors leave as independent noise. Where neighbouring cells share
that remainder and go missing together, as in an image with a hole, the model would reach far into
the hole from evidence that it has counted many times.
"""

from dataclasses import replace

import numpy as np

from ..data.cells import Block, Factor
from ..runtime.arrays import Array
from .factor_model import Models
from .observed import Columns, Observed
from .variational import ROUGH_TOLERANCE, sweep_until_settled

REDUNDANCIES = (1, 3, 10, 30, 100, 300)
MAX_ROWS = 512
# Two rows share a Poisson number of scattered gaps. This variance over the mean shows clusters.
CLUSTERED = 3


def redundancy_of(model: Models, observed: Observed, columns: Columns, used: Array) -> float:
    """Hold out rows, hide in each what another row lacks, and see what predicts that best.

    Only for mostly observed data, where a row with a second row's gaps is still a fair likeness.
    """
    if not 0.5 <= columns.share[0] < 1 or used.sum() < 8:
        return 1.0
    cells, precision = observed.cells, columns.varies[0] / np.maximum(columns.variances[0], 1e-300)
    # Picked and paired in order of size, so that the order of the rows cannot matter.
    sizes = cells.by_row(lambda block: block.values.squares().by_row(precision))
    rows = np.flatnonzero(used)[np.argsort(sizes[used])][:: max(3, -(-used.sum() // MAX_ROWS))]
    picked = cells.take(rows)
    mask, values = picked.mask.dense(), picked.values.dense()
    shared = ((1 - mask) @ (1 - mask).T)[np.triu_indices(len(rows), 1)]
    if shared.var() <= CLUSTERED * shared.mean():
        return 1.0
    rest = 1.0 * used[None]
    rest[0, rows] = 0
    model = sweep_until_settled(cells, observed.columns(rest), rest, model, ROUGH_TOLERANCE).models
    given = mask * np.roll(mask, len(rows) // 2, axis=0)
    trial = Block(picked.rows, Factor(given), Factor(values * given))
    evidence, hidden = model.evidence(trial), (mask - given) * precision

    errors = []
    for redundancy in REDUNDANCIES:
        b = replace(model, redundancy=redundancy).given(*evidence)[0][:, 0]
        errors.append(np.vdot((values - b.T @ model.a[:, 0]) ** 2, hidden))
    return REDUNDANCIES[int(np.argmin(errors))]
