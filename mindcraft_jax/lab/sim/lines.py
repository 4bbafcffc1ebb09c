"""The rules for a line of chat: what it may hold, how long it takes to type, and what it costs."""

import math
import re
import unicodedata

LONGEST_LINE = 200
_LETTERS_A_SECOND = 5


def chat_line(text: str) -> str:
    """Removes from `text` its outer spaces, and whatever would end a log's line or control a terminal."""

    def cleaned(sign: str) -> str:
        if unicodedata.category(sign) not in ("Cc", "Cs", "Zl", "Zp"):
            return sign
        return " " if sign.isspace() else ""

    return unicodedata.normalize("NFC", "".join(map(cleaned, text)).strip())


def typing_seconds(text: str) -> int:
    """Returns how long a script or a model stands still to send `text`."""
    return 2 + math.ceil(len(text) / _LETTERS_A_SECOND)


def count_words(text: str) -> int:
    """Counts words for a talk budget. Any sign separates words, so `red=blue+lime` is three."""
    return max(len(re.findall(r"[^\W_]+", text)), 1)


def can_afford(text: str, words_left: int | None) -> bool:
    """Checks whether `text` fits a budget of `words_left`, where None is no limit."""
    return words_left is None or count_words(text) <= words_left
