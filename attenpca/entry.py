"""The one function that R calls, through reticulate or through rpy2."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import attenpca

from . import baselines, simulate
from .estimators.predict import from_scores, is_fitted_data, read_for, residuals
from .inference import tables
from .inference.report_table import loadings_to_draw, report_table
from .inference.summary import summary_tables
from .runtime.errors import ConvergenceWarning, InputError
from .wire import decode, encode


def _public(module: Any, prefix: str = "") -> dict[str, Callable[..., Any]]:
    named = ((name, getattr(module, name)) for name in module.__all__)
    return {prefix + name: function for name, function in named if name.islower()}


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_public(attenpca),
    **_public(baselines),
    **_public(simulate, "simulate_"),
    **{name: function for name, function in vars(tables).items() if name.endswith("_table")},
    **{f.__name__: f for f in (report_table, loadings_to_draw, summary_tables)},
    "loss_limits": tables.loss_limits,
    "fitted": lambda fit: from_scores(fit, fit.scores),
    "residuals": residuals,
    "is_fitted_data": lambda fit, x: is_fitted_data(fit, read_for(fit, x)),
}


def call(version: str, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Run a function by name. Errors and warnings come back as data, for R to signal."""
    value = None
    error: dict[str, Any] | None = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if version != attenpca.__version__:
                raise RuntimeError(
                    f"The R package is version {version}, but the Python package that it found is "
                    f"{attenpca.__version__}. Install the same version of both, and restart R."
                )
            value = encode(FUNCTIONS[name](**decode(arguments)))
        except InputError as problem:
            error = {"kind": "input", "message": _in_r_terms(str(problem))}
            error["largest"] = getattr(problem, "largest", None)
        except Exception as problem:
            error = {"kind": "python", "message": f"{type(problem).__name__}: {problem}"}
    distinct = {str(each.message): each for each in caught}.values()
    return {"value": value, "error": error, "warnings": list(map(_described, distinct))}


def _described(warning: warnings.WarningMessage) -> dict[str, str]:
    kind = "convergence" if issubclass(warning.category, ConvergenceWarning) else "result"
    return {"kind": kind, "message": _in_r_terms(str(warning.message))}


_R_TERMS = {
    "True or False": "TRUE or FALSE",
    "=True": " = TRUE",
    "=False": " = FALSE",
    "=None": " = NULL",
    'absent="': 'absent = "',
    "rng must": "seed must",
    "bootstrap(fit": "bootstrap_pca(fit",
    "simulate.": "simulate_",
}
# Quoted text is matched first, so that users' names pass through as they are.
_R_PATTERN = re.compile("|".join([r"(?<!\w)'[^']*'", *map(re.escape, _R_TERMS)]))


def _in_r_terms(message: str) -> str:
    return _R_PATTERN.sub(lambda match: _R_TERMS.get(match[0], match[0]), message)
