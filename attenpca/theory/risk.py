"""How much attenuation is expected to help, for a given covariance and number of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.checked import read_covariance, read_new_rows
from ..data.options import check_choice, check_count, check_flag, check_rank
from ..results.record import Record
from ..runtime.arrays import Array
from ..runtime.errors import InputError, warn
from ..runtime.progress import progress
from ..runtime.threads import map_blocks, one_blas_thread
from ..selection.strengths import PATHS, check_strengths
from .expansion import TIE, expand

MAX_COLUMNS = 2048
# The mask path is open at 1/2.
PATH_ENDS = {"direct": 1.0, "mask": 0.499}


@dataclass(frozen=True, eq=False, repr=False)
class Risk(Record):
    """Expected excess risk along a path: ``population_cost + sampling_coefficient / n``.

    Attributes
    ----------
    alpha, population_cost, sampling_coefficient, excess_risk : NaN where the cut is tied.
    target_preserved, block_gap : whether the attenuated target is still the population's PCA
        subspace, and by what margin its block leads.
    reliable : False where the gap is within sampling noise at this n, so the expansion is poor.
    best_alpha : the minimiser over the whole path, whatever ``alpha`` was asked for.
    leakage : ‖(I − P*) D P*‖, Frobenius. Unless it is zero, every α > 0 moves the target.
    K0, C, V : for balanced marginals, K(α) = K0 − 2αC + α²V; otherwise None.
    beats_pca_below : for balanced marginals, every α from 0 to this beats PCA for large n.
    """

    alpha: Array
    population_cost: Array
    sampling_coefficient: Array
    excess_risk: Array
    target_preserved: Array
    block_gap: Array
    reliable: Array
    best_alpha: float
    leakage: float
    n: int
    rank: int
    K0: float | None = None
    C: float | None = None
    V: float | None = None
    beats_pca_below: float | None = None
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        head = f"attenpca risk: rank {self.rank}, n = {self.n}, {len(self.alpha)} strengths"
        best = f"best alpha {self.best_alpha:.3g}, leakage {self.leakage:.3g}"
        return "\n  ".join([head, best, *self.notes])


@one_blas_thread()
def theoretical_risk(
    cov: Any,
    rank: int,
    n: int,
    alpha: Any = None,
    *,
    path: str = "direct",
    known_mean: bool = True,
    sample: Any = None,
) -> Risk:
    """The attenuated projector's expected excess reconstruction risk, to order 1/n.

    Parameters
    ----------
    cov : the population covariance, of at most 2048 columns.
    rank, n : the number of components, and of rows to be fitted.
    alpha : a strength or a grid; by default, the path in steps of 0.05.
    path : "direct" or "mask".
    known_mean : if False, the mean is estimated, and n − 1 stands for n.
    sample : complete rows from the population, to use their fourth moments for Gaussian ones.

    Examples
    --------
    >>> cov = [[1.0, 0.7, 0.5], [0.7, 1.0, 0.7], [0.5, 0.7, 1.0]]
    >>> theoretical_risk(cov, 1, 100).best_alpha
    1.0
    """
    check_choice(path, "path", PATHS)
    alphas = PATHS[path].copy() if alpha is None else check_strengths(alpha, path).ravel()
    n = check_count(n, "n", 2)
    rows = n if check_flag(known_mean, "known_mean") else n - 1
    population = read_population(cov, rank)
    curve = _Curve(population, rows, None if sample is None else _read_sample(sample, population))
    curve.evaluate(np.concatenate([alphas, PATHS[path], [PATH_ENDS[path]]]))

    cost, coefficient, noise = curve.at(alphas)
    gaps = np.array([population.block_gap(strength) for strength in alphas])
    preserved = (gaps > TIE) & ((alphas == 0) | (population.leakage <= TIE))
    cost[preserved] = 0
    constants: dict[str, Any] = {}
    if np.ptp(np.diag(population.cov)) <= TIE:
        best, constants = curve.balanced(PATH_ENDS[path])
    else:
        best = curve.minimiser(np.union1d(PATHS[path], [PATH_ENDS[path]]))
    notes = _notes(alphas, noise, n)
    for note in notes:
        warn(note)
    unit = population.unit
    return Risk(
        alphas, cost * unit, coefficient * unit, (cost + coefficient / rows) * unit, preserved,
        gaps * unit, noise <= 1, best, population.leakage * unit, n, population.rank,
        notes=notes, **constants,
    )  # fmt: skip


@dataclass(frozen=True)
class Population:
    """A covariance over its largest variance ``unit``, its eigenvalues, and D in its eigenbasis."""

    cov: Array
    unit: float
    rank: int
    values: Array
    marginals: Array

    @property
    def leakage(self) -> float:
        return float(np.linalg.norm(self.marginals[self.rank :, : self.rank]))

    def block_gap(self, alpha: float) -> float:
        k, target = self.rank, np.diag(self.values) - alpha * self.marginals
        return float(np.linalg.eigvalsh(target[:k, :k])[0] - np.linalg.eigvalsh(target[k:, k:])[-1])


def read_population(cov: Any, rank: Any) -> Population:
    matrix = read_covariance(cov, MAX_COLUMNS, "Use a subset of the columns.")
    reason = f"cov has {len(matrix)} columns, and at full rank nothing is lost."
    rank, unit = check_rank(rank, len(matrix) - 1, reason), float(matrix.max()) or 1.0
    matrix = matrix / unit
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[::-1], vectors[:, ::-1]
    return Population(matrix, unit, rank, values, (vectors.T * np.diag(matrix)) @ vectors)


class _Curve:
    """Cost, coefficient and noise at each strength evaluated. Noise above 1 is unreliable."""

    def __init__(self, population: Population, rows: int, sample: Array | None) -> None:
        self.population, self.rows, self.sample = population, rows, sample
        self.points: dict[float, tuple[float, float, float]] = {}
        if np.isnan(self.at(np.zeros(1))).any():
            k = population.rank
            raise InputError(
                f"Eigenvalues {k} and {k + 1} of cov are tied, so there is no one subspace of rank "
                f"{k} to estimate. Choose a rank at a gap in the spectrum."
            )

    def _point(self, alpha: float) -> tuple[float, float, float]:
        population = self.population
        terms = expand(population.cov, population.rank, alpha, self.sample)
        if terms is None:
            return np.nan, np.nan, np.nan
        cost = max(population.values[: population.rank].sum() - terms.captured, 0)
        # Poor when one gap is under three standard errors, or half of a component is noise.
        noise = max(9 * terms.tilt.max(), 2 * terms.tilt.sum(axis=0).max()) / self.rows
        negative = cost + terms.coefficient / self.rows < 0
        return cost, terms.coefficient, np.inf if negative else noise

    def evaluate(self, alphas: Array) -> None:
        new = [alpha for alpha in np.unique(alphas.round(14)).tolist() if alpha not in self.points]
        apply = map_blocks if len(self.population.cov) >= 96 or self.sample is not None else map
        self.points |= zip(new, progress(apply(self._point, new), len(new), "risk"), strict=True)

    def at(self, alphas: Array) -> Array:
        self.evaluate(alphas)
        return np.array([self.points[alpha] for alpha in alphas.round(14).tolist()]).T

    def balanced(self, end: float) -> tuple[float, dict[str, Any]]:
        """K is then exactly quadratic, so three points give its constants."""
        start, middle, stop = self.at(np.array([0, 0.5, 1]))[1] * self.population.unit
        v = max(float(2 * (start - 2 * middle + stop)), 0)
        c = float(start + v - stop) / 2
        best = c / v if v > TIE * start else end * (c > TIE * start)
        upper = float(np.clip(2 * best, 0, round(end, 1)))
        constants = {"K0": float(start), "C": c, "V": v, "beats_pca_below": upper}
        return float(np.clip(best, 0, end)), constants

    def minimiser(self, grid: Array) -> float:
        """The grid's best, refined by a parabola. Near a crossing K dives, and is not believed."""
        cost, coefficient, noise = self.at(grid)
        risk = np.where(noise <= max(1, 2 * noise[0]), cost + coefficient / self.rows, np.inf)
        index = int(np.argmax(risk <= risk.min() + 1e-12 * abs(risk.min())))
        near = slice(min(max(index - 1, 0), len(grid) - 3), None)
        points, risks = grid[near][:3], risk[near][:3]
        if np.isfinite(risks).all():
            curvature, slope, _ = np.polyfit(points, risks - risks.min(), 2)
            if curvature > 0:
                vertex = np.clip(-slope / (2 * curvature), points[0], points[-1])
                cost, coefficient, _ = self.at(np.array([vertex]))
                if cost + coefficient / self.rows < risk[index] * (1 - 1e-12):
                    return float(vertex)
        return float(grid[index])


def _read_sample(sample: Any, population: Population) -> Array:
    data = read_new_rows(sample, None, len(population.cov), "sample")
    if not data.complete or data.shape[0] < 2:
        raise InputError("sample must be dense and complete, with at least 2 rows.")
    rows = (data.values - data.values.mean(axis=0)) / np.sqrt(population.unit)
    ratio = rows.var(axis=0, ddof=1).sum() / (np.trace(population.cov) or 1)
    if abs(np.log(ratio + 1e-300)) > 0.15 + 10 / np.sqrt(len(rows)):
        raise InputError(
            f"sample must come from the population of cov, but its total variance is {ratio:.3g} "
            "times that of cov. Check its units, or pass its own covariance."
        )
    return rows


def _notes(alphas: Array, noise: Array, n: int) -> tuple[str, ...]:
    def listed(chosen: Array) -> str:
        values = [f"{alpha:g}" for alpha in alphas[chosen]]
        return (
            ", ".join(values)
            if len(values) < 6
            else f"{len(values)} values from {values[0]} to {values[-1]}"
        )

    notes = []
    if np.isnan(noise).any():
        notes.append(
            f"The attenuated cut is tied at alpha = {listed(np.isnan(noise))}: there is no "
            "expansion there, and the risk is reported as missing."
        )
    if (noise > 1).any():
        notes.append(
            f"The eigenvalue gap is within sampling noise at n = {n} for alpha = "
            f"{listed(noise > 1)}, so the expansion is poor there. Check by simulation; and if cov "
            "is a sample covariance, its gap may itself be noise."
        )
    return tuple(notes)
