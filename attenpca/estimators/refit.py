"""Fitting again as a fit was made, from its recorded settings."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np

from ..data.checked import Data, read_new_rows
from ..data.grids import with_blanks
from ..data.options import check_choice, check_flag
from ..data.standardized import Prepared, prepare
from ..results.fit import Fit, check_fit
from ..runtime.errors import InputError
from ..selection.candidates import Plan
from .bayes import bayes_pca, bayes_plan
from .correlation import correlation_pca, correlation_plan
from .hetero import hetero_pca, hetero_plan
from .masked import masked_plan, masked_target_pca
from .opw import opw_pca, opw_plan
from .prime import prime_pca, prime_plan
from .projector import fit_projector, projector_plan

PlanMaker = Callable[[Prepared, Mapping[str, Any]], Plan]
ESTIMATORS: dict[str, tuple[Callable[..., Fit], PlanMaker]] = {
    "fit_projector": (fit_projector, projector_plan),
    "bayes_pca": (bayes_pca, bayes_plan),
    "opw_pca": (opw_pca, opw_plan),
    "prime_pca": (prime_pca, prime_plan),
    "correlation_pca": (correlation_pca, correlation_plan),
    "hetero_pca": (hetero_pca, hetero_plan),
    "masked_target_pca": (masked_target_pca, masked_plan),
}


def refit(
    fit: Fit, x: Any, *, retune: bool = True, absent: str | None = None, **changes: Any
) -> Fit:
    """Fit ``x`` with the estimator and options of ``fit``, and any ``changes`` to them.

    With ``retune=False`` the strength, window, blend or mask rate that was chosen is held, as it is
    if it was chosen on a validation set, unless a new one is given. Fold labels and groups carry
    over only to data with as many rows. A weighted fit needs ``weights`` again.
    """
    data = read_new_rows(x, check_fit(fit).columns, len(fit.center), "x", absent, fit.absent)
    data = replace(data, absent=absent or data.absent or fit.absent)
    data = data if fit.blank is None else with_blanks(data)
    if fit.weights is not None and "weights" not in changes:
        raise InputError("The fit used weights. Give those of the rows of x, or weights=None.")
    options = options_of(fit, check_flag(retune, "retune"), changes.get("validation") is not None)
    if data.shape[0] != len(fit.scores) and "folds" in options:
        if options["groups"] is not None and "groups" not in changes:
            raise InputError(
                "The fit used groups, and x has other rows. Give groups for them, or groups=None."
            )
        if np.ndim(options["folds"]):
            options["folds"] = int(np.max(options["folds"])) + 1
    check_choice(options["estimator"], "The fit's estimator", ESTIMATORS)
    takes = signature(ESTIMATORS[options["estimator"]][0]).parameters
    for name in changes.keys() - takes.keys():
        raise InputError(f"{options['estimator']} has no option {name!r}.")
    options |= changes
    estimator = options.pop("estimator")
    return ESTIMATORS[estimator][0](data, options.pop("rank"), **options)


def options_of(fit: Fit, retune: bool, new_validation: bool = False) -> dict[str, Any]:
    options = dict(fit.settings)
    if (options.pop("validation", False) and not new_validation) or not retune:
        if fit.path is not None and fit.path.weight is not None:
            options["alpha"] = fit.path
        elif "alpha" in options:
            layout = None if fit.window is None else options["layout"]
            options |= {"alpha": fit.alpha, "window": fit.window, "layout": layout}
        if "mask_rate" in options:
            options["mask_rate"] = fit.mask_rate
    return options


def plan_of(fit: Fit, data: Data, retune: bool) -> Plan:
    """What the fit did to its data, to be done again to other weightings of the rows."""
    options = options_of(fit, retune)
    # A search that the fit skipped is skipped again.
    if fit.path is None and "alpha" in options and not isinstance(options["alpha"], Real):
        options["alpha"] = fit.alpha
    if options["estimator"] not in ("fit_projector", "bayes_pca", "correlation_pca"):
        data = data.with_dense_zeros("bootstrap")
    prepared = prepare(data, options["center"], options["scale"], fit.weights)
    return ESTIMATORS[options["estimator"]][1](prepared, options)
