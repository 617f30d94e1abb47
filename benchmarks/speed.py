"""The speed and memory targets, each as a ratio to its peer in the same run."""

from functools import partial

import datasets
import loops
import numpy as np
import peers
from common import arguments, duration, header, peak_bytes, peer_seconds, row, seconds
from scipy import sparse
from sklearn.decomposition import PCA

import attenpca as ap

MECHANISMS = ("H1", "H2", "H3", "H4")


def race(job, ours, theirs, target, *more):
    row(job, duration(ours), duration(theirs), f"{theirs / ours:.3g}×", target, *more)


def spiked(n, p, rank=8):
    """Separated components over noise whose size differs by column."""
    signal = ap.simulate.spiked(
        n, p, rank, strength=np.linspace(10, 3, rank), noise=0, loadings="random"
    )
    rng = np.random.default_rng(1)
    return signal.x + rng.normal(size=(n, p)) * rng.uniform(0.7, 1.4, p)


def phoneme_rows(folder):
    return np.random.default_rng(0).permutation(datasets.phoneme(folder)[0])[:128]


def search(folder):
    header(
        "5 folds × 21 strengths, rank 8",
        "ours",
        "faster loop",
        "ratio",
        "target",
        "ratio to tuned ARPACK",
        "curve error",
    )
    rng = np.random.default_rng(0)
    for name, x, target in (
        ("128 × 64, image patches", datasets.patches(rng, 128), "3×"),
        ("128 × 64, spiked", spiked(128, 64), "3×"),
        ("128 × 64, random walks", rng.normal(size=(128, 64)).cumsum(axis=1), "3×"),
        ("128 × 64, lognormal scales", spiked(128, 64) * rng.lognormal(size=64), "3×"),
        ("128 × 256, phoneme", phoneme_rows(folder), "4×"),
        ("128 × 4096, spiked", spiked(128, 4096), "10×"),
        ("128 × 4096, faces", rng.permutation(datasets.faces(folder))[:128], "10×"),
    ):
        rivals = [partial(loops.arpack_loop, tuned=False)] + [loops.dense_loop] * (
            x.shape[1] < 1000
        )
        ours = partial(ap.fit_projector, x, 8, folds=np.arange(128) % 5)
        exact = rivals[-1](x, 8)
        error = np.abs(ours().path.loss - exact).max() / np.ptp(exact)
        fastest = min(peer_seconds(partial(rival, x, 8)) for rival in rivals)
        time, tuned = seconds(ours), peer_seconds(partial(loops.arpack_loop, x, 8))
        race(name, time, fastest, target, f"{tuned / time:.3g}×", f"{error:.2%}")


def plain(_):
    header("rank 8", "ours", "scikit-learn", "ratio", "target", "extra memory / input")
    for shape, alpha, target in (
        ((128, 256), 0, "4×"),
        ((200, 20_000), 0, "2.5×"),
        ((220, 18_000), 0, "2.5×"),
        ((200_000, 100), 0, "0.91×"),
        ((200_000, 100), "cv", "0.33×"),
    ):
        x = spiked(*shape)
        ours = partial(ap.fit_projector, x, 8, alpha=alpha)
        time = seconds(ours)
        theirs = peer_seconds(partial(PCA(8).fit_transform, x))
        race(
            f"{shape[0]:,} × {shape[1]:,}, α = {alpha}",
            time,
            theirs,
            target,
            f"{peak_bytes(ours) / x.nbytes:.2f}",
        )


def prime(_):
    if not peers.has_r_package("primePCA"):
        print("\nThe R package primePCA is not installed.")
        return
    header(
        "one step (ours: a whole fit over its steps)",
        "ours",
        "CRAN primePCA",
        "ratio",
        "target",
        "steps",
    )
    code = """
        start <- primePCA::inverse_prob_method(x, 2)
        time <- function(steps) system.time(primePCA::primePCA(x, 2, start, max_iter = steps))[[3]]
        time(1)
        (time(17) - time(2)) / 15
    """
    for mechanism in MECHANISMS:
        x = ap.simulate.missing(ap.simulate.spiked().x, mechanism)
        steps = ap.prime_pca(x, 2).n_iter
        race(
            mechanism,
            seconds(partial(ap.prime_pca, x, 2)) / steps,
            peers.in_r(code, x)[0],
            "200×",
            steps,
        )


def sparse_design(n, p=2000, rank=10, per_row=50):
    rng = np.random.default_rng(0)
    loadings = np.linalg.qr(rng.normal(size=(p, rank)))[0]
    # One cell in each of `per_row` strips of columns.
    columns = rng.integers(p // per_row, size=(n, per_row), dtype=np.int32)
    columns += np.arange(0, p, p // per_row, dtype=np.int32)
    values = rng.normal(size=columns.shape)
    for vector, strength in zip(loadings.T, np.linspace(30, 15, rank), strict=True):
        values += strength * rng.normal(size=(n, 1)) * vector[columns]
    starts = np.arange(0, values.size + 1, per_row, dtype=np.int32)
    return sparse.csr_matrix((values.ravel(), columns.ravel(), starts), shape=(n, p)), loadings


def bayes(_):
    header(
        "to within 2% of our loss",
        "bayes_pca",
        "cmfrec",
        "ratio",
        "target",
        "its penalty, iterations",
        "its loss over ours",
    )
    truth = ap.simulate.spiked()
    designs = {
        h: (peers.observed_coo(ap.simulate.missing(truth.x, h)), truth.loadings) for h in MECHANISMS
    }
    random = ap.simulate.spiked(loadings="random")
    designs["H1, random loadings"] = (
        peers.observed_coo(ap.simulate.missing(random.x)),
        random.loadings,
    )
    designs["100,000 × 2,000, 5 million cells, rank 10"] = sparse_design(100_000)
    for name, (x, loadings) in designs.items():
        rank, entries = loadings.shape[1], x.tocoo()
        ours, tried = ap.sin_theta(ap.bayes_pca(x, rank), loadings), {}
        for penalty in (0.3, 1, 3, 10):
            for iterations in (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20):
                model = peers.cmfrec_fit(entries, rank, penalty, iterations)
                tried[iterations, penalty] = ap.sin_theta(model.B_, loadings)
                if tried[iterations, penalty] <= 1.02 * ours:
                    break
        # Where it never reaches our loss, it need only come as near to its own best.
        goal = 1.02 * (ours if min(tried.values()) <= 1.02 * ours else min(tried.values()))
        iterations, penalty = min(setting for setting, loss in tried.items() if loss <= goal)
        theirs = seconds(partial(peers.cmfrec_fit, entries, rank, penalty, iterations))
        race(
            name,
            seconds(partial(ap.bayes_pca, x, rank), 3),
            theirs,
            "2×",
            f"{penalty}, {iterations}",
            f"{tried[iterations, penalty] / ours:.2f}",
        )


def growth(_):
    header("bayes_pca, rank 10", "time", "sweeps", "extra memory")
    for n in (100_000, 1_000_000):
        ours = partial(ap.bayes_pca, sparse_design(n)[0], 10)
        row(
            f"{n:,} × 2,000, {n // 20_000} million cells",
            duration(seconds(ours)),
            ours().n_iter,
            f"{peak_bytes(ours) / 1e6:,.0f} MB",
        )


def others(folder):
    header("job", "ours", "peer", "ratio", "target", "the peer")
    x = phoneme_rows(folder)
    cov = np.cov(datasets.phoneme(folder)[0].T)
    eigh = 150 * peer_seconds(partial(np.linalg.eigh, cov))
    race(
        "risk curve, p = 256, rank 8",
        seconds(partial(ap.theoretical_risk, cov, 8, 10_000)),
        eigh,
        "1×",
        "150 `eigh` calls",
    )

    blended = seconds(partial(ap.fit_projector, x, 8, layout=256))
    pooled = seconds(partial(ap.fit_projector, x, 8, layout=256, alpha=[0.25, 0.7, 1]))
    race("blended search, 128 × 256", blended, pooled, "1×", "the search that only pools")
    images = datasets.patches(np.random.default_rng(0), 100, 128)
    large = partial(ap.fit_projector, images, 8, layout=(128, 128))
    row(
        "blended search, 100 × (128 × 128)",
        duration(seconds(large)),
        "",
        "",
        "1 GB",
        f"{peak_bytes(large) / 1e6:.0f} MB",
    )

    code = (
        "system.time(boot::boot(x, function(x, i) c(prcomp(x[i, ], rank. = 3)$rotation), 999))[[3]]"
    )
    theirs = min(peers.in_r(code, x, OPENBLAS_NUM_THREADS=count)[0] for count in "12")
    for alpha in (0, 0.5):
        ours = seconds(partial(ap.bootstrap, ap.fit_projector(x, 3, alpha=alpha), x))
        race(
            f"999 replicates, 128 × 256, rank 3, α = {alpha}",
            ours,
            theirs,
            "6×",
            "R's `boot` and `prcomp`",
        )
    draws = np.random.default_rng(0).integers(128, size=(999, 128))
    loop = seconds(lambda: [ap.fit_projector(x[rows], 3, groups=rows) for rows in draws])
    race(
        "the same, α searched again",
        seconds(partial(ap.bootstrap, ap.fit_projector(x, 3), x)),
        loop,
        "2×",
        "a loop of `fit_projector`",
    )


def resampling(_):
    header("999 replicates", "ours", "R's `boot` and `prcomp`", "ratio", "target")
    for name, estimator, shape, rank, scale, hidden, target in (
        ("450 × 25, scaled", ap.fit_projector, (450, 25), 3, True, 0, "6×"),
        ("500 × 25, 10% gaps, bayes_pca", ap.bayes_pca, (500, 25), 5, False, 0.1, "0.125×"),
        ("500 × 25, 10% gaps, fit_projector", ap.fit_projector, (500, 25), 5, False, 0.1, "0.083×"),
    ):
        x = spiked(*shape, rank)
        statistic = (
            f"function(x, i) c(prcomp(x[i, ], rank. = {rank}, scale. = {int(scale)} > 0)$rotation)"
        )
        theirs = peers.in_r(
            f"system.time(boot::boot(x, {statistic}, 999))[[3]]", x, OPENBLAS_NUM_THREADS="1"
        )[0]
        x = ap.simulate.missing(x, observed=1 - hidden)
        race(
            name, seconds(partial(ap.bootstrap, estimator(x, rank, scale=scale), x)), theirs, target
        )


PARTS = {part.__name__: part for part in (search, plain, prime, bayes, growth, others, resampling)}

if __name__ == "__main__":
    options = arguments(__doc__, data="data", parts=",".join(PARTS))
    for part in options.parts.split(","):
        PARTS[part](options.data)
