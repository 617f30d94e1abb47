"""A replicate is the fit of its own rows."""

from functools import partial

import numpy as np
import oracles
import pytest

import attenpca as ap
from attenpca import baselines

pytestmark = pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
ATTENUATED, PRIME = partial(ap.fit_projector, alpha=0.5), partial(ap.prime_pca, max_iter=20)
DENSE = [
    partial(ap.fit_projector, alpha=0),
    ATTENUATED,
    partial(ap.fit_projector, alpha=0.7, layout=10, window=2),
    ap.bayes_pca,
    ap.opw_pca,
    PRIME,
    baselines.correlation_pca,
    baselines.hetero_pca,
    partial(baselines.masked_target_pca, mask_rate=0.3),
]
CASES = [
    *((estimator, (40, 10), hidden) for estimator in DENSE for hidden in (0, 0.2)),
    *(
        (estimator, (30, 150), hidden)
        for estimator in (*DENSE[:2], DENSE[6])
        for hidden in (0, 0.2)
    ),
    *((estimator, (200, 140), 0.85) for estimator in (ap.bayes_pca, ap.opw_pca, PRIME)),
    (ATTENUATED, (30_000, 10), 0),
]


def resampled_rows(n, index):
    generator = np.random.default_rng(np.random.SeedSequence(0, spawn_key=(index,)))
    return np.sort(generator.integers(n, size=n))


def assert_replicates_are(refit, fit, x):
    boot = ap.bootstrap(fit, x, n_resamples=8)
    found = boot.replicates
    for index in range(3):
        literal = refit(resampled_rows(x.shape[0], index))
        assert boot.alpha[index] == literal.alpha
        assert ap.sin_theta(found.loadings[index], literal) < 0.03 * np.median(boot.angles)
        for name in ("variances", "variance_shares"):
            values = getattr(found, name)
            assert (
                np.abs(values[index] - getattr(literal, name)) < 0.03 * values.std(axis=0)
            ).all()


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("estimator", "shape", "hidden"), CASES)
def test_a_replicate_is_the_refit_of_the_resampled_rows(rng, estimator, shape, hidden, scale):
    x = oracles.hide(rng, oracles.spiked(rng, *shape, [25, 14]), hidden)
    x = oracles.observed_entries(x) if hidden > 0.5 else x
    fit = estimator(x, 2, scale=scale)
    assert_replicates_are(lambda rows: ap.refit(fit, x[rows]), fit, x)


@pytest.mark.parametrize("hidden", [0, 0.2])
@pytest.mark.parametrize("shape", [(40, 10), (30, 150), (30_000, 10)])
def test_a_replicate_carries_the_weights(rng, shape, hidden):
    x, weights = oracles.spiked(rng, *shape, [25, 14]), rng.lognormal(0, 0.5, shape[0])
    x[:, 1:] = oracles.hide(rng, x[:, 1:], hidden)
    fit = ATTENUATED(x, 2, weights=weights)
    assert_replicates_are(lambda rows: ap.refit(fit, x[rows], weights=weights[rows]), fit, x)


@pytest.mark.parametrize("options", [{}, {"center": False}])
def test_a_replicate_searches_as_the_fit_did(rng, options):
    x, labels = oracles.hard_data("spiked", rng, 40, 10), np.arange(40) % 4
    fit = ap.fit_projector(x, 2, folds=labels, **options)
    assert_replicates_are(lambda rows: ap.refit(fit, x[rows], folds=labels[rows]), fit, x)


def test_components_far_below_the_first_keep_their_digits(rng):
    x = oracles.spiked(rng, 40, 10, [1e8, 5])
    fit = ap.fit_projector(x, 2, alpha=0)
    found = ap.bootstrap(fit, x, n_resamples=3).replicates.variances[0]
    rows = x[resampled_rows(40, 0)]
    np.testing.assert_allclose(
        found, np.linalg.svd(rows - rows.mean(axis=0))[1][:2] ** 2 / 39, 1e-6
    )


def test_a_search_that_was_skipped_or_idle_stays_so(rng):
    x = oracles.hard_data("lognormal", rng, 30, 5)
    for rows, rank in ((x / x.std(axis=0), 2), (x, 5)):
        fit = ap.fit_projector(rows, rank)
        assert fit.alpha == 0 and not ap.bootstrap(fit, rows, n_resamples=20).alpha.any()
