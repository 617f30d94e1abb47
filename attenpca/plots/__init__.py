"""Matplotlib plots. Each draws on ``ax``, or on a new figure, and returns its axes."""

from .columns import loadings, scree
from .rows import biplot, outlier_map, scores
from .searches import alpha_curve, gains, rank_curve, risk_curve

__all__ = [
    "alpha_curve",
    "biplot",
    "gains",
    "loadings",
    "outlier_map",
    "rank_curve",
    "risk_curve",
    "scores",
    "scree",
]
