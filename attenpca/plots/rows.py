"""Plots of the rows: scores, biplots and the outlier map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..data.containers import series_items
from ..data.options import check_count, check_indices, check_labels
from ..inference import tables
from ..inference.outliers import Outliers
from ..results.fit import Fit
from ..results.rotation import Rotation, fit_of, names_of
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .canvas import label_points, legend_beside, new_axes, wrapped

MARKERS = "os^Dv"
MAX_GROUPS = 50


def scores(
    result: Fit | Rotation,
    groups: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    level: float | None = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Scores, coloured by a label for each row. An ellipse holds ``level`` of a Gaussian group."""
    pair = _pair(result, components)
    names = [f"{names_of(result)[index]} ({result.variance_shares[index]:.1%})" for index in pair]
    ax = new_axes(ax, (6 if groups is None else 7.5, 5), xlabel=names[0], ylabel=names[1])
    points = result.scores[:, pair]
    if groups is None:
        ax.scatter(points[:, 0], points[:, 1], s=12, color="grey")
        return ax
    codes, items = check_labels(groups, "groups", len(points)), np.asarray(series_items(groups))
    if codes.max() >= MAX_GROUPS:
        raise InputError(
            f"groups has {codes.max() + 1} labels; the limit for a plot is {MAX_GROUPS}."
        )
    first = np.unique(codes, return_index=True)[1]
    order, marks = (
        np.argsort(items[first].astype(str) if items.dtype == object else items[first]),
        [],
    )
    for index, code in enumerate(order):
        own, color = points[(codes == code) & ~np.isnan(points[:, 0])], f"C{index % 10}"
        marks.append(
            ax.scatter(own[:, 0], own[:, 1], s=16, color=color, marker=MARKERS[index // 10])
        )
        if level is not None and len(own) > 2:
            ax.plot(*tables.ellipse_table(own, level).values(), color=color, lw=1)
    legend_beside(ax, marks, [wrapped(label) for label in items[first][order]])
    return ax


def _pair(result: Fit | Rotation, components: Any) -> Array:
    pair = check_indices(components, "components", fit_of(result).rank)
    if len(pair) != 2:
        raise InputError(f"components must name two components; got {len(pair)}.")
    return pair


def biplot(
    fit: Fit | Rotation,
    groups: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    top: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """Scores, with named arrows for the ``top`` longest loadings, drawn to a common scale."""
    ax, pair = scores(fit, groups, components=components, level=None, ax=ax), _pair(fit, components)
    points, arrows, names = fit.scores[:, pair], fit.loadings[:, pair], fit_of(fit).columns
    # Stretched until the first arrow nears the edge of the scores.
    arrows = 0.85 * arrows / (np.abs(arrows).max(axis=0) / np.nanmax(np.abs(points), axis=0)).max()
    longest = np.argsort(-np.hypot(*arrows.T))[: check_count(top, "top")]
    for tip in arrows[longest]:
        ax.annotate(
            "", tuple(tip), (0, 0), arrowprops={"arrowstyle": "->", "color": "black", "shrinkB": 0}
        )
    ax.update_datalim(1.2 * arrows[longest])
    ax.autoscale_view()
    label_points(ax, arrows[longest], [names[j] if names else j for j in longest], "black")
    return ax


def outlier_map(found: Outliers, *, top: int = 6, ax: Axes | None = None) -> Axes:
    """Each row's distances, the cut-offs, and names for the ``top`` farthest flagged rows."""
    table = tables.outlier_table(found)
    ax = new_axes(ax, (6, 5), xlabel="score distance", ylabel="orthogonal distance")
    points = np.column_stack([found.score_distance, found.orthogonal_distance])
    ax.scatter(points[:, 0], points[:, 1], s=14, color=np.where(found.flagged, "C3", "grey"))
    ax.axvline(found.score_cutoff, color="black", ls=":", lw=1)
    ax.axhline(found.orthogonal_cutoff, color="black", ls=":", lw=1)
    ax.margins(0.1)
    ax.set(xlim=(0, None), ylim=(0, None))
    reach = np.nan_to_num(points / [found.score_cutoff, found.orthogonal_cutoff]).max(axis=1)
    farthest = np.argsort(-reach)[: min(check_count(top, "top", 0), int(found.flagged.sum()))]
    label_points(ax, points[farthest], [table["row"][row] for row in farthest], "C3")
    return ax
