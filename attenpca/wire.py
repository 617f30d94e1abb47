"""Results and data as the plain lists and arrays that cross to R, and back.

A record is a dictionary of its fields with its class's name under ".type". R counts a layout's
first axis fastest, so layouts are reversed in both directions. R's side is rbridge/R/wire.R.
"""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .data.containers import Table
from .results.fit import Fit, SearchPath
from .results.migration import upgrade
from .results.record import RECORDS
from .results.rotation import Rotation
from .runtime.errors import InputError

# A dictionary with this key is a record; no option or field has a name that starts with a dot.
TAG = ".type"


def encode(value: Any, name: str = "") -> Any:
    if is_dataclass(value):
        record = {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, Fit):
            record |= {
                "total_variance": value.total_variance,
                "variance_shares": value.variance_shares,
                "outside": value.further_variances,
                "correlations": value.correlations,
            }
        if isinstance(value, SearchPath):
            record["blended"] = value.blended
        if isinstance(value, Rotation):
            record["variance_shares"] = value.variance_shares
        return {TAG: type(value).__name__} | encode(record)
    if isinstance(value, dict):
        return {key: encode(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        if all(isinstance(item, str) for item in value):
            return {TAG: "text", "values": list(value)}
        value = np.array(value[::-1] if name == "layout" else value)
    if isinstance(value, np.ndarray):
        return value.astype(np.int32) if value.dtype.kind in "iu" else value
    value = value.item() if isinstance(value, np.generic) else value
    # R's integers have 32 bits.
    return float(value) if isinstance(value, int) and abs(value) >= 2**31 else value


def decode(value: Any, name: str = "") -> Any:
    if name == "layout" and isinstance(value, np.ndarray | int | float):
        return tuple(np.ravel(value)[::-1].tolist())
    if isinstance(value, list):
        return [decode(item) for item in value]
    if callable(value):
        return lambda x, rank: decode(value(x, rank))
    if not isinstance(value, dict):
        return value
    kind = value.get(TAG)
    parts = {key: decode(item, key) for key, item in value.items() if key != TAG}
    if kind == "text":
        texts = parts["values"]
        return (texts,) if isinstance(texts, str) else tuple(texts)
    if kind == "data":
        return Table(
            _matrix(parts), parts.get("columns"), parts.get("rows"), 1, parts.get("absent")
        )
    return parts if kind is None else _record(RECORDS[kind], parts)


def _matrix(parts: dict[str, Any]) -> Any:
    if "shape" not in parts:
        return parts["values"]
    values, rows, columns = (np.atleast_1d(parts[key]) for key in ("values", "i", "j"))
    places = rows.astype(np.intp) - 1, columns.astype(np.intp) - 1
    return sparse.coo_array((values, places), shape=tuple(map(int, parts["shape"])))


def _record(kind: Any, parts: dict[str, Any]) -> Any:
    """R cannot tell one value from a vector of one, but the fields' annotations can."""
    values = {}
    for field in fields(kind):
        if field.name not in parts:
            continue
        value, annotation = parts[field.name], str(field.type)
        vector = annotation == "typing.Any" and parts.get("what") != "angle"
        if annotation.startswith("dict"):
            value = value or {}
        elif value is not None and (vector or "ndarray" in annotation or "NDArray" in annotation):
            value = np.atleast_1d(value)
        elif isinstance(value, str) and "tuple" in annotation:
            value = (value,)
        values[field.name] = value
    try:
        values = upgrade(kind.__name__, values, RECORDS)
        values = {field.name: values[field.name] for field in fields(kind)}
    except KeyError as lost:
        raise InputError(
            f"This {kind.__name__} has lost its field {lost.args[0]}. Make it again."
        ) from None
    for name in ("alpha", "mask_rate"):
        if isinstance(values.get("settings", {}).get(name), np.ndarray):
            values["settings"][name] = values["settings"][name].tolist()
    return kind(**values)
