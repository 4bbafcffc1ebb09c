"""The input of the reader of dialogue moves: each line's words, and facts about each item.

The rules find names, usual phrases and counts. How much each of them means is learnt.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from mindcraft_jax.encoders.inputs import Feature
from mindcraft_jax.game.chat_rules import (
    CUES,
    TOOL_WORDS,
    find_cues,
    find_roles,
    material_of,
    split_words,
    stated_recipes,
)
from mindcraft_jax.game.move_phrases import PHRASED_MOVES, find_phrases
from mindcraft_jax.game.types import Utterance
from mindcraft_jax.game.views import View
from mindcraft_jax.game.vocabulary import ITEMS, MATERIALS, MINES, TOOLS

_LINKS = tuple(
    map(
        re.compile,
        (
            r"^$",
            r"\+|&|\b(and|plus|with)\b",
            r"\b(on|onto|top|under|over|above)\b",
            r"=|:|\b(is|its)\b",
            r">|\b(makes?|gives?|gets?|into|create)\b",
            r"\bfor\b",
            r"<|\b(from|needs?|takes|requires?|by|of)\b",
        ),
    )
)
_KINDS = {**dict.fromkeys(MATERIALS, "M"), **dict.fromkeys(MINES, "W"), **dict.fromkeys(TOOLS, "T")}
_FILLERS = ("wool", "block", "blocks", "planks", "the", "a", "an")
_METALS = {"diamond": "DIAMOND", "gold": "GOLDEN", "golden": "GOLDEN", "iron": "IRON"}
_WOODS = {mine.split("_")[0].lower(): mine for mine in MINES}
_COUNTS = 5

BUCKETS = 2048
LINE_FACTS = len(PHRASED_MOVES) + len(CUES) + _COUNTS + 3 + 10
"""The number of facts about a whole line. Those of `PHRASED_MOVES` come first."""
ITEM_FACTS = 2 * len(_LINKS) + 9 + 14


class Words(Feature):
    """Encodes a line as `BUCKETS` of hashed n-grams, `LINE_FACTS`, and `ITEM_FACTS` for each of `ITEMS`."""

    name, per, live = "words", "utterance", True
    width = BUCKETS + LINE_FACTS + len(ITEMS) * ITEM_FACTS

    def encode(self, view: View) -> Float32[np.ndarray, "utterance width"]:
        rows, history = np.zeros((len(view.utterances), self.width), np.float32), _History()
        recipes = stated_recipes(line.text for line in view.utterances)
        for row, line, recipe in zip(rows, view.utterances, recipes, strict=True):
            parsed = _parse_line(line.text)
            items = np.concatenate([parsed.item_facts, history.item_facts(parsed.named)], 1)
            row[:] = np.concatenate([parsed.hashed, parsed.facts, history.line_facts(line), items.ravel()])
            history.add(line, recipe)
        return rows


class _Line(NamedTuple):
    """The features that depend only on a line's own text."""

    named: tuple[str, ...]
    hashed: np.ndarray
    facts: np.ndarray
    item_facts: np.ndarray


@lru_cache(maxsize=8192)
def _parse_line(text: str) -> _Line:
    tokens, roles = _tokenise(text), find_roles(text)
    named = tuple(dict.fromkeys(token for token in tokens if token in ITEMS))
    places = [-1, *map(tokens.index, named), len(tokens)]
    gaps = [" ".join(tokens[start + 1 : end]) for start, end in pairwise(places)]
    links = [[bool(link.search(gap)) for link in _LINKS] for gap in gaps]

    items = np.zeros((len(ITEMS), 2 * len(_LINKS) + 9), np.float32)
    for at, name in enumerate(named):
        order = [at == 0, at == 1, at == 2, at == len(named) - 1]
        role = [roles.get(name) == "product", roles.get(name) == "ingredient"]
        items[ITEMS.index(name)] = [
            1,
            *order,
            *role,
            name in MINES,
            name in TOOLS,
            *links[at],
            *links[at + 1],
        ]

    count = min(sum(name in MATERIALS for name in named), _COUNTS - 1)
    kinds = ["?" in tokens, "product" in roles.values(), "ingredient" in roles.values()]
    words = [_KINDS.get(token, token) for token in tokens]  # so that all items are alike
    phrases = find_phrases(" ".join(words) + " *" * ("*" in text))  # a star marks a correction
    facts = [*phrases, *(cue in find_cues(text) for cue in CUES), *np.eye(_COUNTS)[count], *kinds]
    return _Line(named, _hash_ngrams(words, text), np.array(facts, np.float32), items)


def _tokenise(text: str) -> list[str]:
    """Splits a line into words, and replaces each mention of an item with the item's name."""
    words, tokens = [word for word in split_words(text) if word not in _FILLERS], [""]
    for before, word in pairwise(["", *words]):
        if word in TOOL_WORDS and before in _METALS:
            tokens[-1] = f"{_METALS[before]}_{'PICKAXE' if word == 'pick' else word.upper()}"
        elif (token := _WOODS.get(word) or material_of(word) or word) != tokens[-1] and before != "dark":
            tokens.append(token)
    return tokens[1:]


def _hash_ngrams(words: Sequence[str], text: str) -> np.ndarray:
    """Hashes the line's words, word pairs and letter n-grams into `BUCKETS` signed counts."""
    pairs = [" ".join(pair) for pair in pairwise(["^", *words, "$"])]
    marks = [*re.findall(r"[^a-z\s]", text), f"{min(len(words), 6)} words"]
    spaced = [f" {word} " for word in text.split()]
    letters = [
        f"#{word[at : at + size]}"
        for word in spaced
        for size in (2, 3, 4, 5)
        for at in range(len(word) - size + 1)
    ]
    hashed = np.zeros(BUCKETS, np.float32)
    for grams in ({*words, *pairs, *marks}, {*letters}):
        for code in sorted(zlib.crc32(gram.encode()) for gram in grams):
            hashed[code % BUCKETS] += (-1) ** (code // BUCKETS) / len(grams) ** 0.5
    return hashed


@dataclass
class _History:
    """The chat before a line."""

    lines: list[Utterance] = field(default_factory=list)
    topics: list[set[str]] = field(default_factory=list)
    """The materials of each line that named any."""
    wanted: set[str] = field(default_factory=set)
    recipes: dict[str, set[str]] = field(default_factory=dict)
    """The ingredients stated for each product, with the latest recipe last."""

    def add(self, line: Utterance, recipe: tuple[str, str, str] | None) -> None:
        self.lines.append(line)
        if named := set(find_roles(line.text)):
            self.topics.append(named)
            if len(named) == 1 and find_cues(line.text) & {"asks_how", "wants", "goal"}:
                self.wanted = named
        if recipe:
            self.recipes.pop(recipe[0], None)
            self.recipes[recipe[0]] = set(recipe[1:])

    def line_facts(self, line: Utterance) -> list[float]:
        """Describes what the line replies to, where in the chat it stands, and if it repeats a recipe."""
        last, named = self.lines[-1] if self.lines else line, set(find_roles(line.text))
        replies, pause = last.player != line.player, line.second - last.second
        place = [np.exp(-len(self.lines) / 2), np.tanh(line.second / 300), np.exp(-pause / 10), replies]
        known = [named & parts for parts in self.recipes.values()]
        echoes = [any(len(both) == 2 for both in known), any(known), bool(named & self.recipes.keys())]
        cues = find_cues(last.text)
        asked = ["?" in last.text or "asks_how" in cues, "wants" in cues, len(find_roles(last.text)) > 1]
        return [*(replies and fact for fact in asked), *place, *echoes]

    def item_facts(self, named: Sequence[str]) -> np.ndarray:
        """Describes how recently each material was named, and its place in the recipes stated so far."""
        now, recipes, facts = set(named), self.recipes, np.zeros((len(ITEMS), 14), np.float32)
        last, before = [*self.topics[::-1], set(), set()][:2]
        used, latest = set().union(*recipes.values()), list(recipes)[-1:]
        for name in now.union(*self.topics) & set(MATERIALS):
            ages = [age for age, topic in enumerate(reversed(self.topics)) if name in topic]
            facts[ITEMS.index(name)] = [
                *(bool(ages), 0.7 ** ages[0] if ages else 0, name in last, {name} == last, name in before),
                *(name in self.wanted, name in recipes, name in used, name in latest),
                any(name in recipes[product] for product in latest),
                len(recipes.get(name, set()) & now) == 1,
                len(recipes.get(name, set()) & now) == 2,
                any(name in recipes.get(product, ()) for product in now),
                any(name in parts and parts - {name} <= now for parts in recipes.values()),
            ]
        return facts
