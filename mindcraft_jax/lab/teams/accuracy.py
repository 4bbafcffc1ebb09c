"""Whether a player's answers about their partner were true, going by the game's truth file.

The rules use only what happened, and no player's own account, so they are the same for people, scripts and
models.
"""

from mindcraft_jax.game.chat_rules import find_roles
from mindcraft_jax.game.types import Report, partner_of
from mindcraft_jax.game.vocabulary import NOT_SURE
from mindcraft_jax.lab.sim.recording import Recording


def right_answers(recording: Recording, player: int, kind: str) -> list[bool]:
    """Whether each answer of this `kind` that `player` gave about the partner was true in `recording`."""
    return [
        report.belief(kind).answer in true_answers(recording, report, kind)
        for report in recording.reports
        if report.player == player and report.belief(kind).about == "other"
        if report.second < len(recording.truth)
    ]


def true_answers(recording: Recording, report: Report, kind: str) -> set[str]:
    """The answers that are true of the partner, to the question of this `kind` in `report`."""
    partner, material = partner_of(report.player), report.belief(kind).material
    state = recording.truth[report.second].state
    made = state.made[partner - 1]
    if kind == "task":
        plan, later = recording.deal.plan, recording.truth[-1].state.made[partner - 1][len(made) :]
        combined = [block for block in later if any(n.material == block and not n.mine for n in plan.full)]
        holding = state.bodies[partner - 1].holding
        return {*filter(None, [holding]), *later[:1], *combined[:1]} or {NOT_SURE}
    true = material in made or (kind == "knowledge" and _was_shown(recording, report))
    return {"YES" if true else "NO"}


def _was_shown(recording: Recording, report: Report) -> bool:
    """Whether the partner's plan has the recipe, or this player has named both ingredients in one line."""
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
