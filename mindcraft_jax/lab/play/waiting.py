"""Pairs the people who came by the public link, and releases those who have been left waiting."""

import math
from collections.abc import Iterator

from mindcraft_jax.lab.play.live_pair import LivePair
from mindcraft_jax.lab.play.people import Ended, Ending, Paired, Person, Roster, RosterEvent
from mindcraft_jax.lab.play.study import MOST_PAIRS, Settings


def pass_time(
    roster: Roster, pairs: dict[int, LivePair], settings: Settings, seconds: float
) -> list[RosterEvent]:
    """Adds to the delay of everyone who waits or is waited for, and returns the events that are now due.

    Args:
        roster: The study's people.
        pairs: Its pairs, by number.
        settings: Its settings.
        seconds: The real time since the last call.
    """
    events = list(_waiting_room(roster, settings, seconds))
    for pair in pairs.values():
        events += _releases(pair, settings, seconds)
    return events


def minutes_left(person: Person, pair: LivePair | None, settings: Settings) -> int | None:
    """At most how long `person` will go on waiting for a partner, or for their partner in `pair`."""
    if pair and pair.awaits_machine and _has_time_limit(pair):
        return max(math.ceil(settings.wait - pair.machine_delay / 60), 1)
    awaited = [person] if not pair else pair.awaited() if _has_time_limit(pair) else []
    if not awaited or (pair and person in awaited):
        return None
    return max(math.ceil(settings.wait - awaited[0].delay / 60), 1)


def _waiting_room(roster: Roster, settings: Settings, seconds: float) -> Iterator[RosterEvent]:
    """Whoever has waited longest is paired first. Someone who is away is neither paired nor released."""
    waiting = [
        person
        for person in roster.people.values()
        if person.present and not (person.practice or person.pair or person.ending)
    ]
    waiting.sort(key=lambda person: -person.delay)
    size, number = len(settings.seats), max(roster.seats, default=0)
    while len(waiting) >= size and (number := number + 1) <= MOST_PAIRS:
        yield Paired(number, tuple(person.number for person in waiting[:size]))
        del waiting[:size]
    for person in waiting:
        person.delay += seconds
        if person.delay >= 60 * settings.wait:
            yield Ended(person.number, Ending.NO_PARTNER)


def _has_time_limit(pair: LivePair) -> bool:
    """A pair that the experimenter invited may meet at any time, and so has none."""
    return any(person.recruited and not person.ending for person in pair.seats.values())


def _releases(pair: LivePair, settings: Settings, seconds: float) -> list[Ended]:
    if not _has_time_limit(pair):
        return []
    people, awaited = pair.seats.values(), pair.awaited()
    staying = [person for person in people if not person.ending]
    if pair.pair.done:
        return [Ended(person.number, Ending.FINISHED) for person in staying]
    pair.machine_delay = pair.machine_delay + seconds if pair.awaits_machine else 0.0
    if pair.machine_delay >= 60 * settings.wait:
        return [Ended(person.number, Ending.PARTNER_LEFT) for person in staying]
    for person in people:
        person.delay = person.delay + seconds if person in awaited else 0.0
    if late := [person for person in people if person.delay >= 60 * settings.wait]:
        return [Ended(one.number, Ending.LEFT if one in late else Ending.PARTNER_LEFT) for one in staying]
    return []
