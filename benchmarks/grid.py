"""The functions that take data, over a grid of shapes, ranks and gaps, to find the slowest cases.

Each time is in thin SVDs of a complete table of that shape, plus 0.1 ms for the call itself.
"""

from functools import partial

import numpy as np
from common import arguments, duration, header, row, seconds
from large import table

import attenpca as ap

SHAPES = ((60, 16), (300, 60), (10_000, 40), (80, 2000), (1500, 400))
CALLS = {
    "α = 0": lambda x, k, _: ap.fit_projector(x, k, alpha=0),
    "search": lambda x, k, _: ap.fit_projector(x, k),
    "blend": lambda x, k, _: ap.fit_projector(x, k, path="blend"),
    "bayes_pca": lambda x, k, _: ap.bayes_pca(x, k),
    "prime_pca, 10 steps": lambda x, k, _: ap.prime_pca(x, k, max_iter=10),
    "transform": lambda x, _, fit: ap.transform(fit, x),
    "impute, 2 draws": lambda x, _, fit: ap.impute(fit, x, draws=2),
    "choose_rank": lambda x, k, _: ap.choose_rank(x, max_rank=k),
    "parallel, 19 draws": lambda x, *_: ap.choose_rank(x, method="parallel", draws=19),
    "outliers": lambda x, _, fit: ap.outliers(fit, x),
    "5 replicates, rotated": lambda x, _, fit: ap.bootstrap(ap.rotate(fit), x, n_resamples=5),
}


def cell(call, unit):
    try:
        return f"{seconds(call, 0.03) / unit:.3g}"
    except ap.InputError:
        return "refused"


if __name__ == "__main__":
    arguments(__doc__)
    header("n × p", "SVD", "rank", "gaps", *CALLS)
    for shape in SHAPES:
        whole = table(*shape)
        svd = seconds(partial(np.linalg.svd, whole, full_matrices=False), 0.2)
        for rank in (2, 10):
            for hidden in (0, 0.05, 0.6):
                x = ap.simulate.missing(whole, observed=1 - hidden)
                fit = ap.bayes_pca(x, rank)
                cells = [cell(partial(call, x, rank, fit), svd + 1e-4) for call in CALLS.values()]
                row("{:,} × {:,}".format(*shape), duration(svd), rank, f"{hidden:.0%}", *cells)
