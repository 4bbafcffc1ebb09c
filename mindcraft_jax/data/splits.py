"""Decides which game goes into which split."""

import logging
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mindcraft_jax.data.release import release_of, released_games
from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.game.formats.textfiles import read_json
from mindcraft_jax.game.identity import copy_groups, deal_key
from mindcraft_jax.game.pairing import reference_pairs
from mindcraft_jax.game.types import Game
from mindcraft_jax.game.vocabulary import SPLITS

_FILE_KEYS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"} | {
    split: split for split in SPLITS
}
_RULE_CYCLE = ("test", "validation", "train", "train", "train")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Splits:
    """An assignment of games to splits."""

    method: str
    """Where the assignment came from, in words."""
    by_game: Mapping[str, str]
    """A file may name games that are absent, and leave out others."""

    def official(self, built: Collection[str]) -> str | None:
        """Returns the official split's year, with a count if only some of its games were built."""
        year = release_of(built)
        official = official_splits(year).by_game if year else {}
        if any(official.get(name) != self.by_game[name] for name in built):
            return None
        return year if len(built) == len(official) else f"{year} ({len(built)} of {len(official)} games)"


def official_splits(year: str) -> Splits:
    return Splits("the built-in list", {name: game.split for name, game in released_games(year).items()})


def splits_of_games(games: Sequence[Game]) -> Splits:
    """Splits games by their `split` keys, else officially, else by the authors' rule if none has a key."""
    stated = {game.name: game.split for game in games if game.split}
    released, unstated = released_games(), [game for game in games if not game.split]
    by_method = {
        "the games' split keys": stated,
        "the built-in list": {
            game.name: released[game.name].split for game in unstated if game.name in released
        },
        "the authors' rule": {}
        if stated
        else _by_rule([game for game in games if game.name not in released]),
    }
    method = " and ".join(method for method, some in by_method.items() if some)
    return Splits(method, {name: split for some in by_method.values() for name, split in some.items()})


def _by_rule(games: Sequence[Game]) -> dict[str, str]:
    """Deals the games out in order of their number of answers. Games of one deal follow the first of them."""
    by_deal: dict[Hashable, str] = {}
    for extension in (False, True):
        group = [game for game in games if (game.collection == "new_logs") == extension]
        group.sort(key=lambda game: (-len(reference_pairs(game.reports)), f"{game.collection}/{game.name}"))
        deals = dict.fromkeys(map(deal_key, group))
        by_deal |= {deal: _RULE_CYCLE[at % len(_RULE_CYCLE)] for at, deal in enumerate(deals)}
    return {game.name: by_deal[deal_key(game)] for game in games}


def copies_to_leave_out(games: Sequence[Game], splits: Splits) -> dict[str, str]:
    """Maps each copy to leave out to the one that is kept, which is in the most held-out of their splits."""
    left_out: dict[str, str] = {}
    for group in copy_groups(game for game in games if game.name in splits.by_game):
        kept = max((game.name for game in group), key=lambda name: SPLITS.index(splits.by_game[name]))
        left_out |= {game.name: kept for game in group if splits.by_game[game.name] != splits.by_game[kept]}
    return left_out


def read_split_file(path: Path, names: Collection[str]) -> Splits:
    """Reads a split file, in which an entry is one of `names`, or a path that ends in a game's name."""
    by_game: dict[str, str] = {}
    clashes = []
    for split, entries in _split_lists(path):
        for entry in entries:
            name = entry if entry in names else re.split(r"[/\\]", entry.rstrip("/\\"))[-1]
            if by_game.setdefault(name, split) != split:
                clashes.append(f"{name} is in both {by_game[name]} and {split}")
    if clashes:
        raise MindCraftError(f"{path}: a game can be in only one split, but {'; '.join(clashes)}.")
    return Splits(f"the file {path.name}", by_game)


def _split_lists(path: Path) -> list[tuple[str, list[str]]]:
    content = read_json(path)
    if not isinstance(content, dict) or not any(map(_split_of, content)):
        raise MindCraftError(
            f"{path}: a split file maps 'training', 'validation' and 'test' to lists of games."
        )
    lists = []
    for key, entries in content.items():
        if not (split := _split_of(key)):
            _log.warning("%s: ignoring %r, which is no split. %s", path, key, suggest(key, SPLITS))
        elif isinstance(entries, list) and all(isinstance(entry, str) for entry in entries):
            lists.append((split, entries))
        else:
            raise MindCraftError(f"{path}: {key!r} must be a list of game names or paths.")
    return lists


def _split_of(key: str) -> str | None:
    return _FILE_KEYS.get(key.strip().lower())
