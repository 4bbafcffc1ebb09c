"""The tokens of chat lines. A batch holds these in place of vectors when the text encoder is trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_LEAST_LENGTH = 32


@dataclass(frozen=True, eq=False)
class TextTokens:
    """The token ids of each text, looked up by the text as it was typed.

    Attributes:
        width: The length of the vectors that the encoder will make of them.
        length: The number of tokens that a batch has room for in each line.
    """

    width: int
    length: int
    _by_text: Mapping[str, Sequence[int]]

    @classmethod
    def fitting(cls, width: int, by_text: Mapping[str, Sequence[int]]) -> "TextTokens":
        """Rounds the longest text up to a power of two, because each length compiles a new program."""
        longest = max([_LEAST_LENGTH, *map(len, by_text.values())])
        return cls(width, 1 << (longest - 1).bit_length(), by_text)

    def __getitem__(self, text: str) -> Sequence[int]:
        return self._by_text[text]
