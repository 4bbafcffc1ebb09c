"""Shows a game as the model sees it, as JSON or as text."""

from collections.abc import Iterator
from typing import Any

from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.game.formats.logs import QUESTIONS, clock_text
from mindcraft_jax.game.formats.origin import describe_origin
from mindcraft_jax.game.formats.writing import beliefs_to_json
from mindcraft_jax.game.types import PLAYERS, Game, PlanNode, Report
from mindcraft_jax.game.views import View, make_view
from mindcraft_jax.game.vocabulary import KINDS


def views_to_json(game: Game, protocol: str) -> dict[str, Any]:
    return {
        "game": game.name,
        "protocol": protocol,
        "simulated": game.simulated,
        "played_by": game.played_by,
        "played_in": game.played_in,
        "start": game.start,
        "steps": game.seconds,
        "views": {str(player): _view_to_json(make_view(game, player, protocol)) for player in PLAYERS},
        "warnings": list(game.warnings),
    }


def views_to_text(game: Game, protocol: str) -> str:
    start = "" if game.start is None else f" from {clock_text(game.start)}"
    origin = describe_origin(game.simulated, game.played_by, game.played_in)
    lines = [", ".join([f"{game.name}: {game.seconds} steps{start}", f"{protocol} protocol", *origin])]
    for player in PLAYERS:
        lines += _view_lines(make_view(game, player, protocol))
    return "\n".join(map(printable, lines))


def _view_to_json(view: View) -> dict[str, Any]:
    return {
        "plan": [
            {
                "material": node.material,
                "ingredients": list(node.ingredients or (None, None)),
                "mine": node.mine,
                "tool": node.tool,
            }
            for node in view.plan
        ],
        "utterances": [
            {"step": line.second, "speaker": line.player, "text": line.text} for line in view.utterances
        ],
        "questions": [
            {
                "step": question.step,
                "players": [question.own.player, question.partner.player],
                "own": beliefs_to_json(question.own),
                "partner": beliefs_to_json(question.partner),
            }
            for question in view.questions
        ],
        "frames": view.video.steps if view.video else 0,
    }


def _view_lines(view: View) -> Iterator[str]:
    video = f"video for {view.video.steps} steps" if view.video else "no video"
    yield f"  Player {view.observer}'s view ({video}{'' if view.plan else ', no plan'})"
    for node in view.plan:
        yield f"    {node.material}: {_recipe(node)}, with {node.tool}"
    events = [(line.second, f"player {line.player}: {line.text}") for line in view.utterances]
    for question in view.questions:
        events += [(question.step, _question_line(kind, question.own, question.partner)) for kind in KINDS]
    for step, text in sorted(events, key=lambda event: event[0]):
        yield f"    {step:>5}  {text}"


def _recipe(node: PlanNode) -> str:
    if node.ingredients:
        return f"{node.ingredients[1]} on {node.ingredients[0]}"
    return f"mined from {node.mine}" if node.mine else "not known"


def _question_line(kind: str, own: Report, partner: Report) -> str:
    belief = partner.belief(kind)
    question = QUESTIONS[kind, belief.about].format(belief.material)
    observer = own.belief(kind).answer or "no answer"
    return f"[to player {partner.player}] {question}? {belief.answer} (observer: {observer})"
