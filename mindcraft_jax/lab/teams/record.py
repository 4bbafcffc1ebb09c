"""A team's `team.json`: the conditions under which it played, and how every deal ended."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import cattrs

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.sim.agents.model_server import ModelOptions
from mindcraft_jax.lab.sim.plans import USUAL_COMPLEXITY
from mindcraft_jax.lab.sim.recording import (
    ABANDONED,
    CONTEXT_LIMIT,
    FINISHED,
    GAVE_UP,
    OUT_OF_TIME,
    REQUEST_CAP,
)
from mindcraft_jax.lab.sim.world import TalkBudget, budget_by_seat
from mindcraft_jax.own_files import read_record, refuse_foreign

FORMAT_VERSION = 1
RECORD_FILE = "team.json"
MISSING = "missing"
"""In place of an ending, for a deal that was asked for and has not been played to its end."""
ENDINGS = {
    FINISHED: "Goal",
    OUT_OF_TIME: "Time limit",
    REQUEST_CAP: "Request cap",
    CONTEXT_LIMIT: "Context limit",
    GAVE_UP: "Gave up",
    ABANDONED: "Abandoned",
    MISSING: "Missing",
}
"""The title of each ending."""
DEAL_CONDITIONS = ("Plans", "Complexity", "Gaps", "Configurations")
"""The conditions that decide how hard the deals are."""
SEED = "Seed"
OLDER_GAMES = "Games older than the record"
"""In `observed`, the number of a model's games that were played before the folder had a record."""
_KEYS = ("format_version", "played_by", "conditions", "endings")


@dataclass
class TeamRecord:
    """What was asked of a team, and what came of it.

    Attributes:
        played_by: Who had each seat, as in `Game.played_by`.
        conditions: What was set before play, by title.
        endings: One of `ENDINGS` for every deal, by the name of its game.
        observed: What was found during play, by title, such as the parameters that a server refused.
    """

    played_by: tuple[str, str]
    conditions: dict[str, Any]
    endings: dict[str, str]
    observed: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "TeamRecord | None":
        """Reads the record in `folder`, if it has one. Another file of that name is an error."""
        path = storage.absolute(folder) / RECORD_FILE
        if not (stored := read_record(path, _KEYS, FORMAT_VERSION)):
            return None
        try:
            record = cattrs.structure(stored, cls)
        except cattrs.BaseValidationError as error:
            raise MindCraftError(f"{path} is damaged: {cattrs.transform_error(error)[0]}.") from None
        if unknown := set(record.endings.values()) - ENDINGS.keys():
            raise MindCraftError(f"{path} is damaged: no game can end as {min(unknown)!r}.")
        return record

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the record into `folder`, in place of any earlier one."""
        refuse_foreign(path := storage.absolute(folder) / RECORD_FILE, _KEYS)
        storage.write_json(path, {"format_version": FORMAT_VERSION, **asdict(self)})

    def observe(self, title: str, values: Sequence[str]) -> None:
        """Adds `values` to what has been observed under `title`."""
        self.observed[title] = sorted({*self.observed.get(title, ()), *values})


def describe_conditions(
    played_by: Sequence[str],
    models: Sequence[ModelOptions | None],
    *,
    plans: str,
    complexity: tuple[int, int] | None,
    configurations: str,
    time_limit: int,
    gaps: tuple[int, int] | None = None,
    talk_budget: TalkBudget = None,
    seed: int | None = None,
) -> dict[str, Any]:
    """Returns a record's `conditions`.

    Args:
        played_by: Who has each seat.
        models: Each seat's options, if it is a language model.
        plans: The plan generator.
        complexity: Its bounds, for the authors' generator.
        configurations: In words, how often knowledge and skills are disparate.
        time_limit: The seconds after which a game ends.
        gaps: How many recipes each player lacks, if that is fixed.
        talk_budget: The words that each player may send.
        seed: Chooses the deals. None keeps it out of the record.
    """
    conditions: dict[str, Any] = {}
    for seat, (player, model) in enumerate(zip(played_by, models, strict=True), 1):
        conditions[f"Player {seat}"] = player
        if model:
            conditions |= {
                f"Player {seat} prompt": model.prompt,
                f"Player {seat} rules": model.rules,
                f"Player {seat} parameters": model.parameters,
                f"Player {seat} request cap": model.max_requests,
            }
    conditions |= {
        "Plans": plans,
        "Complexity": list(complexity or USUAL_COMPLEXITY) if plans == "authors" else None,
        "Gaps": gaps and list(gaps),
        "Configurations": configurations,
        "Talk budget": list(budget_by_seat(talk_budget)),
        "Time limit": time_limit,
    }
    return conditions if seed is None else conditions | {SEED: seed}
