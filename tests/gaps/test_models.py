"""Both forms of the model of the cells, against literal versions and on hard tables."""

import tracemalloc
from dataclasses import replace

import numpy as np
import oracles
import pytest
from sklearn.datasets import load_iris, load_wine

import attenpca as ap
from attenpca.data.cells import to_cells
from attenpca.gaps.gaussian import Gaussians
from attenpca.linalg import packed

pytestmark = pytest.mark.filterwarnings("ignore:The data supports")
FILLING = [ap.bayes_pca, ap.fit_projector, ap.baselines.correlation_pca, ap.baselines.hetero_pca]


def error_over_means(fit, holed, truth):
    means = np.where(np.isnan(holed), np.nanmean(holed, axis=0), truth)
    return oracles.cell_error(ap.impute(fit, holed), truth) / oracles.cell_error(means, truth)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "p", "hidden"), [(80, 9, 0.3), (300, 60, 0.4)])
def test_the_full_covariance_is_a_fixed_point_of_literal_em(rng, n, p, hidden, weighted):
    x = oracles.hide(rng, oracles.spiked(rng, n, p, [6, 4]) * rng.lognormal(0, 1, p), hidden)
    weights = rng.uniform(1, 3, n) if weighted else np.ones(n)
    fit = ap.bayes_pca(x, 2, weights=weights)
    cov, rows = fit.model.covariance, weights.sum() ** 2 / (weights @ weights)
    expected = oracles.expected_covariance(x, fit.center, cov, weights)
    ridge = np.diag(p / (rows + p) / np.diag(np.linalg.inv(cov)))
    sizes = np.sqrt(np.outer(np.diag(cov), np.diag(cov)))
    np.testing.assert_allclose((expected + ridge) / sizes, cov / sizes, atol=2e-3)
    np.testing.assert_allclose(fit.column_variances, np.diag(expected), rtol=2e-3)
    np.testing.assert_allclose(fit.variances, np.linalg.eigvalsh(expected)[:-3:-1], rtol=2e-3)
    assert oracles.angle(fit.loadings, oracles.top(expected, 2)) < 2e-3


def literal_factor_expectation(fit, x):
    """Filled rows and the expected covariance, from the fit's factor model, one row at a time."""
    model, k = fit.model, fit.model.weights.shape[1]
    a, doubt = np.column_stack([model.weights, model.mean]), packed.unpack(model.uncertainty.T).T
    moments = (a[:, :, None] * a[:, None] + doubt) / model.noise[:, None, None]
    unseen = model.column_noise + np.trace(doubt[:, :k, :k], axis1=1, axis2=2)
    filled, spread = (x - fit.center) / fit.scale, np.zeros((x.shape[1],) * 2)
    for row in filled:
        gap = np.isnan(row)
        sums = moments[~gap].sum(axis=0)
        inverse = np.linalg.inv(sums[:k, :k] + np.eye(k))
        z = inverse @ ((row / model.noise)[~gap] @ a[~gap, :k] - sums[:k, k])
        row[gap] = a[gap] @ np.append(z, 1)
        spread[np.ix_(gap, gap)] += a[gap, :k] @ inverse @ a[gap, :k].T + np.diag(unseen[gap])
    return filled, np.cov(filled.T) + spread / (len(x) - 1)


@pytest.mark.parametrize(("n", "p", "hidden"), [(25, 40, 0.3), (50, 300, 0.3), (400, 60, 0.85)])
@pytest.mark.parametrize(("alpha", "scale"), [(0, False), (0.7, False), (0, True)])
def test_components_are_those_of_the_factor_models_expectation(rng, n, p, hidden, alpha, scale):
    x = oracles.hide(rng, oracles.spiked(rng, n, p, [20, 12, 9], rng.uniform(0.5, 2, p)), hidden)
    fit = ap.fit_projector(x, 2, alpha=alpha, scale=scale)
    filled, expected = literal_factor_expectation(fit, x)
    np.testing.assert_allclose(fit.scores, filled @ fit.loadings, atol=1e-8)
    np.testing.assert_allclose(fit.column_variances, np.diag(expected))
    np.testing.assert_allclose(
        fit.loadings.T @ expected @ fit.loadings, np.diag(fit.variances), atol=1e-8
    )
    assert oracles.angle(fit.loadings, oracles.top(oracles.attenuated(expected, alpha), 2)) < 1e-6


def test_very_sparse_data_takes_all_but_the_same_components_from_the_model(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 600, 200, [25, 15]), 0.9)
    fit = ap.bayes_pca(x, 2)
    expected = literal_factor_expectation(fit, x)[1]
    assert oracles.angle(fit.loadings, oracles.top(expected, 2)) < 0.01
    np.testing.assert_allclose(fit.variances, np.linalg.eigvalsh(expected)[:-3:-1], rtol=0.02)


def test_the_factor_model_is_a_fixed_point_of_the_literal_updates(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 40, 60, [12, 8], rng.uniform(0.5, 2, 60)), 0.4)
    fit, seen = ap.bayes_pca(x, 2), ~np.isnan(x)
    noise, z = fit.model.noise, np.nan_to_num(x - fit.center)
    a = np.column_stack([fit.model.weights, fit.model.mean])
    aa = (a[:, :, None] * a[:, None] + packed.unpack(fit.model.uncertainty.T).T) / noise[
        :, None, None
    ]
    sums = np.einsum("ij,jab->iab", seen, aa)
    spread = np.linalg.inv(sums[:, :2, :2] + np.eye(2))
    scores = np.einsum("iab,ib->ia", spread, z / noise @ a[:, :2] - sums[:, :2, 2])
    b = np.column_stack([scores, np.ones(40)])
    bb = b[:, :, None] * b[:, None] + np.pad(spread, [(0, 0), (0, 1), (0, 1)])
    np.testing.assert_allclose(bb.mean(axis=0), np.eye(3), atol=0.02)
    # Student's t on two degrees of freedom, as a normal with each column's own multiplier.
    multipliers = np.ones(60)
    for _ in range(50):
        prior = np.linalg.inv(np.average(aa[:, :2, :2], axis=0, weights=multipliers))
        multipliers = (2 + 2) / (2 + np.einsum("jab,ab->j", aa[:, :2, :2], prior))
    gram = np.einsum("ij,iab->jab", seen, bb) + np.pad(prior, (0, 1)) * multipliers[:, None, None]
    update = np.linalg.solve(gram, (z.T @ b)[..., None])[..., 0]
    np.testing.assert_allclose(update, a, atol=0.03)
    freedom, variances = seen.sum(axis=0) - 1, np.nanvar(x, axis=0)
    own = ((z**2).sum(axis=0) - (update * (z.T @ b)).sum(axis=1)) / freedom
    typical = variances * np.exp(np.log(own / variances).mean())
    np.testing.assert_allclose((freedom * own + 4 * typical) / (freedom + 4), noise, rtol=0.03)


@pytest.mark.parametrize("estimator", [*FILLING[:2], ap.opw_pca, ap.prime_pca])
def test_columns_in_different_units_keep_their_variances(estimator):
    rng = np.random.default_rng(0)
    truth = (rng.normal(size=(5000, 1)) + rng.normal(size=(5000, 9))) * [
        100,
        10,
        10,
        1,
        1,
        1,
        1,
        1,
        1,
    ]
    x = oracles.hide(rng, truth, 0.2)
    fit = estimator(x, 1)
    assert fit.variances[0] == pytest.approx(np.var(truth @ fit.loadings, ddof=1), rel=0.03)
    lower, upper = np.quantile(ap.impute(fit, x, draws=39)[..., 0], [0, 1], axis=0)
    assert 0.93 < ((lower < truth[:, 0]) & (truth[:, 0] < upper))[np.isnan(x[:, 0])].mean() < 0.97


@pytest.mark.parametrize("estimator", FILLING)
def test_scaling_allows_for_gaps_that_another_column_decides(estimator):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 1)) + rng.normal(size=(5000, 9))
    x[x[:, 0] > 0, 1:4] = np.nan
    fit = estimator(x, 1, scale=True)
    assert fit.total_variance == pytest.approx(9)
    np.testing.assert_allclose(fit.loadings, 1 / 3, atol=0.012)
    np.testing.assert_allclose(fit.scale, np.sqrt(2), rtol=0.04)


@pytest.mark.parametrize("pattern", ["forms", "drop-out"])
def test_variances_survive_whole_blocks_of_gaps(rng, pattern):
    truth = ap.simulate.sample(
        0.8 ** np.abs(np.subtract.outer(range(12), range(12))), 5000, rng=rng
    )
    columns, draw = np.arange(12), rng.integers(4, size=(5000, 1))
    hidden = columns // 3 == draw if pattern == "forms" else columns >= 3 * draw + 3
    fit = ap.bayes_pca(np.where(hidden, np.nan, truth), 3)
    np.testing.assert_allclose(
        fit.variances, np.linalg.eigvalsh(np.cov(truth.T))[:-4:-1], rtol=0.04
    )
    assert fit.converged and fit.n_iter < 60


def test_unscaled_wine_is_filled_well(rng):
    truth = load_wine().data
    x = oracles.hide(rng, truth, 0.2)
    assert error_over_means(ap.bayes_pca(x, 2), x, truth) < 0.77


def test_groups_help_where_rows_form_them_and_stay_out_elsewhere(rng):
    truth = load_iris().data
    x = oracles.hide(rng, truth, 0.25)
    fit = ap.bayes_pca(x, 2)
    alone = replace(
        fit.model, blend=0.0, group_shares=None, group_means=None, group_covariances=None
    )
    assert error_over_means(fit, x, truth) < 0.96 * error_over_means(
        replace(fit, model=alone), x, truth
    )
    assert (
        ap.bayes_pca(oracles.hide(rng, oracles.spiked(rng, 1000, 10, [4]), 0.25), 1).model.blend
        == 0
    )


def test_predictions_shrink_a_noisy_covariance(rng):
    truth = oracles.spiked(rng, 120, 30, [8])
    x = oracles.hide(rng, truth, 0.2)
    fit = ap.bayes_pca(x, 1)
    unshrunk = oracles.conditional_fill(x, fit.center, fit.model.covariance)
    assert oracles.cell_error(ap.impute(fit, x), truth) < 0.95 * oracles.cell_error(unshrunk, truth)


@pytest.mark.parametrize(("n", "p", "hidden"), [(60, 600, 0.2), (1500, 300, 0.9)])
@pytest.mark.parametrize("components", [1, 6])
def test_the_factor_model_takes_the_rank_that_the_data_shows(rng, n, p, hidden, components):
    x = oracles.hide(rng, oracles.spiked(rng, n, p, np.linspace(25, 12, components)), hidden)
    for rows in (x, np.vstack([x, x[: n // 3]])):
        assert ap.bayes_pca(rows, 2).model.weights.shape[1] == components


def ratings(rng, n=400, p=120):
    """A few popular films and many rare ones, the last ten rated once, with a 5."""
    truth = (
        3.2
        + 0.4 * rng.normal(size=p)
        + 0.6 * rng.normal(size=(n, 1))
        + 0.6 * rng.normal(size=(n, p))
    )
    x = np.where(rng.random((n, p)) < np.geomspace(0.6, 0.015, p), truth, np.nan)
    x[:, -10:] = np.nan
    x[np.arange(10), np.arange(-10, 0)] = 5
    x[10:][np.isnan(x[10:]).all(axis=1), 0] = 3
    return x[:, (x == x).any(axis=0)], truth[:, (x == x).any(axis=0)]


@pytest.mark.parametrize("scale", [False, True])
def test_rare_films_are_shrunk_toward_the_others(rng, scale):
    x, truth = ratings(rng)
    filled = ap.impute(ap.bayes_pca(oracles.observed_entries(x), 1, scale=scale), x)
    assert 3.2 < filled[10:, -10:].mean() < 4.1
    # A generous rater is generous to a film that one other person has seen.
    assert np.corrcoef(filled[10:, -1], truth[10:].mean(axis=1))[0, 1] > 0.7


@pytest.mark.parametrize("p", [8, 1000])
@pytest.mark.parametrize(("offset", "unit"), [(50, 1), (0, 1e-3), (1e4, 1e3)])
def test_a_thin_column_of_another_kind_is_not_pulled_in(rng, p, offset, unit):
    x = oracles.spiked(rng, 100, p, [p**0.5])
    x[15:, 0] = np.nan
    x[:, 0] = x[:, 0] * unit + offset
    draws = (ap.impute(ap.bayes_pca(x, 1), x, draws=4)[:, 15:, 0] - offset) / unit
    own = (x[:15, 0] - offset) / unit
    assert abs(draws.mean() - own.mean()) < own.std() and 0.4 < draws.std() / own.std() < 2.5


def test_thin_columns_in_one_unit_share_their_noise(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 400, 200, [20]), 0.94)
    assert np.log(ap.bayes_pca(x, 1).model.noise).std() < 0.12


@pytest.mark.parametrize("estimator", FILLING[:2])
def test_a_column_seen_once_is_known_to_be_unknown(rng, estimator):
    x = oracles.spiked(rng, 80, 8, [6])
    x[1:, 0] = np.nan
    fit = estimator(x, 1)
    draws = ap.impute(fit, x, draws=20)[:, 1:, 0]
    assert draws.std(axis=0).mean() > 1 and draws.mean(axis=1).std() > 0.4


@pytest.mark.parametrize(("shape", "rank"), [((200, 4000), 199), ((300, 100), 100)])
def test_one_gap_costs_little_at_any_rank(rng, shape, rank):
    truth = rng.normal(size=shape)
    x = truth.copy()
    x[3, 4] = np.nan
    tracemalloc.start()
    fit = ap.bayes_pca(x, rank)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * x.nbytes + 5e6
    np.testing.assert_allclose(fit.variances, ap.bayes_pca(truth, rank).variances, rtol=0.02)


@pytest.mark.parametrize("row", [0, 1])
@pytest.mark.parametrize("gaps", [0, 1])
def test_a_huge_cell_is_fitted_wherever_it_lies(rng, row, gaps):
    x = rng.normal(size=(10_000, 6))
    x[row, 0], x[5, :gaps] = 1e6, np.nan
    expected = np.linalg.eigvalsh(np.cov(np.nan_to_num(x).T))[:-4:-1]
    np.testing.assert_allclose(ap.bayes_pca(x, 3).variances, expected, rtol=1e-3)


def test_exactly_collinear_columns_are_filled_exactly(rng):
    truth = rng.normal(size=(300, 4)) @ rng.normal(size=(4, 30)) * 10 ** rng.uniform(-3, 3, 30)
    x = oracles.hide(rng, truth, 0.2)
    fit = ap.bayes_pca(x, 2)
    assert fit.converged and oracles.cell_error(ap.impute(fit, x), truth) < 1e-4
    assert oracles.cell_error(ap.impute(fit, x, draws=1)[0], truth) < 1e-3


def test_expected_moments_are_the_same_from_the_observed_cells(rng):
    x, weights = oracles.hide(rng, rng.normal(size=(300, 30)), 0.7), rng.random((2, 300))
    x[0] = np.nan
    roots, cells = rng.normal(size=(2, 30, 40)), to_cells(x)
    models = Gaussians(rng.normal(size=(2, 30)), roots @ roots.mT)
    quick, plain = models.moments(cells, weights), models.complete(cells.blocks[0]).moments(weights)
    np.testing.assert_allclose(quick.products, plain.products, atol=1e-6)
    np.testing.assert_allclose(quick.sums, plain.sums, atol=1e-8)


def test_a_component_that_few_columns_carry_keeps_its_variance():
    loading, kept = 1.0 * (np.arange(64) < 5), []
    for seed in range(20):
        x = ap.simulate.sample(2 * np.outer(loading, loading) + np.eye(64), 64, rng=seed)
        holed = oracles.hide(np.random.default_rng([seed, 1]), x, 0.3)
        kept.append(ap.bayes_pca(holed, 1).variances / ap.fit_projector(x, 1, alpha=0).variances)
    assert np.mean(kept) > 0.91


@pytest.mark.parametrize("hidden", [0.2, 0.7])
def test_rows_are_filled_and_judged_as_by_their_own_normal(rng, hidden):
    roots, means = rng.normal(size=(2, 8, 12)), rng.normal(size=(2, 8))
    x = oracles.hide(rng, rng.normal(size=(30, 8)), hidden)
    x[0] = np.nan
    rows, evidence = Gaussians(means, roots @ roots.mT).judged(to_cells(x).blocks[0])
    for one, (mean, cov) in enumerate(zip(means, roots @ roots.mT, strict=True)):
        for index, row in enumerate(x):
            seen = row == row
            own, shift = cov[np.ix_(seen, seen)], (row - mean)[seen]
            pull = np.linalg.solve(own, shift)
            np.testing.assert_allclose(rows[one, index], mean + cov[:, seen] @ pull)
            assert -2 * evidence[one, index] == pytest.approx(
                shift @ pull + np.linalg.slogdet(own)[1], abs=1e-9
            )
