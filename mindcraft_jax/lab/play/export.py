"""A game's folder in the release layout: writing it, correcting it and erasing it."""

import logging
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.reading import read_games
from mindcraft_jax.game.types import OUR_WORLD
from mindcraft_jax.lab.play.journal import fsync_path
from mindcraft_jax.lab.play.match import Match
from mindcraft_jax.lab.play.study import UNFINISHED, Study
from mindcraft_jax.lab.sim.recording import COLLECTION, FINISHED, write_game

EXPORT_VERSION = 2
"""Version 1 gave a line that followed a popup the popup's second, and shared any game whose goal was made."""

_CORRECTED, _STAGING = "corrected", "staging"
_FILE_KINDS = ("plan", "mcc", "web", "truth", "moves", "play1", "play2", "third")

_log = logging.getLogger(__name__)


def needs_export(match: Match) -> bool:
    """Returns whether `match` is over and has no folder yet, or has one that version 1 wrote wrongly."""
    if not match.outcome or match.erased:
        return False
    if not match.exports:
        return True
    return match.exports[-1].version == 1 and (bool(match.lines_after_popups) or _wrongly_shared(match))


def shared_at(match: Match) -> float | None:
    """Returns when `match` was first written where `build` looks, or None if it never was."""
    if match.exports and (match.outcome == FINISHED or _wrongly_shared(match)):
        return match.exports[0].at
    return None


def export(match: Match, study: Study) -> Path:
    """Writes the folder of `match` into `study`, or corrects it, and returns its path.

    An unfinished game is kept too, but where `build` does not look. The files are made outside `main_logs`,
    so a kill leaves no part of a game in the folder that is shared.
    """
    shared = study.out / COLLECTION / match.name
    folder = shared if match.outcome == FINISHED else study.folder / UNFINISHED / match.name
    staged = _staged(match, study)
    if _wrongly_shared(match) and shared.exists():
        _move(shared, folder)
    if not match.exports and not os.path.lexists(folder):
        _move(staged, folder)
    elif _chat_is_as_written(match, folder):
        log = f"mcc_{match.name}.log"
        _move(staged / log, folder / log)
        if match.exports:  # Otherwise a kill came between the folder and the journal's note of it.
            _log.warning("Corrected %s. Rebuild every dataset that holds it.", folder)
    else:
        # Someone may have taken a name out of its chat, or taken the game out of the dataset.
        copy = study.folder / _CORRECTED / match.name
        if not copy.exists():
            _move(staged, copy)
        _log.warning("%s needs correcting, but was edited or moved. The right version is %s.", folder, copy)
        folder = copy
    shutil.rmtree(study.folder / _STAGING)
    return folder


def erase(match: Match, study: Study) -> None:
    """Removes the folders of `match` from `study`. A file that someone else put in one stays."""
    with suppress(FileNotFoundError):
        shutil.rmtree(study.folder / _STAGING)
    for folder in folders_of(match, study):
        for kind in _FILE_KINDS:
            for file in folder.glob(f"{kind}_{match.name}.*"):
                file.unlink()
        fsync_path(folder)
        if not folder.is_symlink() and not any(folder.iterdir()):
            folder.rmdir()


def remove_replies(matches: list[Match], study: Study) -> None:
    """Removes a language model's cached replies in those of `matches` that are over."""
    over = {match.name for match in matches if match.outcome}
    for folder in list(study.replies_folder.glob("played_*")):
        if folder.name in over:
            shutil.rmtree(folder)


def folders_of(match: Match, study: Study) -> list[Path]:
    """Returns the folders in `study` that bear the name of `match`."""
    collections = (study.out / COLLECTION, study.folder / UNFINISHED, study.folder / _CORRECTED)
    return [folder for collection in collections if (folder := collection / match.name).is_dir()]


def remove_partial_exports(matches: list[Match], study: Study) -> None:
    """Removes the half-written copies of `matches` that a kill during a version 1 export left in `study`."""
    names = {match.name for match in matches}
    for collection in (study.out / COLLECTION, study.folder / UNFINISHED):
        for copy in list(collection.glob(".partial-*/played_*")):
            if copy.name in names:
                shutil.rmtree(copy.parent)


def _wrongly_shared(match: Match) -> bool:
    abandoned_after_goal = match.outcome != FINISHED and match.world.finished
    return abandoned_after_goal and any(export.version == 1 for export in match.exports)


def _staged(match: Match, study: Study) -> Path:
    staged = study.folder / _STAGING / match.name
    with suppress(FileNotFoundError):
        shutil.rmtree(staged.parent)
    game = match.recording.game(match.name, video=True)
    game = replace(game, played_by=study.settings.played_by, played_in=OUR_WORLD)
    write_game(game, match.recording, staged)
    for path in (*staged.iterdir(), staged):
        fsync_path(path)
    return staged


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    shutil.move(source, target)
    for folder in (target.parent, target.parent.parent):
        fsync_path(folder)


def _chat_is_as_written(match: Match, folder: Path) -> bool:
    right = tuple(match.recording.utterances)
    early = tuple(
        replace(line, second=line.second - (place in match.lines_after_popups))
        for place, line in enumerate(right)
    )
    try:
        return [game.utterances for game in read_games(folder)] in ([early], [right])
    except MindCraftError:
        return False
