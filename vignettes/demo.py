"""The main job on real data: choose the strength, fit, and score rows that were not fitted."""

import numpy as np
from statsmodels.datasets import elnino

import attenpca as ap

# Monthly sea surface temperatures in the Pacific, 1950-2010 (NOAA), as shipped with statsmodels.
years = elnino.load_pandas().data.set_index("YEAR")
train, test = years.iloc[:20], years.iloc[20:]

fit = ap.fit_projector(train, 3)
print(fit)

print("\nSquared error per year on the 41 later years:")
for name, other in {
    "PCA": ap.fit_projector(train, 3, alpha=0),
    "attenuated": fit,
    "blended over months": ap.fit_projector(train, 3, layout=12),
}.items():
    print(f"  {name:<20}{np.mean(ap.reconstruction_loss(other, test)):.3f}")

print("\nOne split is noisy. Over 100 random ones:")
print(ap.compare(years, 3, n_fit=20, layout=12))
