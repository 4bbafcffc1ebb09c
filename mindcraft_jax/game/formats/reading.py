"""Finds and reads the games under a path: release folders, else transcripts, else zips."""

import logging
import os
import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.archives import is_hidden, unpack
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.game.formats.options import DEFAULT_OPTIONS, ReadOptions
from mindcraft_jax.game.formats.release import (
    CAMERA_FILES,
    COLLECTIONS,
    GAME_FILES,
    MOVES_FILE,
    PLAN,
    SERVER_LOG,
    WEB_LOG,
    matching,
    read_release_game,
)
from mindcraft_jax.game.formats.textfiles import LFS_POINTER
from mindcraft_jax.game.formats.transcript import list_entries, read_entry
from mindcraft_jax.game.types import Game

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GameSource:
    """A game to read later or in another process. One from a zip lasts only for its `find_games` block."""

    name: str
    location: str
    """Where the game is, for messages."""
    files: tuple[Path, ...]
    """Every file that the game is read from."""
    _read: Callable[[ReadOptions], Game] = field(repr=False, compare=False)
    _prefix: str = field(repr=False, compare=False)
    """Turns the reader's messages, which name files without their folder, into full ones."""

    def read(self, options: ReadOptions = DEFAULT_OPTIONS) -> Game:
        try:
            game = self._read(options)
        except MindCraftError as error:
            raise type(error)(printable(f"{self._prefix}{error}")) from None
        if options.strict and game.warnings:
            message = f"{self._prefix}{' '.join(game.warnings)} (An error under --strict.)"
            raise MindCraftError(printable(message))
        return game

    def changed_by(self, change: Callable[[Game], Game]) -> "GameSource":
        return replace(self, _read=partial(_read_and_change, self._read, change))


def _read_and_change(
    read: Callable[[ReadOptions], Game], change: Callable[[Game], Game], options: ReadOptions
) -> Game:
    return change(read(options))


def reject_duplicate_names(sources: Sequence[GameSource]) -> list[GameSource]:
    """Returns the sources, changed so that any two with the same name fail when they are read."""
    by_name = defaultdict(list)
    for source in sources:
        by_name[source.name].append(source)

    def checked(source: GameSource) -> GameSource:
        twin = next((other for other in by_name[source.name] if other is not source), None)
        if twin is None:
            return source
        message = f"{source.location}: two games are named {source.name!r}. The other is {twin.location}."
        return replace(source, _read=partial(_fail, message), _prefix="")

    return [checked(source) for source in sources]


def _fail(message: str, options: ReadOptions) -> NoReturn:
    raise MindCraftError(message)


SPLIT_FILE = "dataset_splits.json"
_RUN_FILES = {"metrics.jsonl": "run.json", "predictions.jsonl": "scores.json"}
"""A run's JSON Lines files, each with the file beside it by which it is recognised."""
_ZIP_DEPTH = 2
_SNIFFED_BYTES = 2**20


@dataclass(frozen=True)
class _SearchRoot:
    """A folder on disk, and what messages call it."""

    path: Path
    label: str
    zip_depth: int = 0

    def show(self, path: Path) -> str:
        return str(Path(self.label) / path.relative_to(self.path))


@dataclass
class Search:
    """Collects the games and split files under the paths that are added to it."""

    options: ReadOptions
    scratch: Path
    """Where zips are unpacked."""
    sources: list[GameSource] = field(default_factory=list)
    split_files: list[Path] = field(default_factory=list)
    """The split files nearest to the top folder come first."""
    _zip_growth: int = 0
    _zips: list[_SearchRoot] = field(default_factory=list)

    def add(self, path: Path) -> None:
        full = Path(os.path.abspath(path))  # noqa: PTH100 (resolving links would rename a linked game)
        if path.is_dir():
            self._add_folder(_SearchRoot(full, str(path)))
        elif not path.exists():
            raise MindCraftError(f"{path}: no such file or folder.")
        elif matching([path], *GAME_FILES) and not _is_transcript(path):
            raise MindCraftError(f"{path}: this is one file of a game. Give the game's folder.")
        elif matching([path], "*.zip") or (path.is_file() and zipfile.is_zipfile(path)):
            self._add_zip(full, _SearchRoot(full.parent, str(path.parent)))
        else:
            self._add_transcript(full, _SearchRoot(full.parent, str(path.parent)))

    def with_zip_paths(self, message: str) -> str:
        """Rewrites `message` so that it names each unpacked file by its place in the zip."""
        for root in self._zips:
            message = message.replace(str(root.path), root.label)
        return message

    def _add_folder(self, root: _SearchRoot) -> None:
        folders = dict(_walk(root.path, set()))
        games = _game_folders(folders)
        files = [file for listed in folders.values() for file in listed]
        self.split_files += sorted(matching(files, SPLIT_FILE), key=lambda file: len(file.parts))
        loose = [file for folder, listed in folders.items() if folder not in games for file in listed]
        transcripts = [file for file in loose if _is_transcript(file)]
        zips = matching(loose, "*.zip") if root.zip_depth < _ZIP_DEPTH else []
        if games:
            self.sources += [_release_source(folder, folders[folder], root) for folder in games]
            skipped = transcripts + zips
        elif transcripts:
            for file in transcripts:
                self._add_transcript(file, root)
            skipped = zips
        else:
            for file in zips:
                self._add_zip(file, root)
            skipped = []
        for file in skipped:
            logger.warning(
                printable(f"{root.show(file)}: not read, since {root.label} holds other games too.")
            )

    def _add_zip(self, path: Path, root: _SearchRoot) -> None:
        # Under the zip's name, which may be the game's or the collection's.
        target = self.scratch / str(len(self._zips)) / (path.stem.strip(".") or "games")
        self._zip_growth = unpack(path, root.show(path), target, self.options, self._zip_growth)
        self._zips.append(_SearchRoot(target, root.show(path), root.zip_depth + 1))
        self._add_folder(self._zips[-1])

    def _add_transcript(self, path: Path, root: _SearchRoot) -> None:
        prefix = root.show(path).removesuffix(path.name)
        try:
            entries = list(list_entries(path, self.options))
        except MindCraftError as error:
            fail = partial(_fail, str(error))
            self.sources.append(GameSource(path.name, root.show(path), (path,), fail, prefix))
            return
        for entry in entries:
            videos = filter(os.path.isfile, entry.video_files)
            location = f"{prefix}{entry.where}"
            read = partial(read_entry, entry)
            self.sources.append(
                GameSource(entry.name or entry.where, location, (path, *videos), read, prefix)
            )


def _walk(folder: Path, ancestors: set[Path]) -> Iterator[tuple[Path, list[Path]]]:
    """Yields each folder with its files, in order of name. Links are followed, but not in circles."""
    real = folder.resolve()
    if real in ancestors or _is_built_dataset(folder):
        return
    children = sorted(child for child in folder.iterdir() if not is_hidden(child.name))
    yield folder, [child for child in children if child.is_file()]
    for child in filter(Path.is_dir, children):
        yield from _walk(child, ancestors | {real})


def _is_built_dataset(folder: Path) -> bool:
    """Recognises a folder that `build` wrote or is writing, since one may lie among the games."""
    finished = folder.parent.name == "mindcraft" and (folder / "outline.jsonl").is_file()
    return finished or folder.name.startswith("mindcraft-incomplete-")


def _game_folders(folders: dict[Path, list[Path]]) -> list[Path]:
    """Finds the folders of whole games, and those that look like a game with files missing."""
    whole, partial_games = set(), set()
    for folder, files in folders.items():
        plan, server, web = (bool(matching(files, pattern)) for pattern in (PLAN, SERVER_LOG, WEB_LOG))
        # A transcript's videos may lie in a folder with the game's name, so those alone do not count.
        remains = plan or (folder.parent.name in COLLECTIONS and matching(files, *GAME_FILES))
        if plan and server and web:
            whole.add(folder)
        elif server or web or (remains and not any(map(_is_transcript, files))):
            partial_games.add(folder)
    containers = {parent for folder in whole | partial_games for parent in folder.parents}
    return sorted(
        whole | {folder for folder in partial_games - containers if whole.isdisjoint(folder.parents)}
    )


def _release_source(folder: Path, files: list[Path], root: _SearchRoot) -> GameSource:
    collection = next((parent.name for parent in folder.parents if parent.name in COLLECTIONS), "")
    name = os.fsencode(folder.name).decode(errors="replace")
    used = tuple(matching(files, *GAME_FILES, *CAMERA_FILES, MOVES_FILE))
    read = partial(read_release_game, name, collection, used)
    return GameSource(name, root.show(folder), used, read, f"{root.show(folder)}: ")


def _is_transcript(path: Path) -> bool:
    """Recognises any `.jsonl` file that is not a run's, and a `.json` file that has reports.

    A `.json` file that Git LFS has not fetched may hold games. It counts, so that reading it names the cause.
    """
    if path.name in _RUN_FILES and path.with_name(_RUN_FILES[path.name]).is_file():
        return False
    if not matching([path], "*.json"):
        return bool(matching([path], "*.jsonl"))
    with path.open("rb") as file:
        head = file.read(_SNIFFED_BYTES).replace(b"\0", b"")
    if head.startswith(LFS_POINTER):
        return not matching([path], SPLIT_FILE, *GAME_FILES, MOVES_FILE)
    return re.search(rb'"reports"\s*:\s*\[', head) is not None


@dataclass(frozen=True)
class Corpus:
    sources: list[GameSource]
    """The games, in order of path and then of line."""
    split_file: Path | None
    """The `dataset_splits.json` among the games, if there is one."""


@contextmanager
def find_games(path: str | os.PathLike[str], options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Corpus]:
    """Lists the games without reading them. A zip stays unpacked until the block ends."""
    with tempfile.TemporaryDirectory(prefix="mindcraft-") as scratch:
        search = Search(options, Path(scratch))
        try:
            search.add(Path(path))
        except OSError as error:
            raise MindCraftError(f"{error.filename or path}: cannot be read ({error.strerror}).") from None
        if not search.sources:
            raise MindCraftError(
                f"{path}: no games found. Expected folders with plan*json, mcc*log and web*log files, "
                "a transcript (.jsonl), or a zip of either."
            )
        split_file = next(iter(search.split_files), None)
        if len(search.split_files) > 1:
            message = f"Found {len(search.split_files)} split files; took {split_file}."
            logger.warning(printable(search.with_zip_paths(message)))
        try:
            yield Corpus(reject_duplicate_names(search.sources), split_file)
        except MindCraftError as error:
            # The caller knows an unpacked split file only by its temporary path.
            error.args = (search.with_zip_paths(str(error)),)
            raise


def merge_corpora(corpora: Sequence[Corpus]) -> list[GameSource]:
    """Merges several downloads' games. Where two have the same game, the copy with more files is kept."""
    sources = list(corpora[0].sources)
    for corpus in corpora[1:]:
        earlier = {source.name: at for at, source in enumerate(sources)}
        for source in corpus.sources:
            at = earlier.get(source.name)
            if at is not None and _same_except_for_video(sources[at], source):
                sources[at] = max(sources[at], source, key=lambda copy: len(copy.files))
            else:
                sources.append(source)
    return reject_duplicate_names(sources) if corpora[1:] else sources


def _same_except_for_video(*copies: GameSource) -> bool:
    try:
        first, second = (
            replace(copy.read(ReadOptions(video=False)), collection="", warnings=()) for copy in copies
        )
    except MindCraftError:
        return False
    return first == second


def read_games(path: str | os.PathLike[str], options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Game]:
    """Yields games one at a time, and logs their warnings.

    Args:
        path: A folder with games at any depth, a transcript file, or a zip of either.
        options: How strictly to read, and whether to open videos.

    Raises:
        MindCraftError: At the first game that cannot be read.
    """
    with find_games(path, options) as corpus:
        for source in corpus.sources:
            game = source.read(options)
            for warning in game.warnings:
                logger.warning(printable(f"{game.name}: {warning}"))
            yield game
