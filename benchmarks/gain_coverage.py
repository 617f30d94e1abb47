"""Coverage and width of the gain intervals, against the gain found from many fresh data sets."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from common import arguments, header, row, workers

import attenpca as ap

P, RANK = 12, 2
LAGS = np.abs(np.subtract.outer(np.arange(P), np.arange(P)))
COV = 0.7**LAGS * np.outer(*[np.linspace(1, 1.3, P)] * 2)
METHODS = {
    "attenuated": partial(ap.fit_projector, alpha=0.8),
    "pooled": partial(ap.fit_projector, alpha=0.8, layout=P, window=3),
}


@dataclass(frozen=True)
class Setting:
    rows: int
    n_fit: int
    test_rows: int | None
    repeats: int = 50


SETTINGS = (
    Setting(60, 20, 1000),
    Setting(60, 30, 1000),
    Setting(60, 50, 1000),
    Setting(60, 60, 1000),
    Setting(400, 20, 100),
    Setting(60, 30, None),
    Setting(60, 50, None),
    Setting(400, 20, None),
    Setting(60, 30, None, 400),
)


def population_losses(n_fit, seed):
    x = ap.simulate.sample(COV, n_fit, rng=np.random.default_rng([1, seed]))
    fits = [ap.fit_projector(x, RANK, alpha=0)] + [fit(x, RANK) for fit in METHODS.values()]
    return [np.vdot(np.eye(P) - f.projector, COV + np.outer(f.center, f.center)) for f in fits]


def trial(setting, seed):
    rng = np.random.default_rng([2, seed])
    x = ap.simulate.sample(COV, setting.rows, rng=rng)
    test = setting.test_rows and ap.simulate.sample(COV, setting.test_rows, rng=rng)
    result = ap.compare(
        x, RANK, test=test, n_fit=setting.n_fit, methods=METHODS, repeats=setting.repeats, rng=rng
    )
    return [(gain.estimate, gain.lower, gain.upper) for gain in map(result.gain, METHODS)]


if __name__ == "__main__":
    options = arguments(__doc__, sets=500)
    header("rows", "n_fit", "test rows", "repeats", *METHODS)
    with workers() as pool:
        for setting in SETTINGS:
            draws = pool.map(
                partial(population_losses, setting.n_fit), range(20_000), chunksize=500
            )
            losses = np.mean(list(draws), axis=0)
            truth = 100 * (1 - losses[1:] / losses[0])
            trials = pool.map(partial(trial, setting), range(options.sets), chunksize=10)
            estimate, lower, upper = np.array(list(trials)).transpose(2, 0, 1)
            covered = ((lower <= truth) & (truth <= upper)).mean(axis=0)
            width = (upper - lower).mean(axis=0) / (2 * 1.96 * estimate.std(axis=0))
            cells = [f"{100 * c:.1f} ({w:.2f})" for c, w in zip(covered, width, strict=True)]
            row(setting.rows, setting.n_fit, setting.test_rows or "none", setting.repeats, *cells)
