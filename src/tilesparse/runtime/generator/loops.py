"""What a `for` statement can loop over at run time. A loop over a tuple is unrolled instead."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import cast

from tilesparse.runtime.generator.arrays import Size, smaller


@dataclass(frozen=True, eq=False)
class Range:
    """A `range` whose bounds may be run-time values. The loop's variable is `item` of each of its numbers."""

    start: Size
    stop: Size
    step: Size = 1
    item: Callable[[Size], object] = lambda index: index

    def constant(self) -> range | None:
        """The numbers, if they are known now."""
        if isinstance(self.start, int) and isinstance(self.stop, int) and isinstance(self.step, int):
            return range(self.start, self.stop, self.step)
        return None

    def __bool__(self) -> bool:
        raise TypeError("a range is neither true nor false")

    def __iter__(self) -> Iterator[object]:
        if (numbers := self.constant()) is None:
            raise TypeError("only a `for` statement can iterate over a range whose bounds are not constants")
        return map(self.item, numbers)


class Outlined:
    """A loop whose body becomes a function of its own, and so cannot change the variables around it."""

    def emit(self, used: tuple[object, ...], body: Callable[[tuple[object, ...], object], None]) -> None:
        """Write the loop. `body(used, item)` writes an iteration, given the values that it reads."""
        raise NotImplementedError


def passes(total: int, each: int) -> Iterable[int]:
    """The starts of the fewest parts of size `each` that cover `total`. The last is moved back to end at `total`."""
    if not total % each:
        return cast(Iterable[int], Range(0, total, each))
    return cast(Iterable[int], Range(0, total, each, lambda start: smaller(start, total - each)))


def in_vectors(count: int, lanes: int) -> tuple[tuple[int, Iterable[int]], ...]:
    """Cut `range(count)` into whole vectors and then single items. Each part is its lanes and its starts."""
    whole = count - count % lanes
    return (lanes, cast(Iterable[int], Range(0, whole, lanes))), (1, cast(Iterable[int], Range(whole, count)))
