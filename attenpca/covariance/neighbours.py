"""Borrowing from neighbouring columns, where the covariance holds only some of a layout's."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

from ..runtime.arrays import Array, on_all_columns
from .pooling import Layout, pooled


@dataclass(frozen=True)
class Neighbours:
    """Constant columns, which are not ``live``, keep their place. ``blank`` ones take no part."""

    layout: Layout
    live: Array | slice
    blank: Array | None

    def pooled(self, matrix: Array, window: float, strengths: list[float]) -> Iterator[Array]:
        whole = self._placed(self._placed(matrix).T).T.astype(matrix.dtype, copy=False)
        for target in pooled(whole, self.layout, window, strengths, self.blank):
            yield target[self.live][:, self.live]

    def smoothed(self, rows: Array, width: float) -> Array:
        """Each cell becomes a Gaussian-weighted mean of its neighbours, reflected at the edges."""
        rows = self._filtered(self._placed(rows), width)[:, self.live]
        if self.blank is None:
            return rows
        return rows / self._filtered(1.0 * ~self.blank[None], width)[:, self.live]

    def _placed(self, rows: Array) -> Array:
        return on_all_columns(rows, self.live, prod(self.layout))

    def _filtered(self, rows: Array, width: float) -> Array:
        from scipy.ndimage import gaussian_filter

        widths = [0, *(width * (size > 1) for size in self.layout)]
        return gaussian_filter(rows.reshape(-1, *self.layout), widths).reshape(rows.shape)
