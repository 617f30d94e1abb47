"""R through both transports. Whatever embeds R runs in a process of its own."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import oracles
import polars as pl
import polars.selectors as cs
import pytest

import attenpca as ap
from attenpca import baselines, frames, simulate

pytestmark = pytest.mark.needs_r
TESTS = Path(__file__).parent


def run(*command, **environment):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, env=os.environ | environment
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def in_python(code, *arguments):
    return run(sys.executable, "-c", code, *arguments)


def python_results(x, holed):
    """The twin of parity.R."""
    cov = np.cov(x.T)
    fit = ap.fit_projector(x, 2, layout=(4, 3), groups=np.arange(60) // 3, rng=1)
    bayes = ap.bayes_pca(holed, 2, scale=True)
    boot = ap.bootstrap(fit, x, n_resamples=20, rng=2)
    methods = {"direct": "direct", "half": partial(ap.fit_projector, alpha=0.5)}
    comparison = ap.compare(x, 2, methods=methods, repeats=6, rng=3)
    risk = ap.theoretical_risk(cov, 2, 5000, path="mask", sample=x)
    choice = ap.choose_rank(holed, rng=4)
    rows, columns = np.nonzero(~np.isnan(holed))
    long = pl.DataFrame({"row": rows, "column": columns, "value": holed[rows, columns]})
    rotated = ap.rotate(bayes, "oblimin")
    turned = ap.bootstrap(rotated, holed, n_resamples=10, rng=11)
    far = ap.outliers(fit, x, new=holed)
    printed = frames.report_table(turned, top=2, digits=5).to_series(1)

    def numbers(table):
        return table.select(cs.numeric()).to_numpy()

    return {
        "attenuate": ap.attenuate(cov, 0.3, layout=(4, 3), window=2),
        "mask_rate_to_alpha": ap.mask_rate_to_alpha([0.1, 0.5]),
        "alpha_to_mask_rate": ap.alpha_to_mask_rate(0.2),
        "fit_projector": np.r_[fit.loadings.ravel("F"), fit.path.loss, fit.variance_shares],
        "refit": ap.refit(fit, holed, retune=False).scores,
        "bayes_pca": bayes.scores,
        "opw_pca": ap.opw_pca(holed, 2).loadings,
        "prime_pca": ap.prime_pca(holed, 2, init=bayes).history.step_size,
        "correlation_pca": baselines.correlation_pca(x, 2).loadings,
        "hetero_pca": baselines.hetero_pca(x, 2).loadings,
        "masked_target_pca": baselines.masked_target_pca(
            x, 1, block=2, layout=(4, 3), rng=5
        ).path.loss,
        "masked_linear_map": baselines.masked_linear_map(cov, 2, 0.3),
        "choose_rank": np.r_[
            choice.rank, ap.choose_rank(holed, method="parallel", rng=4).thresholds
        ],
        "transform": ap.transform(bayes, holed),
        "reconstruct": ap.reconstruct(fit, holed),
        "reconstruction_loss": ap.reconstruction_loss(bayes, x),
        "impute": ap.impute(bayes, holed, draws=2, bounds=(-3, 3), rng=6)[1],
        "predict_cells": ap.predict_cells(bayes, holed, [0, 59], [11, 0]),
        "sin_theta": ap.sin_theta(fit, bayes.loadings),
        "theoretical_risk": risk.best_alpha,
        "simulate_risk": simulate.risk(cov, 2, 50, repeats=10, distribution="t", rng=7).se,
        "simulate_spiked": simulate.spiked(5, 4, 2, strength=(3, 2), rng=8).x,
        "simulate_sample": simulate.sample(cov, 3, rng=9),
        "simulate_missing": simulate.missing(x, "H2", observed=0.4, rng=10),
        "bootstrap": boot.replicates.loadings,
        "confint": ap.confint(boot, "variances", level=0.9).upper,
        "compare": comparison.loss,
        "gain_interval": ap.gain_interval(x[:5] ** 2, x[5:10] ** 2).lower,
        "gain_table": numbers(frames.gain_table(comparison, comparison)),
        "loadings_table": numbers(frames.loadings_table(fit).drop("column")),
        "scores_table": numbers(frames.scores_table(fit).drop("row")),
        "variance_table": numbers(frames.variance_table(fit)),
        "path_table": numbers(frames.path_table(fit)),
        "rank_table": numbers(frames.rank_table(choice)),
        "risk_table": numbers(frames.risk_table(risk)),
        "interval_table": frames.interval_table(ap.confint(boot))["lower"],
        "rotate": np.r_[
            ap.transform(rotated, x).ravel("F"), ap.confint(turned, "correlation").lower.ravel("F")
        ],
        "outliers": np.r_[far.orthogonal_distance, far.score_cutoff],
        "outlier_table": frames.outlier_table(far)["score_distance"],
        "report_table": printed.str.extract(r", (.*)]").cast(float),
        "from_long": frames.from_long(long, dense=True).values,
    }


@pytest.mark.parametrize("transport", ["reticulate", "rpy2"])
def test_parity(rng, tmp_path, r_library, transport):
    x = oracles.spiked(rng, 60, 12, [7, 4])
    holed = oracles.hide(rng, x, 0.2)
    np.savetxt(tmp_path / "x.csv", x, delimiter=",")
    np.savetxt(tmp_path / "holed.csv", holed, delimiter=",")
    script = str(TESTS / "parity.R")
    if transport == "rpy2":
        code = "import sys, pathlib, attenpca as ap;"
        code += "ap.rbridge.run(pathlib.Path(sys.argv[1]), folder=sys.argv[2])"
        in_python(code, script, str(tmp_path))
    else:
        code = "given <- commandArgs(TRUE); folder <- given[2]; source(given[1])"
        run(
            "Rscript",
            "-e",
            code,
            script,
            str(tmp_path),
            R_LIBS=r_library,
            RETICULATE_PYTHON=sys.executable,
        )

    expected = python_results(x, holed)
    public = [*ap.__all__, *baselines.__all__, *frames.__all__]
    public += [f"simulate_{name}" for name in simulate.__all__]
    assert set(expected) == set(filter(str.islower, public))
    for name, value in expected.items():
        found = np.fromfile(tmp_path / name)
        np.testing.assert_allclose(found, np.ravel(value, "F"), rtol=1e-9, atol=1e-10, err_msg=name)


def test_the_bridge():
    output = run(
        sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(TESTS / "embedded_r.py")
    )
    assert " passed" in output and "skipped" not in output


def test_the_built_package_has_its_vignettes(tmp_path):
    code = """
        setwd(commandArgs(TRUE)[2])
        built <- pkgbuild::build(commandArgs(TRUE)[1], ".", quiet = TRUE)
        install.packages(built, ".", repos = NULL)
        .libPaths(".")
        for (name in c("small_samples", "missing_data", "report", "questionnaire")) {
          found <- vignette(name, "attenpca")
          cat(file.path(getwd(), "attenpca", "doc", found$PDF), "\\n")
        }
    """
    (tmp_path / "build.R").write_text(code)
    source = str(TESTS.parents[1] / "rbridge")
    output = run(
        "Rscript",
        str(tmp_path / "build.R"),
        source,
        str(tmp_path),
        RETICULATE_PYTHON=sys.executable,
    )
    pages = [Path(line.strip()).read_text() for line in output.splitlines() if ".html" in line]
    assert len(pages) == 4
    assert all("data:image/png" in page and "#&gt; Error" not in page for page in pages)


def test_a_missing_python_package_says_what_to_run(tmp_path, r_library):
    run(sys.executable, "-m", "venv", "--without-pip", str(tmp_path / "bare"))
    code = "tryCatch(attenpca::fit_projector(USArrests, 2),"
    code += "attenpca_setup_error = function(e) cat(e$message))"
    output = run(
        "Rscript", "-e", code, R_LIBS=r_library, RETICULATE_PYTHON=str(tmp_path / "bare/bin/python")
    )
    assert "needs numpy" in output and "bare/bin/python' -m pip install 'numpy>=" in output


def test_versions_must_agree():
    from attenpca import entry

    assert "same version" in entry.call("0.0.0", "fit_projector", {})["error"]["message"]
    description = (TESTS.parents[1] / "rbridge" / "DESCRIPTION").read_text()
    assert f"Version: {ap.__version__}\n" in description
