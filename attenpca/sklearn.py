"""scikit-learn transformers. They accept NaN, and keep the full result in ``fit_``."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from .data.containers import Table, to_table
from .estimators.bayes import bayes_pca
from .estimators.predict import from_scores, reconstruction_loss, transform
from .estimators.prime import prime_pca
from .estimators.projector import fit_projector
from .results.fit import Fit
from .runtime.arrays import Array

__all__ = ["AttenuatedPCA", "BayesPCA", "PrimePCA"]


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A row with nothing observed gets zero scores, its conditional mean, so pipelines go on."""

    _sparse = True

    def _fit(self, estimator: Callable[..., Fit], X: Any, **options: Any) -> Self:
        options = self.get_params() | options
        rank = options.pop("n_components")
        options.pop("random_state", None)
        data = self._read(X, reset=True, ensure_min_samples=2, ensure_min_features=1)
        self.fit_ = fit = estimator(data, rank, **options)
        self.components_, self.mean_, self.n_components_ = fit.loadings.T, fit.center, fit.rank
        self.explained_variance_, self.noise_variance_ = fit.variances, fit.noise_variance
        self.explained_variance_ratio_, self.n_iter_ = fit.variance_shares, fit.n_iter
        self._n_features_out = fit.rank
        return self

    def _read(self, X: Any, **checks: Any) -> Table:
        if np.ma.isMaskedArray(X):
            X = to_table(X, "X").values
        # Sparse formats are left as they are, since converting adds up repeated cells.
        formats = ["csr", "csc", "coo"] if self._sparse else False
        values = validate_data(
            self, X, accept_sparse=formats, ensure_all_finite="allow-nan", **checks
        )
        names = getattr(self, "feature_names_in_", None)
        return Table(values, None if names is None else tuple(names))

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.nan_to_num(transform(self.fit_, self._read(X, reset=False)), copy=False)

    def inverse_transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return from_scores(self.fit_, check_array(X))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean reconstruction loss. For the rank, use choose_rank instead."""
        check_is_fitted(self)
        return -float(np.nanmean(reconstruction_loss(self.fit_, self._read(X, reset=False))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self._sparse
        return tags


class AttenuatedPCA(_Transformer):
    """``fit_projector``, with ``n_components`` for its rank and ``random_state`` for its rng."""

    _sparse = False

    def __init__(
        self,
        n_components: int = 2,
        *,
        alpha: Any = "cv",
        path: str = "direct",
        layout: Any = None,
        window: float | None = None,
        folds: Any = 5,
        center: bool = True,
        scale: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_components, self.alpha, self.path = n_components, alpha, path
        self.layout, self.window, self.folds = layout, window, folds
        self.center, self.scale, self.random_state = center, scale, random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        rng = self.random_state
        if rng is None or isinstance(rng, np.random.RandomState):
            rng = check_random_state(rng).randint(2**31 - 1)
        self._fit(fit_projector, X, groups=groups, rng=rng)
        self.alpha_ = self.fit_.alpha
        return self


class PrimePCA(_Transformer):
    """``prime_pca``, with ``n_components`` for its rank."""

    def __init__(
        self,
        n_components: int = 2,
        *,
        sigma: float = 10,
        max_iter: int = 1000,
        tol: float = 1e-5,
        accelerate: bool = False,
        center: bool = True,
        scale: bool = False,
    ) -> None:
        self.n_components, self.sigma, self.max_iter = n_components, sigma, max_iter
        self.tol, self.accelerate, self.center, self.scale = tol, accelerate, center, scale

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(prime_pca, X)


class BayesPCA(_Transformer):
    """``bayes_pca``, with ``n_components`` for its rank."""

    def __init__(self, n_components: int = 2, *, center: bool = True, scale: bool = False) -> None:
        self.n_components, self.center, self.scale = n_components, center, scale

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(bayes_pca, X)
