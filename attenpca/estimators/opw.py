"""The observed-proportion-weighted (OPW) estimator, which is also primePCA's start."""

from typing import Any

import numpy as np
from scipy import sparse

from ..foundations.arrays import Array, slices
from ..foundations.cells import Cells
from ..foundations.data import Data, read_data
from ..foundations.eigen import leading_by_products
from ..foundations.errors import InputError
from ..foundations.fit import Fit
from ..foundations.prepared import prepare
from ..foundations.threads import all_blas_threads, one_blas_thread
from .assemble import assemble
from .variational import model_for_basis

MAX_COLUMNS = 25_000


@one_blas_thread()
def opw_pca(x: Any, rank: int, *, center: bool = True, scale: bool = False) -> Fit:
    """Leading eigenvectors of the pairwise-complete covariance (Zhu, Wang and Samworth 2022).

    Each product of two columns is averaged over the rows that observe both. It needs p² memory,
    so it takes at most 25,000 columns. Arguments are as for ``bayes_pca``, except that ``center``
    subtracts the observed means.
    """
    data = read_data(x)
    refuse_too_wide(data)
    prepared = prepare(data, center, scale)
    rank = prepared.check_rank(rank, conditioning=True)
    basis = opw_basis(prepared.cells, rank)
    return assemble(
        prepared,
        basis,
        model=model_for_basis(prepared.cells, basis, center),
        keep_center=True,
        method="opw",
        settings={"estimator": "opw_pca", "rank": rank, "center": center, "scale": scale},
    )


def refuse_too_wide(data: Data) -> None:
    if data.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The OPW estimate needs a p × p matrix, and x has {data.shape[1]} columns; the limit "
            f"is {MAX_COLUMNS}. Use bayes_pca, or give its fit to prime_pca as init."
        )


def opw_basis(cells: Cells, rank: int) -> Array:
    n, p = cells.shape
    crowded = (cells.row_counts.astype(float) ** 2).sum() > 3e-3 * n * p * p
    covariance = np.empty((p, p))
    # In strips, so that the counts never take a second p × p array.
    for strip in slices(p, p, 2**25):
        products, counts = np.zeros((2, strip.stop - strip.start, p))
        for block in cells.blocks:
            _add_products(products, block.values.matrix, strip, crowded, np.float64)
            _add_products(counts, block.mask.matrix, strip, crowded, np.float32)
        np.divide(products, np.maximum(counts, 1, out=counts), out=covariance[strip])
    return leading_by_products(covariance, rank, 1e-12)[1]


def _add_products(total: Array, matrix: Any, strip: slice, crowded: bool, dtype: type) -> None:
    if sparse.issparse(matrix) and not crowded:
        total += (matrix[:, strip].T @ matrix).toarray()
        return
    for rows in slices(matrix.shape[0], 1, max(512, 2**18 // matrix.shape[1])):
        part = matrix[rows].astype(dtype, copy=False)
        part = part.toarray() if sparse.issparse(part) else part
        with all_blas_threads(part.size * len(total)):
            total += part[:, strip].T @ part
