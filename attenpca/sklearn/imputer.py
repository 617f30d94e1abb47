"""An imputer with the interface of scikit-learn's IterativeImputer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from ..data.containers import refuse_dask, to_table
from ..data.options import is_absent
from ..estimators.bayes import bayes_pca
from ..inference.impute import impute
from ..runtime.arrays import Array
from ..runtime.errors import InputError, silenced
from .transformers import without_rows


class BayesImputer(TransformerMixin, BaseEstimator):
    """Fills gaps from the model of ``bayes_pca``. The options are IterativeImputer's.

    Those that tune its rounds of regressions have no counterpart, since nothing needs tuning.
    """

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        sample_posterior: bool = False,
        min_value: Any = -np.inf,
        max_value: Any = np.inf,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        random_state: Any = None,
    ) -> None:
        self.missing_values, self.sample_posterior = missing_values, sample_posterior
        self.min_value, self.max_value, self.add_indicator = min_value, max_value, add_indicator
        self.keep_empty_features, self.random_state = keep_empty_features, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        values = self._read(X, reset=True)
        seen = ~np.isnan(values)
        self.observed_, self.gappy_ = seen.any(axis=0), ~seen.all(axis=0)
        self.means_ = np.nansum(values, axis=0) / np.maximum(seen.sum(axis=0), 1)
        self.random_state_, self.fit_ = check_random_state(self.random_state), None
        # Where nothing varies, the means are all that there is to know.
        if (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
            with silenced():
                self.fit_ = without_rows(bayes_pca(values[:, self.observed_], 1))
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        values = self._read(X, reset=False)
        gaps = np.isnan(values)
        filled = np.where(gaps, self.means_, values)
        if self.fit_ is not None:
            rows = values[:, self.observed_]
            if self.sample_posterior:
                seed = self.random_state_.randint(2**31 - 1)
                filled[:, self.observed_] = impute(self.fit_, rows, draws=1, rng=seed)[0]
            else:
                filled[:, self.observed_] = impute(self.fit_, rows)
        lower, upper = (
            (-np.inf if self.min_value is None else self.min_value),
            (np.inf if self.max_value is None else self.max_value),
        )
        if np.any(np.asarray(lower) >= upper):
            raise InputError("min_value must lie below max_value, in every column.")
        filled = np.where(gaps & self.observed_, np.clip(filled, lower, upper), filled)
        return np.hstack([filled[:, self._kept], gaps[:, self._indicated]])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        flags = [f"missingindicator_{name}" for name in names[self._indicated]]
        return np.array([*names[self._kept], *flags], dtype=object)

    @property
    def _kept(self) -> Array:
        return self.observed_ | self.keep_empty_features

    @property
    def _indicated(self) -> Array:
        return self.gappy_ & self.add_indicator

    def _read(self, X: Any, reset: bool) -> Array:
        X = to_table(X, "X").values if np.ma.isMaskedArray(X) else X
        refuse_dask(X, "X")
        values = validate_data(
            self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"
        )
        return (
            values
            if is_absent(self.missing_values)
            else np.where(values == self.missing_values, np.nan, values)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
