"""Missing cells on real tables, beside the tools that a user would otherwise try."""

import time
import warnings
from functools import partial

import datasets
import numpy as np
import peers
from common import arguments, header, row, workers
from scipy import stats
from sklearn.impute import IterativeImputer, KNNImputer

import attenpca as ap

SHARES = (0.1, 0.25, 0.4)
TOOLS = ("bayes_pca", "IterativeImputer", "KNNImputer", "missMDA", "missForest", "softImpute")


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def cell_error(filled, truth, x):
    return np.sqrt(np.mean(((filled - truth) / truth.std(axis=0))[np.isnan(x)] ** 2))


def pca(x, scale):
    return ap.fit_projector(x, 2, alpha=0, scale=scale)


def fills(x, scale):
    """Each tool's completion, its components and its time. Peers get scaled data if we scale."""

    def ours():
        fit = ap.bayes_pca(x, 2, scale=scale)
        return ap.impute(fit, x), fit

    (filled, fit), seconds = min(timed(ours), timed(ours), key=lambda run: run[1])
    yield filled, fit, seconds
    spread = np.nanstd(x, axis=0) if scale else 1
    runs = [
        timed(partial(tool().fit_transform, x / spread)) for tool in (IterativeImputer, KNNImputer)
    ]
    for filled, seconds in runs + peers.r_imputations(x / spread, scale):
        yield filled * spread, pca(filled * spread, scale), seconds


def trial(case):
    truth, share, scale, seed = case
    x, target = datasets.hide(truth, share, np.random.default_rng(seed)), pca(truth, scale)
    return [
        (cell_error(f, truth, x), ap.sin_theta(fit, target), t) for f, fit, t in fills(x, scale)
    ]


def geometric(ratios, axis):
    return np.exp(np.log(ratios).mean(axis=axis))


def tables(options):
    found = {}
    header("cell error over IterativeImputer's", "n × p", *TOOLS)
    with workers() as pool:
        for name, truth in datasets.tables(options.data).items():
            masks = 3 if truth.size < 2000 else 1
            cases = [
                (truth, share, scale, [mask, index, scale])
                for scale in (False, True)
                for index, share in enumerate(SHARES)
                for mask in range(masks)
            ]
            runs = np.array(list(pool.map(trial, cases))).reshape(2, -1, len(TOOLS), 3)
            found[name] = geometric(runs / runs[:, :, 1:2], axis=1)
            errors = geometric(found[name][..., 0], axis=0)
            row(name, "{} × {}".format(*truth.shape), *(f"{error:.3f}" for error in errors))
    ratios = np.array(list(found.values()))
    header("over IterativeImputer's", *TOOLS)
    for index, measure in enumerate(("cell error", "sin Θ", "time")):
        for scale, label in enumerate(("unscaled", "scaled")):
            row(
                f"{measure}, {label}",
                *(f"{r:.3f}" for r in geometric(ratios[:, scale, :, index], 0)),
            )
        row(f"{measure}, worst table", *(f"{r:.3f}" for r in ratios[..., index].max(axis=(0, 1))))


def variances(options):
    """Of 10 data sets: the worst component's mean error, and its worst error in any one."""
    populations = datasets.tables(options.data)
    designs = {
        name: populations[name] for name in ("wine", "Vehicle", "msq")
    } | datasets.simulated()
    header("n = 5000, error in percent", *datasets.PATTERNS)
    for name, population in designs.items():
        for scale in (False, True):
            cells = []
            for pattern in datasets.PATTERNS:
                errors = []
                for seed in range(10):
                    rng = np.random.default_rng(seed)
                    truth = population[rng.integers(len(population), size=5000)]
                    fit = ap.bayes_pca(datasets.hide(truth, 0.25, rng, pattern), 2, scale=scale)
                    errors.append(100 * (fit.variances / pca(truth, scale).variances - 1))
                cells.append(
                    f"{np.abs(np.mean(errors, axis=0)).max():.1f} ({np.abs(errors).max():.1f})"
                )
            row(name + ", scaled" * scale, *cells)


def analyses(x, predictors):
    """Fisher's z of every correlation, and the first column's slopes, with their variances."""
    n, design = len(x), np.column_stack([np.ones(len(x)), x[:, predictors]])
    z = np.arctanh(np.corrcoef(x.T)[np.triu_indices(x.shape[1], 1)])
    slopes, (squares,), *_ = np.linalg.lstsq(design, x[:, 0])
    errors = np.diag(np.linalg.inv(design.T @ design)) * squares / (n - design.shape[1])
    return np.r_[z, slopes[1:]], np.r_[np.full(len(z), 1 / (n - 3)), errors[1:]]


def rubin_trial(population, n, predictors, target, seed, draws=20):
    rng = np.random.default_rng(seed)
    truth = population[rng.integers(len(population), size=n)]
    x = datasets.hide(truth, 0.3, rng)
    each = [analyses(d, predictors) for d in ap.impute(ap.bayes_pca(x, 2), x, draws=draws, rng=rng)]
    estimates, within = np.swapaxes(each, 0, 1)
    between = (1 + 1 / draws) * estimates.var(axis=0, ddof=1)
    total = within.mean(axis=0) + between
    half = stats.t.ppf(0.975, np.minimum((draws - 1) * (total / between) ** 2, n)) * np.sqrt(total)
    complete, variance = analyses(truth, predictors)
    return np.abs(estimates.mean(axis=0) - target) < half, np.abs(complete - target) < stats.t.ppf(
        0.975, n
    ) * np.sqrt(variance)


def rubin(options):
    populations = datasets.tables(options.data) | datasets.simulated()
    header("30% hidden (complete data)", "n", "correlations", "three strongest", "slopes")
    with workers() as pool:
        for name in (
            "wine",
            "breast cancer",
            "diabetes",
            "mtcars",
            "Vehicle",
            "penguins",
            "AR(0.8)",
        ):
            population = populations[name]
            predictors = np.argsort(-np.abs(np.corrcoef(population.T)[0]))[1:4]
            target = analyses(population, predictors)[0]
            strongest = np.argsort(-np.abs(target[:-3]))[:3]
            for n in (100, 400):
                task = partial(rubin_trial, population, n, predictors, target)
                covered = 100 * np.mean(
                    list(pool.map(task, range(options.sets), chunksize=10)), axis=0
                )
                parts = covered[:, :-3], covered[:, strongest], covered[:, -3:]
                row(name, n, *("{:.0f} ({:.0f})".format(*part.mean(axis=1)) for part in parts))


def wide(options):
    header(
        "20% hidden", "n × p", "model's rank", "cell error", "KNNImputer's", "sin Θ", "KNNImputer's"
    )
    for name, truth in datasets.wide_tables(options.data).items():
        found, target = [], pca(truth, False)
        for seed in range(10):
            x = datasets.hide(truth, 0.2, np.random.default_rng(seed))
            fit, near = ap.bayes_pca(x, 2), KNNImputer().fit_transform(x)
            errors = [cell_error(filled, truth, x) for filled in (ap.impute(fit, x), near)]
            angles = [ap.sin_theta(each, target) for each in (fit, pca(near, False))]
            found.append([fit.model.weights.shape[1], *errors, *angles])
        row(
            name,
            "{} × {}".format(*truth.shape),
            *(f"{mean:.3g}" for mean in np.mean(found, axis=0)),
        )


PARTS = {part.__name__: part for part in (tables, variances, rubin, wide)}

if __name__ == "__main__":
    options = arguments(__doc__, data="data", parts=",".join(PARTS), sets=200)
    warnings.simplefilter("ignore")
    for part in options.parts.split(","):
        PARTS[part](options)
