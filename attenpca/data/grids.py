"""Cells of a layout that are never observed, such as land in a map of the sea."""

from dataclasses import replace

import numpy as np

from ..runtime.arrays import Array
from .cells import column_counts, row_counts, with_nan
from .checked import Data, complete_sums
from .streamed import Streamed, surveyed


def with_blanks(data: Data, blank: Array | None = None) -> Data:
    """With zeros in the ``blank`` columns, by default the empty ones, which makes them constant."""
    if blank is None:
        if data.complete:
            return data
        blank = column_counts(data.values) == 0
        blank = blank if data.blank is None else blank | data.blank
    if not blank.any() or blank.all():
        return data

    def filled(values: Array) -> Array:
        values = with_nan(values)
        values[:, blank] = np.nan
        values[np.ix_(row_counts(values) > 0, blank)] = 0
        return values

    values: Array | Streamed
    if isinstance(data.values, Streamed):
        values = surveyed(data.values.then(filled, len(blank)).blocks, len(blank))
    else:
        values = filled(data.densified().values)
    return replace(data, values=values, blank=blank, sums=complete_sums(values))
