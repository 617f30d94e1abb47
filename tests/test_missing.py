import tracemalloc
from dataclasses import replace

import numpy as np
import oracles
import pytest
from scipy import sparse

import attenpca as ap
from attenpca.foundations import packed

ESTIMATORS = [ap.bayes_pca, ap.fit_projector, ap.prime_pca, ap.opw_pca]


@pytest.mark.parametrize("count", [3, 900])
def test_packed_solves_match_lapack(rng, count):
    roots, right = rng.normal(size=(count, 4, 6)), rng.normal(size=(count, 4, 1))
    matrices = roots @ roots.mT
    solution, inverse = packed.solve(packed.pack(matrices.T), right[..., 0].T)
    np.testing.assert_allclose(solution.T, np.linalg.solve(matrices, right)[..., 0], atol=1e-9)
    np.testing.assert_allclose(packed.unpack(inverse).T, np.linalg.inv(matrices), atol=1e-9)
    shifted = packed.pack((matrices - 0.5 * np.eye(4)).T)
    assert np.array_equal(
        packed.positive_definite(shifted), np.linalg.eigvalsh(matrices)[:, 0] > 0.5
    )


def literal_expectation(fit, x):
    """Filled rows and the expected covariance, from the fit's model, one row at a time."""
    model, k = fit.model, fit.rank
    a = np.column_stack([model.weights, model.mean])
    moments = a[:, :, None] * a[:, None] + packed.unpack(model.uncertainty.T).T
    filled, spread = x - fit.center, np.zeros((x.shape[1],) * 2)
    for row in filled:
        gap = np.isnan(row)
        sums = moments[~gap].sum(axis=0)
        inverse = np.linalg.inv(sums[:k, :k] + model.noise * np.eye(k))
        row[gap] = a[gap] @ np.append(inverse @ (row[~gap] @ a[~gap, :k] - sums[:k, k]), 1)
        shared = a[gap, :k] @ inverse @ a[gap, :k].T * model.noise
        spread[np.ix_(gap, gap)] += shared + np.diag(model.column_noise[gap])
    return filled, np.cov(filled.T) + spread / (len(x) - 1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(("n", "p", "hidden"), [(80, 9, 0.3), (400, 60, 0.85)])
def test_scores_and_variances_come_from_the_expected_covariance(rng, estimator, n, p, hidden):
    x = oracles.hide(rng, oracles.spiked(rng, n, p, [20, 12]) + 5, hidden)
    fit = estimator(x, 2)
    filled, expected = literal_expectation(fit, x)
    np.testing.assert_allclose(fit.scores, filled @ fit.loadings, atol=1e-8)
    np.testing.assert_allclose(ap.transform(fit, x), fit.scores, atol=1e-8)
    np.testing.assert_allclose(ap.impute(fit, x), filled + fit.center, atol=1e-8)
    np.testing.assert_allclose(
        fit.loadings.T @ expected @ fit.loadings, np.diag(fit.variances), atol=1e-8
    )
    np.testing.assert_allclose(fit.column_variances, np.diag(expected))
    errors = np.nansum((x - ap.reconstruct(fit, x)) ** 2, axis=1)
    np.testing.assert_allclose(
        [ap.reconstruction_loss(fit, x), fit.row_loss], [errors] * 2, atol=1e-8
    )


@pytest.mark.parametrize("p", [12, 300])
@pytest.mark.parametrize("alpha", [0, 0.7])
def test_the_expected_covariance_is_attenuated(rng, p, alpha):
    x = oracles.hide(rng, oracles.spiked(rng, 50, p, [12, 8]), 0.3)
    fit = ap.fit_projector(x, 2, alpha=alpha)
    target = oracles.attenuated(literal_expectation(fit, x)[1], alpha)
    assert oracles.angle(fit.loadings, oracles.top(target, 2)) < 1e-6


def test_bayes_pca_is_a_fixed_point_of_the_literal_updates(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 120, 15, [6, 4]), 0.5)
    fit, seen = ap.bayes_pca(x, 2), ~np.isnan(x)
    noise, z = fit.noise_variance, np.nan_to_num(x - fit.center)
    a = np.column_stack([fit.model.weights, fit.model.mean])
    aa = a[:, :, None] * a[:, None] + packed.unpack(fit.model.uncertainty.T).T
    sums = np.einsum("ij,jab->iab", seen, aa)
    spread = np.linalg.inv(sums[:, :2, :2] + noise * np.eye(2))
    b = np.column_stack(
        [np.einsum("iab,ib->ia", spread, z @ a[:, :2] - sums[:, :2, 2]), np.ones(120)]
    )
    bb = b[:, :, None] * b[:, None] + np.pad(spread * noise, [(0, 0), (0, 1), (0, 1)])
    np.testing.assert_allclose(bb.mean(axis=0), np.eye(3), atol=0.01)
    prior = np.pad(np.linalg.inv(aa[:, :2, :2].mean(axis=0)), (0, 1))
    gram = np.einsum("ij,iab->jab", seen, bb)
    np.testing.assert_allclose(
        np.linalg.solve(gram + noise * prior, (z.T @ b)[..., None])[..., 0], a, atol=0.01
    )
    assert (
        (z**2).sum() - 2 * np.vdot(z, b @ a.T) + np.vdot(gram, aa)
    ) / seen.sum() == pytest.approx(noise, rel=0.01)


@pytest.mark.parametrize("p", [20, 300])
@pytest.mark.parametrize("options", [{}, {"alpha": 0.5}, {"scale": True}, {"layout": True}])
def test_removing_one_cell_barely_moves_a_fit(rng, p, options):
    x = oracles.spiked(rng, 60, p, [12, 8, 6])
    options = options | ({"layout": p} if "layout" in options else {})
    gap = x.copy()
    gap[3, 4] = np.nan
    whole, holed = (ap.fit_projector(rows, 2, **options) for rows in (x, gap))
    assert ap.sin_theta(whole, holed) < 0.02
    np.testing.assert_allclose(holed.variances, whole.variances, rtol=0.02)
    if whole.path is not None:
        np.testing.assert_allclose(holed.path.loss, whole.path.loss, rtol=0.01)


@pytest.mark.parametrize("rank", [2, 5])
def test_new_rows_get_their_gaussian_conditional_mean(rng, rank):
    x = oracles.spiked(rng, 200, 5, [5, 3]) + 10
    fit, new = ap.fit_projector(x, rank), oracles.hide(rng, x[:30], 0.6)
    new[:, 0] = x[:30, 0]
    signal = fit.variances - fit.noise_variance
    cov = (fit.loadings * signal) @ fit.loadings.T + fit.noise_variance * np.eye(5)
    filled = oracles.conditional_fill(new, fit.center, cov)
    np.testing.assert_allclose(ap.impute(fit, new), filled)
    np.testing.assert_allclose(
        ap.transform(fit, new), (filled - fit.center) @ fit.loadings, atol=1e-9
    )
    np.testing.assert_allclose(ap.transform(fit, new[7]), ap.transform(fit, new)[7:8], atol=1e-12)
    rows, columns = np.nonzero(np.isnan(new))
    np.testing.assert_allclose(ap.predict_cells(fit, new, rows, columns), filled[rows, columns])


@pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_noise_is_not_made_into_structure(rng, estimator):
    x = rng.normal(size=(300, 10))
    hidden = oracles.hide(rng, x, 0.5)
    fit = estimator(hidden, 2)
    assert fit.variance_shares.sum() < 0.3
    np.testing.assert_allclose(fit.loadings.T @ fit.loadings, np.eye(2), atol=1e-12)
    assert np.mean((ap.impute(fit, hidden) - x) ** 2) < 1.02 * np.mean(np.isnan(hidden) * x**2)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("factor", [1e2, 3e4])
def test_a_column_in_large_units_does_not_hide_the_others(rng, estimator, factor):
    truth = oracles.spiked(rng, 200, 10, [9, 6, 4])
    truth[:, 0] *= factor
    x = oracles.hide(rng, truth, 0.1)
    fits = estimator(x, 3), ap.fit_projector(truth, 3, alpha=0)
    error, attainable = (np.std((ap.impute(fit, x) - truth)[:, 1:]) for fit in fits)
    assert error < 1.15 * attainable
    with pytest.raises(ap.InputError, match="scale=True"):
        estimator(x * np.r_[1e7, np.ones(9)], 3)


def test_unsupported_components_are_reported(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 300, 30, [10]), 0.5)
    with pytest.warns(ap.AttenpcaWarning, match="only 1 of the 4"):
        fit = ap.bayes_pca(x, 4)
    np.testing.assert_allclose(fit.loadings.T @ fit.loadings, np.eye(4), atol=1e-12)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("fitted_rows", [True, False])
def test_draws_cover_the_hidden_values(rng, estimator, fitted_rows):
    truth = oracles.spiked(rng, 400, 12, [6, 4])
    x = oracles.hide(rng, truth, 0.3)
    fit = estimator(x if fitted_rows else x[:40], 2)
    draws, gaps = ap.impute(fit, x, draws=60), np.isnan(x)
    assert (draws[:, ~gaps] == x[~gaps]).all()
    standardized = (truth - draws.mean(axis=0))[gaps] / draws.std(axis=0)[gaps]
    assert 0.85 < standardized.std() < 1.2


def test_draws_carry_the_loadings_uncertainty(rng):
    x = oracles.spiked(rng, 400, 6, [5])
    x[15:, 0] = np.nan
    means = ap.impute(ap.bayes_pca(x, 1), x, draws=50)[:, 15:, 0].mean(axis=1)
    # Noise alone would give 1/√385, and 15 rows know the column's mean to 1/√15.
    assert 0.15 < means.std() < 0.5


def test_holes_in_smooth_rows_get_more_cautious_scores(rng):
    x = ap.simulate.sample(0.97 ** np.abs(np.subtract.outer(range(400), range(400))), 300, rng=rng)
    start = rng.integers(320, size=(300, 1))
    holed = np.where((start <= np.arange(400)) & (np.arange(400) < start + 80), np.nan, x)
    fit = ap.bayes_pca(holed, 6)
    plain = replace(fit, model=replace(fit.model, noise=fit.noise_variance))
    cautious_error, plain_error = (np.sum((ap.impute(f, holed) - x) ** 2) for f in (fit, plain))
    assert cautious_error < 0.95 * plain_error
    scattered = ap.bayes_pca(oracles.hide(rng, x, 0.2), 6)
    assert scattered.model.noise == scattered.noise_variance


def test_bounds_clip_only_what_is_filled(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 50, 6, [5]), 0.3)
    fit = ap.bayes_pca(x, 1)
    expected = np.where(np.isnan(x), np.maximum(ap.impute(fit, x), 0), x)
    np.testing.assert_array_equal(ap.impute(fit, x, bounds=(0, None)), expected)
    with pytest.raises(ap.InputError, match="bounds"):
        ap.impute(fit, x, bounds=(1, 0))


@pytest.mark.parametrize("hidden", [0, 0.5])
@pytest.mark.parametrize("rank", [0, 1, 4])
def test_choose_rank(rng, hidden, rank):
    x = oracles.hide(rng, oracles.spiked(rng, 200, 30, np.linspace(8, 5, rank)), hidden)
    choice = ap.choose_rank(x)
    assert choice.rank == rank
    assert choice.loss[0] == pytest.approx(np.nanvar(x, axis=0).mean(), rel=0.05)
    assert ap.choose_rank(x, max_rank=6).ranks.tolist() == list(range(7))


def test_choose_rank_warns_at_its_limit(rng):
    with pytest.warns(ap.AttenpcaWarning, match="Raise max_rank"):
        ap.choose_rank(oracles.spiked(rng, 100, 20, [9, 8, 7]), max_rank=2)


def test_large_sparse_data_builds_nothing_square_or_full(rng):
    n, p = 30_000, 30_000
    rows, columns = np.divmod(np.unique(rng.integers(n * p, size=600_000)), p)
    scores, loadings = rng.normal(size=n), rng.normal(size=p)
    values = scores[rows] * loadings[columns] + 0.1 * rng.normal(size=len(rows))
    x = sparse.csr_array((values, (rows, columns)), shape=(n, p))
    tracemalloc.start()
    fit = ap.bayes_pca(x, 1)
    predicted = ap.predict_cells(fit, x, np.arange(n), np.arange(p))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 and np.std(predicted - scores * loadings) < 0.1
    for refused, remedy in (
        (lambda: ap.impute(fit, x), "predict_cells"),
        (lambda: ap.opw_pca(x, 1), "25000"),
    ):
        with pytest.raises(ap.InputError, match=remedy):
            refused()


def test_missingness_mechanisms():
    x = ap.simulate.spiked().x
    seen = {
        name: ~np.isnan(ap.simulate.missing(x, name)) for name in ("H1", "H2", "H3", "H4", "value")
    }
    shares = [
        seen["H1"],
        seen["H2"],
        seen["H3"][:, ::2],
        seen["H3"][:, 1::2],
        seen["H4"][::2],
        seen["H4"][1::2],
    ]
    np.testing.assert_allclose(
        [part.mean() for part in shares], [0.05, 0.05, 0.19, 0.01, 0.18, 0.02], rtol=0.08
    )
    assert seen["H2"].mean(axis=1).std() > 2.5 * seen["H1"].mean(axis=1).std()
    assert x[seen["value"]].mean() > 0.3 * x.std()
