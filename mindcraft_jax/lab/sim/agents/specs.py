"""Who takes a seat: `scripted`, `module:Class` or `llm:MODEL@URL`."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass

from mindcraft_jax.errors import MindCraftError, did_you_mean
from mindcraft_jax.game.formats.origin import AGENT, LLM
from mindcraft_jax.game.types import SCRIPT
from mindcraft_jax.lab.llm.addresses import Endpoint
from mindcraft_jax.lab.sim.agents.partner import ScriptedPartner
from mindcraft_jax.lab.sim.observation import Observation
from mindcraft_jax.lab.sim.player import Player
from mindcraft_jax.lab.sim.scripted import ScriptedPlayer
from mindcraft_jax.outside_code import source_digest
from mindcraft_jax.plugins import find_class, is_import_path

SCRIPTED = "scripted"
Spec = str | type[Player]
MakePlayer = Callable[[Observation, str], Player]
"""Makes the player of one game, from the seat's first observation and the game's seed."""


@dataclass(frozen=True)
class ModelSpec:
    """A language model, by its name on the server at `endpoint`."""

    name: str
    endpoint: str

    @property
    def host(self) -> str:
        """The endpoint's host and port, without any password."""
        return Endpoint.parse(self.endpoint).host


class _RemakingPlayer(ScriptedPlayer):
    """`ScriptedPlayer` as a seat needs it. With its own default it could not finish the authors' plans."""

    def __init__(self, first: Observation, seed: int | str) -> None:
        super().__init__(first, seed, remakes=True)


def played_by(spec: str) -> str:
    """Returns what a game records of the player `spec`. That has no address, and needs no import."""
    if model := model_of(spec):
        return LLM + model.name
    return SCRIPT if spec == SCRIPTED else AGENT + spec


def spec_text(spec: Spec) -> str:
    """Returns `spec` as text, which for a class is `module:Class`."""
    return f"{spec.__module__}:{spec.__qualname__}" if isinstance(spec, type) else str(spec)


def code_digest(cls: type[Player]) -> str | None:
    """Returns a short digest of the source of a user's class, or None for one of ours."""
    return None if cls.__module__.startswith("mindcraft_jax.") else source_digest(cls)[:12]


def model_of(spec: Spec) -> ModelSpec | None:
    """Returns the model that `spec` names, or None if it names another kind of player."""
    if not isinstance(spec, str) or not spec.startswith(LLM):
        return None
    found = re.fullmatch(r"(\S(?:.*?\S)??)@(\w+://.*)", spec.removeprefix(LLM))
    if not found or not found[1].isprintable():
        raise MindCraftError(
            f"A language model is llm:MODEL@URL, such as llm:qwen3@http://127.0.0.1:8080/v1, not {spec!r}."
        )
    Endpoint.parse(found[2])
    return ModelSpec(found[1], found[2])


def class_of(spec: Spec) -> type[Player]:
    """Returns the class of a player `spec` that is no language model."""
    if spec == SCRIPTED:
        return ScriptedPartner
    if isinstance(spec, str) and not is_import_path(spec):
        raise MindCraftError(
            f"A player is scripted, module:Class or llm:MODEL@URL, not {spec!r}. "
            + did_you_mean(spec, [SCRIPTED])
        )
    found = find_class("player", spec, {}, object) if isinstance(spec, str) else spec
    if not (isinstance(found, type) and issubclass(found, Player)) or inspect.isabstract(found):
        raise MindCraftError(
            f"{spec_text(spec)} is not a subclass of mindcraft_jax.sim.Player that has `act`."
        )
    try:
        inspect.signature(found).bind("first", "seed")
    except TypeError as error:
        raise MindCraftError(f"{spec_text(spec)} is made with (first, seed), but that is {error}.") from None
    return _RemakingPlayer if found is ScriptedPlayer else found
