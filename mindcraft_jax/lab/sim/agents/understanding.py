"""Reads a line as a person types it: which messages it holds, by its materials and the words between them.

`sim/chat.py` reads the simulator's own phrases, and must stay as it is for a seed to give the same games.
"""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from mindcraft_jax.game.chat_rules import TOOL_WORDS, material_of, split_words
from mindcraft_jax.lab.sim.chat import Message, Topic

_CLAUSE_END = re.compile(r"[,.;!]|(?<=\?)|\b(?:but|then|because|so)\b|(?<!do )(?<!can )(?<!is )(?=\bnot\b)")
_CONTRACTION = re.compile(r" ?['\u2019] ?(?=(?:t|s|ll|m|re|ve|d)\b)")
_FILLERS = frozenset(("wool", "block", "blocks", "the", "a", "an", "some", "that", "this"))
_CUES = (
    *("how", "recipe", "make", "made", "making", "what", "bring", "fetch", "need", "please", "dont"),
    *("stack", "place", "onto", "under", "combine", "doing", "craft", "know"),
)
_ORDINARY = "goal now who show being knew stuck take blank stand should bench lift time still thing brings"
"""Words that are one slip away from a cue or a material."""

_ON = r"on|onto|over|above|atop"
_UNDER = r"under|below|beneath|underneath"
_JOIN = rf"\+|&|and|plus|with|{_ON}|{_UNDER}"
_LINK = r"=|>|<|:|is|are|makes?|gives?|gets?|for|into|from|needs?|takes|requires|becomes|equals|creates?|use"
_ORDER = r"put|place|stack|drop|set|combine|(can|could|will|would) (you|u)|please|pls"
_NEGATION = r"dont|not|no need|no more|stop|never|cancel|forget"
_BRING = r"bring|fetch|get|grab|mine|break|dig|give|move"
# The first that fits decides. `@` stands for a material.
_ONE_MATERIAL = {
    Topic.ASK_RECIPE: r"(know)?how|idk|(dont|not) (know|have recipe)|no (recipe|idea|clue)"
    r"|made (of|from|with|out)"
    r"|(?<!i have )(?<!i know )(?<!i got )recipe|ingredients?|(you|u) know|^whats?( is)? @( \?)?$"
    r"|whats?( \w+){0,4}( @)? (makes?|needs?|goes|takes?|gives|requires?)|whats? (is )?in @",
    Topic.NO_TOOL: r"(i|we) (cant|cannot|can not)|wrong tool",
    Topic.STOP: _NEGATION,
    Topic.MADE: r"made|done|finished|ready|i (have|got) @|brought|fetched",
    Topic.MAKING: r"ill|im|i (will|am|can)|let me|lemme|making|working|getting|going|doing|starting",
    Topic.FETCH: rf"{_BRING}|needs?|want|make|craft|put|place|please|pls|plz|next",
}
_NO_MATERIAL = {
    Topic.ASK_TASK: r"(whats?|which)( \w+){0,3} (doing|making|working|up to|job|next)",
    Topic.STOP: r"^(no )?(please )?(stop|cancel|never ?mind|nvm|forget it)",
    Topic.GREETING: r"hi+|hey+|hello|yo",
    Topic.AGREE: r"^(o?k+|okay|ye[sap]h?|yup|sure|no|nope|thanks?|thx|ty|cheers|nice|cool|good|great|sweet"
    r"|gg|yay|lol|(ha)+|hm+|oh+|ah+|oops|whoops|sorry|sry|my bad|got it|on it|done|alright|sounds good"
    r"|one sec|wait)",
}
_PATTERNS = (_JOIN, _LINK, _ORDER, *_ONE_MATERIAL.values(), *_NO_MATERIAL.values())
_KNOWN_WORDS = frozenset(re.findall("[a-z]+", " ".join([*_PATTERNS, *_CUES, _ORDINARY])))
"""These are never taken for a misspelling."""


class _Words(NamedTuple):
    """A clause's materials in order, and the words before, between and after them."""

    materials: list[str]
    gaps: list[str]


def read_line(text: str, asked: str | None = None) -> list[Message]:
    """Returns the messages in `text`. There are none if it was not understood.

    Args:
        text: One line of chat.
        asked: The material whose recipe the reader last asked for. Two ingredients alone then answer that.
    """
    text = _CONTRACTION.sub("", text.lower())
    whole = _split(text)
    if len(whole.materials) == 3 and (recipe := _recipe(whole)):
        return [recipe]
    found = [message for clause in _CLAUSE_END.split(text) for message in _read(_split(clause), asked)]
    if not any(message.materials for message in found) and whole.materials:
        # As in "red? how is that made", or else "ok" must not pass for the rest of the line.
        found = list(_read(whole, asked))
    return list(dict.fromkeys(found))


def _split(text: str) -> _Words:
    words = split_words(text)
    materials: list[str] = []
    gaps: list[list[str]] = [[]]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        material = None if following in TOOL_WORDS or word in _KNOWN_WORDS else material_of(word)
        if material and material not in materials:
            materials.append(material)
            gaps.append([])
        elif not material and word not in _FILLERS:
            gaps[-1].append(_corrected(word))
    return _Words(materials, [" ".join(gap) for gap in gaps])


def _corrected(word: str) -> str:
    """Returns the cue word that `word` misspells by one letter or one swap, or else `word`."""
    if len(word) < 3 or word in _KNOWN_WORDS:
        return word
    swapped = [cue for cue in _CUES if sorted(cue) == sorted(word)]
    near = [cue for cue in difflib.get_close_matches(word, _CUES, 1, 0.8) if cue[0] == word[0]]
    return (swapped + near + [word])[0]


def _has(pattern: str, words: str) -> bool:
    return re.search(rf"(?<![^ ])(?:{pattern})(?![^ ])", words) is not None


def _read(clause: _Words, asked: str | None) -> Iterator[Message]:
    materials, gaps = clause
    words = " @ ".join(gaps).strip()
    if len(materials) > 2 and (recipe := _recipe(clause)):
        yield recipe
    elif len(materials) == 2 and _has(_JOIN, gaps[1]) and (pair := _pair(clause, asked)):
        yield pair
    elif _has(r"(did|have|are) (you|u)|(?<!working )(on|onto|top of) @", words) and not _has(
        _ONE_MATERIAL[Topic.ASK_RECIPE], words
    ):
        if _has(_NO_MATERIAL[Topic.ASK_TASK], words) or _has("are (you|u) (making|getting|doing)", words):
            yield Message(Topic.ASK_TASK)
    elif all(_has(r"^(and|or|&|\+)$", gap) for gap in gaps[1:-1]):
        cues = _ONE_MATERIAL if materials else _NO_MATERIAL
        if topic := next((topic for topic, pattern in cues.items() if _has(pattern, words)), None):
            topic = Topic.FETCH if topic == Topic.NO_TOOL else topic
            yield from [Message(topic, (material,)) for material in materials] or [Message(topic)]


def _recipe(clause: _Words) -> Message | None:
    """Reads a recipe. Its ingredients are the two joined materials, and its product is at either end."""
    materials, gaps = clause
    if len(materials) != 3 or _has(f"{_NEGATION}|isnt|doesnt|how", " ".join(gaps[:-1])):
        return None
    joined, linked = ([_has(pattern, gap) for gap in gaps[1:3]] for pattern in (_JOIN, _LINK))
    if _has(r"for|to (make|get|craft)", gaps[0]) and joined[1]:
        product_first = True
    elif not gaps[1]:  # a list, as in "I can lift red, blue and lime"
        return None
    elif linked[0] != linked[1] and (joined[1] if linked[0] else joined[0]):
        product_first = linked[0]
    elif joined[0] != joined[1]:
        product_first = joined[1]
    else:
        return None
    if product_first:
        return _recipe_message(materials[0], materials[1], gaps[2], materials[2])
    return _recipe_message(materials[2], materials[0], gaps[1], materials[1])


def _recipe_message(product: str, first: str, between: str, second: str) -> Message:
    if _has(_ON, between):
        return Message(Topic.RECIPE, (product, second, first))
    return Message(Topic.RECIPE if _has(_UNDER, between) else Topic.INGREDIENTS, (product, first, second))


def _pair(clause: _Words, asked: str | None) -> Message | None:
    """Reads two joined materials as an answer to the reader's question, or as a request to stack them."""
    (first, second), (before, between, after) = clause
    ordered = _has(f"{_ON}|{_UNDER}", between)
    if not ordered and not _has(r"combine|stack", before):
        cues = (_ONE_MATERIAL[topic] for topic in (Topic.ASK_RECIPE, Topic.MADE, Topic.MAKING, Topic.STOP))
        if _has("|".join([*cues, _BRING]), f"{before} @ {after}".strip()):
            return None
    if _has(_LINK, between) or (not (ordered or asked) and _has("needs?|want", before)):
        return None
    if _has(_NEGATION, before):
        return Message(Topic.STOP, (first, second))
    if _has(r"how|ill|im|i (will|am|put|placed|stacked|tried)", before):
        return None
    if asked and asked not in (first, second) and not _has(_ORDER, f"{before} {after}".strip()):
        return _recipe_message(asked, first, between, second)
    lower, upper = (second, first) if _has(_ON, between) else (first, second)
    return Message(Topic.STACK if ordered else Topic.COMBINE, (lower, upper))
