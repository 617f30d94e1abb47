import numpy as np
import oracles
import pytest

import attenpca as ap


@pytest.mark.parametrize("hidden", [0, 0.5])
@pytest.mark.parametrize("rank", [0, 1, 4])
def test_choose_rank(rng, hidden, rank):
    x = oracles.hide(rng, oracles.spiked(rng, 200, 30, np.linspace(8, 5, rank)), hidden)
    choice = ap.choose_rank(x)
    assert choice.rank == rank
    assert choice.loss[0] == pytest.approx(np.nanvar(x, axis=0).mean(), rel=0.05)
    assert ap.choose_rank(x, max_rank=6).ranks.tolist() == list(range(7))


def test_choose_rank_warns_at_its_limit(rng):
    with pytest.warns(ap.AttenpcaWarning, match="Raise max_rank"):
        ap.choose_rank(oracles.spiked(rng, 100, 20, [9, 8, 7]), max_rank=2)


def clear_rank_two(seed):
    return oracles.spiked(np.random.default_rng(seed), 100, 8, [6, 4])


@pytest.mark.parametrize("hidden", [0, 0.2])
def test_an_outlier_or_skew_does_not_throw_the_choice(hidden):
    for seed in range(8):
        x = oracles.hide(np.random.default_rng(seed), clear_rank_two(seed), hidden)
        spoiled = x.copy()
        spoiled[3, 1] = 30
        assert {ap.choose_rank(rows).rank for rows in (spoiled, np.exp(x))} <= {2, 3}


def test_clusters_are_not_bent_into_more_components(rng):
    scores = rng.normal(size=(300, 2)) + 15 * (rng.random((300, 2)) < 0.08)
    assert (
        ap.choose_rank(scores @ rng.normal(size=(2, 20)) + 0.1 * rng.normal(size=(300, 20))).rank
        == 2
    )


def test_neither_seeds_nor_units_move_the_choice(rng):
    from sklearn.datasets import load_wine

    wine = load_wine().data
    assert np.ptp([ap.choose_rank(wine, rng=seed).rank for seed in range(8)]) <= 1
    x = oracles.spiked(rng, 200, 12, [8, 6, 5]) * 10 ** rng.uniform(-3, 3, 12)
    assert ap.choose_rank(x).rank == 3


def test_sparse_storage_gives_the_same_curve(rng):
    x = oracles.hide(rng, oracles.spiked(rng, 300, 60, [20, 15]), 0.85)
    dense, stored = ap.choose_rank(x), ap.choose_rank(oracles.observed_entries(x))
    assert dense.rank == stored.rank == 2
    np.testing.assert_allclose(dense.loss, stored.loss, rtol=1e-6)


def test_a_tiny_table_gets_a_clear_error():
    with pytest.raises(ap.InputError, match="needs 2 columns that vary"):
        ap.choose_rank([[1, 1], [1, np.nan], [1, 1]])


@pytest.mark.parametrize("hidden", [0, 0.3])
def test_parallel_analysis_counts_what_stands_above_chance(hidden):
    def chosen(seed, strengths):
        rng = np.random.default_rng(seed)
        x = np.repeat(rng.normal(size=(150, 3)) * strengths, 5, axis=1) + rng.normal(size=(150, 15))
        x = oracles.hide(rng, x * 10.0 ** rng.integers(-3, 3, 15), hidden)
        return ap.choose_rank(x, method="parallel", rng=seed).rank

    assert [chosen(seed, [1, 1, 1]) for seed in range(5)] == [3] * 5
    assert np.mean([chosen(seed, [0, 0, 0]) == 0 for seed in range(40)]) >= 0.9


def test_parallel_analysis_draws_the_correlations_eigenvalues(rng):
    x = oracles.spiked(rng, 60, 8, [4])
    choice = ap.choose_rank(x, method="parallel", draws=2000)
    np.testing.assert_allclose(choice.eigenvalues, np.linalg.eigvalsh(np.corrcoef(x.T))[::-1])
    chance = [np.linalg.eigvalsh(np.corrcoef(rng.permuted(x, axis=0).T)) for _ in range(2000)]
    np.testing.assert_allclose(
        choice.thresholds, np.quantile(chance, 0.95, axis=0)[::-1], rtol=0.02
    )


@pytest.mark.parametrize(("n", "p"), [(1500, 12), (80, 200)])
def test_large_complete_data_gets_the_rank_and_curve_of_the_general_way(rng, n, p):
    x = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + rng.normal(size=(n, p)) * rng.uniform(
        0.3, 2, p
    )
    holed = x.copy()
    holed[0, 0] = np.nan
    quick, general = ap.choose_rank(x, max_rank=4), ap.choose_rank(holed, max_rank=4)
    assert quick.rank == general.rank == 3
    np.testing.assert_allclose(quick.loss[[0, 3, 4]], general.loss[[0, 3, 4]], rtol=0.03)
