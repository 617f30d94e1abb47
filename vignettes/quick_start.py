"""A tour on real data. Run it with `python vignettes/quick_start.py [folder for the figure]`.

It needs the `plot` extra. The data is the World Bank's fertility rates, shipped with statsmodels.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from statsmodels.datasets import fertility

import attenpca as ap

# A row is a country and a column is a year. Some cells are missing, and a few rows are empty.
rates = fertility.load_pandas().data.set_index("Country Name").loc[:, "1960":"2011"]

# The years have an order, so the search may smooth and pool. Thirty countries are a small sample.
few = rates.sample(30, random_state=0)
fit = ap.fit_projector(few, 2, layout=52)
print(fit)
print(ap.frames.variance_table(fit))

# Other countries get scores from whichever years they have, and their gaps can be filled.
print(ap.transform(fit, rates.loc[["Bermuda", "Japan"]]).round(2))
print(ap.impute(fit, rates.loc[["Bermuda"]], bounds=(0, None))[0, :6].round(2))

# How sure is the fit? The default is 999 resamples, each of which searches again.
boot = ap.bootstrap(fit, few, n_resamples=199, retune=False)
print(ap.report.summary(ap.confint(boot, "variance_shares")))

# Does it beat PCA on countries that were not fitted?
comparison = ap.compare(rates, 5, n_fit=20, layout=52, repeats=20)
print(ap.frames.gain_table(comparison).select("method", "gain", "lower", "upper", "p_holm"))

figure = plt.figure(figsize=(13, 8), layout="constrained")
axes = [part.subplots() for part in figure.subfigures(2, 2, width_ratios=(2, 3)).flat]
ap.plots.scree(fit, ax=axes[0])
ap.plots.alpha_curve(fit, ax=axes[1])
ap.plots.loadings(boot, 1, ax=axes[2]).set_xlabel("year")
ap.plots.gains(comparison, ax=axes[3])
figure.savefig(Path(*sys.argv[1:2], "quick_start.png"))
