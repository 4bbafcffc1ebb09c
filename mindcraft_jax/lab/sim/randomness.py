"""Random draws that are the same in every process and every Python version."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")


class StableRandom:
    """A random generator built on `random()` alone, the one method whose sequence Python promises to keep."""

    def __init__(self, seed: int | str) -> None:
        self._seed = str(seed)
        generator = random.Random()
        generator.seed(self._seed, version=2)
        self.fraction = generator.random

    def fork(self, purpose: str) -> "StableRandom":
        """Returns an independent generator for `purpose`, whatever has been drawn from this one."""
        return StableRandom(f"{self._seed}/{purpose}")

    def happens(self, probability: float) -> bool:
        return self.fraction() < probability

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.fraction()

    def integer(self, low: int, high: int) -> int:
        """Draws a whole number from `low` to `high`, both included."""
        return low + int((high - low + 1) * self.fraction())

    def pick(self, items: Sequence[_Item]) -> _Item:
        return items[self.integer(0, len(items) - 1)]

    def shuffled(self, items: Iterable[_Item]) -> list[_Item]:
        return sorted(items, key=lambda _: self.fraction())
