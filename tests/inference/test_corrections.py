"""Each correction of the default intervals, on a design where they fail without it."""

import numpy as np
import oracles
import pytest
from scipy import stats

import attenpca as ap

pytestmark = pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")


def spike(p, variance):
    loading = np.r_[np.full(5, 5**-0.5), np.zeros(p - 5)]
    return loading, variance * np.outer(loading, loading) + np.eye(p)


def intervals(cov, n, what, sets, hidden=0.0, resamples=40, **options):
    """Estimate, lower and upper for the first component, with loadings turned to be positive."""
    found = []
    for seed in range(sets):
        x = ap.simulate.sample(cov, n, rng=seed)
        x[2:] = oracles.hide(np.random.default_rng([seed, 1]), x[2:], hidden)
        fit = ap.fit_projector(x, 1, alpha=0, **options)
        interval = ap.confint(ap.bootstrap(fit, x, n_resamples=resamples, rng=seed), what)
        parts = np.array([interval.estimate, interval.lower, interval.upper])[..., 0]
        found.append(-parts[[0, 2, 1]] if what == "loadings" and parts[0, :5].sum() < 0 else parts)
    return np.swapaxes(found, 0, 1)


def test_loadings_are_unshrunk_by_their_cosine_and_so_is_their_spread():
    loading, cov = spike(300, 25)
    estimate, lower, upper = intervals(cov, 20, "loadings", 60)
    assert (
        estimate[:, :5].mean() < 0.8 * loading[0]
        and (lower + upper)[:, :5].mean() / 2 > 0.9 * loading[0]
    )
    assert np.mean((lower[:, 5:] < 0) & (upper[:, 5:] > 0)) > 0.925


def test_variances_lose_the_bias_of_many_columns():
    estimate, lower, upper = intervals(spike(200, 10)[1], 20, "variances", 30)
    assert np.log(np.sqrt(lower * upper) / estimate).mean() < -0.2


def test_few_rows_are_given_at_least_the_gaussian_spread():
    x = np.column_stack([np.resize([-5.0, 5.0], 12), np.arange(12) / 12])
    interval = ap.confint(ap.bootstrap(ap.fit_projector(x, 1, alpha=0), x), "variances")
    assert np.log(interval.upper / interval.lower)[0] == pytest.approx(3.92 * (2 / 11) ** 0.5, 1e-3)


def test_few_groups_get_the_t_interval_of_their_own_number(rng):
    """A small loading is nearly a mean of products, whose t interval over the groups is known."""
    first = np.resize([-1.0, 1.0], 200)
    groups, slopes = np.arange(200) // 40, 0.01 * rng.normal(size=5)
    x = np.column_stack([first, first * slopes[groups]])
    boot = ap.bootstrap(ap.fit_projector(x, 1, alpha=0), x, groups=groups, n_resamples=3000)
    interval, expected = ap.confint(boot), stats.ttest_1samp(slopes, 0).confidence_interval()
    assert (interval.upper - interval.lower)[1, 0] == pytest.approx(np.ptp(expected), rel=0.04)


def test_a_thin_columns_loading_has_its_own_degrees_of_freedom(rng):
    x = oracles.spiked(rng, 100, 5, [6])
    x[4:, 0] = np.nan
    boot = ap.bootstrap(ap.bayes_pca(x, 1), x, n_resamples=30)
    interval = ap.confint(boot)
    reach = ((interval.upper - interval.lower) / boot.reference.loadings_spread)[:, 0] / 2
    assert reach[0] > 0.9 * stats.t.ppf(0.975, 3)


def test_variances_allow_for_the_priors_shrinkage():
    """Both means are over the same data sets, so only the shrinkage separates them."""
    cov, found, complete = spike(64, 10)[1], [], []
    for seed in range(10):
        truth = ap.simulate.sample(cov, 64, rng=seed)
        x = oracles.hide(np.random.default_rng([seed, 1]), truth, 0.4)
        for rows, uppers in ((x, found), (truth, complete)):
            boot = ap.bootstrap(ap.bayes_pca(rows, 1), rows, n_resamples=20, rng=seed)
            uppers.append(np.log(ap.confint(boot, "variances").upper[0]))
    assert np.mean(found) > np.mean(complete)


def test_a_component_that_the_model_of_the_cells_lost_is_still_covered():
    """On standardised columns, five of 300 hardly show in 20 rows; in their units they rule."""
    _, lower, upper = intervals(spike(300, 60)[1], 20, "variances", 20, 0.3, resamples=10)
    assert np.mean((lower < 61) & (upper > 61)) >= 0.8


def test_a_spread_that_few_rows_make_gets_few_degrees_of_freedom(rng):
    x = rng.uniform(-1, 1, (200, 3)) * [9, 3, 1]
    x[0, 0] = 50
    boot = ap.bootstrap(ap.fit_projector(x, 2, alpha=0), x, n_resamples=99)
    interval, spread = (
        ap.confint(boot, "variances"),
        np.log(boot.reference.variances[:, 0]).std(ddof=1),
    )
    assert np.log(interval.upper / interval.lower)[0] / 2 == pytest.approx(
        stats.t.ppf(0.975, 8) * spread
    )
    plain = np.quantile(boot.angles, 0.95, method="weibull")
    assert ap.confint(boot, "angle").upper / plain == pytest.approx(
        stats.t.ppf(0.975, 4) / stats.t.ppf(0.975, 199)
    )
    assert boot.tail_stretch[1] == pytest.approx(1, abs=0.01)


def test_a_narrow_gap_is_taken_at_its_unbiased_size(rng):
    """Uniform rows leave the gap with the Gaussian standard error, and the tails no stretch."""
    rows = rng.uniform(size=(400, 2))
    white = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[0]
    x = white * np.sqrt([1.4, 1])
    boot = ap.bootstrap(ap.fit_projector(x, 2, alpha=0), x)
    interval, z = ap.confint(boot), np.log(1.4) / np.sqrt(4 / 399)
    expected = (
        stats.t.ppf(0.975, 399) * boot.reference.loadings_spread[1, 0] * z / np.sqrt(z**2 - 2)
    )
    assert (interval.upper - interval.lower)[1, 0] / 2 == pytest.approx(expected, rel=0.02)


def test_an_interval_reaches_its_biased_estimate(rng):
    x = oracles.spiked(rng, 2000, 5, [3]) * [3, 1, 1, 1, 1]
    boot = ap.bootstrap(ap.fit_projector(x, 1, alpha=1), x, n_resamples=30)
    interval, plain = ap.confint(boot), ap.fit_projector(x, 1, alpha=0).loadings
    plain = plain * np.sign(plain.T @ interval.estimate)
    assert np.abs(interval.estimate - plain).max() > 10 * boot.reference.loadings_spread.max()
    for inside in (interval.estimate, plain):
        assert ((interval.lower <= inside) & (inside <= interval.upper)).all()


def test_the_angles_bound_allows_for_a_tie_at_the_cut():
    cov, covered = np.diag([9.0, *np.ones(7)]), []
    for seed in range(40):
        x = ap.simulate.sample(cov, 200, rng=seed)
        fit = ap.fit_projector(x, 2, alpha=0)
        bound = ap.confint(ap.bootstrap(fit, x, n_resamples=59), "angle").upper
        covered.append(ap.sin_theta(fit, np.eye(8)[:, :2]) <= bound < 1.1)
    assert np.mean(covered) >= 0.95
