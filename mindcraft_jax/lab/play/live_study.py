"""A study while it is served: its people, its pairs, and the work that goes on between messages."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.play import recorder
from mindcraft_jax.lab.play.events import Exported
from mindcraft_jax.lab.play.export import (
    EXPORT_VERSION,
    erase,
    export,
    needs_export,
    remove_hidden_copies,
)
from mindcraft_jax.lab.play.journal import entry_of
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
    Roster,
    RosterEvent,
)
from mindcraft_jax.lab.play.recorder import Recorder
from mindcraft_jax.lab.play.study import MOST_PAIRS, Study
from mindcraft_jax.lab.play.waiting import pass_time

PUBLIC_LINK_ID = "public"
POLL_SECONDS = 0.25
_SAVE_ATTENDANCE_SECONDS = 10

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
        self.holders: dict[str, Person] = {}
        """By the token of their link, even if it no longer works."""
        self.recruiter_ids: dict[str, str] = {}
        """By link id."""
        self.file_fault: str | None = None
        """Why a game's folder could not be written or erased, if it could not."""
        self.listeners: list[Callable[[LivePair | None], None]] = []
        """Each is called with the pair that has changed, or with None if anything may have."""
        self._stopping = asyncio.Event()
        self._tasks: asyncio.TaskGroup | None = None
        self._people = Recorder(study.roster_journal(), self._apply, self.changed)
        self._ids = Recorder(study.recruiter_journal(), self._note_id, self.changed)
        for number, path in study.pair_files().items():
            if number not in self.pairs:
                raise MindCraftError(
                    f"{path} belongs to no pair in {self._people.journal.path.name}. Restore that file, or "
                    "give another folder."
                )

    @property
    def disk_fault(self) -> str | None:
        """Why a journal cannot be written, if one cannot."""
        faults = [self._people.fault, self._ids.fault, *(pair.recorder.fault for pair in self.pairs.values())]
        return next(filter(None, faults), None)

    @property
    def places_left(self) -> int:
        """How many more may join by the public link."""
        joined = sum(person.recruited for person in self.roster.people.values())
        return max(self.study.settings.max_people - joined, 0) if self.is_open else 0

    def link(self, role: str, link_id: str) -> str:
        """The address of the page `role` (`play`, `join` or `experimenter`) for the link with `link_id`."""
        return f"{self.url}/{role}/{self.study.token(link_id)}"

    def links(self) -> dict[str, str]:
        """The links that the experimenter hands out, by whose they are."""
        links = {
            f"Pair {number}, player {player}": self.link("play", person.link_id)
            for number, seats in self.roster.seats.items()
            for player, person in seats.items()
            if person.link_works and not person.recruited
        }
        if self.is_open:
            links["Public link"] = self.link("join", PUBLIC_LINK_ID)
        return links | {"Experimenter": self.link("experimenter", self.roster.experimenter_link_id)}

    def pair_of(self, person: Person) -> LivePair | None:
        """The pair in which `person` has or had a seat."""
        return self.pairs[person.pair] if person.pair else None

    def games_of(self, person: Person) -> list[Match]:
        """Every game that `person` has begun."""
        pair = self.pair_of(person)
        return [match for match in pair.pair.matches if person.number in match.people] if pair else []

    def ending(self, person: Person) -> Ending | None:
        """How the part of `person` ended. An invited pair goes on if the study's games are raised."""
        pair = self.pair_of(person)
        return person.ending or (Ending.FINISHED if pair and pair.pair.done and person.consents else None)

    def stage(self, person: Person) -> str:
        """Which page `person` is on: consent, practice, waiting, lobby, game or ended."""
        if self.ending(person):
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
            if number > MOST_PAIRS:
                raise Refused(f"A study has at most {MOST_PAIRS} pairs.")
            link_ids = {player: _new_link_id() for player in self.study.settings.seats}
            await self._people.commit(Invited(number, link_ids))

    def can_replace(self, person: Person) -> bool:
        """Whether `person` holds a seat in a pair that has more to play, and has not been released."""
        pair = self.pair_of(person)
        if not pair or pair.pair.done or pair.seats[person.player] is not person:
            return False
        return all(one.ending in (None, Ending.WITHDRAWN) for one in pair.seats.values())

    async def replace(self, person: Person) -> None:
        """Gives the seat of `person` a new link, whose holder is a new person."""
        async with self._people.lock:
            if not person.pair or not self.can_replace(person):
                raise Refused(f"Person {person.number} no longer has a seat in play, so no link was made.")
            await self._people.commit(Invited(person.pair, {person.player: _new_link_id()}))

    async def withdraw(self, person: Person) -> None:
        """Retires the link of `person`. Their games and their recruiter's id are erased soon after."""
        async with self._people.lock:
            await self._people.commit(Ended(person.number, Ending.WITHDRAWN))

    async def relink_experimenter(self) -> None:
        """Replaces the experimenter's link."""
        async with self._people.lock:
            await self._people.commit(ExperimenterRelinked(_new_link_id()))

    async def consent(self, person: Person, browser: str) -> None:
        """Records that `person` has agreed to today's text, in the browser with the key `browser`."""
        async with self._people.lock:
            if not person.consented_in(browser):
                await self._people.commit(self._consent(person.number, browser))

    async def end_practice(self, person: Person) -> None:
        """Lets `person` go on from the practice."""
        async with self._people.lock:
            if self.stage(person) == "practice":
                await self._people.commit(Practised(person.number))

    def admission(self, browser: str, recruiter_id: str) -> Person | str:
        """What the public link offers a visitor: the person that they already are, or a stage.

        Args:
            browser: The key of the visitor's browser.
            recruiter_id: The id that the link came with, or an empty string.

        Returns:
            The person, or `consent` if they may join, `elsewhere` if their id has joined in another
            browser, and `full` if there is no place.
        """
        for person in reversed(self.roster.people.values()):
            same_id = not recruiter_id or self.recruiter_ids.get(person.link_id, recruiter_id) == recruiter_id
            if person.recruited and person.consented_in(browser) and same_id:
                return person
        if any(self.recruiter_ids.get(one.link_id) == recruiter_id for one in self.roster.people.values()):
            return "elsewhere"
        return "consent" if self.places_left else "full"

    async def join(self, browser: str, recruiter_id: str) -> None:
        """Makes a person of a visitor who has agreed, if `admission` allows it. The arguments are its own."""
        async with self._people.lock:
            if self.admission(browser, recruiter_id) == "consent":
                link_id, number = _new_link_id(), len(self.roster.people) + 1
                if recruiter_id:
                    await self._ids.commit(RecruiterId(link_id, recruiter_id))
                await self._people.commit(Arrived(link_id), self._consent(number, browser))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the clocks and writes the games. If one of these tasks crashes, so does the server.

        On leaving, each task ends between two events, and every game that is over is written.
        """
        matches = [match for pair in self.pairs.values() for match in pair.pair.matches]
        remove_hidden_copies(matches, self.study)
        async with asyncio.TaskGroup() as self._tasks:
            self._tasks.create_task(self._watch_people())
            for pair in self.pairs.values():
                self._start_clock(pair)
            self._tasks.create_task(self._keep_files())
            try:
                yield
            finally:
                self._stopping.set()
        await self._update_files()

    def _apply(self, event: RosterEvent) -> None:
        self.roster.apply(event)
        for number in range(len(self.holders) + 1, len(self.roster.people) + 1):
            person = self.roster.people[number]
            self.holders[self.study.token(person.link_id)] = person
        for number in self.roster.seats.keys() - self.pairs.keys():
            self.pairs[number] = LivePair(self.study, number, self.roster.seats[number], self.changed)
            self._start_clock(self.pairs[number])

    def _start_clock(self, pair: LivePair) -> None:
        if self._tasks and not self._stopping.is_set():
            self._tasks.create_task(pair.keep_time(self._stopping))

    def _note_id(self, event: RecruiterId) -> None:
        self.recruiter_ids[event.link_id] = event.id

    def _consent(self, person: int, browser: str) -> Consented:
        return Consented(person, self.study.settings.consent_text, browser, round(time.time(), 3))

    async def _watch_people(self) -> None:
        """Counts each person's time, pairs those who wait, and releases those who have waited too long."""
        then = saved_at = time.monotonic()
        while not self._stopping.is_set():
            await asyncio.sleep(POLL_SECONDS)
            async with self._people.lock:
                now = time.monotonic()
                # If the machine slept, nobody spent that time or kept anyone waiting.
                seconds, then = min(now - then, 2), now
                for person in self.roster.people.values():
                    if person.present and self.stage(person) not in ("consent", "ended"):
                        person.unsaved_seconds += seconds
                await self._ids.recover()
                if await self._people.recover():
                    await self._people.record(
                        *pass_time(self.roster, self.pairs, self.study.settings, seconds)
                    )
                if now > saved_at + _SAVE_ATTENDANCE_SECONDS:
                    saved_at = now
                    await self._save_attendance()
        async with self._people.lock:
            await self._save_attendance()

    async def _save_attendance(self) -> None:
        people = [person for person in self.roster.people.values() if person.unsaved_seconds]
        spent = {person.number: round(person.unsaved_seconds, 2) for person in people}
        if people and await self._people.record(Attended(spent)):
            for person in people:
                person.unsaved_seconds = 0.0

    async def _keep_files(self) -> None:
        while not self._stopping.is_set():
            await self._update_files()
            await asyncio.sleep(recorder.RETRY_SECONDS if self.file_fault else POLL_SECONDS)

    async def _update_files(self) -> None:
        """One task erases and writes, so that no game is written after it has been erased."""
        faults = []
        games = [partial(self._update_games, pair) for pair in self.pairs.values()]
        for job in [partial(self._erase_ids), *games]:
            try:
                await job()
            except (OSError, MindCraftError) as error:
                faults.append(str(error))
        if faults and not self.file_fault:
            _log.warning("Could not write or erase a game's files, and will keep trying: %s", faults[0])
        if (fault := faults[0] if faults else None) != self.file_fault:
            self.file_fault = fault
            self.changed()

    async def _update_games(self, pair: LivePair) -> None:
        withdrawn = [
            match
            for match in pair.pair.matches
            if not match.erased
            and any(self.roster.people[number].ending == Ending.WITHDRAWN for number in match.people)
        ]
        if withdrawn:
            # The journal goes last: for as long as it holds the games, a restart erases them again.
            for match in withdrawn:
                await asyncio.to_thread(erase, match, self.study)
            await pair.erase_from_journal(withdrawn)
            self.changed()
        for match in list(filter(needs_export, pair.pair.matches)):
            if pair.recorder.fault:
                break
            folder = await asyncio.to_thread(export, match, self.study)
            async with pair.recorder.lock:
                if await pair.recorder.record(Exported(match.name, round(time.time(), 3), EXPORT_VERSION)):
                    _log.info("Wrote %s", folder)

    async def _erase_ids(self) -> None:
        async with self._people.lock:
            paid = {one.link_id for one in self.roster.people.values() if one.ending != Ending.WITHDRAWN}
            kept = {link_id: id for link_id, id in self.recruiter_ids.items() if link_id in paid}
            if kept != self.recruiter_ids:
                entries = [entry_of(RecruiterId(*item)) for item in kept.items()]
                await asyncio.to_thread(self._ids.journal.rewrite, entries)
                self.recruiter_ids = kept
                self.changed()


def _new_link_id() -> str:
    return secrets.token_hex(8)
