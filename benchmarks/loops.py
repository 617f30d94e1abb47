"""The cross-validation loops that one would write by hand, for comparison."""

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

ALPHAS = np.arange(21) / 20


def _folds(x):
    labels = np.arange(len(x)) % 5
    for fold in range(5):
        train, held = x[labels != fold], x[labels == fold]
        mean = train.mean(axis=0)
        yield (train - mean) / np.sqrt(len(train) - 1), held - mean


def _loss(held, basis):
    return (held**2).sum() - ((held @ basis) ** 2).sum()


def _top(matrix, rank):
    return linalg.eigh(matrix, subset_by_index=[len(matrix) - rank, len(matrix) - 1])[1]


def dense_loop(x, rank):
    losses = []
    for z, held in _folds(x):
        cov = z.T @ z
        diagonal = np.diag(np.diag(cov))
        losses.append([_loss(held, _top(cov - alpha * diagonal, rank)) for alpha in ALPHAS])
    return np.sum(losses, axis=0) / len(x)


def arpack_loop(x, rank, tuned=True):
    """If ``tuned``, warm-started and no more accurate than needed; else at its defaults."""
    losses, p = [], x.shape[1]
    for z, held in _folds(x):
        variances, start = (z**2).sum(axis=0), np.ones(p)
        losses.append([])
        for alpha in ALPHAS:
            operator = LinearOperator(
                (p, p), lambda v, z=z, d=alpha * variances: z.T @ (z @ v) - d * v, dtype=float
            )
            options = {"v0": start, "tol": 1e-6} if tuned else {}
            basis = eigsh(operator, rank, which="LA", **options)[1]
            start = basis.sum(axis=1)
            losses[-1].append(_loss(held, basis))
    return np.sum(losses, axis=0) / len(x)
