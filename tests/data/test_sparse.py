"""The two readings of sparse data."""

import tracemalloc
from functools import partial

import numpy as np
import oracles
import pytest
from scipy import sparse

import attenpca as ap
from attenpca import baselines

pytestmark = pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")


def counts(rng, n, p):
    topics = rng.gamma(0.5, 1, (n, 3)) * [3, 2, 1] @ rng.gamma(0.3, 0.1, (3, p))
    x = 1.0 * rng.poisson(topics)
    x[rng.integers(n, size=p), np.arange(p)] += 1
    x[:, 0] = 1e7 + rng.normal(size=n)
    return x


@pytest.mark.parametrize("shape", [(400, 60), (80, 700)])
@pytest.mark.parametrize(
    "options", [{"alpha": 0}, {"alpha": 0.5}, {}, {"scale": True}, {"alpha": 0, "weights": True}]
)
def test_zeros_give_the_dense_answer(rng, shape, options):
    x = counts(rng, *shape)
    options = options | (
        {"weights": rng.integers(3, size=shape[0])} if "weights" in options else {}
    )
    dense, fit = (
        ap.fit_projector(x, 2, **options),
        ap.fit_projector(sparse.csc_array(x), 2, absent="zero", **options),
    )
    if fit.path:
        assert np.abs(fit.path.loss - dense.path.loss).max() < 0.02 * np.ptp(dense.path.loss)
        dense = ap.fit_projector(x, 2, alpha=fit.alpha)
    for name in ("loadings", "scores", "variances", "row_loss", "center", "scale", "correlations"):
        np.testing.assert_allclose(getattr(fit, name), getattr(dense, name), atol=1e-6)
    stored = sparse.csr_array(x)
    for use in (ap.transform, ap.reconstruction_loss, ap.reconstruct, ap.impute):
        np.testing.assert_allclose(use(fit, stored), use(dense, x), atol=1e-5)
    found, expected = (
        ap.bootstrap(f, rows, n_resamples=3, retune=False)
        for f, rows in ((fit, stored), (dense, x))
    )
    np.testing.assert_allclose(found.reference.variances, expected.reference.variances, rtol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        ap.bayes_pca,
        ap.opw_pca,
        ap.prime_pca,
        baselines.correlation_pca,
        baselines.hetero_pca,
        partial(baselines.masked_target_pca, mask_rate=0.3),
        ap.fit_projector,
    ],
)
@pytest.mark.parametrize("absent", ["zero", "missing"])
def test_every_estimator_takes_either_reading_and_remembers_it(rng, function, absent):
    x = oracles.hide(rng, oracles.spiked(rng, 600, 30, [12, 8]), 0.6)
    stored, dense = oracles.observed_entries(x), x if absent == "missing" else np.nan_to_num(x)
    fit = function(stored, 2, absent=absent)
    np.testing.assert_allclose(fit.scores, function(dense, 2).scores, atol=1e-6)
    np.testing.assert_allclose(ap.transform(fit, stored), fit.scores, atol=1e-6)
    np.testing.assert_allclose(ap.refit(fit, stored).scores, fit.scores, atol=1e-6)
    assert ap.bootstrap(fit, stored, n_resamples=2, retune=False).n_failed == 0


def test_other_functions_take_either_reading(rng):
    x = counts(rng, 400, 50)
    stored = sparse.csr_array(x)
    np.testing.assert_allclose(ap.choose_rank(stored, absent="zero").loss, ap.choose_rank(x).loss)
    found, expected = ap.compare(stored, 1, absent="zero", repeats=2), ap.compare(x, 1, repeats=2)
    np.testing.assert_allclose(found.loss, expected.loss)


def test_zeros_are_never_made_dense(rng):
    stored = sparse.random_array((20_000, 20_000), density=2e-4, rng=rng, format="csr")
    stored = sparse.hstack([rng.normal(size=(20_000, 2)) * [3, 2], stored], format="csr")
    tracemalloc.start()
    fit = ap.fit_projector(stored, 2, alpha=0, absent="zero")
    ap.transform(fit, stored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6 and np.abs(fit.loadings[:2]).max(axis=0).min() > 0.99


def test_a_fit_of_dense_data_never_guesses(rng):
    x = counts(rng, 50, 8)
    fit, stored = ap.bayes_pca(x, 2), sparse.csr_array(x)
    for use in (ap.transform, ap.impute, ap.bootstrap, ap.refit, ap.reconstruction_loss):
        with pytest.raises(ap.InputError, match="two readings"):
            use(fit, stored)
    np.testing.assert_allclose(ap.transform(fit, stored, absent="zero"), fit.scores, atol=1e-7)
    with pytest.raises(ap.InputError, match="absent must be one of"):
        ap.transform(fit, stored, absent="nan")


def test_padding_is_never_taken_for_observed_zeros(rng):
    stored = oracles.observed_entries(oracles.hide(rng, oracles.spiked(rng, 20, 6, [5]), 0.3))
    for padded in (stored.tobsr((2, 2)), stored.todia()):
        with pytest.raises(ap.InputError, match="pads its entries"):
            ap.bayes_pca(padded, 1)
        np.testing.assert_allclose(
            ap.bayes_pca(padded, 1, absent="zero").center, stored.mean(axis=0)
        )
    np.testing.assert_array_equal(
        ap.bayes_pca(stored.tobsr((1, 1)), 1).scores, ap.bayes_pca(stored, 1).scores
    )


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("shape", [(400, 300), (150, 500)])
def test_every_copy_of_an_eigenvalue_is_found(rng, shape, alpha):
    """The components come twice, and converge before rounding can bring in their copies."""
    block = oracles.spiked(rng, *shape, [30, 29, 28, 27, 26]) * (rng.random(shape) < 0.4)
    x = np.kron(np.eye(2), block)
    fit = ap.fit_projector(sparse.csr_array(x), 4, alpha=alpha, center=False, absent="zero")
    expected = np.kron(np.eye(2), oracles.top(oracles.attenuated(block.T @ block, alpha), 2))
    assert oracles.angle(fit.loadings, expected) < 1e-6


def test_indicators_of_few_kinds_of_row_give_their_whole_span(rng):
    kinds = sparse.random_array((4, 900), density=0.1, rng=rng, format="csr")
    x = kinds[np.arange(1200) % 4]
    fit = ap.fit_projector(x, 5, absent="zero")
    expected = np.linalg.eigvalsh(np.cov(x.toarray().T))[::-1][:5]
    np.testing.assert_allclose(fit.variances, expected, atol=1e-10)
    np.testing.assert_allclose(fit.loadings.T @ fit.loadings, np.eye(5), atol=1e-10)
