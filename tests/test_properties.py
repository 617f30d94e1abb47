"""Seeded stress tests: invariances, and a sound answer or a clear error on awkward data."""

from functools import partial

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

import attenpca as ap
from attenpca import baselines

pytestmark = pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
seeds = st.integers(0, 2**32 - 1)
EXACT = [
    partial(ap.fit_projector, alpha=0.6),
    ap.bayes_pca,
    ap.opw_pca,
    partial(ap.prime_pca, max_iter=30),
    baselines.correlation_pca,
    partial(baselines.hetero_pca, max_iter=30),
]
ALL = [
    *EXACT,
    ap.fit_projector,
    lambda x, rank, **options: ap.fit_projector(x, rank, layout=x.shape[1], **options),
    partial(ap.prime_pca, max_iter=30, accelerate=True),
    partial(baselines.masked_target_pca, mask_rate=[0.5], max_iter=10),
]


@pytest.mark.parametrize("estimator", EXACT)
@given(seed=seeds, p=st.sampled_from([8, 40, 90]), hidden=st.sampled_from([0, 0.3]))
def test_order_shift_and_scale_do_not_matter(estimator, seed, p, hidden):
    rng = np.random.default_rng(seed)
    x = oracles.hide(rng, oracles.spiked(rng, 40, p, [12, 7]), hidden)
    rows, columns, factor = rng.permutation(40), rng.permutation(p), 10 ** rng.uniform(-30, 30)
    fit = estimator(x, 2)
    moved = estimator((x + 1e3 * rng.normal(size=p))[rows][:, columns] * factor, 2)
    np.testing.assert_allclose(moved.loadings, fit.loadings[columns], atol=1e-6)
    np.testing.assert_allclose(moved.scores / factor, fit.scores[rows], atol=1e-4)


@pytest.mark.parametrize("estimator", [EXACT[0], *EXACT[2:]])
@given(seed=seeds, p=st.sampled_from([8, 90]))
def test_duplicating_every_row_keeps_the_subspace(estimator, seed, p):
    x = oracles.spiked(np.random.default_rng(seed), 30, p, [12, 7])
    assert ap.sin_theta(estimator(np.vstack([x, x]), 2), estimator(x, 2)) < 1e-6


def awkward(rng, kinds):
    n, p = rng.choice([2, 3, 6, 25, 70]), rng.choice([1, 2, 3, 9, 70, 140])
    x = oracles.spiked(rng, n, p, [5, 5][: min(p, 2)], 0 if "exact" in kinds else 1)
    if "tied" in kinds:
        x = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0] @ np.eye(min(n, p), p)
        x = x + 1e-10 * rng.normal(size=x.shape)
    if "binary" in kinds:
        x = (x > 1.5).astype(float)
    if "graded" in kinds:
        x = x * 10 ** rng.uniform(-7, 7, p)
    if "outlier" in kinds:
        x[0, 0] = 1e9
    if "duplicated" in kinds:
        x = x[rng.integers(max(2, n // 4), size=n)]
    if "missing" in kinds:
        x = oracles.hide(rng, x, rng.choice([0.02, 0.5]))
    if "nearly empty" in kinds:
        x[0, 1:] = x[2:, -1] = np.nan
    return x


KINDS = ["exact", "tied", "binary", "graded", "outlier", "duplicated", "missing", "nearly empty"]


@pytest.mark.parametrize("estimator", ALL)
@given(seed=seeds, kinds=st.sets(st.sampled_from(KINDS), min_size=1, max_size=3))
def test_awkward_data_gives_a_sound_fit_or_a_clear_error(estimator, seed, kinds):
    rng = np.random.default_rng(seed)
    x = awkward(rng, kinds)
    rank = rng.integers(1, min(*x.shape, 5) + 1)
    try:
        fit = estimator(x, rank, center=rng.random() < 0.8, scale=rng.random() < 0.2)
    except ap.InputError:
        return
    np.testing.assert_allclose(fit.loadings.T @ fit.loadings, np.eye(rank), atol=1e-9)
    assert (np.diff(fit.variances) <= 0).all() and fit.variances[-1] >= 0
    assert fit.variances.sum() <= fit.total_variance * (1 + 1e-6)
    assert np.array_equal(np.isfinite(fit.scores).all(axis=1), ~np.isnan(x).all(axis=1))
    np.testing.assert_allclose(
        ap.transform(fit, x), fit.scores, atol=1e-6 * fit.total_variance**0.5
    )
    assert np.isfinite(ap.impute(fit, x)).all() and np.isfinite(ap.impute(fit, x, draws=1)).all()
    try:
        boot = ap.bootstrap(fit, x, n_resamples=4, retune=fit.method == "direct")
    except ap.InputError as error:
        assert "not the data" not in str(error)
        return
    for what in ("loadings", "variances", "variance_shares", "angle"):
        interval = ap.confint(boot, what)
        assert np.all((interval.lower <= interval.estimate) & (interval.estimate <= interval.upper))
