import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest

import attenpca as ap

ESTIMATORS = [ap.bayes_pca, ap.fit_projector, ap.prime_pca, ap.opw_pca]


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


def test_bounds_clip_only_what_is_filled(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 50, 6, [5]), 0.3)
    fit = ap.bayes_pca(x, 1)
    expected = np.where(np.isnan(x), np.maximum(ap.impute(fit, x), 0), x)
    np.testing.assert_array_equal(ap.impute(fit, x, bounds=(0, None)), expected)
    with pytest.raises(ap.InputError, match="bounds"):
        ap.impute(fit, x, bounds=(1, 0))


def rubin(estimates, variance):
    """Standard errors that the pooled estimate lies above zero."""
    total = variance + (1 + 1 / len(estimates)) * np.var(estimates, ddof=1)
    return np.mean(estimates) / np.sqrt(total)


def test_rubins_intervals_cover_a_very_strong_correlation():
    cov = 0.5 ** np.abs(np.subtract.outer(range(8), range(8)))
    mixing = np.eye(8)
    mixing[:2, 1] = 1, 0.05
    cov = mixing.T @ cov @ mixing
    truth, errors = np.arctanh(cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1])), []
    for seed in range(60):
        x = oracles.hide(
            np.random.default_rng([seed, 1]), ap.simulate.sample(cov, 150, rng=seed), 0.3
        )
        draws = ap.impute(ap.bayes_pca(x, 1), x, draws=8, rng=seed)
        errors.append(rubin([np.arctanh(np.corrcoef(d.T)[0, 1]) - truth for d in draws], 1 / 147))
    assert abs(np.mean(errors)) < 0.5 and 0.75 < np.std(errors) < 1.3


def test_auxiliary_columns_keep_their_associations(rng):
    x = oracles.spiked(rng, 2000, 4, [2])
    outcome, group = x[:, 0] + rng.normal(size=2000), np.where(x[:, 1] > 0, "high", "low")
    holed = oracles.hide(rng, x, 0.4)
    fit, further = ap.bayes_pca(holed, 1), {"outcome": outcome, "group": group}

    def associations(rows):
        return np.array(
            [np.corrcoef(rows[:, 0], outcome)[0, 1], np.corrcoef(rows[:, 1], group == "high")[0, 1]]
        )

    def pooled(**options):
        return np.mean([associations(d) for d in ap.impute(fit, holed, draws=4, **options)], axis=0)

    np.testing.assert_allclose(pooled(auxiliary=further), associations(x), atol=0.025)
    assert (pooled() < associations(x) - 0.1).all()
    filled = ap.impute(fit, holed, auxiliary=further)
    for frame in (pl.DataFrame(further), pd.DataFrame(further).astype({"group": "category"})):
        np.testing.assert_allclose(ap.impute(fit, holed, auxiliary=frame), filled)


def test_bad_auxiliary_columns_are_refused(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 30, 4, [3]), 0.2)
    fit = ap.bayes_pca(x, 1)
    for rows, auxiliary, message in (
        (x, np.ones(29), "each of the 30 rows"),
        (x, {"id": list(map(str, range(30)))}, "'id'.*30 different labels"),
        (x, {"none": np.full(30, np.nan)}, "Nothing is observed in column 'none'"),
        (x[::-1], np.arange(30), "rows that were fitted"),
    ):
        with pytest.raises(ap.InputError, match=message):
            ap.impute(fit, rows, auxiliary=auxiliary)


@pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
@pytest.mark.parametrize("estimator", [ap.bayes_pca, ap.opw_pca])
def test_draws_of_few_binary_rows_at_full_rank(rng, estimator):
    x = 1.0 * (rng.random((8, 12)) < 0.5)
    fit = estimator(x, 7)
    assert (ap.impute(fit, x, draws=2) == x).all()
    assert np.abs(ap.impute(fit, oracles.hide(rng, x, 0.2), draws=2)).max() < 10


@pytest.mark.parametrize("fitted_rows", [True, False])
def test_draws_know_a_mean_no_better_than_its_cells_do(rng, fitted_rows):
    x = rng.normal(size=(1000, 3))
    x[60:, 0] = np.nan
    fit = ap.bayes_pca(x if fitted_rows else x[:60], 1)
    means = ap.impute(fit, x, draws=40)[:, 60:, 0].mean(axis=1)
    assert 0.7 < means.std() * np.sqrt(60) < 1.5
