"""Large tables, sparse zeros, and data beyond memory, each beside its peer in the same run."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from common import arguments, duration, header, peak_bytes, peer_seconds, row, seconds
from scipy import sparse

import attenpca as ap


def table(n, p, seed=0, components=10, power=0.5):
    """Components of falling strength, over noise whose size differs by column."""
    rng, shared = np.random.default_rng(seed), np.random.default_rng(p)
    x = rng.standard_normal((n, p))
    x *= shared.uniform(0.7, 1.4, p)
    weights = (
        shared.normal(size=(components, p)) * 0.6 / np.arange(1, components + 1)[:, None] ** power
    )
    x += rng.standard_normal((n, components)) @ weights + 3
    return x


def square(options):
    from sklearn.decomposition import PCA

    header(
        "rank 10",
        "spectrum",
        "plain PCA",
        "sin Θ",
        "scikit-learn's default over ours",
        "its sin Θ",
        "search",
        "in ARPACK fits",
    )
    for n, p in (
        (1000, 1000),
        (3000, 3000),
        (1000, 20_000),
        (20_000, 1000),
        (5000, 5000),
        (10_000, 10_000),
        (20_000, 20_000),
    ):
        for name, components in (("10 spikes", 10), ("200, as 1/j", 200)):
            if n * p > options.cells:
                continue
            x = table(n, p, components=components)
            ours, exact, default = (
                partial(ap.fit_projector, x, 10, alpha=0),
                PCA(10, svd_solver="arpack"),
                PCA(10),
            )
            plain, search = seconds(ours), seconds(partial(ap.fit_projector, x, 10))
            theirs, arpack = (
                peer_seconds(partial(peer.fit_transform, x)) for peer in (default, exact)
            )
            errors = [
                f"{ap.sin_theta(basis, exact.components_.T):.0e}"
                for basis in (ours(), default.components_.T)
            ]
            row(
                f"{n:,} × {p:,}",
                name,
                duration(plain),
                errors[0],
                f"{theirs / plain:.2f}×",
                errors[1],
                duration(search),
                f"{search / arpack:.1f}",
            )


def counts(n, p, each, topics):
    """Word counts of documents, with Zipf's frequencies in each topic."""
    rng = np.random.default_rng(0)
    ranks = np.minimum(rng.zipf(1.2, (n, each)), 10**6) % p
    shifts = rng.integers(p, size=topics)[np.minimum(rng.geometric(0.2, (n, 1)), topics) - 1]
    columns = (ranks + shifts * (rng.random((n, each)) < 0.5)) % p
    return sparse.csr_array(
        (np.ones(n * each), (np.arange(n).repeat(each), columns.ravel())), shape=(n, p)
    )


def zeros(_):
    from sklearn.decomposition import PCA

    header("rank 10", "stored", "plain PCA", "scikit-learn's over ours", "search", "memory / input")
    for name, x in {
        "counts": counts(20_000, 5000, 60, 20),
        "more counts": counts(200_000, 50_000, 60, 20),
        "wide counts": counts(2000, 100_000, 500, 20),
        "noise": sparse.random_array((30_000, 3000), density=0.01, format="csr", rng=0),
    }.items():
        ours = partial(ap.fit_projector, x, 10, absent="zero", alpha=0)
        plain, search = seconds(ours), seconds(partial(ours, alpha="cv"))
        theirs, size = (
            peer_seconds(partial(PCA(10).fit_transform, x)),
            x.data.nbytes + x.indices.nbytes,
        )
        row(
            "{}, {:,} × {:,}".format(name, *x.shape),
            f"{x.nnz:,}",
            duration(plain),
            f"{theirs / plain:.2f}×",
            duration(search),
            f"{peak_bytes(ours) / size:.1f}",
        )


def rank(_):
    header("choose_rank, complete", "components", "chosen", "time", "in thin SVDs")
    for n, p, components in (
        (150, 400, 5),
        (189, 500, 30),
        (2000, 200, 10),
        (50_000, 40, 4),
        (1500, 1500, 20),
    ):
        x = table(n, p, components=components, power=0.2)
        ours, svd = (
            seconds(partial(ap.choose_rank, x)),
            peer_seconds(partial(np.linalg.svd, x, full_matrices=False)),
        )
        row(
            f"{n:,} × {p:,}",
            components,
            ap.choose_rank(x).rank,
            duration(ours),
            f"{ours / svd:.1f}",
        )


def narrow(_):
    header("300,000 × 100 as float32, 120 MB", "gaps", "time", "over float64's", "extra memory")
    for hidden in (0, 0.01):
        x = ap.simulate.missing(table(300_000, 100), observed=1 - hidden)
        for estimator in (ap.bayes_pca, ap.fit_projector):
            ours = partial(estimator, x.astype(np.float32), 5)
            taken, wide = seconds(ours, 0.2), seconds(partial(estimator, x, 5), 0.2)
            row(
                estimator.__name__,
                f"{hidden:.0%}",
                duration(taken),
                f"{taken / wide:.1f}",
                f"{peak_bytes(ours) / 1e6:.0f} MB",
            )


def incremental(frame):
    # Imported where it is used, so that it does not count in the other jobs' memory.
    from sklearn.decomposition import IncrementalPCA

    model = IncrementalPCA(5)
    for part in frame.to_delayed():
        for batch in np.array_split(part.compute().to_numpy(), 10):
            model.partial_fit(batch)


JOBS = {
    "IncrementalPCA": incremental,
    "reading alone": lambda frame: dask.compute(*map(dask.delayed(len), frame.to_delayed())),
    "fit_projector, α = 0": partial(ap.fit_projector, rank=5, alpha=0),
    "fit_projector": partial(ap.fit_projector, rank=5),
    "bayes_pca": partial(ap.bayes_pca, rank=5),
}


def on_files(job, files):
    start = time.perf_counter()
    JOBS[job](dd.read_parquet(files))
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def parquet(options):
    header(
        "Parquet, 200 columns, rank 5",
        "size",
        "time",
        "IncrementalPCA's over this",
        "peak of the process",
    )
    with tempfile.TemporaryDirectory() as folder:
        files = [
            Path(folder, f"{index:04}.parquet") for index in range(round(options.gigabytes / 0.08))
        ]
        for index, file in enumerate(files):
            pd.DataFrame(table(50_000, 200, index)).rename(columns=str).to_parquet(
                file, use_dictionary=False
            )
        for chosen in (files[: len(files) // 4], files):
            times = []
            for job in JOBS:
                # A process of its own. A spawned one would report its parent's peak, if higher.
                with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
                    taken, peak = pool.submit(on_files, job, chosen).result()
                times.append(taken)
                row(
                    job,
                    f"{0.08 * len(chosen):.3g} GB",
                    duration(taken),
                    f"{times[0] / taken:.1f}×",
                    f"{peak:.2f} GB",
                )


PARTS = {part.__name__: part for part in (square, zeros, rank, narrow, parquet)}

if __name__ == "__main__":
    options = arguments(__doc__, parts=",".join(PARTS), cells=4 * 10**8, gigabytes=8.0)
    for part in options.parts.split(","):
        PARTS[part](options)
