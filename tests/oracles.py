"""Slow, literal versions of the algorithms. They share no code with the package."""

import itertools

import numpy as np
from scipy import sparse


def top(matrix, rank):
    return np.linalg.eigh(matrix)[1][:, ::-1][:, :rank]


def angle(a, b):
    a, b = np.linalg.qr(a)[0], np.linalg.qr(b)[0]
    return np.linalg.norm(b - a @ (a.T @ b))


def attenuated(cov, alpha):
    return cov - alpha * np.diag(np.diag(cov))


def pooled(cov, layout, window):
    """Every entry averaged over all the shifts that keep both of its columns inside the layout."""
    places = np.array(list(np.ndindex(*layout)))
    total, weight = np.zeros_like(cov), np.zeros_like(cov)
    for shift in itertools.product(*(range(1 - size, size) for size in layout)):
        moved = places + shift
        inside = np.flatnonzero(((moved >= 0) & (moved < layout)).all(axis=1))
        source = np.ravel_multi_index(moved[inside].T, layout)
        kernel = np.exp(-0.5 * np.sum((np.array(shift) / window) ** 2))
        total[np.ix_(inside, inside)] += kernel * cov[np.ix_(source, source)]
        weight[np.ix_(inside, inside)] += kernel
    return total / weight


def held_out_loss(train, test, rank, alphas, windows=None, layout=None, center=True, scale=False):
    """Summed loss on the test rows for each candidate."""
    mean = train.mean(axis=0) * center
    spread = np.sqrt(((train - mean) ** 2).sum(axis=0) / (len(train) - 1)) if scale else 1
    train, test = (train - mean) / spread, (test - mean) / spread
    cov = train.T @ train / (len(train) - 1)
    windows = np.full(len(alphas), np.nan) if windows is None else windows
    pools = {window: pooled(cov, layout, window) for window in set(windows[~np.isnan(windows)])}
    losses = []
    for alpha, window in zip(alphas, windows, strict=True):
        target = attenuated(cov, alpha) if np.isnan(window) else cov + alpha * (pools[window] - cov)
        basis = top(target, rank)
        losses.append(((test - test @ basis @ basis.T) ** 2).sum())
    return np.array(losses)


def cv_curve(x, rank, labels, alphas, **options):
    parts = [
        held_out_loss(x[labels != fold], x[labels == fold], rank, alphas, **options)
        for fold in np.unique(labels)
    ]
    return np.sum(parts, axis=0) / len(x)


def prime_step(x, basis, sigma):
    """One step of the paper's iteration on centred data; also the rows used."""
    p, rank = basis.shape
    filled, used = [], []
    for row in x:
        seen = ~np.isnan(row)
        bound = np.sqrt(seen.sum() / p) / sigma
        used.append(seen.sum() > rank and np.linalg.svd(basis[seen])[1][-1] >= bound)
        if used[-1]:
            filled.append(np.where(seen, row, basis @ np.linalg.lstsq(basis[seen], row[seen])[0]))
    return np.linalg.svd(np.array(filled), full_matrices=False)[2][:rank].T, np.array(used)


def conditional_fill(x, mean, cov):
    """Gaussian conditional means of the missing cells."""
    filled = x.copy()
    for row in filled:
        gap = np.isnan(row)
        seen = ~gap
        solved = np.linalg.solve(cov[np.ix_(seen, seen)], row[seen] - mean[seen])
        row[gap] = mean[gap] + cov[np.ix_(gap, seen)] @ solved
    return filled


def spiked(rng, n, p, spreads, noise=1.0):
    basis = np.linalg.qr(rng.normal(size=(p, len(spreads))))[0]
    return (rng.normal(size=(n, len(spreads))) * spreads) @ basis.T + noise * rng.normal(
        size=(n, p)
    )


def hide(rng, x, share):
    return np.where(rng.random(x.shape) < share, np.nan, x)


def observed_entries(x):
    cells = np.nonzero(x == x)
    return sparse.csr_array((x[cells], cells), shape=x.shape)


def cell_error(filled, truth):
    return np.sqrt(np.mean(((filled - truth) / truth.std(axis=0)) ** 2))


def expected_covariance(x, mean, cov, weights=None):
    """The filled rows' covariance, plus the mean conditional covariance of their gaps."""
    weights = np.ones(len(x)) if weights is None else weights
    spread = np.zeros_like(cov)
    for gap, weight in zip(np.isnan(x), weights, strict=True):
        explained = cov[np.ix_(gap, ~gap)] @ np.linalg.solve(
            cov[np.ix_(~gap, ~gap)], cov[np.ix_(~gap, gap)]
        )
        spread[np.ix_(gap, gap)] += weight * (cov[np.ix_(gap, gap)] - explained)
    divisor = weights.sum() - weights @ weights / weights.sum()
    return np.cov(conditional_fill(x, mean, cov).T, aweights=weights) + spread / divisor


def unequal_blocks(rng, n, p, n_blocks=4):
    """Exactly uncorrelated blocks: the narrow ones lead at α = 0 and the wide ones at α = 1."""
    scores = rng.normal(size=(n, n - 1))
    scores = np.linalg.qr(scores - scores.mean(axis=0))[0] * np.sqrt(n - 1)
    lone = min(24, n // 2, p // 3)
    columns = [scores[:, :lone] * np.linspace(6, 4, lone)]
    for index, size in enumerate(np.diff(np.linspace(lone, p, n_blocks + 1).astype(int))):
        columns.append(scores[:, [lone + index]] * np.full(size, (3.5 - 0.3 * index) / size**0.5))
    return np.hstack(columns)


def hard_data(kind, rng, n, p):
    if kind == "noise":
        return rng.normal(size=(n, p))
    if kind == "spiked":
        return spiked(rng, n, p, np.linspace(8, 2, min(p, 6)), rng.uniform(0.5, 2, p))
    if kind == "smooth":
        return rng.normal(size=(n, p)).cumsum(axis=1)
    if kind == "lognormal":
        return spiked(rng, n, p, [5, 3]) * rng.lognormal(0, 1, p)
    if kind == "blocks":
        return unequal_blocks(rng, n, p)
    if kind == "noisy blocks":
        return unequal_blocks(rng, n, p) + 0.01 * rng.normal(size=(n, p))
    if kind == "heavy":
        return rng.standard_t(2, size=(n, p))
    assert kind == "counts"
    return rng.poisson(rng.lognormal(0, 1.2, p) * rng.gamma(3, 1, (n, 1))) + 1e-3 * rng.random(
        (n, p)
    )


HARD_KINDS = ("noise", "spiked", "smooth", "lognormal", "blocks", "noisy blocks", "heavy", "counts")
