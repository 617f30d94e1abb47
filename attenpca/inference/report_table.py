"""The table of a paper: columns by components, with "estimate [lower, upper]" in each cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.options import check_count, check_indices
from ..estimators.predict import blanked
from ..results.fit import Fit
from ..results.rotation import Rotation, component_names, fit_of, names_of
from ..runtime.arrays import Array, Names
from ..runtime.errors import InputError
from .bootstrap import Bootstrap
from .intervals import Interval, confint


@dataclass(frozen=True)
class Loadings:
    """``layers`` has the loadings alone, or between their bounds: (1 or 3, p, k)."""

    layers: Array
    components: list[str]
    identified: Array
    columns: Names
    column_kind: str
    layout: tuple[int, ...] | None
    caption: str
    notes: tuple[str, ...]

    @property
    def estimate(self) -> Array:
        return self.layers[len(self.layers) // 2]

    @property
    def positions(self) -> Array | None:
        """The columns' names, if they are numbers in order, such as wavelengths."""
        try:
            numbers = np.array(self.columns or "", dtype=float)
        except ValueError:
            return None
        steps = np.diff(numbers)
        return numbers if (steps > 0).all() or (steps < 0).all() else None

    @property
    def titles(self) -> list[str]:
        pairs = zip(self.components, self.identified, strict=True)
        return [name if known else f"{name} (not identified)" for name, known in pairs]

    def largest(self, component: int, top: int | None) -> Array:
        sizes = np.abs(self.estimate[:, component])
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes == sizes)][:top]


def read_loadings(result: Any, top: Any = None, level: float = 0.95) -> Loadings:
    """Of a fit, a rotation, a bootstrap or an interval, when the ``top`` largest will be shown.

    Loadings that are picked by their size get simultaneous intervals.
    """
    top = None if top is None else check_count(top, "top")
    if isinstance(result, Bootstrap):
        picked = top is not None and top < len(result.fit.loadings)
        result = confint(result, level=level, simultaneous=picked)
    if not isinstance(result, Interval):
        if not isinstance(result, Fit | Rotation):
            raise InputError(
                "Expected a fit, a rotation, a bootstrap or an interval; "
                f"got {type(result).__name__}."
            )
        fit = fit_of(result)
        layers = blanked(fit, result.loadings.T.copy()).T[None]
        known = np.ones(fit.rank, dtype=bool)
        return Loadings(
            layers,
            names_of(result),
            known,
            fit.columns,
            fit.kinds[1],
            fit.settings.get("layout"),
            "Loadings",
            getattr(result, "notes", ()),
        )
    if result.what != "loadings":
        raise InputError(f"Expected intervals for loadings; got those for {result.what}.")
    if top is not None and top < len(result.lower) and not result.simultaneous:
        raise InputError(
            "Loadings that are picked by their size need simultaneous intervals. Pass the "
            "bootstrap itself, or intervals made with simultaneous=True."
        )
    kind = "simultaneous intervals" if result.simultaneous else "intervals"
    return Loadings(
        np.array([result.lower, result.estimate, result.upper]),
        component_names(len(result.identified), result.rotation),
        result.identified,
        result.columns,
        result.column_kind,
        result.layout,
        f"Loadings, with {100 * result.level:g}% {kind}",
        result.notes,
    )


def report_table(
    result: Any, top: Any = None, level: float = 0.95, digits: int = 2
) -> dict[str, Any]:
    return loadings_by_component(read_loadings(result, top, level), top, digits)


def loadings_by_component(found: Loadings, top: Any, digits: int) -> dict[str, Any]:
    """Each column goes with the component that it loads on most, and there by its size."""
    digits, sizes = check_count(digits, "digits", 0, 15), np.abs(found.estimate)
    top = None if top is None else int(top)
    shown = np.unique([found.largest(index, top) for index in range(len(found.components))])
    shown = shown[np.lexsort((-sizes[shown].max(axis=1), sizes[shown].argmax(axis=1)))]
    table: dict[str, Any] = {
        "column": shown if found.columns is None else [found.columns[j] for j in shown]
    }
    for index, name in enumerate(found.titles):
        table[name] = with_bounds(found.layers[:, shown, index], digits)
    return table


def with_bounds(layers: Array, digits: int) -> list[str]:
    texts = [[f"{value:z.{digits}f}" for value in layer] for layer in layers]
    if len(texts) == 1:
        return texts[0]
    return [f"{estimate} [{lower}, {upper}]" for lower, estimate, upper in zip(*texts, strict=True)]


def loadings_to_draw(
    result: Any, component: Any, top: Any = None, level: float = 0.95
) -> dict[str, Any]:
    """For R's plots: one component's layers, with the columns to show; both count from 1."""
    found = read_loadings(result, top, level)
    (index,) = check_indices(component, "component", len(found.components), 1)
    shown = np.arange(len(found.estimate)) if top is None else found.largest(index, int(top))
    return {
        "values": found.layers[:, shown, index].T,
        "shown": shown + 1,
        "columns": found.columns,
        "positions": found.positions,
        "layout": found.layout,
        "title": found.titles[index],
        "caption": found.caption,
    }
