"""Items that are made anew on each pass and never held together: here, or on Dask's scheduler."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any
from uuid import uuid4

from .arrays import slices
from .threads import map_blocks, one_blas_thread

# Dask adds up this many parts' sums in one task.
FAN_IN = 8
ROUNDS = 16


@dataclass(frozen=True)
class Stream:
    """``items`` makes those of a part, given its place. ``remote`` parts are Dask's delayed ones.

    It pickles without its parts, so that a task may close over whatever holds it.
    """

    parts: Sequence[Any]
    items: Callable[[int, Any], Iterable[Any]]
    remote: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream, ((), None, self.remote)

    def then(self, function: Callable[[Any], Iterable[Any]]) -> "Stream":
        """With each item replaced by those that ``function`` makes from it."""
        items = self.items
        return replace(
            self, items=lambda *part: (new for old in items(*part) for new in function(old))
        )

    def map(self, function: Callable[[Any], Any]) -> list[Any]:
        return list((self.sum(lambda item: ((function(item),),)) or [()])[0])

    def in_rounds(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        """As ``map``, a share of the parts at a time, for results that are copied as they come."""
        for run in slices(len(self.parts), 1, max(len(self.parts) // ROUNDS, 2 * FAN_IN)):
            some = Stream(self.parts[run], partial(_from_place, self.items, run.start), self.remote)
            yield from some.map(function)

    def sum(self, function: Callable[[Any], tuple[Any, ...]]) -> list[Any]:
        """Of the tuples that ``function`` returns, entry by entry and in order."""
        items = self.items

        def of_part(place: int, part: Any) -> list[Any]:
            return added(map(function, items(place, part)))

        if not self.remote:
            return added(map_blocks(lambda pair: of_part(*pair), list(enumerate(self.parts))))
        from dask import delayed

        def on_worker(place: int, part: Any) -> list[Any]:
            with one_blas_thread():
                return of_part(place, part)

        task = delayed(on_worker, name=f"attenpca-{uuid4().hex}", traverse=False)
        sums = [task(*pair) for pair in enumerate(self.parts)]
        while len(sums) > 1:
            sums = [delayed(added)(sums[i : i + FAN_IN]) for i in range(0, len(sums), FAN_IN)]
        return list(sums[0].compute())


def _from_place(items: Callable[[int, Any], Any], first: int, place: int, part: Any) -> Any:
    return items(first + place, part)


def added(results: Iterable[Sequence[Any]]) -> list[Any]:
    totals: list[Any] = []
    for result in filter(len, results):
        totals = list(map(add, totals, result)) if totals else list(result)
    return totals


def each_block(function: Callable[[Any], Any], blocks: Sequence[Any] | Stream) -> Iterable[Any]:
    return blocks.map(function) if isinstance(blocks, Stream) else map_blocks(function, blocks)


def sum_blocks(
    function: Callable[[Any], tuple[Any, ...]], blocks: Sequence[Any] | Stream
) -> list[Any]:
    """Add up what ``function`` returns for each block, in order, so threads change no digit."""
    return (
        blocks.sum(function) if isinstance(blocks, Stream) else added(map_blocks(function, blocks))
    )


def derived(
    function: Callable[[Any], Any], blocks: Sequence[Any] | Stream
) -> Sequence[Any] | Stream:
    """``function``'s results, which are kept only if the blocks are."""
    if isinstance(blocks, Stream):
        return blocks.then(lambda block: [function(block)])
    return list(map_blocks(function, blocks))
