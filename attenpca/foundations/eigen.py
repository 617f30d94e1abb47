"""Leading eigenvectors of one symmetric matrix or operator: algebraically largest first."""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from .arrays import Array, squared_norms
from .subspace import orthonormal
from .threads import all_blas_threads


def leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """The ``count`` largest eigenvalues, and their vectors as rows."""
    size = len(matrix)
    with all_blas_threads(size**3):
        if size > 24 and 4 * count <= size:
            found = _leading_subset(matrix, count)
            if found is not None:
                return found
        values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors.T[::-1][:count]


def _leading_subset(matrix: Array, count: int) -> tuple[Array, Array] | None:
    """Tridiagonalise, solve by MRRR, and transform back; None where MRRR gives up.

    The packaged driver bisects for a subset instead, which takes longer than all the rest.
    """
    size = len(matrix)
    reduced, diagonal, beside, scales, _ = lapack.dsytrd(
        matrix.T, lower=True, lwork=size * (8 if size < 512 else 32)
    )
    found, values, vectors, failed = lapack.dstemr(
        diagonal, np.append(beside, 0), 2, 0, 0, size - count + 1, size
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
    from scipy.sparse.linalg import LinearOperator, eigsh

    operator = LinearOperator((size, size), lambda v: apply(v.reshape(1, size))[0], dtype=float)
    start = np.random.default_rng(0).standard_normal(size)
    width = min(size, max(3 * count, 20))
    values, vectors = eigsh(operator, count, which="LA", v0=start, ncv=width, tol=tolerance)
    order = np.argsort(-values)
    return values[order], vectors.T[order]


def leading_from(matrix: Array, count: int, start: Array, floor: float, tolerance: float) -> Array:
    """Refine ``start``, which has spare rows, by Chebyshev-filtered subspace iteration.

    ``floor`` is a lower bound on the spectrum. The first ``count`` rows returned span the leading
    subspace to about ``tolerance``; where that is slow to come, they are computed directly.
    """
    basis = start
    for _ in range(8):
        image = basis @ matrix
        values, rotation = np.linalg.eigh(image @ basis.T)
        values, rotation = values[::-1], rotation.T[::-1]
        basis, image = rotation @ basis, rotation @ image
        residual = np.sqrt(squared_norms(image - values[:, None] * basis))
        if basis is not start and _settled(values, residual, count, tolerance):
            return basis
        half = (values[-1] - floor) / 2
        if half <= 1e-9 * abs(values[0]):
            break
        middle = floor + half
        # The degree is capped so that the largest direction cannot swamp the others in rounding.
        growth = np.log10(2 * (values[0] - middle) / half)
        previous, basis = basis, (image - middle * basis) / half
        for _ in range(int(np.clip(12 / growth, 1, 7)) - 1):
            previous, basis = basis, (basis @ matrix - middle * basis) * (2 / half) - previous
        basis = orthonormal(basis)
    return leading(matrix, len(start))[1]


def _settled(values: Array, residual: Array, count: int, tolerance: float) -> bool:
    inside = residual[:count] <= tolerance * (values[:count] - values[-1])
    ordered = residual[count] ** 2 <= 0.1 * (values[count - 1] - values[count]) * (
        values[count] - values[-1]
    )
    return bool(inside.all() and ordered)
