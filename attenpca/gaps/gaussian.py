"""What a Gaussian with a full covariance expects of each row's gaps.

With P the inverse covariance, the gaps m have covariance K = P_mm⁻¹ and mean K(Pμ − Px)_m, where x
is zero in the gaps. The work therefore grows with a row's gaps, not with its observed cells.
Where the gaps are the more, the observed cells are solved for instead.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.cells import Block, Cells
from ..data.rows import Moments
from ..linalg import packed
from ..runtime.arrays import Array, diagonals, squared_norms
from ..runtime.streams import sum_blocks
from ..runtime.threads import all_blas_threads

Runs = list[tuple[Array, Array]]


@dataclass(frozen=True)
class Completed:
    """A block's ``rows`` (B, m, p), filled by each Gaussian.

    For each of the block's gap ``runs``, ``systems`` has P_mm and ``covariances`` K, packed:
    (entry, row, B).
    """

    block: Block
    runs: Runs
    rows: Array
    systems: list[Array]
    covariances: list[Array]

    def moments(self, weights: Array) -> Moments:
        """The expected moments under each row of weights, by its own Gaussian or the only one."""
        count, p = len(weights), self.rows.shape[-1]
        spread = _summed(self.runs, self.covariances, weights, p)
        filled = Moments.of(np.repeat(self.rows, count // len(self.rows), axis=0), weights)
        return Moments(filled.total, filled.sums, filled.products + spread)


@dataclass(frozen=True)
class Gaussians:
    """A stack of them: ``means`` (B, p) and ``covariances`` (B, p, p)."""

    means: Array
    covariances: Array

    @cached_property
    def whitening(self) -> Array:
        with all_blas_threads(2 * self.means.shape[1] ** 3):
            return np.linalg.inv(np.linalg.cholesky(self.covariances))

    @cached_property
    def precisions(self) -> Array:
        """As a square, which stays definite where a plain inverse of collinear columns does not."""
        return self.whitening.mT @ self.whitening

    def take(self, chosen: Array) -> "Gaussians":
        return Gaussians(self.means[chosen], self.covariances[chosen])

    def complete(self, block: Block, rng: np.random.Generator | None = None) -> Completed:
        """With the gaps' conditional means or, given ``rng``, with a draw of them."""
        (count, p), values = self.means.shape, block.values.dense()
        runs = block.gap_runs(1 << count.bit_length() - 1)
        done = Completed(block, runs, np.repeat(values[None], count, axis=0), [], [])
        if not runs:
            return done
        precisions = np.moveaxis(self.precisions, 0, 2)
        pulls = (values @ precisions.reshape(p, -1)).reshape(len(values), p, count)
        np.subtract((self.precisions @ self.means[..., None])[..., 0].T, pulls, out=pulls)
        if rng is not None:
            # Noise of covariance P, on the gaps and times K, has covariance K.
            pulls += np.moveaxis(rng.standard_normal(values.shape) @ self.whitening, 0, 2)
        for cells, system, gaps, covariance in _solved(precisions, pulls, runs):
            done.rows.reshape(count, -1)[:, cells] = gaps
            done.systems.append(system)
            done.covariances.append(covariance)
        return done

    def log_likelihoods(self, done: Completed) -> Array:
        """Of each row's observed cells, (B, m), apart from a constant of the row's own."""
        total = squared_norms((done.rows - self.means[:, None]) @ self.whitening.mT)
        total -= 2 * np.log(np.abs(diagonals(self.whitening))).sum(axis=1, keepdims=True)
        for (rows, _), system in zip(done.runs, done.systems, strict=True):
            total[:, rows] += packed.log_determinant(system).T
        return -total / 2

    def judged(self, block: Block) -> tuple[Array, Array]:
        """The filled rows and their log-likelihoods, from the side with the smaller systems."""
        if not _mostly_gaps(block):
            done = self.complete(block)
            return done.rows, self.log_likelihoods(done)
        runs, pulls, systems, _ = self._by_observed(block)
        values, means = block.values.dense(), self.means[:, None]
        total = np.einsum("bmp,bmp->bm", pulls, values - means)
        for (rows, _), system in zip(runs, systems, strict=True):
            total[:, rows] += packed.log_determinant(system).T
        return np.where(block.mask.dense(), values, means + pulls @ self.covariances), -total / 2

    def moments(self, cells: Cells, weights: Array) -> Moments:
        def of_block(block: Block) -> tuple[Moments]:
            if _mostly_gaps(block):
                return (self._moments_by_observed(block, weights[:, block.rows]),)
            return (self.complete(block).moments(weights[:, block.rows]),)

        return sum_blocks(of_block, cells.blocks)[0]

    def _by_observed(self, block: Block) -> tuple[Runs, Array, list[Array], list[Array]]:
        """With W = Σ_oo⁻¹: the runs, each row's W(x − μ), and each run's packed Σ_oo and W."""
        count, values = len(self.means), block.values.dense()
        runs = block.observed_runs(1 << count.bit_length() - 1)
        pulls, systems, inverses = np.zeros((count, *values.shape)), [], []
        for cells, system, solution, inverse in _solved(
            np.moveaxis(self.covariances, 0, 2), values[..., None] - self.means.T, runs
        ):
            pulls.reshape(count, -1)[:, cells] = solution
            systems.append(system)
            inverses.append(inverse)
        return runs, pulls, systems, inverses

    def _moments_by_observed(self, block: Block, weights: Array) -> Moments:
        """A row is μ + Σ·W(x − μ), and its gaps have covariance Σ − Σ·W·Σ."""
        p, covariances = self.means.shape[1], self.covariances
        runs, pulls, _, inverses = self._by_observed(block)
        filled = Moments.of(self.means[:, None] + pulls @ covariances, weights)
        explained = covariances @ _summed(runs, inverses, weights, p) @ covariances
        spread = filled.total[:, None, None] * covariances - (explained + explained.mT) / 2
        return Moments(filled.total, filled.sums, filled.products + spread)


def _mostly_gaps(block: Block) -> bool:
    return bool(2 * block.counts.sum() < np.prod(block.mask.matrix.shape))


def _solved(
    matrices: Array, right: Array, runs: Runs
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Each row's own part of ``matrices`` (p, p, B), against its part of ``right`` (m, p, B).

    For each run: its cells' flat places, the packed systems, the cells' solutions, the inverses.
    """
    p, count = matrices.shape[1:]
    side = _padded_side(p, runs)
    # Padding gets an identity matrix, and so stays apart from the real cells.
    padded = np.repeat(np.eye(side)[..., None], count, axis=2)
    padded[:p, :p] = matrices
    for rows, columns in runs:
        cells, real = rows * p + np.minimum(columns, p - 1), columns < p
        system = padded.reshape(-1, count).take(_entries(columns, side), axis=0)
        solution, inverse = packed.solve(system, right.reshape(-1, count).take(cells, axis=0))
        yield cells[real], system, solution[real].T, inverse


def _summed(runs: Runs, matrices: list[Array], weights: Array, p: int) -> Array:
    """The rows' packed matrices, each in its own columns, under each row of weights."""
    count, side = len(weights), _padded_side(p, runs)
    upper = np.zeros(side * side * count)
    for (rows, columns), own in zip(runs, matrices, strict=True):
        places = _entries(columns, side)[..., None]
        places = places if count == 1 else places * count + np.arange(count)
        np.add.at(upper, places.ravel(), (own * weights.T[rows]).ravel())
    total = np.moveaxis(upper.reshape(side, side, count)[:p, :p], 2, 0)
    total = total + total.mT
    diagonals(total)[:] /= 2
    return total


def _padded_side(p: int, runs: Runs) -> int:
    return p + (len(runs[0][1]) if runs else 0)


def _entries(columns: Array, side: int) -> Array:
    """Where each row's packed P_mm lies in the flattened, padded matrix."""
    first, second = packed.indices(len(columns))
    return (columns * side)[first] + columns[second]
