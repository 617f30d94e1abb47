"""The estimators, and the use of their fits."""
