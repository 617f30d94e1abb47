"""Mean sin Θ loss of each missing-data estimator on simulated designs."""

from functools import partial

import numpy as np
import peers
from common import arguments, header, row, workers
from statsmodels.multivariate.pca import PCA

import attenpca as ap

RANDOM = {"loadings": "random", "rank": 3, "strength": (60, 40, 20)}
DESIGNS = {
    **{
        f"{h}, ν = {nu}": (h, {"strength": nu})
        for h in ("H1", "H2", "H3", "H4")
        for nu in (10, 20, 40, 60)
    },
    "H2, random loadings": ("H2", RANDOM),
    "H2, wide (500 × 1000)": ("H2", RANDOM | {"n": 500, "p": 1000}),
    "by value, ν = 20": ("value", {"strength": 20}),
    "by value, random loadings": ("value", RANDOM),
}


def fill_em(x, rank):
    try:
        return PCA(x, rank, standardize=False, missing="fill-em", method="eig").loadings
    except ValueError:
        # It refuses rows and columns that have fewer cells than the rank.
        enough = (~np.isnan(x)).sum(axis=1) >= rank
        return fill_em(x[enough], rank) if not enough.all() else None


def trial(mechanism, design, seed):
    truth = ap.simulate.spiked(**design, rng=seed)
    x, rank = ap.simulate.missing(truth.x, mechanism, rng=seed), truth.loadings.shape[1]
    # An unlucky draw can leave a column empty.
    seen = ~np.isnan(x).all(axis=0)
    x, complete, target = x[:, seen], truth.x[:, seen], truth.loadings[seen]

    def loss(found):
        try:
            return np.nan if found is None else ap.sin_theta(found, target)
        except ap.InputError:
            return np.nan

    ours = [loss(estimator(x, rank)) for estimator in (ap.opw_pca, ap.prime_pca, ap.bayes_pca)]
    soft = np.nanmin([loss(loadings) for _, loadings in peers.soft_impute(x, rank)])
    return [*ours, soft, loss(fill_em(x, rank)), loss(ap.fit_projector(complete, rank, alpha=0))]


if __name__ == "__main__":
    options = arguments(__doc__, draws=5)
    header(
        "design",
        "OPW",
        "primePCA",
        "Bayes",
        "softImpute",
        "fill-em",
        "complete data",
        "Bayes − primePCA (s.e.)",
    )
    with workers() as pool:
        for name, (mechanism, design) in DESIGNS.items():
            losses = np.array(
                list(pool.map(partial(trial, mechanism, design), range(options.draws)))
            )
            excess = losses[:, 2] - losses[:, 1]
            error = excess.std(ddof=1) / np.sqrt(len(excess))
            row(
                name,
                *(f"{m:.3f}" for m in losses.mean(axis=0)),
                f"{excess.mean():+.3f} ({error:.3f})",
            )
