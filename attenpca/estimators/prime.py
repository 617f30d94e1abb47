"""primePCA (Zhu, Wang and Samworth 2022)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..covariance.sample import Stack
from ..data.cells import row_counts
from ..data.checked import read_data
from ..data.containers import Table, by_row_names, to_table
from ..data.options import check_count, check_flag, check_positive
from ..data.standardized import Prepared, prepare
from ..linalg.subspace import distance, orthonormal
from ..results.fit import Fit, History
from ..runtime.arrays import Array
from ..runtime.errors import ConvergenceWarning, InputError, warn
from ..runtime.progress import progress
from ..runtime.threads import one_blas_thread
from ..selection.candidates import Plan, Solved
from .assemble import fit_plan
from .opw import Opw, opw_basis, refuse_too_wide, repeated
from .prime_steps import (
    Problem,
    Refinement,
    Regression,
    least_squares_update,
    plain_update,
    regress,
    screened,
)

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
    absent: str | None = None,
    center: Any = True,
    scale: Any = False,
) -> Fit:
    """primePCA: fill in well-observed rows from the basis, refit the basis, and repeat.

    Parameters
    ----------
    x, rank, absent, center, scale : as for ``opw_pca``.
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
    data = read_data(x, absent=absent, usual="missing").with_dense_zeros("prime_pca")
    if init is None:
        refuse_too_wide(data)
    prepared = prepare(data, center, scale)
    rank = prepared.check_rank(rank)
    given = None if init is None else _read_init(init, prepared, rank)
    settings = {"estimator": "prime_pca", "rank": rank, "init": given, **options}
    return fit_plan(prime_plan(prepared, settings), "prime", settings, keep_center=True)


def prime_plan(prepared: Prepared, settings: Mapping[str, Any]) -> Plan:
    return Prime(prepared, settings).plan(settings["rank"])


@dataclass(frozen=True)
class Prime(Opw):
    settings: Mapping[str, Any]

    def solve(self, stack: Stack, rank: int, members: Array, rough: bool) -> Solved:
        prepared, cells = self.prepared, self.cells(stack)
        init, sigma, max_iter, tol, accelerate = (
            self.settings[name] for name in ("init", "sigma", "max_iter", "tol", "accelerate")
        )
        start = opw_basis(cells, rank) if init is None else orthonormal(init[prepared.live].T)
        rows = slice(None) if stack.counts is None else repeated(stack.counts[0])
        counts = row_counts(prepared.rows.values)[rows]
        problem = screened(cells, counts, len(prepared.center), rank, sigma)
        run = _accelerated(problem, start, max_iter, tol) if accelerate else None
        notes = ("Acceleration failed its check; the plain iteration was run.",) * (
            accelerate and run is None
        )
        run = run or _plain(problem, start, max_iter, tol)
        if run.problem:
            warn(run.problem, ConvergenceWarning)
        used = np.zeros(prepared.data.shape[0], dtype=bool)
        used[np.arange(len(used))[prepared.kept][rows]] = run.used
        fields = {
            "n_iter": len(run.steps),
            "history": History(np.array(run.losses) * prepared.unit**2, np.array(run.steps), used),
            "notes": notes + ((run.problem,) if run.problem else ()),
        }
        return Solved(run.basis[None], None, not run.problem, fields)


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


def _read_init(init: Any, prepared: Prepared, rank: int) -> Array:
    columns = prepared.data.columns
    given = (
        Table(init.loadings, rows=init.columns) if isinstance(init, Fit) else to_table(init, "init")
    )
    basis = by_row_names(given, columns, "init")
    shape = (prepared.data.shape[1], rank)
    if not isinstance(basis, np.ndarray) or basis.shape != shape:
        raise InputError(f"init must be a dense matrix of shape {shape}; got shape {basis.shape}.")
    if not np.isfinite(basis).all() or np.linalg.matrix_rank(basis[prepared.live]) < rank:
        raise InputError("init must be finite, with linearly independent columns.")
    return basis.copy()
