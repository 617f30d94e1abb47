"""Replicates of a rotation: each is rotated afresh, and then matched in order and sign."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..estimators.rotate import rotated
from ..results.record import Record
from ..results.rotation import Rotation
from ..runtime.arrays import Array
from .alignment import matching
from .replicates import Components

ROTATED_TARGETS = ("loadings", "variances", "variance_shares", "communalities", "correlation")
# A component is identified if 95% of its replicates are at least this congruent with it.
CONGRUENT = 0.7


@dataclass(frozen=True, eq=False)
class RotatedReplicates(Record):
    """For each target: its value for PCA of the data, and its replicates' mean and spread.

    Variances and shares are on the log scale, and ``correlation`` on Fisher's.
    """

    rotation: Rotation
    estimates: dict[str, Array]
    means: dict[str, Array]
    spreads: dict[str, Array]
    identified: Array


def rotated_values(components: Components, rotation: Rotation) -> dict[str, Array]:
    turned = rotated(components.loadings, components.variances, rotation.method)
    target = _directions(rotation.loadings[None])[0]
    turned = turned.arranged(*matching(_directions(turned.loadings), target))
    logs = np.log(np.maximum(turned.variances, 1e-320))
    return {
        "loadings": turned.loadings,
        "variances": logs,
        "variance_shares": logs - np.log(components.column_variances.sum(axis=1, keepdims=True)),
        "communalities": turned.communalities,
        "correlation": np.arctanh(turned.correlation.clip(-1 + 1e-12, 1 - 1e-12)),
        "congruence": (_directions(turned.loadings) * target).sum(axis=2),
    }


def _directions(loadings: Array) -> Array:
    return loadings.mT / (np.linalg.norm(loadings, axis=1)[..., None] + 1e-300)


def rotated_sums(
    components: Components, rotation: Rotation, about: dict[str, Array]
) -> dict[str, Array]:
    """Sums and squares about the estimates, so that the replicates need not be kept."""
    values = rotated_values(components, rotation)
    deviations = {
        name: (values[name] - about[name]) / _unit(rotation, name) for name in ROTATED_TARGETS
    }
    sums = {name: np.array([d.sum(axis=0), (d**2).sum(axis=0)]) for name, d in deviations.items()}
    return sums | {"congruence": values["congruence"]}


def _unit(rotation: Rotation, name: str) -> float:
    """Keeps the squares of communalities in range."""
    return rotation.fit.total_variance if name == "communalities" else 1.0


def joined_rotations(
    parts: list[dict[str, Array]], rotation: Rotation, about: dict[str, Array]
) -> RotatedReplicates:
    congruence = np.vstack([part["congruence"] for part in parts])
    count, means, spreads = len(congruence), {}, {}
    for name in ROTATED_TARGETS:
        (sums, squares), unit = (
            np.sum([part[name] for part in parts], axis=0),
            _unit(rotation, name),
        )
        means[name] = about[name][0] + unit * sums / count
        spreads[name] = unit * np.sqrt(np.maximum(squares - sums**2 / count, 0) / (count - 1))
    estimates = {name: about[name][0] for name in ROTATED_TARGETS}
    identified = np.quantile(congruence, 0.05, axis=0) >= CONGRUENT
    return RotatedReplicates(rotation, estimates, means, spreads, identified)


def rotated_bounds(
    replicates: RotatedReplicates, what: str, t: Any, least: Array
) -> tuple[Array, Array]:
    """The estimate ± t spreads, stretched to allow for the replicates' bias.

    ``least`` is a floor on the spread of the unrotated, unit-length loadings.
    """
    fit = replicates.rotation.fit
    estimate, mean, spread = (
        np.atleast_1d(part[what])
        for part in (replicates.estimates, replicates.means, replicates.spreads)
    )
    if what == "loadings":
        floor = (np.broadcast_to(least, spread.shape) * np.sqrt(fit.variances)).max(
            axis=1, keepdims=True
        )
        spread = np.maximum(spread, floor)
    centers = np.array([estimate, 2 * estimate - mean])
    bounds = np.array([centers.min(axis=0) - t * spread, centers.max(axis=0) + t * spread])
    most = 1.0 if fit.settings["scale"] is True else np.inf
    if what == "loadings":
        bounds = (
            bounds.clip(-most, most)
            if replicates.rotation.method in ("varimax", "none")
            else bounds
        )
    elif what == "communalities":
        bounds = bounds.clip(0, most)
    elif what == "correlation":
        bounds = np.tanh(bounds)
    else:
        bounds = np.exp(bounds.clip(max=0 if what == "variance_shares" else 709))
    return bounds[0], bounds[1]
