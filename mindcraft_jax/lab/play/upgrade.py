"""Brings the journals of an earlier release to today's format.

Format 1 had no roster: a seat stood for its holder. Format 2 stored no codes, and only some endings.
"""

from dataclasses import replace
from itertools import pairwise

from mindcraft_jax.lab.play.journal import FORMAT_VERSION, Entry, Journal, entry_of
from mindcraft_jax.lab.play.pair import Pair
from mindcraft_jax.lab.play.people import Attended, Consented, Ending, Invited, Practised, Roster, Withdrawn
from mindcraft_jax.lab.play.settings import ID_FIELD, SONA_PLACEHOLDER, Settings

_ABOUT_PEOPLE = ("Consented", "Practised", "Readied")
_LONGEST_ATTENDED_GAP_SECONDS = 5 * 60


def upgrade_journals(study: Journal[Settings], roster: Journal, pairs: dict[int, Journal]) -> None:
    """Rewrites the journals in today's format. After a kill, it can be run again.

    Args:
        study: The journal of the settings. It is rewritten last, so its format says whether all is done.
        roster: The journal of the people. It is rewritten first, since it takes events from the others.
        pairs: Each pair's journal, by number.
    """
    history = {entry["at"]: study.event_of(entry) for entry in study.entries()}
    settings = list(history.values())[-1]
    games, people = {number: journal.entries() for number, journal in pairs.items()}, roster.entries()
    if study.version == 1:
        moved = _take_people_from_games(games, settings.seats)
        people = people or moved
    if roster.version < FORMAT_VERSION or not roster.path.exists():
        finished = {}
        for number, entries in games.items():
            pairs[number].replay((pair := Pair(number, settings)).apply, entries)
            if pair.done:
                finished[number] = max(entry["at"] for entry in entries if entry["event"] != "Exported")
        roster.rewrite(_with_endings(roster, people, finished, history))
    for number, journal in pairs.items():
        journal.rewrite(games[number])
    study.rewrite([*study.entries(), entry_of(_with_id_field(settings))])


def _with_id_field(settings: Settings) -> Settings:
    """Returns `settings` with `{id}` in place of SONA's `XXXX`, which format 2 showed unfilled."""
    completion, released = (
        code and SONA_PLACEHOLDER.sub(ID_FIELD, code)
        for code in (settings.completion, settings.released_completion)
    )
    return replace(settings, completion=completion, released_completion=released)


def _take_people_from_games(games: dict[int, list[Entry]], seats: tuple[int, ...]) -> list[Entry]:
    """Removes consent and practice from `games`, in format 1, and returns them as a roster's entries."""
    events: list[object] = []
    for place, (pair, entries) in enumerate(games.items()):
        people = {player: place * len(seats) + player for player in seats}
        events.append(Invited(pair, {player: f"pair {pair} player {player}" for player in seats}))
        for at, entry in enumerate(entries):
            if entry["event"] == "Consented":
                person = people[entry["player"]]
                # Format 1 did not record presence, so the time is estimated from the pair's later events.
                gaps = (later["at"] - earlier["at"] for earlier, later in pairwise(entries[at:]))
                seconds = sum(gap for gap in gaps if 0 < gap <= _LONGEST_ATTENDED_GAP_SECONDS)
                events += [Consented(person, entry["text"], "", entry["at"]), Attended({person: seconds})]
            elif entry["event"] == "Practised":
                events.append(Practised(people[entry["player"]]))
            elif entry["event"] == "Started":
                entry["people"] = list(people.values())
        games[pair] = [entry for entry in entries if entry["event"] not in _ABOUT_PEOPLE]
    return list(map(entry_of, events))


def _with_endings(
    journal: Journal, entries: list[Entry], finished: dict[int, float], history: dict[float, Settings]
) -> list[Entry]:
    """Returns the roster's `entries` with each person's first ending, and the code that was in force then.

    Args:
        journal: The roster's journal.
        entries: Its entries in format 2.
        finished: When each pair that is done finished its games.
        history: The study's settings, by the time at which they were set.
    """
    roster, kept, endings = Roster(), [], []
    for entry in entries:
        if entry["event"] == "Ended":
            endings.append((entry["at"], entry["person"], Ending(entry["ending"])))
            if entry["ending"] != Ending.WITHDRAWN:
                continue
            entry = entry_of(Withdrawn(entry["person"])) | {"at": entry["at"]}
        elif entry["event"] == "Invited":
            seats = roster.seats.get(entry["pair"], {})
            replaced = (seats[player] for player in map(int, entry["link_ids"]) if player in seats)
            endings += [(entry["at"], person.number, Ending.REPLACED) for person in replaced]
        roster.apply(journal.event_of(entry))
        kept.append(entry)
    for pair, at in finished.items():
        endings += [(at, person.number, Ending.FINISHED) for person in roster.seats[pair].values()]
    for at, number, ending in sorted(endings):
        if not (person := roster.people[number]).ended:
            settings = history[max((since for since in history if since <= at), default=min(history))]
            person.ended = person.end_event(ending, settings, at)
            kept.append(entry_of(person.ended))
    return kept
