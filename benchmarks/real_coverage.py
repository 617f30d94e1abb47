"""Coverage of the default intervals, with real tables and awkward designs as populations."""

import warnings
from dataclasses import dataclass
from functools import partial

import datasets
import numpy as np
from common import arguments, header, row, workers

import attenpca as ap

REAL = ("wine", "diabetes", "penguins", "state.x77", "mtcars", "Glass", "airquality", "swiss")
# With outliers that a sample can easily lack. They have more columns, so only complete data is run.
HEAVY = ("breast cancer", "Vehicle")
TARGETS = ("loadings", "variances", "variance_shares")
ESTIMATORS = {
    "bayes_pca": ap.bayes_pca,
    "fit_projector": ap.fit_projector,
    "prime_pca": partial(ap.prime_pca, max_iter=20),
    "opw_pca": ap.opw_pca,
}
COLUMNS = ("loadings", "variances", "shares", "angle", "identified", "clear ones identified")
# A component is clearly separated if its neighbours' variances differ from its own by this factor.
CLEAR = 3


@dataclass(frozen=True)
class Cell:
    """``draw`` gives a data set, and the options of its fit and of its bootstrap."""

    draw: object
    cov: np.ndarray
    scale: bool
    estimator: str = "bayes_pca"
    rank: int = 2

    def truth(self):
        spread = np.sqrt(np.diag(self.cov)) if self.scale else np.ones(len(self.cov))
        values, vectors = np.linalg.eigh(self.cov / spread / spread[:, None])
        return values[::-1], vectors[:, ::-1][:, : self.rank]


def rows_of(population, n, pattern, rng):
    while True:
        x = population[rng.integers(len(population), size=n)]
        x = x if pattern is None else datasets.hide(x, 0.25, rng, pattern)
        if (np.nanstd(x, axis=0) > 1e-9).all():
            return x, {}, {}


def trial(cell, resamples, seed):
    rng, (_, truth) = np.random.default_rng(seed), cell.truth()
    x, fitting, resampling = cell.draw(rng)
    fit = ESTIMATORS[cell.estimator](x, cell.rank, scale=cell.scale, **fitting)
    boot = ap.bootstrap(fit, x, n_resamples=resamples, rng=rng, **resampling)
    found = {}
    for what in TARGETS:
        interval = ap.confint(boot, what)
        found[what] = np.array([interval.estimate, interval.lower, interval.upper])
    flipped = (fit.loadings * truth).sum(axis=0) < 0
    found["loadings"] = np.where(flipped, -found["loadings"][[0, 2, 1]], found["loadings"])
    found["angle"] = ap.sin_theta(fit, truth) <= ap.confint(boot, "angle").upper
    return found | {"identified": interval.identified}


def measured(pool, cell, sets, resamples):
    """Coverage is of the components called identified; width is over the estimate's central 95%."""
    trials = list(pool.map(partial(trial, cell, resamples), range(sets), chunksize=-(-sets // 8)))
    of = {name: np.array([each[name] for each in trials]) for name in trials[0]}
    (values, loadings), identified, cells = cell.truth(), of["identified"], []
    usual = identified.mean(axis=0) > 0.5
    for what, truth in zip(
        TARGETS, (loadings, values[: cell.rank], values[: cell.rank] / values.sum()), strict=True
    ):
        estimate, lower, upper = of[what].reshape(sets, 3, -1, cell.rank).swapaxes(0, 1)
        covered = ((lower <= truth) & (truth <= upper)).mean(axis=1)[identified]
        spread = np.ptp(np.quantile(estimate, [0.025, 0.975], axis=0), axis=0)
        width = ((upper - lower).mean(axis=0) / spread)[:, usual]
        text = f"{100 * covered.mean():.1f}" if len(covered) >= sets / 4 else "-"
        cells.append(text + (f" ({np.median(width):.2f})" if usual.any() else ""))
    apart = values[: cell.rank] / values[1 : cell.rank + 1] >= CLEAR
    clear = apart & np.append(True, apart[:-1])
    clearly = f"{100 * identified[:, clear].mean():.0f}" if clear.any() else "-"
    return [*cells, f"{100 * of['angle'].mean():.1f}", f"{100 * identified.mean():.0f}", clearly]


def populations(options, names=REAL):
    tables = datasets.tables(options.data)
    return {name: tables[name] for name in names} | datasets.simulated(20_000)


def run(options, cases):
    header("population", "n", "gaps", "fit", *COLUMNS)
    with workers() as pool:
        for name, population, n, pattern, estimator in cases:
            for scale in (False, True):
                draw = partial(rows_of, population, n, pattern)
                cell = Cell(draw, np.cov(population.T, ddof=0), scale, estimator)
                resamples = options.resamples if pattern is None else options.gap_resamples
                cells = measured(pool, cell, options.sets, resamples)
                row(name + ", scaled" * scale, n, pattern or "none", estimator, *cells)


def complete(options):
    every = populations(options, REAL + HEAVY).items()
    run(options, [(*each, n, None, "bayes_pca") for each in every for n in (30, 100, 500, 2000)])


def gaps(options):
    every, sizes = populations(options), [int(n) for n in options.sizes.split(",")]
    run(
        options,
        [
            (name, population, n, pattern, "bayes_pca")
            for n in sizes
            for name, population in every.items()
            for pattern in (datasets.PATTERNS[:1] if name in REAL else datasets.PATTERNS)
        ],
    )


def estimators(options):
    every, cases = populations(options), (("diabetes", 0), ("mixed units", 3))
    run(
        options,
        [
            (name, every[name], 200, datasets.PATTERNS[pattern], estimator)
            for estimator in list(ESTIMATORS)[1:]
            for name, pattern in cases
        ],
    )


def clusters(cov, count, rng, size=8):
    """Two fifths of the variance lies between the groups."""
    between, within = (ap.simulate.sample(cov, n, rng=rng) for n in (count, count * size))
    groups = np.arange(count).repeat(size)
    return 0.4**0.5 * between[groups] + 0.6**0.5 * within, {}, {"groups": groups}


def stratified(population, sizes, hidden, rng):
    """Strata cut by the first column, sampled at very different rates."""
    parts = np.array_split(population[np.argsort(population[:, 0])], len(sizes))
    x = np.vstack(
        [part[rng.integers(len(part), size=n)] for part, n in zip(parts, sizes, strict=True)]
    )
    weights = np.repeat([len(part) / n for part, n in zip(parts, sizes, strict=True)], sizes)
    strata = np.arange(len(sizes)).repeat(sizes)
    return datasets.hide(x, hidden, rng), {"weights": weights}, {"strata": strata}


def series(cov, n, memory, block, rng):
    x = ap.simulate.sample(cov, n, rng=rng)
    for step in range(1, n):
        x[step] = memory * x[step - 1] + np.sqrt(1 - memory**2) * x[step]
    return x, {}, {"groups": np.arange(n) // block}


def designs(options):
    every = populations(options)
    cov, diabetes = np.cov(every["AR(0.8)"].T), every["diabetes"]
    cases = {f"{count} groups of 8": (partial(clusters, cov, count), cov) for count in (20, 50)}
    for sizes in ((100, 40, 20), (4,) * 20 + (12,) * 20):
        for hidden in (0, 0.2):
            name = f"diabetes, {sum(sizes)} rows, {len(sizes)} strata, {hidden:.0%} gaps"
            cases[name] = partial(stratified, diabetes, sizes, hidden), np.cov(diabetes.T, ddof=0)
    for memory in (0.5, 0.8):
        for block in (1, 25):
            cases[f"500 steps, memory {memory}, blocks of {block}"] = (
                partial(series, cov, 500, memory, block),
                cov,
            )
    header("design", *COLUMNS)
    with workers() as pool:
        for name, (draw, truth) in cases.items():
            for scale in (False, True):
                cells = measured(pool, Cell(draw, truth, scale), options.sets, options.resamples)
                row(name + ", scaled" * scale, *cells)


def spiked_rows(loading, variance, rng):
    return np.sqrt(variance) * rng.normal(size=(20, 1)) * loading + rng.normal(
        size=(20, len(loading))
    )


def some_rows(population, rng):
    return population[rng.integers(len(population), size=20)]


def wide_trial(draw, truth, scale, seed):
    rng = np.random.default_rng(seed)
    x = draw(rng)
    fit = ap.fit_projector(x, 1, alpha=0, scale=scale)
    truth = truth / np.linalg.norm(truth) * np.sign(truth @ fit.loadings)
    boot, top = (
        ap.bootstrap(fit, x, n_resamples=199, rng=rng),
        np.argsort(-np.abs(fit.loadings[:, 0]))[:10],
    )
    each, joint = (ap.confint(boot, simultaneous=flag) for flag in (False, True))
    inside = [((i.lower[:, 0] <= truth) & (truth <= i.upper[:, 0])) for i in (each, joint)]
    return (
        inside[0][top].mean(),
        inside[1].all(),
        np.mean((joint.upper - joint.lower) / (each.upper - each.lower)),
        each.identified[0],
        each.identified[0] and inside[1].all(),
    )


def wide_populations(folder, scale):
    shapes = {
        "dense": np.random.default_rng(0).normal(size=2000),
        "100 columns": 1.0 * (np.arange(2000) < 100),
    }
    for name, loading in shapes.items():
        loading = loading / np.linalg.norm(loading)
        for variance in (200, 1000):
            truth = loading / np.sqrt(1 + scale * variance * loading**2)
            yield f"spike of {variance}, {name}", partial(spiked_rows, loading, variance), truth
    faces = datasets.faces(folder)[:, :4000:2]
    yield (
        "faces",
        partial(some_rows, faces),
        ap.fit_projector(faces, 1, alpha=0, scale=scale).loadings[:, 0],
    )


def simultaneous(options):
    header(
        "20 × 2000",
        "ten largest, pointwise",
        "all at once",
        "width over pointwise",
        "identified",
        "all at once, of those",
    )
    with workers() as pool:
        for scale in (False, True):
            for name, draw, truth in wide_populations(options.data, scale):
                trials = pool.map(
                    partial(wide_trial, draw, truth, scale), range(options.sets), chunksize=25
                )
                top, joint, width, known, both = np.mean(list(trials), axis=0)
                row(
                    name + ", scaled" * scale,
                    f"{100 * top:.0f}",
                    f"{100 * joint:.1f}",
                    f"{width:.2f}",
                    f"{100 * known:.0f}",
                    f"{100 * both / known:.1f}" if known > 0.25 else "-",
                )


PARTS = {part.__name__: part for part in (complete, gaps, estimators, designs, simultaneous)}

if __name__ == "__main__":
    options = arguments(
        __doc__,
        data="data",
        parts=",".join(PARTS),
        sets=200,
        resamples=199,
        gap_resamples=49,
        sizes="100,500,2000",
    )
    warnings.simplefilter("ignore")
    for part in options.parts.split(","):
        PARTS[part](options)
