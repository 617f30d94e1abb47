"""Summaries of results as text, HTML, Markdown and LaTeX."""

import html
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .frames import gain_table
from .inference import tables
from .inference.bootstrap import Bootstrap
from .inference.gain import Gain
from .inference.intervals import Interval
from .inference.outliers import Outliers
from .inference.rank import RankChoice
from .inference.summary import summary_tables, title_of
from .results.fit import Fit
from .results.rotation import Rotation
from .runtime.errors import InputError
from .theory.monte_carlo import SimulatedRisk
from .theory.risk import Risk

__all__ = ["Summary", "summary"]

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's closing \\, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_MARKDOWN = {character: "\\" + character for character in "\\`*_[]|#$~"} | {
    "<": "&lt;",
    ">": "&gt;",
    "&": "&amp;",
}
Lines = list[list[str]]


@dataclass(frozen=True, repr=False)
class Summary:
    """A title, captioned tables and notes. The LaTeX needs the booktabs package."""

    title: str
    tables: dict[str, tables.Columns]
    notes: tuple[str, ...] = ()

    def as_text(self) -> str:
        return self._render(str, "{}", _text)

    def as_html(self) -> str:
        return self._render(html.escape, "<p>{}</p>", _html)

    def as_markdown(self) -> str:
        return self._render(_escaping(_MARKDOWN), "{}\n", _markdown)

    def as_latex(self) -> str:
        return self._render(_escaping(_LATEX), "{}\n", _latex)

    def _render(
        self, escape: Callable[[str], str], line: str, write: Callable[[Lines], str]
    ) -> str:
        parts = [line.format(escape(self.title))]
        for caption, columns in self.tables.items():
            lines = [list(columns), *zip(*columns.values(), strict=True)]
            cells = [[escape(_cell(value)) for value in values] for values in lines]
            parts += [line.format(escape(caption)), write(cells)]
        return "\n".join(parts + [line.format(escape(note)) for note in self.notes])

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


def _escaping(table: dict[str, str]) -> Callable[[str], str]:
    return lambda text: text.translate(str.maketrans(table))


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.4g}"
    return "" if value is None else " ".join(str(value).splitlines())


def _padded(lines: Lines) -> Lines:
    """Names to the left, and numbers to the right."""
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    return [[line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines]


def _text(lines: Lines) -> str:
    return "\n".join("  " + "  ".join(line) for line in _padded(lines))


def _html(lines: Lines) -> str:
    def row(line: list[str], tag: str) -> str:
        sides = ["left", *["right"] * (len(line) - 1)]
        cells = (
            f'<{tag} style="text-align: {side}">{cell}</{tag}>'
            for cell, side in zip(line, sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    return "\n".join(
        ["<table>", row(lines[0], "th"), *(row(line, "td") for line in lines[1:]), "</table>"]
    )


def _markdown(lines: Lines) -> str:
    head, *body = _padded(lines)
    rule = [":" + "-" * (len(head[0]) - 1), *("-" * (len(cell) - 1) + ":" for cell in head[1:])]
    return "".join(f"| {' | '.join(line)} |\n" for line in (head, rule, *body))


def _with_aligned_bounds(column: tuple[str, ...]) -> tuple[str, ...]:
    """Each bound is padded by what it lacks of its column's widest: a minus sign, and digits."""
    number = r"(-?\d+\.?\d*)"
    found = [re.fullmatch(rf"{number} {{\[}}{number}, {number}{{\]}}", cell) for cell in column]
    if not all(found):
        return tuple(re.sub(r"^-(?=[\d.]+$)", "--", cell) for cell in column)
    estimates, *bounds = zip(*(match.groups() for match in found if match), strict=True)

    def padded(bound: str, others: tuple[str, ...]) -> str:
        lacks = "-" * (bound[0] != "-" and any(other[0] == "-" for other in others))
        lacks += "0" * (max(len(other.strip("-")) for other in others) - len(bound.strip("-")))
        return (rf"\phantom{{{lacks}}}" if lacks else "") + bound

    lower, upper = ([padded(bound, side) for bound in side] for side in bounds)
    return tuple(
        cell.replace("-", "--") for cell in map("{} [{}, {}]".format, estimates, lower, upper)
    )


def _latex(lines: Lines) -> str:
    columns = list(zip(*lines[1:], strict=True))
    columns[1:] = map(_with_aligned_bounds, columns[1:])
    cells = [lines[0], *map(list, zip(*columns, strict=True))]
    head, *body = (" & ".join(line) + r" \\" for line in _padded(cells))
    start = r"\begin{tabular}{l" + "r" * (len(lines[0]) - 1) + "}"
    return "\n".join(
        [start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    )


def summary(
    result: Any, *, level: float = 0.95, top: int | None = None, digits: int = 2
) -> Summary:
    """Summarise any result, or several comparisons.

    Loadings are sorted by component. ``top`` keeps each component's largest, with simultaneous
    intervals; by default all are kept if they fit on a screen. ``level`` is for the intervals of a
    bootstrap or a comparison.
    """
    if isinstance(result, Fit | Rotation | Bootstrap) or getattr(result, "what", "") == "loadings":
        return Summary(**summary_tables(result, level, top, digits))
    if top is not None:
        raise InputError("top goes with results that have loadings.")
    if isinstance(result, Interval):
        bounds = tables.interval_table(result)
        bounds = {name: v for name, v in bounds.items() if name not in ("what", "level", "method")}
        return Summary(result.title, {"Intervals": bounds}, result.notes)
    if isinstance(result, RankChoice):
        return Summary(title_of(result), {"By rank": tables.rank_table(result)})
    if isinstance(result, Outliers):
        table = tables.outlier_table(result)
        flagged = {name: np.asarray(values)[result.flagged] for name, values in table.items()}
        del flagged["flagged"]
        return Summary(title_of(result, 2), {"Flagged rows": flagged})
    if isinstance(result, Risk):
        return Summary(title_of(result, 2), {"Risk": tables.risk_table(result)}, result.notes)
    if isinstance(result, SimulatedRisk):
        title = f"attenpca simulated risk: rank {result.rank}, n = {result.n}"
        return Summary(title, {f"{result.repeats} samples": tables.risk_table(result)})
    if isinstance(result, Gain):
        return Summary("attenpca gain", {"Percent": {k: [v] for k, v in asdict(result).items()}})
    gains = gain_table(result, level=level).to_dict(as_series=False)
    return Summary(
        "attenpca comparison", {f"Gain over PCA (%), with {100 * level:g}% intervals": gains}
    )
