"""The volunteers' open tabs: which one has each seat, and where its messages go."""

from collections import defaultdict
from typing import Any

from mindcraft_jax.lab.play.connection import SEAT_TAKEN, Connection, Screen, message_limit
from mindcraft_jax.lab.play.live_pair import LivePair
from mindcraft_jax.lab.play.live_study import LiveStudy
from mindcraft_jax.lab.play.messages import NOT_UNDERSTOOD, RateLimit, Refused, lawful_move
from mindcraft_jax.lab.play.people import Person
from mindcraft_jax.lab.play.screens import volunteer_screen


class VolunteerTabs:
    """Serves every tab that has a volunteer's link, or the public link, of the study `live`."""

    def __init__(self, live: LiveStudy) -> None:
        self._live = live
        self._tabs: dict[Connection, Person | None] = {}
        self._seated: dict[Person, Connection] = {}
        self._limits: dict[Person, RateLimit] = defaultdict(message_limit)
        live.listeners.append(self._refresh)

    async def serve_visitor(self, tab: Connection, browser: str, recruiter_id: str) -> None:
        """Asks for consent at the public link, and then gives the token of the visitor's own link.

        Args:
            tab: The visitor's tab.
            browser: Its browser's key.
            recruiter_id: The id that the link came with, or an empty string. It is stored only on consent.
        """
        live = self._live

        def screen() -> Screen:
            found = live.admission(browser, recruiter_id)
            if isinstance(found, Person):
                return {"stage": "joined", "token": live.study.token(found.link_id)}
            return {"stage": found, "consent": live.study.settings.consent_text}

        async def hear(message: Any) -> None:
            if not _is_consent(message):
                raise Refused(NOT_UNDERSTOOD)
            await live.join(browser, recruiter_id)

        self._tabs[tab] = None
        try:
            await tab.serve(screen, hear)
        finally:
            del self._tabs[tab]

    async def serve(self, tab: Connection, person: Person, browser: str) -> None:
        """Serves a volunteer's own link.

        A used link may have been passed on. So a browser in which its holder has not consented is shown
        nothing but the consent text, and takes no seat, until someone there says that they are the holder.

        Args:
            tab: The tab.
            person: The link's holder.
            browser: The key of the tab's browser.
        """
        live = self._live

        def trusted() -> bool:
            return not person.consents or person.consented_in(browser)

        def screen() -> Screen:
            if trusted():
                return volunteer_screen(live, person)
            return {"stage": "returning", "consent": live.study.settings.consent_text}

        async def hear(message: Any) -> None:
            if _is_consent(message):
                await live.consent(person, browser)
                self._seat(tab, person)
            elif trusted():
                await self._hear(person, message)

        self._tabs[tab] = person
        if trusted():
            self._seat(tab, person)
        try:
            await tab.serve(screen, hear, self._limits[person])
        finally:
            del self._tabs[tab]
            if self._seated.get(person) is tab:
                del self._seated[person]
                person.present = False
                live.changed(live.pair_of(person))

    def close(self) -> None:
        """Closes every tab's socket."""
        for tab in self._tabs:
            tab.close()

    def _seat(self, tab: Connection, person: Person) -> None:
        """The newest tab has the seat, even if an older one reconnects after it."""
        holder = self._seated.setdefault(person, tab)
        if holder is not tab:
            older, self._seated[person] = sorted((holder, tab), key=lambda one: one.opened)
            older.close(SEAT_TAKEN)
        person.present = True
        self._live.changed(self._live.pair_of(person))

    async def _hear(self, person: Person, message: Any) -> None:
        live, pair = self._live, self._live.pair_of(person)
        match message:
            case {"type": "practised"}:
                await live.end_practice(person)
            case {"type": "ready"}:
                person.ready = live.stage(person) == "lobby"
                live.changed(pair)
            case {"type": "move", "move": name} if live.stage(person) == "practice" and person.practice:
                person.practice.move(1, lawful_move(person.practice, 1, name))
            case _ if pair:
                await pair.hear_player(person, message)

    def _refresh(self, pair: LivePair | None) -> None:
        for tab, person in self._tabs.items():
            if person and not person.link_works:
                tab.close()
            elif not pair or (person and person.pair == pair.pair.number):
                tab.refresh()


def _is_consent(message: Any) -> bool:
    return isinstance(message, dict) and message.get("type") == "consent"
