import numpy as np
import oracles
import pytest

import attenpca as ap
from attenpca.inference import bootstrap as bootstrap_module

LOADING = np.r_[np.full(5, 5**-0.5), np.zeros(5)]
COV = 5 * np.outer(LOADING, LOADING) + np.eye(10)


@pytest.mark.parametrize("alpha", [0, 1])
def test_default_intervals_cover(alpha):
    """Unequal noise makes α = 1 badly biased, which the textbook interval cannot see."""
    cov = COV + np.diag(np.linspace(3, 0, 10))
    truth, values = oracles.top(cov, 1), np.linalg.eigvalsh(cov)
    targets = {"variances": values[-1], "variance_shares": values[-1] / values.sum()}
    hits = []
    for seed in range(150):
        x = ap.simulate.sample(cov, 600, rng=seed)
        fit = ap.fit_projector(x, 1, alpha=alpha)
        boot = ap.bootstrap(fit, x, n_resamples=99, rng=seed)
        targets["loadings"] = truth * np.sign(truth.T @ fit.loadings)
        targets["angle"] = ap.sin_theta(fit, truth)
        intervals = [ap.confint(boot, what) for what in targets] + [
            ap.confint(boot, method="percentile")
        ]
        hits.append(
            [
                np.mean((i.lower <= targets[i.what]) & (targets[i.what] <= i.upper))
                for i in intervals
            ]
        )
    *defaults, percentile = np.mean(hits, axis=0)
    assert min(defaults) > 0.9 and max(defaults[:3]) < 0.99
    assert percentile > 0.9 if alpha == 0 else percentile < 0.8


def test_scaled_variances_are_covered_without_waste():
    intervals = []
    for seed in range(80):
        x = ap.simulate.sample(COV, 100, rng=seed)
        boot = ap.bootstrap(ap.fit_projector(x, 1, scale=True), x, n_resamples=60, rng=seed)
        interval = ap.confint(boot, "variances")
        intervals.append(np.ravel([interval.estimate, interval.lower, interval.upper]))
    estimate, lower, upper = np.transpose(intervals)
    # Five columns with correlations of 1/2.
    assert np.mean((lower < 3) & (upper > 3)) > 0.88
    assert np.mean(upper - lower) < 1.3 * 3.92 * estimate.std()


def test_textbook_intervals_and_alignment(rng):
    x = oracles.spiked(rng, 60, 6, [4, 3.8])
    fit = ap.fit_projector(x, 2, alpha=0)
    boot = ap.bootstrap(fit, x, n_resamples=200)
    overlap = fit.loadings.T @ boot.replicates.loadings
    assert (
        np.trace(overlap, axis1=1, axis2=2) >= np.abs(overlap[:, 0, 1]) + np.abs(overlap[:, 1, 0])
    ).all()
    lower, upper = np.quantile(boot.replicates.variances, [0.05, 0.95], axis=0)
    percentile, basic = (
        ap.confint(boot, "variances", level=0.9, method=m) for m in ("percentile", "basic")
    )
    np.testing.assert_allclose([percentile.lower, basic.lower], [lower, 2 * fit.variances - upper])


@pytest.mark.parametrize(
    ("spreads", "rank", "identified"),
    [([9, 4, 4], 3, [True, False, False]), ([9, 4, 4], 2, [True, False])],
)
def test_close_components_are_flagged(rng, spreads, rank, identified):
    x = oracles.spiked(rng, 200, 10, spreads)
    boot = ap.bootstrap(ap.fit_projector(x, rank), x, n_resamples=50)
    with pytest.warns(ap.AttenpcaWarning, match=r"Not identified: PC2.*at most"):
        assert ap.confint(boot).identified.tolist() == identified


def test_groups_are_resampled_whole(rng):
    x = oracles.spiked(rng, 40, 6, [5])
    tripled, groups = np.tile(x, (3, 1)), np.tile(np.arange(40), 3)
    single = ap.bootstrap(ap.fit_projector(x, 1, alpha=0), x, n_resamples=30)
    grouped = ap.bootstrap(
        ap.fit_projector(tripled, 1, alpha=0, groups=groups), tripled, n_resamples=30
    )
    np.testing.assert_allclose(grouped.replicates.loadings, single.replicates.loadings, atol=1e-10)


def test_retuning_and_holding(rng):
    x = ap.simulate.sample(COV, 50, rng=rng)
    fit = ap.fit_projector(x, 1)
    assert len(set(ap.bootstrap(fit, x, n_resamples=30).alpha)) > 1
    assert set(ap.bootstrap(fit, x, n_resamples=30, retune=False).alpha) == {fit.alpha}
    validated = ap.fit_projector(x, 1, validation=x[::-1] + rng.normal(size=x.shape))
    assert set(ap.bootstrap(validated, x, n_resamples=30).alpha) == {validated.alpha}


@pytest.mark.parametrize("scale", [True, False])
def test_failures_are_counted(rng, scale):
    x = rng.normal(size=(6, 8))
    with pytest.warns(ap.AttenpcaWarning, match="could not be fitted"):
        boot = ap.bootstrap(ap.fit_projector(x, 3, alpha=0, scale=scale), x, n_resamples=400)
    # Six draws from six rows give three or fewer distinct ones with probability 0.2515.
    assert 70 < boot.n_failed == sum(boot.failures.values()) < 130
    assert (
        len(boot.angles) == 400 - boot.n_failed and "failed" in ap.confint(boot, "angle").notes[0]
    )


def test_other_data_is_refused(rng):
    x = oracles.spiked(rng, 30, 5, [4])
    fit = ap.fit_projector(x, 1)
    sideways = np.outer(rng.normal(size=30), np.linalg.svd(fit.loadings.T)[2][-1])
    for other in (x[1:], x[::-1], 2 * x, x + sideways, oracles.hide(rng, x, 0.1)):
        with pytest.raises(ap.InputError, match="not the data"):
            ap.bootstrap(fit, other)


def test_default_intervals_need_no_kept_loadings(rng, monkeypatch):
    x = oracles.spiked(rng, 30, 20, [8])
    fit = ap.fit_projector(x, 1, alpha=0)
    kept = ap.confint(ap.bootstrap(fit, x, n_resamples=100))
    monkeypatch.setattr(bootstrap_module, "MAX_KEPT_LOADINGS", 100)
    boot = ap.bootstrap(fit, x, n_resamples=100)
    assert boot.replicates.loadings is None and np.array_equal(ap.confint(boot).lower, kept.lower)
    with pytest.raises(ap.InputError, match="corrected"):
        ap.confint(boot, method="percentile")
