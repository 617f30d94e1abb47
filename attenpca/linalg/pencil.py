"""Leading subspaces of A − αE along a grid of α, for a stack of dense pencils.

One full eigendecomposition, at an anchor, serves the grid points around it: in its eigenbasis the
leading subspace is the graph [I, X(t)] of a power series in the offset t. A point is accepted only
when the series has converged there and no eigenvalue can have crossed the cut. The others get
anchors of their own, unless anchors reach so few that solving each point is cheaper.
"""

import numpy as np
from scipy.linalg import lapack

from ..runtime.arrays import Array, diagonals, squared_norms
from ..runtime.threads import all_blas_threads
from .eigen import has_quick_subset, leading
from .subspace import whitened

ORDER = 11
# The series' tail, as a share of the distance moved. The loss curve's range is proportional to
# that distance, so an absolute tolerance would be too loose for flat curves.
TAIL = 2e-3
# An anchor costs as much as the leading vectors alone at this many points.
LEAST_REACH = 3


def pencil_path(a: Array, e: Array, rank: int, alphas: Array) -> Array:
    """Bases of shape (problem, α, rank, size). ``e`` holds matrices, or their diagonals."""
    count, size = a.shape[:2]
    bases = np.empty((count, len(alphas), rank, size))
    if rank == size:
        bases[:] = np.eye(size)
        return bases
    pending = np.ones((count, len(alphas)), dtype=bool)
    reach = np.full(count, len(alphas))
    while pending.any():
        problems, first, last = _stretches(pending, reach)
        anchors = (first + last) // 2
        points = first[:, None] + np.arange((last - first).max() + 1)
        inside, points = points <= last[:, None], np.minimum(points, last[:, None])
        values, vectors, coupling = _decompose(a[problems], e[problems], alphas[anchors])
        offsets = alphas[points] - alphas[anchors, None]
        graphs, reached = _continue(values, coupling, rank, offsets, inside)
        spans = graphs.reshape(len(graphs), -1, size - rank) @ vectors[:, rank:]
        spans = spans.reshape(*reached.shape, rank, size) + vectors[:, None, :rank]
        done = np.broadcast_to(problems[:, None], points.shape)[reached], points[reached]
        bases[done], pending[done] = spans[reached], False
        reach[problems] = np.maximum(reached.sum(axis=1) + 2, 5)
        if has_quick_subset(size, rank) and reached.sum() < LEAST_REACH * len(problems):
            for problem, point in np.argwhere(pending):
                loss = np.diag(e[problem]) if e.ndim == 2 else e[problem]
                bases[problem, point] = leading(a[problem] - alphas[point] * loss, rank)[1]
            break
    return whitened(bases)


def _stretches(pending: Array, reach: Array) -> tuple[Array, Array, Array]:
    """Cut each unbroken run of pending points into stretches that one anchor is likely to reach."""
    padded = np.zeros((len(pending), pending.shape[1] + 2), dtype=bool)
    padded[:, 1:-1] = pending
    problems, edges = np.nonzero(padded[:, 1:] != padded[:, :-1])
    problems, start, width = problems[::2], edges[::2], edges[1::2] - edges[::2]
    cuts = np.maximum(np.rint(width / reach[problems]).astype(int), 1)
    run = np.repeat(np.arange(len(cuts)), cuts)
    piece = np.arange(len(run)) - (np.cumsum(cuts) - cuts)[run]
    first, stop = (start[run] + (piece + end) * width[run] // cuts[run] for end in (0, 1))
    return problems[run], first, stop - 1


def _decompose(a: Array, e: Array, alpha: Array) -> tuple[Array, Array, Array]:
    """Eigenvalues (decreasing) and vectors (rows) of a − αe, and e in that basis. Overwrites a."""
    if e.ndim == 2:
        diagonals(a)[:] -= alpha[:, None] * e
    else:
        a -= alpha[:, None, None] * e
    with all_blas_threads(4 * a.shape[-1] ** 3):
        values, vectors = np.linalg.eigh(a)
    vectors = np.ascontiguousarray(vectors.mT[:, ::-1])
    image = vectors * e[:, None] if e.ndim == 2 else vectors @ e
    return values[:, ::-1], vectors, image @ vectors.mT


def _continue(
    values: Array, coupling: Array, rank: int, offsets: Array, wanted: Array
) -> tuple[Array, Array]:
    """X(t) at each offset, and whether it can be trusted there."""
    # Ties overflow the series. Such points fail the tests below, and become anchors.
    with np.errstate(all="ignore"):
        terms = _series(values, coupling, rank)
        flat = terms.reshape(len(terms), ORDER, -1)
        flat[~np.isfinite(flat.sum(axis=(1, 2)))] = 1e100
        powers = np.cumprod(np.repeat(offsets[..., None], ORDER, axis=-1), axis=-1)
        graphs = powers @ flat
        tail = (powers[..., -2:] ** 2 * squared_norms(flat[:, None, -2:])).sum(axis=-1)
        moved = squared_norms(graphs)
        reached = (tail <= TAIL**2 * moved + 1e-28) & (moved <= rank) & wanted
        doubtful = reached & ~_surely_separated(values, coupling, rank, offsets) & (offsets != 0)
    for anchor in np.flatnonzero(doubtful.any(axis=1)):
        for side in (-1, 1):
            # The blocks' gap is concave in t, so a point that passes vouches for nearer ones.
            for point in np.flatnonzero(doubtful[anchor] & (side * offsets[anchor] > 0))[::-side]:
                if _separated(values[anchor], coupling[anchor] * offsets[anchor, point], rank):
                    break
                reached[anchor, point] = False
    graphs[~reached] = 0
    return graphs, reached | ((offsets == 0) & wanted)


def _series(values: Array, coupling: Array, rank: int) -> Array:
    """X₁, X₂, ... from the invariance of [I, X] under diag(values) − t·coupling."""
    count, size = values.shape
    inverse_gaps = 1 / (values[:, None, rank:] - values[:, :rank, None])
    terms = np.empty((count, ORDER, rank, size - rank))
    stacked = terms.reshape(count, ORDER * rank, size - rank)
    # The leading blocks of [I, X]·coupling, highest order first, to convolve in one product.
    inner = np.empty((count, rank, ORDER * rank))
    image = coupling[:, :rank]
    for order in range(ORDER):
        outer, start = image[..., rank:], (ORDER - order) * rank
        if order:
            outer = outer - inner[..., start:] @ stacked[:, : order * rank]
        inner[..., start - rank : start] = image[..., :rank]
        np.multiply(outer, inverse_gaps, out=terms[:, order])
        image = terms[:, order] @ coupling[:, rank:]
    return terms


def _separated(values: Array, change: Array, rank: int) -> bool:
    """Whether the leading diagonal block's spectrum lies above the trailing block's.

    Coupling between the blocks only pushes them apart, so the series then follows the leading
    subspace.
    """
    low = lapack.dsyev(np.diag(values[:rank]) - change[:rank, :rank], compute_v=False)[0][0]
    return not lapack.dpotrf(np.diag(low - values[rank:]) + change[rank:, rank:], clean=False)[1]


def _surely_separated(values: Array, coupling: Array, rank: int, offsets: Array) -> Array:
    """A cheap sufficient test for ``_separated``, at all points at once.

    A block stays on its side of a cut if, scaled to a unit diagonal, its off-diagonal part has
    Frobenius norm below 1.
    """
    shifted = values[:, None] - offsets[..., None] * diagonals(coupling)[:, None]
    low = shifted[..., :rank].min(axis=-1, keepdims=True)
    high = shifted[..., rank:].max(axis=-1, keepdims=True)
    closeness = 1 / np.abs(shifted - (0.7 * low + 0.3 * high))
    squares = coupling**2
    diagonals(squares)[:] = 0
    separated = (low > high)[..., 0]
    for block in (slice(rank), slice(rank, None)):
        near = closeness[..., block]
        separated &= offsets**2 * ((near @ squares[:, block, block]) * near).sum(axis=-1) < 1
    return separated
