"""Inference for any estimator: resampling, intervals, comparison, rank choice, tables."""
