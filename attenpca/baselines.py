"""The estimators that the attenuation paper compares itself with."""

from .estimators.correlation import correlation_pca
from .estimators.hetero import hetero_pca
from .estimators.masked import masked_linear_map, masked_target_pca

__all__ = ["correlation_pca", "hetero_pca", "masked_linear_map", "masked_target_pca"]
