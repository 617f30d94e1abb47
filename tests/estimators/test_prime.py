import json
from pathlib import Path

import numpy as np
import oracles
import pytest

import attenpca as ap

CASES = json.loads((Path(__file__).parents[1] / "reference" / "prime_pca.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::attenpca.ConvergenceWarning")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_agrees_with_the_cran_package(case):
    x, rank = np.array(case["x"], dtype=float), case["rank"]
    options = {"init": case["opw"], "sigma": case["sigma"], "center": case["center"]}
    assert ap.sin_theta(ap.opw_pca(x, rank, center=case["center"]), case["opw"]) < 1e-2
    for steps in (1, 5):
        assert (
            ap.sin_theta(ap.prime_pca(x, rank, max_iter=steps, **options), case[f"after_{steps}"])
            < 1e-5
        )
    fit = ap.prime_pca(x, rank, **options)
    assert (fit.n_iter, fit.converged) == (case["steps"], True)
    assert ap.sin_theta(fit, case["final"]) < 1e-5
    assert fit.history.step_size[-1] < 1e-5 <= fit.history.step_size[-2]


@pytest.mark.parametrize(("hidden", "spreads"), [(0.88, [20, 12]), (0.3, [3, 0])])
def test_each_step_is_the_literal_one(rng, hidden, spreads):
    x = oracles.hide(rng, oracles.spiked(rng, 300, 80, spreads), hidden)
    x[:, 7] = np.where(np.isnan(x[:, 7]), np.nan, 2.0)
    z, seen = x - np.nanmean(x, axis=0), ~np.isnan(x) * 1.0
    basis = oracles.top(np.nan_to_num(z).T @ np.nan_to_num(z) / np.maximum(seen.T @ seen, 1), 2)
    assert oracles.angle(ap.opw_pca(x, 2).loadings, basis) < 1e-8
    for _ in range(25):
        before, (basis, used) = basis, oracles.prime_step(z, basis, 2)
    fit = ap.prime_pca(x, 2, sigma=2, max_iter=25, tol=0)
    assert oracles.angle(fit.loadings, basis) < 1e-5
    assert np.array_equal(fit.history.rows_used, used)
    errors = [
        np.linalg.lstsq(before[on > 0], row[on > 0])[1][0]
        for row, on in zip(z[used], seen[used], strict=True)
    ]
    assert fit.history.loss[-1] == pytest.approx(sum(errors) / seen[used].sum(), rel=1e-5)


@pytest.mark.parametrize("mechanism", ["H1", "H2", "H3", "H4"])
def test_exact_recovery_without_noise(mechanism):
    truth = ap.simulate.spiked(600, 100, noise=0)
    x = ap.simulate.missing(truth.x, mechanism, observed=0.25)
    for accelerate in (False, True):
        fit = ap.prime_pca(x, 2, center=False, tol=1e-12, max_iter=20_000, accelerate=accelerate)
        assert ap.sin_theta(fit, truth.loadings) < 1e-8
    assert ap.sin_theta(ap.bayes_pca(x, 2), truth.loadings) < 1e-7
    assert ap.sin_theta(ap.opw_pca(x, 2, center=False), truth.loadings) > 0.05


def test_acceleration_reaches_the_same_point_sooner():
    x = ap.simulate.missing(ap.simulate.spiked(600, 100).x, "H1", observed=0.15)
    plain, quick = (ap.prime_pca(x, 2, tol=1e-8, accelerate=flag) for flag in (False, True))
    assert ap.sin_theta(plain, quick) < 1e-5 and 3 * quick.n_iter < plain.n_iter


def test_acceleration_falls_back_on_a_weak_signal():
    x = ap.simulate.missing(ap.simulate.spiked(strength=10).x, "H2")
    plain, guarded = (ap.prime_pca(x, 2, max_iter=100, accelerate=flag) for flag in (False, True))
    assert ap.sin_theta(plain, guarded) < 1e-12 and "plain iteration" in guarded.notes[0]


def test_a_cycle_is_detected_and_real():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        x = oracles.hide(rng, oracles.spiked(rng, 40, 8, [3]), 0.5)
        fit = ap.prime_pca(x, 1, sigma=1.2)
        if any("cycle" in note for note in fit.notes):
            break
    assert not fit.converged and fit.n_iter < 1000
    basis, steps = fit.loadings, []
    for _ in range(300):
        before, basis = basis, oracles.prime_step(x - np.nanmean(x, axis=0), basis, 1.2)[0]
        steps.append(oracles.angle(before, basis))
    assert min(steps) > 1e-5


def test_a_start_on_the_wrong_invariant_subspace_is_left(rng):
    x = oracles.spiked(rng, 50, 6, [5])
    vectors = np.linalg.eigh(np.cov(x.T))[1]
    assert ap.sin_theta(ap.prime_pca(x, 1, init=vectors[:, :1]), vectors[:, -1]) < 1e-8


def test_stopping_short_warns_and_an_empty_screen_is_refused(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 60, 10, [4]), 0.4)
    with pytest.warns(ap.ConvergenceWarning, match="max_iter=2"):
        assert not ap.prime_pca(x, 1, max_iter=2).converged
    with pytest.raises(ap.InputError, match="screen"):
        ap.prime_pca(x, 1, sigma=0.01)
