"""Reads a reply's conclusion: a JSON object, or one of several choices. Nothing is guessed at.

Every pattern here either has bounded repetition or cannot backtrack, so the time is linear in the text.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mindcraft_jax.lab.llm.objects import last_object

_REASONING = r"think|thought|reason|analysis|reflect|scratch"
_WRAPPER = r"answer|final|final_answer|choice|output|response|result|solution|s|json|tool_call|function_call"
_STYLE = r"b|i|em|strong|p|code"
_REASONING_END = re.compile(
    rf"[<\[◁]/(?!(?:{_WRAPPER}|{_STYLE})[>\]])[\w:-]{{1,40}}[>\]▷]"  # </think>, [/THINK] or any other name
    rf"|<\|?end_(?:of_)?(?:{_REASONING})\w{{0,9}}\|?>"
    r"|final(?: ?<\|constrain\|>\w{1,9})?<\|message\|>|assistantfinal|<channel\|>",  # gpt-oss and Gemma
    re.IGNORECASE,
)
_REASONING_START = re.compile(
    rf"(?:<\|channel\|?>|[<◁][|\w:]{{0,12}}?)(?:{_REASONING})|\[(?:{_REASONING})\w{{0,9}}\]", re.IGNORECASE
)
_BREAKS = re.compile(rf"</?(?:{_WRAPPER})>|\[/?(?:{_WRAPPER})\]|```\w{{0,9}}+(?=\s|\{{|\Z)", re.IGNORECASE)
_MARKUP = re.compile(
    rf"</?(?:{_STYLE})>|<[|\uff5c][\w ▁]{{1,40}}[|\uff5c]>|<end_of_turn>|<turn\|>|<eos>", re.IGNORECASE
)

_DECORATION = r"""[ \t\r\xa0*_`'"“”#>$()\[\]{}\\-]{0,16}+"""
_WORD_END = r"(?![^\W_])"
_SENTENCE_END = rf"{_DECORATION}(?:[.!](?![\w.])|\n|\Z|,? ?(?:because|since)\b)"
# Only a choice in capitals may be explained after a comma. In "No, wait" it is just the English word.
_EXPLANATION = r'(?<=(?-i:[A-Z]))[*`"]{0,3}(?:[,;:]| [(\u2013\u2014-])(?! ?(?:or|if|unless)\b)'
_LEAD_IN = r"(?:(?:so|but|thus|hence|therefore|the|my|final),? ){0,4}"


class Found(NamedTuple):
    """A choice, and the index in the text at which it is written."""

    choice: str
    start: int


def answer_json(choice: str) -> str:
    """Returns the reply that gives `choice` in the form that `answer_schema` describes."""
    return json.dumps({"answer": choice})


def answer_schema(choices: Sequence[str]) -> dict[str, Any]:
    """Returns the `response_format` that allows nothing but one of `choices`."""
    return object_schema("answer", {"answer": {"enum": list(choices)}})


def object_schema(name: str, strings: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Returns a `response_format` for an object of strings. `strings` gives each key's constraints."""
    schema = {
        "type": "object",
        "properties": {key: {"type": "string", **limits} for key, limits in strings.items()},
        "required": list(strings),
        "additionalProperties": False,
    }
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}


def reasoning_end(text: str) -> int:
    """Returns the index that follows the last tag that ends reasoning, or 0 if there is none."""
    return max((match.end() for match in _REASONING_END.finditer(text)), default=0)


def conclusion(text: str) -> str:
    """Returns `text` with its reasoning and tags turned into white space, so that indices stay the same.

    If reasoning starts and never ends, there is no conclusion.
    """
    start = reasoning_end(text)
    if _REASONING_START.search(text, start):
        return ""
    visible = _MARKUP.sub(lambda tag: " " * len(tag[0]), text[start:])
    return "\n" * start + _BREAKS.sub(lambda tag: "\n" * len(tag[0]), visible)


def letters(text: str) -> str:
    """Returns the letters and digits of `text`, in capitals, so that `Red wool` equals `RED_WOOL`."""
    return re.sub(r"[\W_]", "", text).upper()


def final_object(text: str) -> dict[str, Any]:
    """Returns the JSON object with which the reply `text` concludes. It is empty if there is none."""
    return last_object(conclusion(text)).fields


def find_choice(text: str, choices: Sequence[str]) -> Found | None:
    """Returns the choice that a reply's conclusion gives, or None if it gives none or is ambiguous.

    Args:
        text: A whole reply, with any reasoning.
        choices: The allowed answers, in capitals, with `_` between words.
    """
    text = conclusion(text)
    spellings = (re.escape(choice).replace("_", r"[\\_ -]{0,2}") for choice in choices)
    name = rf"(?P<choice>{'|'.join(spellings)}){_WORD_END}"
    fields, start, end = last_object(text)
    stated = _all(rf"""answer\\?["']\s*+:\s*+\\?["'] ?{name}\.? ?\\?["']""", text[:end])
    given = letters(answer) if isinstance(answer := fields.get("answer"), str) else None
    match = next((one for one in stated if one.start() > start and letters(one["choice"]) == given), None)
    if "answer" in fields and not match:
        return None
    if not match or _is_taken_back(match, text[end:], name):
        match = _stated_choice(text, name)
    choice = match and {letters(choice): choice for choice in choices}.get(letters(match["choice"]))
    return Found(choice, match.start("choice")) if match and choice else None


def _stated_choice(text: str, name: str) -> re.Match | None:
    """Finds a choice alone on the last line, or else the last marked one, or else the opening one."""
    ended = rf"{name}(?:{_SENTENCE_END}|{_EXPLANATION})"
    marks = (
        rf"(?:^|(?<=[.!] )){_DECORATION}{_LEAD_IN}answer{_DECORATION}(?:is:?|:)\s{{0,4}}{_DECORATION}{ended}",
        rf"\\boxed\{{(?:\\\w{{1,9}}\{{)?{name}\}}(?P<end>{_SENTENCE_END})?",
    )
    marked = [match for mark in marks for match in _all(mark, text)]
    places = {one.start("choice") for one in marked}
    alone = _all(rf"^{_DECORATION}{name}{_DECORATION}[.!]?{_DECORATION}$", text)
    alone = [one for one in alone if one.start("choice") not in places]

    if alone and not letters(text[(last := alone[-1]).end() :]):
        # Straight after another choice, or after a heading, it may be only the end of a list.
        others = [one.end() for one in [*alone, *marked] if not _same(one, last)]
        between = text[max(others, default=0) : last.start()]
        return None if others and (not letters(between) or between.rstrip("* \r\n").endswith(":")) else last
    if marked:
        match = max(marked, key=lambda one: one.start("choice"))
        line = text.rfind("\n", 0, match.start("choice"))
        mid_sentence = match.groupdict().get("end", "") is None
        if mid_sentence or any(one.start() > line and not _same(one, match) for one in marked):
            return None
    elif opening := re.match(rf"\s*+{_DECORATION}{ended}", text, re.IGNORECASE):
        match = opening
    else:
        return None
    return None if _is_taken_back(match, text[match.end("choice") :], name) else match


def _is_taken_back(match: re.Match, rest: str, name: str) -> bool:
    """Checks whether the `rest` of a reply names another choice. In "no doubt" it is only a word."""
    later = _all(rf"(?<![^\W_]){name}(?P<word>(?=[ -]\w))?", rest)
    return any(not _same(one, match) for one in later if one["word"] is None or one["choice"].isupper())


def _all(pattern: str, text: str) -> list[re.Match]:
    return list(re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE))


def _same(first: re.Match, second: re.Match) -> bool:
    return letters(first["choice"]) == letters(second["choice"])
