"""PCA for few rows or missing cells, with intervals that cover."""

from importlib import import_module
from types import ModuleType

from .estimators.attenuation import alpha_to_mask_rate, attenuate, mask_rate_to_alpha
from .estimators.bayes import bayes_pca
from .estimators.opw import opw_pca
from .estimators.predict import (
    predict_cells,
    reconstruct,
    reconstruction_loss,
    sin_theta,
    transform,
)
from .estimators.prime import prime_pca
from .estimators.projector import fit_projector
from .foundations.convert import Table
from .foundations.errors import AttenpcaWarning, ConvergenceWarning, InputError
from .foundations.fit import Fit

__version__ = "0.1.0"

# These load on first use, since most bring a heavy or optional library.
_SUBMODULES = ("baselines", "frames", "plots", "rbridge", "report", "simulate", "sklearn")


def __getattr__(name: str) -> ModuleType:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
