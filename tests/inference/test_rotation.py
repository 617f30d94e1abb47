"""Rotations and their intervals. The R package's tests compare the loadings with psych's."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

import attenpca as ap
from attenpca import frames

METHODS = ["varimax", "promax", "oblimin"]
PATTERN = np.kron(np.eye(3), [[0.8], [0.7], [0.6], [0.7]])
COV = PATTERN @ (0.85 * np.eye(3) + 0.15) @ PATTERN.T
np.fill_diagonal(COV, 1)


def rows(n, seed):
    return ap.simulate.sample(COV, n, rng=seed)


def rotation_of(x, method="varimax"):
    return ap.rotate(ap.fit_projector(x, 3, alpha=0, scale=True), method)


@pytest.mark.parametrize("method", METHODS)
@given(seed=st.integers(0, 2**32 - 1))
def test_a_rotation_describes_the_same_fit(method, seed):
    x = rows(60, seed)
    rotation = rotation_of(x, method)
    fit = rotation.fit
    np.testing.assert_allclose(
        rotation.scores @ rotation.loadings.T, fit.scores @ fit.loadings.T, atol=1e-9
    )
    np.testing.assert_allclose(np.cov(rotation.scores.T), rotation.correlation, atol=1e-9)
    np.testing.assert_allclose(ap.transform(rotation, x), rotation.scores, atol=1e-9)
    assert rotation.variances.sum() == pytest.approx(fit.variances.sum())
    correlations = np.corrcoef(x.T, rotation.scores.T)[:12, 12:]
    table = frames.loadings_table(rotation, correlations=True)
    np.testing.assert_allclose(table[:, 1:4], correlations, atol=1e-9)
    explained = 1 - np.linalg.lstsq(fit.scores, (x - fit.center) / fit.scale)[1] / 59
    np.testing.assert_allclose(rotation.communalities, explained, atol=1e-9)


def test_varimax_is_the_best_of_all_angles(rng):
    rotation = ap.rotate(ap.fit_projector(oracles.spiked(rng, 50, 9, [5, 3]), 2, alpha=0))
    unit = rotation.loadings / np.linalg.norm(rotation.loadings, axis=1, keepdims=True)
    turns = [[[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]] for a in np.linspace(0, 1.5, 500)]
    assert ((unit @ np.array(turns)) ** 2).var(axis=1).sum(axis=1).argmax() == 0


@pytest.mark.parametrize(("method", "hidden"), [("varimax", 0), ("oblimin", 0), ("varimax", 0.2)])
def test_intervals_cover_where_single_eigenvectors_are_tied(method, hidden):
    truth, covered, widths, estimates = rotation_of(rows(200_000, 0), method).loadings, [], [], []
    for seed in range(12):
        x = oracles.hide(np.random.default_rng(seed), rows(200, seed + 1), hidden)
        found = ap.confint(ap.bootstrap(rotation_of(x, method), x, n_resamples=40))
        order = np.abs(truth.T @ found.estimate).argmax(axis=1)
        lower, upper = found.lower[:, order], found.upper[:, order]
        assert found.identified.all()
        covered.append((lower <= truth) & (truth <= upper))
        widths.append(upper - lower)
        estimates.append(found.estimate[:, order])
    assert np.mean(covered) > 0.91
    assert np.mean(widths) < 1.4 * 3.92 * np.std(estimates, axis=0, ddof=1).mean()


def test_a_rotation_of_noise_is_not_identified(rng):
    x = rng.normal(size=(100, 12))
    with pytest.warns(ap.AttenpcaWarning, match="another pattern"):
        assert not ap.confint(ap.bootstrap(rotation_of(x), x, n_resamples=60)).identified.any()


def test_one_component_has_nothing_to_turn():
    x = rows(50, 0)
    fit = ap.fit_projector(x, 1, scale=True)
    for method in METHODS:
        np.testing.assert_allclose(
            np.abs(ap.rotate(fit, method).loadings), np.abs(fit.correlations)
        )


def test_intervals_lean_against_the_bias_of_small_samples():
    """Three components fit 25 rows better than they fit the population."""
    truth, leans, errors = rotation_of(rows(100_000, 0)).communalities, [], []
    for seed in range(8):
        x = rows(25, seed)
        found = ap.confint(ap.bootstrap(rotation_of(x), x, n_resamples=40), "communalities")
        inside = (found.lower > 0) & (found.upper < 1)
        leans += list(((found.lower + found.upper) / 2 - found.estimate)[inside])
        errors.append(found.estimate - truth)
    assert np.mean(errors) > 0.01 and np.mean(leans) < -0.005
