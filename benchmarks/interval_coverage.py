"""Coverage and width of the default bootstrap intervals, over many simulated data sets."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from common import arguments, header, row, workers

import attenpca as ap


@dataclass(frozen=True)
class Cell:
    """Each spike adds its variance on five columns of its own, over unit noise."""

    n: int
    p: int
    spikes: tuple
    distribution: str = "gaussian"
    missing: bool = False
    fit: str = "cv"

    def population(self):
        loadings = np.kron(np.eye(self.p // 5 + 1), np.full((5, 1), 5**-0.5))
        loadings = loadings[: self.p, : len(self.spikes)]
        return loadings, (loadings * self.spikes) @ loadings.T + np.eye(self.p)

    def draw(self, rng):
        x = ap.simulate.sample(
            self.population()[1], self.n, distribution=self.distribution, rng=rng
        )
        if self.missing:
            # 30% on average: from 10% to 50% by column, times 0.5 to 1.5 by row.
            chance = np.resize([0.1, 0.5, 0.2, 0.4, 0.3], self.p) * rng.uniform(
                0.5, 1.5, (self.n, 1)
            )
            hidden = rng.random(x.shape) < chance
            x[hidden & ~hidden.all(axis=0)] = np.nan
        return x

    def fitted(self, x, rng):
        rank = len(self.spikes)
        if self.fit == "bayes":
            return ap.bayes_pca(x, rank)
        if self.fit == "prime":
            return ap.prime_pca(x, rank, accelerate=True)
        if self.fit == "scaled":
            return ap.fit_projector(x, rank, scale=True)
        if self.fit in ("blend", "pooled, fixed"):
            fixed = {"alpha": 0.7, "window": 3} if self.fit != "blend" else {}
            return ap.fit_projector(x, rank, layout=self.p, rng=rng, **fixed)
        return ap.fit_projector(
            x, rank, alpha="cv" if self.fit == "cv" else float(self.fit), rng=rng
        )


DESIGNS = ((100, 10, (5,)), (150, 15, (15, 5)), (200, 20, (40, 14, 5)))
SMALL = ((15, 50, (5,)), (15, 50, (25,)), (64, 64, (10,)))
BOTH = ("gaussian", "t")
GROUPS = {
    "large": [
        Cell(*design, distribution, missing, fit)
        for design in DESIGNS
        for missing in (False, True)
        for distribution in BOTH
        for fit in ("cv", "0.5")
    ],
    "small": [
        Cell(*design, distribution, False, fit)
        for design in SMALL
        for distribution in BOTH
        for fit in ("cv", "0.5")
    ],
    "small with gaps": [
        Cell(*design, "gaussian", True, "0.5") for design in (*SMALL, (30, 200, (40,)))
    ],
    "other": [
        Cell(*DESIGNS[0], fit="blend"),
        Cell(*DESIGNS[0], fit="pooled, fixed"),
        Cell(*DESIGNS[1], fit="pooled, fixed"),
        Cell(*DESIGNS[1], missing=True, fit="bayes"),
    ],
    "more": [
        Cell(*DESIGNS[0], fit="scaled"),
        Cell(*SMALL[1], fit="scaled"),
        Cell(*DESIGNS[0], missing=True, fit="prime"),
    ],
}


def trial(cell, resamples, method, seed):
    """Estimate, lower and upper for each target, with loadings turned to the truth's signs."""
    rng = np.random.default_rng([seed, cell.n, cell.p])
    x, truth = cell.draw(rng), cell.population()[0]
    fit = cell.fitted(x, rng)
    boot = ap.bootstrap(fit, x, n_resamples=resamples, rng=rng)
    result = {}
    for what in ("loadings", "variances", "variance_shares"):
        interval = ap.confint(boot, what, method=method)
        result[what] = np.array([interval.estimate, interval.lower, interval.upper])
    flipped = (fit.loadings * truth).sum(axis=0) < 0
    result["loadings"] = np.where(flipped, -result["loadings"][[0, 2, 1]], result["loadings"])
    result["angle"] = np.array([ap.sin_theta(fit, truth), ap.confint(boot, "angle").upper])
    return result


def summary(intervals, truth, chosen=Ellipsis):
    """Coverage, and mean width over the width of the estimate's central 95%."""
    estimate, lower, upper = intervals.swapaxes(0, 1)
    covered = ((lower <= truth) & (truth <= upper)).mean(axis=0)
    spread = np.ptp(np.quantile(estimate, [0.025, 0.975], axis=0), axis=0)
    width = (upper - lower).mean(axis=0) / spread
    return f"{100 * covered[chosen].mean():.1f} ({width[chosen].mean():.2f})"


def report(cell, trials):
    loadings, cov = cell.population()
    if cell.fit == "scaled":
        cov = cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov)))
    variances = np.diag(loadings.T @ cov @ loadings)
    of = {what: np.array([result[what] for result in trials]) for what in trials[0]}
    angle, bound = of["angle"].T
    row(
        f"{cell.n}, {cell.p}, {'/'.join(map(str, cell.spikes))}",
        cell.distribution + ", missing" * cell.missing,
        cell.fit,
        summary(of["loadings"], loadings, loadings != 0),
        summary(of["loadings"], loadings, loadings == 0),
        summary(of["variances"], variances),
        summary(of["variance_shares"], variances / np.trace(cov)),
        f"{100 * np.mean(angle <= bound):.1f} ({np.median(bound) / np.quantile(angle, 0.95):.2f})",
    )


def run(cells, sets, resamples, method="corrected", processes=None):
    header(
        "n, p, spikes",
        "data",
        "fit",
        "non-zero loadings",
        "zero loadings",
        "variances",
        "shares",
        "angle",
    )
    with workers(processes) as pool:
        for cell in cells:
            report(
                cell,
                list(pool.map(partial(trial, cell, resamples, method), range(sets), chunksize=10)),
            )


if __name__ == "__main__":
    options = arguments(
        __doc__, sets=500, resamples=199, groups=",".join(GROUPS), method="corrected"
    )
    for group in options.groups.split(","):
        run(GROUPS[group], options.sets, options.resamples, options.method)
