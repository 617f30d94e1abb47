"""What the plots share: axes, legends, and labels that stay readable."""

import re
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from ..runtime.arrays import Array

LABEL_WIDTH = 28


def new_axes(ax: Axes | None, size: tuple[float, float] = (6, 4), **labels: Any) -> Axes:
    ax = ax or plt.subplots(figsize=size, layout="constrained")[1]
    ax.set(**labels)
    return ax


def legend_beside(ax: Axes, *entries: Any) -> None:
    for text in ax.legend(
        *entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    ).get_texts():
        text.set_parse_math(False)


def wrapped(name: Any) -> str:
    """Names that are numbers, such as wavelengths, lose their idle digits."""
    text = str(name)
    return f"{float(text):.6g}" if re.fullmatch(r"-?\d+\.\d{7,}", text) else fill(text, LABEL_WIDTH)


def label_points(ax: Axes, points: Array, names: Sequence[Any], color: str) -> None:
    """Each label moves up or down, in turn, to the nearest place where it covers no earlier one."""
    figure: Any = ax.figure
    figure.draw_without_rendering()
    frame = ax.get_window_extent()
    taken: list[Any] = []
    for point, name in zip(points, names, strict=True):
        label = ax.annotate(
            wrapped(name),
            tuple(point),
            (0, 0),
            textcoords="offset pixels",
            ha="center",
            va="center",
            color=color,
            fontsize="small",
            parse_math=False,
            annotation_clip=False,
            bbox={"boxstyle": "square,pad=0.1", "color": "white", "alpha": 0.75, "lw": 0},
        )
        label.set_in_layout(False)
        box = label.get_window_extent().padded(2)
        sideways = max(frame.x0 - box.x0, 0) + min(frame.x1 - box.x1, 0)
        outward = 1 if point[1] >= np.mean(ax.get_ylim()) else -1
        shifts = [
            outward * side * (box.height / 2 + step)
            for step in range(3, int(frame.height), 3)
            for side in (1, -1)
        ]
        moved = [box.translated(sideways, shift) for shift in shifts]
        free = (
            i
            for i, new in enumerate(moved)
            if frame.y0 <= new.y0 and new.y1 <= frame.y1 and not new.count_overlaps(taken)
        )
        best = next(free, 0)
        taken.append(moved[best])
        label.set_anncoords("offset points")
        label.set_position(tuple(np.array([sideways, shifts[best]]) * 72 / figure.dpi))
        if abs(shifts[best]) > box.height:
            leader = {"arrowstyle": "-", "color": color, "lw": 0.4, "shrinkA": 0, "shrinkB": 0}
            ax.annotate(
                "",
                tuple(point),
                label.get_position(),
                textcoords="offset points",
                arrowprops=leader,
                zorder=2,
            )
