"""Decides whether a file is ours, and so may be replaced or deleted. Imports no JAX.

A file is ours if it is one of our JSON records, which are known by their keys, or if such a record lists
it. Every other file is the user's. `storage.children` passes over what a file manager leaves.
"""

import hashlib
import io
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError

LIST_VERSION = 1
_OPENING_KEYS = 3


def not_ours(path: epath.PathLike) -> MindCraftError:
    return MindCraftError(
        f"{path} is in the way: mindcraft did not write it, or it has been edited or damaged since. "
        "Move it, or use another folder. Nothing was written."
    )


def is_record(path: epath.Path, keys: Sequence[str], content: bytes | None = None) -> bool:
    """Checks that a file is JSON or JSON Lines whose objects have `keys`. Its end may be cut off."""
    content = content or storage.read_if_present(path) or b""
    *whole, last = (content.strip().splitlines() or [b""]) if path.suffix == ".jsonl" else [content]
    return all(_has_keys(one, keys) for one in whole) and (_has_keys(last, keys) or _is_cut_short(last, keys))


def refuse_foreign(path: epath.Path, keys: Sequence[str], *, may_be_empty: bool = False) -> bytes:
    """Raises an error if the file exists and is not a record with these keys. Returns its content."""
    content = storage.read_if_present(path)
    if content is not None and (content or not may_be_empty) and not is_record(path, keys, content):
        raise not_ours(path)
    return content or b""


def read_record(path: epath.Path, keys: Sequence[str], version: int) -> dict[str, Any]:
    """Reads one of our JSON records, or nothing if it is absent or cut short. Any other file is refused."""
    content = refuse_foreign(path, keys)
    return storage.read_versioned(path, version) if _has_keys(content, keys) else {}


def _has_keys(entry: bytes, keys: Sequence[str]) -> bool:
    try:
        return json.loads(entry).keys() >= set(keys)
    except (ValueError, AttributeError):
        return False


def _is_cut_short(entry: bytes, keys: Sequence[str]) -> bool:
    text = "".join(entry.decode(errors="replace").split())
    if not text or text.count("{") <= text.count("}"):
        return False
    found = re.findall(r'"([^"]*)":', text)[:_OPENING_KEYS]
    opening = f'{{"{keys[0]}":'
    return opening.startswith(text[: len(opening)]) and found == list(keys[: len(found)])


class FileList:
    """The record of the files that `writer` put in a folder: `.WRITER-files.json`.

    An entry is a file's SHA-256 and its name, so a file that the user has edited is no longer ours.
    """

    def __init__(self, folder: epath.Path, writer: str) -> None:
        self.folder, self.path = folder, folder / f".{writer}-files.json"
        stored = read_record(self.path, ("format_version", "files"), LIST_VERSION)
        if not isinstance(entries := stored.get("files", []), list):
            raise MindCraftError(f"{self.path} is damaged: it lists no files.")
        self.entries: set[str] = set(map(str, entries))

    def names(self) -> set[str]:
        return {entry.partition(" ")[2] for entry in self.entries}

    def entries_of(self, names: Collection[str]) -> set[str]:
        return {entry for entry in self.entries if entry.partition(" ")[2] in names}

    def entry(self, name: str, content: bytes | Path | None = None) -> str:
        """Returns the entry for a file with this content, which by default is read from the folder."""
        source = self.folder / name if content is None else content
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            return f"{hashlib.file_digest(cast(io.BytesIO, file), 'sha256').hexdigest()} {name}"

    def is_foreign(self, name: str) -> bool:
        """Checks whether the name is taken by anything but a listed, unchanged file."""
        path = self.folder / name
        if not (storage.exists(path) if storage.is_remote(path) else os.path.lexists(path)):
            return False
        return not path.is_file() or self.entry(name) not in self.entries

    def save(self, entries: Collection[str]) -> None:
        storage.write_json(self.path, {"format_version": LIST_VERSION, "files": sorted(entries)})

    def replace(self, files: Mapping[str, bytes | Path | None]) -> None:
        """Writes each file from bytes or a local file, in order, or deletes it if None.

        Nothing is changed if one of the names is taken by a file of the user's.
        """
        new = {self.entry(name, content) for name, content in files.items() if content is not None}
        self.entries |= new  # replacing a file by an identical one loses nothing
        for parent in sorted({parent for name in files for parent in Path(name).parents}):
            if (self.folder / parent).is_file():
                raise MindCraftError(f"{self.folder / parent} is a file, where a folder is needed.")
        for name in filter(self.is_foreign, files):
            raise not_ours(self.folder / name)
        self.save(self.entries)  # first, so that an interruption leaves no file unlisted
        for name, content in files.items():
            if content is None:
                storage.remove(self.folder / name)
            else:
                data = content if isinstance(content, bytes) else content.read_bytes()
                storage.write_atomically(self.folder / name, data)
        self.save(new | (self.entries - self.entries_of(files)))


def walk(folder: epath.Path) -> Iterator[epath.Path]:
    """Yields every file and empty folder below `folder`."""
    for path in [] if folder.is_file() else storage.children(folder):
        yield from list(walk(path)) or [path]
