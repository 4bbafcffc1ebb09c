"""One browser tab's WebSocket: what it is sent, what it sends, and whether it is still awake."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from aiohttp import WSCloseCode, WSMsgType, web

from mindcraft_jax.lab.play.messages import RateLimit, Refused

SEAT_TAKEN = 4001
"""The code that closes a tab's socket when a newer tab has its seat."""
KEEP_ALIVE_SECONDS = 2.0
_UNANSWERED_KEEP_ALIVES = 4

Screen = dict[str, Any]
"""All that a page shows, as JSON."""


class Connection:
    """One tab's socket. It is sent only what has changed on its screen, and a slow one skips to the latest.

    Args:
        socket: The tab's open socket.
        opened: When the tab first connected, by the server's clock. The tab gives it back on reconnecting.
    """

    def __init__(self, socket: web.WebSocketResponse, opened: float) -> None:
        self.opened = opened
        self._socket = socket
        self._outdated = asyncio.Event()
        self._closing_code: int | None = None
        self._reply: Screen | None = None
        self._unanswered = 0

    def refresh(self) -> None:
        """Says that the tab's screen may be out of date."""
        self._outdated.set()

    def close(self, code: int = WSCloseCode.GOING_AWAY) -> None:
        """Reads no more from the tab, and closes its socket with `code`."""
        self._closing_code = code
        self._outdated.set()

    async def serve(
        self,
        screen: Callable[[], Screen],
        handle: Callable[[Any], Awaitable[None]],
        limit: RateLimit | None = None,
        min_interval: float = 0,
    ) -> None:
        """Runs until the socket closes.

        Args:
            screen: Makes the tab's screen as it should be now.
            handle: Acts on one message, or raises `Refused`.
            limit: A tab that sends faster than this is read more slowly, so nothing is dropped.
            min_interval: The least time between two screens, in seconds.
        """
        limit = limit or message_limit()
        sender, keeper = (
            asyncio.create_task(self._send(screen, min_interval)),
            asyncio.create_task(self._keep_alive()),
        )
        try:
            async for received in self._socket:
                limit.spend()
                if received.type != WSMsgType.TEXT or self._closing_code:
                    break
                self._unanswered = 0
                if received.data != "{}":
                    await self._answer(received.data, handle)
                await asyncio.sleep(limit.delay())
        finally:
            keeper.cancel()
            if not self._closing_code:
                sender.cancel()
            with suppress(asyncio.CancelledError, ConnectionError):
                await sender

    async def _answer(self, text: str, handle: Callable[[Any], Awaitable[None]]) -> None:
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            message = None
        number = message.get("number") if isinstance(message, dict) else None
        reply: Screen = {"number": number if isinstance(number, int) else None}
        try:
            await handle(message)
        except Refused as refusal:
            reply["refusal"] = str(refusal)
        self._reply = reply
        self.refresh()

    async def _send(self, screen: Callable[[], Screen], min_interval: float) -> None:
        shown: Screen = {}
        while not self._closing_code:
            self._outdated.clear()
            now = screen() | {"reply": self._reply, "opened": self.opened}
            changes = {key: now.get(key) for key in shown | now if now.get(key) != shown.get(key)}
            # An empty message at any other time would tell of a move that was made out of view.
            if changes:
                await self._socket.send_json(changes)
                await asyncio.sleep(min_interval)
            shown = now
            await self._outdated.wait()
        await self._socket.close(code=self._closing_code)

    async def _keep_alive(self) -> None:
        """Closes the tab if its script stops answering. Pings would not do: a frozen tab answers them."""
        with suppress(ConnectionError):
            while self._unanswered < _UNANSWERED_KEEP_ALIVES:
                await asyncio.sleep(KEEP_ALIVE_SECONDS)
                self._unanswered += 1
                await self._socket.send_json({})
            self.close()


def message_limit() -> RateLimit:
    """Returns a new limit on one sender's messages."""
    return RateLimit(each_second=20, burst=40)
