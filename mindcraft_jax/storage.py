"""Small files in a folder that may be a bucket."""

import json
import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from etils import epath

from mindcraft_jax.errors import MindCraftError

PARTIAL = ".partial"


def is_remote(path: epath.PathLike) -> bool:
    return "://" in str(path)


def absolute(path: epath.PathLike) -> epath.Path:
    """A URL stays as it is: epath would resolve `gs://bucket` to a local folder named `gs:`."""
    given = epath.Path(path)
    return given if is_remote(given) else given.expanduser().resolve()


def write_whole(path: epath.Path, content: bytes) -> None:
    """Readers see the old content or the new, even after a crash or with a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.parent / f"{uuid.uuid4().hex}{PARTIAL}"
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink(missing_ok=True)


def write_json(path: epath.Path, value: Any) -> None:
    write_whole(path, f"{json.dumps(value, indent=2)}\n".encode())


def write_json_lines(path: epath.Path, entries: Iterable[Any]) -> None:
    write_whole(path, "".join(f"{json.dumps(entry)}\n" for entry in entries).encode())


def read_versioned(path: epath.Path, known_version: int) -> dict[str, Any]:
    """A JSON object with a `format_version` that this release can read."""
    try:
        stored = json.loads(path.read_bytes())
        newer = stored["format_version"] > known_version
    except (ValueError, KeyError, TypeError) as error:
        raise MindCraftError(f"{path} is damaged: {error!r}.") from error
    if newer:
        raise MindCraftError(
            f"{path} has format {stored['format_version']}, newer than this program's {known_version}. "
            "Upgrade mindcraft-jax."
        )
    return stored
