"""Bayes PCA: the estimator for missing cells that needs no tuning and uses every row."""

from typing import Any

import numpy as np

from ..foundations.arrays import Array
from ..foundations.data import read_data
from ..foundations.errors import ConvergenceWarning, warn
from ..foundations.fit import Fit
from ..foundations.prepared import Prepared, prepare
from ..foundations.subspace import orthonormal
from ..foundations.threads import one_blas_thread
from .assemble import assemble, noted
from .caution import with_caution
from .conditional import Models
from .spectral_start import spectral_start
from .variational import MAX_SWEEPS, Solution, fit_models, start_from, strengths


@one_blas_thread()
def bayes_pca(x: Any, rank: int, *, center: bool = True, scale: bool = False) -> Fit:
    """Variational Bayes PCA (after Ilin and Raiko 2010) for data with missing cells.

    Components that the data does not support are shrunk to nothing in the predictions. The fit
    still has ``rank`` orthonormal loadings, and warns and notes how many were supported.

    Parameters
    ----------
    x : n × p array or frame with NaN or null where missing, or a SciPy sparse matrix whose stored
        entries are the observed cells.
    rank : the number of components.
    center, scale : estimate each column's mean; divide by its observed standard deviation.

    Examples
    --------
    >>> from attenpca import bayes_pca, simulate, sin_theta
    >>> truth = simulate.spiked(300, 40, 2, strength=10)
    >>> fit = bayes_pca(simulate.missing(truth.x, "H1", observed=0.3), 2)
    >>> sin_theta(fit, truth.loadings) < 0.2
    True
    """
    prepared = prepare(read_data(x), center, scale)
    rank = prepared.check_rank(rank, conditioning=True)
    solution, spare = solve_bayes(prepared, rank)
    fit = assemble(
        prepared,
        span_of(solution.models, spare)[0],
        model=with_caution(prepared.cells, solution.models),
        noise=float(solution.models.noise[0]),
        method="bayes",
        settings={"estimator": "bayes_pca", "rank": rank, "center": center, "scale": scale},
        converged=report_convergence(solution),
        n_iter=int(solution.n_iter[0]),
    )
    supported = np.count_nonzero(strengths(prepared.cells, solution.models) > 1.5)
    if supported < solution.models.rank:
        note = (
            f"The data supports only {supported} of the {rank} components; the others are no "
            "stronger than noise, and were shrunk toward zero. See choose_rank."
        )
        return noted(fit, note)
    return fit


def solve_bayes(prepared: Prepared, rank: int) -> tuple[Solution, Array]:
    """The model of all the rows, and the ``rank`` vectors that it started from."""
    cells = prepared.cells
    start = spectral_start(cells, rank)
    # With noise, p − 1 components already give every covariance.
    initial = start_from(cells, start[: max(1, cells.shape[1] - 1)])
    return fit_models(cells, initial, np.ones((1, cells.shape[0])), prepared.centered), start


def report_convergence(solution: Solution) -> bool:
    if not solution.converged.all():
        warn(
            f"Bayes PCA had not settled after {MAX_SWEEPS} sweeps. Try a lower rank.",
            ConvergenceWarning,
        )
    return bool(solution.converged.all())


def span_of(models: Models, spare: Array) -> Array:
    """Each model's subspace, topped up from ``spare`` where it was shrunk to nothing."""
    weights = models.a[:-1].swapaxes(0, 1)
    _, sizes, vectors = np.linalg.svd(weights, full_matrices=False)
    supported = (sizes**2 > 1e-3 * models.noise[:, None]).sum(axis=1)
    bases = np.empty((len(vectors), *spare.shape))
    bases[:, : models.rank] = vectors
    for problem in np.flatnonzero(supported < len(spare)):
        kept = vectors[problem, : supported[problem]]
        rest = np.linalg.svd(spare - (spare @ kept.T) @ kept, full_matrices=False)[2]
        bases[problem] = orthonormal(np.vstack([kept, rest])[: len(spare)])
    return bases
