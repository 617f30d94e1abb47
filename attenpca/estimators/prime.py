"""primePCA (Zhu, Wang and Samworth 2022)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..foundations.arrays import Array
from ..foundations.convert import to_table
from ..foundations.data import read_data
from ..foundations.errors import ConvergenceWarning, InputError, warn
from ..foundations.fit import Fit, History
from ..foundations.options import check_count, check_flag, check_positive
from ..foundations.prepared import Prepared, prepare
from ..foundations.progress import progress
from ..foundations.subspace import distance, orthonormal
from ..foundations.threads import one_blas_thread
from .assemble import assemble
from .opw import opw_basis, refuse_too_wide
from .prime_steps import (
    Problem,
    Refinement,
    Regression,
    least_squares_update,
    plain_update,
    regress,
    screened,
)
from .variational import model_for_basis

MAX_ACCELERATED_SWEEPS = 200


@one_blas_thread()
def prime_pca(
    x: Any,
    rank: int,
    *,
    init: Any = None,
    sigma: float = 10,
    max_iter: int = 1000,
    tol: float = 1e-5,
    accelerate: bool = False,
    center: bool = True,
    scale: bool = False,
) -> Fit:
    """primePCA: fill in well-observed rows from the basis, refit the basis, and repeat.

    Parameters
    ----------
    x, rank, center, scale : as for ``opw_pca``.
    init : a p × rank basis or a fit to start from; by default, the OPW estimate.
    sigma : the row screen. A row with observed columns J is used when |J| > rank and the smallest
        singular value of the basis on J is at least √(|J|/p)/sigma.
    max_iter : the most steps. Stopping early regularises, so this is a statistical choice.
    tol : stop when a step moves the basis by less, in Frobenius sin Θ distance.
    accelerate : seek the same fixed point by alternating least squares. That answer is kept only
        if a plain step leaves it in place; otherwise the plain iteration is run.

    Returns
    -------
    A ``Fit``, whose ``history`` has each step's loss and size, and the rows used.
    """
    options = {
        "sigma": check_positive(sigma, "sigma"),
        "max_iter": check_count(max_iter, "max_iter"),
        "tol": check_positive(tol, "tol", zero=True),
        "accelerate": check_flag(accelerate, "accelerate"),
    }
    data = read_data(x)
    if init is None:
        refuse_too_wide(data)
    prepared = prepare(data, center, scale)
    rank = prepared.check_rank(rank, conditioning=True)
    cells = prepared.cells
    given = None if init is None else _read_init(init, prepared, rank)
    start = opw_basis(cells, rank) if given is None else orthonormal(given[prepared.live].T)
    problem = screened(cells, _row_counts(prepared), data.shape[1], rank, options["sigma"])

    run = _accelerated(problem, start, int(max_iter), tol) if accelerate else None
    notes = ("Acceleration failed its check; the plain iteration was run.",) * (
        accelerate and run is None
    )
    run = run or _plain(problem, start, int(max_iter), tol)
    if run.problem:
        warn(run.problem, ConvergenceWarning)
    used = np.zeros(data.shape[0], dtype=bool)
    used[prepared.kept] = run.used
    settings = {"estimator": "prime_pca", "rank": rank, "init": given, **options}
    return assemble(
        prepared,
        run.basis,
        model=model_for_basis(cells, run.basis, center),
        keep_center=True,
        method="prime",
        settings=settings | {"center": center, "scale": scale},
        converged=not run.problem,
        n_iter=len(run.steps),
        history=History(np.array(run.losses) * prepared.unit**2, np.array(run.steps), used),
        notes=notes + ((run.problem,) if run.problem else ()),
    )


@dataclass
class _Run:
    basis: Array
    used: Array = field(default_factory=lambda: np.zeros(0, dtype=bool))
    losses: list[float] = field(default_factory=list)
    steps: list[float] = field(default_factory=list)
    problem: str = ""

    def advance(self, fit: Regression, basis: Array, step: float) -> float:
        self.basis, self.used = basis, fit.used
        self.losses.append(fit.loss)
        self.steps.append(step)
        return step


def _plain(problem: Problem, start: Array, max_iter: int, tol: float) -> _Run:
    run, known, landmark, rescreened = _Run(start), Refinement(), start, False
    for count in progress(range(1, max_iter + 1), max_iter, "primePCA"):
        fit = regress(problem, run.basis)
        rescreened |= count > 1 and not np.array_equal(fit.used, run.used)
        # A warm update cannot leave a start that is invariant but not leading.
        step = run.advance(fit, *plain_update(fit, known if count > 1 else None))
        if step < tol:
            return run
        if rescreened and distance(landmark, run.basis) < 1e-4 * step:
            run.problem = (
                f"primePCA was stopped in a cycle after {count} steps: rows keep entering and "
                f"leaving the screen, moving the basis by {step:.2g}. "
                "Change sigma, or use bayes_pca."
            )
            return run
        # Landmarks at doubling intervals find a cycle of any length (Brent's method).
        if count & (count - 1) == 0:
            landmark, rescreened = run.basis, False
    run.problem = (
        f"primePCA stopped at max_iter={max_iter}, with a last step of {run.steps[-1]:.2g} "
        f"against tol={tol:g}. Stopping early regularises; for the fixed point, raise max_iter."
    )
    return run


def _accelerated(problem: Problem, start: Array, max_iter: int, tol: float) -> _Run | None:
    run, fit = _Run(start), regress(problem, start)
    # A basis that collapses on a few columns can be a fixed point too, but it sheds the rows.
    fewest = 0.9 * np.count_nonzero(fit.used)
    for _ in range(min(max_iter - 1, MAX_ACCELERATED_SWEEPS)):
        step = run.advance(fit, *least_squares_update(problem.cells, fit))
        try:
            fit = regress(problem, run.basis)
        except InputError:
            return None
        if np.count_nonzero(fit.used) < fewest:
            return None
        if step < tol:
            return run if run.advance(fit, *plain_update(fit)) < tol else None
    return None


def _row_counts(prepared: Prepared) -> Array:
    if isinstance(prepared.entries, np.ndarray):
        return np.count_nonzero(prepared.entries == prepared.entries, axis=1)
    return np.diff(prepared.entries.indptr)


def _read_init(init: Any, prepared: Prepared, rank: int) -> Array:
    columns = prepared.data.columns
    if isinstance(init, Fit) and columns and init.columns and init.columns != columns:
        raise InputError("init was fitted to other columns than those of x, or in another order.")
    basis = init.loadings if isinstance(init, Fit) else to_table(init, "init").values
    basis = basis[:, None] if basis.ndim == 1 else basis
    shape = (prepared.data.shape[1], rank)
    if not isinstance(basis, np.ndarray) or basis.shape != shape:
        raise InputError(f"init must be a dense matrix of shape {shape}; got shape {basis.shape}.")
    if not np.isfinite(basis).all() or np.linalg.matrix_rank(basis[prepared.live]) < rank:
        raise InputError("init must be finite, with linearly independent columns.")
    return basis.copy()
