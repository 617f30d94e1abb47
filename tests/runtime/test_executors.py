import os
import pickle
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from threading import Barrier, Thread, get_ident, local

import numpy as np
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import attenpca as ap
from attenpca.runtime import threads

X = ap.simulate.spiked(60, 10, 2, strength=(6, 3)).x


def results(executor):
    boot = ap.bootstrap(ap.fit_projector(X, 2), X, n_resamples=150, executor=executor)
    comparison = ap.compare(X, 2, repeats=40, executor=executor)
    risk = ap.simulate.risk(np.cov(X.T), 2, 50, repeats=150, executor=executor)
    return [
        boot.replicates.loadings,
        boot.alpha,
        comparison.loss,
        comparison.row_loss,
        risk.excess_risk,
    ]


def assert_identical(found):
    for first, second in zip(found, results(None), strict=True):
        np.testing.assert_array_equal(first, second)


def test_a_process_pool_changes_nothing():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert_identical(results(pool))


def test_threads_change_nothing_and_blas_is_restored():
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        assert_identical(results(pool))
    assert threadpool_info() == before


@pytest.mark.parametrize(
    ("estimator", "n", "p", "observed"),
    [
        (ap.fit_projector, 60_000, 20, 1),
        (ap.fit_projector, 30, 9000, 1),
        (ap.bayes_pca, 20_000, 100, 0.1),
    ],
)
def test_blocks_on_threads_change_no_digit(estimator, n, p, observed):
    x = ap.simulate.missing(ap.simulate.spiked(n, p).x, observed=observed)
    with threadpool_limits(1):
        alone = estimator(x, 2)
    with threadpool_limits(2):
        np.testing.assert_array_equal(estimator(x, 2).scores, alone.scores)
        assert {pool["num_threads"] for pool in threadpool_info()} == {2}


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_progress_only_on_a_terminal(monkeypatch, capsys, terminal):
    monkeypatch.setattr("attenpca.runtime.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    assert ap.compare(X, 2, repeats=5).loss.shape == (3, 5)
    assert ("compare" in capsys.readouterr().err) == terminal


def test_work_goes_in_a_bounded_number_of_batches():
    class Counting(ThreadPoolExecutor):
        submitted = 0

        def submit(self, *arguments):
            self.submitted += 1
            return super().submit(*arguments)

    with Counting(1) as pool:
        ap.bootstrap(ap.fit_projector(X, 1, alpha=0), X, n_resamples=10_000, executor=pool)
    assert pool.submitted == 32


@pytest.mark.filterwarnings("ignore")
def test_dask_changes_nothing_and_survives_a_killed_worker():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        assert_identical(results(client.get_executor()))
        (address, victim), killed = next(iter(client.run(os.getpid).items())), []

        def kill_while_busy():
            for _ in range(3000):
                if client.processing().get(address):
                    os.kill(victim, 9)
                    killed.append(victim)
                    return
                time.sleep(0.01)

        killer, fit = Thread(target=kill_while_busy), ap.fit_projector(X, 2)
        killer.start()
        survived = ap.bootstrap(fit, X, n_resamples=4000, executor=client.get_executor())
        killer.join()
    assert killed
    np.testing.assert_array_equal(survived.angles, ap.bootstrap(fit, X, n_resamples=4000).angles)


class PerThreadLibrary:
    """As MKL under threadpoolctl: each thread has a limit of its own."""

    internal_api, limits = "mkl", local()

    def get_num_threads(self):
        return getattr(self.limits, "count", 2)

    def set_num_threads(self, count):
        self.limits.count = count


def test_limits_that_belong_to_a_thread_are_held_and_restored(monkeypatch):
    library, overlap = PerThreadLibrary(), Barrier(2)
    assert threads._is_per_thread(library)
    monkeypatch.setattr(threads, "_libraries", lambda: ([], [library]))

    def call(_):
        with threads.one_blas_thread():
            overlap.wait(10)
            inside = library.get_num_threads()
            overlap.wait(10)
        return inside, library.get_num_threads()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(call, range(2))) == [(1, 2), (1, 2)]
    with threads.one_blas_thread():
        seen = set(threads.map_blocks(lambda _: (library.get_num_threads(), get_ident()), range(8)))
    assert {count for count, _ in seen} == {1} and get_ident() not in {ident for _, ident in seen}


def test_a_second_run_is_no_copy_of_the_first_to_an_executor():
    """Dask shares futures between equal calls, cancelled ones included."""
    calls = []

    class Recording(ThreadPoolExecutor):
        def submit(self, *arguments):
            calls.append(pickle.dumps(arguments))
            return super().submit(*arguments)

    with Recording(1) as pool:
        for _ in range(2):
            ap.simulate.risk(np.cov(X.T), 1, 20, repeats=2, executor=pool)
    assert len(set(calls)) == len(calls) == 2
