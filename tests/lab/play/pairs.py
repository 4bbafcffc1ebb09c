"""Pairs at a chosen point of a study, and pages that talk to a server as a browser does."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import aiohttp

from mindcraft_jax.lab.play.events import Answered, Moved, Ticked
from mindcraft_jax.lab.play.machine import Machine
from mindcraft_jax.lab.play.pair import Pair
from mindcraft_jax.lab.play.people import Consented, Invited, Practised
from mindcraft_jax.lab.play.server import listen, serving
from mindcraft_jax.lab.play.study import open_study
from mindcraft_jax.sim import ScriptedPartner
from tests.lab.sim.solving import solution

ANSWERS = ["YES", "MAYBE", "NOT_SURE"]
BROWSER = "0" * 32


class Rehearsal:
    """Makes a pair's events happen with no server and no clock. They reach the journals at `save`."""

    def __init__(self, out, number=1, **settings):
        with open_study(out, {"seed": 0} | settings) as self.study:
            self.pair, self.events = Pair(number, self.study.settings), []
        seats = self.study.settings.seats
        self.people = tuple((number - 1) * len(seats) + player for player in seats)
        self.machine = None
        self.start()

    def apply(self, *events):
        for event in events:
            self.pair.apply(event)
            self.events.append(event)
            if self.pair.live and self.pair.settings.partner == "scripted":
                self._think(self.pair.live)
        return self

    def _think(self, live):
        if not self.machine or self.machine.match is not live:
            self.machine, self._given = Machine(ScriptedPartner, live), 0
        for prompt in live.prompts[self._given :]:
            self._given += 1
            self.machine.respond(prompt)
        if self.machine.next_event:
            self.apply(self.machine.next_event)

    def start(self):
        self.match = self.apply(self.pair.next_game(self.people)).pair.live
        return self

    def tick(self, seconds):
        """Any popup that is in the way gets answered."""
        for _ in range(seconds):
            if self.pair.live:
                self.apply(*(Answered(player, *ANSWERS) for player in list(self.match.unanswered)))
                self.apply(self.machine.tick if self.machine else Ticked())
        return self

    def make_goal(self):
        return self.apply(*(Moved(*move) for move in solution(self.match.recording.deal)))

    def finish(self):
        return self.make_goal().tick(10)

    def save(self):
        roster, number = self.study.roster_journal(), self.pair.number
        roster.entries()
        roster.append(Invited(number, {player: f"{number} {player}" for player in self.study.settings.seats}))
        for person in self.people:
            roster.append(Consented(person, "yes", BROWSER, 0.0), Practised(person))
        self.study.pair_journal(number).append(*self.events)
        return self


class Tab:
    def __init__(self, socket):
        self.socket, self.screen, self.received, self._sent = socket, {}, [], 0
        self.frozen = False
        self._news = asyncio.Event()
        self._reading = asyncio.create_task(self._read())

    async def _read(self):
        with suppress(ConnectionError):
            async for message in self.socket:
                if changes := message.json():
                    self.received.append(changes)
                    self.screen |= changes
                    self._news.set()
                elif not self.frozen:
                    await self.socket.send_json({})

    async def until(self, condition, seconds=30):
        async with asyncio.timeout(seconds):
            while not condition(self.screen):
                self._news.clear()
                await self._news.wait()
        return self.screen

    async def shows(self, **parts):
        return await self.until(lambda screen: screen and all(screen.get(key) == parts[key] for key in parts))

    async def send(self, kind, **fields):
        """Returns the refusal, if there is one."""
        self._sent += 1
        await self.socket.send_json({"type": kind, "number": self._sent, **fields})
        await self.until(lambda screen: screen.get("reply", {}).get("number") == self._sent)
        return self.screen["reply"].get("refusal")

    async def close_code(self):
        await asyncio.wait_for(self._reading, 30)
        return self.socket.close_code


async def connect(session, link, origin=None, **query):
    origin = origin or f"http://{urlsplit(link).netloc}"
    return Tab(await session.ws_connect(f"{link}/socket", origin=origin, params={"browser": BROWSER} | query))


async def open_tab(session, link, origin=None, **query):
    tab = await connect(session, link, origin, **query)
    await tab.shows()
    return tab


@asynccontextmanager
async def running(out, url=None, is_open=False, **settings):
    """Yields the server's study, a client session, and the links in the order in which they are printed."""
    with open_study(out, settings) as study, listen("127.0.0.1", 0) as listener:
        own = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with serving(study, listener, url, is_open=is_open) as live, aiohttp.ClientSession() as session:
            yield live, session, [link.replace(live.url, own) for link in live.links().values()]


@asynccontextmanager
async def served(out, **settings):
    async with running(out, **settings) as (_, session, links):
        yield session, links


@asynccontextmanager
async def seated(out, **settings):
    """Yields a tab for each link."""
    async with served(out, **settings) as (session, links):
        yield [await open_tab(session, link) for link in links]
