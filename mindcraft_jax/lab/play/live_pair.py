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
from mindcraft_jax.lab.play.messages import RateLimit, Refused, from_experimenter, from_player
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
        self.machine_fault: str | None = None
        """Why the machine in seat 2 has stopped, if it has."""
        self.machine_delay = 0.0
        """The seconds on end for which the machine has kept the clock still."""

    @property
    def pause(self) -> str | None:
        """Why the live game's clock stands still, if it does."""
        live = self.pair.live
        if self.recorder.fault:
            return "disk"
        if not live or live.world.finished:
            return None
        if live.held:
            return "experimenter"
        if self._absent() or self._lost_a_player(live):
            return "absence"
        if self.machine_fault:
            return "machine"
        return "questions" if live.unanswered else None

    @property
    def awaits_machine(self) -> bool:
        """Whether the clock stands still only because the machine has failed or has not answered."""
        live, pause = self.pair.live, self.pause
        if not live or not self._machine_seat:
            return False
        return pause == "machine" or (pause == "questions" and list(live.unanswered) == [MACHINE_SEAT])

    def awaited(self) -> list[Person]:
        """The people who are holding the pair up: by being away, or else by not being ready or answering."""
        live = self.pair.live
        if self.pair.done or (live and self.pause not in ("absence", "questions")):
            return []
        return self._absent() or [
            person
            for player, person in self.seats.items()
            if (player in live.unanswered if live else not person.ready)
        ]

    def game_of(self, person: Person) -> Match | None:
        """The live game, if `person` is playing in it."""
        live = self.pair.live
        return live if live and person.number in live.people and not person.ending else None

    async def hear_player(self, person: Person, message: Any) -> None:
        """Acts on a move, a line or an answer that `person` has sent as `message`."""
        async with self.recorder.lock:
            if not self.game_of(person):
                return
            event = from_player(self.pair, person.player, message, paused=bool(self.pause))
            if isinstance(event, Said):
                if self._line_limits[person.player].delay():
                    raise Refused("That is a lot of lines at once. Yours will be sent in a moment.")
                self._line_limits[person.player].spend()
            if event:
                await self.recorder.commit(event)

    async def hear_experimenter(self, message: Any) -> None:
        """Pauses, resumes or abandons the game that `message` names."""
        async with self.recorder.lock:
            if event := from_experimenter(self.pair, message):
                await self.recorder.commit(event)

    async def keep_time(self, stopping: asyncio.Event) -> None:
        """Counts the time in which the game runs, to a twentieth of a second, until `stopping` is set.

        A game whose goal is made then has its closing seconds at once, so that it is not left unwritten.
        """
        elapsed, then = 0.0, time.monotonic()
        while not stopping.is_set():
            await asyncio.sleep(
                min(SECOND, 1) / (_POLLS_A_SECOND if self.pair.live else _IDLE_POLLS_A_SECOND)
            )
            async with self.recorder.lock:
                now, live = time.monotonic(), self.pair.live
                running = live and not self.pause
                # If the server itself stood still, nobody could play.
                elapsed, then = elapsed + (min((now - then) / SECOND, 1) if running else 0), now
                if not await self.recorder.recover():
                    continue
                machine = self._follow(live)
                if live and running and elapsed >= 1:
                    elapsed -= 1
                    await self.recorder.record(machine.tick if machine else Ticked())
                elif event := self._due() or (machine and machine.due):
                    await self.recorder.record(event)
                self._follow(self.pair.live)
        async with self.recorder.lock:
            self._follow(None)
            while (live := self.pair.live) and live.world.finished:
                if not await self.recorder.record(Ticked()):
                    break

    async def erase_from_journal(self, matches: list[Match]) -> None:
        """Rewrites the journal with nothing of `matches` but their start, and forgets the rest of them."""
        journal = self.recorder.journal

        def rewrite() -> Pair:
            stand_ins = {match.name: Erased(match.completed, shared_at(match)) for match in matches}
            journal.rewrite(_without_games(journal.entries(), stand_ins))
            pair = Pair(self.pair.number, self.pair.settings)
            journal.replay(pair.apply)
            return pair

        async with self.recorder.lock:
            self.pair = await asyncio.to_thread(rewrite)

    def _apply(self, event: Event) -> None:
        self.pair.apply(event)
        if isinstance(event, Started):
            for person in self.seats.values():
                person.ready = False

    def _follow(self, live: Match | None) -> Machine | None:
        """Lets the machine, if there is one, get on with the game `live`."""
        if not (seat := self._machine_seat):
            return None
        seat.follow(live, attended=not self._absent())
        if seat.fault != self.machine_fault:
            self.machine_fault = seat.fault
            self._changed()
        return seat.machine

    def _absent(self) -> list[Person]:
        return [person for person in self.seats.values() if person.ending or not person.present]

    def _lost_a_player(self, live: Match) -> bool:
        return live.people != tuple(person.number for person in self.seats.values() if not person.ending)

    def _due(self) -> Event | None:
        """What happens next with nobody's doing."""
        if live := self.pair.live:
            # Nobody takes over another's game, whose record would then be of two people in one seat.
            return Abandoned() if self._lost_a_player(live) and not live.world.finished else None
        if self.pair.done or self.awaited():
            return None
        return self.pair.next_game(tuple(person.number for person in self.seats.values()))


def _without_games(entries: list[Entry], stand_ins: dict[str, Erased]) -> list[Entry]:
    kept, game = [], None
    for entry in entries:
        if entry["event"] == "Started":
            game = entry["name"]
            kept += [entry, entry_of(stand_ins[game])] if game in stand_ins else [entry]
        elif entry.get("name", game) not in stand_ins:  # A game may be exported during the next one.
            kept.append(entry)
    return kept
