"""Brings a study's journals from format 1, in which a seat stood for its holder, to today's format."""

from itertools import pairwise
from pathlib import Path

from mindcraft_jax.lab.play.journal import Entry, Journal, entry_of
from mindcraft_jax.lab.play.people import Attended, Consented, Invited, Practised

_ABOUT_PEOPLE = ("Consented", "Practised", "Readied")
_LONGEST_ATTENDED_GAP_SECONDS = 5 * 60


def upgrade_journals(study: Journal, roster: Journal, pairs: dict[int, Path], seats: tuple[int, ...]) -> None:
    """Moves consent and practice from the pairs' journals to the roster. After a kill, it can be run again.

    Args:
        study: The journal of the settings. It is rewritten last, so its format says whether all is done.
        roster: The journal of the people, which format 1 lacks.
        pairs: The path of each pair's journal, by number.
        seats: The players who are people.
    """
    journals: dict[int, Journal] = {number: Journal(path, ()) for number, path in pairs.items()}
    stored = {number: journal.entries() for number, journal in journals.items()}
    people = {
        number: {player: place * len(seats) + player for player in seats}
        for place, number in enumerate(journals)
    }
    if not roster.entries():
        roster.rewrite(
            entry_of(event)
            for number, entries in stored.items()
            for event in _roster_events(number, people[number], entries)
        )
    for number, journal in journals.items():
        players = {"people": list(people[number].values())}
        journal.rewrite(
            entry | players if entry["event"] == "Started" else entry
            for entry in stored[number]
            if entry["event"] not in _ABOUT_PEOPLE
        )
    study.rewrite(study.entries())


def _roster_events(pair: int, people: dict[int, int], entries: list[Entry]) -> list[object]:
    events: list[object] = [Invited(pair, {player: f"pair {pair} player {player}" for player in people})]
    for place, entry in enumerate(entries):
        if entry["event"] == "Consented":
            person = people[entry["player"]]
            # Format 1 did not record presence, so the time is estimated from the pair's later events.
            gaps = (later["at"] - earlier["at"] for earlier, later in pairwise(entries[place:]))
            seconds = sum(gap for gap in gaps if 0 < gap <= _LONGEST_ATTENDED_GAP_SECONDS)
            events += [Consented(person, entry["text"], "", entry["at"]), Attended({person: seconds})]
        elif entry["event"] == "Practised":
            events.append(Practised(people[entry["player"]]))
    return events
