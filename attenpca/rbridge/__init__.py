"""R inside Python, through rpy2: hand over data and results, and run R code that uses attenpca."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rpy2 import rinterface as ri
from rpy2.rinterface_lib import callbacks, openrlib
from rpy2.rinterface_lib.embedded import RRuntimeError
from rpy2.robjects import default_converter

from .. import entry
from ..runtime.errors import InputError
from .sexp import from_sexp, to_sexp
from .values import for_python, for_r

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
    arguments <- c("INSTALL", flags, "-l", shQuote(c(lib, copy)))
    log <- tools::Rcmd(arguments, stdout = TRUE, stderr = TRUE)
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
    with _session():
        return default_converter.rpy2py(_internal("from_wire")(to_sexp(for_r(value))))


def from_r(value: Any) -> Any:
    """The inverse of ``to_r``. Data frames become Polars frames, and NA becomes NaN or null.

    What has no counterpart, such as a function, is returned as it is.
    """
    with _session():
        return for_python(from_sexp(_internal("for_python")(value), np.array))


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
    text = code.read_text(encoding="utf-8-sig") if isinstance(code, Path) else code
    lines = ri.StrSexpVector([text.replace("\r\n", "\n")])
    with _session(), _console():
        for name, value in variables.items():
            ri.globalenv[name] = to_r(value)
        return for_python(from_sexp(_internal("run_code")(lines), np.array))


@contextmanager
def _session() -> Iterator[None]:
    """R takes one thread at a time; and rpy2's conversion rules are the caller's, or none."""
    with openrlib.rlock, default_converter.context():
        yield


@contextmanager
def _console() -> Iterator[None]:
    """Send R's output to Python's streams, and raise what interrupted it."""
    _pending.clear()
    with (
        callbacks.replace_in_module(callbacks, "consolewrite_print", sys.stdout.write),
        callbacks.replace_in_module(callbacks, "consolewrite_warnerror", sys.stderr.write),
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
        return to_sexp(entry.call(version[0], name[0], from_sexp(arguments, np.asarray)))
    except BaseException as problem:
        _pending.append(problem)
        return ri.NULL


@cache
def _namespace() -> tuple[Any, Any]:
    """The R package's namespace, and the callback, which must outlive R's use of it."""
    here = Path(__file__).parent.parent
    source = here / "_rpackage" if (here / "_rpackage").is_dir() else here.parent / "rbridge"
    callback = ri.rternalize(_serve)
    load: Any = ri.evalr(_LOAD)
    return load(ri.StrSexpVector([str(source)]), callback), callback


def _internal(name: str) -> Any:
    return _namespace()[0][name]
