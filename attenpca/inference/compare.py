"""The fixed-budget comparison: every method gets the same few rows, and is scored on others."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..covariance.pooling import check_shape
from ..data.checked import Data, read_data, read_new_rows
from ..data.grids import with_blanks
from ..data.options import check_count, check_labels, check_level, check_rank, check_seed
from ..estimators.predict import reconstruction_loss, residuals
from ..results.fit import Fit
from ..results.record import Record
from ..runtime.arrays import Array, Seed
from ..runtime.batches import MAX_JOBS, check_executor, run_batches
from ..runtime.errors import ConvergenceWarning, InputError, warn
from .gain import Gain, Margins, gain_of, scoring_covariance
from .methods import Method, check_methods


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Record):
    """Losses are squared errors per row, in the data's units. The first method is the reference.

    Attributes
    ----------
    loss, alpha : methods × repeats; ``alpha`` is NaN for a method that has no strength.
    row_loss : methods × scored rows, averaged over the repeats that scored each.
    n_unconverged : for each method, the fits that stopped short; they are scored as they are.
    overlap, clusters, half_loss, scoring : what ``gain`` needs to allow for shared rows.
    """

    methods: tuple[str, ...]
    rank: int
    n_fit: int
    loss: Array
    alpha: Array
    row_loss: Array
    n_unconverged: Array
    overlap: float
    clusters: Array | None = None
    half_loss: Array | None = None
    scoring: Array | None = None

    def gain(self, method: str, *, level: float = 0.95) -> Gain:
        """A method's gain over the reference, for the population that the rows came from."""
        if method not in self.methods:
            raise InputError(f"method must be one of {self.methods}; got {method!r}.")
        pair = [0, self.methods.index(method)]
        halves = None if self.half_loss is None else self.half_loss[pair]
        scoring = None if self.scoring is None else self.scoring[pair[1]]
        margins = Margins(
            self.loss[pair], self.row_loss[pair], self.overlap, self.clusters, halves, scoring
        )
        return gain_of(margins, check_level(level))

    def __repr__(self) -> str:
        lines = [
            f"attenpca comparison: rank {self.rank}, {self.n_fit} fitting rows, "
            f"{self.loss.shape[1]} repeats; gain over pca with its 95% interval"
        ]
        for method in self.methods[1:]:
            gain = self.gain(method)
            lines.append(f"  {method}: {gain.estimate:.3g}% [{gain.lower:.3g}, {gain.upper:.3g}]")
        return "\n".join(lines)


def compare(
    x: Any,
    rank: int,
    *,
    test: Any = None,
    n_fit: int | None = None,
    methods: Any = None,
    repeats: int = 100,
    layout: Any = None,
    groups: Any = None,
    absent: str | None = None,
    rng: Seed = 0,
    executor: Executor | None = None,
) -> Comparison:
    """Repeatedly draw ``n_fit`` rows, give every method the same rows and folds, and score them.

    Parameters
    ----------
    test : rows to score on; by default, the rows of ``x`` that were not drawn.
    n_fit : the rows fitted in each repeat; by default, half of those in ``x``.
    methods : names from "pca", "direct", "mask", "blend", "pooled", "correlation", "hetero",
        "masked_coordinate", "masked_block" and "bayes"; or a mapping from a label to such a name or
        to a function f(x, rank) -> Fit. "pca" is the reference, and is added if absent. By default,
        the two attenuation paths, and with a layout pooling alone and the blend.
    layout : the columns' shape, for "blend", "pooled" and "masked_block".
    groups : a label for each row of ``x``. Rows are then drawn group by group, and no group is both
        fitted and scored.
    absent : for sparse ``x`` or ``test``, whether absent entries are "zero" or "missing".
    executor : any ``concurrent.futures.Executor``. The results do not depend on it.
    """
    repeats = check_count(repeats, "repeats", 2, MAX_JOBS)
    check_executor(executor)
    data = read_data(x, absent=absent).densified("compare")
    data = data if layout is None else with_blanks(data)
    reason = f"x has {data.shape[1]} columns, and at full rank no method loses anything."
    rank = check_rank(rank, data.shape[1] - 1, reason)
    chosen = check_methods(methods, None if layout is None else check_shape(layout, data.shape[1]))
    codes = None if groups is None else check_labels(groups, "groups", data.shape[0])
    data, kept = _without_empty_rows(data)
    codes = None if codes is None else np.unique(codes[kept], return_inverse=True)[1]
    if test is not None:
        test = read_new_rows(test, data.columns, data.shape[1], "test", absent).densified("compare")
        test = test if data.blank is None else with_blanks(test, data.blank)
        test = _without_empty_rows(test)[0]
        check_count(test.shape[0], "The number of test rows with data", 2)
    n = data.shape[0]
    n_fit = check_count(n // 2 if n_fit is None else n_fit, "n_fit", 2)
    most = n if test is not None else n - (2 if codes is None else np.bincount(codes).max())
    if n_fit > most:
        raise InputError(
            f"n_fit must be at most {most}, as x has {n} rows with data"
            f"{'' if test is not None else ' and some must be left to score'}; got {n_fit}."
        )

    task, seed = _Repeats(data, test, codes, rank, n_fit, chosen), check_seed(rng)
    done = task.run(repeats, seed, executor)
    half_loss = None
    if test is not None and 2 * n_fit > n:
        # Draws of most of x hardly differ, so they cannot show what another x would have given.
        half_loss = replace(task, n_fit=n // 2).run(repeats, seed, executor).loss
    for name, count in zip(chosen, done.unconverged, strict=True):
        if count:
            warn(f"{name}: {count} of {repeats} fits did not converge.", ConvergenceWarning)
    scored = done.row_counts > 0
    clusters = None
    if test is None and codes is not None:
        clusters = np.unique(codes[scored], return_inverse=True)[1]
    return Comparison(
        methods=tuple(chosen),
        rank=rank,
        n_fit=n_fit,
        loss=done.loss,
        alpha=done.alpha,
        row_loss=done.row_sums[:, scored] / done.row_counts[scored],
        n_unconverged=done.unconverged,
        overlap=n_fit / n,
        clusters=clusters,
        half_loss=half_loss,
        scoring=done.scoring / repeats if test is None else None,
    )


def _without_empty_rows(data: Data) -> tuple[Data, Array | slice]:
    kept = slice(None) if data.complete else (data.values == data.values).any(axis=1)
    return data.take(kept), kept


@dataclass
class _Scores:
    loss: Array
    alpha: Array
    row_sums: Array
    row_counts: Array
    unconverged: Array
    scoring: Array


@dataclass(frozen=True)
class _Repeats:
    data: Data
    test: Data | None
    groups: Array | None
    rank: int
    n_fit: int
    methods: dict[str, Method]

    def run(self, repeats: int, seed: int, executor: Executor | None) -> _Scores:
        batches = run_batches(self, repeats, seed, executor, "compare")
        whole = next(batches)
        for part in batches:
            whole.loss = np.hstack([whole.loss, part.loss])
            whole.alpha = np.hstack([whole.alpha, part.alpha])
            whole.row_sums += part.row_sums
            whole.row_counts += part.row_counts
            whole.unconverged += part.unconverged
            whole.scoring += part.scoring
        return whole

    def __call__(self, generators: list[np.random.Generator]) -> _Scores:
        shape, n_scored = (len(self.methods), len(generators)), (self.test or self.data).shape[0]
        scores = _Scores(
            np.empty(shape),
            np.full(shape, np.nan),
            np.zeros((shape[0], n_scored)),
            np.zeros(n_scored),
            np.zeros(shape[0], dtype=int),
            np.zeros((shape[0], 2, 2)),
        )
        for repeat, generator in enumerate(generators):
            fitted, rest = self._draw(generator)
            train, test = self.data.take(fitted), self.test or self.data.take(rest)
            scored = rest if self.test is None else slice(None)
            groups = None if self.groups is None else self.groups[fitted]
            folding = {"groups": groups, "rng": int(generator.integers(2**31))}
            scores.row_counts[scored] += 1
            for index, (name, method) in enumerate(self.methods.items()):
                try:
                    fit = method(train, self.rank, folding)
                except InputError as error:
                    raise InputError(
                        f"Method {name!r} failed on a draw of {self.n_fit} rows. {error}"
                    ) from error
                losses = _loss_in_data_units(fit, test)
                if not index:
                    reference = losses
                if self.test is None:
                    scores.scoring[index] += scoring_covariance(reference, losses, n_scored)
                scores.loss[index, repeat] = losses.mean()
                scores.row_sums[index, scored] += losses
                scores.unconverged[index] += not fit.converged
                if "alpha" in fit.settings:
                    scores.alpha[index, repeat] = fit.alpha
        return scores

    def _draw(self, generator: np.random.Generator) -> tuple[Array, Array]:
        order = generator.permutation(self.data.shape[0])
        if self.groups is None:
            return order[: self.n_fit], order[self.n_fit :]
        turn = generator.permutation(self.groups.max() + 1)[self.groups]
        order = order[np.argsort(turn[order], kind="stable")]
        return order[: self.n_fit], np.flatnonzero(turn > turn[order[self.n_fit - 1]])


def _loss_in_data_units(fit: Fit, data: Data) -> Array:
    """So that a method which scales its columns is scored like the others."""
    if (fit.scale == 1).all():
        return reconstruction_loss(fit, data)
    return np.nansum(residuals(fit, data) ** 2, axis=1)
