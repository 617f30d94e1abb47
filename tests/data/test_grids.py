"""Layouts with cells that are never observed."""

import matplotlib.pyplot as plt
import numpy as np
import oracles
import pytest

import attenpca as ap

LAND = np.isin(np.arange(30), [0, 1, 6, 14, 29])
PLACES = np.array(list(np.ndindex(5, 6)))
COV = np.exp(-np.hypot(*(PLACES[:, None] - PLACES).T) / 3)


def sea(rng, hidden=0.0, n=40):
    return np.where(
        LAND, np.nan, oracles.hide(rng, ap.simulate.sample(COV, n, rng=rng) + 15, hidden)
    )


def test_land_takes_no_part_in_pooling(rng):
    x = sea(rng)
    fit = ap.fit_projector(x, 2, layout=(5, 6), alpha=0.7, window=2)
    cov, seen = np.cov(np.nan_to_num(x).T), np.ix_(~LAND, ~LAND)
    pooled = (
        oracles.pooled(cov, (5, 6), 2)[seen]
        / oracles.pooled(1.0 * np.outer(~LAND, ~LAND), (5, 6), 2)[seen]
    )
    assert oracles.angle(fit.loadings[~LAND], oracles.top(0.3 * cov[seen] + 0.7 * pooled, 2)) < 1e-8
    assert fit.loadings.shape == (30, 2) and not fit.loadings[LAND].any()


@pytest.mark.filterwarnings("ignore:Not identified")
@pytest.mark.parametrize("hidden", [0, 0.1])
@pytest.mark.parametrize("scale", [False, True])
def test_land_stays_blank_from_the_fit_to_the_map(rng, hidden, scale):
    x = sea(rng, hidden)
    plain = ap.fit_projector(x, 2, layout=(5, 6), alpha=0, scale=scale)
    np.testing.assert_allclose(
        plain.scores, ap.fit_projector(x[:, ~LAND], 2, alpha=0, scale=scale).scores, atol=1e-8
    )
    fit = ap.fit_projector(x, 2, layout=(5, 6), scale=scale)
    np.testing.assert_allclose(ap.transform(fit, x), fit.scores, atol=1e-8)
    for rows in (ap.impute(fit, x), *ap.impute(fit, x, draws=1), ap.reconstruct(fit, x)):
        assert (np.isnan(rows) == LAND).all()
    assert ap.sin_theta(ap.refit(fit, x, retune=False), fit) < 1e-6
    interval = ap.confint(ap.bootstrap(fit, x, n_resamples=5, retune=False))
    assert np.array_equal(np.isnan(interval.upper[:, 0]), LAND)
    for ax in (ap.plots.loadings(fit), *ap.plots.loadings(interval)):
        assert np.array_equal(ax.images[0].get_array().mask.ravel(), LAND)
    plt.close("all")


def test_methods_are_compared_on_the_sea(rng):
    result = ap.compare(sea(rng, n=400), 3, n_fit=20, layout=(5, 6), methods=["pooled"], repeats=10)
    assert result.gain("pooled").estimate > 2


def test_a_map_may_be_larger_than_pooling_allows(rng):
    fit = ap.fit_projector(rng.normal(size=(5, 10_000)), 1, alpha=0)
    assert ap.plots.loadings(fit, layout=(100, 100)).images[0].get_array().shape == (100, 100)
    plt.close("all")
