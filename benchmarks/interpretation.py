"""Rotated intervals, parallel analysis and outliers, on real data."""

import warnings
from functools import partial

import datasets
import numpy as np
import peers
from common import arguments, duration, header, row, seconds, workers
from scipy.optimize import linear_sum_assignment

import attenpca as ap

BFI = "na.omit(psych::bfi[1:25])"
METHODS = ("varimax", "promax", "oblimin")


def rotation_trial(population, truth, method, n, hidden, resamples, seed):
    rng = np.random.default_rng(seed)
    x = datasets.hide(population[rng.integers(len(population), size=n)], hidden, rng)
    rotation = ap.rotate(ap.bayes_pca(x, 5, scale=True), method)
    found = ap.confint(ap.bootstrap(rotation, x, n_resamples=resamples, rng=rng))
    overlap = truth.T @ found.estimate
    order = linear_sum_assignment(np.abs(overlap), maximize=True)[1]
    layers = np.array([found.estimate, found.lower, found.upper])[..., order]
    return np.where(overlap[range(5), order] < 0, -layers[[0, 2, 1]], layers)


def rotation(options):
    population = datasets.r_table(BFI)
    header("25 items, rank 5", "n", "hidden", "coverage", "width over the true spread")
    with workers() as pool:
        for method in METHODS:
            truth = ap.rotate(ap.fit_projector(population, 5, scale=True), method).loadings
            for n in (150, 400):
                for hidden in (0, 0.15) if method == "varimax" else (0,):
                    task = partial(
                        rotation_trial, population, truth, method, n, hidden, options.resamples
                    )
                    estimate, lower, upper = np.swapaxes(
                        list(pool.map(task, range(options.sets), chunksize=10)), 0, 1
                    )
                    spread = np.ptp(np.quantile(estimate, [0.025, 0.975], axis=0), axis=0)
                    covered = 100 * np.mean((lower <= truth) & (truth <= upper))
                    row(
                        method,
                        n,
                        f"{hidden:.0%}",
                        f"{covered:.1f}",
                        f"{np.median((upper - lower).mean(axis=0) / spread):.2f}",
                    )


def parallel(options):
    code = """
        loadNamespace("psych")
        set.seed(1)
        run <- function() psych::fa.parallel(x, fa = "pc", n.iter = 99, plot = FALSE)$ncomp
        time <- system.time(rank <- suppressWarnings(run()))[[3]]
        c(rank, time)
    """
    found = datasets.tables(options.data) | {
        "bfi, with its gaps": datasets.r_table("psych::bfi[1:25]")
    }
    header("99 draws", "our rank", "psych's", "our time", "psych's over ours")
    for name, x in found.items():
        ours = partial(ap.choose_rank, x, method="parallel")
        (rank, theirs), time = peers.in_r(code, x), seconds(ours, 0.2)
        row(name, ours().rank, int(rank), duration(time), f"{theirs / time:.3g}×")
    header("noise", "hidden", "rank 0 (%)")
    rng = np.random.default_rng(0)
    for shape in ((200, 20), (30, 100)):
        for hidden in (0, 0.3):
            tables = (
                datasets.hide(rng.normal(size=shape), hidden, rng) for _ in range(options.sets)
            )
            ranks = [ap.choose_rank(x, method="parallel", rng=rng).rank for x in tables]
            row(
                "{} × {}".format(*shape),
                f"{hidden:.0%}",
                f"{100 * np.mean(np.equal(ranks, 0)):.1f}",
            )


def outliers(options):
    tables = datasets.tables(options.data)
    cases = [
        (name, tables[name], 100, True)
        for name in ("wine", "breast cancer", "diabetes", "Vehicle", "msq")
    ]
    cases += [("digits", tables["digits"], n, False) for n in (40, 300)]
    cases += [("phoneme", datasets.phoneme(options.data)[0], n, False) for n in (30, 100)]
    cases += [
        ("faces", datasets.faces(options.data), 40, False),
        ("metabolite", tables["metabolite"], 40, False),
    ]
    header("rank 3, flagged (%)", "n × p", "clean new rows", "with 20% hidden", "shifted rows")
    for name, population, n, scale in cases:
        whole, rates = ap.fit_projector(population, 3, alpha=0, scale=scale), []
        noise = (population - ap.reconstruct(whole, population)).std(axis=0)
        for seed in range(20):
            rng = np.random.default_rng(seed)
            x, new = np.split(rng.permutation(population)[: n + 300], [n])
            holed = [datasets.hide(each, 0.2, rng) for each in (x, new)]
            shifted = new + 3 * noise * rng.choice([-1, 1], new.shape)
            rates.append([
                ap.outliers(ap.fit_projector(a, 3, alpha=0, scale=scale), a, new=b).flagged.mean()
                for a, b in ((x, new), holed, (x, shifted))
            ])  # fmt: skip
        row(name, f"{n} × {len(noise)}", *(f"{100 * rate:.1f}" for rate in np.mean(rates, axis=0)))


PARTS = {part.__name__: part for part in (rotation, parallel, outliers)}

if __name__ == "__main__":
    options = arguments(__doc__, data="data", parts=",".join(PARTS), sets=200, resamples=49)
    warnings.simplefilter("ignore")
    for part in options.parts.split(","):
        PARTS[part](options)
