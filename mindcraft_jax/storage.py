"""Files in a folder that may be local, on a network file system or in a bucket.

`Path.exists` and `is_dir` answer False when the storage fails, and a bucket's client remembers old
listings. The functions here say "absent" only when it is so. Any other failure is tried again, and then
raised as StorageError.
"""

import errno
import json
import logging
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import tenacity
from etils import epath

from mindcraft_jax.errors import MindCraftError

RETRY_SECONDS = 0.25
"""The pause before the first retry. Each later pause is twice as long."""
HEARTBEAT_SECONDS = 5.0

_ATTEMPTS = 5
_MISSED_BEATS = 4
_ABSENT = (FileNotFoundError, NotADirectoryError)
_PERMANENT_ERRORS = {
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
    *(errno.EEXIST, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG),
}
_ENOTSUPP = 524  # Linux's own code, which Cray's file systems give. `errno` has no name for it.
_NO_FILE_LOCKS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, _ENOTSUPP}
_PARTIAL_NAME = re.compile(r"[0-9a-f]{32}\.partial")
_FILE_MANAGER_NAME = re.compile(r"\.DS_Store|\._.*|\.directory|Thumbs\.db|desktop\.ini")

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


class StorageError(OSError):
    """The storage failed. That says nothing about what it holds."""


class Locked(MindCraftError):
    """Another live job holds a folder's lock."""


def is_remote(path: epath.PathLike) -> bool:
    return "://" in str(path)


def absolute(path: epath.PathLike) -> epath.Path:
    """Makes a local path absolute. A URL is kept, since epath would take `gs:` for a local folder."""
    given = epath.Path(path)
    return given if is_remote(given) else given.expanduser().resolve()


def with_retries(verb: str, path: epath.PathLike, work: Callable[[], _T]) -> _T:
    """Runs `work`, and retries it after an OSError that may be temporary. A missing file is not retried."""

    def is_retryable(error: BaseException) -> bool:
        if isinstance(error, (*_ABSENT, StorageError)):
            return False
        return isinstance(error, OSError) and error.errno not in _PERMANENT_ERRORS

    attempts = tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_retryable),
        wait=tenacity.wait_exponential(RETRY_SECONDS),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        reraise=True,
    )
    try:
        return attempts(work)
    except (*_ABSENT, StorageError):
        raise
    except OSError as error:
        raise _storage_error(verb, path, error) from error


def _storage_error(verb: str, path: epath.PathLike, error: Exception) -> StorageError:
    cause = " ".join((getattr(error, "strerror", None) or str(error)).split()) or type(error).__name__
    return StorageError(f"Cannot {verb} {path}: {cause.rstrip('.')}.")


@contextmanager
def _bucket_client(verb: str, path: epath.PathLike) -> Iterator[Any]:
    """Yields the storage client that epath and Orbax use too. It does its own retrying."""
    try:
        client = epath.backend.fsspec_backend.fs(path)
        client.dircache.use_listings_cache = False  # Other hosts and other clients write there too.
        yield client
    except FileNotFoundError:
        raise
    except Exception as error:  # The client passes on the errors of several HTTP libraries.
        raise _storage_error(verb, path, error) from error


def exists(path: epath.Path) -> bool:
    try:
        if is_remote(path):
            with _bucket_client("look for", path) as client:
                client.info(str(path))
        else:
            with_retries("look for", path, Path(path).stat)
    except _ABSENT:
        return False
    return True


def children(folder: epath.Path) -> list[epath.Path]:
    """Lists the files and folders directly in `folder`, by name. An absent folder has none.

    What a file manager leaves, such as `.DS_Store`, and files that are still being written are left out.
    """
    try:
        if is_remote(folder):
            with _bucket_client("list", folder) as client:
                listed = [f"/{name.strip('/')}" for name in client.ls(str(folder), detail=False)]
            # A bucket lists a file, or a folder's placeholder, under itself.
            inside = f"/{str(folder).partition('://')[2]}/"
            names = [name.removeprefix(inside) for name in listed if name.startswith(inside)]
        else:
            names = with_retries("list", folder, lambda: os.listdir(folder))  # noqa: PTH208 (epath hides `name~`)
    except _ABSENT:
        return []
    hidden = (_FILE_MANAGER_NAME, _PARTIAL_NAME)
    return [folder / name for name in sorted(set(names)) if not any(one.fullmatch(name) for one in hidden)]


def read_bytes(path: epath.Path, start: int = 0, count: int | None = None) -> bytes:
    """Reads the file, or at most `count` bytes from `start`. An absent file raises FileNotFoundError."""
    if is_remote(path):
        with _bucket_client("read", path) as client:
            return client.cat_file(str(path), start or None, None if count is None else start + count)

    def read() -> bytes:
        with Path(path).open("rb") as file:
            file.seek(start)
            return file.read(count)

    return with_retries("read", path, read)


def read_if_present(path: epath.Path) -> bytes | None:
    try:
        return read_bytes(path)
    except _ABSENT:
        return None


def read_versioned(path: epath.Path, known_version: int) -> dict[str, Any]:
    """Reads a JSON object, and refuses it if its `format_version` is newer than `known_version`."""
    content = read_bytes(path)
    try:
        stored = json.loads(content)
        newer = stored["format_version"] > known_version
    except (ValueError, KeyError, TypeError) as error:
        raise MindCraftError(f"{path} is damaged: {error!r}.") from error
    if newer:
        raise MindCraftError(
            f"{path} has format {stored['format_version']}, newer than this program's {known_version}. "
            "Upgrade mindcraft-jax."
        )
    return stored


def write_atomically(path: epath.Path, content: bytes, *, mode: int = 0o666, sync: bool = False) -> None:
    """Replaces a file atomically: readers see the old content or the new, even after a kill or a full disk.

    A local file gets the permissions `mode`, less the umask. With `sync`, its content is on disk before it
    takes the name, so that a power cut cannot empty it.
    """
    if is_remote(path):
        try:
            with _bucket_client("write", path) as client:
                return client.pipe_file(str(path), content)
        except FileNotFoundError as error:
            raise StorageError(f"Cannot write {path}: there is no bucket {path.parts[2]}.") from error

    def write() -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_partial_files(Path(path.parent))
        partial = path.parent / f"{uuid.uuid4().hex}.partial"
        try:
            Path(partial).touch(mode)
            partial.write_bytes(content)
            if sync:
                with Path(partial).open("r+b") as file:
                    os.fsync(file.fileno())
            partial.replace(path)
        except FileNotFoundError as error:  # another process has just cleared the folder, so try again
            raise OSError(errno.EAGAIN, error.strerror) from error
        finally:
            with suppress(OSError):
                partial.unlink(missing_ok=True)

    with_retries("write", path, write)


@cache
def _clear_partial_files(folder: Path) -> None:
    """Deletes what a killed command left. A process does so before it first writes to a folder."""
    with suppress(OSError):
        for path in folder.glob("*.partial"):
            if _PARTIAL_NAME.fullmatch(path.name):
                path.unlink(missing_ok=True)


def write_json(path: epath.Path, value: Any) -> None:
    write_atomically(path, f"{json.dumps(value, indent=2)}\n".encode())


def write_json_lines(path: epath.Path, entries: Iterable[Any]) -> None:
    write_atomically(path, "".join(f"{json.dumps(entry)}\n" for entry in entries).encode())


def copy_in_bucket(source: epath.Path, target: epath.Path) -> None:
    """Copies a file within the storage service. The copy appears atomically."""
    with _bucket_client("write", target) as client:
        client.cp_file(str(source), str(target))


def remove(path: epath.Path) -> None:
    """Removes one file, if it is there."""
    with suppress(*_ABSENT):
        if is_remote(path):
            with _bucket_client("remove", path) as client:
                client.rm_file(str(path))
        else:
            with_retries("remove", path, Path(path).unlink)


@contextmanager
def locked(folder: epath.Path, name: str, refusal: str, *, wait: float = 0) -> Iterator[None]:
    """Holds `name.lock` in `folder`, or raises Locked(refusal) after `wait` seconds.

    The lock of a killed job never blocks the next one. Buckets and some cluster file systems have no file
    locks, so there the file `name.heartbeat` is used instead.
    """

    def take() -> None:
        if is_remote(folder) or not _try_file_lock(Path(folder, f"{name}.lock"), held, refusal):
            held.enter_context(_heartbeat(folder / f"{name}.heartbeat", refusal))

    with ExitStack() as held:
        retry_while_locked(take, wait)
        yield


def retry_while_locked(work: Callable[[], _T], seconds: float) -> _T:
    """Runs `work`, and retries it for up to `seconds` while it raises Locked."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Locked),
        wait=tenacity.wait_random(HEARTBEAT_SECONDS / 5, HEARTBEAT_SECONDS / 2),
        stop=tenacity.stop_after_delay(seconds),
        reraise=True,
    )(work)


def _try_file_lock(path: Path, held: ExitStack, refusal: str) -> bool:
    """Takes a file lock and adds it to `held`. Returns False if the file system has no locks."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # A soft lock would outlive a job that was killed on another node.
        held.enter_context(filelock.FileLock(path, timeout=0, thread_local=False, fallback_to_soft=False))
    except filelock.Timeout:
        raise Locked(refusal) from None
    except OSError as error:
        if error.errno in _NO_FILE_LOCKS:
            return False
        raise
    return True


@contextmanager
def _heartbeat(path: epath.Path, refusal: str) -> Iterator[None]:
    """Holds a lock by rewriting a file regularly. Others watch it change, so clocks need not agree."""

    def beat() -> bytes:
        write_atomically(path, token := uuid.uuid4().hex.encode())
        return token

    if (found := read_if_present(path)) is not None:
        if not re.fullmatch(rb"([0-9a-f]{32})?", found):
            raise MindCraftError(f"{path} was not written by mindcraft, which needs that name. Move it.")
        _log.info("Checking whether the last job in %s is still alive", path.parent)
        for _ in range(_MISSED_BEATS):
            time.sleep(HEARTBEAT_SECONDS)
            if read_if_present(path) not in (found, None):
                raise Locked(refusal)
    # Of two jobs that start together, the one whose claim is overwritten backs off.
    claim = beat()
    time.sleep(HEARTBEAT_SECONDS / 5)
    if read_if_present(path) != claim:
        raise Locked(refusal)

    released = threading.Event()

    def keep_beating() -> None:
        while not released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                beat()

    heart = threading.Thread(target=keep_beating, daemon=True)
    heart.start()
    try:
        yield
    finally:
        released.set()
        heart.join()
        with suppress(OSError):  # The next job takes over a heartbeat that has stopped.
            remove(path)
