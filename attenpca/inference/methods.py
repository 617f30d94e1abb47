"""The methods that ``compare`` can run, each as f(data, rank, folds) -> Fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

from ..covariance.pooling import MAX_COLUMNS, Layout
from ..data.checked import Data
from ..data.options import check_choice
from ..estimators.bayes import bayes_pca
from ..estimators.correlation import correlation_pca
from ..estimators.hetero import hetero_pca
from ..estimators.masked import masked_target_pca
from ..estimators.projector import fit_projector
from ..results.fit import Fit
from ..runtime.errors import InputError

SEARCHING = ("direct", "mask", "blend", "pooled", "masked_coordinate", "masked_block")
POOLED_STRENGTHS = (0.25, 0.7, 1.0)
BUILT_IN = ("pca", *SEARCHING, "correlation", "hetero", "bayes")


@dataclass(frozen=True)
class Method:
    """A built-in method's name, or a user's f(x, rank)."""

    how: str | Callable[[Any, int], Fit]
    layout: Layout | None

    def __call__(self, data: Data, rank: int, folding: dict[str, Any]) -> Fit:
        how, layout = self.how, self.layout
        if callable(how):
            return _checked(how(data.values.copy(), rank), data, rank)
        if how == "pca":
            return fit_projector(data, rank, alpha=0)
        if how in ("direct", "mask"):
            return fit_projector(data, rank, path=how, **folding)
        if how == "blend":
            return fit_projector(data, rank, path=how, layout=layout, **folding)
        if how == "pooled":
            return fit_projector(data, rank, alpha=POOLED_STRENGTHS, layout=layout, **folding)
        if how in SEARCHING:
            # Blocks of about four columns: a run, or a tile with sides of 2.
            side = 2 if (layout and len(layout) > 1) or data.shape[1] < 8 else 4
            block = 1 if how == "masked_coordinate" else side
            return masked_target_pca(data, rank, block=block, layout=layout, **folding)
        plain: dict[str, Callable[..., Fit]] = {
            "correlation": correlation_pca,
            "hetero": hetero_pca,
            "bayes": bayes_pca,
        }
        return plain[how](data, rank)


def _checked(fit: Any, data: Data, rank: int) -> Fit:
    if not isinstance(fit, Fit) or fit.loadings.shape != (data.shape[1], rank):
        got = (
            f"loadings of shape {fit.loadings.shape}"
            if isinstance(fit, Fit)
            else type(fit).__name__
        )
        raise InputError(
            f"A method must return a fit of rank {rank} to all the columns; got {got}."
        )
    return fit


def check_methods(methods: Any, layout: Layout | None) -> dict[str, Method]:
    """By name, with the reference "pca" first."""
    if methods is None:
        pools = layout is not None and prod(layout) <= MAX_COLUMNS
        methods = ["direct", "mask", *["pooled"] * pools, *["blend"] * (layout is not None)]
    if not isinstance(methods, Mapping):
        names = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
        methods = {check_choice(name, "Each name in methods", BUILT_IN): name for name in names}
    checked = {}
    for name, how in {"pca": "pca", **methods}.items():
        if not callable(how):
            check_choice(how, f"Method {name!r}, unless it is a function,", BUILT_IN)
        if how == "pooled" and layout is None:
            raise InputError('The method "pooled" needs a layout, the shape of the columns.')
        checked[str(name)] = Method(how, layout)
    return checked
