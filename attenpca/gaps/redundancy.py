"""How many of a row's observed cells are worth one independent cell.

A factor model takes what its factors leave as independent noise. Where neighbouring cells share
that remainder and go missing together, as in an image with a hole, the model would reach far into
the hole from evidence that it has counted many times.
"""

from dataclasses import replace

import numpy as np

from ..data.cells import Block, Factor
from ..runtime.arrays import Array
from ..runtime.streams import sum_blocks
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
    mask = cells.masks(rows)
    shared = ((1 - mask) @ (1 - mask).T)[np.triu_indices(len(rows), 1)]
    if shared.var() <= CLUSTERED * shared.mean():
        return 1.0
    rest = 1.0 * used[None]
    rest[0, rows] = 0
    model = sweep_until_settled(cells, observed.columns(rest), rest, model, ROUGH_TOLERANCE).models
    partners = np.roll(mask, len(rows) // 2, axis=0)

    def errors(block: Block) -> tuple[Array]:
        own = block.holds(rows)
        if not own.any():
            return (np.zeros(len(REDUNDANCIES)),)
        picked = block.take(rows[own] - block.rows.start)
        values, given = picked.values.dense(), mask[own] * partners[own]
        evidence = model.evidence(Block(picked.rows, Factor(given), Factor(values * given)))
        each = (replace(model, redundancy=r).given(*evidence)[0][:, 0] for r in REDUNDANCIES)
        hidden = (mask[own] - given) * precision
        return (np.array([np.vdot((values - b.T @ model.a[:, 0]) ** 2, hidden) for b in each]),)

    return REDUNDANCIES[int(np.argmin(sum_blocks(errors, cells.blocks)[0]))]
