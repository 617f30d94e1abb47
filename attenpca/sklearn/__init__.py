"""scikit-learn transformers and an imputer. They all accept NaN."""

from .imputer import BayesImputer
from .transformers import AttenuatedPCA, BayesPCA, PrimePCA

__all__ = ["AttenuatedPCA", "BayesImputer", "BayesPCA", "PrimePCA"]

# Pickles name the public module, so that the files can move.
for _name in __all__:
    globals()[_name].__module__ = __name__
