"""Estimators and theory. They import from foundations only."""
