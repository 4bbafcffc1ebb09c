"""Reads the transcript format, which has one JSON object for each game, as JSON Lines or as one array."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats import fields
from mindcraft_jax.game.formats.moves import with_label
from mindcraft_jax.game.formats.options import GAME_SECONDS, ReadOptions
from mindcraft_jax.game.formats.origin import origin_from_json
from mindcraft_jax.game.formats.plan_json import plan_from_json
from mindcraft_jax.game.formats.textfiles import TextFile, is_json_lines, json_items
from mindcraft_jax.game.formats.video import read_video
from mindcraft_jax.game.types import CAMERAS, PLAYERS, Belief, Game, Report, Utterance, Video
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, MATERIALS, SPLITS, WORDINGS

_SPLIT_ALIASES = {"TRAINING": "train", "VAL": "validation", "VALID": "validation", "DEV": "validation"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_Event = TypeVar("_Event")


@dataclass(frozen=True)
class Entry:
    """One game's JSON, not yet checked. `where` is the file's name and the line or item."""

    folder: Path
    where: str
    value: Any = None
    error: str | None = None

    @property
    def name(self) -> str | None:
        name = self.value.get("game") if isinstance(self.value, dict) else None
        text = str(name).strip() if type(name) in (str, int) else ""
        return text if text and text.isprintable() else None

    @property
    def video_files(self) -> list[Path]:
        videos = self.value.get("videos") if isinstance(self.value, dict) else None
        paths = videos.values() if isinstance(videos, dict) else ()
        return [_video_path(self.folder, path) for path in paths if isinstance(path, str)]


def list_entries(path: Path, options: ReadOptions) -> Iterator[Entry]:
    file = TextFile(path, path.name, options)
    objects = re.search(r'^[ \t]*\{[ \t]*"', file.text, re.MULTILINE)
    if file.text.strip() and is_json_lines(file) and not objects:
        raise MindCraftError(f"{file.label}: is no transcript, since none of its lines is a JSON object.")
    return (Entry(path.parent, *item) for item in json_items(file))


def read_entry(entry: Entry, options: ReadOptions) -> Game:
    if entry.error:
        raise MindCraftError(entry.error)
    where, warnings = entry.where, list[str]()
    value = fields.parse_object(entry.value, where, ("game", "utterances", "reports"))
    if entry.name is None:
        raise MindCraftError(f"{where}, game: expected a name, not {fields.quoted(value['game'])}.")
    utterances = _events(value["utterances"], _utterance, f"{where}, utterances", options, warnings)
    reports = _events(value["reports"], _report, f"{where}, reports", options, warnings)
    given = {key: item for key, item in value.items() if item is not None and item != ""}
    if "seconds" in given:
        seconds = _length(given["seconds"], f"{where}, seconds")
        if late := [
            event.second for events in (utterances, reports) for event in events if event.second >= seconds
        ]:
            warnings.append(
                f"{where}, seconds: the game lasts {seconds} s, so no model sees its {len(late)} later "
                f"event(s), up to second {max(late)}."
            )
    else:
        seconds = max([0, *(line.second for line in utterances), *(report.second for report in reports)]) + 1
    options.enforce(GAME_SECONDS, seconds, where)
    return Game(
        name=entry.name,
        seconds=seconds,
        utterances=utterances,
        reports=reports,
        plan=plan_from_json(given["plan"], f"{where}, plan", warnings) if "plan" in given else None,
        videos=_videos(entry, given.get("videos", {}), seconds, options, warnings),
        accounts=_accounts(given.get("accounts", [1, 2]), f"{where}, accounts"),
        split=_split(given["split"], f"{where}, split") if "split" in given else None,
        fold=_fold(given["fold"], f"{where}, fold") if "fold" in given else None,
        warnings=tuple(warnings),
        **origin_from_json(given, where),
    )


def _events(
    values: Any,
    build: Callable[[int, int, dict[str, Any], str, list[str]], _Event],
    where: str,
    options: ReadOptions,
    warnings: list[str],
) -> tuple[_Event, ...]:
    """Reads a list of events into time order. Fractions of a second order those within one second."""
    timed = []
    for index, value in enumerate(fields.parse_list(values, where)):
        at = f"{where}[{index}]"
        event = fields.parse_object(value, at, ("second", "player"))
        time = fields.parse_number(event["second"], f"{at}.second")
        options.enforce(GAME_SECONDS, abs(time), f"{at}.second")
        player = fields.parse_integer(event["player"], f"{at}.player")
        if player not in PLAYERS:
            raise MindCraftError(f"{at}.player: expected 1 or 2, not {player}.")
        timed.append((time, build(math.floor(time), player, event, at, warnings)))
    return tuple(event for _, event in sorted(timed, key=lambda pair: pair[0]))


def _utterance(second: int, player: int, event: dict[str, Any], where: str, warnings: list[str]) -> Utterance:
    text = fields.parse_object(event, where, ("text",))["text"]
    if type(text) not in (str, int, float):
        raise MindCraftError(f"{where}.text: expected text, not {fields.quoted(text)}.")
    text, dropped = _SURROGATE.subn("", str(text))
    if dropped:
        warnings.append(f"{where}.text: dropped half of a surrogate pair.")
    return with_label(Utterance(second, player, fields.join_accents(text)), event, where, warnings)


def _report(second: int, player: int, event: dict[str, Any], where: str, warnings: list[str]) -> Report:
    fields.parse_object(event, where, KINDS)
    return Report(
        second, player, *(_belief(kind, event[kind], f"{where}.{kind}", warnings) for kind in KINDS)
    )


def _belief(kind: str, value: Any, where: str, warnings: list[str]) -> Belief:
    keys = ("about", "answer") if kind == "task" else ("about", "material", "answer")
    belief = fields.parse_object(value, where, keys)
    about = fields.parse_name(belief["about"], WORDINGS, "wording", f"{where}.about")
    if kind == "task" and isinstance(belief["answer"], str):
        return Belief(about, None, fields.parse_task_answer(belief["answer"], f"{where}.answer", warnings))
    answer = fields.parse_name(belief["answer"], ANSWERS[kind], "answer", f"{where}.answer")
    return Belief(
        about, fields.parse_name(belief["material"], MATERIALS, "material", f"{where}.material"), answer
    )


def _length(value: Any, where: str) -> int:
    seconds = math.ceil(fields.parse_number(value, where))
    if seconds < 1:
        raise MindCraftError(f"{where}: a game lasts more than 0 seconds, not {fields.quoted(value)}.")
    return seconds


def _accounts(value: Any, where: str) -> tuple[int, int]:
    accounts = [fields.parse_integer(account, where) for account in fields.parse_list(value, where)]
    if tuple(sorted(accounts)) != PLAYERS:
        raise MindCraftError(f"{where}: expected [1, 2] or [2, 1], not {fields.quoted(value)}.")
    return accounts[0], accounts[1]


def _split(value: Any, where: str) -> str:
    alias = _SPLIT_ALIASES.get(fields.canonical(str(value)))
    return alias or fields.parse_name(value, SPLITS, "split", where)


def _fold(value: Any, where: str) -> int:
    fold = fields.parse_integer(value, where)
    if fold < 0:
        raise MindCraftError(f"{where}: folds count from 0, so {fold} is none.")
    return fold


def _videos(
    entry: Entry, value: Any, seconds: int, options: ReadOptions, warnings: list[str]
) -> dict[str, Video]:
    where = f"{entry.where}, videos"
    options = replace(options, gif_delays=True)
    videos: dict[str, Video] = {}
    for key, written in fields.parse_object(value, where).items():
        camera = fields.parse_name(key, CAMERAS, "camera", where)
        if written is not None and not (isinstance(written, str) and written.isprintable()):
            raise MindCraftError(f"{where}.{camera}: expected a path, not {fields.quoted(written)}.")
        if written and options.video:
            path = _video_path(entry.folder, written)
            if video := read_video(path, f"{where}.{camera}: {path.name}", seconds, options, warnings):
                videos[camera] = video
    return videos


def _video_path(folder: Path, written: str) -> Path:
    return folder / written.replace("\\", "/")
