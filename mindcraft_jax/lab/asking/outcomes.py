"""Reads the answers from a run's replies, counts the failures, and decides whether to go on."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.vocabulary import ANSWERS
from mindcraft_jax.lab.asking.questions import Item
from mindcraft_jax.lab.llm.parsing import find_choice
from mindcraft_jax.lab.llm.probabilities import choice_probabilities
from mindcraft_jax.lab.llm.replies import CUT_SHORT, REFUSED, UNREADABLE, Reply
from mindcraft_jax.tasks.predictions import Prediction

_ADVICE = {
    REFUSED: "The server refused the prompts. If they are too long, enlarge its context or show fewer "
    "--examples or --frames.",
    CUT_SHORT: "The replies were cut short. Raise the limit with --set max_tokens=N. If the server's context "
    "is the limit, enlarge it and use another --workdir.",
    UNREADABLE: "The replies do not end in one choice. Use a server that takes a JSON schema, ask for "
    '{"answer": "..."} in your own --rules, or show --examples. If they are empty, try '
    "--set response_format=null.",
}
_FEWEST_TO_JUDGE = 8
_SHOWN, _SHOWN_LENGTH = 3, 200


@dataclass(frozen=True)
class Outcome:
    """One question's reply, and what was read from it."""

    id: str
    reply: Reply
    prediction: Prediction
    problem: str | None
    """Why there is no answer: `refused`, `cut_short` or `unreadable`."""

    @classmethod
    def read(cls, item: Item, reply: Reply) -> "Outcome":
        """Reads the answer to `item` from `reply`. The reply's tokens are large, and are not held on to."""
        choices = ANSWERS[item.case.task]
        found, problem = reply.read(lambda text: find_choice(text, choices))
        probabilities = choice_probabilities(reply, choices) if found else {}
        bare = found.choice if found and not probabilities else None
        prediction = Prediction(**vars(item.case), probabilities=probabilities, bare_answer=bare)
        return cls(item.exported["id"], replace(reply, tokens=()), prediction, problem)


def check_mostly_answers(outcomes: Collection[Outcome], questions: int) -> None:
    """Raises an error that says what to change if most replies are no answer.

    Args:
        outcomes: Those so far.
        questions: How many there will be. Until all are in, the failures must exceed half by two standard
            errors, so that a bad start does not stop a run.
    """
    failed, count = [one for one in outcomes if one.problem], len(outcomes)
    by_chance = count < _FEWEST_TO_JUDGE or len(failed) <= count / 2 + math.sqrt(count)
    if len(failed) > questions / 2 or not by_chance:
        ((problem, _),) = Counter(str(one.problem) for one in failed).most_common(1)
        raise MindCraftError(
            f"{len(failed)} of {count} replies are no answer, such as {_commonest(failed)}.\n"
            f"{_ADVICE[problem]}\nTo go on and count them as wrong, give --keep-going."
        )


def score_warnings(outcomes: Sequence[Outcome], model: str, listing: str) -> Iterator[str]:
    """Yields what a reader of the score has to know about its replies.

    Args:
        outcomes: One for each question.
        model: The model's name.
        listing: The name of the file that lists the replies.
    """
    if failed := [one for one in outcomes if one.problem in (CUT_SHORT, UNREADABLE)]:
        yield (
            f"{len(failed)} of {len(outcomes)} replies of {model} are no answer, and count as wrong "
            f"({_by_task(failed)}), such as {_commonest(failed)}. {listing} has them all."
        )
    if cut := sum(one.problem == CUT_SHORT for one in outcomes):
        yield f"{cut} of those were cut short. To allow longer replies, raise the parameter max_tokens."
    if refused := [one for one in outcomes if one.problem == REFUSED]:
        named = ", ".join(one.id for one in refused[:_SHOWN]) + ", …" * (len(refused) > _SHOWN)
        yield (
            f"{len(refused)} of {len(outcomes)} prompts were refused, and count as no answer: {named}. "
            f"The reason was {_commonest(refused)}. {listing} has them all."
        )
    with_probabilities = {one.prediction.task for one in outcomes if one.prediction.probabilities}
    lacking = [one for one in outcomes if not one.prediction.probabilities]
    if lacking := [one for one in lacking if one.prediction.task in with_probabilities]:
        yield f"Some replies give no probabilities ({_by_task(lacking)}), so those tasks have no log loss."
    if earlier := sum(one.reply.sent is None and not one.reply.refused for one in outcomes):
        yield (
            f"{earlier} of {len(outcomes)} replies were cached by an earlier release, which asked for a bare "
            "choice and did not record the server. To ask them all in the same way, use another --workdir."
        )


def token_summary(replies: Sequence[Reply]) -> str:
    """Returns a sentence on the tokens that `replies` used. It is empty if the server counted none."""
    counted = [reply for reply in replies if reply.prompt_tokens is not None]
    prompts = sum(reply.prompt_tokens or 0 for reply in counted)
    completions = sum(reply.completion_tokens or 0 for reply in counted)
    summary = f"{len(counted)} requests used {prompts:,} prompt tokens and {completions:,} completion tokens."
    return summary if counted else ""


def _by_task(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(one.prediction.task for one in outcomes)
    return ", ".join(f"{task} {count}" for task, count in counts.items())


def _commonest(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(one.reply.text[:_SHOWN_LENGTH] for one in outcomes)
    return ", ".join(repr(text) for text, _ in counts.most_common(_SHOWN))
