"""Real data for the benchmarks. docs/accuracy.md says where each data file is from."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal


def patches(rng, count, side=8, names=("camera", "astronaut", "coffee", "grass", "moon")):
    """Grey patches of photographs that ship inside scikit-image."""
    from skimage import color, data, util

    cuts = []
    for name in names:
        image = getattr(data, name)()
        image = color.rgb2gray(image) if image.ndim == 3 else util.img_as_float(image)
        windows = np.lib.stride_tricks.sliding_window_view(image, (side, side))
        corners = [rng.integers(size, size=-(-count // len(names))) for size in windows.shape[:2]]
        cuts.append(windows[tuple(corners)].reshape(-1, side * side))
    return rng.permutation(np.vstack(cuts))[:count]


def patch_split(rng):
    held_out = ("chelsea", "rocket", "brick", "coins", "gravel")
    return patches(rng, 10_000), patches(rng, 3000, names=held_out)


def phoneme(folder):
    file = np.load(Path(folder) / "phoneme.npz")
    return file["train"].astype(float), file["test"].astype(float)


def acceleration(folder):
    """128-sample windows of the x axis within one activity, less gravity, split by subject."""
    folder = Path(folder) / "hapt"
    test_subjects = set(np.loadtxt(folder / "subject_test.txt", dtype=int))
    labels = np.loadtxt(folder / "labels.txt", dtype=int)
    gravity = signal.butter(3, 0.3, fs=50, output="sos")
    windows = {False: [], True: []}
    for run, subject in np.unique(labels[:, :2], axis=0):
        raw = np.loadtxt(folder / f"acc_exp{run:02d}_user{subject:02d}.txt", usecols=0)
        body = raw - signal.sosfiltfilt(gravity, raw)
        for start, stop in labels[(labels[:, 0] == run) & (labels[:, 2] <= 6), 3:]:
            cuts = [body[first : first + 128] for first in range(start - 1, stop - 127, 128)]
            windows[subject in test_subjects] += cuts
    return np.array(windows[False]), np.array(windows[True])


def digits():
    from sklearn.datasets import load_digits

    x = load_digits().data
    return x[:1200], x[1200:]


def _from_rda(file, expression):
    code = f"""
        arguments <- commandArgs(TRUE)
        object <- get(load(arguments[1])[1])
        x <- {expression}
        writeBin(as.double(c(dim(x), t(x))), arguments[2])
    """
    with tempfile.NamedTemporaryFile() as out:
        subprocess.run(["Rscript", "-e", code, str(file), out.name], check=True)
        numbers = np.fromfile(out.name)
    return numbers[2:].reshape(numbers[:2].astype(int))


def ratings(folder, name):
    """A recommenderlab rating matrix, read without that package."""
    expression = """local({
        stored <- attr(object, "data")
        cells <- cbind(stored@i + 1, rep(seq_len(stored@Dim[2]), diff(stored@p)))
        replace(array(NA_real_, stored@Dim), cells, stored@x)
    })"""
    return _from_rda(Path(folder) / f"{name}.rda", expression)


def faces(folder):
    return _from_rda(Path(folder) / "faces.rda", "t(as.matrix(object))")
