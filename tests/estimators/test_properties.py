"""Seeded stress tests: invariances, and a sound answer or a clear error on awkward data."""

import re
from dataclasses import replace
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


def fair_refusals(estimator, x, rank, options):
    """The messages that this input has earned, judged without the package."""
    seen = x == x
    rows, counts = seen.any(axis=1).sum(), seen.sum(axis=0)
    varying = (np.fmax.reduce(x) > np.fmin.reduce(x)).sum()
    linked = np.linalg.matrix_power(1.0 * (seen.T @ seen) / x.shape[1], x.shape[1])
    searches = estimator in ALL[len(EXACT) :]
    earned = {
        "at least 2 rows": rows < 2,
        "Nothing is observed": not counts.all(),
        "is constant": options["scale"] and varying < x.shape[1],
        "largest possible rank": rank > min(rows - 1 - searches * -(-rows // 5), varying),
        "never observed together": not linked.all() or (varying < x.shape[1] and not seen.all()),
        "screen": getattr(estimator, "func", None) is ap.prime_pca and not seen.all(),
        "masks all the columns": varying < 2,
    }
    return [text for text, fair in earned.items() if fair]


KINDS = ["exact", "tied", "binary", "graded", "outlier", "duplicated", "missing", "nearly empty"]


@pytest.mark.parametrize("estimator", ALL)
@given(seed=seeds, kinds=st.sets(st.sampled_from(KINDS), min_size=1, max_size=3))
def test_awkward_data_gives_a_sound_fit_or_a_clear_error(estimator, seed, kinds):
    rng = np.random.default_rng(seed)
    x = awkward(rng, kinds)
    rank = rng.integers(1, min(*x.shape, 5) + 1)
    options = {"center": rng.random() < 0.8, "scale": rng.random() < 0.2}
    try:
        fit = estimator(x, rank, **options)
    except ap.InputError as error:
        assert any(
            re.search(text, str(error)) for text in fair_refusals(estimator, x, rank, options)
        )
        return
    np.testing.assert_allclose(fit.loadings.T @ fit.loadings, np.eye(rank), atol=1e-9)
    assert (np.diff(fit.variances) <= 0).all() and fit.variances[-1] >= 0
    assert fit.variances.sum() <= fit.total_variance * (1 + 1e-6)
    assert np.array_equal(np.isfinite(fit.scores).all(axis=1), ~np.isnan(x).all(axis=1))
    np.testing.assert_allclose(
        ap.transform(fit, x), fit.scores, atol=1e-6 * fit.total_variance**0.5
    )
    seen = ~np.isnan(x).all(axis=0)
    assert (np.isfinite([ap.impute(fit, x), *ap.impute(fit, x, draws=1)]) == seen).all()
    try:
        boot = ap.bootstrap(fit, x, n_resamples=4, retune=fit.method == "direct")
    except ap.InputError as error:
        # Only a lack of distinct rows can stop a bootstrap.
        assert re.search("at least 3 rows|too few distinct rows|screen", str(error))
        assert (
            len(np.unique(np.nan_to_num(x), axis=0)) <= 6 * rank
            or "screen" in str(error)
            or fit.variances[-1] < 1e-20 * fit.variances[0]
        )
        return
    for what in ("loadings", "variances", "variance_shares", "angle"):
        interval = ap.confint(boot, what)
        if what == "loadings":
            assert (np.isnan(interval.lower).all(axis=1) != seen).all()
            interval = replace(
                interval, lower=np.nan_to_num(interval.lower), upper=np.nan_to_num(interval.upper)
            )
        assert np.shape(interval.lower) == np.shape(interval.upper) == np.shape(interval.estimate)
        least, most = {
            "loadings": (-1, 1),
            "variances": (0, np.inf),
            "variance_shares": (0, 1),
            "angle": (0, rank**0.5),
        }[what]
        assert np.all(
            (least <= interval.lower)
            & (interval.lower <= interval.upper)
            & (interval.upper <= most * (1 + 1e-9))
        )
        if what == "variances" and not options["scale"] and fit.variances[-1] > 0:
            assert (interval.upper > interval.lower).all()
