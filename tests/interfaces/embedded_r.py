"""Tests that embed R in Python. test_r.py runs them in their own process, which must then exit."""

import os
import signal
import threading
from dataclasses import asdict

import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest
from rpy2.rinterface_lib.embedded import RRuntimeError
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
