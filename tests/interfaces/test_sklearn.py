"""The scikit-learn adapters, against scikit-learn's own PCA and IterativeImputer."""

import pickle

import numpy as np
import oracles
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import attenpca as ap
from attenpca.sklearn import AttenuatedPCA, BayesImputer, BayesPCA, PrimePCA

pytestmark = pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")
NAMES = ["Größe", "a & b", "<b>", "50%_x", "e", "f"]
X = oracles.spiked(np.random.default_rng(0), 80, 6, [8, 3])


def expected_failures(estimator):
    reason = "Repeated rows fall into other folds than weighted ones, and may choose another alpha."
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, reason) if getattr(estimator, "alpha", 0) == "cv" else {}


@parametrize_with_checks(
    [AttenuatedPCA(), AttenuatedPCA(alpha=0.5), PrimePCA(), BayesPCA(), BayesImputer()],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("transformer", "function"),
    [(AttenuatedPCA, ap.fit_projector), (PrimePCA, ap.prime_pca), (BayesPCA, ap.bayes_pca)],
)
def test_transformers_take_nan_and_set_output(rng, transformer, function):
    x = pd.DataFrame(oracles.hide(rng, X, 0.1), columns=NAMES)
    scores = transformer().set_output(transform="polars").fit_transform(x)
    assert scores.columns == [f"{transformer.__name__.lower()}{index}" for index in range(2)]
    np.testing.assert_allclose(scores.to_numpy(), function(x, 2).scores, atol=1e-9)
    x.iloc[0] = np.nan
    assert (
        make_pipeline(transformer(), LinearRegression())
        .fit(x, PCA(1).fit_transform(X)[:, 0])
        .score(x, PCA(1).fit_transform(X)[:, 0])
        > 0.8
    )


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [2, 0.9, 0.99, None])
def test_at_alpha_zero_it_is_scikit_learns_pca(rng, n_components, whiten):
    ours = AttenuatedPCA(n_components, alpha=0, whiten=whiten).fit(X)
    theirs, new = PCA(n_components, whiten=whiten).fit(X), 3 * rng.normal(size=(9, 6))
    scores = theirs.transform(new)
    np.testing.assert_allclose(ours.transform(new), scores, atol=1e-9)
    np.testing.assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))
    for name in ("n_components_", "singular_values_", "noise_variance_", "explained_variance_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12)
    np.testing.assert_allclose(ours.score_samples(new), PCA(n_components).fit(X).score_samples(new))


def test_a_row_with_gaps_scores_its_marginal_likelihood(rng):
    model, new = BayesPCA(2, scale=True).fit(X), oracles.hide(rng, X[:8], 0.3)
    fit = model.fit_
    cov = (fit.loadings * (fit.variances - fit.noise_variance)) @ fit.loadings.T
    cov = (cov + fit.noise_variance * np.eye(6)) * np.outer(fit.scale, fit.scale)
    expected = [
        stats.multivariate_normal(fit.center[seen], cov[np.ix_(seen, seen)]).logpdf(row[seen])
        for row, seen in zip(new, new == new, strict=True)
    ]
    np.testing.assert_allclose(model.score_samples(new), expected)


@pytest.mark.parametrize("hidden", [0, 0.2])
def test_a_grid_search_finds_the_rank(rng, hidden):
    x = oracles.hide(rng, oracles.spiked(rng, 200, 15, [8, 6, 4]), hidden)
    search = GridSearchCV(BayesPCA(), {"n_components": range(1, 8)}).fit(x)
    assert search.best_params_ == {"n_components": 3}


@pytest.mark.parametrize("transformer", [AttenuatedPCA(alpha=0), BayesPCA()])
def test_sample_weights_are_the_fits_weights(rng, transformer):
    weights = rng.integers(3, size=80)
    found = transformer.fit(X, sample_weight=weights).components_
    np.testing.assert_allclose(found, PCA(2).fit(X.repeat(weights, axis=0)).components_, atol=1e-9)


def test_a_pipeline_that_goes_sparse_is_read_as_zeros_or_refused():
    frame = pd.DataFrame({"level": np.arange(300) % 30})
    onehot = make_column_transformer((OneHotEncoder(), ["level"])).fit_transform(frame)
    assert sparse.issparse(onehot)
    for transformer in (AttenuatedPCA(), BayesPCA(absent="zero")):
        np.testing.assert_allclose(transformer.fit(onehot).mean_, 1 / 30)
    for transformer in (BayesPCA(), PrimePCA()):
        with pytest.raises(ap.InputError, match="absent="):
            transformer.fit(onehot)


@pytest.mark.parametrize(("n", "p", "hidden"), [(5000, 6, 0), (5000, 6, 0.1), (40, 60, 0)])
def test_a_saved_transformer_leaves_its_rows_behind(rng, n, p, hidden):
    x = oracles.hide(rng, oracles.spiked(rng, n, p, [8, 4]), hidden)
    model = AttenuatedPCA().fit(x, groups=np.arange(n) // 2, sample_weight=rng.uniform(1, 2, n))
    saved, new = pickle.dumps(model), oracles.hide(rng, x[:20], 0.3)
    assert len(saved) < 15_000 and model.fit_.scores[0, 0].tobytes() not in saved
    np.testing.assert_allclose(pickle.loads(saved).transform(new), model.transform(new))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Skipping")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"add_indicator": True},
        {"keep_empty_features": True},
        {"min_value": 0, "max_value": [1, 2, 3, 4, 5, 6]},
    ],
)
def test_the_imputer_drops_in(rng, options):
    frame = pd.DataFrame(oracles.hide(rng, X, 0.2), columns=NAMES).assign(e=np.nan, f=X[:, 5])
    ours, theirs = (
        imputer(**options).set_output(transform="pandas").fit_transform(frame)
        for imputer in (BayesImputer, IterativeImputer)
    )
    assert list(ours) == list(theirs)
    assert np.abs(ours - theirs).to_numpy().mean() < 0.1
    pd.testing.assert_frame_equal(ours.iloc[:, 4:], theirs.iloc[:, 4:])


def test_the_imputer_samples_and_reads_a_code_for_missing(rng):
    coded = np.nan_to_num(oracles.hide(rng, X, 0.2), nan=-99)
    imputer = BayesImputer(missing_values=-99, sample_posterior=True, random_state=0).fit(coded)
    first, second = imputer.transform(coded), imputer.transform(coded)
    assert np.array_equal(first != second, coded == -99) and first.min() > -30
