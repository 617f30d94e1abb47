"""Eigen-solvers, many small systems at once, and stacks of covariances."""
