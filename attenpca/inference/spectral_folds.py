"""A fold's errors, rank by rank, where no cell is missing: all rows then share one model."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from ..gaps.column_priors import shrunk_noise
from ..gaps.observed import Columns
from ..linalg.eigen import leading_of_rows
from ..runtime.arrays import Array, squared_norms

# With more columns than this, their noises move too little to be weighed anew at every rank.
MAX_REWEIGHED_COLUMNS = 100


def errors_by_spectrum(
    rows: Array, train: Array, held: Array, columns: Columns, center: bool
) -> Iterator[tuple[Array, Array]]:
    """For ranks 0, 1, ...: each held-out cell's squared error given its row's others, and weights.

    A rank's weights are the leading axes of the columns over their noises, which the rank before
    gave: a step of factor analysis. With P its precision, a cell's error is (P·x)_j / P_jj.
    """
    rows, p, freedom = rows - columns.means * center, rows.shape[1], train.sum() - center
    root, scored = rows[train > 0] * np.sqrt(train[train > 0, None] / freedom), rows[held > 0]
    if len(root) > p:
        values, vectors = np.linalg.eigh(root.T @ root)
        root = (vectors * np.sqrt(values.clip(0))).T
    variances, weights, axes = squared_norms(root.T), np.zeros((0, p)), np.zeros((0, p))
    for rank in count():
        left = np.maximum(variances - squared_norms(weights.T), 0) * freedom
        noise = shrunk_noise(left[None], np.full((1, p), max(freedom - len(weights), 1)), columns)[
            0
        ]
        pulled = weights / noise
        gains = np.linalg.solve(np.eye(len(weights)) + pulled @ weights.T, pulled)
        kept = np.maximum(1 - (gains * weights).sum(axis=0), 1e-9)
        yield ((scored - (scored @ gains.T) @ weights) / kept) ** 2, held[held > 0]
        if rank + 1 >= min(len(root), p):
            continue
        if rank == len(axes):
            spreads = np.sqrt(noise)
            ahead = 0 if p <= MAX_REWEIGHED_COLUMNS else rank + 3
            axes = leading_of_rows(root / spreads, min(rank + 1 + ahead, *root.shape))
            values, total = squared_norms((axes / spreads) @ root.T), (variances / noise).sum()
        level = (total - values[: rank + 1].sum()) / (p - rank - 1)
        weights = np.sqrt((values[: rank + 1, None] - level).clip(0)) * axes[: rank + 1] * spreads
