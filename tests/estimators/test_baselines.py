import itertools

import numpy as np
import oracles
import pytest
from scipy import optimize

import attenpca as ap
from attenpca import baselines
from attenpca.estimators.masked_loss import MaskedLoss


def with_covariance(rng, cov, n=50):
    z = rng.normal(size=(n, len(cov)))
    return np.linalg.qr(z - z.mean(axis=0))[0] * np.sqrt(n - 1) @ np.linalg.cholesky(cov).T


def masks(groups, rate):
    for kept in itertools.product((0, 1), repeat=groups.max() + 1):
        yield np.prod(np.where(kept, 1 - rate, rate)), np.diag(np.array(kept)[groups])


def enumerated_target_loss(cov, basis, groups, rate):
    eye, projector = np.eye(len(cov)), basis @ np.linalg.pinv(basis)
    errors = [(chance, (eye - m) @ (eye - projector @ m)) for chance, m in masks(groups, rate)]
    return sum(chance * np.trace(error @ cov @ error.T) for chance, error in errors)


@pytest.mark.parametrize("groups", [[0, 1, 2, 3, 4], [0, 0, 1, 1, 2], [0, 1, 0, 1, 1]])
def test_masked_target_loss_and_gradient_by_enumeration(rng, groups):
    cov, groups = np.cov(rng.normal(size=(5, 9))), np.array(groups)
    basis, direction = np.linalg.qr(rng.normal(size=(5, 2)))[0], 1e-6 * rng.normal(size=(5, 2))
    value, gradient = MaskedLoss(cov, groups).at_rate(0.3)(basis.T)
    below, at, above = (
        enumerated_target_loss(cov, basis + s * direction, groups, 0.3) for s in (-1, 0, 1)
    )
    assert 0.3 * value == pytest.approx(at)
    assert 0.3 * np.vdot(gradient.T, direction) == pytest.approx((above - below) / 2, rel=1e-5)


def test_masked_target_fit_is_a_minimum_of_the_enumerated_loss(rng):
    x, tiles = oracles.spiked(rng, 60, 6, [4, 3]), np.array([0, 0, 1, 0, 0, 1])
    fit = baselines.masked_target_pca(x, 2, mask_rate=0.4, block=2, layout=(2, 3))

    def loss(flat):
        return enumerated_target_loss(np.cov(x.T), flat.reshape(6, 2), tiles, 0.4)

    assert loss(fit.loadings) == pytest.approx(optimize.minimize(loss, fit.loadings.ravel()).fun)


@pytest.mark.parametrize("ratio", [1.5, 2.8, 3.2, 10])
def test_masked_target_is_pca_exactly_from_ratio_three(rng, ratio):
    correlation = (ratio - 1) / (ratio + 1)
    x = with_covariance(rng, [[1, correlation], [correlation, 1]])
    loading = baselines.masked_target_pca(x, 1, mask_rate=0.5).loadings
    assert loading.prod() == pytest.approx(min(correlation, 0.5), abs=1e-6)


def test_masked_search_shares_folds_and_falls_back_on_pca(rng):
    x = oracles.spiked(rng, 40, 8, [5, 3])
    fit = baselines.masked_target_pca(x, 2, rng=3)
    assert fit.path.loss[0] == pytest.approx(ap.fit_projector(x, 2, rng=3).path.loss[0], rel=1e-5)
    assert fit.mask_rate == fit.path.mask_rate[fit.path.loss.argmin()]
    assert (
        ap.sin_theta(baselines.masked_target_pca(x, 2, mask_rate=0), oracles.top(np.cov(x.T), 2))
        < 1e-10
    )
    with pytest.warns(ap.ConvergenceWarning, match="max_iter=1"):
        assert not baselines.masked_target_pca(x, 2, mask_rate=0.5, max_iter=1).converged


def test_hetero_pca_recovers_low_rank_plus_diagonal(rng):
    basis = np.linalg.qr(rng.normal(size=(20, 2)))[0]
    x = with_covariance(rng, (basis * [9, 4]) @ basis.T + np.diag(rng.uniform(0.1, 5, 20)))
    assert ap.sin_theta(baselines.hetero_pca(x, 2), basis) < 1e-7
    assert ap.sin_theta(ap.fit_projector(x, 2, alpha=0), basis) > 0.1


@pytest.mark.parametrize("p", [7, 120])
def test_correlation_pca_is_mapped_back(rng, p):
    x = oracles.hard_data("lognormal", rng, 30, p)
    expected = oracles.top(np.corrcoef(x.T), 2) * x.std(axis=0)[:, None]
    assert ap.sin_theta(baselines.correlation_pca(x, 2), expected) < 1e-9


def test_masked_linear_map_minimises_the_enumerated_loss(rng):
    cov = np.cov(rng.normal(size=(4, 9)))

    def loss(w):
        errors = [(chance, np.eye(4) - w @ m) for chance, m in masks(np.arange(4), 0.3)]
        return sum(chance * np.trace(error @ cov @ error.T) for chance, error in errors)

    best = optimize.minimize(
        lambda f: loss(f[:8].reshape(4, 2) @ f[8:].reshape(2, 4)), rng.normal(size=16)
    )
    found = baselines.masked_linear_map(cov, 2, 0.3)
    assert np.linalg.matrix_rank(found) == 2 and loss(found) == pytest.approx(best.fun)
