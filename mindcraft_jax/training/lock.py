"""Keeps a second live job out of a folder, without ever blocking a killed job's successor."""

import errno
import fcntl
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError

HEARTBEAT_SECONDS = 5.0
_MISSED_BEATS = 4

_log = logging.getLogger(__name__)


@contextmanager
def exclusive(folder: epath.Path) -> Iterator[None]:
    """The system's file lock ends with its process. Buckets and some cluster file systems have none."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        if storage.is_remote(folder) or not _lock_file(Path(folder, ".lock"), held):
            held.enter_context(_heartbeat(folder / ".heartbeat"))
        yield


def _in_use(folder: epath.PathLike) -> MindCraftError:
    return MindCraftError(f"Another job is running in {folder}. Stop it, or use another --workdir.")


def _lock_file(path: Path, held: ExitStack) -> bool:
    file = held.enter_context(path.open("a"))
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise _in_use(path.parent) from None
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            return False
        raise
    return True


@contextmanager
def _heartbeat(path: epath.Path) -> Iterator[None]:
    """The holder keeps changing a file. Watching it change needs no agreement between clocks."""

    def read() -> str | None:
        try:
            return path.read_text()
        except FileNotFoundError:
            return None

    if (found := read()) is not None:
        _log.info("Checking whether the last job in %s is still alive", path.parent)
        for _ in range(_MISSED_BEATS):
            time.sleep(HEARTBEAT_SECONDS)
            if read() not in (found, None):
                raise _in_use(path.parent)
    # Of two jobs that start together, the one whose claim is overwritten gives way.
    path.write_text(claim := uuid.uuid4().hex)
    time.sleep(HEARTBEAT_SECONDS / 5)
    if read() != claim:
        raise _in_use(path.parent)

    released = threading.Event()

    def beat() -> None:
        while not released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                path.write_text(uuid.uuid4().hex)

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        released.set()
        heart.join()
        path.unlink(missing_ok=True)
