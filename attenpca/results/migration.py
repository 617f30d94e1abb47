"""Opening what earlier releases stored, by pickle or by R's saveRDS."""

import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from ..runtime.errors import InputError

FORMAT_VERSION = 2
# Pickles of format 1 name the files that then held each class.
FORMER_MODULES = {
    "foundations": (),
    "foundations.fit": ("CellModel", "Fit", "History", "SearchPath"),
    "foundations.convert": ("Table",),
    "estimators.theory": ("Risk",),
    "estimators.monte_carlo": ("SimulatedRisk",),
    "estimators.designs": ("Spiked",),
}


def register_former_modules(classes: Mapping[str, type]) -> None:
    for name, held in FORMER_MODULES.items():
        module = sys.modules[f"attenpca.{name}"] = ModuleType(f"attenpca.{name}")
        vars(module).update({kind: classes[kind] for kind in held})


def upgrade(kind: str, state: dict[str, Any], records: Mapping[str, Any]) -> dict[str, Any]:
    """The stored fields of a record, as those of today's format."""
    if kind in ("AttenuatedPCA", "BayesPCA", "PrimePCA"):
        return {"whiten": False, "absent": "zero" if kind == "AttenuatedPCA" else "missing"} | state
    if kind == "Interval":
        return {"simultaneous": False, "rotation": None, "column_kind": "text"} | state
    if kind == "SearchPath":
        return dict.fromkeys(("weight", "labels", "recipes")) | state
    if kind == "RankChoice":
        return {"method": "cells", "eigenvalues": None, "thresholds": None} | state
    if kind == "Bootstrap":
        counts = {"effective_rows": state["n_rows"], "effective_units": state["n_units"]}
        return {
            "n_strata": 0,
            "least_spread": np.zeros(1),
            "cut_gap": np.inf,
            "tail_stretch": np.ones(1),
            "gap_stretch": np.ones(1),
            "angle_stretch": 1.0,
            "rotated": None,
            **counts,
        } | state
    if kind != "Fit":
        return state
    version = state.get("format_version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise InputError(
            f"This fit has format version {version:g}, and this attenpca reads up to "
            f"{FORMAT_VERSION}. Upgrade attenpca."
        )
    if version < 2:
        model = state["model"] or records["CellModel"](**_implied_model(state))
        state = state | dict.fromkeys(("weights", "blank", "covariances", "outside"))
        # These three took sparse data, and read it in one way.
        absent = "missing" if state["method"] in ("bayes", "prime", "opw") else None
        state |= {"model": model, "absent": absent, "kinds": ("text", "text")}
    return state | {"format_version": FORMAT_VERSION}


def _implied_model(fit: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stored no model for complete data, and predicted from this one."""
    variances, columns = fit["variances"], fit["column_variances"]
    rank, live = len(variances), np.sort(columns[columns > 0])
    outside = (
        (live.sum() - variances.sum()) / (len(live) - rank) if rank < len(live) else variances[-1]
    )
    noise = float(max(outside, 1e-9 * live[len(live) // 2], 1e-11 * live[-1]))
    weights = fit["loadings"] * np.sqrt(np.maximum(variances - noise, 0))
    return {
        "mean": np.zeros(len(columns)),
        "weights": weights,
        "uncertainty": None,
        "noise": noise,
        "column_noise": np.maximum(columns - (weights**2).sum(axis=1), 0),
    }
