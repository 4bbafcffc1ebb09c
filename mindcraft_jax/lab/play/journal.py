"""An append-only file of events, a JSON line each, that a kill or a full disk cannot spoil."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

import cattrs

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError

FORMAT_VERSION = 3

Entry = dict[str, Any]
"""One line: the event's kind under `event`, the wall-clock time under `at`, and the event's fields."""
_Event = TypeVar("_Event")

_FREE_BYTES = 2**16
_OWNER_ONLY = 0o600
_converter = cattrs.Converter()


class Journal(Generic[_Event]):
    """A file of events. A line counts once its line break is on disk, so an unfinished line is ignored.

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

    def replay(self, apply: Callable[[_Event], None], entries: list[Entry] | None = None) -> None:
        """Gives each stored event to `apply`, in order. `entries` take the place of those in the file."""
        for number, entry in enumerate(self.entries() if entries is None else entries, 2):
            with self._reading(number):
                apply(self.event_of(entry))

    def event_of(self, entry: Entry) -> _Event:
        """Returns the event that `entry` stores."""
        event: _Event = _converter.structure(entry, self._kinds[entry["event"]])
        return event

    def append(self, *events: _Event) -> None:
        """Writes `events`, and waits until they are on disk. After an OSError, none of them counts."""
        self._write(_lines(map(entry_of, events)), keep=True)

    def rewrite(self, entries: Iterable[Entry]) -> None:
        """Replaces the file by one that holds `entries`. A kill leaves the old file or the new one."""
        content = _header(FORMAT_VERSION) + _lines(entries)
        storage.write_atomically(storage.absolute(self.path), content, mode=_OWNER_ONLY, sync=True)
        self.version, self._size = FORMAT_VERSION, len(content)
        fsync_path(self.path.parent)

    def check_free_space(self) -> None:
        """Raises OSError unless the disk takes a good many more events."""
        self._write(b" " * _FREE_BYTES, keep=False)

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
                    fsync_path(self.path.parent)
            except OSError:
                file.truncate(self._size)
                raise
            if keep:
                self._size += len(data)
            else:
                file.truncate(self._size)


def entry_of(event: object) -> Entry:
    """Returns the line that stores `event`. Its time is now, unless the event has an `at` of its own."""
    return {"event": type(event).__name__, "at": round(time.time(), 3), **_converter.unstructure(event)}


def fsync_path(path: Path) -> None:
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
    """Opens a file that only its owner can read, since the journals hold the key to the links."""
    return os.open(path, flags, _OWNER_ONLY)
