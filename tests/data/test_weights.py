"""Sampling weights, and given centres and scales."""

from functools import partial

import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import attenpca as ap

SHAPES = [(40, 6), (20, 300), (30_000, 10)]
pytestmark = pytest.mark.filterwarnings("ignore:The data supports")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options", [{"alpha": 0}, {"alpha": 0.6}, {"scale": True}, {"alpha": 0.3, "center": False}]
)
def test_whole_weights_are_repeated_rows(rng, shape, options):
    x, weights = oracles.spiked(rng, *shape, [9, 5]) + 2, rng.integers(4, size=shape[0])
    fit, repeated = (
        ap.fit_projector(x, 2, weights=weights, **options),
        ap.fit_projector(x.repeat(weights, axis=0), 2, **options),
    )
    np.testing.assert_allclose(fit.loadings, repeated.loadings, atol=1e-6)
    np.testing.assert_allclose(fit.scores, ap.transform(fit, x), atol=1e-8)
    np.testing.assert_allclose(fit.row_loss, ap.reconstruction_loss(fit, x), atol=1e-7)
    if options.get("center", True):
        # NumPy's analytic weights have the divisor of R's cov.wt.
        np.testing.assert_allclose(
            np.cov(fit.scores.T, aweights=weights), np.diag(fit.variances), atol=1e-8
        )
        np.testing.assert_allclose(
            fit.total_variance, np.trace(np.cov((x / fit.scale).T, aweights=weights))
        )


@pytest.mark.parametrize("shape", SHAPES)
def test_folds_and_their_losses_carry_the_weights(rng, shape):
    x, weights = oracles.hard_data("spiked", rng, *shape), rng.integers(1, 4, size=shape[0])
    labels = np.arange(len(x)) % 4
    path = ap.fit_projector(x, 2, weights=weights, folds=labels).path
    curve = oracles.cv_curve(x.repeat(weights, axis=0), 2, labels.repeat(weights), path.alpha)
    assert np.abs(path.loss - curve).max() <= 0.01 * np.ptp(curve)


@pytest.mark.parametrize("estimator", [ap.fit_projector, partial(ap.bayes_pca, scale=True)])
@given(seed=st.integers(0, 2**32 - 1), p=st.sampled_from([6, 60]), hidden=st.sampled_from([0, 0.2]))
def test_only_ratios_matter_and_zero_has_no_say(estimator, seed, p, hidden):
    rng = np.random.default_rng(seed)
    x, weights = (
        oracles.hide(rng, oracles.spiked(rng, 40, p, [12, 7]), hidden),
        rng.uniform(1, 3, 40),
    )
    equal = estimator(x, 2, weights=np.full(40, 10 ** rng.uniform(-200, 200)))
    np.testing.assert_array_equal(equal.scores, estimator(x, 2).scores)
    x[:5], weights[:5] = 100 * x[:5], 0
    fit = estimator(x, 2, weights=weights * 10 ** rng.uniform(-200, 200))
    without = estimator(x[5:], 2, weights=weights[5:])
    np.testing.assert_allclose(fit.scores, ap.transform(without, x), atol=1e-5)


def test_priors_count_the_effective_rows(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 400, 8, [5]), 0.3)
    faint = ap.bayes_pca(x, 1, weights=np.where(np.arange(400) < 40, 1, 1e-9))
    np.testing.assert_allclose(faint.variances, ap.bayes_pca(x[:40], 1).variances, rtol=1e-4)


def test_the_rank_follows_the_weighted_rows(rng):
    x = np.vstack([oracles.spiked(rng, 150, 20, [8]), oracles.spiked(rng, 150, 20, [8, 7, 6])])
    first = np.arange(300) < 150
    assert [
        ap.choose_rank(x, weights=np.where(rows, 1, 1e-4)).rank for rows in (first, ~first)
    ] == [1, 3]


def test_draws_follow_the_weighted_rows(rng):
    x = rng.normal(size=(400, 3))
    x[200:] += 10
    x[:50, 0], weights = np.nan, np.where(np.arange(400) < 200, 1.0, 0)
    x[200:, 0] = np.where(np.arange(200) < 20, np.nan, 50 * x[200:, 0])
    draws = ap.impute(ap.bayes_pca(x, 1, weights=weights), x, draws=3)
    assert draws[:, :50, 0].std() < 1.3 and np.abs(draws[:, 200:220, 0]).max() < 10


def test_bad_weights_are_refused_and_a_refit_needs_them(rng):
    x, weights = rng.normal(size=(6, 3)), np.arange(6.0)
    for function in (
        partial(ap.fit_projector, rank=1),
        partial(ap.bayes_pca, rank=1),
        ap.choose_rank,
    ):
        for bad, message in (
            (weights - 1, "row 0 is -1"),
            ([1, None, 1, 1, 1, 1], "row 1 is missing"),
            (0 * weights, "all zero"),
            (weights[1:], "each of the 6 rows"),
            (weights == 2, "at least 2 rows"),
            ([1e12, 1, 1, 1, 1, 1], "One row has all but"),
        ):
            with pytest.raises(ap.InputError, match=message):
                function(x, weights=bad)
    fit = ap.fit_projector(x, 1, weights=pd.Series(weights, index=list("fedcba")))
    with pytest.raises(ap.InputError, match="weights=None"):
        ap.refit(fit, x)
    np.testing.assert_array_equal(ap.refit(fit, x, weights=pl.Series(weights)).scores, fit.scores)


@pytest.mark.parametrize("hidden", [0, 0.2])
@pytest.mark.parametrize("estimator", [ap.fit_projector, ap.bayes_pca, ap.opw_pca])
def test_given_centres_and_scales_are_used_as_they_are(rng, estimator, hidden):
    x = oracles.hide(rng, oracles.spiked(rng, 60, 5, [6, 4]) + 3, hidden)
    center, scale = rng.normal(size=5), rng.uniform(1, 9, 5)
    named = pd.Series(center, list("abcde"))[::-1]
    fit = estimator(pd.DataFrame(x, columns=list("abcde")), 2, center=named, scale=scale)
    expected = estimator((x - center) / scale, 2, center=False)
    np.testing.assert_array_equal([fit.center, fit.scale], [center, scale])
    np.testing.assert_allclose(fit.scores, expected.scores, atol=1e-7)
    np.testing.assert_allclose(ap.refit(fit, x).variances, expected.variances)
    found, wanted = (
        ap.confint(ap.bootstrap(f, rows, n_resamples=5), "variances")
        for f, rows in ((fit, x), (expected, (x - center) / scale))
    )
    np.testing.assert_allclose(found.upper, wanted.upper)
    for options in ({"scale": 0 * scale}, {"center": center[1:]}, {"center": 1}, {"scale": "yes"}):
        with pytest.raises(ap.InputError, match=next(iter(options))):
            estimator(x, 2, **options)
