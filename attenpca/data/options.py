"""Checks of the arguments that are not data. Each returns the cleaned value."""

import math
from collections import Counter
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from ..runtime.arrays import Array, Names, Seed
from ..runtime.errors import InputError, RankError, warn
from .containers import numbered, series_items

# Of the strengths or mask rates in one search, each of which holds a subspace for every fold.
MAX_GRID = 201


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_whole(value: Any) -> bool:
    return _is_number(value) and abs(value) < math.inf and value == int(value)


def is_absent(item: Any) -> bool:
    """None, NaN or pandas' NA, whose comparison with itself is neither True nor False."""
    return item is None or str(item != item) != "False"


def shown(value: Any) -> str:
    """A value as a message should quote it."""
    text = f"{float(value):.10g}" if _is_number(value) and abs(value) < 1e300 else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def check_count(value: Any, name: str, least: int = 1, most: float = math.inf) -> int:
    if not _is_whole(value) or value < least:
        raise InputError(f"{name} must be a whole number, at least {least}; got {shown(value)}.")
    if value > most:
        raise InputError(f"{name} is limited to {most:,}; got {shown(value)}.")
    return int(value)


def check_rank(rank: Any, largest: int, reason: str, name: str = "rank") -> int:
    if largest < 1:
        message = f"No component can be fitted, as the largest possible rank is 0: {reason}"
        raise RankError(message, 0)
    if not _is_whole(rank) or not 1 <= rank <= largest:
        raise RankError(
            f"{name} must be a whole number from 1 to {largest}; got {shown(rank)}. "
            f"The largest possible rank is {largest}: {reason}",
            largest,
        )
    return int(rank)


def check_positive(value: Any, name: str, *, zero: bool = False) -> float:
    """A number above zero (or at it, if ``zero``); infinity passes."""
    if not _is_number(value) or not (value > 0 or (zero and value == 0)):
        rule = "zero or more" if zero else "above zero"
        raise InputError(f"{name} must be a number, {rule}; got {shown(value)}.")
    return float(value)


def check_level(level: Any) -> float:
    if not _is_number(level) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {shown(level)}.")
    return float(level)


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {shown(value)}.")
    return bool(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(f'"{choice}"' for choice in choices)
        raise InputError(f"{name} must be one of {listed}; got {shown(value)}.")
    return value


def check_fractions(
    value: Any, name: str, top: float = 1.0, *, below: bool = False, limit: float = math.inf
) -> Array:
    """Numbers from 0 to ``top`` (excluded if ``below``), in the shape given."""
    numbers = np.asarray(value)
    rule = f"{name} must lie in [0, {top:g}{')' if below else ']'}"
    if numbers.dtype.kind not in "iuf" or numbers.size == 0:
        raise InputError(f"{rule}; got {shown(value)}.")
    if numbers.size > limit:
        raise InputError(
            f"{name} has {numbers.size:,} values; the limit is {limit:,}. Thin the grid."
        )
    inside = (numbers >= 0) & ((numbers < top) if below else (numbers <= top))
    if not inside.all():
        raise InputError(f"{rule}; got {shown(numbers[~inside].flat[0])}.")
    return numbers.astype(np.float64)


def check_fraction(value: Any, name: str, top: float = 1.0, *, below: bool = False) -> float:
    number = check_fractions(value, name, top, below=below)
    if number.ndim:
        raise InputError(f"{name} must be one number; got {shown(value)}.")
    return float(number)


def check_rng(rng: Seed) -> np.random.Generator:
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return np.random.default_rng(rng)
    return np.random.default_rng(check_count(rng, "rng", 0))


def check_seed(rng: Seed) -> int:
    """A whole-number seed that a result can record: the one given, or one drawn from ``rng``."""
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(check_rng(rng).integers(2**31 - 1))
    return check_count(rng, "rng", 0)


def check_labels(labels: Any, name: str, n_rows: int) -> Array:
    """One label a row, as codes 0, 1, ... in order of first appearance.

    That order makes the codes the same however the labels are spelt or sorted.
    """
    values = np.asarray(series_items(labels))
    if values.shape != (n_rows,):
        raise InputError(
            f"{name} must hold one label for each of the {n_rows} rows; got shape {values.shape}."
        )
    if values.dtype.kind in "OUS":
        # NumPy would spell a NaN among text as "nan".
        items = list(labels) if isinstance(labels, list | tuple) else values.tolist()
        absent = any(map(is_absent, items))
        values = values.astype(str)
    else:
        absent = bool((values != values).any())
    if absent or np.ma.is_masked(labels):
        raise InputError(f"{name} has missing labels. Label every row, or drop those rows.")
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def check_indices(indices: Any, name: str, count: int, origin: int = 0) -> Array:
    """Positions counted from ``origin``, returned counted from 0."""
    values = np.atleast_1d(np.asarray(indices))
    if values.ndim != 1 or (values.size and values.dtype.kind not in "iuf"):
        raise InputError(f"{name} must be a list of whole numbers; got {shown(indices)}.")
    valid = (values >= origin) & (values < count + origin) & (values == np.floor(values))
    if not valid.all():
        raise InputError(
            f"{name} must hold whole numbers from {origin} to {count + origin - 1}; "
            f"got {shown(values[~valid][0])}."
        )
    return values.astype(np.intp) - origin


def check_cells(
    given: Any, name: str, labels: Names, count: int, origin: int, by: str | None
) -> Array:
    """Positions from 0 of rows or columns, given by position or by label."""
    values = np.atleast_1d(np.asarray(series_items(given)))
    if by == "position" or (by is None and (values.dtype.kind in "iuf" or not values.size)):
        positions = check_indices(given, name, count, origin)
        if by is None and labels and values.size and values.dtype.kind != "f":
            distinct = np.unique(values)
            if set(map(str, distinct)) <= set(labels) and any(
                labels[v - origin] != str(v) for v in distinct
            ):
                warn(
                    f"{name} was read as positions, but these numbers are labels too. "
                    'Say which you mean with by="label" or by="position".'
                )
        return positions
    known = Counter(labels or numbered(count))
    position = {label: index for index, label in enumerate(labels or numbered(count))}
    texts = [str(item) for item in (given if np.ndim(given) == 1 else [given])]
    for text in texts:
        if known[text] != 1:
            raise InputError(f"{name} has the label {text!r}, which names none or several of them.")
    return np.array([position[text] for text in texts], dtype=np.intp)
