"""Whatever has names is matched by them, and means what its owner takes it to mean."""

from datetime import date

import dask.dataframe as dd
import numpy as np
import oracles
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import attenpca as ap

pytestmark = pytest.mark.filterwarnings("ignore:The data supports")
NAMES = ["age", "height", "weight", "pulse"]


@pytest.fixture
def frame(rng):
    x = oracles.spiked(rng, 50, 4, [6, 3]) + np.array([40, 170, 70, 60])
    return pd.DataFrame(oracles.hide(rng, x, 0.15), columns=NAMES)


def test_reversed_columns_are_matched_by_name(frame):
    fit = ap.bayes_pca(frame, 2)
    for rows in (
        pa.Table.from_pandas(frame[NAMES[::-1]]),
        {name: frame[name] for name in NAMES[::-1]},
    ):
        np.testing.assert_allclose(ap.transform(fit, rows), fit.scores)
    np.testing.assert_allclose(ap.transform(fit, frame.iloc[3, ::-1]), fit.scores[3:4])
    numbered = frame.set_axis(range(4), axis=1)
    fit = ap.bayes_pca(numbered, 2)
    np.testing.assert_allclose(ap.transform(fit, numbered[[3, 2, 1, 0]]), fit.scores)
    np.testing.assert_allclose(
        ap.impute(fit, numbered[[3, 2, 1, 0]]), ap.impute(fit, numbered)[:, ::-1]
    )


@pytest.mark.parametrize(
    "use", [ap.impute, ap.reconstruct, lambda fit, x: ap.impute(fit, x, draws=2)]
)
def test_results_by_cell_come_in_the_callers_order(frame, use):
    fit, order = ap.bayes_pca(frame, 2), [2, 0, 3, 1]
    shuffled = frame.iloc[:, order].assign(note="extra")
    for rows in (shuffled, pl.from_pandas(shuffled), pa.Table.from_pandas(shuffled)):
        np.testing.assert_allclose(use(fit, rows), use(fit, frame)[..., order])


def test_bounds_and_bases_are_matched_by_name(frame):
    fit = ap.bayes_pca(frame, 2)
    expected = ap.impute(fit, frame, bounds=([0, 172, 0, 0], None))
    for lower in ({"height": 172}, pd.Series([0, 0, 172, 0], NAMES[::-1])):
        np.testing.assert_array_equal(ap.impute(fit, frame, bounds=(lower, np.inf)), expected)
    for rows, lower, message in (
        (frame, {"size": 1}, "'size'"),
        (frame[NAMES[::-1]], [0, 172, 0, 0], "by column name"),
    ):
        with pytest.raises(ap.InputError, match=message):
            ap.impute(fit, rows, bounds=(lower, None))
    reversed_basis = pd.DataFrame(fit.loadings, NAMES)[::-1]
    assert ap.sin_theta(fit, reversed_basis) < 1e-12
    started = [
        ap.prime_pca(frame, 2, init=init, tol=1).history.step_size for init in (fit, reversed_basis)
    ]
    np.testing.assert_allclose(*started)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_total_of_proportions_is_constant(rng, dtype):
    shares = rng.dirichlet(np.ones(6), 50).astype(dtype)
    x = np.column_stack([shares[:, :3], shares.sum(axis=1)])
    assert np.ptp(x[:, 3]) > 0
    for rows in (x, oracles.hide(rng, x, 0.1)):
        with pytest.raises(ap.InputError, match="Column 3 of x is constant"):
            ap.bayes_pca(rows, 1, scale=True)


def ratings(rng):
    users, films = np.nonzero(rng.random((40, 12)) < 0.6)
    return pl.DataFrame(
        {
            "row": 7 * users + 1,
            "column": 11 - films,
            "value": rng.normal(size=len(users)) + users % 3,
        }
    )


def test_cells_are_predicted_by_label_or_by_position(rng):
    table = ap.frames.from_long(ratings(rng))
    fit = ap.bayes_pca(table, 1)
    expected = ap.predict_cells(fit, table, [1, 2], [3, 0], by="position")
    np.testing.assert_array_equal(ap.predict_cells(fit, table, ["8", "15"], ["3", "0"]), expected)
    np.testing.assert_array_equal(
        ap.predict_cells(fit, table, pl.Series([8, 15]), [3, 0], by="label"), expected
    )
    with pytest.warns(ap.AttenpcaWarning, match="labels too"):
        ap.predict_cells(fit, table, [8, 15], [3, 0])
    with pytest.raises(ap.InputError, match="label '9'"):
        ap.predict_cells(fit, table, ["9"], ["3"])


@pytest.mark.parametrize("dense", [False, True])
def test_a_new_users_unrated_films_are_missing(rng, dense):
    long = ratings(rng)
    fit = ap.fit_projector(ap.frames.from_long(long, dense=dense), 1)
    new = ap.frames.from_long(long.filter(pl.col("row") == 8), dense=dense)
    assert new.shape[1] < 12
    np.testing.assert_allclose(ap.transform(fit, new), fit.scores[1:2])


@pytest.mark.parametrize(
    "labels",
    [
        [10, 18, 2],
        [date(2020, 10, 1), date(2021, 1, 1), date(2020, 2, 1)],
        pd.PeriodIndex(["2020-10", "2021-01", "2020-02"], freq="M"),
        pd.IntervalIndex.from_tuples([(10, 18), (18, 30), (2, 10)]),
        pd.cut([11, 19, 3], [2, 10, 18, 30]),
    ],
)
def test_long_labels_that_have_an_order_are_sorted(labels):
    long = {"row": ["a"] * 3, "column": labels, "value": [2.0, 3.0, 1.0]}
    frames = [pd.DataFrame(long), *([pl.LazyFrame(long)] if isinstance(labels, list) else [])]
    for given in frames:
        table = ap.frames.from_long(given, dense=True)
        assert table.values.tolist() == [[1, 2, 3]] and table.columns[0] == str(labels[2])


def test_unusual_inputs_get_an_answer_or_a_clear_error(frame):
    with pytest.raises(ap.InputError, match=r"\.compute\(\)"):
        ap.opw_pca(dd.from_pandas(frame, npartitions=2), 1)
    with pytest.raises(ap.InputError, match=r"\.collect\(\)"):
        ap.bayes_pca(pl.from_pandas(frame).lazy(), 1)
    groups = pl.Series([2**100 + row // 5 for row in range(50)], dtype=pl.Int128)
    assert ap.fit_projector(frame, 1, groups=groups).settings["groups"].max() == 9
    fit = ap.baselines.hetero_pca(np.vstack([np.eye(500), -np.eye(500)]), 2)
    np.testing.assert_allclose(fit.variances, 2 / 999)
    with pytest.raises(ap.InputError, match="no option 'alpha'"):
        ap.refit(ap.bayes_pca(frame, 1), frame, alpha=0)


@pytest.mark.parametrize("shape", [(50, 6), (12, 90)])
@pytest.mark.parametrize("alpha", [0, 0.8])
def test_correlations_and_further_variances_are_the_datas_own(rng, shape, alpha):
    x = oracles.hard_data("lognormal", rng, *shape)
    fit = ap.fit_projector(x, 2, alpha=alpha)
    np.testing.assert_allclose(
        fit.correlations, np.corrcoef(x.T, fit.scores.T)[:-2, -2:], atol=1e-9
    )
    rest = np.linalg.svd(x - ap.reconstruct(fit, x))[1][: min(shape) - 2] ** 2 / (len(x) - 1)
    np.testing.assert_allclose(fit.further_variances, rest, atol=1e-9)
