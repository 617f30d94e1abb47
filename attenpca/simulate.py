"""Simulation: spiked data, patterns of missingness, and Monte Carlo risk."""

from .estimators.designs import Spiked, missing, spiked
from .estimators.monte_carlo import SimulatedRisk, risk, sample

__all__ = ["SimulatedRisk", "Spiked", "missing", "risk", "sample", "spiked"]
