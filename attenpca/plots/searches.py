"""Plots of searches and comparisons: strengths, ranks, risks and gains."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..inference import tables
from ..inference.rank import RankChoice
from ..results.fit import Fit
from ..runtime.arrays import Array
from ..theory.monte_carlo import SimulatedRisk
from ..theory.risk import Risk
from .canvas import legend_beside, new_axes


def _mark_chosen(ax: Axes, x: Array, y: Array) -> None:
    ax.plot(x, y, "o", ms=12, mfc="none", color="black", label="chosen")


def alpha_curve(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """The held-out loss of each candidate that the fit searched. Far worse ones leave the plot.

    For a blend they are listed by name, with their weights.
    """
    table = tables.path_table(fit)
    if "weight" in table:
        return _blend(table, ax)
    key = "alpha" if "alpha" in table else "mask_rate"
    ax = new_axes(
        ax, (7.5, 4), xlabel="α" if key == "alpha" else "mask rate", ylabel="held-out loss per row"
    )
    windows = np.nan_to_num(table.get("window", np.zeros(len(table[key]))), posinf=np.inf)
    for window in np.unique(windows):
        label = f"pooled, window {window:g}" if window else "diagonal" if key == "alpha" else None
        ax.plot(table[key][windows == window], table["loss"][windows == window], ".-", label=label)
    _mark_chosen(ax, table[key][table["chosen"]], table["loss"][table["chosen"]])
    ax.set_ylim(*tables.loss_limits(table["loss"]))
    legend_beside(ax)
    return ax


def _blend(table: tables.Columns, ax: Axes | None) -> Axes:
    losses, weights, place = table["loss"], table["weight"], np.arange(len(table["loss"]))
    ax = new_axes(ax, (8, 1.2 + 0.24 * len(place)), xlabel="held-out loss per row")
    low, high = tables.loss_limits(losses)
    beyond = losses > high
    ax.axvline(losses[0], color="grey", lw=0.5)
    ax.scatter(
        losses[~beyond],
        place[~beyond],
        14 + 250 * weights[~beyond],
        np.where(weights[~beyond], "C0", "0.6"),
    )
    ax.plot(
        np.full(beyond.sum(), high), place[beyond], ">", color="0.6", clip_on=False, in_layout=False
    )
    names = [
        f"{name} ({weight:.0%})" if weight else name
        for name, weight in zip(table["candidate"], weights, strict=True)
    ]
    ax.set_yticks(place, names, fontsize="small")
    ax.set(xlim=(low, high), ylim=(len(place) - 0.5, -0.5))
    return ax


def rank_curve(choice: RankChoice, *, ax: Axes | None = None) -> Axes:
    """The held-out loss at each rank with a standard error, or a parallel analysis' eigenvalues."""
    table = tables.rank_table(choice)
    if choice.method == "parallel":
        ax, shown = new_axes(ax, xlabel="component", ylabel="eigenvalue"), table["eigenvalue"]
        ax.plot(table["rank"], shown, ".-", label="data")
        ax.plot(table["rank"], table["threshold"], "--", label="permuted, 95th percentile")
    else:
        ax, shown = new_axes(ax, xlabel="rank", ylabel="held-out loss per cell"), table["loss"]
        ax.errorbar(table["rank"], shown, table["se"], fmt=".-")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    _mark_chosen(ax, table["rank"][table["chosen"]], shown[table["chosen"]])
    ax.legend()
    return ax


def risk_curve(
    risk: Risk | SimulatedRisk, simulated: SimulatedRisk | None = None, *, ax: Axes | None = None
) -> Axes:
    """Excess risk along the path: theory as a line, simulation with two standard errors."""
    ax = new_axes(ax, xlabel="α", ylabel="excess risk")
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


def gains(*comparisons: Any, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """A forest plot of gains over PCA. Comparisons are given as to ``frames.gain_table``."""
    table = tables.gain_table(comparisons, level)
    methods, reference = np.array(table["method"]), np.isnan(table["p_value"])
    cell, names = np.cumsum(reference) - 1, list(dict.fromkeys(methods[~reference]))
    several = cell[-1] > 0
    height = (
        1.5 + (0.09 * len(names) + 0.15) * (cell[-1] + 1) if several else 1.5 + 0.3 * len(names)
    )
    ax = new_axes(ax, (7, height), xlabel=f"gain over PCA (%), with {100 * level:g}% intervals")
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
        legend_beside(ax, marks, names)
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return ax
