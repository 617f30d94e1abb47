"""What a summary of components holds, in one screen: variances, loadings and notes."""

from dataclasses import replace
from typing import Any

from ..results.fit import Fit
from ..results.rotation import Rotation
from ..runtime.errors import silenced
from . import tables
from .bootstrap import Bootstrap
from .intervals import Interval, confint
from .report_table import loadings_by_component, read_loadings, with_bounds

# Without ``top``, a table of more columns than this shows only each component's largest.
SCREEN_ROWS = 25


def summary_tables(result: Any, level: float, top: int | None, digits: int) -> dict[str, Any]:
    source = result.subject if isinstance(result, Bootstrap) else result
    p, rank = (result.estimate if isinstance(result, Interval) else source.loadings).shape
    pointwise = isinstance(result, Interval) and not result.simultaneous
    cut = top is None and p > SCREEN_ROWS
    top = max(SCREEN_ROWS // rank, 1) if cut and not pointwise else top
    with silenced():
        found = read_loadings(result, top, level)
        parts = (
            {}
            if isinstance(result, Interval)
            else {"Variances": tables.variance_report(result, level)}
        )
    notes = found.notes
    if isinstance(result, Fit) and result.path is not None and result.path.blended:
        notes += (f"Blended: {'; '.join(result.path.blended)}.",)
    if cut and pointwise:
        # Picking by size would need other intervals, so the first columns stand for the rest.
        found = replace(found, layers=found.layers[:, :SCREEN_ROWS])
    table = parts[found.caption] = loadings_by_component(found, top, digits)
    if isinstance(source, Rotation) and source.method in ("promax", "oblimin"):
        correlations = [with_bounds(line[None], digits) for line in source.correlation]
        parts["Correlations"] = {
            "component": found.components,
            **dict(zip(found.components, correlations, strict=True)),
        }
    if isinstance(result, Bootstrap):
        bound = confint(result, "angle", level=level).upper
        notes = notes or (
            f"The subspace is within sin theta {bound:.3g} of the population's "
            f"({100 * level:g}% bound).",
        )
    if len(table["column"]) < p:
        notes += (f"{len(table['column'])} of {p} columns are shown; top={p} gives all.",)
    if isinstance(result, Interval):
        return {"title": result.title, "tables": parts, "notes": notes}
    return {"title": title_of(result, 1 + isinstance(result, Fit)), "tables": parts, "notes": notes}


def title_of(result: Any, lines: int = 1) -> str:
    return "; ".join(line.strip() for line in repr(result).splitlines()[:lines])
