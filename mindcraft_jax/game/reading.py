"""Reads games from a release folder, one game's folder, a transcript or a zip."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.discovery import Search
from mindcraft_jax.game.options import DEFAULT_OPTIONS, ReadOptions
from mindcraft_jax.game.sources import GameSource, refusing_shared_names
from mindcraft_jax.game.types import Game

__all__ = ["Corpus", "GameSource", "ReadOptions", "find_games", "read_games"]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    sources: list[GameSource]
    """In order of path, then of line."""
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
            logger.warning(
                search.as_given(f"Found {len(search.split_files)} split files; took {split_file}.")
            )
        try:
            yield Corpus(refusing_shared_names(search.sources), split_file)
        except MindCraftError as error:
            # The caller knows an unpacked split file only by its temporary path.
            error.args = (search.as_given(str(error)),)
            raise


def read_games(path: str | os.PathLike[str], options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Game]:
    """Yields the games one at a time, and logs their warnings. The first bad game raises MindCraftError."""
    with find_games(path, options) as corpus:
        for source in corpus.sources:
            game = source.read(options)
            for warning in game.warnings:
                logger.warning(f"{game.name}: {warning}")
            yield game
