"""The Monte Carlo counterpart of the risk theory."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.checked import read_covariance
from ..data.options import check_choice, check_count, check_flag, check_rng, check_seed
from ..linalg.matrix_stack import DenseCovariances
from ..results.record import Record
from ..runtime.arrays import Array, Seed, slices
from ..runtime.batches import MAX_JOBS, check_executor, run_batches
from ..runtime.threads import one_blas_thread
from ..selection.strengths import PATHS, check_strengths
from .risk import MAX_COLUMNS, Population, read_population

# Each has mean 0 and variance 1.
DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, tuple[int, int]], Array]] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "t": lambda rng, shape: rng.standard_t(10, shape) * np.sqrt(0.8),
    "exponential": lambda rng, shape: rng.standard_exponential(shape) - 1,
}


@dataclass(frozen=True, eq=False)
class SimulatedRisk(Record):
    """Mean excess risk at each ``alpha``, with its standard error.

    Every α sees the same samples, so differences are far more precise than ``se`` suggests:
    ``difference_se`` is the standard error of the difference from the first α.
    """

    alpha: Array
    excess_risk: Array
    se: Array
    difference_se: Array
    best_alpha: float
    n: int
    rank: int
    repeats: int


def sample(cov: Any, n: int, *, distribution: str = "gaussian", rng: Seed = 0) -> Array:
    """Rows Σ^(1/2)·z, where z has independent entries of mean 0 and variance 1.

    ``distribution`` is "gaussian", "t" (10 degrees of freedom) or "exponential" (centred).
    """
    draw = DISTRIBUTIONS[check_choice(distribution, "distribution", DISTRIBUTIONS)]
    root = _root(read_covariance(cov, MAX_COLUMNS, "Use simulate.spiked."))
    return draw(check_rng(rng), (check_count(n, "n"), len(root))) @ root


def risk(
    cov: Any,
    rank: int,
    n: int,
    alpha: Any = None,
    *,
    repeats: int = 2000,
    distribution: str = "gaussian",
    known_mean: bool = True,
    rng: Seed = 0,
    executor: Executor | None = None,
) -> SimulatedRisk:
    """The excess risk of the attenuated projector, averaged over ``repeats`` samples of n rows.

    Arguments are those of ``theoretical_risk`` and ``sample``. The result is the same on any
    ``executor``.
    """
    alphas = PATHS["direct"].copy() if alpha is None else check_strengths(alpha, "direct").ravel()
    n, repeats = check_count(n, "n", 2), check_count(repeats, "repeats", 2, MAX_JOBS)
    check_choice(distribution, "distribution", DISTRIBUTIONS)
    check_executor(executor)
    with one_blas_thread():
        population = read_population(cov, rank)
        root = _root(population.cov)
    task = _Trials(population, root, n, alphas, distribution, check_flag(known_mean, "known_mean"))
    excess = np.vstack(list(run_batches(task, repeats, check_seed(rng), executor, "risk", 64)))
    mean, scale = excess.mean(axis=0), population.unit / np.sqrt(repeats)
    return SimulatedRisk(
        alpha=alphas,
        excess_risk=mean * population.unit,
        se=excess.std(axis=0, ddof=1) * scale,
        difference_se=(excess - excess[:, :1]).std(axis=0, ddof=1) * scale,
        best_alpha=float(alphas[mean.argmin()]),
        n=n,
        rank=population.rank,
        repeats=repeats,
    )


def _root(cov: Array) -> Array:
    values, vectors = np.linalg.eigh(cov)
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T


@dataclass(frozen=True)
class _Trials:
    population: Population
    root: Array
    n: int
    alphas: Array
    distribution: str
    known_mean: bool

    def __call__(self, generators: list[np.random.Generator]) -> Array:
        cov, rank = self.population.cov, self.population.rank
        excess = np.full((len(generators), len(self.alphas)), self.population.values[:rank].sum())
        for part in slices(len(generators), cov.size):
            scatter = np.array([self._scatter(generator) for generator in generators[part]])
            stack = DenseCovariances(self.root @ scatter @ self.root / self.n)
            for index, alpha in enumerate(self.alphas):
                bases = stack.solve(rank, np.full(len(scatter), alpha))
                excess[part, index] -= ((bases @ cov) * bases).sum(axis=(1, 2))
        return excess

    def _scatter(self, generator: np.random.Generator) -> Array:
        p = len(self.root)
        scatter, sums = np.zeros((p, p)), np.zeros(p)
        for rows in slices(self.n, p):
            z = DISTRIBUTIONS[self.distribution](generator, (rows.stop - rows.start, p))
            scatter += z.T @ z
            sums += 0 if self.known_mean else z.sum(axis=0)
        return scatter - np.outer(sums, sums / self.n)
