"""Turns the log-probabilities of an answer's tokens into a probability for each choice."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

from mindcraft_jax.lab.llm.parsing import conclusion, find_choice, letters, reasoning_end
from mindcraft_jax.lab.llm.replies import Reply, Token

_RAW_SPACES = str.maketrans("ĠĊĉč▁", " \n\t\r ")
"""Some servers give tokens as the tokenizer stores them."""
_ROUNDING = 1e-6
"""Listed probabilities that add up to 1 may still leave about this much for other tokens."""


def after_reasoning(tokens: Sequence[Token]) -> Sequence[Token]:
    """Returns the tokens that follow any tagged reasoning. The others are large, and never read."""
    return _from_index(tokens, reasoning_end(_spelled(tokens)))


def choice_probabilities(reply: Reply, choices: Sequence[str]) -> dict[str, float]:
    """Returns a probability for each choice, or an empty dict if the reply's tokens do not show them.

    Args:
        reply: Its tokens count only if their conclusion is the conclusion of its text.
        choices: The allowed answers.
    """
    spelled = _spelled(reply.tokens)
    if letters(conclusion(spelled)) != letters(conclusion(reply.text)):
        return {}
    found = find_choice(spelled, choices)
    return _follow(_from_index(reply.tokens, found.start), choices) if found else {}


def _spelled(tokens: Sequence[Token]) -> str:
    return "".join(text for text, _ in tokens).translate(_RAW_SPACES)


def _from_index(tokens: Sequence[Token], index: int) -> Sequence[Token]:
    return tokens[bisect_right(list(accumulate(len(text) for text, _ in tokens)), index) :]


def _follow(tokens: Sequence[Token], choices: Sequence[str]) -> dict[str, float]:
    """Follows the answer until it can be only one choice. At each token, the others take their share."""
    # A token without alternatives says nothing of other choices. Some servers list none at temperature 0.
    if len(_listed(tokens[0][1])) < 2:
        return {}
    shares, written, left = dict.fromkeys(choices, 0.0), "", 1.0
    for text, log_probabilities in tokens:
        listed, possible = _listed(log_probabilities), _beginning_with(written, choices)
        fits = {one: _continued(written, one, possible) for one in listed}
        if not fits.get(text):
            return {}
        weights = dict.fromkeys(possible, 0.0)
        for other in sorted(listed.keys() - {text}):
            for choice in fits[other]:
                weights[choice] += listed[other] / len(fits[other])
        # An unlisted token is no likelier than the last listed one, and they share what the list leaves.
        unlisted = [choice for choice in possible if not weights[choice] and choice not in fits[text]]
        rest = max(1 - math.fsum(listed.values()), _ROUNDING)
        weights |= {choice: min(*listed.values(), rest / len(unlisted)) for choice in unlisted}

        total = listed[text] + math.fsum(weights.values())
        for choice, weight in weights.items():
            shares[choice] += left * weight / total
        written, left = written + _letters(text), left * listed[text] / total
        if len(fits[text]) == 1:
            shares[fits[text][0]] += left
            return shares
    return {}


def _listed(log_probabilities: Mapping[str, float]) -> dict[str, float]:
    listed = {text: math.exp(min(value, 0)) for text, value in log_probabilities.items()}
    return {text: probability for text, probability in listed.items() if probability > 0}


def _letters(token: str) -> str:
    return letters(token.translate(_RAW_SPACES))


def _beginning_with(written: str, choices: Sequence[str]) -> list[str]:
    return [choice for choice in choices if letters(choice).startswith(written)]


def _continued(written: str, token: str, choices: Sequence[str]) -> list[str]:
    """Returns the choices that `token` may go on to spell, after the letters in `written`."""
    if added := _letters(token):
        return _beginning_with(written + added, choices)
    # A token without letters, such as `_`, fits the choices that have a word end here.
    return [
        choice
        for choice in choices
        if token.translate(_RAW_SPACES) in ("_", " ", "-", "\\", "\\_")
        and written in accumulate(choice.split("_")[:-1])
    ]
