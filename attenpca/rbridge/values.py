"""Users' data, as well as results, in wire form. R's side of this is rbridge/R/host.R."""

from dataclasses import is_dataclass
from typing import Any

import numpy as np
from rpy2.robjects import default_converter
from scipy import sparse

from ..data.checked import read_data
from ..data.containers import Table, to_table
from ..data.options import is_absent
from ..runtime.errors import InputError
from ..wire import TAG, decode, encode


def for_r(value: Any) -> Any:
    """As ``encode``, and also for users' data."""
    if sparse.issparse(value) or isinstance(value, Table):
        data = read_data(value)
        names = encode({"rows": data.rows, "columns": data.columns})
        if not data.is_sparse:
            return {TAG: "data", "values": data.values} | names
        cells = data.values.tocoo()
        parts = {"values": cells.data, "i": cells.row + 1, "j": cells.col + 1, "shape": data.shape}
        return {TAG: "data"} | encode(parts) | names
    if hasattr(value, "columns") and not is_dataclass(value):
        rows = to_table(value.iloc[:, :0], "value").rows if hasattr(value, "iloc") else None
        columns = {str(name): _column_for_r(value, name) for name in value.columns}
        return {TAG: "frame", "columns": columns, "rows": encode(rows)}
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


def _column_for_r(frame: Any, name: Any) -> Any:
    try:
        values = to_table(frame[[name]], "value").values[:, 0]
    except InputError:
        items = frame[name].to_list()
        absent = [is_absent(item) for item in items]
        return {TAG: "text", "values": list(map(str, items)), "absent": np.array(absent)}
    logical = str(frame[name].dtype).lower().startswith("bool")
    return {TAG: "logical", "values": values} if logical else values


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
        import polars as pl

        columns = {name: for_python(item) for name, item in (value["columns"] or {}).items()}
        return pl.DataFrame(columns, nan_to_null=True)
    if kind == "text":
        texts = np.atleast_1d(value["values"]).tolist()
        return [None if gap else text for text, gap in zip(texts, value["absent"], strict=True)]
    if kind is None:
        return {key: for_python(item) for key, item in value.items()}
    if kind == "data":
        return decode(value).values.tocsr()
    return decode(value)
