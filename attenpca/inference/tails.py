"""What heavy tails do to a bootstrap's spread: a few rows make it, so it is itself uncertain."""

import numpy as np

from ..runtime.arrays import Array

# Fewer would only widen the intervals of samples that hold an extreme row, and those cover anyway.
LEAST_FREEDOM = 8
# The angle feels an extreme row in any direction, so samples that lack one are more common.
LEAST_ANGLE_FREEDOM = 4


def tail_stretches(
    scores: Array, losses: Array, weights: Array, units: float
) -> tuple[Array, float]:
    """For each component, and for the angle: t on Satterthwaite's freedom, over t on the units'."""
    from scipy.special import stdtrit

    sizes, shares = np.column_stack([np.abs(scores), np.sqrt(losses)]), weights / weights.sum()
    squares = (sizes / (sizes.max(axis=0) + 1e-300)) ** 2
    terms = ((squares - shares @ squares) * shares[:, None]) ** 2
    terms /= terms.sum(axis=0) + 1e-300
    freedom = 2 / np.maximum((terms**2).sum(axis=0) - 1 / len(terms), 1e-12)
    freedom = np.append(freedom[:-1].clip(LEAST_FREEDOM), max(freedom.min(), LEAST_ANGLE_FREEDOM))
    stretches = np.maximum(stdtrit(freedom, 0.975) / stdtrit(max(units - 1, 1), 0.975), 1)
    return stretches[:-1], float(stretches[-1])
