from dataclasses import replace
from functools import partial

import numpy as np
import oracles
import pytest
from scipy import stats

import attenpca as ap

HALF = partial(ap.fit_projector, alpha=0.5)


@pytest.fixture
def x(rng):
    return oracles.spiked(rng, 60, 8, [4, 3])


def recorder(seen, method=HALF):
    def fit(rows, rank):
        seen.append(rows.copy())
        result = method(rows, rank)
        rows[:] = 0
        return result

    return fit


def positions(x, rows):
    return np.array([np.flatnonzero((x == row).all(axis=1))[0] for row in rows])


def test_methods_share_rows_and_are_scored_on_the_rest(x):
    first, second = [], []
    scaled = partial(ap.fit_projector, scale=True)
    methods = {"half": recorder(first), "scaled": recorder(second, scaled)}
    result = ap.compare(x, 2, n_fit=20, methods=methods, repeats=12)
    assert result.methods == ("pca", "half", "scaled") and np.array_equal(first, second)
    losses = np.full((3, 12, 60), np.nan)
    for repeat, rows in enumerate(first):
        rest = np.setdiff1d(range(60), positions(x, rows))
        for index, method in enumerate((partial(ap.fit_projector, alpha=0), HALF, scaled)):
            losses[index, repeat, rest] = ((x - ap.reconstruct(method(rows, 2), x))[rest] ** 2).sum(
                axis=1
            )
    np.testing.assert_allclose(result.loss, np.nanmean(losses, axis=2))
    own, built_in = ap.gain_interval(losses[0], losses[1]), result.gain("half")
    assert (own.estimate, own.lower) == pytest.approx((built_in.estimate, built_in.lower))


def test_no_group_is_both_fitted_and_scored(x):
    seen, groups = [], np.arange(60) // 6
    result = ap.compare(x, 1, n_fit=20, methods={"own": recorder(seen)}, groups=groups, repeats=3)
    rest = ~np.isin(groups, groups[positions(x, seen[0])])
    assert rest.sum() == 36
    assert result.loss[1, 0] == pytest.approx(
        ap.reconstruction_loss(HALF(seen[0], 1), x[rest]).mean()
    )


def test_all_built_in_methods_run(x):
    names = [
        "direct",
        "mask",
        "pooled",
        "correlation",
        "hetero",
        "masked_coordinate",
        "masked_block",
        "bayes",
    ]
    result = ap.compare(x[:40], 2, test=x[40:], methods=names, layout=8, repeats=2)
    assert result.methods == ("pca", *names) and (result.alpha[2] < 0.5).all()
    # Fitted to every row, each repeat must give the named estimator's own loss.
    result = ap.compare(x[:40], 2, test=x[40:], n_fit=40, methods=names, layout=8, repeats=2)
    rates = (0, 0.1, 0.3, 0.5, 0.7, 0.9)
    pooled = ap.fit_projector(x[:40], 2, layout=8).path
    candidates = {
        "pca": [partial(ap.fit_projector, alpha=0)],
        "bayes": [ap.bayes_pca],
        "correlation": [ap.baselines.correlation_pca],
        "hetero": [ap.baselines.hetero_pca],
        "masked_coordinate": [partial(ap.baselines.masked_target_pca, mask_rate=m) for m in rates],
        "masked_block": [
            partial(ap.baselines.masked_target_pca, mask_rate=m, block=4) for m in rates
        ],
        "pooled": [
            partial(
                ap.fit_projector, alpha=alpha, **({} if np.isnan(w) else {"layout": 8, "window": w})
            )
            for alpha, w in zip(pooled.alpha, pooled.window, strict=True)
        ],
    }
    for name, losses, alphas in zip(result.methods, result.loss, result.alpha, strict=True):
        estimators = candidates.get(name) or [partial(ap.fit_projector, alpha=a) for a in alphas]
        possible = [ap.reconstruction_loss(each(x[:40], 2), x[40:]).mean() for each in estimators]
        assert np.abs(np.divide.outer(losses, possible) - 1).min(axis=1).max() < 1e-5, name


def test_one_pair_of_fits_gets_the_paired_t_test(rng):
    reference = rng.uniform(9, 11, 25)
    reference *= 10 / reference.mean()
    loss = 0.9 * reference + (noise := rng.normal(size=25)) - noise.mean()
    gain, expected = ap.gain_interval(reference, loss), stats.ttest_1samp(10 * noise, 0)
    assert gain.estimate == pytest.approx(10)
    assert gain.upper - gain.lower == pytest.approx(np.ptp(expected.confidence_interval()))
    assert ap.gain_interval(reference, reference).p_value == 1


@pytest.mark.parametrize(("n_fit", "test_rows"), [(15, None), (15, 500), (40, 500)])
def test_gain_intervals_cover_the_expected_gain(n_fit, test_rows):
    cov = 0.7 ** np.abs(np.subtract.outer(range(6), range(6)))
    pooled = partial(ap.fit_projector, alpha=1, layout=6, window=np.inf)
    fresh = ap.simulate.sample(cov, 40_000, rng=999)
    truth = ap.compare(
        fresh[:30_000], 2, test=fresh[30_000:], n_fit=n_fit, methods={"m": pooled}, repeats=800
    )
    gains = []
    for seed in range(50):
        rows = ap.simulate.sample(cov, 40 + (test_rows or 0), rng=seed)
        options = {
            "test": rows[40:] if test_rows else None,
            "n_fit": n_fit,
            "repeats": 20,
            "rng": seed,
        }
        gains.append(ap.compare(rows[:40], 2, methods={"m": pooled}, **options).gain("m"))
    estimate, lower, upper = np.transpose([(g.estimate, g.lower, g.upper) for g in gains])
    target = truth.gain("m").estimate
    assert np.mean((lower < target) & (target < upper)) >= 0.9
    # Coverage is cheap for wide intervals, so the width is bounded too.
    needed = 3.92 * np.sqrt(np.mean((estimate - target) ** 2))
    assert 0.9 * needed < np.mean(upper - lower) < 2.5 * needed


def test_rows_that_share_a_group_count_once(rng):
    reference, loss = rng.uniform(5, 15, (2, 30))
    single = ap.gain_interval(reference, loss)
    copies = ap.gain_interval(np.tile(reference, 9), np.tile(loss, 9), groups=np.arange(270) % 30)
    assert (copies.lower, copies.upper) == pytest.approx((single.lower, single.upper))
    x = np.tile(oracles.spiked(rng, 30, 8, [4, 3]), (6, 1))
    result = ap.compare(x, 2, n_fit=30, methods={"m": HALF}, groups=np.arange(180) % 30, repeats=60)
    # Without the overlap of the fitted rows, the scored rows are most of the error.
    scored = replace(result, overlap=0.0)
    assert scored.gain("m").se > 1.25 * replace(scored, clusters=None).gain("m").se


def test_the_noise_of_scoring_other_rows_is_counted_once(x):
    result = ap.compare(x, 2, n_fit=50, methods={"m": HALF}, repeats=50)
    assert result.gain("m").se < 0.8 * replace(result, scoring=None).gain("m").se


def test_intervals_do_not_shrink_to_nothing(x):
    few, many = (ap.compare(x, 2, methods={"m": HALF}, repeats=r).gain("m").se for r in (50, 800))
    assert many > 0.6 * few


def test_bad_requests(x):
    for options, message in (
        ({"n_fit": 60}, "left to score"),
        ({"methods": ["pooled"]}, "needs a layout"),
        ({"methods": ["svd"]}, "one of"),
        ({"methods": {"m": lambda rows, rank: rows}}, "must return a fit"),
        ({"n_fit": 2}, "'pca' failed on a draw of 2 rows"),
    ):
        with pytest.raises(ap.InputError, match=message):
            ap.compare(x, 2, **options)
    with pytest.raises(ap.InputError, match="largest possible rank is 7"):
        ap.compare(x, 8)
