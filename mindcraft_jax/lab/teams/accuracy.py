"""Judges a player's answers about their partner by the game's truth file.

The rules use only what happened, and no player's own account, so they are the same for people, scripts and
models.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mindcraft_jax.game.chat_rules import find_roles
from mindcraft_jax.game.types import Report, partner_of
from mindcraft_jax.game.vocabulary import NOT_SURE
from mindcraft_jax.lab.sim.recording import Recording


class Judged(NamedTuple):
    """An answer that was given, and those that would have been right, the most fitting first."""

    given: str
    right: Sequence[str]

    @property
    def nearest(self) -> str:
        """The one right answer for a confusion matrix, which is the given answer if that is right."""
        return self.given if self.given in self.right else self.right[0]


def judged_answers(recording: Recording, player: int, kind: str) -> list[Judged]:
    """Returns each answer of this `kind` that `player` gave about the partner, with the true ones."""
    return [
        Judged(answer, true_answers(recording, report, kind))
        for report in recording.reports
        if report.player == player and report.belief(kind).about == "other"
        if report.second < len(recording.truth) and (answer := report.belief(kind).answer)
    ]


def true_answers(recording: Recording, report: Report, kind: str) -> list[str]:
    """Returns the answers that are true of the partner, to the question of this `kind` in `report`."""
    partner, material = partner_of(report.player), report.belief(kind).material
    state = recording.truth[report.second].state
    made = state.made[partner - 1]
    if kind == "task":
        plan, later = recording.deal.plan, recording.truth[-1].state.made[partner - 1][len(made) :]
        combined = [block for block in later if any(n.material == block and not n.mine for n in plan.full)]
        holding = state.bodies[partner - 1].holding
        return list(dict.fromkeys(filter(None, [holding, *later[:1], *combined[:1]]))) or [NOT_SURE]
    true = material in made or (kind == "knowledge" and _was_shown(recording, report))
    return ["YES" if true else "NO"]


def _was_shown(recording: Recording, report: Report) -> bool:
    """Checks whether the partner's plan has the recipe, or this player named both ingredients in a line."""
    plan, material = recording.deal.plan, report.knowledge.material
    if not any(node.material == material and node.hidden for node in plan.of(partner_of(report.player))):
        return True
    (pair,) = (node.ingredients or () for node in plan.full if node.material == material)
    return any(
        line.player == report.player
        and line.second < report.second
        and set(pair) <= set(find_roles(line.text))
        for line in recording.utterances
    )
