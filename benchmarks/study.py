"""The real-data study: the paper's methods; and the blend, beside smoothing and pooling."""

from dataclasses import replace
from functools import partial

import datasets
import matplotlib.pyplot as plt
import numpy as np
from common import arguments, header, row, workers
from scipy.ndimage import gaussian_filter

import attenpca as ap

PAPER = ("direct", "mask", "correlation", "hetero", "masked_coordinate", "masked_block")
CELLS = [(n_fit, rank) for n_fit in (64, 128) for rank in (4, 8)]
WIDTHS = (0, 0.5, 1, 2, 3.5, 6)
GAIN = "{0.estimate:.2f} [{0.lower:.2f}, {0.upper:.2f}]"
RIVALS = ("smoothing", "pooled", "blend")


def smoothed_basis(x, rank, layout, width):
    rows = gaussian_filter((x - x.mean(axis=0)).reshape(-1, *layout), [0] + [width] * len(layout))
    return np.linalg.svd(rows.reshape(x.shape), full_matrices=False)[2][:rank].T


def smoothing(layout, x, rank):
    """Functional PCA, with the width that five folds pick."""
    folds, kept = np.arange(len(x)) % 5, np.zeros(len(WIDTHS))
    for fold in range(5):
        train, held = x[folds != fold], x[folds == fold] - x[folds != fold].mean(axis=0)
        kept += [((held @ smoothed_basis(train, rank, layout, h)) ** 2).sum() for h in WIDTHS]
    return with_basis(smoothed_basis(x, rank, layout, WIDTHS[kept.argmax()]), x, rank)


def with_basis(basis, x, rank):
    return replace(ap.fit_projector(x, rank, alpha=0), loadings=basis)


def scored(data, layout, names, n_fit, rank, repeats, pool):
    """Each method's gain, and the share of PCA's excess over the best subspace that it removes."""
    train, test = data
    best = ap.fit_projector(train if test is None else test, rank, alpha=0).loadings
    methods = {name: partial(smoothing, layout) if name == "smoothing" else name for name in names}
    methods["best"] = partial(with_basis, best)
    options = {"test": test, "layout": layout, "repeats": repeats, "executor": pool, "rng": n_fit}
    result = ap.compare(train, rank, n_fit=n_fit, methods=methods, **options)
    gains = [result.gain(name) for name in names]
    return gains, [100 * gain.estimate / result.gain("best").estimate for gain in gains]


def table(title, cases, names, repeats):
    header(title, "N", "rank", *names)
    found = {}
    with workers() as pool:
        for name, data, layout, cells in cases:
            for cell in cells:
                count = max(repeats // 5, 2) if data[0].shape[1] > 1000 else repeats
                gains, shares = scored(data, layout, names, *cell, count, pool)
                found.setdefault(name, []).append(shares)
                texts = map((GAIN + ", {1:.0f}%").format, gains, shares)
                row(name, *cell, *texts)
    means = {name: np.mean(shares, axis=0) for name, shares in found.items()}
    row("mean share", "", "", *(f"{share:.1f}%" for share in np.mean(list(means.values()), axis=0)))
    return means


def kinds(folder):
    return [
        ("patches", datasets.patch_split(np.random.default_rng(2027)), (8, 8)),
        ("phoneme", datasets.phoneme(folder), (256,)),
        ("acceleration", datasets.acceleration(folder), (128,)),
    ]


def paper(options):
    header("the paper's methods", "N", "rank", *PAPER)
    with workers() as pool:
        for name, data, layout in kinds(options.data):
            for cell in CELLS:
                row(
                    name,
                    *cell,
                    *map(GAIN.format, scored(data, layout, PAPER, *cell, options.repeats, pool)[0]),
                )


def ordered(options):
    faces = (
        datasets.faces(options.data).reshape(-1, 32, 2, 32, 2).mean(axis=(2, 4)).reshape(400, -1)
    )
    cases = [(*kind, CELLS) for kind in kinds(options.data)]
    cases.append(("faces", (faces, None), (32, 32), CELLS[:2]))
    shares = table("ordered columns", cases, RIVALS, options.repeats)
    figure, ax = plt.subplots(figsize=(6.4, 2.6), layout="constrained")
    for index, name in enumerate(RIVALS):
        places, heights = (
            np.arange(len(shares)) + 0.27 * (index - 1),
            [each[index] for each in shares.values()],
        )
        ax.bar_label(
            ax.bar(places, heights, 0.27, label=name, color=("0.75", "0.5", "C0")[index]),
            fmt="%.0f",
        )
    ax.set_xticks(range(len(shares)), shares)
    ax.set(ylabel="PCA's excess loss removed (%)", ylim=(0, 100))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.savefig(options.figure, dpi=110)


def unordered(options):
    tables = {
        name: x
        for name, x in datasets.tables(options.data).items()
        if len(x) >= 150 and x.shape[1] > 5
    }
    tables["mite"] = datasets.r_table(datasets.R_TABLES["mite"])
    tables |= {
        f"{name}, standardised": tables[name] / tables[name].std(axis=0)
        for name in ("wine", "breast cancer", "diabetes", "Vehicle", "Glass")
    }
    cases = [
        (name, (x, None), None, [(25, 2), (min(60, len(x) // 2), 3)]) for name, x in tables.items()
    ]
    table("no order", cases, ("direct", "blend"), options.repeats)


def controls(options):
    rng, cases = np.random.default_rng(2028), []
    for name, data, layout in kinds(options.data):
        order = rng.permutation(data[0].shape[1])
        cases.append((f"{name}, shuffled", [part[:, order] for part in data], layout, CELLS[:2]))
    cases.append(("digits", datasets.digits(), (8, 8), CELLS[:2]))
    cases += [
        ("smooth spectra", np.split(datasets.spectra(rng, 6000), 2), (200,), [(20, 3), (30, 4)])
        for _ in range(2)
    ]
    table("with a layout", cases, RIVALS, options.repeats)
    table(
        "without one",
        [(name, data, None, cells) for name, data, _, cells in cases],
        ("direct", "blend"),
        options.repeats,
    )


PARTS = {part.__name__: part for part in (ordered, unordered, controls, paper)}

if __name__ == "__main__":
    options = arguments(
        __doc__, data="data", parts=",".join(PARTS), repeats=100, figure="docs/figures/study.png"
    )
    for part in options.parts.split(","):
        PARTS[part](options)
