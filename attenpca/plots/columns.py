"""Plots of the components: their variances, and their loadings on the columns."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..covariance.pooling import check_shape
from ..data.options import check_indices
from ..inference import tables
from ..inference.report_table import read_loadings
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .canvas import new_axes, wrapped

MAX_NAMED = 30


def scree(
    result: Any, *, count: int | None = None, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Shares of the whole variance: of a fit or rotation, or with intervals of a bootstrap.

    Grey bars go on past the fitted rank, to ``count`` components, where the fit knows them.
    """
    table = tables.scree_table(result, count, level)
    ax = new_axes(ax, xlabel="component", ylabel="share of total variance (%)")
    place, share, fitted = table["component"], 100 * table["share"], table["fitted"]
    ax.bar(place, share, color=np.where(fitted, "C0", "0.75"))
    ax.vlines(place, 100 * table["lower"], 100 * table["upper"], color="black", lw=1)
    if len(place) <= 12:
        for x, value, top in zip(place, share, np.fmax(share, 100 * table["upper"]), strict=True):
            ax.annotate(
                f"{value:.1f}",
                (x, top),
                (0, 2),
                textcoords="offset points",
                ha="center",
                fontsize="small",
            )
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    ax.set_xlim(0.4, len(place) + 0.6)
    ax.margins(y=0.1)
    return ax


def loadings(
    result: Any,
    component: int = 0,
    *,
    top: int | None = None,
    layout: Any = None,
    coordinates: Any = None,
    level: float = 0.95,
    ax: Any = None,
) -> Any:
    """One component's loadings; with intervals, if given a bootstrap or its ``confint``.

    Parameters
    ----------
    top : show only the largest, by name and with simultaneous intervals.
    layout : by default the fit's. A sequence gives a curve with a band, and a grid gives images;
        with intervals, on three axes: lower, estimate and upper.
    coordinates : where the columns lie. For a curve, a number for each, by default their names if
        those are numbers, such as wavelengths. For a map, the (vertical, horizontal) pair of axes,
        such as (latitudes, longitudes); without them the first row is at the top, as in an image.
    """
    found = read_loadings(result, top, level)
    (index,) = check_indices(component, "component", len(found.components))
    values, p = found.layers[..., index], len(found.estimate)
    title = found.titles[index]
    shape = found.layout if layout is None else check_shape(layout, p)
    if top is None and shape is not None and len(shape) > 1:
        return _images(values.reshape(len(values), -1, shape[-1]), title, coordinates, ax)
    place = found.positions if coordinates is None else np.asarray(coordinates, dtype=float)
    if place is not None and place.shape != (p,):
        raise InputError(f"coordinates must hold a number for each of the {p} columns.")
    if top is not None or (found.columns and p <= MAX_NAMED and shape is None and place is None):
        shown = np.arange(p) if top is None else found.largest(index, int(top))
        names = [wrapped(found.columns[j] if found.columns else j) for j in shown]
        return _named(values[:, shown], names, title, found.caption, ax)

    ax = new_axes(ax, title=title, xlabel="column", ylabel="loading")
    curve, place = shape is not None or place is not None, np.arange(p) if place is None else place
    order = np.argsort(place)
    place, values = place[order], values[:, order]
    ax.axhline(0, color="grey", lw=0.5)
    ax.plot(place, values[len(values) // 2], "-" if curve else "o", ms=3)
    if len(values) > 1 and curve:
        ax.fill_between(place, values[0], values[2], alpha=0.3, lw=0)
    elif len(values) > 1:
        ax.vlines(place, values[0], values[2], lw=1, alpha=0.6)
    if found.columns and p <= MAX_NAMED and coordinates is None and found.positions is None:
        ax.set_xticks(place, map(wrapped, found.columns), rotation=45, ha="right", parse_math=False)
    return ax


def _named(values: Array, names: list[str], title: str, caption: str, ax: Axes | None) -> Axes:
    height = 1.3 + len(names) * (0.06 + 0.17 * max(name.count("\n") + 1 for name in names))
    ax, place = new_axes(ax, (6.5, height), title=title, xlabel=caption), np.arange(len(names))
    ax.axvline(0, color="grey", lw=0.5)
    ax.plot(values[len(values) // 2], place, "o", ms=4)
    if len(values) > 1:
        ax.hlines(place, values[0], values[2])
    # Axes that the caller made may be too short for the usual size.
    size = min(10, 10 * (ax.bbox.height / ax.figure.dpi + 1) / height)
    ax.set_yticks(place, names, parse_math=False, fontsize=size)
    ax.set_ylim(len(names) - 0.5, -0.5)
    return ax


def _images(images: Array, title: str, coordinates: Any, ax: Any) -> Any:
    if coordinates is not None and [np.shape(axis) for axis in coordinates] != [
        (n,) for n in images.shape[1:]
    ]:
        raise InputError(f"coordinates must be two axes, of lengths {images.shape[1:]}.")
    if ax is None:
        ax = plt.subplots(1, len(images), figsize=(3 * len(images) + 1, 3), layout="constrained")[1]
    panels, limit = np.atleast_1d(ax), np.nanmax(np.abs(images))
    if len(panels) != len(images):
        raise InputError(f"ax must hold {len(images)} axes for these images; got {len(panels)}.")
    titles = [title] if len(images) == 1 else ["lower", title, "upper"]
    colors = {
        "cmap": plt.get_cmap("RdBu_r").with_extremes(bad="0.6"),
        "vmin": -limit,
        "vmax": limit,
    }
    for panel, image, name in zip(panels, images, titles, strict=True):
        if coordinates is None:
            drawn = panel.imshow(image, **colors)
            panel.set(xticks=[], yticks=[])
        else:
            drawn = panel.pcolormesh(coordinates[1], coordinates[0], image, **colors)
        panel.set_title(name)
    panels[0].figure.colorbar(drawn, ax=list(panels), label="loading")
    return ax
