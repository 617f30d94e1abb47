"""Fitting again as a fit was made, from its recorded settings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..foundations.data import Data
from ..foundations.errors import InputError
from ..foundations.fit import Fit
from ..foundations.options import check_choice, check_flag
from .bayes import bayes_pca
from .diagonal_rivals import correlation_pca, hetero_pca
from .masked import masked_target_pca
from .opw import opw_pca
from .predict import read_for
from .prime import prime_pca
from .projector import fit_projector

_MISSING_DATA = (bayes_pca, opw_pca, prime_pca)
ESTIMATORS: dict[str, Callable[..., Fit]] = {
    estimator.__name__: estimator
    for estimator in (fit_projector, correlation_pca, hetero_pca, masked_target_pca, *_MISSING_DATA)
}


def refit(fit: Fit, x: Any, *, retune: bool = True, **changes: Any) -> Fit:
    """Fit ``x`` with the estimator and options of ``fit``, and any ``changes`` to them.

    With ``retune=False`` the strength, window or mask rate that was chosen is held. It is also held
    if it was chosen on a validation set, unless a new one is given. Fold labels and groups carry
    over only to data with as many rows.
    """
    data = read_for(fit, x)
    options = options_of(fit, check_flag(retune, "retune"), changes.get("validation") is not None)
    if data.shape[0] != len(fit.scores) and "folds" in options:
        if options["groups"] is not None and "groups" not in changes:
            raise InputError(
                "The fit used groups, and x has other rows. Give groups for them, or groups=None."
            )
        if np.ndim(options["folds"]):
            options["folds"] = int(np.max(options["folds"])) + 1
    options |= changes
    estimator = check_choice(options.pop("estimator"), "The fit's estimator", ESTIMATORS)
    return ESTIMATORS[estimator](data, options.pop("rank"), **options)


def options_of(fit: Fit, retune: bool, new_validation: bool = False) -> dict[str, Any]:
    options = dict(fit.settings)
    if (options.pop("validation", False) and not new_validation) or not retune:
        if "alpha" in options:
            layout = None if fit.window is None else options["layout"]
            options |= {"alpha": fit.alpha, "window": fit.window, "layout": layout}
        if "mask_rate" in options:
            options["mask_rate"] = fit.mask_rate
    return options


def moves_target(fit: Fit, retune: bool) -> bool:
    """Whether refits aim, even with endless data, at other than the covariance's eigenvectors."""
    options = options_of(fit, retune)
    if options["estimator"] != "fit_projector":
        return ESTIMATORS[options["estimator"]] not in _MISSING_DATA
    return options["alpha"] != 0 and not (options["scale"] and options["layout"] is None)


def unattenuated(fit: Fit, data: Data, rank: int) -> Fit:
    """PCA of the same data in the same units: Bayes PCA where the fit is one for missing cells."""
    options = {"center": fit.settings["center"], "scale": fit.settings["scale"]}
    if ESTIMATORS[fit.settings["estimator"]] in _MISSING_DATA and not data.complete:
        return bayes_pca(data, rank, **options)
    return fit_projector(data, rank, alpha=0, **options)
