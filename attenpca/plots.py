"""Matplotlib plots. Each draws on ``ax``, or on a new figure, and returns its axes."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .covariance.pooling import check_shape
from .data.options import check_indices
from .estimators.predict import blanked
from .inference import tables
from .inference.intervals import Interval
from .inference.rank import RankChoice
from .results.fit import Fit, check_fit
from .runtime.arrays import Array
from .runtime.errors import InputError
from .theory.monte_carlo import SimulatedRisk
from .theory.risk import Risk

__all__ = ["alpha_curve", "biplot", "gains", "loadings", "rank_curve", "risk_curve", "scree"]

MAX_LABELS = 30


def _axes(ax: Axes | None, size: tuple[float, float] = (6, 4), **labels: Any) -> Axes:
    ax = ax or plt.subplots(figsize=size, layout="constrained")[1]
    ax.set(**labels)
    return ax


def _mark_chosen(ax: Axes, x: Array, y: Array) -> None:
    ax.plot(x, y, "o", ms=12, mfc="none", color="black", label="chosen")
    ax.legend()


def scree(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Each component's share of the data's whole variance."""
    table = tables.variance_table(fit)
    ax = _axes(ax, ylabel="share of total variance (%)")
    ax.bar_label(ax.bar(table["component"], 100 * table["share"]), fmt="%.1f%%")
    ax.margins(y=0.1)
    return ax


def biplot(fit: Fit, *, components: tuple[int, int] = (0, 1), ax: Axes | None = None) -> Axes:
    """Scores, with arrows for the 30 longest loadings, drawn to a common scale."""
    pair = check_indices(components, "components", check_fit(fit).rank)
    if len(pair) != 2:
        raise InputError(f"components must name two components; got {len(pair)}.")
    names = [f"PC{index + 1} ({fit.variance_shares[index]:.1%})" for index in pair]
    ax = _axes(ax, (6, 5), xlabel=names[0], ylabel=names[1])
    scores, arrows = fit.scores[:, pair], fit.loadings[:, pair]
    ax.scatter(scores[:, 0], scores[:, 1], s=12, color="grey")
    # Stretched until the first arrow nears the edge of the scores.
    arrows = 0.85 * arrows / (np.abs(arrows).max(axis=0) / np.nanmax(np.abs(scores), axis=0)).max()
    for column in np.argsort(-np.hypot(*arrows.T))[:MAX_LABELS]:
        tip, name = tuple(arrows[column]), fit.columns[column] if fit.columns else str(column)
        ax.annotate("", tip, (0, 0), arrowprops={"arrowstyle": "->", "color": "C3"})
        side = "bottom" if tip[1] > 0 else "top"
        ax.annotate(name, tip, color="C3", parse_math=False, ha="center", va=side)
    ax.update_datalim(1.15 * arrows)
    ax.autoscale_view()
    return ax


def alpha_curve(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """The held-out loss of each candidate that the fit searched."""
    table = tables.path_table(fit)
    key = "alpha" if "alpha" in table else "mask_rate"
    ax = _axes(ax, xlabel="α" if key == "alpha" else "mask rate", ylabel="held-out loss per row")
    windows = np.nan_to_num(table.get("window", np.zeros(len(table[key]))), posinf=np.inf)
    for window in np.unique(windows):
        label = f"pooled, window {window:g}" if window else "diagonal" if key == "alpha" else None
        ax.plot(table[key][windows == window], table["loss"][windows == window], ".-", label=label)
    _mark_chosen(ax, table[key][table["chosen"]], table["loss"][table["chosen"]])
    return ax


def rank_curve(choice: RankChoice, *, ax: Axes | None = None) -> Axes:
    """The held-out loss at each rank, with one standard error."""
    table = tables.rank_table(choice)
    ax = _axes(ax, xlabel="rank", ylabel="held-out loss per cell")
    ax.errorbar(table["rank"], table["loss"], table["se"], fmt=".-")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    _mark_chosen(ax, table["rank"][table["chosen"]], table["loss"][table["chosen"]])
    return ax


def risk_curve(
    risk: Risk | SimulatedRisk, simulated: SimulatedRisk | None = None, *, ax: Axes | None = None
) -> Axes:
    """Excess risk along the path: theory as a line, simulation with two standard errors."""
    ax = _axes(ax, xlabel="α", ylabel="excess risk")
    for result in filter(None, (risk, simulated)):
        table = tables.risk_table(result)
        alpha, excess = table["alpha"], table["excess_risk"]
        if isinstance(result, SimulatedRisk):
            ax.errorbar(alpha, excess, 2 * table["se"], fmt=".", color="C1", label="simulation")
            continue
        ax.plot(alpha, excess, color="C0", label="theory")
        ax.axvline(result.best_alpha, color="C0", ls=":", label="best α in theory")
        if not (reliable := table["reliable"]).all():
            ax.plot(alpha[~reliable], excess[~reliable], "x", color="C3", label="unreliable")
    ax.legend()
    return ax


def loadings(
    result: Fit | Interval, component: int = 0, *, layout: Any = None, ax: Any = None
) -> Any:
    """One component's loadings, from a fit, or with their intervals from ``confint``.

    Columns in sequence give a curve with a band, and a grid gives images; ``layout`` is by default
    the fit's. An interval on a grid takes three axes: lower, estimate and upper.
    """
    if isinstance(result, Interval) and result.what == "loadings":
        layers, own = [result.lower, result.estimate, result.upper], result.layout
    else:
        fit = tables.checked(result, Fit, "an estimator, or of confint for loadings")
        layers, own = [blanked(fit, fit.loadings.T.copy()).T], fit.settings.get("layout")
    (index,) = check_indices(component, "component", layers[0].shape[1])
    values, title = np.array(layers)[..., index], f"PC{index + 1}"
    if isinstance(result, Interval) and not result.identified[index]:
        title += " (not identified)"
    shape = own if layout is None else check_shape(layout, values.shape[1])
    if shape is not None and len(shape) > 1:
        return _images(values.reshape(len(values), -1, shape[-1]), title, ax)

    ax = _axes(ax, title=title, xlabel="column", ylabel="loading")
    place, estimate = np.arange(values.shape[1]), values[len(values) // 2]
    ax.axhline(0, color="grey", lw=0.5)
    ax.plot(place, estimate, "o" if shape is None else "-", ms=4)
    if len(values) > 1 and shape is None:
        ax.vlines(place, values[0], values[2])
    elif len(values) > 1:
        ax.fill_between(place, values[0], values[2], alpha=0.3)
    if result.columns and len(place) <= MAX_LABELS:
        ax.set_xticks(place, result.columns, rotation=45, ha="right", parse_math=False)
    return ax


def _images(images: Array, title: str, ax: Any) -> Any:
    if ax is None:
        ax = plt.subplots(1, len(images), figsize=(3 * len(images) + 1, 3), layout="constrained")[1]
    panels, limit = np.atleast_1d(ax), np.nanmax(np.abs(images))
    if len(panels) != len(images):
        raise InputError(f"ax must hold {len(images)} axes for these images; got {len(panels)}.")
    titles = [title] if len(images) == 1 else ["lower", title, "upper"]
    for panel, image, name in zip(panels, images, titles, strict=True):
        drawn = panel.imshow(
            image, cmap=plt.get_cmap("RdBu_r").with_extremes(bad="0.6"), vmin=-limit, vmax=limit
        )
        panel.set(title=name, xticks=[], yticks=[])
    panels[0].figure.colorbar(drawn, ax=list(panels), label="loading")
    return ax


def gains(*comparisons: Any, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """A forest plot of gains over PCA. Comparisons are given as to ``frames.gain_table``."""
    table = tables.gain_table(comparisons, level)
    methods, reference = np.array(table["method"]), np.isnan(table["p_value"])
    cell, names = np.cumsum(reference) - 1, list(dict.fromkeys(methods[~reference]))
    several = cell[-1] > 0
    height = (
        1.5 + (0.09 * len(names) + 0.15) * (cell[-1] + 1) if several else 1.5 + 0.3 * len(names)
    )
    ax = _axes(ax, (7, height), xlabel=f"gain over PCA (%), with {100 * level:g}% intervals")
    ax.axvline(0, color="grey", lw=0.5)
    marks = []
    for index, name in enumerate(names):
        rows = (methods == name) & ~reference
        y = cell[rows] + 0.8 * ((index + 0.5) / len(names) - 0.5) if several else np.full(1, index)
        marks += ax.plot(table["gain"][rows], y, "o", ms=4, color=f"C{index}")
        ax.hlines(y, table["lower"][rows], table["upper"][rows], color=f"C{index}")
    labels = names
    if several:
        data = table.get("data", [""] * len(methods))
        labels = [
            f"{data[row]} N = {table['n_fit'][row]}, rank {table['rank'][row]}".strip()
            for row in np.flatnonzero(reference)
        ]
        for text in ax.legend(marks, names, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
            text.set_parse_math(False)
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return ax
