"""Finds the JSON object with which a reply concludes, in any of the forms in which models write one."""

import ast
import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

_LONGEST_TAIL = 4000
_STRING = r'"(?:[^"\\]|\\.)*+"'
_BRACES = r'\{{(?:{0}|[^{{}}"])*+\}}'
_FLAT = _BRACES.format(_STRING)
_OBJECT = re.compile(_BRACES.format(f"{_STRING}|" + _BRACES.format(f"{_STRING}|{_FLAT}")), re.DOTALL)
"""Balanced braces, at most three deep, which is enough for an object inside a tool call."""
_SENTENCE_END = re.compile(r"""[^\w\n.!?]*+(?:[.!](?![\w.])|\n|\Z|because\b|since\b)""")


class FoundObject(NamedTuple):
    """An object's fields, with their names in lower case, and the indices in the text between which it is."""

    fields: dict[str, Any]
    start: int = 0
    end: int = 0


def last_object(text: str) -> FoundObject:
    """Returns the last object in `text`. It has no fields if there is none that is plainly meant.

    An object is not plainly meant if its sentence goes on, or if a different one is on the same line.
    """
    matches = _OBJECT.finditer(text, max(len(text.rstrip()) - _LONGEST_TAIL, 0))
    found = [FoundObject(fields, *match.span()) for match in matches if (fields := _fields(match[0]))]
    if not found or not _SENTENCE_END.match(text, (last := found[-1]).end):
        return FoundObject({})
    rivals = (one for one in found if one.fields != last.fields and "\n" not in text[one.end : last.start])
    return FoundObject({}) if any(rivals) else last


def _fields(written: Any) -> dict[str, Any]:
    """Returns the fields of an object or of its text, from inside any wrapper such as a tool call."""
    value = _parse(written) if isinstance(written, str) else written
    if not isinstance(value, dict):
        return {}
    fields = {str(key).strip().lower(): one for key, one in value.items()}
    only = next(iter(fields.values())) if len(fields) == 1 else None
    inner = fields.get("arguments") or fields.get("parameters") or (isinstance(only, dict) and only)
    return _fields(inner) or fields


def _parse(text: str) -> Any:
    """Parses JSON, which may have a last comma, or a Python dict."""
    with suppress(ValueError, RecursionError):
        return json.loads(re.sub(r",\s*+\}\Z", "}", text), strict=False, object_pairs_hook=_unless_repeated)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return None


def _unless_repeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Builds a dict in which a name that was given two different values has none."""
    last = dict(pairs)
    return last | {key: None for key, value in pairs if value != last[key]}
