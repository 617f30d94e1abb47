"""One of every result that users can store, and the answers that each must go on giving.

With a release installed, `python tests/results/stored.py` saves that release's results.
"""

import pickle
import warnings
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

import attenpca as ap
from attenpca import baselines, frames, report
from attenpca.sklearn import AttenuatedPCA, BayesImputer, BayesPCA, PrimePCA

FOLDER = Path(__file__).parent / "saved"
NAMES = ("a", "b", "c", "d", "e", "f")


def make_data():
    rng = np.random.default_rng(1)
    rows = ap.simulate.spiked(36, 6, 2, strength=(7, 4), loadings="random").x * [3, 1, 1, 1, 2, 1]
    holed = np.where(rng.random(rows.shape) < 0.2, np.nan, rows + 10)
    holed[-1] = np.nan
    return {"complete": rows[:30] + 10, "holed": holed[:30], "new": holed[30:]}


def make_results(data):
    x, holed = data["complete"], data["holed"]
    estimators = {
        "searched": ap.fit_projector,
        "scaled": lambda x, k: ap.fit_projector(ap.Table(x, NAMES), k, scale=True),
        "pooled": lambda x, k: ap.fit_projector(x, k, layout=(2, 3), groups=np.arange(30) // 2),
        "uncentred": lambda x, k: ap.fit_projector(x, k, alpha=0.3, center=False),
        "bayes": ap.bayes_pca,
        "prime": ap.prime_pca,
        "opw": ap.opw_pca,
        "correlation": baselines.correlation_pca,
        "hetero": lambda x, k: baselines.hetero_pca(x, k, max_iter=50),
        "masked": baselines.masked_target_pca,
    }
    results = {
        f"{name} {kind}": estimator(data[kind], 2)
        for name, estimator in estimators.items()
        for kind in ("complete", "holed")
    }
    boot = ap.bootstrap(results["searched complete"], x, n_resamples=20)
    comparison = ap.compare(x, 2, repeats=5)
    cells = np.nonzero(holed == holed)
    rotation = ap.rotate(results["bayes holed"], "promax")
    return results | {
        "rotation": rotation,
        "rotated bootstrap": ap.bootstrap(rotation, holed, n_resamples=20),
        "outliers": ap.outliers(results["scaled complete"], x),
        "parallel": ap.choose_rank(holed, method="parallel"),
        "BayesImputer": BayesImputer().fit(holed),
        "bootstrap": boot,
        "bootstrap with gaps": ap.bootstrap(results["bayes holed"], holed, n_resamples=20),
        "interval": ap.confint(boot),
        "angle": ap.confint(boot, "angle"),
        "comparison": comparison,
        "gain": comparison.gain("direct"),
        "rank": ap.choose_rank(holed),
        "risk": ap.theoretical_risk(np.cov(x.T), 2, 500),
        "simulated risk": ap.simulate.risk(np.cov(x.T), 2, 50, repeats=5),
        "spiked": ap.simulate.spiked(5, 4),
        "table": ap.Table(sparse.coo_array((holed[cells], cells)), NAMES),
        "summary": report.summary(results["bayes holed"]),
        "AttenuatedPCA": AttenuatedPCA().fit(holed),
        "BayesPCA": BayesPCA(scale=True).fit(holed),
        "PrimePCA": PrimePCA().fit(holed),
    }


def plain(value):
    """A result's contents, in types that do not belong to the package."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return value.toarray() if sparse.issparse(value) else value


def answers(result, data):
    new = data["new"]
    if isinstance(result, ap.Fit):
        return {
            "scores": ap.transform(result, new),
            "complete scores": ap.transform(result, data["complete"]),
            "reconstruction": ap.reconstruct(result, new),
            "loss": ap.reconstruction_loss(result, new),
            "filled": ap.impute(result, new),
            "cells": ap.predict_cells(result, new, np.arange(6), np.arange(6)),
        }
    if isinstance(result, ap.Bootstrap):
        whats = ("loadings", "variances", "variance_shares", "angle")
        return {what: plain(ap.confint(result, what)) for what in whats}
    if isinstance(result, ap.Comparison):
        return frames.gain_table(result).to_dict(as_series=False)
    if isinstance(result, ap.Rotation):
        return {"scores": ap.transform(result, new)}
    if isinstance(result, BayesImputer):
        return {"filled": result.transform(new)}
    if hasattr(result, "transform"):
        scores = result.transform(new)
        return {"scores": scores, "rows": result.inverse_transform(scores)}
    return {"text": repr(result)} if isinstance(result, report.Summary) else {}


if __name__ == "__main__":
    warnings.simplefilter("ignore", ap.AttenpcaWarning)
    data = make_data()
    results = make_results(data)
    pickles = {name: pickle.dumps(result) for name, result in results.items()}
    results = {name: pickle.loads(each) for name, each in pickles.items()}
    saved = {
        "data": data,
        "results": pickles,
        "contents": {
            name: plain(getattr(result, "fit_", result)) for name, result in results.items()
        },
        "answers": {name: answers(result, data) for name, result in results.items()},
    }
    version = results["bayes holed"].format_version
    (FOLDER / f"format_{version}.pickle").write_bytes(pickle.dumps(saved))
