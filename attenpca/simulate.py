"""Simulation: spiked data, patterns of missingness, and Monte Carlo risk."""

from .estimators.designs import Spiked, missing, spiked

__all__ = ["Spiked", "missing", "spiked"]
