import tracemalloc

import numpy as np
import oracles
import pytest
from scipy import sparse

import attenpca as ap

ESTIMATORS = [ap.bayes_pca, ap.fit_projector, ap.prime_pca, ap.opw_pca]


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


@pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_noise_is_not_made_into_structure(rng, estimator):
    x = rng.normal(size=(300, 10))
    hidden = oracles.hide(rng, x, 0.5)
    fit = estimator(hidden, 2)
    # Half of the cells cannot show the noise as flat as all of them do, but pairs of them do worse.
    pairwise = np.linalg.eigvalsh(np.ma.cov(np.ma.masked_invalid(hidden).T))
    assert fit.variance_shares.sum() < pairwise[-2:].sum() / pairwise.sum()
    np.testing.assert_allclose(fit.loadings.T @ fit.loadings, np.eye(2), atol=1e-12)
    assert np.mean((ap.impute(fit, hidden) - x) ** 2) < 1.02 * np.mean(np.isnan(hidden) * x**2)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("factor", [1e2, 3e4, 1e7])
def test_a_column_in_large_units_does_not_hide_the_others(rng, estimator, factor):
    truth = oracles.spiked(rng, 200, 10, [9, 6, 4])
    truth[:, 0] *= factor
    x = oracles.hide(rng, truth, 0.1)
    fits = estimator(x, 3), ap.fit_projector(truth, 3, alpha=0)
    error, attainable = (np.std((ap.impute(fit, x) - truth)[:, 1:]) for fit in fits)
    assert error < 1.15 * attainable


def test_unsupported_components_are_reported(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 300, 30, [10]), 0.5)
    with pytest.warns(ap.AttenpcaWarning, match="only 1 of the 4"):
        fit = ap.bayes_pca(x, 4)
    np.testing.assert_allclose(fit.loadings.T @ fit.loadings, np.eye(4), atol=1e-12)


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


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(("n", "p", "hidden"), [(80, 9, 0.3), (30, 200, 0.2), (400, 60, 0.85)])
def test_one_fill_serves_scores_losses_and_cells(rng, estimator, n, p, hidden):
    x = oracles.hide(rng, oracles.spiked(rng, n, p, [20, 12]) + 5, hidden)
    fit = estimator(x, 2)
    filled, gaps = ap.impute(fit, x), np.nonzero(np.isnan(x))
    for scores in (fit.scores, ap.transform(fit, x)):
        np.testing.assert_allclose(scores, (filled - fit.center) @ fit.loadings, atol=1e-8)
    np.testing.assert_allclose(ap.transform(fit, x[7]), fit.scores[7:8], atol=1e-8)
    np.testing.assert_allclose(ap.predict_cells(fit, x, *gaps), filled[gaps], atol=1e-8)
    errors = np.nansum((x - ap.reconstruct(fit, x)) ** 2, axis=1)
    np.testing.assert_allclose(
        [ap.reconstruction_loss(fit, x), fit.row_loss], [errors] * 2, atol=1e-8
    )


@pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
@pytest.mark.parametrize("shape", [(120, 8), (25, 90)])
def test_the_fill_depends_on_neither_units_nor_rank_nor_estimator(rng, shape):
    x = oracles.hide(rng, np.exp(oracles.spiked(rng, *shape, [9, 7, 5]) / 5), 0.2)
    units, expected = (
        10 ** rng.uniform(-2, 2, shape[1]) * rng.choice([-1, 1], shape[1]),
        ap.impute(ap.bayes_pca(x, 1), x),
    )
    moved = (x + rng.normal(size=shape[1])) * units
    fits = (
        ap.bayes_pca(moved, 5, scale=True),
        ap.fit_projector(moved, 2, center=False),
        ap.opw_pca(moved, 3),
    )
    for fit in fits:
        np.testing.assert_allclose(
            (ap.impute(fit, moved) - np.nanmean(moved, axis=0)) / units,
            expected - np.nanmean(x, axis=0),
            atol=1e-6,
        )


@pytest.mark.parametrize(("n", "p", "allowed"), [(400, 8, 1.02), (60, 100, 1.1)])
def test_a_fit_of_complete_data_fills_new_rows_near_the_best_possible(rng, n, p, allowed):
    weights, noise = rng.normal(size=(p, 2)), rng.lognormal(0, 1.5, p)
    cov = weights @ weights.T + np.diag(noise)
    x, new = np.split(ap.simulate.sample(cov, n + 500, rng=rng) + 10, [n])
    holed = oracles.hide(rng, new, 0.7)
    best = oracles.conditional_fill(holed, np.full(p, 10.0), cov)
    found = ap.impute(ap.fit_projector(x, 2, scale=True), holed)
    assert oracles.cell_error(found, new) < allowed * oracles.cell_error(best, new)


def test_holes_in_smooth_rows_are_filled_by_one_cautious_model(rng):
    cov = 0.9 ** np.abs(np.subtract.outer(range(150), range(150)))
    x, start = ap.simulate.sample(cov, 120, rng=rng), rng.integers(120, size=(120, 1))
    holed = np.where((start <= np.arange(150)) & (np.arange(150) < start + 30), np.nan, x)
    fit = ap.bayes_pca(holed, 4)
    filled, draws = ap.impute(fit, holed), ap.impute(fit, holed, draws=12)
    np.testing.assert_allclose(ap.impute(ap.fit_projector(holed, 4, alpha=0.5), holed), filled)
    means = np.where(np.isnan(holed), np.nanmean(holed, axis=0), x)
    assert oracles.cell_error(filled, x) < 0.97 * oracles.cell_error(means, x)
    assert oracles.cell_error(draws.mean(axis=0), x) < 1.1 * oracles.cell_error(filled, x)
