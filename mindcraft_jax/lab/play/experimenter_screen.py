"""What the experimenter's page is sent: the pairs, the people, the games, and the whole truth of one game."""

from dataclasses import asdict

from mindcraft_jax.game.formats.logs import QUESTIONS
from mindcraft_jax.game.types import PLAYERS, Report
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.lab.play.connection import Screen
from mindcraft_jax.lab.play.export import folders_of, needs_export
from mindcraft_jax.lab.play.live_pair import LivePair
from mindcraft_jax.lab.play.live_study import PUBLIC_LINK_ID, LiveStudy
from mindcraft_jax.lab.play.match import Match
from mindcraft_jax.lab.play.people import Person
from mindcraft_jax.lab.play.people_table import iso_time, person_row
from mindcraft_jax.lab.play.screens import scene_of
from mindcraft_jax.lab.sim.observation import in_words, mines_of
from mindcraft_jax.lab.sim.recording import COLLECTION


def study_screen(live: LiveStudy) -> Screen:
    """Returns the lists of the study's pairs, games and people."""
    people = live.roster.people.values()
    return {
        "games": live.study.settings.games,
        "public_link": live.link("join", PUBLIC_LINK_ID) if live.is_open else None,
        "places_left": live.places_left,
        "disk_error": live.disk_error,
        "file_error": live.files.error,
        "machine": live.study.settings.machine,
        "machine_error": next(filter(None, (pair.machine_error for pair in live.pairs.values())), None),
        "pairs": list(map(_pair_summary, live.pairs.values())),
        "people": [_person_summary(live, person) for person in people],
        "withdrawals": [_withdrawal_note(live, person) for person in people if person.withdrawn],
    }


def game_summary(match: Match) -> Screen:
    """Returns the row of `match` in the list of games."""
    plan, popups = match.world.plan, match.popups()
    return {
        "name": match.name,
        "disparate_knowledge": plan.disparate_knowledge,
        "disparate_skills": plan.disparate_skills,
        "outcome": match.outcome,
        "exported": bool(match.exports) and not needs_export(match),
        "seconds": match.world.second,
        "lines": len(match.recording.utterances),
        "popups": len(popups),
        "agreed": [
            sum(one.belief(kind).answer == two.belief(kind).answer for one, two in popups) for kind in KINDS
        ],
    }


def whole_game(match: Match) -> Screen:
    """Returns both views, the whole plan, the chat and the answers of `match`, in its latest state."""
    world, seen = match.world, [match.world.observe(player) for player in PLAYERS]
    return {
        "name": match.name,
        "outcome": match.outcome,
        "second": world.second,
        "held": match.held,
        "goal_made": world.finished,
        "unanswered": list(match.unanswered),
        "plan": [
            asdict(node) | {"hidden_from": [own.player for own in seen if own.plan[at].hidden]}
            for at, node in enumerate(world.plan.full)
        ],
        "tools": [own.tools for own in seen],
        "scenes": list(map(scene_of, seen)),
        "above": {
            "mines": [
                {"cell": cell, "material": node.material} for cell, node in mines_of(world.plan.full).items()
            ],
            "bench": world.state.bench,
        },
        "chat": list(map(asdict, match.recording.utterances)),
        "popups": [{"second": both[0].second, "rows": _answer_rows(both)} for both in match.popups()],
    }


def _pair_summary(pair: LivePair) -> Screen:
    return {
        "number": pair.pair.number,
        "seats": [pair.seats[player].number if player in pair.seats else None for player in PLAYERS],
        "finished": pair.pair.games_finished,
        "pause": pair.pause,
        "games": list(map(game_summary, pair.pair.matches)),
    }


def _person_summary(live: LiveStudy, person: Person) -> Screen:
    return person_row(live, person) | {
        "present": person.present,
        "ready": person.ready,
        "link": None if person.link_retired else live.link("play", person.link_id),
        "replaceable": live.can_replace(person),
        "releasable": live.can_release(person),
        "lacks_id": bool(person.has_time_limit and person.consents and not person.recruiter_id),
    }


def _withdrawal_note(live: LiveStudy, person: Person) -> str:
    """Describes what a withdrawal has erased, and what is left for the experimenter to do."""
    games, who = live.games_of(person), f"Person {person.number}"
    if not all(match.erased for match in games):
        return f"{who} is being erased…"
    text = f"{who} is withdrawn. Games erased from the study: {len(games)}."
    shared = {
        match.name: match.erased.shared_at for match in games if match.erased and match.erased.shared_at
    }
    if shared:
        text += (
            f" Rebuild every dataset that was built from {live.study.out / COLLECTION} since "
            f"{iso_time(min(shared.values()))}, and remove {' and '.join(shared)} from any copy of that "
            "folder. Make the runs, reports and feature caches of those datasets again."
        )
    else:
        text += f" None had been written to {COLLECTION}, so no dataset needs rebuilding."
    for folder in (folder for match in games for folder in folders_of(match, live.study)):
        text += f" {folder} still holds files that the server did not write: look through them."
    return text


def _answer_rows(both: tuple[Report, Report]) -> list[Screen]:
    """Returns a row for each question, worded as it was for the player whom it is about."""
    rows = []
    for kind in KINDS:
        subject = next(report for report in both if report.belief(kind).about == "self")
        answers = [report.belief(kind).answer for report in both]
        text = QUESTIONS[kind, "self"].format(in_words(subject.belief(kind).material or "")) + "?"
        rows.append({"about": subject.player, "text": text, "answers": answers})
    return rows
