"""The factor model's own rank: it grows for as long as its residuals show further components."""

from collections.abc import Callable
from dataclasses import replace
from math import isqrt

import numpy as np

from ..data.cells import Block, Cells, Factor
from ..runtime.arrays import Array
from ..runtime.streams import derived, each_block, sum_blocks
from .column_priors import shrunk_noise
from .factor_model import Models, standard_models
from .observed import Columns, Observed
from .redundancy import redundancy_of
from .variational import ROUGH_TOLERANCE, Solution, final_tolerance, sweep_until_settled

# Time and memory grow with the square of the rank, and little is gained beyond this.
USUAL_RANK_LIMIT = 30
# Of the packed matrices that the model keeps for all its columns.
MAX_PACKED_CELLS = 2**25
# Times the largest eigenvalue that noise would give; weaker components hardly change a prediction.
MARGIN = 1.1
# A component that the prior has shrunk below this share of the detection limit is dropped.
FADED = 0.1
MAX_LANCZOS_STEPS = 64


def grow(observed: Observed, columns: Columns, weights: Array, wanted: int) -> Solution:
    """The model for one weighting. It may pass the usual limit only up to the rank ``wanted``."""
    cells = observed.cells
    used = distinct_rows(cells, weights[0])
    limit = _rank_limit(columns, int(used.sum()), wanted)
    models, sweeps, n, p = means_only(columns), 0, columns.rows[0, 0], cells.shape[1]
    detection = np.sqrt(p / n) / columns.share[0]
    while models.rank < limit:
        found, clear = residual_components(cells, models, used)
        if models.rank and not clear:
            break
        before = models.rank
        models = models.with_components(found[: min(max(clear, 1), limit - before), None])
        stage = sweep_until_settled(cells, columns, weights, models, ROUGH_TOLERANCE)
        whitened, sweeps = stage.models.whitened_weights[0], sweeps + int(stage.n_iter[0])
        held = np.count_nonzero(np.linalg.eigvalsh(whitened @ whitened.T) > FADED * detection)
        models = stage.models.standardized(max(int(held), 1))
        if held <= before:
            break
    last = sweep_until_settled(cells, columns, weights, models, final_tolerance(columns))
    models = replace(last.models, redundancy=redundancy_of(last.models, observed, columns, used))
    return Solution(models, last.n_iter + sweeps, last.converged)


def _rank_limit(columns: Columns, n_rows: int, wanted: int) -> int:
    p = len(columns.sizes)
    # With few gaps, components past the model's come from the observed cells.
    asked = min(wanted, isqrt(2 * MAX_PACKED_CELLS // p)) if columns.share[0] < 0.9 else 0
    return max(
        min(p - 1, max(n_rows // 2, min(wanted, n_rows - 2)), max(USUAL_RANK_LIMIT, asked)), 1
    )


def means_only(columns: Columns, center: bool = True) -> Models:
    means = columns.means * center
    noise = shrunk_noise(columns.squares - means * columns.sums, columns.counts - center, columns)
    return standard_models(means[None], noise)


def distinct_rows(cells: Cells, weights: Array) -> Array:
    """Flags one of each set of equal rows that have weight: copies would pass for a component."""
    probe = np.random.default_rng(0).standard_normal(cells.shape[1])
    present = np.flatnonzero(weights)
    prints = cells.by_row(lambda block: block.values.by_row(probe))[present]
    order = np.argsort(prints)
    used = np.zeros(len(weights), dtype=bool)
    used[present[order]] = np.diff(prints[order], prepend=-np.inf) > 1e-13 * np.abs(prints).max()
    return used


def residual_components(cells: Cells, model: Models, used: Array) -> tuple[Array, int]:
    """Weights for further components of one model, and how many of them stand clear of noise.

    Rows and columns are balanced by their sums of squares. Noise then has one known largest
    singular value whatever the pattern of gaps, and no few large cells can pass for a component.
    """

    def residuals_of(block: Block) -> Factor:
        b = model.posterior(block)[0][:, 0] if model.rank else np.ones((1, len(block.counts)))
        return block.residuals(b, model.a[:, 0])

    pairs = derived(lambda block: (block, residuals_of(block)), cells.blocks)
    precision, p = 1 / model.noise[0], cells.shape[1]

    def row_sums(factors: Array) -> Array:
        return np.concatenate(list(each_block(lambda b: b[1].squares().by_row(factors), pairs)))

    sizes = row_sums(precision) * used
    by_row = used / (sizes + 0.3 * sizes[used].mean() + 1e-30)
    counts, squares = sum_blocks(
        lambda b: (
            b[0].mask.by_column(by_row[b[0].rows]),
            b[1].squares().by_column(by_row[b[0].rows]),
        ),
        pairs,
    )
    squares = squares * precision
    by_column = precision / (squares + 0.3 * squares.mean() + 1e-30)
    totals = row_sums(by_column) * by_row, squares * by_column / precision
    # Residuals lie in fewer dimensions than the table has, and are that much more concentrated.
    lengths = (used.sum(), model.rank + 1), (p, model.rank)
    edge = (
        sum(
            np.sqrt(total @ total / (total.sum() + 1e-300) * length / max(length - lost, 1))
            for total, (length, lost) in zip(totals, lengths, strict=True)
        )
        ** 2
    )
    balance = np.sqrt(by_column)

    def back(rows: Callable[[Block, Factor], Array]) -> Array:
        def of_block(pair: tuple[Block, Factor]) -> tuple[Array]:
            return (pair[1].by_column(rows(*pair) * by_row[pair[0].rows]),)

        return sum_blocks(of_block, pairs)[0] * balance

    # Dealt out in order of size, so that the order of the rows and columns cannot matter.
    deal = np.zeros(len(used))
    deal[np.flatnonzero(used)[np.argsort(sizes[used])]] = np.random.default_rng(0).standard_normal(
        used.sum()
    )
    values, vectors = _lanczos(
        lambda vector: back(lambda _, residuals: residuals.by_row(vector * balance)),
        back(lambda block, _: deal[block.rows]),
        MARGIN * edge,
    )
    # A cell's expected product with a score of unit variance is its column's weight.
    scale = np.sqrt(np.maximum(values, 0) * by_row.sum())[:, None]
    weights = scale * vectors / balance / (counts + 0.1 * counts.mean() + 1e-30)
    return weights, int(np.count_nonzero(values > MARGIN * edge))


def _lanczos(apply: Callable[[Array], Array], start: Array, cut: float) -> tuple[Array, Array]:
    """Leading Ritz pairs, after enough steps to find those above the cut."""
    basis = np.zeros((min(MAX_LANCZOS_STEPS, len(start)), len(start)))
    projected, image = np.zeros((len(basis),) * 2), start
    for step in range(len(basis)):
        basis[step] = image / (np.linalg.norm(image) or 1)
        image = apply(basis[step])
        projected[step] = basis @ image
        image -= projected[step] @ basis
        image -= (basis @ image) @ basis
        ended = step + 1 == len(basis) or image @ image <= 1e-16 * cut**2
        if ended or step % 4 == 3:
            values, mixing = np.linalg.eigh(projected[: step + 1, : step + 1])
            if ended or step + 1 >= 10 + 2 * np.count_nonzero(values > cut):
                break
    return values[::-1], mixing.T[::-1] @ basis[: step + 1]
