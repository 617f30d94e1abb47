"""How clearly the components' variances stand apart, in a sample that tends to push them apart."""

import numpy as np

from ..runtime.arrays import Array
from .alignment import Replicates

# Two equal eigenvalues show a standardised gap this large 2.5% of the time (its square is χ²₂).
CLEAR_GAP = 2.72


def separations(replicates: Replicates, next_variance: float, n_rows: float) -> Array:
    """Between each variance and the next, in standard errors."""
    logs = np.log(np.append(replicates.estimated_variances, next_variance) + 1e-320)
    spread = np.maximum(
        np.log(replicates.variances + 1e-320).std(axis=0), np.sqrt(2 / (n_rows - 1))
    )
    spread = np.append(spread, spread[-1])
    return -np.diff(logs) / np.hypot(spread[:-1], spread[1:])


def nearest_gaps(replicates: Replicates, next_variance: float, n_rows: float) -> Array:
    """From each loading's variance to the nearer of its neighbours', in standard errors."""
    below = separations(replicates, next_variance, n_rows)
    return np.minimum(below, np.append(np.inf, below[:-1]))[replicates.order]


def gap_stretch(gaps: Array) -> Array:
    """Loadings wander inversely to their gap, and sampling adds 2 to a gap's square."""
    return 1 / np.sqrt(1 - 2 / np.maximum(gaps, CLEAR_GAP) ** 2)
