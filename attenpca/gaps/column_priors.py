"""What the columns of a factor model teach each other about their weights, means and noise.

A well-observed column's priors are in units of its own noise or variance, so no change of units
moves it. A thin column also shares priors in the data's units. Their widths are learned: columns
in different units, or at different offsets, make them flat.
"""

from dataclasses import dataclass

import numpy as np

from ..linalg import packed
from ..runtime.arrays import Array, diagonals
from .factor_model import Models
from .observed import Columns

# Each column's noise, as a share of its variance, is shrunk toward the others' by this many cells.
NOISE_CELLS = 4
# As a share of a column's variance; it keeps the small systems solvable on noise-free data.
NOISE_FLOOR = 1e-9
# Degrees of freedom of the weights' prior. A normal one erases a component that few columns carry.
WEIGHT_FREEDOM = 2
REWEIGHTINGS = 3
# A column this many standard deviations from the others is taken not to be one of them.
STRANGER = 4


@dataclass(frozen=True)
class WeightPrior:
    """(a − m)ᵀΛ(a − m)/noise: the packed Λ, Λm and mᵀΛm, and where the mean's prior is flat."""

    precision: Array
    pull: Array | float
    energy: Array | float
    flat_mean: Array | bool


def weight_prior(models: Models, columns: Columns, center: bool) -> WeightPrior:
    k, own = models.rank, _own_precisions(models, columns)
    if not (center and columns.thin.any()):
        return WeightPrior(own, 0.0, 0.0, center)

    # Each column's weights, and its mean's distance from the grand mean, over its noise.
    spread = np.sqrt(models.noise)
    levels = columns.offsets + columns.sizes * models.a[k]
    grand = (levels * _shares(columns.varies / (spread * columns.sizes) ** 2)).sum(axis=1)[:, None]
    anchor = (grand - columns.offsets) / columns.sizes
    terms = (models.a / spread).swapaxes(0, 1)
    terms[:, k] -= anchor / spread
    teaching = _shares(~columns.constant)
    doubt = packed.unpack(np.einsum("lbp,bp->lb", models.uncertainty, teaching / models.noise)).T
    moments = (terms * teaching[:, None]) @ terms.mT + doubt
    # A few columns would fit their own prior too closely, so k + 3 imagined ones join them, with
    # no pattern in their weights and with means as spread as the noise.
    trust = spread.shape[1] / (spread.shape[1] + k + 3)
    typical = trust * (terms @ teaching[..., None])
    moments[:, k, :k] *= trust
    moments[:, :k, k] *= trust
    moments[:, k, k] += 1 - trust
    covariance = moments - typical * typical.mT
    shared = _inverse(covariance)

    sharing = columns.thin & ~_strangers(columns)
    mean = typical * spread[:, None]
    mean[:, k] += anchor
    pull = (shared @ mean) * sharing[:, None]
    precision = np.where(sharing, packed.pack(shared.T)[..., None], own)
    return WeightPrior(precision, pull.swapaxes(0, 1), (pull * mean).sum(axis=1), ~sharing)


def _own_precisions(models: Models, columns: Columns) -> Array:
    """Student's t for the weights: one learned normal, widened for columns that lie far out."""
    k = models.rank
    moments, (first, second) = models.whitened_moments[: packed.length(k)], packed.indices(k)
    moments, mirrored = moments.swapaxes(0, 1), np.where(first == second, 1, 2)
    trust = np.ones(columns.varies.shape)
    for _ in range(REWEIGHTINGS):
        scatter = (moments @ _shares(columns.varies * trust)[..., None])[..., 0]
        precision = packed.pack(_inverse(packed.unpack(scatter.T).T).T)
        distances = ((precision.T * mirrored)[:, None] @ moments)[:, 0]
        trust = (WEIGHT_FREEDOM + k) / (WEIGHT_FREEDOM + distances)
    # The mean's prior is flat.
    return np.vstack([precision, np.zeros((k + 1, len(trust)))])[..., None] * trust


def _strangers(columns: Columns) -> Array:
    """Among many columns, one with a far-off mean would not widen the prior enough to escape it."""
    teaching = _shares(columns.counts > 0)
    means = columns.offsets + columns.sizes * columns.means
    squares = (means - (teaching * means).sum(axis=1, keepdims=True)) ** 2
    usual = (teaching * squares).sum(axis=1, keepdims=True)
    error = columns.variances * columns.sizes**2 / np.maximum(columns.counts, 1)
    return (squares > STRANGER**2 * (usual + error)) & (columns.counts > 0)


def shrunk_noise(squares: Array, freedom: Array, columns: Columns) -> Array:
    """Each column's noise, from its residual sum of ``squares`` on so many degrees of freedom."""
    varies = columns.varies
    variances, freedom = np.where(varies, columns.variances, 1), np.maximum(freedom, 1e-3) * varies
    teaching = _shares(freedom / (freedom + NOISE_CELLS))
    shares = np.maximum(squares / np.maximum(freedom, 1e-3) / variances, NOISE_FLOOR)
    typical = np.exp((teaching * np.log(shares)).sum(axis=1, keepdims=True))
    noise = variances * (freedom * shares + NOISE_CELLS * typical) / (freedom + NOISE_CELLS)
    if columns.thin.any():
        pooled = _pooled(shares * variances, noise, freedom, columns)
        noise = np.where(columns.thin, np.maximum(pooled, NOISE_FLOOR * columns.variances), noise)
    return np.where(columns.constant, NOISE_FLOOR, noise)


def _pooled(raw: Array, alone: Array, freedom: Array, columns: Columns) -> Array:
    """Shrunk, on the log scale and in the data's units, as far as the columns' noises agree."""
    from scipy.special import digamma, zeta

    # The mean and variance of log χ²/d.
    half = np.maximum(freedom, 1) / 2
    bias, error = digamma(half) - np.log(half), zeta(2, half)
    units = 2 * np.log(columns.sizes)
    logs, teaching = np.log(raw) - bias + units, _shares((freedom > 0) / (1 + error) ** 2)
    common = (teaching * logs).sum(axis=1, keepdims=True)
    between = (teaching * ((logs - common) ** 2 - error)).sum(axis=1, keepdims=True).clip(0)
    limit = STRANGER * np.sqrt(error)
    shift = np.clip((common - units - np.log(alone)) * error / (error + between), -limit, limit)
    return np.where(freedom > 0, alone * np.exp(shift), np.exp(common - units))


def _shares(weights: Array) -> Array:
    weights = weights + 1e-300
    return weights / weights.sum(axis=1, keepdims=True)


def _inverse(covariances: Array) -> Array:
    """Kept definite where a component has been shrunk to nothing."""
    result = covariances.copy()
    diagonals(result)[:] += 1e-13 * diagonals(covariances) + 1e-12
    return np.linalg.inv(result)
