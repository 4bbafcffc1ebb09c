"""The rules of waiting: who is paired, whom the study is waiting for, and when and why a part ends."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mindcraft_jax.lab.play.live_pair import LivePair
from mindcraft_jax.lab.play.people import Ended, Ending, Paired, Person, Resumed, Roster, RosterEvent, Stalled
from mindcraft_jax.lab.play.settings import MAX_PAIRS, Settings
from mindcraft_jax.lab.sim.recording import FINISHED


class Countdown(NamedTuple):
    """The time until a person's part ends, unless something happens first."""

    seconds: int
    is_own: bool
    """Whether the study is waiting for this person. Otherwise they are waiting for a partner."""


def advance_clocks(
    roster: Roster, pairs: dict[int, LivePair], settings: Settings, seconds: float
) -> list[RosterEvent]:
    """Adds to the clocks of everyone who waits or is waited for, and returns the events that are now due.

    Args:
        roster: The study's people.
        pairs: Its pairs, by number.
        settings: Its settings.
        seconds: The real time since the last call.
    """
    for person in roster.people.values():
        # Someone who has only just left may have seen a failure that came after the last call.
        just_left = not (person.present or person.excuse) and person.stall_order is None
        if (person.present or just_left) and not person.ended:
            person.excuse = _excuse(person, pairs[person.pair] if person.pair else None)
    unpaired = [person for person in roster.people.values() if not (person.pair or person.ended)]
    pairings = list(_pairings(unpaired, len(settings.seats), max(roster.seats, default=0)))
    paired = {number for pairing in pairings for number in pairing.people}
    groups: list[tuple[list[Person], LivePair | None]] = [
        *(([person], None) for person in unpaired if person.number not in paired),
        *((list(pair.seats.values()), pair) for pair in pairs.values()),
    ]
    events: list[RosterEvent] = [*pairings]
    for people, pair in groups:
        endings = _pair_endings(pair) if pair else {}
        if not endings and _clocks_run(people, pair):
            changes = _count_waiting(people, pair, seconds)
            events += changes
            endings = {} if changes else _timeouts(people, pair, 60 * settings.wait)
        events += [end_event(person, ending, pair, settings) for person, ending in endings.items()]
    return events


def end_event(person: Person, ending: Ending, pair: LivePair | None, settings: Settings) -> Ended:
    """Returns the event that ends the part of `person`: as finished if they have, and else with `ending`."""
    finished = pair and pair.pair.has_finished(person.number)
    return person.end_event(Ending.FINISHED if finished else ending, settings)


def countdown(person: Person, pair: LivePair | None, settings: Settings) -> Countdown | None:
    """Returns the countdown that `person`, who is in `pair`, is to be shown, if a clock is running."""
    people = list(pair.seats.values()) if pair else [person]
    if person.ended or not _clocks_run(people, pair):
        return None
    awaited = _awaited(people, pair)
    if person in awaited:
        spent = person.awaited_seconds
    elif awaited:
        spent = awaited[0].awaited_seconds
    elif _is_waiting(person, pair):
        spent = person.waiting_seconds
    else:
        return None
    return Countdown(max(math.ceil(60 * settings.wait - spent), 0), person in awaited)


def _pairings(unpaired: Sequence[Person], size: int, last_pair: int) -> Iterator[Paired]:
    """Pairs the people in the waiting room, starting with those who have waited longest."""
    waiting = [person for person in unpaired if _is_waiting(person, None)]
    waiting.sort(key=lambda person: -person.waiting_seconds)
    while len(waiting) >= size and (last_pair := last_pair + 1) <= MAX_PAIRS:
        yield Paired(last_pair, tuple(person.number for person in waiting[:size]))
        del waiting[:size]


def _pair_endings(pair: LivePair) -> dict[Person, Ending]:
    """Returns the endings of those who are still in `pair`, if it will play no more."""
    games, people = pair.pair, pair.seats.values()
    endings = {person.ended.ending for person in people if person.ended}
    if games.live:  # Its goal is made or it is about to be abandoned, if a player has ended.
        return {}
    if games.done:
        ending = Ending.FINISHED
    elif Ending.INTERRUPTED in endings:  # The same for both, whoever left first.
        ending = Ending.INTERRUPTED
    elif endings:
        ending = Ending.NO_PARTNER if Ending.UNUSED in endings else Ending.PARTNER_LEFT
    elif games.machine_gave_up:
        ending = Ending.PARTNER_FAILED
    else:
        return {}
    played = {number for match in games.matches for number in match.people}
    return {
        person: Ending.NO_PARTNER if games.done and person.number not in played else ending
        for person in people
        if not person.ended
    }


def _count_waiting(people: Sequence[Person], pair: LivePair | None, seconds: float) -> list[RosterEvent]:
    """Adds `seconds` to the clocks of `people`, and returns the events for any change in who is stalling."""
    awaited = _awaited(people, pair)
    stalled, resumed = [], []
    for person in people:
        person.awaited_seconds = person.awaited_seconds + seconds if person in awaited else 0.0
        if _is_waiting(person, pair):
            person.waiting_seconds += seconds
        elif pair:
            person.waiting_seconds = 0.0
        if person.stall_order is None:
            if person in awaited and person.consents and not person.excuse:
                stalled.append(person.number)
        elif person not in awaited or (person.present and person.excuse):
            resumed.append(person.number)
    return [event for event in (Stalled(tuple(stalled)), Resumed(tuple(resumed))) if event.people]


def _timeouts(people: Sequence[Person], pair: LivePair | None, limit: float) -> dict[Person, Ending]:
    """Returns the endings of those whose time is up. A partner who remains is released at the next call."""
    if waited := [person for person in people if person.waiting_seconds >= limit]:
        return dict.fromkeys(waited, Ending.PARTNER_FAILED if pair else Ending.NO_PARTNER)
    late = [person for person in people if person.awaited_seconds >= limit]
    if orders := [person.stall_order for person in late if person.stall_order is not None]:
        at_fault = [person for person in late if person.stall_order == min(orders)]
        # Of two who stopped together, one who stayed may only have been waiting for the other.
        gone = [person for person in at_fault if not person.present]
        return dict.fromkeys(gone, Ending.LEFT) or dict.fromkeys(at_fault, Ending.TIMED_OUT)
    return {person: person.excuse or Ending.INTERRUPTED for person in late}


def _clocks_run(people: Sequence[Person], pair: LivePair | None) -> bool:
    return all(one.has_time_limit and not one.ended for one in people) and not (pair and pair.pair.all_won)


def _awaited(people: Sequence[Person], pair: LivePair | None) -> list[Person]:
    return pair.awaited() if pair else [person for person in people if not person.present]


def _is_waiting(person: Person, pair: LivePair | None) -> bool:
    """Returns whether `person` is kept waiting by an empty waiting room, or by a machine."""
    return person.present and (pair.awaits_machine if pair else not person.practice)


def _excuse(person: Person, pair: LivePair | None) -> Ending | None:
    """Returns the ending for `person` if they give up on `pair` now, when the study has given them cause."""
    if not pair:
        return None
    if pair.machine_is_failing:
        return Ending.PARTNER_FAILED
    if not all(holder.consents for holder in pair.seats.values()):
        return Ending.NO_PARTNER
    outcomes = [match.outcome for match in pair.pair.matches[-1:] if person.number in match.people]
    was_stopped = any(outcome not in (None, FINISHED) for outcome in outcomes)
    return Ending.INTERRUPTED if was_stopped or pair.pause in ("experimenter", "disk") else None
