"""Outlying rows, and their cut-offs."""

import numpy as np
import oracles
import pytest
from scipy import stats

import attenpca as ap


@pytest.mark.parametrize(("n", "p", "hidden"), [(200, 20, 0), (30, 300, 0), (200, 20, 0.3)])
def test_clean_rows_pass_and_shifted_rows_do_not(n, p, hidden):
    rates = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = oracles.hide(rng, oracles.spiked(rng, n + 300, p, [9, 6]), hidden)
        fit, shifted = ap.fit_projector(x[:n], 2, alpha=0), x[n:] + 3 * rng.choice([-1, 1], p)
        rates.append(
            [ap.outliers(fit, x[:n], new=new).flagged.mean() for new in (None, x[n:], shifted)]
        )
    fitted, clean, far = np.mean(rates, axis=0)
    assert 0.01 < fitted < 0.09 and 0.01 < clean < 0.09 and far > 0.97


def test_distances_and_cutoffs_of_gaussian_rows(rng):
    x = oracles.spiked(rng, 20_100, 12, [9, 6])
    fit = ap.fit_projector(x[100:], 2, alpha=0)
    found = ap.outliers(fit, x[100:], new=x[:100], level=0.99)
    scores = ap.transform(fit, x[:100])
    np.testing.assert_allclose(found.score_distance**2, (scores**2 / fit.variances).sum(axis=1))
    np.testing.assert_allclose(found.orthogonal_distance**2, ap.reconstruction_loss(fit, x[:100]))
    cutoffs = [found.score_cutoff, found.orthogonal_cutoff]
    np.testing.assert_allclose(cutoffs, stats.chi.ppf(0.99, [2, 10]), rtol=0.03)


def test_a_row_cannot_hide_in_its_own_component(rng):
    x = oracles.spiked(rng, 30, 200, [9])
    x[4] += 5 * rng.normal(size=200)
    x[9] = np.nan
    found = ap.outliers(ap.fit_projector(x, 2, alpha=0), x)
    assert found.flagged[4] and np.nanargmax(found.orthogonal_distance) == 4
    assert np.isnan(found.score_distance[9]) and not found.flagged[9]


def test_other_data_is_refused(rng):
    x = rng.normal(size=(30, 5))
    with pytest.raises(ap.InputError, match="not the data"):
        ap.outliers(ap.fit_projector(x, 2), x[::-1])


def test_long_tails_move_the_cutoff_and_gross_outliers_do_not(rng):
    x = oracles.spiked(rng, 4000, 12, [9], 0) + rng.standard_t(5, (4000, 12))
    fit = ap.fit_projector(x, 1, alpha=0)
    found = ap.outliers(fit, x)
    assert np.mean(found.orthogonal_distance > found.orthogonal_cutoff) < 0.035
    x[:200] += 6 * rng.normal(size=(200, 12))
    assert ap.outliers(ap.refit(fit, x), x).orthogonal_cutoff < 1.2 * found.orthogonal_cutoff


def test_a_row_with_gaps_is_as_far_as_a_whole_one(rng):
    x = oracles.spiked(rng, 1000, 60, [9])
    fit = ap.fit_projector(x[:500], 1, alpha=0)
    whole, half = (
        np.mean(
            ap.outliers(fit, x[:500], new=oracles.hide(rng, x[500:], share)).orthogonal_distance
        )
        for share in (0, 0.5)
    )
    assert half == pytest.approx(whole, rel=0.03)
