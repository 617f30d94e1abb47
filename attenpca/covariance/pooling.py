"""Neighbour pooling: smoothing a covariance along its diagonals, for columns that have an order."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.options import check_count, check_positive
from ..runtime.arrays import Array, slices
from ..runtime.errors import InputError

MAX_COLUMNS = 4096
Layout = tuple[int, ...]


def check_shape(layout: Any, n_columns: int) -> Layout:
    shape = tuple(check_count(size, "Each size in layout") for size in np.ravel(layout).tolist())
    if not shape or math.prod(shape) != n_columns:
        raise InputError(
            f"layout must multiply to the number of columns, {n_columns}; its sizes multiply to "
            f"{math.prod(shape)}. Give the length of a sequence, or the sides of a grid."
        )
    return shape


def check_layout(layout: Any, n_columns: int) -> Layout:
    shape = check_shape(layout, n_columns)
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"Pooling needs p × p matrices, and layout has {n_columns} columns; the limit is "
            f"{MAX_COLUMNS}. Leave alpha and window to the search, which then only smooths."
        )
    return shape


def check_window(window: Any, layout: Layout | None) -> float | None:
    if window is not None and layout is None:
        raise InputError("window needs a layout, which says which columns are neighbours.")
    return None if window is None else check_positive(window, "window")


def pooled(
    matrix: Array, layout: Layout, window: float, strengths: list[float], blank: Array | None = None
) -> Iterator[Array]:
    """S + α·(pool(S) − S) at each strength. ``blank`` columns take no part in the means."""
    pull = _pool(matrix, layout, window)
    if blank is not None:
        seen = np.outer(~blank, ~blank)
        np.divide(pull, _pool(seen.astype(matrix.dtype), layout, window), out=pull, where=seen)
    pull -= matrix
    return (matrix + alpha * pull for alpha in strengths)


def _pool(matrix: Array, layout: Layout, window: float) -> Array:
    """Entry (i, j) becomes a Gaussian-weighted mean of entries (i + t, j + t), axis by axis."""
    tensor = matrix.reshape(layout + layout)
    for axis, size in enumerate(layout):
        if size > 1:
            pair = (axis, axis + len(layout))
            moved = np.moveaxis(tensor, pair, (0, 1))
            smooth = _pool_axis(moved.reshape(size, size, -1), window)
            tensor = np.moveaxis(smooth.reshape(moved.shape), (0, 1), pair)
    return tensor.reshape(matrix.shape)


def _pool_axis(tensor: Array, window: float) -> Array:
    size, _, rest = tensor.shape
    # Skewed so that each diagonal is a column, which makes the smoothing a matrix product.
    skewed = np.zeros((size, (2 * size - 1) * rest), tensor.dtype)
    _unskewed(skewed)[:] = tensor
    positions = np.arange(size)
    kernel = np.exp(-0.5 * np.minimum(positions / window, 9) ** 2)
    kernel = np.where(kernel < np.finfo(tensor.dtype).eps, 0, kernel).astype(tensor.dtype)
    reach = np.count_nonzero(kernel)
    if kernel[-1] == 1:
        skewed[:] = skewed.sum(axis=0)
        smooth = skewed
    else:
        smooth = np.empty_like(skewed)
        for rows in slices(size, 1, 32):
            near = slice(max(0, rows.start - reach), min(size, rows.stop + reach))
            lags = slice((size - rows.stop) * rest, (2 * size - 1 - rows.start) * rest)
            weights = kernel[np.abs(positions[rows, None] - positions[near])]
            np.matmul(weights, skewed[near, lags], out=smooth[rows, lags])
    # The weight that stays inside the matrix, behind each entry and ahead of it.
    before = np.cumsum(kernel) - 0.5
    after = before[::-1]
    totals = np.minimum.outer(before, before) + np.minimum.outer(after, after)
    return _unskewed(smooth) / totals[..., None]


def _unskewed(skewed: Array) -> Array:
    """The view whose entry (i, j) is lag j − i of row i."""
    size = len(skewed)
    flat = skewed.reshape(size * (2 * size - 1), -1)[size - 1 : size - 1 + size * (2 * size - 2)]
    return flat.reshape(size, 2 * size - 2, -1)[:, :size]
