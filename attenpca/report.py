"""Summaries of results as text, HTML and LaTeX."""

import html
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from statsmodels.iolib.table import SimpleTable

from .frames import gain_table
from .inference import tables
from .inference.bootstrap import Bootstrap
from .inference.gain import Gain
from .inference.intervals import TARGETS, Interval, confint
from .inference.rank import RankChoice
from .results.fit import Fit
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


def _latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


@dataclass(frozen=True, repr=False)
class Summary:
    """A title, captioned tables and notes. The LaTeX needs the booktabs package."""

    title: str
    tables: dict[str, tables.Columns]
    notes: tuple[str, ...] = ()

    def as_text(self) -> str:
        return self._render(str, "{}", lambda table: table.as_text())

    def as_html(self) -> str:
        return self._render(html.escape, "<p>{}</p>", lambda table: table.as_html())

    def as_latex(self) -> str:
        return self._render(_latex, "{}\n", lambda t: t.as_latex_tabular(replacements={}) + "\n")

    def _render(self, escape: Callable[[str], str], line: str, write: Callable[[Any], str]) -> str:
        parts = [line.format(escape(self.title))]
        for caption, columns in self.tables.items():
            lines = zip(*columns.values(), strict=True)
            cells = [[escape(_cell(value)) for value in values] for values in lines]
            table = SimpleTable(cells, [escape(_cell(name)) for name in columns])
            parts += [line.format(escape(caption)), write(table)]
        return "\n".join(parts + [line.format(escape(note)) for note in self.notes])

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.4g}"
    return "" if value is None else " ".join(str(value).splitlines())


def summary(result: Any, *, level: float = 0.95) -> Summary:
    """Summarise a fit, bootstrap, interval, rank choice, risk, gain, or one or more comparisons.

    ``level`` is for the intervals of a bootstrap or a comparison.
    """
    if isinstance(result, Fit):
        variances = tables.variance_table(result)
        for name in ("share", "cumulative_share"):
            variances[name] = [f"{share:.1%}" for share in variances[name]]
        parts = {"Variances": variances, "Loadings": tables.loadings_table(result)}
        return Summary(_title(result, 2), parts, result.notes)
    if isinstance(result, Bootstrap):
        intervals = [confint(result, what, level=level) for what in TARGETS]
        parts = {_title(interval).split(":")[0]: _bounds(interval) for interval in intervals}
        return Summary(_title(result), parts, intervals[0].notes)
    if isinstance(result, Interval):
        return Summary(_title(result).split(":")[0], {"Intervals": _bounds(result)}, result.notes)
    if isinstance(result, RankChoice):
        return Summary(_title(result), {"Held-out loss": tables.rank_table(result)})
    if isinstance(result, Risk):
        return Summary(_title(result, 2), {"Risk": tables.risk_table(result)}, result.notes)
    if isinstance(result, SimulatedRisk):
        title = f"attenpca simulated risk: rank {result.rank}, n = {result.n}"
        return Summary(title, {f"{result.repeats} samples": tables.risk_table(result)})
    if isinstance(result, Gain):
        return Summary("attenpca gain", {"Percent": {k: [v] for k, v in asdict(result).items()}})
    gains = gain_table(result, level=level).to_dict(as_series=False)
    return Summary(
        "attenpca comparison", {f"Gain over PCA (%), with {100 * level:g}% intervals": gains}
    )


def _title(result: Any, lines: int = 1) -> str:
    return "; ".join(line.strip() for line in repr(result).splitlines()[:lines])


def _bounds(interval: Interval) -> tables.Columns:
    columns = tables.interval_table(interval)
    return {
        name: values for name, values in columns.items() if name not in ("what", "level", "method")
    }
