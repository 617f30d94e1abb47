"""What every result that users can store has in common."""

from importlib import import_module
from typing import Any

from ..runtime.errors import InputError
from .migration import upgrade

# By class name, for results that come back from R.
RECORDS: dict[str, Any] = {}


class Record:
    """Pickles under its public name, so that files can move, and is upgraded on opening."""

    def __init_subclass__(cls) -> None:
        cls.__module__ = "attenpca"
        RECORDS[cls.__name__] = cls

    def _repr_html_(self) -> str | None:
        """For notebooks. Parts of results have no summary, and show as text."""
        try:
            return str(import_module("attenpca.report").summary(self).as_html())
        except InputError:
            return None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(upgrade(type(self).__name__, state, RECORDS))
