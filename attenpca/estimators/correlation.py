"""Correlation PCA, mapped back to the data's units: one of the attenuation paper's rivals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..covariance.choice import sample_of
from ..covariance.complete import WideSample
from ..covariance.sample import Stack
from ..data.checked import read_data
from ..data.standardized import Prepared, prepare
from ..linalg.subspace import orthonormal
from ..results.fit import Fit
from ..runtime.arrays import Array
from ..runtime.threads import one_blas_thread
from ..selection.candidates import Candidates, Plan, Solved
from .assemble import fit_plan


@one_blas_thread()
def correlation_pca(
    x: Any, rank: int, *, absent: str | None = None, center: Any = True, scale: Any = False
) -> Fit:
    """The correlation matrix's leading vectors, mapped back to the data's units.

    Unlike ``fit_projector(scale=True)``, it is scored in the same units as unscaled PCA.
    """
    prepared = prepare(read_data(x, absent=absent), center, scale)
    settings = {"estimator": "correlation_pca", "rank": prepared.check_rank(rank)}
    return fit_plan(correlation_plan(prepared, settings), "correlation", settings)


def correlation_plan(prepared: Prepared, settings: Mapping[str, Any]) -> Plan:
    sample = sample_of(prepared, settings["rank"])
    # Wide weightings that rescale their rows can share nothing.
    return Plan(
        sample, settings["rank"], (Correlation(),), one_at_a_time=isinstance(sample, WideSample)
    )


class Correlation(Candidates):
    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        variances = stack.covariances.diagonal
        spreads = np.sqrt(np.where(variances > 0, variances, 1))
        bases = stack.covariances.divided(spreads).principal(rank)[0] * spreads[:, None]
        return Solved(np.stack([orthonormal(basis) for basis in bases]))
