"""Data that is read in blocks gives the in-memory answer, and is never gathered or copied."""

import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import oracles
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import attenpca as ap
from attenpca.covariance import products
from attenpca.gaps import growth

pytestmark = pytest.mark.filterwarnings("ignore::attenpca.AttenpcaWarning")


def table(n, p, hidden, seed=0):
    rng = np.random.default_rng(seed)
    x = oracles.spiked(rng, n, p, np.sqrt(p) * np.array([2, 1.2])) * rng.uniform(1, 2, p) + 50
    x[: n // 3, 0] = 2 * x[: n // 3, 1]
    return oracles.hide(rng, x, hidden)


def assert_same(found, expected):
    for name in ("loadings", "variances", "center", "scale", "scores", "row_loss", "alpha"):
        value = getattr(expected, name)
        np.testing.assert_allclose(
            getattr(found, name), value, atol=1e-6 * np.nanmax(np.abs(value)), err_msg=name
        )
    if expected.path is not None:
        np.testing.assert_allclose(found.path.loss, expected.path.loss, rtol=1e-6)


OPTIONS = [
    (ap.fit_projector, {}),
    (ap.fit_projector, {"alpha": 0, "scale": True}),
    (ap.fit_projector, {"center": False, "weights": np.arange(1500) % 4}),
    (ap.fit_projector, {"layout": 12}),
    (ap.fit_projector, {"path": "blend", "scale": True, "weights": 2.0 ** (np.arange(1500) % 13)}),
    (ap.bayes_pca, {"scale": True}),
]


@pytest.mark.parametrize("hidden", [0, 0.1])
@pytest.mark.parametrize(("estimator", "options"), OPTIONS)
def test_dask_gives_the_in_memory_answer(estimator, options, hidden):
    x = table(1500, 12, hidden)
    if hidden:
        x[[3, 700]] = np.nan
    lazy, expected = (
        da.from_array(x, chunks=((400, 0, 7, 1093), (5, 7))),
        estimator(x, 2, **options),
    )
    assert_same(estimator(lazy, 2, **options), expected)
    np.testing.assert_allclose(ap.transform(expected, lazy), ap.transform(expected, x), atol=1e-9)


@pytest.mark.parametrize(
    ("n", "p", "hidden"), [(60, 900, 0), (400, 150, 0.9), (150, 120, 0.3), (40, 200, 0.2)]
)
def test_dask_takes_wide_and_mostly_missing_data(n, p, hidden):
    x = table(n, p, hidden)
    assert_same(ap.bayes_pca(da.from_array(x, chunks=(n // 2, p)), 2), ap.bayes_pca(x, 2))


def test_dask_finds_holes_from_sums(rng, monkeypatch):
    x = rng.normal(size=(90, 60)).cumsum(axis=1)
    x[np.abs(np.arange(60) - rng.integers(60, size=(90, 1))) < 14] = np.nan
    found, judge = [], growth.redundancy_of
    monkeypatch.setattr(growth, "redundancy_of", lambda *a: found.append(judge(*a)) or found[-1])
    fit = ap.bayes_pca(da.from_array(x, chunks=((2, 50, 38), 60)), 2)
    assert found[0] > 1
    assert_same(fit, ap.bayes_pca(x, 2))


@pytest.mark.parametrize("hidden", [0, 0.1])
def test_dask_keeps_the_blank_cells_of_a_map(hidden):
    x = table(1200, 12, hidden)
    x[:, [2, 7]] = np.nan
    lazy = da.from_array(x, chunks=(500, 12))
    fit = ap.fit_projector(lazy, 2, layout=(3, 4))
    assert_same(fit, ap.fit_projector(x, 2, layout=(3, 4)))
    np.testing.assert_allclose(ap.transform(fit, lazy), fit.scores, atol=1e-6)


def test_a_dask_frame_is_read_by_name(tmp_path):
    frame = pd.DataFrame(table(900, 6, 0.1), columns=list("abcdef")).assign(g=3.0)
    frame["a"] = frame["a"].round().astype("Int64")
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    fit = ap.fit_projector(lazy, 2)
    assert_same(fit, ap.fit_projector(frame, 2))
    shuffled = lazy[list("gfedcba")].assign(note="text")
    np.testing.assert_allclose(ap.transform(fit, shuffled), fit.scores, atol=1e-9)
    with pytest.raises(ap.InputError, match="'note' of x is not numeric"):
        ap.bayes_pca(shuffled, 2)


def test_what_cannot_work_in_blocks_says_so_before_reading():
    x = table(50, 6, 0)
    lazy, fit = da.from_array(x).map_blocks(lambda _: 1 / 0, meta=x[:0]), ap.fit_projector(x, 2)
    for call in (
        lambda: ap.prime_pca(lazy, 2),
        lambda: ap.fit_projector(lazy, 2, layout=6),
        lambda: ap.choose_rank(lazy),
        lambda: ap.impute(fit, lazy),
        lambda: ap.bootstrap(fit, lazy),
        lambda: ap.sklearn.BayesPCA().fit(lazy),
        lambda: ap.sklearn.BayesImputer().fit(lazy),
    ):
        with pytest.raises(ap.InputError, match="Dask"):
            call()
    for options in ({"rank": 7}, {"rank": 2, "alpha": 3}):
        with pytest.raises(ap.InputError, match=r"rank must|alpha must"):
            ap.fit_projector(lazy, **options)
    for wide in (table(20, 2100, 0.1), np.where(np.eye(20, 4), np.inf, 1)):
        with pytest.raises(ap.InputError, match=r"never gathered|infinite in column 0"):
            ap.bayes_pca(da.from_array(wide), 2)


@pytest.mark.parametrize(("mapped", "hidden"), [(False, 0), (False, 0.01), (True, 0.01)])
def test_narrow_and_mapped_arrays_are_not_copied(tmp_path, mapped, hidden):
    x = table(100_000, 80, hidden).astype(np.float32)
    expected = ap.fit_projector(x.astype(float), 2, alpha=[1])
    if mapped:
        np.save(tmp_path / "x.npy", x.astype(float))
        x = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    fit = ap.fit_projector(x, 2, alpha=[1])
    scores, peak = ap.transform(fit, x), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * x.size * 0.7
    assert_same(fit, expected)
    np.testing.assert_allclose(scores, expected.scores, atol=1e-5)


def test_a_killed_worker_loses_nothing(tmp_path):
    x = table(2000, 10, 0.1)

    def read(block, marker):
        """The first worker to read the last block dies on the spot."""
        import os

        if len(block) == 500 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(x, chunks=((750, 750, 500), 10)).map_blocks(
        read, tmp_path / "died", meta=x[:0]
    )
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        fit = ap.fit_projector(lazy, 2, alpha=[1])
        scores = ap.transform(fit, lazy)
    assert (tmp_path / "died").exists()
    assert_same(fit, ap.fit_projector(x, 2, alpha=[1]))
    np.testing.assert_allclose(scores, fit.scores, atol=1e-9)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize(("n", "p", "offset"), [(900, 750, 0), (720, 1100, 1e6)])
def test_large_tables_are_solved_by_products(monkeypatch, n, p, offset, cached):
    monkeypatch.setattr(products, "MAX_CACHED_CELLS", n * p * cached)
    x, labels = table(n, p, 0) * np.random.default_rng(1).lognormal(0, 0.5, p), np.arange(n) % 3
    for options in ({"alpha": 0}, {"alpha": 0, "scale": True}, {"alpha": 0.7}):
        cov = np.corrcoef(x.T) if options.get("scale") else np.cov(x.T)
        # Past the second component the eigenvalues are crowded.
        exact = oracles.top(cov - options["alpha"] * np.diag(np.diag(cov)), 4)
        fit = ap.fit_projector(x + offset, 4, **options)
        assert fit.further_variances is None and ap.sin_theta(fit, exact) < 1e-6
    fit = ap.fit_projector(x + offset, 3, alpha=[0.3, 0.6, 1], folds=labels)
    curve = oracles.cv_curve(x, 3, labels, fit.path.alpha)
    assert np.abs(fit.path.loss - curve).max() < 0.02 * np.ptp(curve)


def test_a_large_table_gets_the_same_search_from_dask():
    x = table(750, 720, 0)
    assert_same(ap.fit_projector(da.from_array(x, chunks=(400, 720)), 2), ap.fit_projector(x, 2))
