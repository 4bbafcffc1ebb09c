"""The experimenter's open tabs: which game each one shows, and what its buttons do."""

import asyncio
from dataclasses import dataclass
from typing import Any

from mindcraft_jax.lab.play.connection import Connection, Screen
from mindcraft_jax.lab.play.experimenter_screen import study_screen, whole_game
from mindcraft_jax.lab.play.live_pair import LivePair
from mindcraft_jax.lab.play.live_study import LiveStudy
from mindcraft_jax.lab.play.messages import NOT_UNDERSTOOD, Refused
from mindcraft_jax.lab.play.observer import Observer

_REFRESH_SECONDS = 0.1


@dataclass
class _Choice:
    """What one tab has asked to see. The tab keeps this too, and asks again whenever it reconnects."""

    link_id: str
    pair: int | None = None
    game: int | None = None
    """None follows the pair's latest game."""
    relinked: bool = False


class ExperimenterTabs:
    """Serves every tab that has the experimenter's link.

    Args:
        live: The study.
        observer: The model whose beliefs are shown beside a live game, if there is one.
    """

    def __init__(self, live: LiveStudy, observer: Observer | None) -> None:
        self._live, self._observer = live, observer
        self._tabs: dict[Connection, _Choice] = {}
        self._beliefs: dict[str, Screen] = {}
        live.listeners.append(self._refresh)

    async def serve(self, tab: Connection) -> None:
        """Serves `tab` until its socket closes."""
        choice = self._tabs[tab] = _Choice(self._live.roster.experimenter_link_id)
        try:
            await tab.serve(
                lambda: self._screen(choice),
                lambda message: self._handle(choice, message),
                min_interval=_REFRESH_SECONDS,
            )
        finally:
            del self._tabs[tab]

    async def observe(self) -> None:
        """Runs the model, if there is one, on the live games that some tab has open."""
        while self._observer:
            await asyncio.sleep(0.2)
            for number in {choice.pair for choice in self._tabs.values() if choice.pair}:
                match = self._live.pairs[number].pair.live
                if match and match.world.second - 1 > self._beliefs.get(match.name, {}).get("second", -1):
                    self._beliefs[match.name] = await self._observer.beliefs(number, match)
                    self._refresh(None)

    def close(self) -> None:
        """Closes every tab's socket."""
        for tab in self._tabs:
            tab.close()

    def _screen(self, choice: _Choice) -> Screen:
        live = self._live
        screen = study_screen(live) | {
            "token": live.study.settings.token(live.roster.experimenter_link_id),
            "watching": [choice.pair, choice.game],
            "observing": bool(self._observer),
        }
        matches = live.pairs[choice.pair].pair.matches if choice.pair else []
        if game := choice.game or len(matches):
            match = matches[game - 1]
            screen |= {"game": game, "outcome": match.outcome}
            if not match.erased:
                screen |= whole_game(match) | {"beliefs": self._beliefs.get(match.name)}
        return screen

    async def _handle(self, choice: _Choice, message: Any) -> None:
        """Acts on one message, which names the pair, the game or the person that it is about."""
        live, people = self._live, self._live.roster.people
        match message:
            case {"type": "watch", "pair": int(number), "game": None | int() as game} if number in live.pairs:
                if game is not None and not 1 <= game <= len(live.pairs[number].pair.matches):
                    raise Refused(f"Pair {number} has no game {game}.")
                choice.pair, choice.game = number, game
            case {"type": "hold" | "abandon", "pair": int(number)} if number in live.pairs:
                await live.pairs[number].handle_experimenter(message)
            case {"type": "add_pair", "pair": int(number)}:
                await live.add_pair(number)
            case {"type": "replace", "person": int(number)} if number in people:
                await live.replace(people[number])
            case {"type": "release", "person": int(number)} if number in people:
                await live.release([people[number]])
            case {"type": "release", "pair": int(number)} if number in live.pairs:
                await live.release(list(live.pairs[number].seats.values()))
            case {"type": "withdraw", "person": int(number)} if number in people:
                await live.withdraw(people[number])
            case {"type": "relink"}:
                choice.relinked = True
                try:
                    await live.relink_experimenter()
                finally:
                    choice.link_id, choice.relinked = live.roster.experimenter_link_id, False
            case _:
                raise Refused(NOT_UNDERSTOOD)

    def _refresh(self, _: LivePair | None) -> None:
        for tab, choice in self._tabs.items():
            # Only the tab that asked for a new link is told it.
            if choice.link_id == self._live.roster.experimenter_link_id or choice.relinked:
                tab.refresh()
            else:
                tab.close()
