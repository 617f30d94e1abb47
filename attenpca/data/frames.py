"""Data frames and series of any library, read through narwhals. R never comes this way."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np

from ..runtime.arrays import Array, Names
from ..runtime.errors import InputError


def is_frame(x: Any) -> bool:
    return isinstance(_wrapped(x), nw.DataFrame | nw.LazyFrame)


def _wrapped(x: Any) -> Any:
    if hasattr(x, "iloc") and hasattr(x, "set_axis") and x.ndim == 2:
        # pandas allows labels that repeat, or are not text.
        x = x.set_axis(list(map(str, range(x.shape[1]))), axis=1)
    elif type(x).__name__ == "RecordBatch":
        import polars

        x = polars.DataFrame(x)
    return nw.from_native(x, pass_through=True, allow_series=True)


@dataclass(frozen=True)
class Frame:
    """An eager frame. Its names are None where pandas' labels only count 0, 1, 2, ..."""

    frame: Any
    columns: Names
    rows: Names
    kinds: tuple[str, ...] = ("text", "text")

    def series(self, index: int) -> Any:
        return self.frame[:, index]

    def numbers(self, chosen: list[int], refuse: Callable[[int, Any], Exception]) -> Array | None:
        """Those columns as one array, unless some hold objects, which must be read one by one."""
        frame = self.frame if chosen == list(range(self.frame.shape[1])) else self.frame[:, chosen]
        kinds = frame.schema.dtypes()
        for index, kind in zip(chosen, kinds, strict=True):
            if not (kind.is_numeric() or kind in (nw.Boolean, nw.Object, nw.Unknown)):
                raise refuse(index, kind)
        if not kinds or any(kind in (nw.Object, nw.Unknown) for kind in kinds):
            return None
        if not all(kind == nw.Float64 for kind in kinds):
            frame = frame.select(nw.all().cast(nw.Float64))
        return np.asarray(frame.to_numpy(), dtype=np.float64)


def read_frame(x: Any, name: str, collect: bool = False) -> Frame:
    frame = _wrapped(x)
    if isinstance(frame, nw.LazyFrame):
        if not collect:
            raise InputError(f"{name} is a lazy frame. Call .collect() on it first.")
        frame = frame.collect()
        return Frame(frame, tuple(frame.columns), None)
    if hasattr(x, "iloc"):
        return Frame(
            frame,
            index_names(x.columns),
            index_names(x.index),
            (label_kind(x.index), label_kind(x.columns)),
        )
    return Frame(frame, tuple(frame.columns), None)


def label_kind(labels: Any) -> str:
    """Labels are kept as text, and tables turn them back into what they were."""
    first = labels[0] if len(labels) else ""
    kinds = {bool: "text", Integral: "integer", Real: "number", datetime: "time", date: "date"}
    kind = next((name for each, name in kinds.items() if isinstance(first, each)), "text")
    mixed = str(labels.dtype) == "object" and len(set(map(type, labels))) > 1
    return "text" if mixed else kind


def index_names(index: Any) -> Names:
    if index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index))):
        return None
    return tuple(map(str, index))
