"""Wide data with groups, from raw data to a paper's table and figure.

Run it with `python vignettes/wide_groups.py [folder for the results]`. It needs the `plot` and
`sklearn` extras. The data is handwritten digits (Alpaydin and Kaynak), shipped with scikit-learn.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_digits

import attenpca as ap

# A row is an image of 8 by 8 pixels. With 20 each of three digits, columns outnumber rows.
digits = load_digits(as_frame=True).frame
chosen = pd.concat(digits[digits["target"] == digit].head(20) for digit in (3, 6, 9))
images, digit = chosen.drop(columns="target"), chosen["target"]

print(ap.choose_rank(images, method="parallel"))

# The pixels have neighbours, which the search uses.
fit = ap.fit_projector(images, 2, layout=(8, 8))
print(fit)

# An image that lies far from the others deserves a look before anything is reported.
far = ap.outliers(fit, images)
print(far)

# A paper would use the default 999 resamples.
boot = ap.bootstrap(fit, images, n_resamples=99, retune=False)
summary = ap.report.summary(boot, top=4)
print(summary)

folder = Path(*sys.argv[1:2])
(folder / "wide_groups.tex").write_text(summary.as_latex())
figure, axes = plt.subplots(2, 2, figsize=(11, 7.5), layout="constrained")
ap.plots.scores(fit, digit, ax=axes[0, 1])
ap.plots.scree(boot, ax=axes[0, 0])
ap.plots.loadings(fit, ax=axes[1, 0])
ap.plots.outlier_map(far, ax=axes[1, 1])
figure.savefig(folder / "wide_groups.png")
