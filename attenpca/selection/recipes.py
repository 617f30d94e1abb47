"""What a blend is made from: ways to estimate a subspace from few rows."""

from collections.abc import Sequence
from math import inf, prod
from typing import NamedTuple

import numpy as np

from ..covariance.pooling import MAX_COLUMNS, Layout
from ..data.standardized import Prepared
from ..runtime.arrays import Array, diagonals, squared_norms

# Weighting rows moves the target, which pays only while they are few.
MAX_WEIGHTED_ROWS = 1000
MAX_SHRUNK_COLUMNS = 512
# Added to a row's relative size, so that none gets nearly all the weight.
LEAST_SIZE = 0.05


class Recipe(NamedTuple):
    """Weight the rows, smooth them, and change their covariance. Zero leaves a step out.

    ``alpha`` is the strength of pooling if there is a ``window``, and else of attenuation.
    """

    alpha: float = 0
    window: float = 0
    width: float = 0
    by_norm: float = 0
    by_residual: float = 0
    threshold: float = 0
    toward_mean: float = 0

    @property
    def label(self) -> str:
        steps = {
            f"rows by norm {self.by_norm:g}": self.by_norm,
            f"rows by residual {self.by_residual:g}": self.by_residual,
            f"smoothed {self.width:g}": self.width,
            f"pooled {self.alpha:g} over {self.window:g}": self.window,
            f"diagonal {self.alpha:g}": self.alpha and not self.window,
            "correlations toward zero": self.threshold,
            "correlations toward their mean": self.toward_mean,
        }
        return " + ".join(step for step, taken in steps.items() if taken) or "PCA"

    @property
    def changes_rows(self) -> bool:
        return bool(self.width or self.by_norm or self.by_residual)

    @property
    def needs_matrix(self) -> bool:
        return bool(self.window or self.threshold or self.toward_mean)


UNORDERED = (
    Recipe(by_residual=0.35),
    Recipe(by_residual=0.8),
    Recipe(threshold=0.5),
    Recipe(toward_mean=0.5),
)
POOLED = (
    Recipe(0.25, 1),
    Recipe(0.7, 3, 0.5, by_norm=0.5),
    Recipe(0.7, 3, 2, by_norm=0.5),
    Recipe(1, inf, 1, by_norm=0.5),
)
WIDTHS = (0.5, 1, 2, 3.5, 6)
LONG_WIDTHS = (12, 24, 48)


def recipes_for(
    prepared: Prepared, layout: Layout | None, strengths: Sequence[float]
) -> list[Recipe]:
    """PCA first. ``strengths`` are the diagonal's, and the last of them also limits pooling's."""
    n, p = prepared.shape
    found = [Recipe(alpha) for alpha in (0, *strengths) if not (alpha and prepared.scaled)]
    found.append(Recipe(by_norm=0.5))
    if layout is None:
        found += [each for each in UNORDERED if p <= MAX_SHRUNK_COLUMNS or not each.needs_matrix]
    else:
        widths = (*WIDTHS, *(width for width in LONG_WIDTHS if 16 * width <= max(layout)))
        found += [Recipe(width=width) for width in widths]
        found += [Recipe(width=3.5, by_residual=0.8), Recipe(width=6, by_norm=0.5)]
        if prod(layout) <= MAX_COLUMNS:
            found += [each._replace(alpha=min(each.alpha, strengths[-1])) for each in POOLED]
    if n > MAX_WEIGHTED_ROWS:
        found = [each._replace(by_norm=0, by_residual=0) for each in found]
    return list(dict.fromkeys(found))


def attenuated_rows(
    rows: Array, weights: Array, basis: Array, recipe: Recipe, center: bool
) -> Array:
    """Rows Y for which YᵀY is their scatter, with less weight for large or ill-fitting ones."""
    sizes, power = squared_norms(rows), recipe.by_norm + recipe.by_residual
    if recipe.by_residual:
        # Rounding is no measure of a row that lies in the subspace.
        sizes = np.maximum(sizes - squared_norms(rows @ basis.T), 1e-12 * sizes.max())
    if power:
        weights = (
            weights * (sizes / (np.average(sizes, weights=weights) or 1) + LEAST_SIZE) ** -power
        )
        rows = rows - center * np.average(rows, axis=0, weights=weights)
    return rows * np.sqrt(weights)[:, None]


def with_shrunk_correlations(matrix: Array, recipe: Recipe, n_rows: float) -> Array:
    """Soft-thresholded by so many standard errors, or moved toward their mean."""
    spreads, p = np.sqrt(diagonals(matrix)), len(matrix)
    sizes = spreads * spreads[:, None]
    mean = ((matrix / np.where(sizes > 0, sizes, inf)).sum() - np.count_nonzero(spreads)) / max(
        p * p - p, 1
    )
    cut = recipe.threshold / np.sqrt(n_rows) * sizes
    shrunk = matrix - matrix.clip(-cut, cut) + recipe.toward_mean * (mean * sizes - matrix)
    diagonals(shrunk)[:] = diagonals(matrix)
    return shrunk
