"""Messages to text and back. Only text passes between the players, so a typo can lose a message."""

import itertools
import re
from typing import NamedTuple

from mindcraft_jax.sim.chance import Chance
from mindcraft_jax.sim.phrases import PHRASES, SHORT_NAMES, Topic

_MATERIAL_OF = {"cobblestone": "COBBLESTONE"} | {
    name: material for material, names in SHORT_NAMES.items() for name in names
}
# A long name is still recognised with its inner letters out of order.
_JUMBLED = {name[0] + "".join(sorted(name)): found for name, found in _MATERIAL_OF.items() if len(name) > 4}
_ON = ("on", "onto", "over", "above")
_CUES = {
    Topic.ASK_RECIPE: ("how", "recipe"),
    Topic.FETCH: ("bring", "fetch", "please", "pls"),
    Topic.MADE: ("made", "done", "finished", "ready"),
    Topic.MAKING: ("making", "working", "doing", "handle", "going", "next", "starting"),
}
_PLAIN_CUES = {Topic.ASK_TASK: ("what", "whats", "which"), Topic.GREETING: ("hi", "hey", "hello", "yo")}
_TYPO = 0.1


class Message(NamedTuple):
    topic: Topic
    materials: tuple[str, ...] = ()


def typed(message: Message, chance: Chance, full_names: float) -> str:
    """`full_names` is how often the writer spells a material out."""
    names = [
        material.lower().replace("_", " ")
        if chance.happens(full_names)
        else chance.pick(SHORT_NAMES[material])
        for material in message.materials
    ]
    text = chance.pick(PHRASES[message.topic]).format(*names)
    return _with_typo(text, chance) if chance.happens(_TYPO) else text


def understood(text: str) -> Message | None:
    """The message in a line, going by its materials and a few cue words."""
    words = words_of(text)
    named = named_materials(words)
    if len(named) <= 1:
        cues = _CUES if named else _PLAIN_CUES
        topic = next((topic for topic in cues if any(cue in words for cue in cues[topic])), None)
        return Message(topic, tuple(named)) if topic else None
    for (upper, start), (lower, end) in itertools.pairwise(named.items()):
        if any(word in _ON for word in words[start:end]):
            products = [material for material in named if material not in (lower, upper)]
            return Message(Topic.RECIPE if products else Topic.STACK, (*products[:1], lower, upper))
    if len(named) == 3:
        first, second, third = named
        product_last = any(word in ("gets", "gives", "makes") for word in words[named[second] : named[third]])
        return Message(Topic.INGREDIENTS, (third, first, second) if product_last else (first, second, third))
    return None


def words_of(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


def named_materials(words: list[str]) -> dict[str, int]:
    """Each material that the words name, in order, with its first place."""
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        if material := _MATERIAL_OF.get(word) or _JUMBLED.get(word[0] + "".join(sorted(word))):
            places.setdefault(material, place)
    return places


def _with_typo(text: str, chance: Chance) -> str:
    """Swaps two letters of a word, or drops or doubles one."""
    pairs = [found.start() for found in re.finditer("(?<=[a-z])[a-z](?=[a-z])", text)]
    if not pairs:
        return text
    at = chance.pick(pairs)
    first, second = text[at], text[at + 1]
    return (
        text[:at] + chance.pick((second + first, second + first, first, first * 2 + second)) + text[at + 2 :]
    )
