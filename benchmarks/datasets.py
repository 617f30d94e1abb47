"""Real data for the benchmarks. docs/accuracy.md says where each data file is from."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import peers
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


def spectra(rng, n, p=200):
    """Broad peaks whose variances fall tenfold from one to the next, on a random baseline."""
    grid = np.linspace(0, 1, p)
    peaks = np.exp(
        -0.5 * ((grid - rng.uniform(0.1, 0.9, (4, 1))) / rng.uniform(0.03, 0.1, (4, 1))) ** 2
    )
    heights = rng.lognormal(0, 0.6, (n, 4)) * 10 ** (-np.arange(4) / 2)
    return (
        heights @ peaks
        + rng.normal(0, 0.02, (n, 2)) @ [grid**0, grid]
        + rng.normal(0, 2e-4, (n, p))
    )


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
    # R's NA is a signalling NaN, at which NumPy would warn.
    return np.where(numbers == numbers, numbers, np.nan)[2:].reshape(numbers[:2].astype(int))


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


# Complete numeric tables that ship in R packages.
R_TABLES = {
    "mtcars": "mtcars",
    "state.x77": "state.x77",
    "airquality": "na.omit(airquality[1:4])",
    "swiss": "swiss",
    "penguins": "na.omit(palmerpenguins::penguins[3:6])",
    "Vehicle": 'get(data(Vehicle, package = "mlbench"))[1:18]',
    "Glass": 'get(data(Glass, package = "mlbench"))[1:9]',
    "letters": 'get(data(LetterRecognition, package = "mlbench"))[1:2000, -1]',
    "mite": 'sqrt(get(data(mite, package = "vegan")))',
}
WIDE_R_TABLES = {
    "BCI": 'sqrt(get(data(BCI, package = "vegan")))[1:20, ]',
    "gasoline": 'unclass(get(data(gasoline, package = "pls"))$NIR)[1:40, ]',
}


def r_table(expression):
    code = f"x <- as.matrix({expression}); c(dim(x), t(x))"
    numbers = peers.in_r(code, np.zeros((1, 1)))
    return numbers[2:].reshape(numbers[:2].astype(int))


def varying(x, least=5):
    """The columns in which enough rows differ from the median to outlast hiding."""
    return x[:, (x != np.median(x, axis=0)).sum(axis=0) >= least].astype(float)


def complete_part(x, share=0.98):
    """The complete rows of the well-observed columns."""
    x = x[:, (x == x).mean(axis=0) > share]
    return x[(x == x).all(axis=1)]


def tables(folder):
    """Complete tables with more rows than columns, by name."""
    from sklearn import datasets

    found = {
        "wine": datasets.load_wine().data,
        "breast cancer": datasets.load_breast_cancer().data,
        "diabetes": datasets.load_diabetes(scaled=False).data,
        "digits": datasets.load_digits().data[:900],
        **{name: r_table(expression) for name, expression in R_TABLES.items()},
        "metabolite": np.load(Path(folder) / "metabolite.npz")["x_complete"],
        "msq": complete_part(np.load(Path(folder) / "msq.npz")["x"])[:600, :40],
    }
    return {name: varying(x) for name, x in found.items()}


def wide_tables(folder):
    """Complete tables with about ten columns a row, or more."""
    rng = np.random.default_rng(0)
    votes = np.load(Path(folder) / "senate109.npz")["x"]
    votes = votes[np.sort(np.argsort(np.isnan(votes).sum(axis=1), kind="stable")[:30])]
    found = {
        "faces": rng.permutation(faces(folder))[:60, ::4],
        "phoneme": rng.permutation(phoneme(folder)[0])[:25],
        "senate109": complete_part(votes),
        "metabolite, transposed": np.load(Path(folder) / "metabolite.npz")["x_complete"].T[::4],
        **{name: r_table(expression) for name, expression in WIDE_R_TABLES.items()},
    }
    return {name: varying(x, 4) for name, x in found.items()}


def simulated(rows=200_000):
    """Large populations that no model of low rank fits."""
    rng, lags = np.random.default_rng(0), np.abs(np.subtract.outer(range(12), range(12)))
    shared = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 9))
    return {
        "AR(0.8)": rng.multivariate_normal(np.zeros(12), 0.8**lags, rows),
        "mixed units": shared * [100, 30, 10, 10, 3, 1, 1, 1, 1],
    }


PATTERNS = ("at random", "by form", "drop-out", "by another column")


def hide(x, share, rng, pattern="at random"):
    """A copy that lacks about this share of its cells."""
    n, p = x.shape
    if pattern == "by form":
        forms = round(1 / share)
        hidden = np.arange(p) * forms // p == rng.integers(forms, size=(n, 1))
    elif pattern == "drop-out":
        leaves = rng.random((n, 1)) < 2 * share
        hidden = leaves & (np.arange(p) >= rng.integers(1, p, size=(n, 1)))
    elif pattern == "by another column":
        chance = 2 * share * np.argsort(np.argsort(x[:, :1], axis=0), axis=0) / n
        hidden = (rng.random(x.shape) < chance * p / (p - 1)) & (np.arange(p) > 0)
    else:
        hidden = rng.random(x.shape) < share
    hidden[hidden.all(axis=1), 0] = False
    return np.where(hidden, np.nan, x)
