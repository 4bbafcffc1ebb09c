"""Unpacks the files that games are read from out of a zip, and no other files."""

import lzma
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.fields import quoted
from mindcraft_jax.game.formats.options import TEXT_BYTES, UNPACKED_BYTES, ReadOptions
from mindcraft_jax.game.formats.release import CAMERA_FILES, PLAN, SERVER_LOG, WEB_LOG, matching
from mindcraft_jax.game.formats.textfiles import refuse_lfs_pointer
from mindcraft_jax.game.formats.video import VIDEO_SUFFIXES

_TEXT_FILES = (PLAN, SERVER_LOG, WEB_LOG, "*.jsonl")
_OTHER_FILES = (
    "*.json",
    "truth_*.json.gz",
    "*.zip",
    *CAMERA_FILES,
    *(f"*{suffix}" for suffix in VIDEO_SUFFIXES),
)
# Videos are compressed already, so a real download grows little. This much growth is free of the limit.
_FREE_GROWTH = 4
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)


def is_hidden(name: str) -> bool:
    """Recognises hidden files and folders, and the folder that macOS adds to a zip."""
    return name.startswith(".") or name == "__MACOSX"


def unpack(archive: Path, label: str, target: Path, options: ReadOptions, growth: int) -> int:
    """Unpacks the games' files under `target`, as plain files. Messages call the zip `label`.

    `growth` is the bytes that earlier zips have counted against the limit. Returns the new count.
    """
    try:
        refuse_lfs_pointer(archive, label)
        with zipfile.ZipFile(archive) as opened:
            members = _wanted_members(opened, label, options)
            size = sum(member.file_size for member in members.values())
            growth += max(size - _FREE_GROWTH * archive.stat().st_size, 0)
            options.enforce(UNPACKED_BYTES, growth, label)
            target.mkdir(parents=True)
            for path, member in members.items():
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                # zipfile stops at the size that the member declares, so the sum above holds.
                with opened.open(member) as packed, (target / path).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except MindCraftError:
        raise
    except _ZIP_ERRORS as error:
        cause = getattr(error, "strerror", None) or str(error) or "it is cut off"
        raise MindCraftError(f"{label}: cannot be unpacked ({cause}).") from None
    return growth


def _wanted_members(
    archive: zipfile.ZipFile, label: str, options: ReadOptions
) -> dict[Path, zipfile.ZipInfo]:
    members = {}
    for member in archive.infolist():
        parts = PurePosixPath(member.filename.replace("\\", "/")).parts
        if ".." in parts or PureWindowsPath(member.filename).anchor:
            raise MindCraftError(
                f"{label}: the path {quoted(member.filename)} leads outside the zip's folder."
            )
        path = Path(*parts)
        if member.filename.endswith(("/", "\\")) or any(map(is_hidden, parts)):
            continue
        if matching([path], *_TEXT_FILES):
            options.enforce(TEXT_BYTES, member.file_size, f"{label}/{path}")
        if matching([path], *_TEXT_FILES, *_OTHER_FILES):
            members[path] = member
    return members
