"""Plain Python values as rpy2's R objects, and back, as reticulate would convert them."""

from typing import Any

import numpy as np
from rpy2 import rinterface as ri

from ..runtime.errors import InputError


def to_sexp(value: Any) -> Any:
    if value is None:
        return ri.NULL
    if isinstance(value, dict):
        listed = to_sexp([to_sexp(item) for item in value.values()])
        if value:
            listed.names = ri.StrSexpVector(list(value))
        return listed
    if isinstance(value, ri.Sexp):
        return value
    if isinstance(value, list):
        if value and all(isinstance(item, str) for item in value):
            return ri.StrSexpVector(value)
        return ri.ListSexpVector([to_sexp(item) for item in value])
    if isinstance(value, str):
        return ri.StrSexpVector([value])
    array = np.asarray(value)
    # R's integers have 32 bits, and the lowest is its NA.
    if array.dtype.kind in "iu":
        fits = ((array > -(2**31)) & (array < 2**31)).all()
        array = array.astype(np.int32 if fits else np.float64)
    if array.dtype.kind not in "bif":
        raise InputError(f"A {type(value).__name__} has no counterpart in R.")
    kinds: dict[str, Any] = {"b": ri.BoolSexpVector, "i": ri.IntSexpVector, "f": ri.FloatSexpVector}
    flat = np.ravel(array, "F").astype(
        np.float64 if array.dtype.kind == "f" else np.int32, copy=False
    )
    vector = (
        kinds[array.dtype.kind].from_memoryview(memoryview(flat))
        if flat.size
        else kinds[array.dtype.kind]([])
    )
    if array.ndim > 1:
        vector.do_slot_assign("dim", ri.IntSexpVector(array.shape))
    return vector


def from_sexp(value: Any, hold: Any) -> Any:
    """``hold`` is np.asarray to share R's memory for the length of a call, or np.array to copy."""
    if value is ri.NULL or value.typeof == ri.RTYPES.NILSXP:
        return None
    if value.typeof == ri.RTYPES.CLOSXP and hold is np.asarray:
        return lambda *given: from_sexp(ri.SexpClosure(value)(*map(to_sexp, given)), np.array)
    if value.typeof == ri.RTYPES.VECSXP:
        items = [from_sexp(item, hold) for item in value]
        return items if value.names is ri.NULL else dict(zip(value.names, items, strict=True))
    if value.typeof == ri.RTYPES.STRSXP:
        return value[0] if len(value) == 1 else list(value)
    if value.typeof not in (ri.RTYPES.REALSXP, ri.RTYPES.INTSXP, ri.RTYPES.LGLSXP):
        return value
    if "dim" not in value.list_attrs():
        return value[0]
    shape = tuple(value.do_slot("dim"))
    array = hold(value.memoryview()).reshape(shape, order="F") if len(value) else np.zeros(shape)
    return array.astype(bool) if value.typeof == ri.RTYPES.LGLSXP else array
