"""Candidate subspaces, and the one search that chooses among them."""
