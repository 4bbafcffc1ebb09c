"""Reads one game's folder in the release layout."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.logs import DAY, ServerLog, clock_text, read_server_log, read_web_log
from mindcraft_jax.game.formats.moves import read_game_moves
from mindcraft_jax.game.formats.options import GAME_SECONDS, ReadOptions
from mindcraft_jax.game.formats.origin import origin_from_json
from mindcraft_jax.game.formats.plan_json import plan_from_json
from mindcraft_jax.game.formats.textfiles import TextFile, parse_json
from mindcraft_jax.game.formats.video import VIDEO_SUFFIXES, read_video
from mindcraft_jax.game.frames import NO_CROP, third_person_crop
from mindcraft_jax.game.types import Game, Report, Video
from mindcraft_jax.game.vocabulary import POPUP_SECONDS

COLLECTIONS = ("main_logs", "saved_logs", "new_logs")
PLAN, SERVER_LOG, WEB_LOG = "plan*json", "mcc*log", "web*log"
MOVES_FILE = "moves_*json"
CAMERA_FILES = ("play1*", "play2*", "third*")
GAME_FILES = (
    PLAN,
    SERVER_LOG,
    WEB_LOG,
    *(camera + suffix for camera in CAMERA_FILES for suffix in VIDEO_SUFFIXES),
)


def matching(files: Iterable[Path], *patterns: str) -> list[Path]:
    """Returns the files whose names match a pattern, in any letter case. A gzipped log counts as a log."""
    names = ((file, file.name.lower().replace("log.gz", "log")) for file in files)
    return [file for file, name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def video_prefixes(accounts: tuple[int, int]) -> dict[str, str]:
    """Returns how each camera's file name starts. The files are numbered by account, not by player."""
    return {"player1": f"play{accounts[0]}", "player2": f"play{accounts[1]}", "third": "third"}


def read_release_game(name: str, collection: str, files: Sequence[Path], options: ReadOptions) -> Game:
    """Reads the game in `files`. Messages name each file without its folder."""
    warnings: list[str] = []
    _require_logs_and_plan(files)
    # Programs wrote these, so a byte that is not UTF-8 is a console's noise, and no sign of another encoding.
    plan_file, server_file, web_file = (
        TextFile(path, path.name, options, noisy=True)
        for path in [_pick_one(matching(files, pattern), warnings) for pattern in (PLAN, SERVER_LOG, WEB_LOG)]
    )
    warnings += plan_file.warnings
    plan_json = parse_json(plan_file.text, plan_file.label, options)
    plan = plan_from_json(plan_json, plan_file.label, warnings)
    server = read_server_log(server_file, warnings)
    reports = read_web_log(web_file, server.joined, warnings)
    both_logs = f"{server_file.label} and {web_file.label}"
    start, seconds = _span(server, reports, both_logs, warnings)
    options.enforce(GAME_SECONDS, seconds, both_logs)
    lines = server.utterances
    if label_files := matching(files, MOVES_FILE):
        path = _pick_one(label_files, warnings)
        lines = read_game_moves(TextFile(path, path.name, options, noisy=True), lines, warnings)
    game = Game(
        name=name,
        seconds=seconds,
        utterances=tuple(replace(line, second=line.second - start) for line in lines),
        reports=tuple(replace(report, second=report.second - start) for report in reports),
        plan=plan,
        accounts=server.accounts,
        start=start % DAY,
        collection=collection,
        **origin_from_json(plan_json, plan_file.label),
    )
    videos = _videos(game, files, options, warnings) if options.video else {}
    return replace(game, videos=videos, warnings=tuple(warnings))


def _require_logs_and_plan(files: Sequence[Path]) -> None:
    needed = {PLAN: "plan", SERVER_LOG: "server log", WEB_LOG: "web log"}
    if missing := [f"{what} ({pattern})" for pattern, what in needed.items() if not matching(files, pattern)]:
        raise MindCraftError(f"the {' and the '.join(missing)} {'are' if missing[1:] else 'is'} missing.")


def _pick_one(candidates: Sequence[Path], warnings: list[str]) -> Path:
    """Picks the first file by name, with an original before a copy such as `web_1 (2).log`."""
    first, *others = sorted(candidates, key=lambda path: (path.stem, path.name))
    if others:
        names = ", ".join(other.name for other in others)
        warnings.append(f"{first.name}: took this file, and not {names}, which matches the same pattern.")
    return first


def _span(server: ServerLog, reports: Sequence[Report], where: str, warnings: list[str]) -> tuple[int, int]:
    """Computes the game's start and length by the authors' rule."""
    start, end = server.joined, server.ended
    if reports:
        first, last = reports[0].second, reports[-1].second
        if first > server.running_until or last < start:
            warnings.append(
                f"{where}: the clocks do not overlap. The game runs {clock_text(start)} to "
                f"{clock_text(end)}, and the reports {clock_text(first)} to {clock_text(last)}."
            )
        start, end = max(start, first - POPUP_SECONDS), max(end, last) + 1
    if end <= start:
        warnings.append(f"{where}: the game ends no later than it starts, and counts as 1 s long.")
    return start, max(end - start, 1)


def _videos(game: Game, files: Sequence[Path], options: ReadOptions, warnings: list[str]) -> dict[str, Video]:
    videos: dict[str, Video] = {}
    for camera, prefix in video_prefixes(game.accounts).items():
        crop = third_person_crop(game.collection) if camera == "third" else NO_CROP
        unread = matching(files, f"{prefix}*")
        for suffix in VIDEO_SUFFIXES:
            if camera not in videos and (candidates := matching(unread, f"*{suffix}")):
                path = _pick_one(candidates, warnings)
                unread = [file for file in unread if file not in candidates]
                if video := read_video(path, path.name, game.seconds, options, warnings, crop):
                    videos[camera] = video
                    # The authors' `.npz` is a cache of the GIF beside it.
                    unread = [file for file in unread if file != path.with_suffix(".gif")]
        warnings += [_skipped_video_warning(file) for file in unread]
    return videos


def _skipped_video_warning(file: Path) -> str:
    if file.suffix.lower() in VIDEO_SUFFIXES:
        return f"{file.name}: not read, since its camera has another video."
    return f"{file.name}: not read, since a video's name ends in one of {', '.join(VIDEO_SUFFIXES)}."
