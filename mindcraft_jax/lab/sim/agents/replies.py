"""The two replies that a playing model gives: their JSON schemas, and how they are read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mindcraft_jax.game.formats.fields import canonical
from mindcraft_jax.game.vocabulary import ANSWERS, NOT_SURE
from mindcraft_jax.lab.llm.parsing import final_object, object_schema
from mindcraft_jax.lab.sim.actions import Discard, Fetch, Look, Stack, Wait, WholeAction
from mindcraft_jax.lab.sim.lines import LONGEST_LINE
from mindcraft_jax.lab.sim.player import Answers

_ACTIONS = ("fetch", "stack", "discard", "look", "wait", "continue")


class Turn(NamedTuple):
    """A line to send, which may be empty, and then an action. None goes on with the one under way."""

    say: str
    action: WholeAction | None


def choices_of(kind: str, materials: Sequence[str]) -> list[str]:
    """Returns the answers that a popup offers to the question of this `kind`, in a plan of `materials`."""
    return [*materials, NOT_SURE] if kind == "task" else list(ANSWERS[kind][::-1])


def turn_schema(materials: Sequence[str]) -> dict[str, Any]:
    """Returns the `response_format` of a turn in a plan of `materials`."""
    names = {"enum": ["", *materials]}
    strings: dict[str, dict[str, Any]] = {
        "say": {"maxLength": LONGEST_LINE},
        "action": {"enum": list(_ACTIONS)},
    }
    return object_schema("turn", strings | {"material": names, "onto": names})


def answers_schema(materials: Sequence[str]) -> dict[str, Any]:
    """Returns the `response_format` of the answers to a popup, in a plan of `materials`."""
    return object_schema("answers", {kind: {"enum": choices_of(kind, materials)} for kind in Answers._fields})


def read_turn(text: str, materials: Sequence[str]) -> Turn | None:
    """Reads the turn that the reply `text` ends with. It is None unless it fits these `materials`."""
    reply = final_object(text)
    say, material, onto = reply.get("say") or "", _name(reply, "material"), _name(reply, "onto")
    if not isinstance(say, str):
        return None
    match _name(reply, "action").lower():
        case "fetch" if material in materials:
            return Turn(say, Fetch(material))
        case "stack" if material in materials and onto in materials:
            return Turn(say, Stack(material, onto))
        case "discard" if material in materials:
            return Turn(say, Discard(material))
        case "look":
            return Turn(say, Look())
        case "wait":
            return Turn(say, Wait())
        case "continue":
            return Turn(say, None)
    return None


def read_answers(text: str, materials: Sequence[str]) -> Answers | None:
    """Reads the answers that the reply `text` ends with. They are None unless all are among the choices."""
    reply = final_object(text)
    answers = {kind: _name(reply, kind) for kind in Answers._fields}
    offered = all(answer in choices_of(kind, materials) for kind, answer in answers.items())
    return Answers(**answers) if offered else None


def _name(reply: dict[str, Any], key: str) -> str:
    return canonical(value) if isinstance(value := reply.get(key), str) else ""
