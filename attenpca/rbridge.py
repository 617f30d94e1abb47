"""R inside Python, through rpy2: hand over data and results, and run R code that uses attenpca."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rpy2 import rinterface as ri
from rpy2 import robjects
from rpy2.rinterface_lib import callbacks
from rpy2.rinterface_lib.embedded import RRuntimeError
from scipy import sparse

from . import entry
from .foundations.convert import Table, to_table
from .foundations.data import read_data
from .foundations.errors import InputError
from .wire import TAG, decode, encode

__all__ = ["from_r", "run", "to_r"]

# The sources go through R's own installer, into R's temporary folder, to get a real namespace.
# Python is the host, so reticulate is left out: loaded here, it deadlocks at exit.
_LOAD = """
function(source, entry) {
  options(attenpca.entry = entry)
  if (!isNamespaceLoaded("attenpca")) {
    copy <- file.path(tempfile(), "attenpca")
    lib <- tempfile()
    dir.create(copy, recursive = TRUE)
    dir.create(lib)
    file.copy(file.path(source, c("NAMESPACE", "R")), copy, recursive = TRUE, copy.mode = FALSE)
    description <- read.dcf(file.path(source, "DESCRIPTION"))
    description[, "Imports"] <- sub("reticulate[^,]*,", "", description[, "Imports"])
    write.dcf(description, file.path(copy, "DESCRIPTION"))
    flags <- c("--no-test-load", "--no-byte-compile", "--no-docs", "--no-staged-install")
    log <- tools::Rcmd(c("INSTALL", flags, "-l", shQuote(c(lib, copy))), stdout = TRUE, stderr = TRUE)
    if (!is.null(attr(log, "status"))) stop(paste(log, collapse = "\\n"))
    library(attenpca, lib.loc = lib)
  }
  library(attenpca)
  asNamespace("attenpca")
}
"""
# rpy2 swallows what a callback raises, so it is kept here until R has unwound.
_pending: list[BaseException] = []


def to_r(value: Any) -> Any:
    """An rpy2 object: a result as the R package's own S3 object, or data as R holds it.

    Arrays become vectors and matrices, frames become data frames, and sparse data becomes a Matrix.
    """
    if isinstance(value, ri.Sexp):
        return value
    return robjects.default_converter.rpy2py(_internal("from_wire")(_to_sexp(_for_r(value))))


def from_r(value: Any) -> Any:
    """The inverse of ``to_r``. Data frames become Polars frames, and NA becomes NaN or null.

    What has no counterpart, such as a function, is returned as it is.
    """
    return _for_python(_from_sexp(_internal("for_python")(value), np.array))


def run(code: str | Path, /, **variables: Any) -> Any:
    """Run R code, or the script at a ``Path``, with attenpca attached; return its last value.

    ``variables`` are first assigned in R's global environment, by ``to_r``. R prints as Rscript
    would. An R error is raised as rpy2's ``RRuntimeError``.

    Examples
    --------
    >>> run("invisible(fit_projector(USArrests, k, scale = TRUE))", k=2).variance_shares.round(3)
    array([0.62 , 0.247])
    """
    if not isinstance(code, str | Path):
        raise InputError(f"code must be R code as a str, or a Path; got {type(code).__name__}.")
    for name, value in variables.items():
        ri.globalenv[name] = to_r(value)
    text = code.read_text(encoding="utf-8-sig") if isinstance(code, Path) else code
    with _console():
        return from_r(_internal("run_code")(ri.StrSexpVector([text])))


@contextmanager
def _console() -> Iterator[None]:
    """Send R's output to Python's streams, and raise what interrupted it."""
    _pending.clear()
    with (
        callbacks.obj_in_module(callbacks, "consolewrite_print", sys.stdout.write),
        callbacks.obj_in_module(callbacks, "consolewrite_warnerror", sys.stderr.write),
    ):
        try:
            yield
        except RRuntimeError:
            if not _pending:
                raise
    if _pending:
        raise _pending.pop()


def _serve(version: Any, name: Any, arguments: Any) -> Any:
    try:
        return _to_sexp(entry.call(version[0], name[0], _from_sexp(arguments, np.asarray)))
    except BaseException as problem:
        _pending.append(problem)
        return ri.NULL


@cache
def _namespace() -> tuple[Any, Any]:
    """The R package's namespace, and the callback, which must outlive R's use of it."""
    here = Path(__file__).parent
    source = here / "_rpackage" if (here / "_rpackage").is_dir() else here.parent / "rbridge"
    callback = ri.rternalize(_serve)
    return ri.evalr(_LOAD)(ri.StrSexpVector([str(source)]), callback), callback


def _internal(name: str) -> Any:
    return _namespace()[0][name]


def _for_r(value: Any) -> Any:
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
        return {str(key): _for_r(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and any(is_dataclass(item) for item in value):
        return [_for_r(item) for item in value]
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
        absent = [item is None or str(item != item) != "False" for item in items]
        return {TAG: "text", "values": list(map(str, items)), "absent": np.array(absent)}
    logical = str(frame[name].dtype).lower().startswith("bool")
    return {TAG: "logical", "values": values} if logical else values


def _for_python(value: Any) -> Any:
    if isinstance(value, list):
        return [_for_python(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get(TAG)
    if kind == "other":
        return robjects.default_converter.rpy2py(value["box"]["value"])
    if kind == "frame":
        import polars as pl

        columns = {name: _for_python(item) for name, item in (value["columns"] or {}).items()}
        return pl.DataFrame(columns, nan_to_null=True)
    if kind == "text":
        texts = np.atleast_1d(value["values"]).tolist()
        return [None if gap else text for text, gap in zip(texts, value["absent"], strict=True)]
    if kind is None:
        return {key: _for_python(item) for key, item in value.items()}
    if kind == "data":
        return decode(value).values.tocsr()
    return decode(value)


def _to_sexp(value: Any) -> Any:
    """What reticulate does with the same plain values."""
    if value is None:
        return ri.NULL
    if isinstance(value, dict):
        listed = _to_sexp([_to_sexp(item) for item in value.values()])
        if value:
            listed.names = ri.StrSexpVector(list(value))
        return listed
    if isinstance(value, ri.Sexp):
        return value
    if isinstance(value, list):
        if value and all(isinstance(item, str) for item in value):
            return ri.StrSexpVector(value)
        return ri.ListSexpVector([_to_sexp(item) for item in value])
    if isinstance(value, str):
        return ri.StrSexpVector([value])
    array = np.asarray(value)
    if array.dtype.kind not in "bif":
        raise InputError(f"A {type(value).__name__} has no counterpart in R.")
    kinds = {"b": ri.BoolSexpVector, "i": ri.IntSexpVector, "f": ri.FloatSexpVector}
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


def _from_sexp(value: Any, hold: Any) -> Any:
    """``hold`` is np.asarray to share R's memory for the length of a call, or np.array to copy."""
    if value is ri.NULL or value.typeof == ri.RTYPES.NILSXP:
        return None
    if value.typeof == ri.RTYPES.CLOSXP and hold is np.asarray:
        return lambda *given: _from_sexp(ri.SexpClosure(value)(*map(_to_sexp, given)), np.array)
    if value.typeof == ri.RTYPES.VECSXP:
        items = [_from_sexp(item, hold) for item in value]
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
