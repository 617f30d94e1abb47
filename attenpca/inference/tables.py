"""Results as named columns of plain values. Polars, R and the reports only wrap these."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..data.options import check_count, check_flag, check_level
from ..results.fit import Fit, check_fit
from ..results.rotation import Rotation, component_names, fit_of, names_of
from ..runtime.arrays import Array, Names
from ..runtime.errors import InputError
from ..theory.monte_carlo import SimulatedRisk
from ..theory.risk import Risk
from .bootstrap import Bootstrap
from .compare import Comparison
from .intervals import Interval, confint
from .outliers import Outliers
from .rank import RankChoice
from .report_table import with_bounds

Columns = dict[str, Any]
Result = TypeVar("Result")


def checked(result: Any, kind: type[Result], source: str) -> Result:
    if not isinstance(result, kind):
        raise InputError(f"Expected the result of {source}; got {type(result).__name__}.")
    return result


def _labels(names: Names, count: int) -> Any:
    return np.arange(count) if names is None else list(names)


def loadings_table(fit: Fit | Rotation, correlations: bool = False) -> Columns:
    source, values = fit_of(fit), fit.loadings
    if check_flag(correlations, "correlations"):
        values = source.correlations
        values = (
            values * np.sqrt(source.variances) @ fit.to_scores
            if isinstance(fit, Rotation)
            else values
        )
    table = {
        "column": _labels(source.columns, len(values)),
        **dict(zip(names_of(fit), values.T, strict=True)),
    }
    return table | {"communality": fit.communalities} if isinstance(fit, Rotation) else table


def scores_table(fit: Fit | Rotation) -> Columns:
    labels = _labels(fit_of(fit).rows, len(fit.scores))
    return {"row": labels, **dict(zip(names_of(fit), fit.scores.T, strict=True))}


def variance_table(fit: Fit | Rotation) -> Columns:
    return {
        "component": names_of(fit),
        "variance": fit.variances,
        "share": fit.variance_shares,
        "cumulative_share": np.cumsum(fit.variance_shares),
    }


def variance_report(result: Fit | Rotation | Bootstrap, level: float = 0.95) -> Columns:
    """As text, with intervals if the result is a bootstrap."""
    table = variance_table(result.subject if isinstance(result, Bootstrap) else result)
    variances, shares = table["variance"][None], table["share"][None]
    if isinstance(result, Bootstrap):
        intervals = (
            confint(result, what, level=level) for what in ("variances", "variance_shares")
        )
        variances, shares = (
            np.array([each.lower, each.estimate, each.upper]) for each in intervals
        )
    largest = table["variance"].max()
    style = f".{int(np.clip(3 - np.log10(largest + 1e-300) // 1, 0, 9))}f"
    plain = 1e-4 < largest < 1e9 and table["variance"].min() > 0.01 * largest
    cells = [[format(value, style if plain else ".4g") for value in layer] for layer in variances]
    return {
        "component": table["component"],
        "variance": cells[0] if len(cells) == 1 else list(map("{1} [{0}, {2}]".format, *cells)),
        "share (%)": with_bounds(100 * shares, 1),
        "cumulative (%)": with_bounds(100 * table["cumulative_share"][None], 1),
    }


def scree_table(
    result: Fit | Rotation | Bootstrap, count: Any = None, level: float = 0.95
) -> Columns:
    """By default five components past the fitted ones, and ten at least, where they are known."""
    source = result.subject if isinstance(result, Bootstrap) else result
    fit = fit_of(source)
    further = fit.further_variances
    if further is None:
        further = np.array([result.next_variance] if isinstance(result, Bootstrap) else [])
    shares = np.append(
        source.variance_shares, further[further > 1e-12 * fit.variances[-1]] / fit.total_variance
    )
    bounds = np.full((2, len(shares)), np.nan)
    if isinstance(result, Bootstrap):
        interval = confint(result, "variance_shares", level=level)
        bounds[:, : fit.rank] = interval.lower, interval.upper
    place = np.arange(len(shares))[
        : max(fit.rank + 5, 10) if count is None else check_count(count, "count")
    ]
    lower, upper = bounds[:, place]
    return {
        "component": place + 1,
        "share": shares[place],
        "lower": lower,
        "upper": upper,
        "fitted": place < fit.rank,
    }


def outlier_table(found: Outliers) -> Columns:
    return {
        "row": _labels(checked(found, Outliers, "outliers").rows, len(found.flagged)),
        "score_distance": found.score_distance,
        "orthogonal_distance": found.orthogonal_distance,
        "flagged": found.flagged,
    }


def ellipse_table(points: Array, level: float) -> Columns:
    """The outline that holds this share of a Gaussian with the points' mean and covariance."""
    values, vectors = np.linalg.eigh(np.cov(points.T))
    angles, radii = (
        np.linspace(0, 2 * np.pi, 100),
        np.sqrt(-2 * np.log1p(-check_level(level)) * values.clip(0)),
    )
    x, y = points.mean(axis=0)[:, None] + (vectors * radii) @ np.array(
        [np.cos(angles), np.sin(angles)]
    )
    return {"x": x, "y": y}


def loss_limits(losses: Array) -> Array:
    """For a plot, so that a few bad candidates do not flatten the differences among the rest."""
    if np.isnan(losses).any():
        raise InputError("This fit held a blend, so it has no held-out losses to draw.")
    lowest = losses.min()
    usual = max(np.quantile(losses, 0.6), losses[0]) - lowest
    reach = min(3 * usual or np.inf, losses.max() - lowest) or 1e-3 * abs(lowest) or 1.0
    return lowest + reach * np.array([-0.08, 1.05])


def path_table(fit: Fit) -> Columns:
    path = check_fit(fit).path
    if path is None:
        raise InputError("This fit searched nothing, so it has no path: alpha was fixed or idle.")
    if path.mask_rate is not None:
        chosen = path.mask_rate == fit.mask_rate
        return {"mask_rate": path.mask_rate, "loss": path.loss, "chosen": chosen}
    if path.weight is not None:
        steps = {"candidate": list(path.labels or ()), "alpha": path.alpha, "window": path.window}
        chosen = np.arange(len(path.loss)) == path.weight.argmax()
        return steps | {"loss": path.loss, "weight": path.weight, "chosen": chosen}
    chosen, windows = path.alpha == fit.alpha, {}
    if path.window is not None:
        chosen &= np.isnan(path.window) if fit.window is None else path.window == fit.window
        windows = {"window": path.window}
    return {"alpha": path.alpha, **windows, "loss": path.loss, "chosen": chosen}


def rank_table(choice: RankChoice) -> Columns:
    ranks = checked(choice, RankChoice, "choose_rank").ranks
    if choice.method == "parallel":
        curves = {"eigenvalue": choice.eigenvalues, "threshold": choice.thresholds}
        return {"rank": ranks, **curves, "chosen": ranks == choice.rank}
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
    names = component_names(rank, interval.rotation)
    each = count if interval.what == "communalities" else count // rank
    if interval.what not in ("angle", "communalities"):
        keys["component"] = np.repeat(names, each).tolist()
        values["identified"] = np.repeat(interval.identified, each)
    if interval.what in ("loadings", "communalities"):
        named, copies = interval.columns, count // each
        keys["column"] = np.tile(np.arange(each), copies) if named is None else list(named) * copies
    if interval.what == "correlation":
        keys["other"] = names * rank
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
