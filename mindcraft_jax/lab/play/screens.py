"""What a volunteer's page is sent. In a game, that is their own observation and questions, and the chat."""

from dataclasses import asdict

from mindcraft_jax.game.formats.logs import QUESTIONS
from mindcraft_jax.game.formats.writing import line_to_json
from mindcraft_jax.game.types import SCRIPT, partner_of
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS
from mindcraft_jax.lab.play.connection import Screen
from mindcraft_jax.lab.play.endings import countdown
from mindcraft_jax.lab.play.live_study import LiveStudy
from mindcraft_jax.lab.play.match import Match
from mindcraft_jax.lab.play.messages import task_answers
from mindcraft_jax.lab.play.people import Person
from mindcraft_jax.lab.play.people_table import person_row
from mindcraft_jax.lab.play.practice import hint
from mindcraft_jax.lab.sim.observation import Body, Observation, mines_of
from mindcraft_jax.lab.sim.recording import FINISHED
from mindcraft_jax.lab.sim.room import BENCH, in_view, target


def volunteer_screen(live: LiveStudy, person: Person) -> Screen:
    """Returns the screen of `person`, at whichever stage of the study they are."""
    settings, stage, pair = live.study.settings, live.stage(person), live.pair_of(person)
    finished = pair.pair.games_finished if pair else 0
    # A restart with another number of games changes neither an ending nor the game in progress.
    asked = finished if person.ended else max(settings.games, finished + (stage == "game"))
    screen: Screen = {
        "stage": stage,
        "person": person.number,
        "player": person.player,
        "machine": settings.machine,
        "scripted": SCRIPT in settings.played_by,
        "finished": finished,
        "games": asked,
    }
    if left := countdown(person, pair, settings):
        screen["countdown"] = left._asdict()
    if stage == "consent":
        return screen | {"consent": settings.consent_text}
    if games := live.games_of(person):
        outcome = FINISHED if games[-1].completed else games[-1].outcome
        screen["last"] = {"outcome": outcome, "goal": games[-1].world.plan.full[0].material}
    if person.ended:
        row = person_row(live, person)
        return screen | {name: row[name] for name in ("status", "ending", "completion", "reference")}
    if world := person.practice:
        return screen | _own_view(world.observe(1)._replace(partner=None)) | {"hint": hint(world)._asdict()}
    if not pair:
        return screen
    screen |= {"pause": pair.pause, "thinking": pair.machine_is_thinking}
    if match := pair.game_of(person):
        return screen | {"game": len(pair.pair.matches)} | game_screen(match, person.player)
    partner = pair.seats.get(partner_of(person.player))
    former = partner.predecessor if partner and not live.games_of(partner) else None
    return screen | {
        "ready": person.ready,
        "partner_present": not partner or (partner.present and not partner.ended),
        "partner_ready": not partner or (partner.ready and not partner.ended),
        "partner_is_new": bool(former and (games or former.consents)),
    }


def game_screen(match: Match, player: int) -> Screen:
    """Returns all that `player` is shown of `match`: their own view, plan and questions, and the chat."""
    own_keys = {place: key for (sender, key), place in match.line_keys.items() if sender == player}
    popup = match.unanswered.get(player)
    return _own_view(match.world.observe(player)) | {
        "second": match.world.second,
        "goal_made": match.world.finished,
        "chat": [
            line_to_json(line) | {"key": own_keys.get(at)}
            for at, line in enumerate(match.recording.utterances)
        ],
        "questions": popup
        and [
            {
                "text": QUESTIONS[kind, popup.belief(kind).about] + "?",
                "material": popup.belief(kind).material,
                "answers": task_answers(match) if kind == "task" else ANSWERS[kind][::-1],
            }
            for kind in KINDS
        ],
    }


def _own_view(seen: Observation) -> Screen:
    # Games that an earlier release began are in the generator's order, which gives hidden recipes away.
    plan = [seen.plan[0], *sorted(seen.plan[1:], key=lambda node: node.material)]
    return {"plan": list(map(asdict, plan)), "tools": sorted(seen.tools), "scene": scene_of(seen)}


def scene_of(seen: Observation) -> Screen:
    """Returns what a page needs to draw the room as a player has `seen` it."""
    view = in_view(seen.me.pose)
    return {
        "me": _body(seen.me, seen.player),
        "partner": seen.partner and _body(seen.partner, partner_of(seen.player)),
        "mines": [
            {"cell": cell, "mine": node.mine, "material": node.material}
            for cell, node in mines_of(seen.plan).items()
            if cell in view
        ],
        "stacks": [
            {"cell": cell, "blocks": stack} for cell, stack in zip(BENCH, seen.bench, strict=True) if stack
        ],
        "target": target(seen.me.pose),
    }


def _body(body: Body, player: int) -> Screen:
    return {**body.pose._asdict(), "holding": body.holding, "player": player}
