"""Users' data, as well as results, in wire form. R's side of this is rbridge/R/host.R."""

from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from rpy2.robjects import default_converter
from scipy import sparse

from ..data.checked import read_data
from ..data.containers import Table, numbered, to_table
from ..data.frames import is_frame, read_frame
from ..data.options import is_absent
from ..runtime.errors import InputError
from ..wire import TAG, decode, encode


def for_r(value: Any) -> Any:
    """As ``encode``, and also for users' data."""
    if sparse.issparse(value) or isinstance(value, Table):
        # R keeps the stored entries, whichever way the others are later read.
        data = read_data(value, absent="missing")
        names = encode({"rows": data.rows, "columns": data.columns})
        if not data.is_sparse:
            return {TAG: "data", "values": data.values} | names
        cells = data.values.tocoo()
        parts = {"values": cells.data, "i": cells.row + 1, "j": cells.col + 1, "shape": data.shape}
        return {TAG: "data", "absent": getattr(value, "absent", None)} | encode(parts) | names
    if is_frame(value):
        frame = read_frame(value, "value")
        names = frame.columns or numbered(frame.frame.shape[1])
        columns = [_series_for_r(frame.series(index)) for index in range(len(names))]
        return {
            TAG: "frame",
            "columns": columns,
            "names": encode(names),
            "rows": encode(frame.rows),
        }
    series = nw.from_native(value, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _series_for_r(series)
    if isinstance(value, date) or getattr(getattr(value, "dtype", None), "kind", "") == "M":
        return _series_for_r(
            nw.from_native(
                pl.Series(np.atleast_1d(value) if hasattr(value, "dtype") else [value]),
                series_only=True,
            )
        )
    if isinstance(value, dict):
        return {str(key): for_r(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and any(is_dataclass(item) for item in value):
        return [for_r(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        return encode(value.ravel().tolist())
    if isinstance(value, np.ndarray | list | tuple) and np.asarray(value).dtype.kind != "U":
        return (
            value
            if getattr(value, "dtype", None) == np.bool_ and not np.ma.is_masked(value)
            else to_table(value, "value").values
        )
    return encode(value)


def _series_for_r(series: Any) -> Any:
    kind, absent = series.dtype, series.is_null().to_numpy()
    if kind in (nw.Date, nw.Datetime):
        seconds = series.dt.timestamp("us").cast(nw.Float64).to_numpy() / 1e6
        if kind == nw.Date:
            return {TAG: "date", "values": seconds / 86_400}
        return {TAG: "time", "values": seconds, "zone": kind.time_zone or "UTC"}
    if kind not in (nw.Categorical, nw.Enum):
        with suppress(InputError):
            values = to_table(series.alias("value").to_frame().to_native(), "value").values[:, 0]
            return {TAG: "logical", "values": values} if kind == nw.Boolean else values
    items = series.to_list()
    if kind == nw.Object and all(type(item) is date or is_absent(item) for item in items):
        days = pl.Series([None if is_absent(item) else item for item in items], dtype=pl.Date)
        return _series_for_r(nw.from_native(days, series_only=True))
    text = {TAG: "text", "values": list(map(str, items)), "absent": absent}
    if kind not in (nw.Categorical, nw.Enum):
        return text
    native = series.to_native()
    if kind == nw.Enum or hasattr(native, "iloc"):
        levels = native.cat.categories if hasattr(native, "iloc") else kind.categories
    else:
        levels = sorted({item for item in items if item is not None})
    ordered = bool(hasattr(native, "iloc") and native.cat.ordered)
    return {
        TAG: "factor",
        "values": text,
        "levels": encode(list(map(str, levels))),
        "ordered": ordered,
    }


def for_python(value: Any) -> Any:
    if isinstance(value, list):
        return [for_python(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get(TAG)
    if kind == "interrupt":
        raise KeyboardInterrupt
    if kind == "other":
        return default_converter.rpy2py(value["box"]["value"])
    if kind == "frame":
        columns = for_python(value["columns"]) or {}
        return pl.DataFrame(
            {str(name): column for name, column in columns.items()}, nan_to_null=True
        )
    if kind == "factor":
        return pl.Series(for_python(value["values"]), dtype=pl.Enum(for_python(value["levels"])))
    if kind in ("date", "time"):
        numbers = pl.Series(np.atleast_1d(value["values"]), nan_to_null=True)
        if kind == "date":
            return numbers.floor().cast(pl.Int32).cast(pl.Date)
        times = (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
        return times.dt.convert_time_zone(value["zone"])
    if kind == "pairs":
        names, items = for_python(value["names"]), for_python(value["values"])
        # An element with no name of its own goes by its position.
        keys = [
            name if name and name not in names[:index] else index
            for index, name in enumerate(names)
        ]
        return dict(zip(keys, items, strict=True))
    if kind == "text":
        texts = np.atleast_1d(value["values"]).tolist()
        return [None if gap else text for text, gap in zip(texts, value["absent"], strict=True)]
    if kind is None:
        return {key: for_python(item) for key, item in value.items()}
    if kind == "data":
        return decode(value).values.tocsr()
    return decode(value)
