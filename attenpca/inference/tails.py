"""What heavy tails do to a bootstrap's spread: a few rows make it, so it is itself uncertain."""

import numpy as np

from ..runtime.arrays import Array

# Fewer would only widen the intervals of samples that hold an extreme row, and those cover anyway.
LEAST_FREEDOM = 8


def tail_stretch(scores: Array, weights: Array, units: float) -> Array:
    """Student's t on Satterthwaite's freedom for each variance's spread, over t on the units'."""
    from scipy.special import stdtrit

    squares, shares = (scores / (np.abs(scores).max(axis=0) + 1e-300)) ** 2, weights / weights.sum()
    terms = ((squares - shares @ squares) * shares[:, None]) ** 2
    terms /= terms.sum(axis=0) + 1e-300
    freedom = 2 / np.maximum((terms**2).sum(axis=0) - 1 / len(terms), 1e-12)
    plain = stdtrit(max(units - 1, 1), 0.975)
    return np.maximum(stdtrit(np.maximum(freedom, LEAST_FREEDOM), 0.975) / plain, 1)
