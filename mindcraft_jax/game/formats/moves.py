"""Reads and writes dialogue-move labels: in a transcript, beside the logs, and in the 2023 authors' file."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.fields import (
    canonical,
    parse_list,
    parse_name,
    parse_object,
    printable,
    quoted,
)
from mindcraft_jax.game.formats.logs import CLOCK, DAY, clock_text, clock_to_seconds
from mindcraft_jax.game.formats.textfiles import TextFile, parse_json, read_json
from mindcraft_jax.game.types import Game, Utterance
from mindcraft_jax.game.vocabulary import MOVES, NO_ITEM, SLOT_VALUES, SLOTS

FORMAT_VERSION = 1
_MOVES = {canonical(move): move for move in MOVES}
_KEY = re.compile(rf"(?:.*[/\\])?(?P<game>[^/\\]+)[/\\][^/\\]+#\[{CLOCK}\]:(?P<account>[12])>")

Label = tuple[str, tuple[str, ...]]
"""A move and its items."""


def parse_label(move: Any, items: Any, where: str) -> Label:
    move = _MOVES[parse_name(move, tuple(_MOVES), "move", where)]
    names = [parse_name(item, SLOT_VALUES, "item", where) for item in parse_list(items, where)]
    names = [name for name in names if name != NO_ITEM]
    if len(names) > SLOTS:
        raise MindCraftError(f"{where}: a move has at most {SLOTS} items, not {len(names)}.")
    return move, tuple(names)


def with_label(line: Utterance, entry: Mapping[str, Any], where: str, warnings: list[str]) -> Utterance:
    """Gives the line the `move` and `items` of `entry`. A bad label gets a warning, so the game is kept."""
    if not entry.get("move"):
        return line
    try:
        move, items = parse_label(entry["move"], entry.get("items") or [], where)
    except MindCraftError as error:
        warnings.append(f"{error} The line is left unlabelled.")
        return line
    return replace(line, move=move, items=items)


def label_to_json(line: Utterance) -> dict[str, Any]:
    return {"move": line.move, "items": list(line.items)} if line.move else {}


# A game's own file


def moves_to_json(lines: Sequence[Utterance]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "lines": list(map(label_to_json, lines))}


def read_game_moves(file: TextFile, lines: Sequence[Utterance], warnings: list[str]) -> tuple[Utterance, ...]:
    """Labels `lines` from a game's own file, which has one entry for each line of chat."""
    try:
        stored = parse_object(parse_json(file.text, file.label), file.label, ("format_version", "lines"))
        if stored["format_version"] != FORMAT_VERSION:
            raise MindCraftError(f"{file.label}: its format is not {FORMAT_VERSION}. Upgrade mindcraft-jax.")
        entries = [parse_object(one, file.label) for one in parse_list(stored["lines"], file.label)]
        if len(entries) != len(lines):
            raise MindCraftError(
                f"{file.label}: it labels {len(entries)} lines, and the log has {len(lines)}."
            )
    except MindCraftError as error:
        warnings.append(f"{error} The chat is left unlabelled.")
        return tuple(lines)
    return tuple(
        with_label(line, entry, f"{file.label}, lines[{at}]", warnings)
        for at, (line, entry) in enumerate(zip(lines, entries, strict=True))
    )


# The authors' file


@dataclass(frozen=True)
class GameLabels:
    """One game's labels from the authors' file, keyed by time of day and account."""

    labels: Mapping[tuple[int, int], Label]

    def attach(self, game: Game) -> Game:
        lines = list(game.utterances)
        for key, at in self._matches(game).items():
            move, items = self.labels[key]
            lines[at] = replace(lines[at], move=move, items=items)
        return replace(game, utterances=tuple(lines))

    def unmatched(self, game: Game) -> list[str]:
        spare = sorted(self.labels.keys() - self._matches(game).keys())
        return [f"{game.name} at {clock_text(time)}, account {account}" for time, account in spare]

    def _matches(self, game: Game) -> dict[tuple[int, int], int]:
        """Finds each label's line: the speaker's first one in that second, as the authors read it."""
        first: dict[tuple[int, int], int] = {}
        if game.start is not None:
            for at, line in enumerate(game.utterances):
                first.setdefault(((game.start + line.second) % DAY, game.accounts[line.player - 1]), at)
        return {key: at for key, at in first.items() if key in self.labels}


def read_label_file(path: Path) -> dict[str, GameLabels]:
    """Reads the authors' `dialogue_move_labels.json`, and groups its labels by game."""
    by_game: dict[str, dict[tuple[int, int], Label]] = defaultdict(dict)
    for key, value in parse_object(read_json(path), str(path)).items():
        if not ((found := _KEY.fullmatch(key.strip())) and isinstance(value, str)):
            raise MindCraftError(
                f'{path}: expected entries like "main_logs/GAME/mcc_GAME.log#[14:40:28]:1>": '
                f'"Inquiry-Recipe#RED_WOOL#IGNORE#IGNORE", not {quoted(key)}: {quoted(value)}.'
            )
        move, *items = value.split("#")
        label = parse_label(move, items, f"{path}, {printable(key)}")
        by_game[found["game"]][clock_to_seconds(found, None), int(found["account"])] = label
    if not by_game:
        raise MindCraftError(f"{path}: the file has no labels.")
    return {game: GameLabels(labels) for game, labels in by_game.items()}
