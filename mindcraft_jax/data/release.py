"""The games that the authors released: their names, official splits and counts of chat lines.

`release_counts.csv` was counted from the split files and dialogue-move labels of Bara et al. (2023).
"""

import csv
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import resources
from typing import NamedTuple

from mindcraft_jax.errors import MindCraftError

RELEASES = ("2021", "2023")
"""The release of 2023 has all the games of 2021, in the same splits, and those of `new_logs`."""


class ReleasedGame(NamedTuple):
    collection: str
    split: str
    chat: tuple[int, int]
    """For account 1 and account 2, the number of seconds in which it has a line, anywhere in the log."""


@cache
def released_games(year: str = RELEASES[-1]) -> Mapping[str, ReleasedGame]:
    """Returns a release's games, by name."""
    if year not in RELEASES:
        raise MindCraftError(f"The releases are {' and '.join(RELEASES)}, not {year!r}.")
    text = (resources.files(__package__) / "release_counts.csv").read_text(encoding="utf-8")
    return {
        row["game"]: ReleasedGame(
            row["collection"], row["split"], (int(row["account1_lines"]), int(row["account2_lines"]))
        )
        for row in csv.DictReader(text.splitlines())
        if year == "2023" or row["collection"] != "new_logs"
    }


def release_of(names: Iterable[str]) -> str | None:
    """Returns the earliest release that has all the released games among `names`, or None if none is."""
    known = released_games().keys() & names
    return next(year for year in RELEASES if known <= released_games(year).keys()) if known else None
