"""The two players of a series of simulated games, and the servers that their models need."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.llm.client import KEY_VARIABLE, RETRIES, TIMEOUT, Client
from mindcraft_jax.lab.sim.agents.language_model import LanguageModelPlayer
from mindcraft_jax.lab.sim.agents.model_server import ModelOptions, ModelServer
from mindcraft_jax.lab.sim.agents.specs import (
    SCRIPTED,
    MakePlayer,
    ModelSpec,
    Spec,
    class_of,
    code_digest,
    model_of,
    played_by,
    spec_text,
)

AGENTS_FOLDER = ".mindcraft-agents"
"""It is hidden, so that the readers of games pass over it."""


class Team:
    """Two players. Making a team checks them and their options, and sends nothing.

    Args:
        specs: Player 1 and player 2.
        options1: Options for player 1 alone, which override `options`.
        options2: The same for player 2.
        retries: How often a model's request is sent again after a temporary failure.
        timeout: The seconds to wait for each reply.
        reuse_replies: Whether to use cached replies that came from another endpoint or model.
        keep_going: As for `ModelServer`.
        **options: The arguments of `ModelOptions.from_files`, for both seats.
    """

    def __init__(
        self,
        specs: Sequence[Spec],
        *,
        options1: Mapping[str, Any] | None = None,
        options2: Mapping[str, Any] | None = None,
        retries: int = RETRIES,
        timeout: float = TIMEOUT,
        reuse_replies: bool = False,
        keep_going: bool = False,
        **options: Any,
    ) -> None:
        self._seats = {number: model_of(spec) or class_of(spec) for number, spec in enumerate(specs, 1)}
        self.played_by = played_by(spec_text(specs[0])), played_by(spec_text(specs[1]))
        self.scripted = all(spec == SCRIPTED for spec in specs)
        self.has_model = any(map(model_of, specs))
        if options and not self.has_model:
            raise MindCraftError(
                f"{min(options)} is for a language model, and neither player is llm:MODEL@URL."
            )
        self.models = self._model_options(1, options, options1), self._model_options(2, options, options2)
        self._retries, self._timeout = retries, timeout
        self._leniency = {"any_origin": reuse_replies, "keep_going": keep_going}
        self._servers: dict[int, ModelServer] = {}

    def identity(self) -> list[Any]:
        """Returns the players and their options, which the games' names are made from."""
        options: list[Any] = [asdict(model) for model in self.models if model] or [None]
        return [self.played_by, options[0] if options[0] == options[-1] else options]

    def code_digests(self) -> dict[str, str]:
        """Returns a digest of the source of each player that is a user's class, by its title in a record."""
        classes = {number: seat for number, seat in self._seats.items() if isinstance(seat, type)}
        return {f"Player {number} code": one for number, cls in classes.items() if (one := code_digest(cls))}

    def observed(self) -> dict[str, list[str]]:
        """Returns what the replies so far have shown of the servers, by its title in a record."""
        return {
            f"Player {number} {title}": list(values)
            for number, server in self._servers.items()
            for title, values in server.observed.items()
        }

    @contextmanager
    def seated(self, out: Path) -> Iterator[list[MakePlayer]]:
        """Yields what makes each seat's player. Models cache their replies in `out`, which is locked."""
        with ExitStack() as held:
            if self.has_model:
                folder = storage.absolute(out / AGENTS_FOLDER)
                held.enter_context(storage.locked(folder, "simulate", f"Another job is playing in {out}."))
            yield [
                seat if isinstance(seat, type) else self._connect(number, seat, out, held)
                for number, seat in self._seats.items()
            ]

    def check_replies(self) -> None:
        """Raises an error if a model has been asked, and none of its replies could be used."""
        for server in self._servers.values():
            server.check_replies()

    def cancel(self) -> None:
        """Lets no new request start."""
        for server in self._servers.values():
            server.client.cancel()

    def _model_options(
        self, number: int, shared: Mapping[str, Any], own: Mapping[str, Any] | None
    ) -> ModelOptions | None:
        if isinstance(self._seats[number], type):
            if own:
                raise MindCraftError(f"{min(own)} is for a language model, which player {number} is not.")
            return None
        own = own or {}
        parameters = {**shared.get("parameters", {}), **own.get("parameters", {})}
        return ModelOptions.from_files(**{**shared, **own, "parameters": parameters})

    def _connect(self, number: int, model: ModelSpec, out: Path, held: ExitStack) -> MakePlayer:
        # One provider's key must not be sent to another.
        hosts = {seat.host for seat in self._seats.values() if isinstance(seat, ModelSpec)}
        key = KEY_VARIABLE if len(hosts) == 1 else f"PLAYER{number}_API_KEY"
        client = Client(model.endpoint, retries=self._retries, timeout=self._timeout, key_variable=key)
        held.enter_context(closing(client))
        options, replies = self.models[number - 1], out / AGENTS_FOLDER / f"replies{number}"
        assert options
        server = self._servers[number] = ModelServer(client, model.name, options, replies, **self._leniency)
        server.cache.check_origin()
        held.callback(server.discard_if_unusable)
        return lambda first, seed: LanguageModelPlayer(first, server)
