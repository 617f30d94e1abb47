"""The result of every estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arrays import Array, Names
from ..runtime.errors import InputError
from .cell_models import CellModel, FullModel
from .migration import FORMAT_VERSION
from .record import Record

MAX_PROJECTOR_COLUMNS = 20_000


@dataclass(frozen=True, eq=False)
class SearchPath(Record):
    """The candidates of a search, with the mean held-out loss per row of each.

    ``window`` is NaN for a candidate that is not pooled. A masked-target fit searches
    ``mask_rate``, and ``alpha`` is then the strength m/(1 + m) of the same rate. A blend has
    each candidate's ``weight``, and its steps as ``labels`` and, to make it again, as ``recipes``.
    """

    alpha: Array
    loss: Array
    window: Array | None = None
    mask_rate: Array | None = None
    weight: Array | None = None
    labels: Names = None
    recipes: Array | None = None

    @property
    def blended(self) -> list[str]:
        """The blend's parts, heaviest first."""
        if self.weight is None or self.labels is None:
            return []
        order = np.argsort(-self.weight, kind="stable")[: np.count_nonzero(self.weight)]
        return [f"{self.weight[index]:.0%} {self.labels[index]}" for index in order]


@dataclass(frozen=True, eq=False)
class History(Record):
    """primePCA's steps.

    ``loss`` is the mean squared residual on the used rows' observed cells before each step,
    ``step_size`` the sin Θ distance moved, and ``rows_used`` a flag for each row at the last step.
    """

    loss: Array
    step_size: Array
    rows_used: Array


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Record):
    """A fitted principal subspace. Variances and losses are in scaled units.

    Attributes
    ----------
    loadings : p × k, orthonormal; each column's entry of largest magnitude is positive.
    scores : n × k; NaN for a row with nothing observed.
    row_loss : each fitted row's squared distance from the subspace, on its observed cells.
    variances : the variance along each loading (divisor n − 1), decreasing.
    column_variances : the variance of each column. With missing cells, all variances are those
        of the expected covariance.
    center, scale : what is subtracted from, then divides, each column; 0 and 1 when not asked for.
    noise_variance : the mean variance outside the subspace.
    method, settings : the estimator, and the options asked for.
    alpha, window : the strength used, and the pooling width (None without pooling); in a blend,
        those of its heaviest candidate.
    mask_rate : the rate used by a masked-target fit; 0 where it fell back to PCA.
    path : the held-out loss of each candidate, where there was a search.
    columns, rows : names, where the data had them; ``kinds`` is as for a ``Table``.
    weights : the rows' sampling weights, where they were given.
    absent : how the absent entries of sparse data were read, and will be in new rows.
    blank : flags the columns of a layout that were never observed. Their loadings are zero.
    covariances : of the columns with the scores, where the loadings are not PCA's.
    outside : ``further_variances``, or a small matrix from which they are found on request.
    model : predicts missing cells. Without one, the components and each column's remainder do.
    history : primePCA's steps.
    notes : what a reader of this fit should know.
    """

    loadings: Array
    scores: Array
    row_loss: Array
    variances: Array
    column_variances: Array
    center: Array
    scale: Array
    noise_variance: float
    method: str
    settings: dict[str, Any]
    alpha: float = 0.0
    window: float | None = None
    mask_rate: float | None = None
    path: SearchPath | None = None
    converged: bool = True
    n_iter: int = 0
    columns: Names = None
    rows: Names = None
    model: CellModel | FullModel | None = None
    history: History | None = None
    notes: tuple[str, ...] = ()
    format_version: int = FORMAT_VERSION
    weights: Array | None = None
    absent: str | None = None
    blank: Array | None = None
    covariances: Array | None = None
    outside: Array | None = None
    kinds: tuple[str, ...] = ("text", "text")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"outside": self.further_variances}

    @property
    def further_variances(self) -> Array | None:
        """The spectrum outside the subspace, decreasing, where that is cheap to find."""
        if self.outside is not None and self.outside.ndim == 2:
            count = (
                min(int(np.count_nonzero(self.row_loss == self.row_loss)), len(self.loadings))
                - self.rank
            )
            values = np.linalg.eigvalsh(self.outside)[::-1].clip(0)
            object.__setattr__(self, "outside", np.pad(values, (0, count))[:count])
        return self.outside

    @property
    def correlations(self) -> Array:
        """Of each column with each component's scores, p × k; zero for a constant column."""
        covariances = (
            self.loadings * self.variances if self.covariances is None else self.covariances
        )
        spreads = np.sqrt(self.column_variances)[:, None] * np.sqrt(self.variances)
        return np.divide(covariances, spreads, out=np.zeros(spreads.shape), where=spreads > 0).clip(
            -1, 1
        )

    @property
    def rank(self) -> int:
        return self.loadings.shape[1]

    @property
    def total_variance(self) -> float:
        return float(self.column_variances.sum())

    @property
    def variance_shares(self) -> Array:
        # At full rank, rounding could carry the sum just past 1.
        return self.variances / max(self.total_variance, self.variances.sum() * (1 + 2e-15))

    @property
    def projector(self) -> Array:
        """The p × p matrix that projects on the subspace, built on request."""
        if len(self.loadings) > MAX_PROJECTOR_COLUMNS:
            raise InputError(
                f"The projector of {len(self.loadings)} columns is past the limit of "
                f"{MAX_PROJECTOR_COLUMNS}. Use the loadings, or reconstruct."
            )
        return self.loadings @ self.loadings.T

    def __repr__(self) -> str:
        pooled = "" if self.window is None else f", window {self.window:g}"
        masked = self.mask_rate is not None
        strength = f"mask rate {self.mask_rate:.4g}" if masked else f"alpha {self.alpha:.4g}"
        searched = "" if self.path is None else f" (chosen from {len(self.path.loss)} candidates)"
        parts = [] if self.path is None else self.path.blended
        choice = f"a blend{searched}" if parts else f"{strength}{pooled}{searched}"
        shares = ", ".join(f"{share:.1%}" for share in self.variance_shares[:8])
        lines = [
            f"attenpca fit ({self.method}): {len(self.scores)} rows, "
            f"{len(self.loadings)} columns, rank {self.rank}",
            f"  {choice}",
            *(f"    {part}" for part in parts),
            f"  variance shares {shares}{', ...' if self.rank > 8 else ''} "
            f"({np.sum(self.variance_shares):.1%} in all)",
        ]
        if self.n_iter:
            lines.append(f"  {'' if self.converged else 'not '}converged in {self.n_iter} steps")
        return "\n".join(lines + [f"  {note}" for note in self.notes])


def check_fit(fit: Any) -> Fit:
    if not isinstance(fit, Fit):
        raise InputError(
            f"fit must be the result of an attenpca estimator; got {type(fit).__name__}. "
            "The fit comes first, then the data."
        )
    return fit
