"""Which form of sample suits a table."""

from scipy import sparse

from ..data.standardized import Prepared
from .complete import complete_sample
from .expected import ExpectedSample
from .sample import Sample
from .zeros import ZeroSample


def sample_of(
    prepared: Prepared, rank: int, matrices: bool = False, attenuating: bool = False
) -> Sample:
    """``matrices`` asks for p × p covariances whatever the shape."""
    if not prepared.complete:
        return ExpectedSample(prepared, rank, matrices, attenuating)
    if sparse.issparse(prepared.rows.values):
        return ZeroSample(prepared)
    return complete_sample(prepared, rank, matrices, attenuating)
