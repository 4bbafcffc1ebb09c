"""A model's answer to a case."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import zip_longest
from typing import Any

import numpy as np
from jaxtyping import Float

from mindcraft_jax.game.views import Question, View
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.task import PLACES, Case


@dataclass(frozen=True)
class Prediction(Case):
    """A `Case` with a model's answer to it, which is `predicted`.

    Attributes:
        probabilities: The model's probability for each answer.
        hindsight: Whether the model was given labels that nobody had at the time.
        warnings: What must be said of a score that counts it, such as that its game was trained on.
    """

    probabilities: Mapping[str, float]
    """Empty if the model gave none."""
    bare_answer: str | None = field(default=None, kw_only=True)
    """The answer of a model that gave no probabilities. With neither, the model gave no answer."""
    hindsight: bool = field(default=False, kw_only=True)
    warnings: Sequence[str] = field(default=(), kw_only=True, compare=False)

    @property
    def predicted(self) -> Any:
        task = find_task(self.task)
        return task.checked_answer(self.bare_answer or task.decode(self.probabilities, self.context))

    def to_json(self) -> dict[str, Any]:
        entry = asdict(self) | {"predicted": self.predicted}
        del entry["bare_answer"]
        if self.context is None:
            del entry["context"]
        return {key: value for key, value in entry.items() if value or key not in ("hindsight", "warnings")}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Prediction":
        answer, stated = entry["answer"], None if entry["probabilities"] else entry.get("predicted")
        entry = {
            "context": None,
            "hindsight": False,
            **entry,
            "warnings": (),  # its evaluation has them
            "bare_answer": stated if isinstance(stated, str) else None,
            "answer": tuple(answer) if isinstance(answer, list) else answer,
        }
        return cls(**{one.name: entry[one.name] for one in fields(cls)})


def view_predictions(
    view: View,
    tasks: Sequence[str],
    probabilities: Mapping[str, Float[np.ndarray, "place answer"]],
    *,
    hindsight: bool = False,
) -> list[Prediction]:
    """Makes one view's predictions from a model's probabilities by task. Padding is ignored."""

    def predict(place: int, case: Case) -> Prediction:
        task = find_task(case.task)
        row = dict(zip(task.answers, probabilities[case.task][place].tolist(), strict=True))
        kept = {answer: row[answer] for answer in task.possible(case.context)}
        return Prediction(**vars(case), probabilities=kept, hindsight=hindsight)

    return [predict(place, case) for place, case in _numbered_cases(view, tasks)]


def tallies_by_game(task: str, seeds: Sequence[Sequence[Prediction]]) -> Float[np.ndarray, "game seed ..."]:
    """Adds up each game's tallies. `seeds` has each seed's predictions for `task`, on the same questions."""
    pairs: dict[str, list[list]] = defaultdict(lambda: [[] for _ in seeds])
    for seed, predictions in enumerate(seeds):
        for prediction in predictions:
            pairs[prediction.game][seed].append((prediction.answer, prediction.predicted))
    return np.array([[find_task(task).total(seed) for seed in pairs[game]] for game in sorted(pairs)])


def make_case(view: View, question: Question, task: str) -> Case:
    return TASKS[task].case(view, question)


def answered_cases(views: Iterable[View], tasks: Iterable[str]) -> list[Case]:
    tasks = tuple(tasks)
    return [case for view in views for _, case in _numbered_cases(view, tasks) if case.answer is not None]


def _numbered_cases(view: View, names: Sequence[str]) -> Iterator[tuple[int, Case]]:
    """Yields the cases at popups, then at utterances, then of the whole view, and then at tenths."""
    for at in PLACES:
        by_task = [task.cases(view) for task in map(find_task, names) if task.at == at]
        for place, cases in enumerate(zip_longest(*by_task)):
            yield from ((place, case) for case in cases if case)
