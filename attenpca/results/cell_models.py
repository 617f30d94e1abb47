"""The two forms of a fit's model of the cells, in its scaled units and about its centre."""

from dataclasses import dataclass

from ..runtime.arrays import Array
from .record import Record


@dataclass(frozen=True, eq=False)
class CellModel(Record):
    """A row is ``mean + weights @ z + noise``, with z standard normal.

    ``uncertainty`` holds, for each column, the upper triangle of the posterior covariance of its
    weights and mean, if the model has one. ``noise`` is the variance by which an observed cell is
    weighed, and ``column_noise`` the one that a missing cell is expected to have.
    """

    mean: Array
    weights: Array
    uncertainty: Array | None
    noise: Array | float
    column_noise: Array


@dataclass(frozen=True, eq=False)
class FullModel(Record):
    """A row is Gaussian with this ``mean`` and ``covariance``, from ``counts`` cells a column.

    ``n_rows`` is the effective number of rows. Predictions give the weight ``blend`` to a mixture
    of groups of similar rows, where there are any. Constant columns are left out, and ``varying``
    then flags the others.
    """

    mean: Array
    covariance: Array
    counts: Array
    n_rows: float
    varying: Array | None = None
    blend: float = 0.0
    group_shares: Array | None = None
    group_means: Array | None = None
    group_covariances: Array | None = None
