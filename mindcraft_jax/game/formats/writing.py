"""Writes games in either format, so that they read back the same.

A file that is already there is replaced only if an earlier call wrote it and nobody has edited it since.
"""

import json
import os
import re
import tempfile
import zipfile
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.logs import COLOUR_CODE, DAY, QUESTIONS, clock_text
from mindcraft_jax.game.formats.moves import label_to_json, moves_to_json
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.origin import origin_to_json
from mindcraft_jax.game.formats.plan_json import plan_to_json
from mindcraft_jax.game.formats.release import video_prefixes
from mindcraft_jax.game.formats.transcript import Entry, read_entry
from mindcraft_jax.game.types import FRAME_SHAPE, Frames, Game, Report, Utterance
from mindcraft_jax.game.vocabulary import KINDS, POPUP_SECONDS
from mindcraft_jax.own_files import FileList

_NPZ_RATE = 6
"""An `.npz` repeats each frame this often, which is the lowest rate that the authors' rule knows."""
_NPZ_COMMENT = b"mindcraft-jax"
_ANY_SIZE = ReadOptions(limit_scale=1e6, video=False)
_WEB_LOG_START = "App now running on port 8080"


def write_release_game(game: Game, folder: str | os.PathLike[str]) -> None:
    """Writes a game in the authors' layout: its plan, both logs, any dialogue moves, and `.npz` videos.

    The layout has no place for `split` and `fold`.

    Args:
        game: The game. It must have a plan.
        folder: The game's own folder. The game reads back with this folder's name.
    """
    with tempfile.TemporaryDirectory(prefix="mindcraft-") as scratch:
        name = Path(folder).name
        FileList(storage.absolute(folder), "game").replace(release_files(game, name, Path(scratch)))


def release_files(game: Game, name: str, scratch: Path) -> dict[str, Path | None]:
    """Writes a game's files into `scratch`, and returns them by name. A file that the game lacks is None."""
    if reason := _why_not_in_release_layout(game):
        raise MindCraftError(f"The release layout cannot hold game {game.name!r}: {reason}.")
    assert game.plan is not None
    started = _start_time(game)
    server, web = scratch / f"mcc_{name}.log", scratch / f"web_{name}.log"
    plan, moves = scratch / f"plan_{name}.json", scratch / f"moves_{name}.json"
    videos = {
        camera: scratch / f"{start}_{name}.npz" for camera, start in video_prefixes(game.accounts).items()
    }
    _write_lines(_json_lines(plan_to_json(game.plan) | origin_to_json(game)), plan)
    _write_lines(_server_log(game, started), server)
    _write_lines([_WEB_LOG_START, *(_report_line(one, started) for one in game.reports)], web)
    if any(line.move for line in game.utterances):
        _write_lines(_json_lines(moves_to_json(game.utterances)), moves)
    for camera in videos.keys() & game.videos.keys():
        write_npz(game.videos[camera].load()[: game.seconds], videos[camera])
    return {
        path.name: path if path.exists() else None for path in (server, plan, web, moves, *videos.values())
    }


def write_transcript(games: Iterable[Game], path: str | os.PathLike[str]) -> None:
    """Writes games as one JSON Lines file. A game's `start` and `collection` are not kept.

    Args:
        games: The games, one for each line.
        path: The file. Videos go into a folder beside it, `NAME_videos`.
    """
    path, files, lines, names = Path(path), {}, [], set()
    with tempfile.TemporaryDirectory(prefix="mindcraft-") as scratch:
        for number, game in enumerate(games, 1):
            if game.name in names:
                raise MindCraftError(f"Two games are named {game.name!r}. Give each a name of its own.")
            names.add(game.name)
            videos = {camera: f"{path.stem}_videos/{number}_{camera}.npz" for camera in game.videos}
            for camera, name in videos.items():
                files[name] = Path(scratch, Path(name).name)
                write_npz(game.videos[camera].load()[: game.seconds], files[name])
            lines.append(json.dumps(_transcript_entry(game, videos), ensure_ascii=False))
            # What the reader would refuse is not written.
            read_entry(Entry(path.parent, f"Game {game.name!r}", json.loads(lines[-1])), _ANY_SIZE)
        _write_lines(lines, transcript := Path(scratch, "transcript"))
        FileList(storage.absolute(path.parent), path.name).replace(files | {path.name: transcript})


def write_npz(frames: Frames, path: Path) -> None:
    """Writes the authors' cache: BGR, with each frame six times."""
    header = {"descr": "|u1", "fortran_order": False, "shape": (_NPZ_RATE * len(frames), *FRAME_SHAPE)}
    # Unlike `np.savez_compressed`, this never holds all the copies in memory.
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        archive.open("data.npy", "w", force_zip64=True) as array,
    ):
        archive.comment = _NPZ_COMMENT
        np.lib.format.write_array_header_1_0(array, header)
        for frame in frames:
            array.write(frame[..., ::-1].tobytes() * _NPZ_RATE)


def beliefs_to_json(report: Report) -> dict[str, Any]:
    """Converts a report's three questions and answers to JSON, as transcripts and `inspect` give them."""
    beliefs = {kind: asdict(report.belief(kind)) for kind in KINDS}
    del beliefs["task"]["material"]
    return beliefs


def line_to_json(line: Utterance) -> dict[str, Any]:
    """Converts a line to JSON as the players saw it, which is without its label."""
    return {"second": line.second, "player": line.player, "text": line.text}


def _transcript_entry(game: Game, videos: dict[str, str]) -> dict[str, Any]:
    entry = {
        "game": game.name,
        "split": game.split,
        "fold": game.fold,
        **origin_to_json(game),
        "seconds": game.seconds,
        "accounts": game.accounts if game.accounts != (1, 2) else None,
        "reports": [
            {"second": report.second, "player": report.player, **beliefs_to_json(report)}
            for report in game.reports
        ],
        "utterances": [line_to_json(line) | label_to_json(line) for line in game.utterances],
        "plan": game.plan and plan_to_json(game.plan),
        "videos": videos or None,
    }
    return {key: value for key, value in entry.items() if value is not None}


def _json_lines(content: dict[str, Any]) -> list[str]:
    return [
        "{",
        ",\n".join(f"\t{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()),
        "}",
    ]


def _why_not_in_release_layout(game: Game) -> str | None:
    if game.plan is None:
        return "it has no plan"
    if game.reports and game.reports[0].second > POPUP_SECONDS:
        return (
            f"a game starts at most {POPUP_SECONDS} s before its first report, not {game.reports[0].second}"
        )
    if game.reports and game.reports[-1].second >= game.seconds:
        return "its last report comes after its end"
    if any(report.belief(kind).answer is None for report in game.reports for kind in KINDS):
        return "a report lacks an answer"
    if any(re.search(r"^\s|\s$|[\r\n\x1b\x00]", line.text) for line in game.utterances):
        return "a chat line has a line break, a terminal code or a space at one end"
    return None


def _start_time(game: Game) -> datetime:
    """Returns when the game began: on the date in its name, if it has one, and at its `start` or at noon."""
    try:
        day = datetime.strptime(game.name.split("_")[-2], "%Y%m%d")
    except (IndexError, ValueError):
        day = datetime(2021, 1, 1)
    return day + timedelta(seconds=DAY // 2 if game.start is None else game.start)


def _server_log(game: Game, started: datetime) -> list[str]:
    start = 3600 * started.hour + 60 * started.minute + started.second

    def logged(second: int, message: str, thread: str = "Server thread") -> str:
        return f"[{clock_text(start + second)}] [{thread}/INFO]: {message}"

    def join(second: int, player: int) -> str:
        role = "ONE (1)" if player == 1 else "TWO (2)"
        return f"PLAYER {names[player]} HAS JOINED.\n" + logged(second, f"THEY ARE PLAYER {role}.")

    names = {player: f"sledmcc{account}" for player, account in enumerate(game.accounts, 1)}
    seconds = [line.second for line in game.utterances]
    lines = [
        logged(line.second, f"[]<{names[line.player]}> {_escaped(line.text)}", "Async Chat Thread - #0")
        for line in game.utterances
    ]
    # The reader adds a second to a game that has reports.
    stop = game.seconds - bool(game.reports)
    lines.insert(sum(second <= stop for second in seconds), logged(stop, "Stopping the server"))
    lines.insert(sum(second < 0 for second in seconds), join(0, 2))
    return [join(min([0, *seconds]), 1), *lines]


def _escaped(text: str) -> str:
    """Escapes text that looks like a colour code, by splitting it with a real one that the reader removes."""
    return COLOUR_CODE.sub(lambda code: f"§§r{code[0][1]}", text)


def _report_line(report: Report, started: datetime) -> str:
    beliefs = {kind: report.belief(kind) for kind in KINDS}
    questions = [QUESTIONS[kind, belief.about].format(belief.material) for kind, belief in beliefs.items()]
    fields = [f"QUESTION:{text}" for text in questions] + [f"ANSWER:{b.answer}" for b in beliefs.values()]
    time = f"{started + timedelta(seconds=report.second):%a %b %d %Y %H:%M:%S} GMT+0000 (UTC)"
    return f"# [{time}] Number of records inserted: 1 # player{report.player},{';'.join(fields)}"


def _write_lines(lines: Iterable[str], path: Path) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
