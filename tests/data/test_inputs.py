"""One contract, run over every estimator."""

import pickle
import subprocess
import sys
from decimal import Decimal
from functools import partial

import numpy as np
import oracles
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import attenpca as ap
from attenpca import baselines

SPARSE = [ap.bayes_pca, ap.opw_pca, ap.prime_pca]
ESTIMATORS = [
    ap.fit_projector,
    *SPARSE,
    baselines.correlation_pca,
    baselines.hetero_pca,
    partial(baselines.masked_target_pca, mask_rate=0.3),
]
pytestmark = pytest.mark.filterwarnings("ignore:HeteroPCA")
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
NAMES = ["Größe", "体重", "a b", "<b>", "50%_x", "flag"]


@pytest.fixture(params=[0, 0.15], ids=["complete", "incomplete"])
def x(request, rng):
    values = np.round(10 * oracles.spiked(rng, 60, 6, [7, 4]))
    values[:, 5] = values[:, 5] > 0
    return oracles.hide(rng, values, request.param)


def assert_same(first, second, tolerance=1e-7):
    np.testing.assert_allclose(first.loadings, second.loadings, atol=tolerance)
    np.testing.assert_allclose(first.variance_shares, second.variance_shares, atol=tolerance)


def containers(x):
    cells = [[None if np.isnan(value) else value for value in column] for column in x.T]

    def cast(column, kind):
        return [None if value is None else kind(value) for value in cells[column]]

    mixed = [cast(0, int), cast(1, Decimal), x[:, 2], cells[3], cells[4], cast(5, bool)]
    yield pl.DataFrame(dict(zip(NAMES, mixed, strict=True)))
    yield pd.DataFrame(dict(zip(NAMES, mixed, strict=True)))
    yield pd.DataFrame(x, columns=NAMES).astype(
        {"Größe": "Int64", "a b": "Float32", "flag": "boolean"}
    )
    yield np.ma.array(np.nan_to_num(x, nan=np.inf), mask=np.isnan(x))
    yield np.ma.array(np.nan_to_num(x).astype(int), mask=np.isnan(x))
    yield pa.table(dict(zip(NAMES, mixed, strict=True)))
    yield pa.record_batch(dict(zip(NAMES, cells, strict=True)))
    yield pl.DataFrame(dict(zip(NAMES, cells, strict=True))).cast({"Größe": pl.Int128})
    yield list(zip(*cells, strict=True))
    yield np.asfortranarray(x)
    yield np.repeat(x, 2, axis=1)[:, ::2]
    yield x.astype(np.float32)
    yield x.astype(">f8")
    signalling = x.copy()
    signalling.view(np.uint64)[np.isnan(x)] = 0x7FF00000000007A2
    yield signalling


@every_estimator
def test_every_container_gives_the_same_fit(estimator, x):
    x.flags.writeable = False
    expected = estimator(x, 2)
    for given in containers(x):
        assert_same(estimator(given, 2), expected)
        np.testing.assert_allclose(ap.transform(expected, given), expected.scores, atol=1e-7)


@pytest.mark.parametrize("estimator", SPARSE)
@pytest.mark.parametrize("hidden", [0, 0.4, 0.85])
def test_stored_entries_are_the_observed_cells(rng, estimator, hidden):
    x = oracles.hide(rng, np.round(oracles.spiked(rng, 400, 60, [20, 12])), hidden)
    rows, columns = rng.permutation(np.argwhere(~np.isnan(x))).T
    entries = sparse.coo_array((x[rows, columns], (rows, columns)), shape=x.shape)
    order = np.argsort(rows, kind="stable")
    unsorted = sparse.csr_matrix(
        (entries.data[order], columns[order], entries.tocsr().indptr), x.shape
    )
    assert (entries.data == 0).any()
    for given in (entries, entries.tocsc(), unsorted):
        assert_same(estimator(given, 2), estimator(x, 2))
    assert np.array_equal(unsorted.indices, columns[order])
    with pytest.raises(ap.InputError, match=r"zeros.*missing"):
        ap.fit_projector(entries, 2)


def test_long_data():
    long = {"who": list("aabbcc"), "what": [7, 8, 7, 8, 8, 7], "value": [1, 0, 3, None, 5, 2]}
    for frame in (pl.DataFrame(long), pd.DataFrame(long)):
        table = ap.frames.from_long(frame, "who", "what")
        assert (table.rows, table.columns, table.values.nnz) == (("a", "b", "c"), ("7", "8"), 5)
        dense = ap.frames.from_long(frame, "who", "what", dense=True).values
        np.testing.assert_array_equal(dense, [[1, 0], [3, np.nan], [2, 5]])
    with pytest.raises(ap.InputError, match=r"\('c'\), column '8' more than once"):
        ap.frames.from_long(pl.DataFrame(long | {"what": [7, 8, 7, 8, 8, 8]}), "who", "what")


@every_estimator
def test_bad_data_is_refused_by_name(estimator, x):
    frame = pl.DataFrame(x, schema=NAMES)
    infinite = x.copy()
    infinite[3, 2] = -np.inf
    faults = [
        (frame.with_columns(kind=pl.lit("a")), r"'kind'.*Leave it out"),
        (frame.with_columns(day=pl.date(2020, 1, 1)), "'day'"),
        (pd.DataFrame(x).assign(level=pd.Categorical([1] * 60)), "'level'"),
        (pd.DataFrame(x).assign(text="1.5"), "'text'"),
        (x.astype(complex), "real numbers"),
        (infinite, "row 3, column 2"),
        (frame.with_columns(none=pl.lit(None)), "Nothing is observed in column 'none'"),
        (x[0], "two dimensions"),
        (x[:0], "at least 2 rows"),
        (np.ones((5, 3)), "largest possible rank is 0"),
        ([[1, 2], [3]], "same length"),
        (x * 1e200, "range of double"),
    ]
    for given, message in faults:
        with pytest.raises(ap.InputError, match=message):
            estimator(given, 1)


@every_estimator
def test_rank_rules(estimator, x):
    for rank in (0, 2.5, 7, True, "2", None):
        with pytest.raises(ap.InputError, match="largest possible rank is 6"):
            estimator(x, rank)
    assert_same(estimator(x, 2.0), estimator(x, 2))
    fit = estimator(x, 1)
    assert fit.scores.shape == (60, 1) and ap.transform(fit, x[0]).shape == (1, 1)


def test_few_rows_get_fewer_folds(rng):
    x = rng.normal(size=(3, 5))
    assert ap.fit_projector(x, 1).scores.shape == (3, 1)
    with pytest.raises(ap.InputError, match=r"largest possible rank is 1.*fix alpha"):
        ap.fit_projector(x, 2)


@every_estimator
def test_an_empty_row_is_set_aside(estimator, x):
    padded = np.insert(x, 4, np.nan, axis=0)
    fit = estimator(padded, 2)
    assert_same(fit, estimator(x, 2))
    assert np.isnan(fit.scores[4]).all() and np.isnan(ap.transform(fit, padded)[4]).all()
    assert np.array_equal(ap.impute(fit, padded)[4], fit.center)


@every_estimator
def test_a_constant_column_has_no_loading(estimator, x):
    padded = np.insert(x, 2, np.where(np.isnan(x[:, 0]), np.nan, 0.1), axis=1)
    fit = estimator(padded, 2)
    assert not fit.loadings[2].any() and (ap.impute(fit, padded, draws=2)[..., 2] == 0.1).all()
    with pytest.raises(ap.InputError, match="Column 2 of x is constant"):
        estimator(padded, 2, scale=True)


@every_estimator
def test_unconnected_blocks_are_named(rng, estimator):
    x = rng.normal(size=(40, 4))
    x[:20, :2] = x[20:, 2:] = np.nan
    with pytest.raises(ap.InputError, match=r"\['a', 'b'\] and \['c', 'd'\]"):
        estimator(pl.DataFrame(x, schema=list("abcd")), 1)


@every_estimator
@pytest.mark.parametrize(("shift", "factor"), [(1e8, 1), (0, 1e150), (0, 1e-150)])
def test_offsets_and_factors_change_nothing(estimator, x, shift, factor):
    expected, moved = estimator(x, 2), x * factor + shift
    fit = estimator(moved, 2)
    assert_same(fit, expected, 1e-6)
    np.testing.assert_allclose(fit.variances, expected.variances * factor**2, rtol=1e-6)
    np.testing.assert_allclose(ap.transform(fit, moved) / factor, expected.scores, atol=1e-4)
    np.testing.assert_allclose(
        (ap.impute(fit, moved) - shift) / factor, ap.impute(expected, x), atol=1e-4
    )


@pytest.mark.parametrize("shape", [(200_000, 3), (30, 400)])
def test_offsets_in_tall_and_wide_data(rng, shape):
    x = rng.normal(size=shape) * np.resize([3, 2, 1], shape[1])
    expected = ap.fit_projector(x, 2, alpha=0.3)
    fit = ap.fit_projector(x + 1e8, 2, alpha=0.3)
    assert_same(fit, expected, 1e-6)
    np.testing.assert_allclose(fit.scores, expected.scores, atol=1e-5)
    assert_same(ap.fit_projector((x + 1e4).astype(np.float32), 2, alpha=0.3), expected, 1e-2)


def test_new_rows_are_matched_by_name(x):
    frame = pl.DataFrame(x, schema=NAMES)
    fit = ap.fit_projector(frame, 2)
    assert fit.columns == tuple(NAMES)
    shuffled = frame.select(NAMES[::-1]).with_columns(note=pl.lit("extra"))
    for given in (shuffled, pd.DataFrame(shuffled.to_dict(as_series=False))):
        np.testing.assert_allclose(ap.transform(fit, given), fit.scores, atol=1e-9)
    assert ap.sin_theta(fit, ap.fit_projector(shuffled.drop("note"), 2)) < 1e-6
    for given, message in (
        (frame.drop("a b"), "lacks the fitted column 'a b'"),
        (pd.DataFrame(np.c_[x, x[:, 0]], columns=[*NAMES, "<b>"]), "'<b>' is repeated"),
        (x[:, :5], "has 5 columns"),
    ):
        with pytest.raises(ap.InputError, match=message):
            ap.transform(fit, given)


@every_estimator
def test_a_fit_pickles_refits_and_prints_briefly(estimator, x):
    fit = pickle.loads(pickle.dumps(estimator(x, 2)))
    assert_same(ap.refit(fit, x), fit, 1e-12)
    assert "60 rows, 6 columns, rank 2" in repr(fit) and len(repr(fit)) < 300


def test_a_bare_import_is_light():
    code = (
        "import sys, attenpca, attenpca.entry; attenpca.baselines, attenpca.simulate;"
        "print(*{'polars', 'statsmodels', 'matplotlib', 'rpy2', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
