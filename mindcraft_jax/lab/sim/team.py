"""The two players of a series of simulated games, and the servers that their models need."""

from collections.abc import Iterator, Sequence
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
    Spec,
    class_of,
    model_of,
    played_by,
    spec_text,
)

AGENTS_FOLDER = ".mindcraft-agents"
"""Hidden, so that the readers of games pass over it."""


class Team:
    """Making one checks the players and the options, and sends nothing.

    Args:
        specs: Player 1 and player 2.
        retries: How often a model's request is sent again after a failure that may pass.
        timeout: The seconds to wait for each reply.
        reuse_replies: Whether to use kept replies that came from another endpoint or model.
        **options: The arguments of `ModelOptions.from_files`.
    """

    def __init__(
        self,
        specs: Sequence[Spec],
        *,
        retries: int = RETRIES,
        timeout: float = TIMEOUT,
        reuse_replies: bool = False,
        **options: Any,
    ) -> None:
        self._seats = [model_of(spec) or class_of(spec) for spec in specs]
        self.played_by = played_by(spec_text(specs[0])), played_by(spec_text(specs[1]))
        self.scripted = all(spec == SCRIPTED for spec in specs)
        self.has_model = any(map(model_of, specs))
        if options and not self.has_model:
            raise MindCraftError(
                f"{min(options)} is for a language model, and neither player is llm:MODEL@URL."
            )
        self._options = ModelOptions.from_files(**options) if self.has_model else None
        self._retries, self._timeout, self._reuse_replies = retries, timeout, reuse_replies
        self._clients: list[Client] = []

    def identity(self) -> list[Any]:
        """All about the team that decides its games."""
        return [self.played_by, self._options and asdict(self._options)]

    @contextmanager
    def seated(self, out: Path) -> Iterator[list[MakePlayer]]:
        """Gives what makes each seat's player. Models keep their replies in `out`, which is locked."""
        with ExitStack() as held:
            if self.has_model:
                folder = storage.absolute(out / AGENTS_FOLDER)
                held.enter_context(storage.locked(folder, "simulate", f"Another job is playing in {out}."))
            makers: list[MakePlayer] = []
            hosts = {seat.host for seat in self._seats if not isinstance(seat, type)}
            for number, seat in enumerate(self._seats, 1):
                if isinstance(seat, type):
                    makers.append(seat)
                    continue
                assert self._options
                # One provider's key must not be sent to another.
                key = KEY_VARIABLE if len(hosts) == 1 else f"PLAYER{number}_API_KEY"
                client = Client(seat.endpoint, retries=self._retries, timeout=self._timeout, key_variable=key)
                self._clients.append(held.enter_context(closing(client)))
                replies = out / AGENTS_FOLDER / f"replies{number}"
                server = ModelServer(
                    client, seat.name, self._options, replies, any_origin=self._reuse_replies
                )
                server.check_origin()
                makers.append(_player_at(server))
            yield makers

    def cancel(self) -> None:
        """Lets no new request start."""
        for client in self._clients:
            client.cancel()


def _player_at(server: ModelServer) -> MakePlayer:
    return lambda first, seed: LanguageModelPlayer(first, server)
