import json
from pathlib import Path

import numpy as np
import pytest

import attenpca as ap

CASES = json.loads((Path(__file__).parents[1] / "reference" / "risk.json").read_text())
BALANCED, MOVING = (np.array(CASES[name]["cov"]) for name in ("balanced", "moving"))


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_brute_force_reference(name):
    case = CASES[name]
    risk = ap.theoretical_risk(case["cov"], case["rank"], case["n"], case["alpha"])
    for field in ("population_cost", "sampling_coefficient"):
        np.testing.assert_allclose(getattr(risk, field), case[field], atol=1e-8)
    np.testing.assert_allclose(risk.excess_risk, case["monte_carlo_excess_risk"], rtol=0.03)
    assert risk.target_preserved.tolist() == [True] + [name != "moving"] * 4
    assert (risk.leakage > 1e-8) == (name == "moving")
    for constant in ("K0", "C", "V"):
        assert getattr(risk, constant) == pytest.approx(case.get(constant), abs=1e-8)


def test_the_sample_version_is_the_literal_average(rng):
    x = ap.simulate.sample(MOVING, 200, distribution="exponential", rng=rng)
    x -= x.mean(axis=0)
    target = ap.attenuate(MOVING, 0.6)
    theta, v = (part[..., ::-1] for part in np.linalg.eigh(target))
    a, gap, terms = v.T @ MOVING @ v, theta[:2] - theta[2:, None], []
    for row in x:
        f = v.T @ (np.outer(row, row) - 0.6 * np.diag(row**2) - target) @ v
        g = f[2:, :2] / gap
        h = (f[2:, 2:] @ g - g @ f[:2, :2]) / gap
        terms.append(
            np.trace(a[:2, :2] @ g.T @ g)
            - np.trace(a[2:, 2:] @ g @ g.T)
            - 2 * np.sum(a[2:, :2] * h)
        )
    risk = ap.theoretical_risk(MOVING, 2, 1000, 0.6, sample=x)
    assert risk.sampling_coefficient == pytest.approx([np.mean(terms)])


@pytest.mark.parametrize("distribution", ["gaussian", "t", "exponential"])
@pytest.mark.parametrize("cov", [BALANCED, MOVING], ids=["balanced", "moving"])
def test_agrees_with_monte_carlo(distribution, cov):
    sample = ap.simulate.sample(cov, 200_000, distribution=distribution, rng=1)
    theory = ap.theoretical_risk(cov, 2, 1000, [0, 0.4, 1], sample=sample)
    simulated = ap.simulate.risk(cov, 2, 1000, [0, 0.4, 1], distribution=distribution, repeats=2500)
    assert (np.abs(theory.excess_risk - simulated.excess_risk) < 4 * simulated.se).all()


def test_an_estimated_mean_costs_one_row():
    estimated = ap.theoretical_risk(MOVING, 2, 501, known_mean=False)
    np.testing.assert_allclose(
        estimated.excess_risk, ap.theoretical_risk(MOVING, 2, 500).excess_risk
    )
    few = (
        ap.simulate.risk(MOVING, 2, 5, 0, known_mean=False),
        ap.simulate.risk(MOVING, 2, 4, 0, rng=1),
    )
    assert abs(few[0].excess_risk - few[1].excess_risk) < 5 * few[0].se


@pytest.mark.parametrize("path", ["direct", "mask"])
@pytest.mark.parametrize(("cov", "n"), [(BALANCED, 500), (MOVING, 200), (MOVING, 5000)])
def test_best_alpha_minimises_the_path(cov, n, path):
    fine = np.linspace(0, 1 if path == "direct" else 0.499, 501)
    risk = ap.theoretical_risk(cov, 2, n, fine, path=path)
    assert risk.best_alpha == pytest.approx(fine[risk.excess_risk.argmin()], abs=0.005)


def test_the_balanced_range_is_where_pca_is_beaten():
    cov = 0.3 ** np.abs(np.subtract.outer(range(6), range(6)))
    risk = ap.theoretical_risk(cov, 5, 10**6, np.linspace(0, 1, 101))
    beats = risk.excess_risk < risk.excess_risk[0]
    assert risk.alpha[beats].max() == pytest.approx(risk.beats_pca_below, abs=0.01)
    assert risk.best_alpha == pytest.approx(min(risk.C / risk.V, 1))


def test_ties_and_small_gaps_are_reported():
    with pytest.raises(ap.InputError, match="tied"):
        ap.theoretical_risk(np.eye(4), 2, 100)
    # A lone column of variance 3 meets the pair's eigenvalue 1.9 − α at α = 0.55.
    cov = [[3, 0, 0], [0, 1, 0.9], [0, 0.9, 1]]
    with pytest.warns(ap.AttenpcaWarning) as caught:
        risk = ap.theoretical_risk(cov, 1, 1000, [0, 0.54, 0.55, 0.9])
    assert "tied at alpha = 0.55" in str(caught[0].message) and "noise" in str(caught[1].message)
    assert np.isnan(risk.excess_risk).tolist() == [False, False, True, False]
    assert risk.reliable.tolist() == [True, False, False, True]
    np.testing.assert_allclose(risk.block_gap, 1.1 - 2 * risk.alpha, atol=1e-12)
    assert risk.population_cost[3] == pytest.approx(1.1) and risk.best_alpha == 0


def test_size_limit_and_a_sample_in_other_units():
    with pytest.raises(ap.InputError, match="limit is 2048"):
        ap.theoretical_risk(np.broadcast_to(1.0, (30_000, 30_000)), 1, 10)
    with pytest.raises(ap.InputError, match="units"):
        ap.theoretical_risk(MOVING, 2, 100, sample=10 * ap.simulate.sample(MOVING, 500))
