"""The rule that the journal comes first: an event takes effect only once it is on disk."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from mindcraft_jax.lab.play.journal import Journal
from mindcraft_jax.lab.play.messages import Refused

RETRY_SECONDS = 2.0

_Event = TypeVar("_Event")
_log = logging.getLogger(__name__)


class Recorder(Generic[_Event]):
    """Keeps some state in step with its journal. Hold `lock` from deciding on an event until it is recorded.

    Args:
        journal: Its stored events are applied at once.
        apply: Changes the state by one event.
        changed: Called after every write, whether or not it succeeded.
    """

    def __init__(
        self, journal: Journal[_Event], apply: Callable[[_Event], None], changed: Callable[[], None]
    ) -> None:
        self.journal, self.lock = journal, asyncio.Lock()
        self.error: str | None = None
        """Why the last write failed, if it did."""
        self._apply, self._changed = apply, changed
        self._written_at = 0.0
        journal.replay(apply)

    async def record(self, *events: _Event) -> bool:
        """Saves `events` and applies them. Returns False, and applies none, if they could not be saved."""
        if not events:
            return True
        if saved := await self._write(lambda: self.journal.append(*events)):
            for event in events:
                self._apply(event)
        self._changed()
        return saved

    async def commit(self, *events: _Event) -> None:
        """Records `events` that a page asked for, or raises `Refused`."""
        if not await self.record(*events):
            raise Refused("The server cannot save anything just now. Please wait, then try again.")

    async def recover(self) -> bool:
        """Returns whether the journal can be written. After an error, it tries the disk every few seconds."""
        if self.error and time.monotonic() > self._written_at + RETRY_SECONDS:
            await self._write(self.journal.check_free_space)
            self._changed()
        return not self.error

    async def _write(self, write: Callable[[], None]) -> bool:
        """Calls `write` in a thread, so that other pairs do not wait for the disk. Returns its success."""
        self._written_at = time.monotonic()
        try:
            await asyncio.to_thread(write)
        except OSError as error:
            if not self.error:
                _log.warning("Paused until %s can be written: %s", self.journal.path, error)
            self.error = error.strerror or str(error)
        else:
            self.error = None
        return not self.error
