"""The risk expansion, its Monte Carlo counterpart, and synthetic data."""
