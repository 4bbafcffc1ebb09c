"""Reads text and JSON files in UTF-8, UTF-16 or UTF-32, with any line ends."""

import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from etils import epath

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.fields import quoted
from mindcraft_jax.game.formats.options import (
    DEFAULT_OPTIONS,
    JSON_DEPTH,
    LINE_CHARACTERS,
    TEXT_BYTES,
    LimitError,
    ReadOptions,
)

_INVALID = re.compile("[\udc80-\udcff]")  # what `surrogateescape` makes of bytes that are not valid text
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_CHUNK_BYTES = 2**20
LFS_POINTER = b"version https://git-lfs"


class Line(NamedTuple):
    number: int
    text: str
    damaged: bool
    """Whether invalid bytes were dropped from it."""


class TextFile:
    """A file's text, with `\\n` line ends. Messages call the file `label`. A `.gz` file is inflated.

    Bytes that are not valid text are an error, because another encoding could only be guessed at. In a
    `noisy` file, which a program wrote as UTF-8 from its console, they are dropped with a warning.
    """

    def __init__(
        self,
        path: Path | epath.Path,
        label: str,
        options: ReadOptions = DEFAULT_OPTIONS,
        *,
        noisy: bool = False,
    ) -> None:
        self.label, self.options = label, options
        data = _read_bytes(path, label, options)
        try:
            text = data.decode(json.detect_encoding(data), "surrogateescape")
        except UnicodeDecodeError as error:
            raise MindCraftError(f"{label}: is not valid {error.encoding} text. Save it as UTF-8.") from None
        self._decoded = re.sub(r"\r\r\n|\r\n?", "\n", text.lstrip("\ufeff"))
        self.text = _INVALID.sub("", self._decoded)
        self.warnings: list[str] = []
        if invalid := _INVALID.search(self._decoded):
            where = self.at(1 + self._decoded.count("\n", 0, invalid.start()))
            if not noisy:
                raise MindCraftError(f"{where}: the file is not UTF-8. Save it as UTF-8, and try again.")
            later = _INVALID.search(self._decoded[invalid.end() :].partition("\n")[2])
            self.warnings.append(
                f"{where}{' and later' if later else ''}: dropped bytes that are not valid text."
            )

    def lines(self) -> Iterator[Line]:
        """Yields the lines that are not blank, stripped."""
        number, counted = 1, 0
        for match in re.finditer(r"[^\n]+", self._decoded):
            number += self._decoded.count("\n", counted, match.start())
            counted = match.end()
            self.options.enforce(LINE_CHARACTERS, match.end() - match.start(), self.at(number))
            valid, dropped = _INVALID.subn("", match[0])
            # Files that were joined with `cat` keep a byte-order mark at each seam.
            if text := valid.lstrip("\ufeff").strip():
                yield Line(number, text, dropped > 0)

    def at(self, line: int) -> str:
        return f"{self.label}, line {line}"


def read_text(path: Path | epath.Path) -> str:
    return TextFile(path, str(path)).text


def read_json(path: Path | epath.Path) -> Any:
    return parse_json(read_text(path), str(path))


def parse_json(text: str, label: str, options: ReadOptions = DEFAULT_OPTIONS, first_line: int = 1) -> Any:
    """Parses the one value in `text`, which starts at line `first_line` of the file called `label`.

    `NaN`, which pandas writes for a missing value, is null. A key that an object repeats is an error.
    """
    if not text.strip():
        raise MindCraftError(f"{label}: the file is empty.")
    value, *others = _json_values(text, label, options, first_line)
    if others:
        raise MindCraftError(f"{label}, line {first_line}: not valid JSON (one value follows another).")
    return value


class JsonItem(NamedTuple):
    """A value, or why it cannot be read. `where` is the file's label and the line or item."""

    where: str
    value: Any = None
    error: str | None = None


def is_json_lines(file: TextFile) -> bool:
    """Tells JSON Lines from an array, and from objects that are spread over several lines."""
    return not re.match(r'\s*(\[|\{([^\n]*[,:\[{])?[ \t]*\n+([ \t]+\S|"))', file.text)


def json_items(file: TextFile) -> Iterator[JsonItem]:
    """Yields the items of JSON Lines, an array or indented objects. In JSON Lines, a bad item fails alone."""
    if not is_json_lines(file):
        values = _json_values(file.text, file.label, file.options)
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        for number, item in enumerate(items, 1):
            yield JsonItem(f"{file.label}, item {number}", item)
        return
    for line in file.lines():
        where = file.at(line.number)
        try:
            value = parse_json(line.text, file.label, file.options, line.number)
        except MindCraftError as error:
            yield JsonItem(where, error=str(error))
        else:
            yield JsonItem(where, value)


def _json_values(text: str, label: str, options: ReadOptions, first_line: int = 1) -> list[Any]:
    where = label if "\n" in text.strip() else f"{label}, line {first_line}"

    def reject_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(value := dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise MindCraftError(f"{where}: the key {quoted(key)} is repeated.")
        return value

    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None, object_pairs_hook=reject_repeats)
    values, end = [], 0
    try:
        while start := _NOT_BLANK.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        at_the_end = error.msg.startswith("Unterminated") or re.fullmatch(r"[\w.+\\-]*\s*", text[error.pos :])
        cut = at_the_end and text[end:].lstrip().startswith(("{", "["))
        cause = "the JSON is cut off" if cut else "not valid JSON"
        detail = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise MindCraftError(f"{label}, line {first_line + error.lineno - 1}: {cause} ({detail}).") from None
    except RecursionError:
        raise LimitError(f"{where}: the JSON is nested too deeply to read.") from None
    except MindCraftError:
        raise
    except ValueError:
        raise MindCraftError(f"{where}: a number has too many digits.") from None
    options.enforce(JSON_DEPTH, _depth(values) - 1, where)
    return values


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


def refuse_lfs_pointer(path: Path | epath.Path, label: str) -> None:
    """Raises an error if the file is the stub that a clone without Git LFS has in place of a large file."""
    with path.open("rb") as file:
        _check_not_lfs_pointer(file.read(len(LFS_POINTER)), label)


def _check_not_lfs_pointer(content: bytes | bytearray, label: str) -> None:
    if content.startswith(LFS_POINTER):
        raise MindCraftError(f"{label}: is a Git LFS pointer. Fetch the file with `git lfs pull`.")


def _read_bytes(path: Path | epath.Path, label: str, options: ReadOptions) -> bytearray:
    def read_within_limit(file: Any) -> bytearray:
        data = bytearray()
        while chunk := file.read(_CHUNK_BYTES):
            data += chunk
            options.enforce(TEXT_BYTES, len(data), label)
        return data

    try:
        with path.open("rb") as file:
            data = read_within_limit(file)
        _check_not_lfs_pointer(data, label)
        return read_within_limit(gzip.open(io.BytesIO(data))) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise MindCraftError(f"{label}: cannot be read ({cause}).") from None
