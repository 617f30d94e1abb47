"""Risk theory against simulation, for balanced, preserved and increasingly moving targets."""

import matplotlib.pyplot as plt
import numpy as np
from common import arguments, header, row, workers

import attenpca as ap

N, RANK, GRID = 1000, 2, np.linspace(0, 1, 41)
BALANCED = 0.75 ** np.abs(np.subtract.outer(range(10), range(10)))
# Two uncorrelated blocks of different variance, each balanced within itself.
PRESERVED = np.kron(np.diag([1, 1.5]), 0.6 + 0.4 * np.eye(4))
SPREADS = (0.02, 0.04, 0.06, 0.08, 0.1, 0.13, 0.17, 0.22, 0.3, 0.4, 0.6, 0.8, 1.2)


def moving(spread):
    """The balanced design, with variances rising from 1 to 1 + spread."""
    deviations = np.sqrt(np.linspace(1, 1 + spread, len(BALANCED)))
    return BALANCED * np.outer(deviations, deviations)


if __name__ == "__main__":
    options = arguments(__doc__, repeats=10_000, figure="docs/figures/risk.png")
    designs = {"balanced": BALANCED, "unequal, preserved": PRESERVED}
    designs |= {f"moving, spread {spread:g}": moving(spread) for spread in SPREADS}
    results = {}
    header("design", "leakage", "best α, theory", "best α, simulated", "largest relative error")
    with workers() as pool:
        for name, cov in designs.items():
            theory = ap.theoretical_risk(cov, RANK, N, GRID)
            simulated = ap.simulate.risk(cov, RANK, N, GRID, repeats=options.repeats, executor=pool)
            results[name] = theory, simulated
            error = np.abs(theory.excess_risk / simulated.excess_risk - 1).max()
            best = (f"{result.best_alpha:.3f}" for result in results[name])
            row(name, f"{theory.leakage:.3f}", *best, f"{error:.1%}")

    figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
    shown = ("balanced", "unequal, preserved", "moving, spread 0.17")
    for ax, name in zip(axes.flat, shown, strict=False):
        ap.plots.risk_curve(*results[name], ax=ax).set_title(name)
    best = np.array([[result.best_alpha for result in pair] for pair in results.values()])[2:]
    axes[1, 1].plot(SPREADS, best[:, 0], label="theory")
    axes[1, 1].plot(SPREADS, best[:, 1], ".", label="simulation")
    axes[1, 1].set(xlabel="spread of the variances", ylabel="best α", title="13 moving targets")
    axes[1, 1].legend()
    figure.savefig(options.figure, dpi=90)
