"""Leading eigenvectors of one symmetric matrix or operator: algebraically largest first."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..runtime.arrays import Array, diagonals
from ..runtime.errors import InputError
from ..runtime.threads import all_blas_threads
from .subspace import orthonormal, whitened


def leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """The ``count`` largest eigenvalues, and their vectors as rows."""
    size = len(matrix)
    if size > max(700, 40 * count):
        values, vectors = leading_by_products(matrix, count, 0)
        if _nothing_missed(matrix, values, vectors):
            return values, vectors
    with all_blas_threads(size**3):
        if has_quick_subset(size, count):
            found = _leading_subset(matrix, count)
            if found is not None:
                return found
        values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors.T[::-1][:count]


def has_quick_subset(size: int, count: int) -> bool:
    return size > 24 and 4 * count <= size


def leading_of_stack(matrices: Array, count: int) -> tuple[Array, Array]:
    size = matrices.shape[-1]
    if size > max(24, count):
        values, vectors = zip(*(leading(matrix, count) for matrix in matrices), strict=True)
        return np.array(values), np.array(vectors)
    with all_blas_threads(4 * size**3):
        every, bases = np.linalg.eigh(matrices)
    return every[:, ::-1][:, :count], bases.mT[:, ::-1][:, :count]


def leading_of_rows(rows: Array, count: int) -> Array:
    """The leading right singular vectors, through the smaller Gram matrix."""
    wide = len(rows) < rows.shape[1]
    with all_blas_threads(rows.size * min(rows.shape)):
        gram = rows @ rows.T if wide else rows.T @ rows
    values, vectors = leading(gram, count)
    if values[-1] < 1e-7 * values[0] and min(rows.shape) <= 512:
        # Squaring has cost the last ones their digits.
        return np.linalg.svd(rows, full_matrices=False)[2][:count]
    return orthonormal(vectors @ rows) if wide else vectors


def rough_bases(
    targets: Callable[[Array], Iterable[Array]],
    matrix: Array,
    count: int,
    precision: type = np.float32,
) -> Array:
    """Of each matrix that ``targets`` makes from this one, well enough to rank them.

    Single precision halves the time, and will do unless the spectrum is steep.
    """
    bases = []
    for target in targets((matrix / (np.trace(matrix) or 1)).astype(precision)):
        values, basis = leading_by_products(target, count, 1e-5)
        if precision is np.float32 and values[-1] < 1e-4 * values[0]:
            return rough_bases(targets, matrix, count, np.float64)
        bases.append(basis)
    return whitened(np.array(bases, dtype=np.float64))


def _nothing_missed(matrix: Array, values: Array, vectors: Array) -> bool:
    """Lanczos can miss a copy of a repeated eigenvalue; a Cholesky factor rules that out."""
    rest = (vectors.T * (values - values[-1] + np.abs(values).max())) @ vectors
    rest -= matrix
    diagonals(rest)[:] += values[-1]
    with all_blas_threads(len(matrix) ** 3):
        return not lapack.dpotrf(rest.T, overwrite_a=True, clean=False)[1]


def _leading_subset(matrix: Array, count: int) -> tuple[Array, Array] | None:
    """Tridiagonalise, solve by MRRR, and transform back; None where MRRR gives up.

    The packaged driver bisects for a subset instead, which takes longer than all the rest.
    """
    size = len(matrix)
    reduce = lapack.get_lapack_funcs("sytrd", (matrix,))
    reduced, diagonal, beside, scales, _ = reduce(
        matrix.T, lower=True, lwork=size * (8 if size < 512 else 32)
    )
    found, values, vectors, failed = lapack.dstemr(
        diagonal, np.pad(beside, (0, 1)), 2, 0, 0, size - count + 1, size
    )
    if failed or found != count:
        return None
    vectors = vectors[:, :count].copy()
    vectors[1:] = lapack.dormqr("L", "N", reduced[1:, :-1], scales, vectors[1:], count)[0]
    return values[:count][::-1], vectors.T[::-1]


def leading_graded(matrix: Array, count: int, sizes: Array) -> Array:
    """Leading vectors where rows differ vastly in size.

    QR iteration keeps the small eigenvalues of a matrix that is ordered from large to small; the
    faster drivers keep them only to within rounding of the largest.
    """
    order = np.argsort(-sizes)
    vectors = linalg.eigh(matrix[np.ix_(order, order)], driver="ev", check_finite=False)[1]
    return vectors.T[::-1][:count, np.argsort(order)]


def leading_of_operator(
    apply: Callable[[Array], Array], size: int, count: int, tolerance: float = 0.0
) -> tuple[Array, Array]:
    """As ``leading``, for a matrix known by its action on rows of vectors."""
    if size <= max(2 * count + 2, 64):
        return leading(apply(np.eye(size)), count)
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    operator = LinearOperator((size, size), lambda v: apply(v.reshape(1, size))[0], dtype=float)
    start = np.random.default_rng(0).standard_normal(size)
    width = max(2 * count + 2, 20)
    # A tight cluster at the cut needs a wider basis; if even that fails, it is a tie in effect.
    for widen, accuracy in ((1, tolerance), (5, tolerance), (5, 1e-9), (5, 1e-4)):
        options = {"ncv": min(size, widen * width), "tol": accuracy, "maxiter": 100}
        with suppress(ArpackError):
            values, vectors = eigsh(operator, count, which="LA", v0=start, **options)
            break
    else:
        raise InputError("The leading eigenvalues are too crowded to separate. Try another rank.")
    order = np.argsort(-values)
    return values[order], vectors.T[order]


def leading_by_products(matrix: Array, count: int, tolerance: float) -> tuple[Array, Array]:
    """As ``leading``, by Lanczos where the matrix is large enough for that to be quicker."""
    if len(matrix) <= max(400, 20 * count):
        return leading(matrix, count)
    try:
        return leading_of_operator(
            lambda vectors: vectors.astype(matrix.dtype, copy=False) @ matrix,
            len(matrix),
            count,
            tolerance,
        )
    except InputError:
        # Lanczos has nothing to follow in a matrix of zeros, or of one repeated eigenvalue.
        values, vectors = np.linalg.eigh(matrix)
        return values[::-1][:count], vectors.T[::-1][:count]
