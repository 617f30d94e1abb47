"""The real-data study: the paper's seven methods, neighbour pooling and Toeplitz averaging."""

import pickle
from functools import partial
from math import inf
from pathlib import Path

import datasets
import numpy as np
from common import arguments, header, row, workers

import attenpca as ap

PAPER = ("direct", "mask", "correlation", "hetero", "masked_coordinate", "masked_block")
CELLS = [(n_fit, rank) for n_fit in (64, 128) for rank in (4, 8)]


def study(data, layout, names, repeats, pool):
    methods = {name: name for name in names}
    methods["toeplitz"] = partial(ap.fit_projector, alpha=1, layout=layout, window=inf)
    train, test = data
    options = {"test": test, "methods": methods, "layout": layout, "repeats": repeats}
    return [ap.compare(train, rank, n_fit=n, executor=pool, rng=n, **options) for n, rank in CELLS]


def shuffled(data, rng):
    order = rng.permutation(data[0].shape[1])
    return data[0][:, order], data[1][:, order]


def show(results):
    methods = next(iter(results.values()))[0].methods[1:]
    header("data", "N", "rank", *methods, "direct α > ½")
    for name, comparisons in results.items():
        for result in comparisons:
            gains = map(result.gain, methods)
            cells = [f"{g.estimate:.2f} [{g.lower:.2f}, {g.upper:.2f}]" for g in gains]
            above = np.mean(result.alpha[result.methods.index("direct")] > 0.5)
            row(name, result.n_fit, result.rank, *cells, f"{above:.0%}")


def run(folder, repeats):
    rng = np.random.default_rng(2027)
    ordered = {
        "patches": (datasets.patch_split(rng), (8, 8)),
        "phoneme": (datasets.phoneme(folder), (256,)),
        "acceleration": (datasets.acceleration(folder), (128,)),
    }
    controls = {
        f"{name}, shuffled": (shuffled(d, rng), shape) for name, (d, shape) in ordered.items()
    }
    controls["digits"] = (datasets.digits(), (8, 8))
    with workers() as pool:
        return [
            {name: study(*given, names, repeats, pool) for name, given in sets.items()}
            for sets, names in ((ordered, (*PAPER, "pooled")), (controls, ("direct", "pooled")))
        ]


if __name__ == "__main__":
    options = arguments(__doc__, data="data", repeats=100, figure="docs/figures/study.png", save="")
    main, controls = run(options.data, options.repeats)
    if options.save:
        Path(options.save).write_bytes(pickle.dumps(main))
    show(main)
    show(controls)
    ap.plots.gains(main).figure.savefig(options.figure, dpi=110, bbox_inches="tight")
