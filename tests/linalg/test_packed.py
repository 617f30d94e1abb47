import numpy as np
import pytest

from attenpca.linalg import packed


@pytest.mark.parametrize(("count", "size"), [(3, 4), (900, 4), (30, 25)])
def test_packed_solves_match_lapack(rng, count, size):
    roots, right = rng.normal(size=(count, size, size + 2)), rng.normal(size=(count, size, 1))
    matrices = roots @ roots.mT
    solution, inverse = packed.solve(packed.pack(matrices.T), right[..., 0].T)
    np.testing.assert_allclose(solution.T, np.linalg.solve(matrices, right)[..., 0], atol=1e-9)
    gram = packed.pack(matrices.T)
    np.testing.assert_allclose(packed.solution(gram, right[..., 0].T), solution, atol=1e-9)
    np.testing.assert_allclose(
        packed.quadratic(gram, right[..., 0].T), (right.mT @ matrices @ right).ravel()
    )
    np.testing.assert_allclose(packed.unpack(inverse).T, np.linalg.inv(matrices), atol=1e-9)
    np.testing.assert_allclose(
        packed.log_determinant(packed.pack(matrices.T)), np.linalg.slogdet(matrices)[1]
    )
    shifted = packed.pack((matrices - 0.5 * np.eye(size)).T)
    assert np.array_equal(
        packed.positive_definite(shifted), np.linalg.eigvalsh(matrices)[:, 0] > 0.5
    )
