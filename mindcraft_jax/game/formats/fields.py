"""Parses single values as people write them. `where` names the file and the line or key, for messages."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.game.vocabulary import ANSWERS, NOT_SURE


def quoted(value: Any) -> str:
    """Formats a value for a message, short and on one line."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def printable(text: str) -> str:
    """Spells out control characters, so that a terminal shows them instead of obeying them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def canonical(name: str) -> str:
    """Converts a name such as `Gray wool` to `GRAY_WOOL`."""
    return re.sub(r"[\s_-]+", "_", name.strip()).upper()


def join_accents(text: str) -> str:
    """Joins each accent to its letter (NFC), since `normalise_text` would split a separate accent off."""
    return unicodedata.normalize("NFC", text)


def parse_name(value: Any, known: Sequence[str], what: str, where: str) -> str:
    """Finds the name in `known` that `value` spells, in any case. `known` is all upper or all lower case."""
    if not isinstance(value, str):
        raise MindCraftError(f"{where}: expected the {what} as text, not {quoted(value)}.")
    spelled = canonical(value) if known[0].isupper() else canonical(value).lower()
    for name in known:
        if name.replace("-", "_") == spelled:
            return name
    raise MindCraftError(f"{where}: unknown {what} {quoted(value)}. {suggest(spelled, known)}")


def parse_task_answer(text: str, where: str, warnings: list[str]) -> str:
    if canonical(text) in ANSWERS["task"]:
        return canonical(text)
    warnings.append(f"{where}: the task answer {quoted(text)} is no material, and counts as {NOT_SURE}.")
    return NOT_SURE


def parse_number(value: Any, where: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(parsed := float(value)):
            return parsed
    except (TypeError, ValueError, OverflowError):
        pass
    raise MindCraftError(f"{where}: expected a number, not {quoted(value)}.")


def parse_integer(value: Any, where: str) -> int:
    parsed = parse_number(value, where)
    if not parsed.is_integer() or abs(parsed) >= 2**31:
        raise MindCraftError(f"{where}: expected a small whole number, not {quoted(value)}.")
    return int(parsed)


def parse_flag(value: Any, where: str) -> bool:
    """Parses true or false, written as JSON, as text, or as the 1 or 0 of a table. Null is false."""
    if str(value) in ("0", "1", "0.0", "1.0"):
        return float(value) == 1
    return value is not None and parse_name(str(value), ("true", "false"), "value", where) == "true"


def parse_list(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise MindCraftError(f"{where}: expected a list, not {quoted(value)}.")
    return value


def parse_object(value: Any, where: str, required: Sequence[str] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise MindCraftError(f"{where}: expected an object, not {quoted(value)}.")
    for key in required:
        if key not in value:
            raise MindCraftError(f"{where}: the key {key!r} is missing.")
    return value
