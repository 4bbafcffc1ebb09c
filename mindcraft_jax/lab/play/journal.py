"""An append-only file of events, a JSON line each, that a kill or a full disk cannot spoil."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

import cattrs

from mindcraft_jax.errors import MindCraftError

FORMAT_VERSION = 2

Entry = dict[str, Any]
"""One line: the event's kind under `event`, the wall-clock time under `at`, and the event's fields."""
_Event = TypeVar("_Event")

_ROOM_BYTES = 2**16
_converter = cattrs.Converter()


class Journal(Generic[_Event]):
    """A line counts once its line break is on disk. Whatever follows the last one was never acknowledged.

    Args:
        path: The file, which need not exist yet.
        kinds: The dataclasses of the events that it may hold.
    """

    def __init__(self, path: Path, kinds: Iterable[type]) -> None:
        self.path = path
        self.version = FORMAT_VERSION
        """The file's format, once it has been read."""
        self._kinds = {kind.__name__: kind for kind in kinds}
        self._size = 0

    def entries(self) -> list[Entry]:
        """Reads the whole lines, and changes nothing on disk. This or `replay` must come before `append`."""
        content = self.path.read_bytes() if os.path.lexists(self.path) else b""
        for version in range(FORMAT_VERSION, 0, -1):
            if _header(version).startswith(content[: len(_header(version))]):
                break
        else:
            raise MindCraftError(
                f"{self.path}: this version of `mindcraft play` did not write this file. "
                "It is left as it is. Give another folder."
            )
        self.version, self._size = version, content.rfind(b"\n") + 1
        entries = []
        for number, line in enumerate(content[: self._size].splitlines()[1:], 2):
            with self._reading(number):
                entry = json.loads(line)
                entries.append({"event": entry["event"], "at": entry["at"]} | entry)
        return entries

    def replay(self, apply: Callable[[_Event], None]) -> None:
        """Gives each stored event to `apply`, in order."""
        for number, entry in enumerate(self.entries(), 2):
            with self._reading(number):
                apply(_converter.structure(entry, self._kinds[entry["event"]]))

    def append(self, *events: _Event) -> None:
        """The `events` are on disk when this returns. After an OSError, none of them counts."""
        self._write(_lines(map(entry_of, events)), keep=True)

    def rewrite(self, entries: Iterable[Entry]) -> None:
        """Replaces the file by one that holds `entries`. A kill leaves the old file or the new one."""
        content, fresh = _header(FORMAT_VERSION) + _lines(entries), self.path.with_suffix(".rewriting")
        with open(fresh, "wb", opener=_private) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        fresh.replace(self.path)
        self.version, self._size = FORMAT_VERSION, len(content)
        make_durable(self.path.parent)

    def check_room(self) -> None:
        """Raises OSError unless the disk takes a good many more events."""
        self._write(b" " * _ROOM_BYTES, keep=False)

    @contextmanager
    def _reading(self, line: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, cattrs.BaseValidationError) as error:
            raise MindCraftError(
                f"{self.path}, line {line}: the journal is damaged ({error!r}). Restore the file, "
                "or remove this line and all after it to carry on from there."
            ) from None

    def _write(self, data: bytes, keep: bool) -> None:
        first = not self._size
        data = _header(FORMAT_VERSION) + data if first else data
        with open(self.path, "ab", buffering=0, opener=_private) as file:
            try:
                if file.tell() > self._size:
                    file.truncate(self._size)
                rest = data
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
                if first:
                    make_durable(self.path.parent)
            except OSError:
                file.truncate(self._size)
                raise
            if keep:
                self._size += len(data)
            else:
                file.truncate(self._size)


def entry_of(event: object) -> Entry:
    """The line that stores `event`. Its time is now, unless the event has an `at` of its own."""
    return {"event": type(event).__name__, "at": round(time.time(), 3), **_converter.unstructure(event)}


def make_durable(path: Path) -> None:
    """Waits until the contents of the file at `path`, or a folder's names, are on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _header(version: int) -> bytes:
    return _lines([{"format": "mindcraft-play", "format_version": version}])


def _lines(entries: Iterable[Entry]) -> bytes:
    return "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()


def _private(path: str, flags: int) -> int:
    """Readable only by the owner: the journals hold the key to the links."""
    return os.open(path, flags, 0o600)
