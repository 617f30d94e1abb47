"""A rough first basis for incomplete data, with nothing p × p for many columns."""

import numpy as np

from ..foundations.arrays import Array, squared_norms
from ..foundations.cells import Block, Cells
from ..foundations.eigen import leading
from ..foundations.subspace import orthonormal
from ..foundations.threads import sum_blocks

MAX_ROUNDS = 30


def spectral_start(cells: Cells, rank: int) -> Array:
    """Leading vectors of the zero-filled data, by subspace iteration.

    Rows and columns are balanced by their sums of squares, or on very sparse data the vectors
    would gather on a few large cells. The diagonal, which sampling inflates, is deflated.
    """
    n, p = cells.shape
    rows = np.concatenate([block.row_squares for block in cells.blocks])
    weights = 1 / (rows + rows.mean() + 1e-300)
    counts, _, squares = cells.column_totals(weights)
    share = counts / weights.sum()
    # Well-observed columns need no balancing, and keep the order of their components without it.
    sparsity = 1 / (1 + share.mean() * n / 50)
    balance = (share + 0.1 * share.mean()) ** ((sparsity - 1) / 2)
    balance *= (squares / (squares.mean() + 1e-300) + 0.5) ** (-sparsity / 2)
    excess = (1 - share) * squares * balance**2

    def apply(vectors: Array) -> Array:
        def of_block(block: Block) -> tuple[Array]:
            return (block.values.by_column(block.values.by_row(scaled) * weights[block.rows]),)

        scaled = vectors * balance
        return sum_blocks(of_block, cells.blocks)[0] * balance - (excess - excess.min()) * vectors

    if p <= 32:
        image = np.eye(p)
    else:
        # Dealt out in order of size, so that the order of the columns cannot matter.
        image = np.empty((min(p, rank + 4), p))
        image[:, np.argsort(squares)] = np.random.default_rng(0).standard_normal(image.shape)
    for _ in range(MAX_ROUNDS):
        basis = orthonormal(image)
        image = apply(basis)
        values, rotation = leading(image @ basis.T, rank)
        residuals = rotation @ image - values[:, None] * (rotation @ basis)
        if (squared_norms(residuals) <= (0.1 * values) ** 2 + (1e-12 * values[0]) ** 2).all():
            break
    return orthonormal(rotation @ image * balance)
