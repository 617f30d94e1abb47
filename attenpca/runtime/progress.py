"""A progress bar for long work."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
QUIET_SECONDS = 2


def progress(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Shown only on a terminal. Short work, which is most, does not even import tqdm."""
    start, rest = time.monotonic(), iter(items)
    for done, item in enumerate(rest, 1):
        yield item
        if time.monotonic() - start > QUIET_SECONDS and sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            yield from tqdm(rest, label, total, initial=done, leave=False)
