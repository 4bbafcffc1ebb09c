"""The volunteers' open tabs: which one has each seat, and where its messages go."""

from collections import defaultdict
from typing import Any

from mindcraft_jax.lab.play.connection import SEAT_TAKEN, Connection, Screen, message_limit
from mindcraft_jax.lab.play.live_pair import LivePair
from mindcraft_jax.lab.play.live_study import LiveStudy
from mindcraft_jax.lab.play.messages import NOT_UNDERSTOOD, RateLimit, Refused, allowed_move
from mindcraft_jax.lab.play.people import Person
from mindcraft_jax.lab.play.recruiters import Visit
from mindcraft_jax.lab.play.screens import volunteer_screen


class VolunteerTabs:
    """Serves every tab that has a volunteer's link, or the public link, of the study `live`."""

    def __init__(self, live: LiveStudy) -> None:
        self._live = live
        self._tabs: dict[Connection, Person | None] = {}
        self._seated: dict[Person, Connection] = {}
        self._limits: dict[Person, RateLimit] = defaultdict(message_limit)
        live.listeners.append(self._refresh)

    async def serve_visitor(self, tab: Connection, visit: Visit) -> None:
        """Asks for consent at the public link, and then gives the token of the visitor's own link."""
        live = self._live

        def screen() -> Screen:
            found = live.admission(visit)
            if isinstance(found, Person):
                return {"stage": "joined", "token": live.study.settings.token(found.link_id)}
            return {"stage": found, "consent": live.study.settings.consent_text}

        async def handle(message: Any) -> None:
            if not _is_consent(message):
                raise Refused(NOT_UNDERSTOOD)
            await live.join(visit)

        if isinstance(known := live.admission(visit), Person):
            await live.note_visit(known, visit)
        self._tabs[tab] = None
        try:
            await tab.serve(screen, handle)
        finally:
            del self._tabs[tab]

    async def serve(self, tab: Connection, person: Person, visit: Visit) -> None:
        """Serves the own link of `person`.

        A used link may have been passed on. So a browser in which its holder has not consented is shown
        nothing but the consent text, and takes no seat, until someone there says that they are the holder.
        A retired link shows its holder their ending, and shows anyone else only that it is retired.
        """
        live = self._live

        def closed_stage() -> str | None:
            if person.consented_in(visit.browser):
                return None
            if person.link_retired:
                return "retired"
            return "preview" if visit.is_preview else "returning" if person.consents else None

        def screen() -> Screen:
            if stage := closed_stage():
                return {"stage": stage, "consent": live.study.settings.consent_text}
            return volunteer_screen(live, person)

        async def handle(message: Any) -> None:
            if _is_consent(message) and not visit.is_preview:
                await live.consent(person, visit)
                if not closed_stage():
                    self._seat(tab, person)
            elif not closed_stage():
                await self._handle(person, message)

        await live.note_visit(person, visit)
        self._tabs[tab] = person
        if not closed_stage():
            self._seat(tab, person)
        try:
            await tab.serve(screen, handle, self._limits[person])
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
        """Gives the seat to the newest tab, even if an older one reconnects after it."""
        holder = self._seated.setdefault(person, tab)
        if holder is not tab:
            older, self._seated[person] = sorted((holder, tab), key=lambda one: one.opened)
            older.close(SEAT_TAKEN)
        person.present = True
        self._live.changed(self._live.pair_of(person))

    async def _handle(self, person: Person, message: Any) -> None:
        live, pair = self._live, self._live.pair_of(person)
        match message:
            case {"type": "practised"}:
                await live.end_practice(person)
            case {"type": "ready"}:
                person.ready = live.stage(person) == "lobby"
                live.changed(pair)
            case {"type": "move", "move": name} if live.stage(person) == "practice" and person.practice:
                person.practice.move(1, allowed_move(person.practice, 1, name))
            case _ if pair:
                await pair.handle_player(person, message)

    def _refresh(self, pair: LivePair | None) -> None:
        for tab, person in self._tabs.items():
            if not pair or (person and person.pair == pair.pair.number):
                tab.refresh()


def _is_consent(message: Any) -> bool:
    return isinstance(message, dict) and message.get("type") == "consent"
