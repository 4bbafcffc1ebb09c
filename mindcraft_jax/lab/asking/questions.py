"""A split's answered questions as a language model is shown them, to ask it or to fine-tune it."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

from etils import epath

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.experiments.cross_validation import answered_games, assign_folds
from mindcraft_jax.experiments.outside import export_questions, questions
from mindcraft_jax.game.identity import related_groups
from mindcraft_jax.game.views import View
from mindcraft_jax.lab.asking.prompts import Exported, File, Prompt, picture_parts
from mindcraft_jax.lab.llm.parsing import answer_json
from mindcraft_jax.lab.llm.replies import Message
from mindcraft_jax.runs.scores import CROSSVAL
from mindcraft_jax.tasks.task import Case

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Item:
    """A question as it is exported, with the view that it is asked in and the case that holds its answer."""

    exported: Exported
    view: View
    case: Case


def answered_items(data: PreparedData, split: str) -> list[Item]:
    """Returns the questions of a split of `data` that have an answer."""
    exported = {line["id"]: line for line in export_questions(data.path, split=split)}
    asked = questions(data, split)
    return [Item(exported[key], view, case) for key, view, _, case in asked if case.answer is not None]


class Examples:
    """Chooses examples from training games, but none from a question's game, its deal or its fold.

    Args:
        data: The dataset.
        split: The split that is asked. Folds matter only for `crossval`.
        count: How many examples each question gets.
        seed: Chooses them.
    """

    def __init__(self, data: PreparedData, split: str, count: int, seed: int) -> None:
        def place(item: Item) -> bytes:
            return hashlib.sha256(f"{seed} {item.exported['id']}".encode()).digest()

        groups = related_groups(data.dataset.games()) if count else []
        self._count, self._group_of = (
            count,
            {game.name: at for at, some in enumerate(groups) for game in some},
        )
        self._pool = sorted(answered_items(data, "train"), key=place) if count else []
        folds = assign_folds(answered_games(Config(), data)) if count and split == CROSSVAL else {}
        self._fold_of = {game.name: number for number, games in folds.items() for game in games}

    def for_case(self, case: Case) -> list[tuple[Exported, str]]:
        """Returns the examples for `case`. Questions share them if they can, for a server's prefix cache."""
        fitting = (
            one for one in self._pool if one.case.task == case.task and self._is_unrelated(one.case, case)
        )
        chosen = [(one.exported, str(one.case.answer)) for one in islice(fitting, self._count)]
        if len(chosen) < self._count:
            raise MindCraftError(
                f"The training games have only {len(chosen)} examples of {case.task} for {case.game}, "
                f"not {self._count}."
            )
        return chosen

    def _is_unrelated(self, example: Case, case: Case) -> bool:
        same_fold = self._fold_of and self._fold_of[example.game] == self._fold_of[case.game]
        return not same_fold and self._group_of[example.game] != self._group_of[case.game]


def conversations(
    items: Sequence[Item], prompt: Prompt, examples: Examples, frames: int
) -> Iterator[list[Message]]:
    """Yields the chat for each of `items`, worded by `prompt`, with its `examples` and so many `frames`."""
    blind = sum(item.view.video is None for item in items)
    if frames and blind == len(items):
        raise MindCraftError("These games have no first-person video, so no frames can be shown.")
    if frames and blind:
        _log.warning("%d of %d questions have no video, and are asked without frames.", blind, len(items))
    for _, group in groupby(items, lambda item: (item.case.game, item.case.view)):
        of_view = list(group)
        video = of_view[0].view.video.load() if frames and of_view[0].view.video else None
        for step, of_popup in groupby(of_view, lambda item: item.case.step):
            pictures = () if video is None else picture_parts(video, step, frames)
            yield from (
                prompt.messages(item.exported, examples.for_case(item.case), pictures) for item in of_popup
            )


def fine_tuning_data(
    data_dir: epath.PathLike, split: str, prompt: File | None = None, rules: File | None = None
) -> Iterator[dict[str, Any]]:
    """Yields each exported question that has an answer, with that and the chat that `ask` would send.

    Args:
        data_dir: A built dataset.
        split: The split to export.
        prompt: A Jinja template for each question.
        rules: A text file for the system message.
    """
    wording = Prompt(prompt, rules)
    if split != "train":
        _log.warning("A model that is tuned on these answers can no longer be scored on the %s split.", split)
    for item in answered_items(PreparedData(data_dir), split):
        reply = {"role": "assistant", "content": answer_json(str(item.case.answer))}
        messages = [*wording.messages(item.exported), reply]
        yield {**item.exported, "answer": item.case.answer, "messages": messages}
