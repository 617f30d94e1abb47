"""Which form of sample suits a table."""

from scipy import sparse

from ..data.standardized import Prepared
from ..data.streamed import Streamed
from ..linalg.matrix_stack import is_graded
from .complete import complete_sample
from .expected import ExpectedSample
from .products import MAX_CACHED_CELLS, ProductSample
from .sample import Sample

# From this many rows and columns, passes with a few vectors are cheaper than either Gram matrix.
LARGE = 700


def sample_of(
    prepared: Prepared, rank: int, matrices: bool = False, attenuating: bool = False
) -> Sample:
    """``matrices`` asks for p × p covariances whatever the shape."""
    if not prepared.complete:
        return ExpectedSample(prepared, rank, matrices, attenuating)
    values, (n, p) = prepared.rows.values, prepared.shape
    # Streamed rows cannot give the n × n one.
    side = p if isinstance(values, Streamed) else min(n, p)
    if sparse.issparse(values):
        return ProductSample(prepared)
    # Without strengths to try, the p × p one of tall data is the surer bet for a while longer.
    least = LARGE if n < 8 * p or attenuating or n * p <= MAX_CACHED_CELLS else 2 * LARGE
    if side >= max(least, 25 * rank) and prepared.unit == 1 and not matrices:
        sample = ProductSample(prepared)
        if not is_graded(sample.whole.covariances.diagonal, rank):
            return sample
    return complete_sample(prepared, rank, matrices, attenuating)
