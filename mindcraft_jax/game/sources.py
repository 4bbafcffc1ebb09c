"""A game that has been found but not read."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.options import DEFAULT_OPTIONS, ReadOptions
from mindcraft_jax.game.types import Game


@dataclass(frozen=True)
class GameSource:
    """Picklable. A source from a zip can be read only inside its `find_games` block."""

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
            raise type(error)(f"{self._prefix}{error}") from None
        if options.strict and game.warnings:
            raise MindCraftError(f"{self._prefix}{' '.join(game.warnings)} (An error under --strict.)")
        return game


def failing_source(name: str, location: str, files: tuple[Path, ...], message: str) -> GameSource:
    return GameSource(name, location, files, partial(_fail, message), "")


def refusing_shared_names(sources: Sequence[GameSource]) -> list[GameSource]:
    """The same sources, where each that shares its name fails when it is read."""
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
