"""Reads, writes and describes who played a game, and in which world."""

from collections.abc import Mapping
from typing import Any

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats import fields
from mindcraft_jax.game.types import MINECRAFT, OUR_WORLD, PERSON, PLAYERS, SCRIPT, Game

NOT_MINECRAFT_NOTE = (
    "Games here were played in this project's own world, not in Minecraft, "
    "so results on them are not comparable with the paper's."
)
LLM, AGENT = "llm:", "agent:"
"""In `played_by`, these come before the name of a language model, and of any other program."""
_WORLDS = {MINECRAFT: "in Minecraft", OUR_WORLD: "in this project's world, not Minecraft"}


def origin_to_json(game: Game) -> dict[str, Any]:
    """Returns the keys as they will be read back. Raises an error if they could not be."""
    seats = list(game.played_by) if isinstance(game.played_by, tuple) else game.played_by
    given = {"simulated": game.simulated, "played_by": seats, "played_in": game.played_in}
    origin = origin_from_json(given, f"Game {game.name!r}")
    return {key: value for key, value in origin.items() if value}


def origin_from_json(value: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Reads arguments for `Game` from a plan file or a transcript's entry."""
    origin: dict[str, Any] = {"simulated": fields.parse_flag(value.get("simulated"), f"{where}, simulated")}
    if seats := value.get("played_by"):
        at = f"{where}, played_by"
        if len(fields.parse_list(seats, at)) != len(PLAYERS):
            raise MindCraftError(f"{at}: expected one entry for each player, not {fields.quoted(seats)}.")
        origin["played_by"] = tuple(_read_player(seat, at) for seat in seats)
        origin["simulated"] |= set(origin["played_by"]) != {PERSON}
    if world := value.get("played_in"):
        origin["played_in"] = fields.parse_name(world, tuple(_WORLDS), "world", f"{where}, played_in")
    return origin


def describe_origin(simulated: bool, played_by: tuple[str, str] | None, played_in: str | None) -> list[str]:
    """Returns phrases to follow a game's name. There are none for a game of the release."""
    phrases = ["simulated"] if simulated else []
    if played_by:
        phrases.append(f"played by {describe_team(played_by)}")
    return [*phrases, _WORLDS[played_in]] if played_in else phrases


def describe_team(played_by: tuple[str, str]) -> str:
    """Describes both seats in one phrase, such as `two people`."""
    first, second = map(_describe_player, played_by)
    if first != second:
        return f"{first} (player 1) and {second} (player 2)"
    return {PERSON: "two people", SCRIPT: "two scripts"}.get(played_by[0], f"{first} in both seats")


def _describe_player(seat: str) -> str:
    kind, _, name = seat.partition(":")
    return f"the {'language model' if seat.startswith(LLM) else kind} {name}" if name else f"a {seat}"


def _read_player(seat: Any, where: str) -> str:
    """Reads one seat. A machine has a prefix, so that a misspelt `person` is not taken for its name."""
    kind, _, name = (part.strip() for part in str(seat).partition(":"))
    if isinstance(seat, str) and f"{kind.lower()}:" in (LLM, AGENT) and name and name.isprintable():
        return f"{kind.lower()}:{name}"
    if isinstance(seat, str) and seat.strip().lower() in (PERSON, SCRIPT):
        return seat.strip().lower()
    raise MindCraftError(
        f"{where}: unknown player {fields.quoted(seat)}. Use {PERSON}, {SCRIPT}, {LLM}NAME for a language "
        f"model, or {AGENT}NAME for any other program."
    )
