"""A game's popups for the viewer: both players' answers, each with the model's guess at it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mindcraft_jax.analysis.names import plain
from mindcraft_jax.game.tasks import TASKS
from mindcraft_jax.game.types import PLAYERS, Game, Report
from mindcraft_jax.game.views import Question, make_view
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.game.web_log import QUESTIONS
from mindcraft_jax.metrics.predictions import Prediction

_LIKELIEST = 3


class Guesses(NamedTuple):
    """One task's predictions in one game, and the protocol that chose their questions."""

    protocol: str
    predictions: Sequence[Prediction]


def game_popups(game: Game, guesses: Mapping[str, Guesses]) -> list[dict[str, Any]]:
    popups: dict[frozenset[Report], dict[str, Any]] = {}
    for task, some in guesses.items():
        kind, subject = TASKS[task].kind, TASKS[task].subject
        for question, prediction in _with_questions(game, some):
            reports = sorted((question.own, question.partner), key=lambda one: (one.player, one.second))
            card = popups.setdefault(frozenset(reports), _popup(reports))["kinds"][KINDS.index(kind)]
            if prediction and subject == "agree":
                card["guesses"].append(_guess(prediction))
            elif prediction:
                guessed = question.own if subject == "own" else question.partner
                card["answers"][reports.index(guessed)]["guesses"].append(_guess(prediction))
    return sorted(popups.values(), key=lambda popup: popup["second"])


def _with_questions(game: Game, guesses: Guesses) -> Iterator[tuple[Question, Prediction | None]]:
    # Two questions can share a second; their predictions are stored in the same order.
    waiting: dict[tuple[int, int], deque[Prediction]] = defaultdict(deque)
    for prediction in guesses.predictions:
        waiting[prediction.view, prediction.step].append(prediction)
    for observer in PLAYERS:
        for question in make_view(game, observer, guesses.protocol).questions:
            queue = waiting[observer, question.step]
            yield question, queue.popleft() if queue else None


def _popup(reports: Sequence[Report]) -> dict[str, Any]:
    return {
        "second": max(report.second for report in reports),
        "kinds": [_card(reports, kind) for kind in KINDS],
    }


def _card(reports: Sequence[Report], kind: str) -> dict[str, Any]:
    beliefs = [report.belief(kind) for report in reports]
    agreement = TASKS[f"agree_{kind}"].target(Question(*reports))
    return {
        "material": beliefs[0].material,
        "agree": None if agreement is None or reports[0].player == reports[1].player else bool(agreement),
        "guesses": [],
        "answers": [
            {
                "player": report.player,
                "question": QUESTIONS[kind, belief.about].format(plain(belief.material or "")) + "?",
                "answer": belief.answer,
                "guesses": [],
            }
            for report, belief in zip(reports, beliefs, strict=True)
        ],
    }


def _guess(prediction: Prediction) -> dict[str, Any]:
    """Of the 22 task answers: the likeliest, and the right one."""
    shown = list(TASKS[prediction.task].answers)
    chances = {answer: prediction.probabilities.get(answer, 0.0) for answer in shown}
    if len(shown) > _LIKELIEST:
        shown = sorted(shown, key=lambda answer: -chances[answer])[:_LIKELIEST]
        if prediction.answer and prediction.answer not in shown:
            shown[-1] = prediction.answer
    return {
        "view": prediction.view,
        "predicted": prediction.predicted,
        "answer": prediction.answer,
        "probabilities": [(answer, round(chances[answer], 3)) for answer in shown],
    }
