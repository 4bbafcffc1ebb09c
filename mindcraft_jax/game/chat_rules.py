"""Reads chat by rules: which materials a line names, in which role, and what kind of line it is."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from mindcraft_jax.game.vocabulary import MATERIALS

_CUE_PATTERNS = {
    "asks_how": r"\bhow\b|\brecipe\b.*\?|\bwhat\b.*\b(makes?|recipe)\b"
    r"|\bidk\b|\b(don ?t|not) (know|have the recipe)",
    "done": r"\b(done|made|got|finished|ready|created|already|success|here s)\b"
    r"|(?<!you )\bhave\b(?! (the|to))",
    "intends": r"\b(making|working|getting|trying|mining|i ll|i will|i can(?! ?t| not)"
    r"|let s|lets|let me|lemme|gonna)\b",
    "wants": r"\b(needs?|gotta|have to|next|first|now|should|please|pls|(can|could) (you|u))\b",
    "tool": r"\b(break|move|tools?|axe|hoe|shovel|pick ?axe|pick up)\b",
    "goal": r"\b(goal|target|final|last)\b",
}
CUES = tuple(_CUE_PATTERNS)

_NAMES = {material.split("_")[0].lower(): material for material in MATERIALS} | {
    "cobble": "COBBLESTONE",
    "grey": "GRAY_WOOL",
    "lazuli": "LAPIS_BLOCK",
    "sand": "SOUL_SAND",
    "soulsand": "SOUL_SAND",
}
TOOL_WORDS = ("axe", "hoe", "shovel", "pick", "pickaxe")
# Ordinary words that are one slip, or one ending, away from a name.
_NOT_NAMES = frozenset(
    ("back", "blocks", "golden", "good", "great", "like", "line", "read", "said", "send", "while", "write")
)
_YIELDS = re.compile(r"=|>|\b(makes|gives|to (make|get)|for|into)\b")
_COMES_FROM = re.compile(r"=|<|:|\b(is|from|needs?|takes|requires|with|by|use)\b")
_JOINS = re.compile(r"\+|&|\b(and|on|plus|with|top|under|over)\b")


@lru_cache(maxsize=65536)
def find_roles(text: str) -> Mapping[str, str]:
    """Maps each material that the line names to its role: `product`, `ingredient` or just `named`."""
    materials, gaps = _materials_and_gaps(split_words(text))
    roles = dict.fromkeys(materials, "named")
    joined = [at for at, gap in enumerate(gaps) if _JOINS.search(gap)]
    if len(materials) == 2 and joined:
        return dict.fromkeys(materials, "ingredient")
    if len(materials) != 3:
        return roles
    if 0 in joined and (_YIELDS.search(gaps[1]) or 1 not in joined):
        product = materials[2]
    elif 1 in joined or _COMES_FROM.search(gaps[0]):
        product = materials[0]
    else:
        return roles
    return dict.fromkeys(materials, "ingredient") | {product: "product"}


@lru_cache(maxsize=65536)
def find_cues(text: str) -> frozenset[str]:
    """Returns those of `CUES` that the line has."""
    plain = " ".join(split_words(text))
    return frozenset(cue for cue, pattern in _CUE_PATTERNS.items() if re.search(pattern, plain))


def stated_recipes(texts: Iterable[str]) -> Iterator[tuple[str, str, str] | None]:
    """Yields each line's recipe as (product, ingredient, ingredient), or None if it states none.

    A line with only two ingredients is taken as the recipe of the material that was named last.
    """
    topic: list[str] = []
    for roles in map(find_roles, texts):
        ingredients = [name for name, role in roles.items() if role == "ingredient"]
        products = [name for name in roles if name not in ingredients] or topic
        whole = ingredients and len(products) == 1 and products[0] not in ingredients
        yield (products[0], ingredients[0], ingredients[1]) if whole else None
        topic = list(roles) or topic


def split_words(text: str) -> list[str]:
    return re.findall(r"[a-z]+|[+&=<>:?]", re.sub(r"\bred\s+stone", "redstone", text.lower()))


def _materials_and_gaps(words: list[str]) -> tuple[list[str], list[str]]:
    """Returns the materials in order, and the words between each and the next."""
    materials: list[str] = []
    gaps: list[list[str]] = [[]]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        material = None if following in TOOL_WORDS else material_of(word)
        if material and material not in materials:
            materials.append(material)
            gaps.append([])
        else:
            gaps[-1].append(word)
    return materials, [" ".join(gap) for gap in gaps[1:-1]]


@lru_cache(maxsize=65536)
def material_of(word: str) -> str | None:
    """Returns the material that a word names, allowing for typos and short forms."""
    word = word.removesuffix("wool").removesuffix("block")
    if word in _NAMES or word in _NOT_NAMES or len(word) < 3:
        return _NAMES.get(word)
    shortened = {material for name, material in _NAMES.items() if len(name) > 5 and name.startswith(word)}
    if len(shortened) == 1:
        return shortened.pop()
    swapped = [name for name in _NAMES if name[0] == word[0] and sorted(name) == sorted(word)]
    near = [name for name in difflib.get_close_matches(word, _NAMES, 1, 0.75) if name[0] == word[0]]
    return _NAMES[(swapped + near)[0]] if swapped + near else None
