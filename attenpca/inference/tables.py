"""Results as named columns of plain values. Polars, R and the reports only wrap these."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..results.fit import Fit, check_fit
from ..runtime.arrays import Array, Names
from ..runtime.errors import InputError
from ..theory.monte_carlo import SimulatedRisk
from ..theory.risk import Risk
from .compare import Comparison
from .intervals import Interval
from .rank import RankChoice

Columns = dict[str, Any]
Result = TypeVar("Result")


def checked(result: Any, kind: type[Result], source: str) -> Result:
    if not isinstance(result, kind):
        raise InputError(f"Expected the result of {source}; got {type(result).__name__}.")
    return result


def component_names(rank: int) -> list[str]:
    return [f"PC{index + 1}" for index in range(rank)]


def _by_component(key: str, names: Names, matrix: Array) -> Columns:
    labels = np.arange(len(matrix)) if names is None else list(names)
    return {key: labels} | dict(zip(component_names(matrix.shape[1]), matrix.T, strict=True))


def loadings_table(fit: Fit) -> Columns:
    return _by_component("column", check_fit(fit).columns, fit.loadings)


def scores_table(fit: Fit) -> Columns:
    return _by_component("row", check_fit(fit).rows, fit.scores)


def variance_table(fit: Fit) -> Columns:
    return {
        "component": component_names(check_fit(fit).rank),
        "variance": fit.variances,
        "share": fit.variance_shares,
        "cumulative_share": np.cumsum(fit.variance_shares),
    }


def path_table(fit: Fit) -> Columns:
    path = check_fit(fit).path
    if path is None:
        raise InputError("This fit searched nothing, so it has no path: alpha was fixed or idle.")
    if path.mask_rate is not None:
        chosen = path.mask_rate == fit.mask_rate
        return {"mask_rate": path.mask_rate, "loss": path.loss, "chosen": chosen}
    chosen, windows = path.alpha == fit.alpha, {}
    if path.window is not None:
        chosen &= np.isnan(path.window) if fit.window is None else path.window == fit.window
        windows = {"window": path.window}
    return {"alpha": path.alpha, **windows, "loss": path.loss, "chosen": chosen}


def rank_table(choice: RankChoice) -> Columns:
    ranks = checked(choice, RankChoice, "choose_rank").ranks
    return {"rank": ranks, "loss": choice.loss, "se": choice.se, "chosen": ranks == choice.rank}


def risk_table(risk: Risk | SimulatedRisk) -> Columns:
    names: Sequence[str] = ("alpha", "excess_risk", "se", "difference_se")
    if not isinstance(risk, SimulatedRisk):
        checked(risk, Risk, "theoretical_risk or simulate.risk")
        names = ("alpha", "population_cost", "sampling_coefficient", "excess_risk")
        names += ("target_preserved", "block_gap", "reliable")
    return {name: getattr(risk, name) for name in names}


def interval_table(interval: Interval) -> Columns:
    rank = len(checked(interval, Interval, "confint").identified)
    values = {
        name: np.ravel(getattr(interval, name), "F") for name in ("estimate", "lower", "upper")
    }
    count, keys = len(values["estimate"]), {}
    if interval.what != "angle":
        each = count // rank
        keys["component"] = np.repeat(component_names(rank), each).tolist()
        if interval.what == "loadings":
            named = interval.columns
            keys["column"] = np.tile(np.arange(each), rank) if named is None else list(named) * rank
        values["identified"] = np.repeat(interval.identified, each)
    method = interval.method + ", simultaneous" * interval.simultaneous
    how = {"level": np.full(count, interval.level), "method": [method] * count}
    return {"what": [interval.what] * count, **keys, **values, **how}


def gain_table(comparisons: Any, level: float = 0.95) -> Columns:
    """A row for each comparison and method. The reference has no win rate and no p-value."""
    rows = []
    for data, result in _labelled(comparisons, None):
        for index, method in enumerate(result.methods):
            gain, alpha = result.gain(method, level=level), result.alpha[index]
            better = result.loss[index] < result.loss[0] * (1 - 1e-12)
            rows.append({
                "data": data or "",
                "method": method,
                "rank": result.rank,
                "n_fit": result.n_fit,
                "repeats": len(alpha),
                "gain": gain.estimate,
                "lower": gain.lower,
                "upper": gain.upper,
                "win_rate": better.mean() if index else np.nan,
                "mean_alpha": alpha.mean(),
                "alpha_above_half": np.nan if np.isnan(alpha).any() else (alpha > 0.5).mean(),
                "p_value": gain.p_value if index else np.nan,
            })  # fmt: skip
    if not rows:
        raise InputError("There is no comparison to tabulate.")
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    if not any(columns["data"]):
        del columns["data"]
    return {name: v if name in ("data", "method") else np.array(v) for name, v in columns.items()}


def wide_gain_table(comparisons: Any, level: float = 0.95) -> Columns:
    """As a paper prints it: a row for each comparison, and "gain [lower, upper]" by method."""
    results = _labelled(comparisons, None)
    columns: Columns = (
        {"data": [data or "" for data, _ in results]} if any(d for d, _ in results) else {}
    )
    for name in ("rank", "n_fit"):
        columns[name] = np.array([getattr(result, name) for _, result in results])
    for method in dict.fromkeys(name for _, result in results for name in result.methods[1:]):
        gains = [r.gain(method, level=level) if method in r.methods else None for _, r in results]
        cells = [
            "" if g is None else f"{g.estimate:.2f} [{g.lower:.2f}, {g.upper:.2f}]" for g in gains
        ]
        columns[f"{method} (gain)" if method in ("data", "rank", "n_fit") else method] = cells
    return columns


def _labelled(given: Any, label: str | None) -> list[tuple[str | None, Comparison]]:
    """Comparisons, alone, in lists or in a mapping from the names of their data."""
    if isinstance(given, Mapping):
        return [pair for name, item in given.items() for pair in _labelled(item, str(name))]
    if isinstance(given, list | tuple):
        return [pair for item in given for pair in _labelled(item, label)]
    return [(label, checked(given, Comparison, "compare"))]
