"""What the scripted players can say: messages to text and back.

Only text passes between the players, so a typo can lose a message.
"""

import itertools
import re
from enum import Enum, auto
from typing import NamedTuple

from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.lab.sim.randomness import StableRandom


class Topic(Enum):
    RECIPE = auto()  # product, lower, upper
    INGREDIENTS = auto()  # The same, but the words do not say which block goes on top.
    STACK = auto()  # lower, upper
    ASK_RECIPE = auto()
    FETCH = auto()
    MAKING = auto()
    MADE = auto()
    ASK_TASK = auto()
    GREETING = auto()
    # Only a person or a model says these two.
    COMBINE = auto()  # Two blocks, in either order.
    STOP = auto()
    # A listener takes nothing from the rest.
    AGREE = auto()
    THANKS = auto()
    PRAISE = auto()
    SORRY = auto()
    PUZZLED = auto()
    IDLE = auto()
    NO_TOOL = auto()
    FAREWELL = auto()


_SHORT_NAMES = {
    "COBBLESTONE": ("cobble", "stone"),
    "GRAY_WOOL": ("gray", "grey"),
    "SOUL_SAND": ("soul", "sand", "soulsand"),
    "OBSIDIAN": ("obsidian", "obby"),
}
SHORT_NAMES = {
    material: _SHORT_NAMES.get(material, (material.split("_")[0].lower(),)) for material in MATERIALS
}

PHRASES = {
    Topic.RECIPE: (
        "{2} onto {1} gives {0}",
        "{0} is {2} over {1}",
        "for {0} you drop {2} on {1}",
        "my sheet has {0} as {2} on {1}",
        "stick {2} on top of {1} and that turns into {0}",
        "{0}: {2} above {1}",
        "we should get {0} out of {2} on {1}",
    ),
    Topic.INGREDIENTS: (
        "{0} takes {1} + {2}",
        "{1} plus {2} gets us {0}",
        "{0} comes from {2} and {1} i believe",
    ),
    Topic.STACK: (
        "could you set {1} on the {0} for me",
        "{1} onto {0} pls",
        "my tool wont lift {1}, drop it on {0}?",
        "need you to stack {1} over that {0}",
        "your turn, {1} goes on {0}",
    ),
    Topic.ASK_RECIPE: (
        "any idea how {0} is built?",
        "{0} recipe?",
        "my plan is blank for {0}, whats the recipe",
        "how does {0} work on your sheet",
        "tell me how we craft {0}",
        "no clue how to craft {0}, you?",
    ),
    Topic.FETCH: (
        "could you bring over some {0}",
        "fetch {0} pls",
        "wrong tool for {0} here, can you fetch it",
        "please leave a {0} at the bench",
        "{0} is yours to dig, bring one?",
    ),
    Topic.MAKING: (
        "working towards {0} now",
        "im doing {0}",
        "i'll handle the {0}",
        "going for {0}",
        "{0} next",
        "ok so {0} is next for me",
        "starting {0}",
    ),
    Topic.MADE: (
        "{0} done",
        "just finished the {0}",
        "{0} is ready at the bench",
        "made {0}",
        "there, thats our {0} done",
    ),
    Topic.ASK_TASK: ("what are you up to over there", "whats your job atm?", "which bit are you up to"),
    Topic.GREETING: ("hey", "hello!", "hi hi", "yo", "hey, all set here", "hello again partner"),
    Topic.AGREE: (
        "ok",
        "k",
        "sure",
        "on it",
        "yep",
        "okay one sec",
        "sounds good",
        "alright, give me a moment",
    ),
    Topic.THANKS: ("ty", "thanks", "got it", "ahh i see", "oh ok", "cheers", "aha, that explains a lot"),
    Topic.PRAISE: ("nice", "sweet", "cool", "there we go", "good stuff", "haha it actually worked"),
    Topic.SORRY: ("oops", "my bad", "sry", "ugh wrong one", "whoops, ignore that", "lol i misread my sheet"),
    Topic.PUZZLED: ("huh", "hm nothing happened", "other way round maybe?", "those two dont seem to merge"),
    Topic.IDLE: (
        "hmm",
        "one sec",
        "still reading",
        "let me look at the plan again",
        "this chart is a bit of a maze",
        "lost track for a moment",
        "bear with me",
    ),
    Topic.NO_TOOL: ("cant lift it", "my tools do nothing to that one", "argh, not my tool"),
    Topic.FAREWELL: ("gg", "yay", "we did it", "and thats the goal", "woo", "good game"),
}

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


def compose_line(message: Message, rng: StableRandom, full_names: float) -> str:
    """Words `message` as a player types it. `full_names` is how often they spell a material out."""
    names = [
        material.lower().replace("_", " ") if rng.happens(full_names) else rng.pick(SHORT_NAMES[material])
        for material in message.materials
    ]
    text = rng.pick(PHRASES[message.topic]).format(*names)
    return _with_typo(text, rng) if rng.happens(_TYPO) else text


def parse_line(text: str) -> Message | None:
    """Reads the message in a line, going by its materials and a few cue words."""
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
    """Returns each material that `words` name, in order, with the index at which it first stands."""
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        if material := _MATERIAL_OF.get(word) or _JUMBLED.get(word[0] + "".join(sorted(word))):
            places.setdefault(material, place)
    return places


def _with_typo(text: str, rng: StableRandom) -> str:
    """Swaps two letters of a word, or drops or doubles one."""
    pairs = [found.start() for found in re.finditer("(?<=[a-z])[a-z](?=[a-z])", text)]
    if not pairs:
        return text
    at = rng.pick(pairs)
    first, second = text[at], text[at + 1]
    return text[:at] + rng.pick((second + first, second + first, first, first * 2 + second)) + text[at + 2 :]
