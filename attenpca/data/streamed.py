"""Dense data that is read a block of rows at a time: Dask's, memory maps, and narrow types."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, Names, slices
from ..runtime.errors import InputError
from ..runtime.streams import Stream
from .containers import Table, is_dask, to_table

BLOCK_CELLS = 2**18
# A smaller local array is simply copied.
LEAST_STREAMED_CELLS = 2**21
# The first pass also takes the scatter of up to this many columns, which saves reading them again.
MAX_SURVEYED_COLUMNS = 512


@dataclass(frozen=True)
class Survey:
    """Each column's observed cells: their weight, range and mean, and ``squares`` about that mean.

    Where no cell is missing, ``squares`` may be the whole scatter matrix. Those of blocks add up.
    """

    counts: Array
    low: Array
    high: Array
    means: Array
    squares: Array

    @staticmethod
    def of(block: Array, weights: Array | None = None, scatter: bool = False) -> "Survey":
        each = np.ones(len(block)) if weights is None else weights
        low, high = np.fmin.reduce(block), np.fmax.reduce(block)
        with np.errstate(all="ignore"):
            z = block - high
            counts, sums, seen = np.full(len(low), each.sum()), each @ z, None
            if np.isnan(sums).any():
                seen = z == z
                z = np.where(seen, z, 0)
                counts, sums = each @ seen, each @ z
            shift = sums / np.maximum(counts, 1e-300)
            z -= shift if seen is None else shift * seen
            squares = np.dot(z.T, z) if scatter and seen is None else each @ np.square(z, out=z)
            return Survey(counts, low, high, np.where(counts > 0, high + shift, 0), squares)

    @property
    def column_squares(self) -> Array:
        return self.squares if self.squares.ndim == 1 else self.squares.diagonal()

    def __add__(self, other: "Survey") -> "Survey":
        counts = self.counts + other.counts
        with np.errstate(all="ignore"):
            share = other.counts / np.maximum(counts, 1e-300)
            apart = other.means - self.means
            between = apart * np.sqrt(self.counts * share)
            if self.squares.ndim == other.squares.ndim == 2:
                squares = self.squares + other.squares + between * between[:, None]
            else:
                squares = self.column_squares + other.column_squares + between**2
            low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
            return Survey(counts, low, high, self.means + apart * share, squares)


@dataclass(frozen=True)
class Streamed:
    """A matrix whose ``blocks`` are (a slice of its rows, those rows as float64).

    Selecting rows or columns reads nothing. ``known`` is the survey, if it has been taken.
    """

    blocks: Stream
    shape: tuple[int, int]
    row_counts: Array
    known: Survey | None = None
    ndim = 2

    @cached_property
    def survey(self) -> Survey:
        return self.known or self.weighted_survey(None)

    def weighted_survey(self, weights: Array | None) -> Survey:
        def of_block(pair: tuple[slice, Array]) -> tuple[Survey]:
            return (Survey.of(pair[1], None if weights is None else weights[pair[0]]),)

        return self.blocks.sum(of_block)[0]

    def then(self, function: Callable[[Array], Array], n_columns: int) -> "Streamed":
        blocks = self.blocks.then(lambda pair: [(pair[0], function(pair[1]))])
        return Streamed(blocks, (self.shape[0], n_columns), self.row_counts)

    def __getitem__(self, key: Any) -> "Streamed":
        """``[rows]``, in increasing order, or ``[:, columns]``."""
        if isinstance(key, tuple):
            dropped = np.delete(np.arange(self.shape[1]), key[1])
            lost = np.concatenate(
                self.blocks.map(lambda pair: (~np.isnan(pair[1][:, dropped])).sum(axis=1))
            )
            narrowed = self.then(lambda block: block[key], self.shape[1] - len(dropped))
            return replace(narrowed, row_counts=self.row_counts - lost)
        kept = np.arange(self.shape[0])[key]

        def selected(pair: tuple[slice, Array]) -> Iterator[tuple[slice, Array]]:
            first, last = np.searchsorted(kept, [pair[0].start, pair[0].stop]).tolist()
            if last > first:
                yield slice(first, last), pair[1][kept[first:last] - pair[0].start]

        return Streamed(
            self.blocks.then(selected), (len(kept), self.shape[1]), self.row_counts[kept]
        )

    def toarray(self) -> Array:
        if is_remote(self):
            raise never_gathered("This fit, with its shape, gaps and options,")
        values = np.empty(self.shape)
        self.blocks.map(lambda pair: values.__setitem__(*pair))
        return values


def is_remote(values: Any) -> bool:
    return isinstance(values, Streamed) and values.blocks.remote


def never_gathered(job: str) -> InputError:
    return InputError(
        f"{job} needs the rows in memory, and a Dask collection is never gathered. Call "
        ".compute() on it first."
    )


def is_streamable(x: Any) -> bool:
    if not isinstance(x, np.ndarray):
        return is_dask(x)
    plain = type(x) in (np.ndarray, np.memmap) and x.ndim == 2 and x.dtype.kind in "biuf"
    # Products with the rows of short, wide data would take more memory than a copy of it.
    if not plain or x.size < LEAST_STREAMED_CELLS or len(x) < min(4 * x.shape[1], 700):
        return False
    return x.dtype != np.float64 or isinstance(x, np.memmap)


def stream_of(x: Any, wanted: Names = None) -> tuple[Stream, Table]:
    """x's blocks, whose slices count within their part; and a table of no rows, for its columns."""
    if isinstance(x, np.ndarray):
        runs = slices(len(x), 1, max(BLOCK_CELLS // x.shape[1], 256))
        parts, empty = [np.asarray(x[rows]) for rows in runs], np.asarray(x[:0])
    elif hasattr(x, "columns"):
        parts, empty = x.to_delayed(), x._meta
    elif x.ndim == 2:
        x = x if x.numblocks[1] == 1 else x.rechunk({0: "auto", 1: -1})
        parts, empty = list(x.to_delayed().ravel()), np.empty((0, x.shape[1]), x.dtype)
    else:
        raise InputError(f"x must have two dimensions, rows by columns; got {x.ndim}.")
    head = to_table(empty, "x", wanted)

    def items(place: int, part: Any) -> Iterator[tuple[slice, Array]]:
        values = part if type(part) is np.ndarray else to_table(part, "x", wanted).values
        if sparse.issparse(values):
            raise InputError("x has sparse chunks. Make them dense, or call .compute() on it.")
        for rows in slices(len(values), 1, max(BLOCK_CELLS // values.shape[1], 256)):
            yield rows, to_table(values[rows], "x").values

    return Stream(parts, items, is_dask(x)), head


def surveyed(stream: Stream, p: int) -> Streamed:
    """The first pass, which also finds how many rows each part has."""
    items, kind = stream.items, np.min_scalar_type(-p - 1)

    def of_block(triple: tuple[int, slice, Array]) -> tuple[Any, ...]:
        place, _, block = triple
        survey = Survey.of(block, None, p <= MAX_SURVEYED_COLUMNS)
        whole = (survey.counts == len(block)).all()
        counts = np.full(len(block), p) if whole else np.count_nonzero(block == block, axis=1)
        return survey, ((place, counts.astype(kind)),)

    placed = replace(
        stream, items=lambda place, part: ((place, *pair) for pair in items(place, part))
    )
    totals = placed.sum(of_block)
    if not totals:
        raise InputError("x needs at least 2 rows with observed cells; got 0.")
    places, counts = zip(*totals[1], strict=True)
    sizes = np.bincount(places, list(map(len, counts)), len(stream.parts)).astype(int)
    starts = (np.cumsum(sizes) - sizes).tolist()

    def located(place: int, part: Any) -> Iterator[tuple[slice, Array]]:
        start = starts[place]
        for _, block in items(place, part):
            yield slice(start, start := start + len(block)), block

    return Streamed(
        replace(stream, items=located), (int(sizes.sum()), p), np.concatenate(counts), totals[0]
    )
