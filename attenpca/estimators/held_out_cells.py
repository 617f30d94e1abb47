"""Bayes PCA's errors on cells that it was not given."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..foundations.arrays import Array
from ..foundations.cells import Block, Cells, Factor
from .spectral_start import spectral_start
from .variational import fit_models, start_from


@dataclass(frozen=True)
class CellFold:
    train: Cells
    held: Cells

    def squared_errors(self, rank: int, center: bool) -> Array:
        """The count, the sum and the sum of squares of the held-out cells' squared errors."""
        n, p = self.train.shape
        if rank:
            start = start_from(self.train, spectral_start(self.train, rank))
            # Held-out error settles well before the subspace does.
            model = fit_models(self.train, start, np.ones((1, n)), center, 3e-3).models
        else:
            counts, sums, _ = self.train.column_totals(np.ones(n))
            means = center * sums / np.maximum(counts, 1)
        totals = np.zeros(3)
        for given, held in zip(self.train.blocks, self.held.blocks, strict=True):
            if rank:
                errors = held.residuals(model.posterior(given)[0][:, 0], model.a[:, 0]).squares()
            else:
                errors = held.residuals(np.ones((1, len(held.counts))), means[None]).squares()
            totals += [
                factor.by_row(np.ones(p)).sum() for factor in (held.mask, errors, errors.squares())
            ]
        return totals


def cell_folds(cells: Cells, folds: int, rng: np.random.Generator) -> Iterator[CellFold]:
    """Each observed cell is held out in one fold. Dense and sparse blocks get the same folds."""
    labels = rng.permutation((np.arange(int(cells.row_counts.sum())) % folds).astype(np.int16))
    ends = np.cumsum([block.counts.sum() for block in cells.blocks]).astype(int)
    pieces = list(zip(cells.blocks, np.split(labels, ends[:-1]), strict=True))
    for fold in range(folds):
        train = tuple(_keep(block, piece != fold) for block, piece in pieces)
        held = tuple(_keep(block, piece == fold) for block, piece in pieces)
        yield CellFold(Cells(cells.shape, train), Cells(cells.shape, held))


def _keep(block: Block, kept: Array) -> Block:
    """``kept`` has a flag for each observed cell, row by row."""
    if block.mask.is_dense:
        mask = block.mask.matrix.copy()
        mask[mask > 0] = kept
        return Block(block.rows, Factor(mask), Factor(block.values.matrix * mask))
    mask = block.mask.matrix.copy()
    mask.data = kept.astype(np.float64)
    mask.eliminate_zeros()
    return Block(block.rows, Factor(mask), Factor(mask).like(block.values.matrix.data[kept]))
