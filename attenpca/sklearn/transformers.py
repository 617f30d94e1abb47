"""The estimators as scikit-learn transformers, with the result in ``fit_``."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from ..data.checked import Data, read_data
from ..data.containers import Table, refuse_dask, to_table
from ..estimators.bayes import bayes_pca
from ..estimators.likelihood import log_likelihoods
from ..estimators.predict import (
    effective_rows,
    from_scores,
    read_for,
    transform,
    without_rows,
)
from ..estimators.prime import prime_pca
from ..estimators.projector import fit_projector
from ..results.fit import Fit
from ..results.migration import upgrade
from ..results.record import RECORDS
from ..runtime.arrays import Array
from ..runtime.errors import InputError, RankError, silenced
from ..runtime.threads import one_blas_thread


def fit_components(fit_at: Callable[[int], Fit], n_components: Any, p: int) -> Fit:
    """``n_components`` is a rank, a share of the variance to exceed, or None for all there are."""
    share = isinstance(n_components, Real) and 0 < float(n_components) < 1
    if not share and n_components is not None:
        return fit_at(n_components)

    def at_most(rank: int) -> Fit:
        try:
            return fit_at(rank)
        except RankError as error:
            return fit_at(max(error.largest, 1))

    if not share:
        return at_most(p)
    with silenced():
        fit = at_most(rank := 8)
        while fit.rank == rank and fit.variance_shares.sum() <= n_components:
            fit = at_most(rank := 2 * rank)
    return fit_at(
        min(int(np.searchsorted(fit.variance_shares.cumsum(), n_components, "right")) + 1, fit.rank)
    )


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A row with nothing observed gets zero scores, its conditional mean, so pipelines go on."""

    n_components: Any
    whiten: bool
    absent: str | None

    def _fit(self, estimator: Callable[..., Fit], X: Any, **options: Any) -> Self:
        options = self.get_params() | options
        for name in ("n_components", "whiten", "random_state"):
            options.pop(name, None)
        table = self._read(X, reset=True, ensure_min_samples=2, ensure_min_features=1)
        data = read_data(table, "X", options.pop("absent"))
        self.fit_ = fit = fit_components(
            partial(estimator, data, **options), self.n_components, data.shape[1]
        )
        self.components_, self.mean_, self.n_components_ = fit.loadings.T, fit.center, fit.rank
        self.explained_variance_, self.noise_variance_ = fit.variances, fit.noise_variance
        self.explained_variance_ratio_, self.n_iter_ = fit.variance_shares, max(fit.n_iter, 1)
        self.n_samples_, self._n_features_out = data.shape[0], fit.rank
        self.singular_values_ = np.sqrt(fit.variances * (effective_rows(fit) - 1))
        return self

    def _read(self, X: Any, **checks: Any) -> Table:
        refuse_dask(X, "X")
        if np.ma.isMaskedArray(X):
            X = to_table(X, "X").values
        if sparse.issparse(X) and self.absent is None:
            raise InputError(
                "X is sparse, which has two readings. In scikit-learn absent entries are usually "
                'zeros: then set absent="zero". If they are missing, set absent="missing".'
            )
        # Sparse formats are left as they are, since converting adds up repeated cells.
        formats = ["csr", "csc", "coo", "bsr", "dia"]
        values = validate_data(
            self, X, accept_sparse=formats, ensure_all_finite="allow-nan", **checks
        )
        names = getattr(self, "feature_names_in_", None)
        return Table(values, None if names is None else tuple(names))

    def _new_rows(self, X: Any) -> Data:
        check_is_fitted(self)
        return read_for(self.fit_, self._read(X, reset=False), self.absent)

    @property
    def _spreads(self) -> Array | float:
        return np.sqrt(self.fit_.variances).clip(np.finfo(float).eps) if self.whiten else 1.0

    def transform(self, X: Any) -> Array:
        data = self._new_rows(X)
        return np.nan_to_num(transform(self.fit_, data), copy=False) / self._spreads

    def inverse_transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return from_scores(self.fit_, check_array(X) * self._spreads)

    def score_samples(self, X: Any) -> Array:
        """The log-likelihood of each row's observed cells, as in probabilistic PCA."""
        data = self._new_rows(X)
        with one_blas_thread():
            return log_likelihoods(self.fit_, data)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood."""
        return float(np.average(self.score_samples(X), weights=sample_weight))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"fit_": without_rows(state["fit_"])} if "fit_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade(type(self).__name__, state, RECORDS))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self.absent is not None
        return tags


class AttenuatedPCA(_Transformer):
    """``fit_projector``, with ``n_components`` for its rank and ``random_state`` for its rng."""

    def __init__(
        self,
        n_components: Any = 2,
        *,
        alpha: Any = "cv",
        path: str = "direct",
        layout: Any = None,
        window: float | None = None,
        folds: Any = 5,
        center: Any = True,
        scale: Any = False,
        whiten: bool = False,
        absent: str | None = "zero",
        random_state: Any = 0,
    ) -> None:
        self.n_components, self.alpha, self.path = n_components, alpha, path
        self.layout, self.window, self.folds = layout, window, folds
        self.center, self.scale, self.random_state = center, scale, random_state
        self.whiten, self.absent = whiten, absent

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        rng = self.random_state
        if rng is None or isinstance(rng, np.random.RandomState):
            rng = check_random_state(rng).randint(2**31 - 1)
        self._fit(fit_projector, X, groups=groups, weights=sample_weight, rng=rng)
        self.alpha_ = self.fit_.alpha
        return self


class PrimePCA(_Transformer):
    """``prime_pca``, with ``n_components`` for its rank."""

    def __init__(
        self,
        n_components: Any = 2,
        *,
        sigma: float = 10,
        max_iter: int = 1000,
        tol: float = 1e-5,
        accelerate: bool = False,
        center: Any = True,
        scale: Any = False,
        whiten: bool = False,
        absent: str | None = None,
    ) -> None:
        self.whiten, self.absent = whiten, absent
        self.n_components, self.sigma, self.max_iter = n_components, sigma, max_iter
        self.tol, self.accelerate, self.center, self.scale = tol, accelerate, center, scale

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(prime_pca, X)


class BayesPCA(_Transformer):
    """``bayes_pca``, with ``n_components`` for its rank."""

    def __init__(
        self,
        n_components: Any = 2,
        *,
        center: Any = True,
        scale: Any = False,
        whiten: bool = False,
        absent: str | None = None,
    ) -> None:
        self.whiten, self.absent = whiten, absent
        self.n_components, self.center, self.scale = n_components, center, scale

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._fit(bayes_pca, X, weights=sample_weight)
