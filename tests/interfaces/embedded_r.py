"""Tests that embed R in Python. test_r.py runs them in their own process, which must then exit."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import date

import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest
from rpy2.rinterface_lib.embedded import RRuntimeError
from rpy2.robjects import default_converter, pandas2ri
from scipy import sparse

import attenpca as ap
from attenpca.rbridge import from_r, run, to_r

NAMES = ["Größe", "体重", "a b", '"); stop("x', "e", "f"]
X = oracles.hide(
    np.random.default_rng(0), oracles.spiked(np.random.default_rng(1), 50, 6, [8, 4]), 0.1
)
FRAME = pd.DataFrame(X, [f"r{i}" for i in range(50)], NAMES)


def test_a_fit_becomes_the_r_packages_own_object():
    same = run(
        """
        own <- fit_projector(x, 2, layout = c(3, 2), seed = 0)
        own$call <- own$call["scale.unit"]
        updated <- all.equal(update(fit, x, rank = 1)$x, update(own, x, rank = 1)$x)
        invisible(list(all.equal(own, fit), updated))
        """,
        x=FRAME,
        fit=ap.fit_projector(FRAME, 2, layout=(2, 3)),
    )
    assert same == [True, True]
    assert not run('invisible(isNamespaceLoaded("reticulate"))')


@pytest.mark.parametrize("rank", [1, 2])
def test_results_come_back_whole(rank):
    fit = ap.fit_projector(FRAME, rank, alpha=[0.2, 0.4], layout=6, groups=np.arange(50) // 2)
    boot = ap.bootstrap(fit, FRAME, n_resamples=5)
    cov = 0.5 ** np.abs(np.subtract.outer(range(4), range(4)))
    for result in (
        fit,
        ap.prime_pca(X, rank, init=fit),
        boot,
        *(ap.confint(boot, what) for what in ("loadings", "variances", "angle")),
        ap.compare(X, rank, methods=["pca"], repeats=2),
        ap.theoretical_risk(cov, rank, 1000, 0.5),
        ap.simulate.risk(cov, rank, 10, repeats=2),
        ap.choose_rank(X),
    ):
        back = from_r(to_r(result))
        assert type(back) is type(result) and repr(back) == repr(result)
        np.testing.assert_equal(asdict(back), asdict(result))


def test_data_crosses_both_ways():
    np.testing.assert_array_equal(from_r(to_r(X)), X)
    assert run("invisible(x[2, 3])", x=np.arange(12).reshape(3, 4)) == 6
    np.testing.assert_array_equal(run("invisible(c(1L, NA))"), [1, np.nan])
    table = pl.DataFrame({"体": ["a", None], "n": [1.5, None], "flag": [True, False]})
    assert from_r(to_r(table)).equals(table) and from_r(to_r(table[:1])).equals(table[:1])
    assert run("invisible(iris)")["Species"][0] == "setosa"
    entries = sparse.coo_array(([0.0, 2], ([0, 1], [2, 0])), shape=(2, 3))
    back = from_r(to_r(entries))
    assert back.nnz == 2 and np.array_equal(back.toarray(), entries.toarray())
    assert run("invisible(function(v) v + 1)")(1)[0] == 2


def test_run_prints_and_raises(capsys):
    run("library(attenpca); attenpca::fit_projector(USArrests, 2, scale = TRUE)")
    assert "62.0%, 24.7%" in capsys.readouterr().out
    with pytest.raises(RRuntimeError, match="Species"):
        run("fit_projector(iris, 2)")
    with pytest.raises(RRuntimeError, match="my own fault"):
        run("compare_pca(attitude, 1, methods = list(m = function(x, rank) stop('my own fault')))")


@pytest.mark.parametrize(
    "code", ["bootstrap_pca(fit, attitude, n_resamples = 1e6)", "Sys.sleep(60)"]
)
def test_ctrl_c_reaches_python(code):
    run("fit <- fit_projector(attitude, 2)")
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        run(code)
    assert run("invisible(dim(predict(fit, attitude)))").tolist() == [30, 2]


def test_large_integers_and_unnamed_elements_keep_their_values():
    assert run("invisible(x)", x=pd.Series([1, 3_000_000_000])).tolist() == [1, 3e9]
    assert run("invisible(x)", x=-(2**31)) == -(2**31)
    assert run("invisible(list(1, 2, a = 3, a = 4))") == {0: 1, 1: 2, "a": 3, 3: 4}


def test_factors_and_dates_cross_as_such():
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["small", None, "large"], ["small", "large"], ordered=True),
            "day": [date(2020, 2, 29), None, date(1969, 1, 1)],
            "time": pd.to_datetime(["2020-01-01 12:30", None, "2021-06-01 00:00"]),
        }
    )
    code = "invisible(c(levels(x$size), format(x$day[1] + 1), format(x$time[1]), sum(is.na(x))))"
    expected = ["small", "large", "2020-03-01", "2020-01-01 12:30:00", "3"]
    back = from_r(to_r(frame))
    assert run(code, x=frame) == run(code, x=back) == expected
    assert back["day"].to_list() == frame["day"].tolist() and back["size"].dtype == pl.Enum(
        ["small", "large"]
    )


def test_run_works_in_a_thread_under_another_converter_and_with_crlf():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda k: run("invisible(k * nrow(x))", k=k, x=FRAME), [1, 2, 3])) == [
            50,
            100,
            150,
        ]
    with (default_converter + pandas2ri.converter).context():
        assert run("y <- 2\r\ninvisible(y * ncol(x))\r\n", x=FRAME) == 12
        assert from_r(to_r(ap.bayes_pca(FRAME, 1))).columns == tuple(NAMES)
