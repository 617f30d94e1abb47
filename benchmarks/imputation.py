"""Held-out cell error on real data. Peers get the penalty that is best on those very cells."""

from pathlib import Path

import datasets
import numpy as np
import peers
from common import arguments, header, row

import attenpca as ap


def hide_cells(x, rng):
    hidden = ~np.isnan(x) & (rng.random(x.shape) < 0.1)
    # Every column keeps a cell.
    hidden[np.isnan(x).argmin(axis=0), np.arange(x.shape[1])] = False
    return x, hidden


def hide_squares(faces, rng):
    hidden = np.zeros((len(faces), 64, 64), dtype=bool)
    for image, (top, left) in zip(hidden, rng.integers(41, size=(len(faces), 2)), strict=True):
        image[top : top + 24, left : left + 24] = True
    return faces, hidden.reshape(faces.shape)


def cases(folder, rng):
    stored = {
        name: np.load(Path(folder) / f"{name}.npz") for name in ("msq", "senate109", "metabolite")
    }
    yield "msq", 10, *hide_cells(stored["msq"]["x"].astype(float), rng)
    yield "senate109", 3, *hide_cells(stored["senate109"]["x"].astype(float), rng)
    metabolite = stored["metabolite"]
    yield "metabolite", 5, metabolite["x_complete"].astype(float), np.isnan(metabolite["x"])
    yield "MovieLens", 10, *hide_cells(datasets.ratings(folder, "MovieLense"), rng)
    yield "Jester", 10, *hide_cells(datasets.ratings(folder, "Jester5k"), rng)
    yield "faces", 20, *hide_squares(datasets.faces(folder), rng)


def errors(rank, truth, hidden):
    x = np.where(hidden, np.nan, truth)
    means, spread = np.nanmean(x, axis=0), np.nanstd(x)

    def rmse(filled):
        return np.sqrt(np.mean((np.broadcast_to(filled, x.shape) - truth)[hidden] ** 2))

    yield rmse(means)
    yield rmse(ap.impute(ap.bayes_pca(x, rank), x))
    yield min(rmse(means + u @ v.T) for u, v in peers.soft_impute(x, rank))
    entries = peers.observed_coo(x / spread)
    models = (
        peers.cmfrec_fit(entries, k, penalty, 15, user_bias=True)
        for k in (rank, 30)
        for penalty in (0.3, 1, 2, 4, 7, 10, 14, 20, 30, 45, 60, 90)
    )
    yield min(
        rmse(spread * (m.glob_mean_ + m.item_bias_ + m.user_bias_[:, None] + m.A_ @ m.B_.T))
        for m in models
    )


if __name__ == "__main__":
    options = arguments(__doc__, data="data")
    header("data", "peers' rank", "column means", "ours", "softImpute", "cmfrec")
    for name, rank, truth, hidden in cases(options.data, np.random.default_rng(0)):
        row(name, rank, *(f"{error:.4g}" for error in errors(rank, truth, hidden)))
