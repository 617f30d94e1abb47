"""Intervals for awkward columns, for surveys, and for many loadings at once."""

import numpy as np
import oracles
import pytest
from scipy import stats

import attenpca as ap

pytestmark = pytest.mark.filterwarnings("ignore:Not identified", "ignore:The data supports")


def widths(fit, x, **options):
    boot = ap.bootstrap(fit, x, **{"n_resamples": 40} | options)
    interval = ap.confint(boot)
    assert boot.n_failed == 0
    return (interval.upper - interval.lower)[:, 0]


@pytest.mark.parametrize("estimator", [ap.bayes_pca, ap.opw_pca])
@pytest.mark.parametrize("p", [128, 129])
def test_resamples_that_empty_a_column_still_count(rng, estimator, p):
    x = oracles.spiked(rng, 60, p, [15])
    x[2:, :7] = np.nan
    dense, stored = (
        widths(estimator(rows, 1), rows, n_resamples=10)
        for rows in (x, oracles.observed_entries(x))
    )
    np.testing.assert_allclose(dense, stored)
    assert dense[:7].min() > 5 * np.median(dense)


@pytest.mark.parametrize("options", [{}, {"layout": 200}])
def test_rare_alleles_can_be_scaled_in_resamples_and_folds(rng, options):
    x = 1.0 * rng.binomial(2, np.where(np.arange(40) < 20, 0.02, 0.1)[:, None], (40, 200))
    x[rng.integers(40, size=200), np.arange(200)] = 1
    fit = ap.fit_projector(x, 1, scale=True, **options)
    assert (widths(fit, x, n_resamples=5) > 0).all() and (fit.path is not None) == bool(options)


def test_a_column_that_cannot_tell_its_loading_gets_a_wide_interval(rng):
    x = oracles.spiked(rng, 30, 6, [5])
    x[:, 0] = 0
    found = widths(ap.fit_projector(x, 1), x)
    assert found[0] >= np.median(found[1:])
    x[:, 0] = np.where(np.arange(30) == 0, 0.3, np.nan)
    assert widths(ap.bayes_pca(x, 1), x)[0] > 1


def test_a_tie_behind_a_huge_column_is_not_identified():
    x = np.random.default_rng(0).normal(size=(200, 4)) * [1e6, 20, 20, 1]
    x[0, 3] = np.nan
    boot = ap.bootstrap(ap.bayes_pca(x, 2), x, n_resamples=50)
    assert ap.confint(boot).identified.tolist() == [True, False]


@pytest.mark.parametrize("estimator", [ap.prime_pca, ap.opw_pca])
def test_the_papers_estimators_get_intervals_that_allow_for_their_bias(rng, estimator):
    x = rng.normal(size=(1500, 1)) + rng.normal(size=(1500, 6))
    x[x[:, 0] > 0, 1:3] = np.nan
    fit, truth = estimator(x, 1), np.full(6, 6**-0.5)
    boot = ap.bootstrap(fit, x, n_resamples=30)
    interval = ap.confint(boot, level=0.99)
    assert ((interval.lower[:, 0] < truth) & (truth < interval.upper[:, 0])).all()
    assert 0.06 < ap.sin_theta(fit, truth) < ap.confint(boot, "angle").upper


def test_strata_give_the_stratified_standard_error(rng):
    """The small loading is a weighted mean of the slopes, whose design variance is known."""
    strata, sizes = np.arange(30) // 3, 3
    slopes, weights = 0.01 * (strata + 0.1 * rng.normal(size=30)), 1.0 + strata % 2
    x, twice = np.column_stack([np.ones(30), slopes]), {"groups": np.arange(60) % 30}
    x = np.vstack([x, -x])
    fit = ap.fit_projector(x, 1, alpha=0, weights=np.tile(weights, 2))
    boot = ap.bootstrap(fit, x, strata=np.tile(strata, 2), n_resamples=2000, **twice)
    shares = weights.reshape(10, 3).sum(axis=1) / weights.sum()
    error = np.sqrt(shares**2 @ slopes.reshape(10, 3).var(axis=1, ddof=1) / sizes)
    interval = ap.confint(boot)
    half = (interval.upper - interval.lower)[1, 0] / 2
    assert half == pytest.approx(stats.t.ppf(0.975, 20) * error, rel=0.04)


def test_very_unequal_weights_leave_few_degrees_of_freedom(rng):
    x, weights = oracles.spiked(rng, 200, 4, [9]), np.where(np.arange(200) < 6, 1, 1e-3)
    boot = ap.bootstrap(ap.fit_projector(x, 1, alpha=0, weights=weights), x, n_resamples=50)
    interval = ap.confint(boot)
    reach = (interval.upper - interval.lower) / boot.reference.loadings_spread / 2
    assert reach.max() > stats.t.ppf(0.975, 6)


def test_bad_strata_are_refused(rng):
    x = rng.normal(size=(12, 3))
    fit = ap.fit_projector(x, 1, alpha=0)
    for options, message in (
        ({"strata": np.arange(12) < 1}, "row 0 has only one row"),
        ({"strata": np.arange(12) % 2, "groups": np.arange(12) // 3}, "more than one stratum"),
        ({"strata": [1, None] * 6}, "missing labels"),
    ):
        with pytest.raises(ap.InputError, match=message):
            ap.bootstrap(fit, x, **options)


def test_simultaneous_intervals_cover_all_the_loadings_at_once():
    covered = []
    for seed in range(30):
        truth = ap.simulate.spiked(20, 400, 1, strength=20, loadings="random", rng=seed)
        fit = ap.fit_projector(truth.x, 1, alpha=0)
        boot, target = (
            ap.bootstrap(fit, truth.x, n_resamples=99),
            truth.loadings * np.sign(truth.loadings.T @ fit.loadings),
        )
        pair = [ap.confint(boot, simultaneous=flag) for flag in (False, True)]
        covered.append([((i.lower < target) & (target < i.upper)).all() for i in pair])
    assert np.mean(covered, axis=0)[0] == 0 and np.mean(covered, axis=0)[1] > 0.8
    assert (
        "simultaneous" in repr(pair[1])
        and "simultaneous" in ap.frames.interval_table(pair[1])["method"][0]
    )
    with pytest.raises(ap.InputError, match="15,999 resamples"):
        ap.confint(boot, method="percentile", simultaneous=True)


def test_huge_requests_are_refused_at_once(rng):
    x = rng.normal(size=(20, 4))
    fit = ap.fit_projector(x, 1)
    for request in (
        lambda: ap.fit_projector(x, 1, folds=10**30),
        lambda: ap.fit_projector(x, 1, folds=10**400),
        lambda: ap.fit_projector(x, 1, alpha=np.linspace(0, 1, 10_001)),
        lambda: ap.baselines.masked_target_pca(x, 1, mask_rate=np.linspace(0, 0.9, 10_001)),
        lambda: ap.bootstrap(fit, x, n_resamples=10**10),
        lambda: ap.compare(x, 1, repeats=10**10),
        lambda: ap.simulate.risk(np.cov(x.T), 1, 10, repeats=10**10),
    ):
        with pytest.raises(ap.InputError, match="limit"):
            request()
