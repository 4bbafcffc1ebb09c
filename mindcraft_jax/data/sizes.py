"""Chooses the sizes that views are padded to. Each size needs its own compilation, so there are few."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mindcraft_jax.game.vocabulary import MATERIALS

_LENGTHS = (256, 384, 512, 640, 768, 1024, 1536)
_LONG_VIEW_MULTIPLE = 1024
"""Longer views are padded to a multiple of this."""
_STEPS_PER_UTTERANCE, _STEPS_PER_QUESTION = 8, 64
_MAX_OVERPADDING = 4
"""A view is padded to at most this many times its usual utterances or questions for another's sake."""


class Size(NamedTuple):
    """The lengths of a view's axes."""

    steps: int
    utterances: int
    questions: int
    nodes: int

    @classmethod
    def fitting(
        cls,
        steps: int = 0,
        utterances: int = 0,
        questions: int = 0,
        nodes: int = 0,
        *,
        lengths: Sequence[int] = _LENGTHS,
    ) -> "Size":
        """Returns the smallest size that has room. Much chat adds rows of chat, but no steps."""
        roomy = (length for length in lengths if length >= steps)
        padded = next(roomy, -(-steps // _LONG_VIEW_MULTIPLE) * _LONG_VIEW_MULTIPLE)
        return cls(
            padded,
            _double_until(padded // _STEPS_PER_UTTERANCE, utterances),
            _double_until(padded // _STEPS_PER_QUESTION, questions),
            max(nodes, len(MATERIALS)),
        )

    @classmethod
    def covering(cls, sizes: Iterable["Size"]) -> "Size":
        """Returns the smallest size that is at least as large as each of these."""
        return cls(*map(max, zip(cls.fitting(), *sizes, strict=True)))


def shared_sizes(needed: Sequence[Size], lengths: Sequence[int], *, one_length: bool) -> list[Size]:
    """Gives views of one length the same size, except those with far more chat or questions than usual."""
    if one_length:
        longest = max((size.steps for size in needed if size.steps <= lengths[-1]), default=0)
        lengths = [length for length in lengths if length >= longest]
    sizes = [Size.fitting(*size, lengths=lengths) for size in needed]
    ordinary = defaultdict(list)
    for size in sizes:
        usual = Size.fitting(size.steps, lengths=lengths)
        if (
            size.utterances <= _MAX_OVERPADDING * usual.utterances
            and size.questions <= _MAX_OVERPADDING * usual.questions
        ):
            ordinary[size.steps].append(size)
    shared = {steps: Size.covering(group) for steps, group in ordinary.items()}
    return [Size.covering([size, shared.get(size.steps, size)]) for size in sizes]


def _double_until(rows: int, needed: int) -> int:
    while rows < needed:
        rows *= 2
    return rows
