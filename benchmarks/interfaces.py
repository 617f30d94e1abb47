"""Every public function through Python, R and rpy2, beside its fastest peer where it has one.

The R package must be installed, with RETICULATE_PYTHON set to this Python.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import loops
import numpy as np
import peers
import polars as pl
from common import arguments, duration, header, peak_bytes, peer_seconds, row, seconds
from sklearn.decomposition import PCA

import attenpca as ap

SHAPES = {
    "tiny": (12, 5, 0),
    "small": (90, 48, 0),
    "tall": (60_000, 40, 0),
    "wide": (70, 9000, 0),
    "large": (1280, 640, 0),
    "1% missing": (1500, 120, 0.01),
    "95% missing": (4000, 700, 0.95),
}


@cache
def data(name):
    n, p, hidden = SHAPES[name]
    rank = min(30, p // 4)
    strengths = np.sqrt(p) * np.geomspace(2, 0.3, rank)
    x = ap.simulate.spiked(n, p, rank, strength=strengths, loadings="random", rng=n).x
    return ap.simulate.missing(x, observed=1 - hidden)


@dataclass(frozen=True)
class Case:
    """``python`` and ``r`` are the same call in each language, on x, k and what ``needs`` names."""

    python: str
    r: str
    data: str
    rank: int = 3
    needs: str = "nothing"
    peer: tuple = ()


NEEDS = {
    "nothing": ("", "NULL"),
    "fit": ("fit = ap.fit_projector(x, k, alpha=0.5)", "fit <- fit_projector(x, k, alpha = 0.5)"),
    "bayes": ("fit = ap.bayes_pca(x, k)", "fit <- bayes_pca(x, k)"),
    "path": ("fit = ap.fit_projector(x, k)", "fit <- fit_projector(x, k)"),
    "cov": ("cov = np.cov(x.T)", "cov <- cov(x)"),
    "boot": (
        "boot = ap.bootstrap(ap.bayes_pca(x, k), x)",
        "boot <- bootstrap_pca(bayes_pca(x, k), x)",
    ),
    "compared": (
        "result = ap.compare(x, k, repeats=20)",
        "result <- compare_pca(x, k, repeats = 20)",
    ),
    "risk": (
        "risk = ap.theoretical_risk(np.cov(x.T), k, 999)",
        "risk <- theoretical_risk(cov(x), k, 999)",
    ),
    "choice": ("choice = ap.choose_rank(x)", "choice <- choose_rank(x)"),
    "long": (
        "i, j = np.nonzero(x == x); long = pl.DataFrame({'row': i, 'column': j, 'value': x[i, j]})",
        "long <- na.omit(data.frame(row = c(row(x)), column = c(col(x)), value = c(x)))",
    ),
}


def cmfrec_to_our_loss(x, k):
    """At its best penalty, with the fewest iterations that come within 2% of our held-out error."""
    held = ~np.isnan(x) & (np.random.default_rng(0).random(x.shape) < 0.05)
    train = np.where(held, np.nan, x)
    goal = 1.02 * np.std((ap.impute(ap.bayes_pca(train, k), train) - x)[held])
    for iterations in (1, 2, 3, 4, 6, 8, 11, 15, 20, 30, 50):
        for penalty in (1, 5, 25):
            m = peers.cmfrec_fit(peers.observed_coo(train), k, penalty, iterations)
            if np.std((m.item_bias_ + m.A_ @ m.B_.T - x)[held]) <= goal:
                return partial(peers.cmfrec_fit, peers.observed_coo(x), k, penalty, iterations)
    return None


SKLEARN = ("scikit-learn", lambda x, k: partial(PCA(k).fit_transform, x))
DENSE = ("dense loop", lambda x, k: partial(loops.dense_loop, x, k))
ARPACK = ("ARPACK loop", lambda x, k: partial(loops.arpack_loop, x, k))
CMFREC = ("cmfrec", cmfrec_to_our_loss)
SCORES = ("scikit-learn", lambda x, k: partial(PCA(k).fit(x).transform, x))


def same(call, *details, **more):
    """A call that differs between the languages only by Python's module prefix."""
    in_r = call.replace("simulate.", "simulate_").removeprefix("frames.").removeprefix("baselines.")
    return Case(f"ap.{call}", in_r, *details, **more)


COMPLETE = [
    ("tiny", 1),
    ("small", 3),
    ("tall", 1),
    ("tall", 30),
    ("wide", 1),
    ("wide", 30),
    ("large", 30),
]
INCOMPLETE = [("1% missing", 1), ("1% missing", 30), ("95% missing", 1), ("95% missing", 10)]
CASES = [
    *(same("fit_projector(x, k, alpha=0)", *shape, peer=SKLEARN) for shape in COMPLETE),
    *(
        same("fit_projector(x, k)", *shape, peer=ARPACK if shape[0] == "wide" else DENSE)
        for shape in COMPLETE
    ),
    *(same("bayes_pca(x, k)", *shape, peer=CMFREC) for shape in INCOMPLETE),
    *(same("fit_projector(x, k)", *shape) for shape in INCOMPLETE[::3]),
    *(same("prime_pca(x, k, max_iter=50)", *shape) for shape in INCOMPLETE[1:3]),
    same("opw_pca(x, k)", "95% missing"),
    same("fit_projector(x, k, layout=48)", "small"),
    same("refit(fit, x)", "small", needs="fit"),
    same("baselines.correlation_pca(x, k)", "wide"),
    same("baselines.hetero_pca(x, k)", "small"),
    same("baselines.masked_target_pca(x, k)", "small"),
    same("baselines.masked_linear_map(cov, k, 0.3)", "small", needs="cov"),
    same("attenuate(cov, 0.5)", "large", needs="cov"),
    same("mask_rate_to_alpha(0.3)", "tiny"),
    same("alpha_to_mask_rate(0.3)", "tiny"),
    *(same("choose_rank(x)", name) for name in ("small", "large")),
    same('choose_rank(x, method="parallel")', "small"),
    same('fit_projector(x, k, path="blend")', "small"),
    Case("ap.rotate(fit)", "rotate_pca(fit)", "small", needs="fit"),
    Case("ap.outliers(fit, x)", "outliers_pca(fit, x)", "small", needs="fit"),
    same("frames.report_table(boot)", "small", needs="boot"),
    *(
        Case("ap.transform(fit, x)", "predict(fit, x)", name, 3, "fit", SCORES)
        for name in ("tiny", "tall")
    ),
    Case("ap.transform(fit, x)", "predict(fit, x)", "95% missing", needs="bayes"),
    Case("ap.reconstruct(fit, x)", "fitted(fit, x)", "small", needs="fit"),
    same("reconstruction_loss(fit, x)", "wide", needs="fit"),
    Case("ap.impute(fit, x)", "impute_pca(fit, x)", "1% missing", needs="bayes"),
    Case(
        "ap.impute(fit, x, draws=5)", "impute_pca(fit, x, draws = 5)", "1% missing", needs="bayes"
    ),
    same("predict_cells(fit, x, 7, 7)", "95% missing", needs="bayes"),
    same("sin_theta(fit, fit)", "wide", needs="fit"),
    same("theoretical_risk(cov, k, 999)", "small", needs="cov"),
    same("simulate.risk(cov, k, 99, repeats=50)", "small", needs="cov"),
    same("simulate.spiked(500, 100)", "tiny"),
    same("simulate.sample(cov, 500)", "small", needs="cov"),
    same("simulate.missing(x)", "small"),
    Case("ap.bootstrap(fit, x)", "bootstrap_pca(fit, x)", "small", needs="fit"),
    Case("ap.bootstrap(fit, x, n_resamples=99)", "bootstrap_pca(fit, x, 99)", "wide", needs="fit"),
    same("confint(boot)", "small", needs="boot"),
    Case("ap.compare(x, k, repeats=20)", "compare_pca(x, k, repeats = 20)", "small"),
    same("gain_interval(abs(x), abs(x + 1))", "small"),
    same("frames.gain_table(result)", "small", needs="compared"),
    *(
        same(f"frames.{name}_table(fit)", "small", needs="path")
        for name in ("loadings", "scores", "variance", "path")
    ),
    same("frames.risk_table(risk)", "small", needs="risk"),
    same("frames.rank_table(choice)", "small", needs="choice"),
    Case(
        "ap.frames.interval_table(ap.confint(boot))",
        "interval_table(confint(boot))",
        "small",
        needs="boot",
    ),
    same("frames.from_long(long)", "95% missing", needs="long"),
]


def times_in_r(cases):
    """Through reticulate, then through rpy2."""
    script = str(Path(__file__).with_suffix(".R"))
    with tempfile.TemporaryDirectory() as folder:
        for name in {case.data for case in cases}:
            np.concatenate([data(name).shape, data(name).T.ravel()]).tofile(Path(folder, name))
        lines = [f"{c.data}\t{c.rank}\t{NEEDS[c.needs][1]}\t{c.r}" for c in cases]
        Path(folder, "cases.tsv").write_text("\n".join(["data\trank\tsetup\tcall", *lines, ""]))
        answer = str(Path(folder, "answer"))
        reticulate = (
            "given <- commandArgs(TRUE); folder <- given[2]; answer <- given[3]; source(given[1])"
        )
        rpy2 = (
            "import sys, pathlib, attenpca; _, script, folder, answer = sys.argv;"
            "attenpca.rbridge.run(pathlib.Path(script), folder=folder, answer=answer)"
        )
        for command in (["Rscript", "-e", reticulate], [sys.executable, "-c", rpy2]):
            subprocess.run(
                [*command, script, folder, answer], check=True, stdout=subprocess.DEVNULL
            )
            yield np.fromfile(answer)


def session():
    def rscript(code):
        return seconds(lambda: subprocess.run(["Rscript", "-e", code], check=True), 4)

    first_fit = rscript("library(attenpca); fit <- fit_projector(USArrests, 2)")
    interrupt = """
        library(attenpca)
        fit <- fit_projector(x, 3)
        start <- Sys.time()
        system(sprintf("(sleep 2; kill -INT %d)", Sys.getpid()), wait = FALSE)
        tryCatch(bootstrap_pca(fit, x, 1e6), interrupt = identity)
        as.double(Sys.time() - start, units = "secs") - 2
    """
    header("R session", "time")
    row("`Rscript` to a first fit", duration(first_fit))
    row("`Rscript` loading reticulate alone", duration(rscript("library(reticulate)")))
    row("Ctrl-C to the end of a bootstrap", duration(peers.in_r(interrupt, data("small"))[0]))


if __name__ == "__main__":
    options = arguments(__doc__, only="")
    cases = [case for case in CASES if options.only in case.python]
    in_r = list(times_in_r(cases))
    header("call", "data, rank", "Python", "R", "rpy2", "peak MB", "peer's time over ours")
    for case, *through_r in zip(cases, *in_r, strict=True):
        scope = {"ap": ap, "np": np, "pl": pl, "x": data(case.data), "k": case.rank}
        exec(NEEDS[case.needs][0], scope)
        call = partial(eval, compile(case.python, case.python, "eval"), scope)
        ours, against = seconds(call, 0.5), ""
        if case.peer:
            peer = case.peer[1](scope["x"], case.rank)
            ratio = f"{peer_seconds(peer, 0.5) / ours:.3g}×" if peer else "never as accurate"
            against = f"{case.peer[0]} {ratio}"
        name, memory = f"`{case.python.removeprefix('ap.')}`", f"{peak_bytes(call) / 1e6:.1f}"
        row(name, f"{case.data}, {case.rank}", *map(duration, (ours, *through_r)), memory, against)
    session()
