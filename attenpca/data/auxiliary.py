"""Further columns that only inform a fill: numbers as they are, and labels as indicators."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .checked import read_data
from .containers import Table, numbered, to_table
from .options import is_absent

MAX_LEVELS = 100


def read_auxiliary(auxiliary: Any, n_rows: int) -> Table:
    names: list[str] = []
    columns: list[Array] = []
    for name, column in _named_columns(auxiliary):
        try:
            numbers = to_table(column, "auxiliary").values
            found = {name: numbers.ravel() if isinstance(numbers, np.ndarray) else numbers}
        except InputError:
            found = _indicators(name, column)
        if np.shape(column) != (n_rows,):
            raise InputError(
                f"auxiliary must have a row for each of the {n_rows} rows of x; its column "
                f"{name!r} has shape {np.shape(column)}."
            )
        names += found
        columns += found.values()
    return read_data(Table(np.array(columns).reshape(-1, n_rows).T, tuple(names)), "auxiliary")


def _named_columns(auxiliary: Any) -> list[tuple[str, Any]]:
    if isinstance(auxiliary, Table):
        values = read_data(auxiliary, "auxiliary").densified("auxiliary").values
        return list(
            zip(auxiliary.columns or map(str, range(values.shape[1])), values.T, strict=True)
        )
    if isinstance(auxiliary, Mapping):
        return [(str(name), column) for name, column in auxiliary.items()]
    if hasattr(type(auxiliary), "columns"):
        from .frames import read_frame

        frame = read_frame(auxiliary, "auxiliary")
        names = frame.columns or numbered(frame.frame.shape[1])
        return [(name, frame.series(index).to_list()) for index, name in enumerate(names)]
    if np.ndim(auxiliary) == 2:
        rows = auxiliary if isinstance(auxiliary, np.ndarray) else np.array(auxiliary, dtype=object)
        return [(str(index), column) for index, column in enumerate(rows.T)]
    return [("auxiliary", auxiliary)]


def _indicators(name: str, column: Any) -> dict[str, Array]:
    """One for each level but the commonest, which the others imply. Empty text is missing."""
    items = list(column) if np.ndim(column) == 1 else []
    labels = np.array(["" if is_absent(item) else str(item) for item in items])
    levels, counts = np.unique(labels[labels != ""], return_counts=True)
    if len(levels) > min(MAX_LEVELS, max(len(labels) / 2, 2)):
        raise InputError(
            f"Column {name!r} of auxiliary has {len(levels)} different labels; the limit is "
            f"{MAX_LEVELS}, and half of the rows. Leave identifiers out, and give dates as numbers."
        )
    rarer = levels[np.argsort(-counts, kind="stable")[1:]]
    return {f"{name}: {level}": np.where(labels == "", np.nan, labels == level) for level in rarer}
