"""A pair in real time: who is in its seats, its game's clock, and why that clock stands still."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from mindcraft_jax.lab.play.events import Abandoned, Erased, Event, Said, Started, Ticked
from mindcraft_jax.lab.play.export import shared_at
from mindcraft_jax.lab.play.journal import Entry, entry_of
from mindcraft_jax.lab.play.machine import Machine, MachineSeat
from mindcraft_jax.lab.play.match import MACHINE_SEAT, Match
from mindcraft_jax.lab.play.messages import RateLimit, Refused, experimenter_event, player_event
from mindcraft_jax.lab.play.pair import Pair
from mindcraft_jax.lab.play.people import Person
from mindcraft_jax.lab.play.recorder import Recorder
from mindcraft_jax.lab.play.study import Study

SECOND = 1.0
"""The length of a second of game time. Tests shorten it."""
_POLLS_A_SECOND, _IDLE_POLLS_A_SECOND = 20, 4


class LivePair:
    """Runs one pair's games.

    Args:
        study: The study, which holds the pair's journal.
        number: The pair's number.
        seats: The roster's holder of each seat, by player.
        changed: Called with this pair whenever one of its screens may be out of date.
    """

    def __init__(
        self, study: Study, number: int, seats: dict[int, Person], changed: Callable[["LivePair"], None]
    ) -> None:
        self.pair, self.seats = Pair(number, study.settings), seats
        self.recorder = Recorder(study.pair_journal(number), self._apply, lambda: changed(self))
        self._line_limits = {player: RateLimit(each_second=1, burst=6) for player in seats}
        self._machine_seat = MachineSeat(study) if study.settings.has_machine else None
        self._changed = partial(changed, self)
        self.machine_error: str | None = None
        """Why the machine in seat 2 has stopped, if it has."""
        self.machine_is_thinking = False
        self._machine_was_down = False
        """Whether it had failed or was stuck, when it last had a partner."""
        self._elapsed = 0.0

    @property
    def pause(self) -> str | None:
        """Why the live game's clock stands still, if it does."""
        live = self.pair.live
        if self.recorder.error:
            return "disk"
        if not live or live.world.finished:
            return None
        if live.held:
            return "experimenter"
        if self._anyone_absent() or self._lost_a_player(live):
            return "absence"
        if self.machine_error:
            return "machine"
        return "questions" if live.unanswered else None

    @property
    def awaits_machine(self) -> bool:
        """Whether the clock stands still only because the machine has failed or has not answered."""
        live, pause = self.pair.live, self.pause
        if not live or not self._machine_seat:
            return False
        return pause == "machine" or (pause == "questions" and list(live.unanswered) == [MACHINE_SEAT])

    @property
    def machine_is_failing(self) -> bool:
        """Whether the machine has stopped, is stuck, or has sent mostly unusable replies in the live game."""
        live, seat = self.pair.live, self._machine_seat
        counts = live.recording.counts[MACHINE_SEAT - 1] if live and live.recording.counts else {}
        mostly_bad = 0 < counts.get("requests", 0) <= 2 * counts.get("bad_replies", 0)
        return bool(self.machine_error or (seat and seat.is_stuck) or mostly_bad)

    def awaited(self) -> list[Person]:
        """Returns the people who are away, are not ready, or have yet to answer a popup."""
        live, is_asking = self.pair.live, self.pause in ("absence", "questions")
        return [
            person
            for player, person in self.seats.items()
            if not person.present or (is_asking and player in live.unanswered if live else not person.ready)
        ]

    def game_of(self, person: Person) -> Match | None:
        """Returns the live game, if `person` is playing in it."""
        live = self.pair.live
        return live if live and person.number in live.people and not person.ended else None

    async def handle_player(self, person: Person, message: Any) -> None:
        """Acts on a move, a line or an answer that `person` has sent as `message`."""
        async with self.recorder.lock:
            if not self.game_of(person):
                return
            event = player_event(self.pair, person.player, message, paused=bool(self.pause))
            if isinstance(event, Said):
                if self._line_limits[person.player].delay():
                    raise Refused("That is a lot of lines at once. Yours will be sent in a moment.")
                self._line_limits[person.player].spend()
            if event:
                await self.recorder.commit(event)

    async def handle_experimenter(self, message: Any) -> None:
        """Pauses, resumes or abandons the game that `message` names."""
        async with self.recorder.lock:
            if event := experimenter_event(self.pair, message):
                await self.recorder.commit(self._abandoned() if isinstance(event, Abandoned) else event)

    async def run_clock(self, stopping: asyncio.Event) -> None:
        """Calls `advance` twenty times in each second of a game, until `stopping` is set.

        A game whose goal is made then has its closing seconds at once, so that it is not left unwritten.
        """
        then = time.monotonic()
        while not stopping.is_set():
            polls = _POLLS_A_SECOND if self.pair.live else _IDLE_POLLS_A_SECOND
            await asyncio.sleep(min(SECOND, 1) / polls)
            now = time.monotonic()
            # If the server itself stood still, nobody could play.
            await self.advance(min((now - then) / SECOND, 1))
            then = now
        async with self.recorder.lock:
            if self._machine_seat:
                self._machine_seat.follow(None, person_present=False)
            while (live := self.pair.live) and live.world.finished:
                if not await self.recorder.record(Ticked()):
                    break

    async def advance(self, seconds: float) -> None:
        """Adds `seconds` of game time unless the game is paused, and records any event that is due."""
        async with self.recorder.lock:
            running = self.pair.live and not self.pause
            self._elapsed += seconds if running else 0
            if not await self.recorder.recover():
                return
            machine = self.update_machine()
            if running and self._elapsed >= 1:
                self._elapsed -= 1
                await self.recorder.record(machine.tick if machine else Ticked())
            elif event := self._next_event() or (machine and machine.next_event):
                await self.recorder.record(event)
            self.update_machine()

    def update_machine(self) -> Machine | None:
        """Lets any machine get on with the live game, or cancels its work if its partner has gone."""
        if not (seat := self._machine_seat):
            return None
        live = self.pair.live
        game = live if live and not self._lost_a_player(live) else None
        seat.follow(game, not self._anyone_absent())
        if game:
            self._machine_was_down = bool(seat.error or seat.is_stuck)
        if (seat.error, seat.is_thinking) != (self.machine_error, self.machine_is_thinking):
            self.machine_error, self.machine_is_thinking = seat.error, seat.is_thinking
            self._changed()
        return seat.machine

    async def erase_from_journal(self, matches: list[Match]) -> None:
        """Rewrites the journal with nothing of `matches` but their start, and forgets the rest of them."""
        journal = self.recorder.journal

        def rewrite() -> Pair:
            erasures = {match.name: Erased(match.won, shared_at(match)) for match in matches}
            journal.rewrite(_without_games(journal.entries(), erasures))
            pair = Pair(self.pair.number, self.pair.settings)
            journal.replay(pair.apply)
            return pair

        async with self.recorder.lock:
            self.pair = await asyncio.to_thread(rewrite)

    def _apply(self, event: Event) -> None:
        self.pair.apply(event)
        if isinstance(event, Started):
            self._machine_was_down = False
            for person in self.seats.values():
                person.ready = False

    def _anyone_absent(self) -> bool:
        return any(person.ended or not person.present for person in self.seats.values())

    def _lost_a_player(self, live: Match) -> bool:
        return live.people != tuple(person.number for person in self.seats.values() if not person.ended)

    def _abandoned(self) -> Abandoned:
        return Abandoned(self._machine_was_down)

    def _next_event(self) -> Event | None:
        """Returns the event that abandons or starts a game, if one is due."""
        if live := self.pair.live:
            # Nobody takes over another's game, whose record would then be of two people in one seat.
            return self._abandoned() if self._lost_a_player(live) and not live.world.finished else None
        if self.pair.done or self.pair.machine_gave_up or self._anyone_absent() or self.awaited():
            return None
        return self.pair.next_game(tuple(person.number for person in self.seats.values()))


def _without_games(entries: list[Entry], erasures: dict[str, Erased]) -> list[Entry]:
    kept, game = [], None
    for entry in entries:
        if entry["event"] == "Started":
            game = entry["name"]
            kept += [entry, entry_of(erasures[game])] if game in erasures else [entry]
        elif entry.get("name", game) not in erasures:  # A game may be exported during the next one.
            kept.append(entry)
    return kept
