"""Input checks, observed cells, eigen-solvers, batched small solves, result types, errors."""
