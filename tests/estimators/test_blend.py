"""Smoothing, row attenuation and their blend."""

import pickle

import numpy as np
import oracles
import pytest
from scipy.ndimage import gaussian_filter

import attenpca as ap
from attenpca import frames, plots
from attenpca.selection.recipes import Recipe

pytestmark = pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
LAGS = np.abs(np.subtract.outer(range(30), range(30)))
SMOOTH = 0.9**LAGS + 0.5 * np.eye(30)


def top(matrix, rank):
    return np.linalg.eigh(matrix)[1][:, -rank:]


def literal(x, rank, recipe, layout):
    z = x - x.mean(axis=0)
    pca = top(z.T @ z, rank)
    sizes = ((z - bool(recipe.by_residual) * z @ pca @ pca.T) ** 2).sum(axis=1)
    weights = (sizes / sizes.mean() + 0.05) ** -(recipe.by_norm + recipe.by_residual)
    if recipe.width:
        x = np.array([gaussian_filter(row.reshape(layout), recipe.width).ravel() for row in x])
    cov = np.cov(x.T, aweights=weights)
    if recipe.window:
        return top(ap.attenuate(cov, recipe.alpha, layout=layout, window=recipe.window), rank)
    r, spreads, off = np.corrcoef(x.T), np.sqrt(np.diag(cov)), ~np.eye(len(cov), dtype=bool)
    if recipe.threshold:
        r[off] = (np.sign(r) * np.maximum(np.abs(r) - 0.5 / np.sqrt(len(x)), 0))[off]
    elif recipe.toward_mean:
        r[off] = (r[off] + r[off].mean()) / 2
    else:
        return top(cov - recipe.alpha * np.diag(spreads**2), rank)
    return top(r * np.outer(spreads, spreads), rank)


@pytest.mark.parametrize(
    ("n", "layout"), [(20, (30,)), (45, (5, 6)), (1200, (30,)), (25, None), (1200, None)]
)
def test_the_blend_is_its_literal_definition(n, layout):
    x, folds = (
        ap.simulate.sample(SMOOTH, n, distribution="t") * np.linspace(1, 2, 30),
        np.arange(n) % 5,
    )
    fit = ap.fit_projector(x, 2, layout=layout, path="blend", folds=folds)
    recipes, losses = [Recipe(*steps) for steps in fit.path.recipes], 0
    for fold in range(5):
        train, held = x[folds != fold], x[folds == fold] - x[folds != fold].mean(axis=0)
        kept = [((held @ literal(train, 2, recipe, layout)) ** 2).sum() for recipe in recipes]
        losses += ((held**2).sum() - np.array(kept)) / n
    np.testing.assert_allclose(fit.path.loss, losses, rtol=2e-3)
    bases = [literal(x, 2, recipe, layout) for recipe in recipes]
    mean = sum(
        weight * basis @ basis.T for weight, basis in zip(fit.path.weight, bases, strict=True)
    )
    assert ap.sin_theta(fit, top(mean, 2)) < 1e-6 and fit.path.weight.sum() == pytest.approx(1)


def excess(fit, cov):
    return np.linalg.eigvalsh(cov)[-fit.rank :].sum() - np.trace(
        fit.loadings.T @ cov @ fit.loadings
    )


def removed(draw, cov, rank, count=12, **options):
    tables = [draw(np.random.default_rng(seed)) for seed in range(count)]
    ours = sum(excess(ap.fit_projector(x, rank, **options), cov) for x in tables)
    return 1 - ours / sum(excess(ap.fit_projector(x, rank, alpha=0), cov) for x in tables)


@pytest.mark.parametrize("hidden", [0, 0.2])
def test_an_order_removes_most_of_the_excess(hidden):
    def draw(rng):
        return oracles.hide(rng, ap.simulate.sample(SMOOTH, 30, rng=rng), hidden)

    assert removed(draw, SMOOTH, 3, layout=30) > 0.6


def test_row_attenuation_tames_heavy_rows():
    def draw(rng):
        return ap.simulate.sample(SMOOTH, 40, rng=rng) * rng.lognormal(0, 0.7, (40, 1))

    assert removed(draw, SMOOTH, 2, path="blend") > 0.25


@pytest.mark.parametrize("unordered", [True, False])
def test_weights_are_the_cautious_wins_under_dirichlet_weights(rng, unordered):
    """Where the order means nothing the caution is whole, and where it helps, that fades."""
    x, folds = ap.simulate.sample(SMOOTH, 60, rng=3), np.arange(60) % 5
    x, layout = (oracles.spiked(rng, 60, 30, [3, 2]) if unordered else x), (30,)
    path = ap.fit_projector(x, 3, layout=layout, path="blend", folds=folds).path
    kept = []
    for fold in range(5):
        train, held = x[folds != fold], x[folds == fold] - x[folds != fold].mean(axis=0)
        bases = [literal(train, 3, Recipe(*steps), layout) for steps in path.recipes]
        kept.append(((held @ np.array(bases)) ** 2).sum(axis=2))
    changes = np.hstack(kept)[0] - np.hstack(kept)
    se = changes.std(axis=1, ddof=1) / np.sqrt(60)
    caution = (1.5 / max((-changes.mean(axis=1)[1:] / se[1:]).max(), 1.5)) ** 2
    drawn = changes @ rng.dirichlet(np.ones(60), 20_000).T + caution * se[:, None]
    wins = np.bincount(drawn.argmin(axis=0), minlength=len(se)) / 20_000
    np.testing.assert_allclose(path.weight, wins, atol=0.06)


def test_a_blend_is_held_and_says_what_it_is(rng):
    x, other = (ap.simulate.sample(SMOOTH, 30, rng=seed) for seed in (1, 2))
    weights = rng.integers(1, 4, 30)
    fit = pickle.loads(pickle.dumps(ap.fit_projector(x, 2, layout=30, weights=weights)))
    assert ap.sin_theta(ap.refit(fit, x, retune=False, weights=weights), fit) < 1e-9
    assert np.array_equal(
        ap.refit(fit, other, retune=False, weights=None).path.weight, fit.path.weight
    )
    name, weight = frames.path_table(fit).filter("chosen").select("candidate", "weight").row(0)
    assert f"{weight:.0%} {name}" in repr(fit)
    assert f"{name} ({weight:.0%})" in [
        t.get_text() for t in plots.alpha_curve(fit).get_yticklabels()
    ]
    ax = plots.alpha_curve(fit)
    ax.figure.canvas.draw()
    assert ax.get_position().width > 0.4 and ax.get_position().height > 0.7
    for retune in (False, True):
        assert ap.bootstrap(fit, x, n_resamples=8, retune=retune).angles.max() < 1


def test_past_poolings_limit_the_search_still_smooths(rng):
    fields = gaussian_filter(rng.normal(size=(2, 70, 70)), (0, 8, 8)).reshape(2, -1)
    x = rng.normal(size=(20, 2)) @ fields / fields.std() + 3 * rng.normal(size=(20, 4900))
    fit = ap.fit_projector(x, 2, layout=(70, 70))
    assert np.isnan(fit.path.window).all()
    assert ap.sin_theta(fit, fields.T) < 0.5 * ap.sin_theta(
        ap.fit_projector(x, 2, alpha=0), fields.T
    )


def test_blank_cells_do_not_drag_their_neighbours_down(rng):
    x = rng.normal(size=(20, 1)) + 0.3 * rng.normal(size=(20, 40))
    x[:, 10:20] = np.nan
    recipes = np.array([Recipe(), Recipe(width=3.5)])
    held = ap.SearchPath(np.zeros(2), np.zeros(2), weight=np.array([0, 1.0]), recipes=recipes)
    loadings = ap.fit_projector(x, 1, layout=40, alpha=held).loadings[:, 0]
    np.testing.assert_allclose(np.delete(loadings, range(10, 20)), 30**-0.5, rtol=0.1)
