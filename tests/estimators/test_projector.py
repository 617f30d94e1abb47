import tracemalloc

import mpmath
import numpy as np
import oracles
import pytest
from sklearn.datasets import load_digits

import attenpca as ap

SHAPES = [(60, 12, 2), (128, 64, 8), (15, 50, 1), (40, 200, 3), (12, 150, 8)]


@pytest.mark.parametrize("kind", oracles.HARD_KINDS)
@pytest.mark.parametrize(("n", "p", "rank"), SHAPES)
def test_curve_and_subspaces_match_dense_eigh(rng, kind, n, p, rank):
    x, labels = oracles.hard_data(kind, rng, n, p), np.arange(n) % 5
    fit = ap.fit_projector(x, rank, folds=labels)
    curve = oracles.cv_curve(x, rank, labels, fit.path.alpha)
    assert np.abs(fit.path.loss - curve).max() <= 0.01 * np.ptp(curve)
    assert fit.alpha == fit.path.alpha[fit.path.loss.argmin()]
    for alpha in (0, 0.3, 0.8, 1):
        target = oracles.attenuated(np.cov(x.T), alpha)
        values = np.linalg.eigvalsh(target)[::-1]
        if values[rank - 1] - values[rank] > 1e-6 * np.abs(values).max():
            found = ap.fit_projector(x, rank, alpha=alpha).loadings
            assert oracles.angle(found, oracles.top(target, rank)) < 1e-6


def test_a_repeated_eigenvalue_outside_the_pca_subspace_is_found(rng):
    scores = np.linalg.qr(rng.normal(size=(40, 32)))[0]
    wide = [np.repeat(scores[:, [j]], 100, axis=1) * 0.3 for j in (30, 31)]
    x = np.hstack([scores[:, :30] * np.linspace(6, 4, 30), *wide])
    found = ap.fit_projector(x, 2, alpha=1, center=False).loadings
    assert oracles.angle(found, oracles.top(oracles.attenuated(x.T @ x, 1), 2)) < 1e-6


def test_large_matrices_keep_every_copy_of_an_eigenvalue(rng):
    block = oracles.spiked(rng, 400, 350, [9, 5])
    x = np.kron(np.eye(3), block)
    expected = np.kron(np.eye(3), oracles.top(block.T @ block, 1))
    assert oracles.angle(ap.fit_projector(x, 3, alpha=0, center=False).loadings, expected) < 1e-8


@pytest.mark.parametrize("shape", [(50, 8), (20, 300), (30_000, 12)])
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("scale", [True, False])
def test_alpha_zero_is_the_svd(rng, shape, center, scale):
    x = oracles.spiked(rng, *shape, [6, 4, 2]) + rng.normal(size=shape[1])
    z = x - x.mean(axis=0) * center
    z /= np.sqrt((z**2).sum(axis=0) / (len(z) - 1)) if scale else 1
    _, singular, vectors = np.linalg.svd(z, full_matrices=False)
    vectors = (
        vectors[:3] * np.sign(vectors[np.arange(3), np.abs(vectors[:3]).argmax(axis=1)])[:, None]
    )
    fit = ap.fit_projector(x, 3, alpha=0, center=center, scale=scale)
    np.testing.assert_allclose(fit.loadings, vectors.T, atol=1e-8)
    np.testing.assert_allclose(fit.scores, z @ vectors.T, atol=1e-7)
    np.testing.assert_allclose(fit.variances, singular[:3] ** 2 / (len(x) - 1), rtol=1e-9)
    np.testing.assert_allclose(fit.variance_shares, singular[:3] ** 2 / (singular**2).sum())
    np.testing.assert_allclose(fit.row_loss, ((z - z @ fit.projector) ** 2).sum(axis=1), atol=1e-8)


@pytest.mark.parametrize("shape", [(40, 7), (10, 30)])
@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_wildly_different_scales_match_high_precision(rng, shape, alpha):
    x = oracles.spiked(rng, *shape, [9, 6, 4])
    x[:, [4, 1]] *= [1e9, 1e4]
    with mpmath.workdps(60):
        z = mpmath.matrix(x - x.mean(axis=0))
        cov = z.T * z
        for j in range(shape[1]):
            cov[j, j] *= 1 - alpha
        exact = np.array(mpmath.eigsy(cov)[1].tolist(), dtype=float)[:, -3:]
    assert oracles.angle(ap.fit_projector(x, 3, alpha=alpha).loadings, exact) < 1e-6


@pytest.mark.parametrize("center", [True, False])
def test_tall_curve(rng, center):
    x, labels = oracles.hard_data("spiked", rng, 20_000, 15) + 3, rng.integers(4, size=20_000)
    fit = ap.fit_projector(x, 3, folds=labels, center=center)
    curve = oracles.cv_curve(x, 3, labels, fit.path.alpha, center=center)
    assert np.abs(fit.path.loss - curve).max() <= 0.01 * np.ptp(curve)


@pytest.mark.parametrize("p", [10, 150])
def test_a_validation_set_chooses_without_a_refit(rng, p):
    train, held = np.split(oracles.hard_data("spiked", rng, 90, p), [30])
    fit = ap.fit_projector(train, 2, validation=held, path="mask")
    curve = oracles.held_out_loss(train, held, 2, np.arange(10) / 20) / 60
    assert np.abs(fit.path.loss - curve).max() <= 0.01 * np.ptp(curve)
    assert ap.sin_theta(fit, ap.fit_projector(train, 2, alpha=fit.alpha)) < 1e-8
    assert ap.reconstruction_loss(fit, held).mean() <= curve[0] * (1 + 1e-9)


def test_groups_share_a_fold(rng):
    x, groups = rng.normal(size=(40, 6)), np.repeat(list("abcde"), [4, 6, 8, 10, 12])
    fit = ap.fit_projector(x, 2, groups=groups)
    np.testing.assert_allclose(fit.path.loss, ap.fit_projector(x, 2, folds=groups).path.loss)
    with pytest.raises(ap.InputError, match="splits a group"):
        ap.fit_projector(x, 2, groups=groups, folds=np.arange(40) % 2)
    with pytest.raises(ap.InputError, match="two folds"):
        ap.fit_projector(x, 2, groups=np.zeros(40))


def test_pca_is_always_a_candidate_and_wins_ties(rng):
    x = rng.normal(size=(30, 4))
    assert ap.fit_projector(x, 2, alpha=[0.6, 0.3]).path.alpha.tolist() == [0, 0.3, 0.6]
    assert ap.fit_projector(x, 4).alpha == ap.fit_projector(oracles.hide(rng, x, 0.2), 4).alpha == 0


def test_standardised_columns_skip_the_search(rng):
    x = oracles.spiked(rng, 30, 8, [4])
    for fit in (ap.fit_projector(x, 2, scale=True), ap.fit_projector(x / x.std(axis=0), 2)):
        assert (fit.alpha, fit.path) == (0, None)


def test_the_seed_decides_the_folds(rng):
    x = rng.normal(size=(30, 6))
    same, again, other = (ap.fit_projector(x, 2, rng=seed).path.loss for seed in (1, 1, 2))
    assert np.array_equal(same, again) and not np.array_equal(same, other)
    fit = ap.fit_projector(x, 2, rng=rng)
    assert np.array_equal(ap.refit(fit, x).path.loss, fit.path.loss)


@pytest.mark.parametrize("alpha", [0.5, 1])
def test_variances_are_the_datas_own(rng, alpha):
    x = rng.normal(size=(10, 200))
    fit = ap.fit_projector(x, 9, alpha=alpha)
    np.testing.assert_allclose(np.cov(fit.scores.T), np.diag(fit.variances), atol=1e-10)
    assert (fit.variance_shares >= 0).all() and fit.variance_shares.sum() <= 1


@pytest.mark.parametrize(
    ("shape", "alpha"), [((100, 20_000), 0), ((100, 20_000), "cv"), ((50_000, 40), "cv")]
)
def test_no_large_array_is_built(rng, shape, alpha):
    x = rng.normal(size=shape)
    tracemalloc.start()
    ap.fit_projector(x, 2, alpha=alpha)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * x.nbytes


@pytest.mark.parametrize(
    ("layout", "n", "scale"), [((20,), 40, False), ((3, 5), 40, True), ((80,), 25, False)]
)
def test_pooled_search_matches_the_literal_loop(rng, layout, n, scale):
    p, labels = np.prod(layout), np.arange(n) % 5
    x = ap.simulate.sample(0.9 ** np.abs(np.subtract.outer(range(p), range(p))), n, rng=rng)
    fit = ap.fit_projector(x, 3, alpha=[0.25, 0.7, 1], layout=layout, folds=labels, scale=scale)
    options = {"windows": fit.path.window, "layout": layout, "scale": scale}
    curve = oracles.cv_curve(x, 3, labels, fit.path.alpha, **options)
    assert np.abs(fit.path.loss - curve).max() <= 0.01 * np.ptp(curve)
    cov = np.corrcoef(x.T) if scale else np.cov(x.T)
    target = cov + fit.alpha * (oracles.pooled(cov, layout, fit.window) - cov)
    assert oracles.angle(fit.loadings, oracles.top(target, 3)) < 1e-8
    assert ap.sin_theta(ap.refit(fit, x, retune=False), fit) < 1e-8


def test_pooling_gains_on_ordered_columns_and_does_no_harm_on_others(rng):
    x = ap.simulate.sample(0.95 ** np.abs(np.subtract.outer(range(36), range(36))), 1500, rng=rng)

    def gain(rows, layout):
        options = {"n_fit": 40, "layout": layout, "methods": ["pooled"], "repeats": 20}
        return ap.compare(rows, 4, **options).gain("pooled")

    assert gain(x, 36).lower > 3
    assert gain(oracles.hide(rng, x, 0.1), 36).lower > 3
    assert gain(x[:, rng.permutation(36)], 36).estimate > -1
    assert gain(load_digits().data, (8, 8)).estimate > -1


def test_bad_layouts_are_refused(rng):
    with pytest.raises(ap.InputError, match="multiply to the number of columns, 6"):
        ap.fit_projector(rng.normal(size=(9, 6)), 1, layout=(2, 2))
    with pytest.raises(ap.InputError, match="limit is 4096"):
        ap.fit_projector(rng.normal(size=(9, 10_000)), 1, layout=(100, 100), window=2)
    with pytest.raises(ap.InputError, match="needs a layout"):
        ap.fit_projector(rng.normal(size=(9, 6)), 1, window=2)


def test_pooling_must_win_clearly(rng):
    """On columns with no order it sometimes has the lowest loss by chance, and is passed over."""
    fits = [
        ap.fit_projector(oracles.spiked(rng, 20, 8, [4, 3]), 2, alpha=[0.25, 0.7, 1], layout=8)
        for _ in range(40)
    ]
    lucky = [fit for fit in fits if not np.isnan(fit.path.window[fit.path.loss.argmin()])]
    assert len(lucky) >= 5 and np.mean([fit.window is None for fit in lucky]) > 0.5
