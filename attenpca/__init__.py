"""PCA for few rows or missing cells, with intervals that cover."""

from importlib import import_module
from types import ModuleType

from .covariance.attenuation import alpha_to_mask_rate, attenuate, mask_rate_to_alpha
from .data.containers import Table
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
from .estimators.refit import refit
from .estimators.rotate import rotate
from .inference.alignment import Replicates
from .inference.bootstrap import Bootstrap, bootstrap
from .inference.compare import Comparison, compare
from .inference.gain import Gain, gain_interval
from .inference.impute import impute
from .inference.intervals import Interval, confint
from .inference.outliers import Outliers, outliers
from .inference.rank import RankChoice, choose_rank
from .inference.rotated import RotatedReplicates
from .results.cell_models import CellModel, FullModel
from .results.fit import Fit, History, SearchPath
from .results.migration import register_former_modules
from .results.record import RECORDS
from .results.rotation import Rotation
from .runtime.errors import AttenpcaWarning, ConvergenceWarning, InputError
from .theory.monte_carlo import SimulatedRisk
from .theory.risk import Risk, theoretical_risk
from .theory.synthetic import Spiked

__version__ = "0.2.0"

register_former_modules(RECORDS | {"Table": Table})

__all__ = [
    "AttenpcaWarning",
    "Bootstrap",
    "CellModel",
    "Comparison",
    "ConvergenceWarning",
    "Fit",
    "FullModel",
    "Gain",
    "History",
    "InputError",
    "Interval",
    "Outliers",
    "RankChoice",
    "Replicates",
    "Risk",
    "RotatedReplicates",
    "Rotation",
    "SearchPath",
    "SimulatedRisk",
    "Spiked",
    "Table",
    "alpha_to_mask_rate",
    "attenuate",
    "bayes_pca",
    "bootstrap",
    "choose_rank",
    "compare",
    "confint",
    "fit_projector",
    "gain_interval",
    "impute",
    "mask_rate_to_alpha",
    "opw_pca",
    "outliers",
    "predict_cells",
    "prime_pca",
    "reconstruct",
    "reconstruction_loss",
    "refit",
    "rotate",
    "sin_theta",
    "theoretical_risk",
    "transform",
]

# These load on first use, since most bring a heavy or optional library.
_SUBMODULES = ("baselines", "frames", "plots", "rbridge", "report", "simulate", "sklearn")


def __getattr__(name: str) -> ModuleType:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
