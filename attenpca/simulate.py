"""Simulation: spiked data, patterns of missingness, and Monte Carlo risk."""

from .theory.monte_carlo import SimulatedRisk, risk, sample
from .theory.synthetic import Spiked, missing, spiked

__all__ = ["SimulatedRisk", "Spiked", "missing", "risk", "sample", "spiked"]
