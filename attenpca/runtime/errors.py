"""The package's errors and warnings."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar

_INTERNAL = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)
_silenced: ContextVar[bool] = ContextVar("silenced", default=False)


class InputError(ValueError):
    """The data or an option cannot be used. The message gives the rule and the remedy."""


class RankError(InputError):
    """The rank cannot be fitted; the ``largest`` one can."""

    def __init__(self, message: str, largest: int = 0) -> None:
        super().__init__(message)
        self.largest = largest


class AttenpcaWarning(UserWarning):
    """A result was returned, but needs care when it is read."""


class ConvergenceWarning(AttenpcaWarning):
    """An iteration stopped short of its tolerance."""


def warn(message: str, category: type[Warning] = AttenpcaWarning) -> None:
    """Warn against the first line outside this package."""
    if _silenced.get():
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_INTERNAL):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drop the warnings of inner fits, which their caller counts and reports once.

    Unlike ``warnings.catch_warnings`` this is safe in threads.
    """
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)
