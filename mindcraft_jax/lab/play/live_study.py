"""A study while it is served: its people, its pairs, and the work that goes on between messages."""

import asyncio
import itertools
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.play import recorder
from mindcraft_jax.lab.play.endings import advance_clocks, end_event
from mindcraft_jax.lab.play.game_files import GameFiles
from mindcraft_jax.lab.play.live_pair import LivePair
from mindcraft_jax.lab.play.match import Match
from mindcraft_jax.lab.play.messages import Refused
from mindcraft_jax.lab.play.people import (
    Arrived,
    Attended,
    Consented,
    Ended,
    Ending,
    ExperimenterRelinked,
    Invited,
    Person,
    Practised,
    RecruiterId,
    Resumed,
    Roster,
    RosterEvent,
    Withdrawn,
)
from mindcraft_jax.lab.play.recorder import Recorder
from mindcraft_jax.lab.play.recruiters import ID_PARAMETERS, Visit
from mindcraft_jax.lab.play.settings import MAX_PAIRS
from mindcraft_jax.lab.play.study import Study

PUBLIC_LINK_ID = "public"
POLL_SECONDS = 0.25
_SAVE_ATTENDANCE_SECONDS = 10
_POLLS_A_REFRESH = 4

_log = logging.getLogger(__name__)


class LiveStudy:
    """Keeps the state of the whole study, and makes every change to it that is not part of a game.

    Args:
        study: The study, whose journals are read now.
        url: The start of every link.
        is_open: Whether people may join by the public link.
    """

    def __init__(self, study: Study, url: str, is_open: bool) -> None:
        self.study, self.url, self.is_open = study, url, is_open
        self.roster = Roster()
        self.pairs: dict[int, LivePair] = {}
        self.people_by_token: dict[str, Person] = {}
        self.files = GameFiles(study, self.roster, self.pairs, self.changed)
        self.listeners: list[Callable[[LivePair | None], None]] = []
        """Each is called with the pair that has changed, or with None if anything may have."""
        self._stopping = asyncio.Event()
        self._tasks: asyncio.TaskGroup | None = None
        self._people = Recorder(study.roster_journal(), self._apply, self.changed)
        self._ids = Recorder(study.recruiter_journal(), self.roster.apply, self.changed)
        for number, path in study.pair_files().items():
            if number not in self.pairs:
                raise MindCraftError(
                    f"{path} belongs to no pair in {self._people.journal.path.name}. Restore that file, or "
                    "give another folder."
                )

    @property
    def disk_error(self) -> str | None:
        """Why a journal cannot be written, if one cannot."""
        errors = [self._people.error, self._ids.error, *(pair.recorder.error for pair in self.pairs.values())]
        return next(filter(None, errors), None)

    @property
    def places_left(self) -> int:
        """How many more may join by the public link."""
        joined = sum(person.recruited for person in self.roster.people.values())
        return max(self.study.settings.max_people - joined, 0) if self.is_open else 0

    def link(self, role: str, link_id: str) -> str:
        """Returns the address of the page `role` (`play`, `join` or `experimenter`) for `link_id`."""
        return f"{self.url}/{role}/{self.study.settings.token(link_id)}"

    def links(self) -> dict[str, str]:
        """Returns the links that the experimenter hands out, by their holders."""
        links = {
            f"Pair {number}, player {player}": self.link("play", person.link_id)
            for number, seats in self.roster.seats.items()
            for player, person in seats.items()
            if not (person.link_retired or person.recruited)
        }
        if self.is_open:
            links["Public link"] = self.link("join", PUBLIC_LINK_ID)
        return links | {"Experimenter": self.link("experimenter", self.roster.experimenter_link_id)}

    def pair_of(self, person: Person) -> LivePair | None:
        """Returns the pair in which `person` has or had a seat."""
        return self.pairs[person.pair] if person.pair else None

    def games_of(self, person: Person) -> list[Match]:
        """Returns every game that `person` has begun."""
        pair = self.pair_of(person)
        return [match for match in pair.pair.matches if person.number in match.people] if pair else []

    def stage(self, person: Person) -> str:
        """Returns the page that `person` is on: consent, practice, waiting, lobby, game or ended."""
        if person.ended:
            return "ended"
        if not person.consents:
            return "consent"
        if person.practice:
            return "practice"
        if not (pair := self.pair_of(person)):
            return "waiting"
        return "game" if pair.game_of(person) else "lobby"

    def changed(self, pair: LivePair | None = None) -> None:
        """Tells the listeners that the screens of `pair`, or all screens, may be out of date."""
        for listener in self.listeners:
            listener(pair)

    async def add_pair(self, number: int) -> None:
        """Makes the links of pair `number`. Asking again, as a double click does, adds no second pair."""
        async with self._people.lock:
            if number != max(self.pairs, default=0) + 1:
                raise Refused(f"Pair {number} is not the next pair, so none was added.")
            if number > MAX_PAIRS:
                raise Refused(f"A study has at most {MAX_PAIRS} pairs.")
            link_ids = {player: _new_link_id() for player in self.study.settings.seats}
            await self._people.commit(Invited(number, link_ids))

    def can_release(self, person: Person) -> bool:
        """Returns whether the part of `person` is neither over nor about to end with the last goal."""
        pair = self.pair_of(person)
        return not person.ended and not (pair and pair.pair.all_won)

    def can_replace(self, person: Person) -> bool:
        """Returns whether `person` holds a seat in a pair that has more to play."""
        pair = self.pair_of(person)
        if not pair or pair.pair.games_finished >= self.study.settings.games:
            return False
        return all(map(self.can_release, (person, *pair.seats.values())))

    async def release(self, people: list[Person]) -> None:
        """Ends the part of each of `people`, with the released code. A partner who remains follows them."""
        async with self._people.lock:
            if not (people := list(filter(self.can_release, dict.fromkeys(people)))):
                raise Refused("Their part is over already, so nothing was changed.")
            await self._people.commit(*(self._end_event(one, Ending.RELEASED) for one in people))

    async def replace(self, person: Person) -> None:
        """Ends the part of `person`, and gives their seat a new link, whose holder is a new person."""
        async with self._people.lock:
            if not person.pair or not self.can_replace(person):
                raise Refused(f"Person {person.number} no longer has a seat in play, so no link was made.")
            ended = self._end_event(person, Ending.REPLACED)
            await self._people.commit(ended, Invited(person.pair, {person.player: _new_link_id()}))

    async def withdraw(self, person: Person) -> None:
        """Ends the part of `person` if it is not over. `files` then erases their games."""
        async with self._people.lock:
            ended = [] if person.ended else [self._end_event(person, Ending.WITHDRAWN)]
            await self._people.commit(*ended, Withdrawn(person.number))
            if pair := self.pair_of(person):
                pair.update_machine()

    async def relink_experimenter(self) -> None:
        """Replaces the experimenter's link."""
        async with self._people.lock:
            await self._people.commit(ExperimenterRelinked(_new_link_id()))

    async def consent(self, person: Person, visit: Visit) -> None:
        """Records that `person` has agreed to today's text, in the browser of `visit`."""
        async with self._people.lock:
            if not (person.consented_in(visit.browser) or person.link_retired):
                # A partner may have been waiting for this link to be opened. Its holder's time starts now.
                restart = [] if person.consents else [Resumed((person.number,))]
                await self._people.commit(self._consent(person.number, visit.browser), *restart)
            await self._store_recruiter_id(person, visit)

    async def note_visit(self, person: Person, visit: Visit) -> None:
        """Stores the recruiter's id in `visit`, if `person` has none and has consented in that browser."""
        async with self._people.lock:
            await self._store_recruiter_id(person, visit)

    async def end_practice(self, person: Person) -> None:
        """Lets `person` go on from the practice, and starts their time to get ready afresh."""
        async with self._people.lock:
            if self.stage(person) == "practice":
                await self._people.commit(Practised(person.number), Resumed((person.number,)))

    def admission(self, visit: Visit) -> Person | str:
        """Decides what the public link offers on this `visit`.

        Returns:
            The person that the visitor already is, or else a stage: `consent` if they may join, `elsewhere`
            if their id has joined in another browser, `preview`, or `full` if there is no place.
        """
        people, given = self.roster.people.values(), visit.recruiter_id
        for person in reversed(people):
            same_id = not given or person.recruiter_id in (None, given)
            if person.consented_in(visit.browser) and (person.recruited or person.predecessor) and same_id:
                return person
        if given and any(person.recruiter_id == given for person in people):
            return "elsewhere"
        if not self.places_left:
            return "full"
        return "preview" if visit.is_preview else "consent"

    async def join(self, visit: Visit) -> None:
        """Adds a visitor who has agreed to the study's people, if `admission` allows it."""
        async with self._people.lock:
            if self.admission(visit) == "consent":
                number = len(self.roster.people) + 1
                await self._people.commit(Arrived(_new_link_id()), self._consent(number, visit.browser))
                await self._store_recruiter_id(self.roster.people[number], visit)
                if not visit.recruiter_id:
                    _log.warning(
                        "Person %d joined with no id to pay. The link needs one of these, filled in: %s",
                        number,
                        ", ".join(ID_PARAMETERS),
                    )

    async def advance(self, seconds: float) -> None:
        """Counts `seconds` of real time, pairs those who wait, and records the endings that are due."""
        async with self._people.lock:
            for person in self.roster.people.values():
                if person.present and self.stage(person) not in ("consent", "ended"):
                    person.unsaved_seconds += seconds
            await self._ids.recover()
            if await self._people.recover() and not self._stopping.is_set():
                await self._people.record(
                    *advance_clocks(self.roster, self.pairs, self.study.settings, seconds)
                )

    def stop_clocks(self) -> None:
        """Stops the clocks for good. Call it before closing the tabs, so that nobody is seen to leave."""
        self._stopping.set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the clocks and writes the games. If one of these tasks crashes, so does the server.

        On leaving, each task ends between two events, and every game that is over is written.
        """
        self.files.remove_partial_exports()
        async with asyncio.TaskGroup() as self._tasks:
            self._tasks.create_task(self._run_clock())
            for pair in self.pairs.values():
                self._start_clock(pair)
            self._tasks.create_task(self._write_files())
            try:
                yield
            finally:
                self.stop_clocks()
        await self.files.update()

    def _apply(self, event: RosterEvent) -> None:
        self.roster.apply(event)
        for number in range(len(self.people_by_token) + 1, len(self.roster.people) + 1):
            person = self.roster.people[number]
            self.people_by_token[self.study.settings.token(person.link_id)] = person
        for number in self.roster.seats.keys() - self.pairs.keys():
            self.pairs[number] = LivePair(self.study, number, self.roster.seats[number], self.changed)
            self._start_clock(self.pairs[number])

    def _start_clock(self, pair: LivePair) -> None:
        if self._tasks and not self._stopping.is_set():
            self._tasks.create_task(pair.run_clock(self._stopping))

    def _end_event(self, person: Person, ending: Ending) -> Ended:
        return end_event(person, ending, self.pair_of(person), self.study.settings)

    def _consent(self, person: int, browser: str) -> Consented:
        return Consented(person, self.study.settings.consent_text, browser, round(time.time(), 3))

    async def _store_recruiter_id(self, person: Person, visit: Visit) -> None:
        if visit.recruiter_id and not person.recruiter_id and person.consented_in(visit.browser):
            # A seat's link is not refused, since it may be meant for someone who has taken part before.
            for other in self.roster.people.values():
                if other.recruiter_id == visit.recruiter_id:
                    _log.warning("Persons %d and %d have the same id to pay.", other.number, person.number)
            await self._ids.record(RecruiterId(person.link_id, visit.recruiter_id))

    async def _run_clock(self) -> None:
        then = saved_at = time.monotonic()
        for poll in itertools.count():
            await asyncio.sleep(POLL_SECONDS)
            now = time.monotonic()
            # If the machine slept, nobody spent that time or kept anyone waiting.
            await self.advance(min(now - then, 2))
            then, stopping = now, self._stopping.is_set()
            if poll % _POLLS_A_REFRESH == 0:
                self.changed()  # The countdowns have moved on.
            if stopping or now > saved_at + _SAVE_ATTENDANCE_SECONDS:
                saved_at = now
                await self._save_attendance()
            if stopping:
                return

    async def _save_attendance(self) -> None:
        async with self._people.lock:
            people = [person for person in self.roster.people.values() if person.unsaved_seconds]
            spent = {person.number: round(person.unsaved_seconds, 2) for person in people}
            if people and await self._people.record(Attended(spent)):
                for person in people:
                    person.unsaved_seconds = 0.0

    async def _write_files(self) -> None:
        while not self._stopping.is_set():
            await self.files.update()
            await asyncio.sleep(recorder.RETRY_SECONDS if self.files.error else POLL_SECONDS)


def _new_link_id() -> str:
    return secrets.token_hex(8)
