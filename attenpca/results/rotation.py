"""A fit's components after rotation."""

from dataclasses import dataclass
from typing import Any

from ..runtime.arrays import Array
from .fit import Fit, check_fit
from .record import Record


@dataclass(frozen=True, eq=False, repr=False)
class Rotation(Record):
    """Rotated components, in order of their variances. Each one's loadings add up to zero or more.

    Attributes
    ----------
    loadings : p × k, times the components' standard deviations. For a scaled fit they are
        correlations, or under an oblique rotation standardised regression weights.
    scores : n × k, of unit variance.
    variances : what each component accounts for; they add up to the fit's.
    correlation : k × k, between the components.
    communalities : each column's variance that the components account for.
    to_scores : k × k; the fit's own scores times this are the rotated ones.
    """

    fit: Fit
    method: str
    loadings: Array
    scores: Array
    variances: Array
    correlation: Array
    communalities: Array
    to_scores: Array

    @property
    def rank(self) -> int:
        return self.fit.rank

    @property
    def variance_shares(self) -> Array:
        return self.variances / self.fit.total_variance

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.variance_shares[:8])
        return (
            f"attenpca rotation ({self.method}): {len(self.scores)} rows, {len(self.loadings)} "
            f"columns, rank {self.rank}\n  variance shares {shares}{', ...' * (self.rank > 8)}"
        )


def fit_of(result: Any) -> Fit:
    return result.fit if isinstance(result, Rotation) else check_fit(result)


def component_names(rank: int, rotation: str | None = None) -> list[str]:
    return [f"{'PC' if rotation in (None, 'none') else 'RC'}{index + 1}" for index in range(rank)]


def names_of(result: Fit | Rotation) -> list[str]:
    rotation = result.method if isinstance(result, Rotation) else None
    return component_names(fit_of(result).rank, rotation)
