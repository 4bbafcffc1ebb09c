"""Everything that is reported about a task's predictions. `docs/reference/evaluation.md` has the keys."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.tasks import calibration
from mindcraft_jax.tasks.beliefs import BeliefTask
from mindcraft_jax.tasks.choice import ChoiceTask
from mindcraft_jax.tasks.popups import all_three_right, where_players_differ
from mindcraft_jax.tasks.predictions import Prediction, tallies_by_game
from mindcraft_jax.tasks.registry import find_task, in_order
from mindcraft_jax.tasks.statistics import game_interval, rate_interval, seed_interval
from mindcraft_jax.tasks.task import STAGES, Case, Fold, Ratios, Task

Scores = dict[str, dict[str, Any]]
_Case = TypeVar("_Case", bound=Case)


def select(cases: Iterable[_Case], task: str, about: str | None = None) -> list[_Case]:
    """Picks a task's answered cases, of one wording if given. Of tenths, the default is the last."""
    return _answered(cases, task, STAGES[-1] if about is None and find_task(task).at == "tenth" else about)


def _answered(cases: Iterable[_Case], task: str, about: str | None = None) -> list[_Case]:
    return [
        case
        for case in cases
        if case.task == task and case.answer is not None and about in (None, case.about)
    ]


def mean_score(task: str, seeds: Sequence[Sequence[Prediction]], about: str | None = None) -> float | None:
    """Returns the task's metric averaged over seeds, or None if nothing has an answer."""
    games = tallies_by_game(task, [select(predictions, task, about) for predictions in seeds])
    return float(find_task(task).seed_scores(games.sum(0)).mean()) if len(games) else None


def headline(task: str, scores: Mapping[str, Any]) -> Any:
    """Returns the value of the task's metric among its scores, if it has any."""
    return scores[find_task(task).metric] if scores else None


def score(
    seeds: Sequence[Sequence[Prediction]], folds: Sequence[Fold], *, outside_minecraft: bool = False
) -> Scores:
    """Scores of each task that has answers, averaged over seeds, beside the baselines of `folds`."""
    answered = in_order(one.task for one in seeds[0] if one.answer is not None)
    origin = {"outside_minecraft": True} if outside_minecraft else {}
    scores = {name: _score_task(find_task(name), seeds, folds) | origin for name in answered}
    if scores.keys() >= set(KINDS) and (whole := all_three_right(seeds, folds)):
        for kind in KINDS:
            scores[kind]["all_three_right"] = whole
    return scores


def _score_task(task: Task, seeds: Sequence[Sequence[Prediction]], folds: Sequence[Fold]) -> dict[str, Any]:
    name = task.name

    def summary(about: str | None) -> dict[str, Any]:
        chosen = [(select(training, name), select(scored, name, about)) for training, scored in folds]
        return {
            task.metric: mean_score(name, seeds, about),
            "count": len(select(seeds[0], name, about)),
            "baselines": task.baseline_scores(chosen),
        }

    games = tallies_by_game(name, [select(predictions, name) for predictions in seeds])
    by_seed, details = task.seed_scores(games.sum(0)).tolist(), task.details(games.sum(0))
    seeds = [_answered(predictions, name) for predictions in seeds]
    folds = [(select(training, name), _answered(scored, name)) for training, scored in folds]
    figures = _ratio_figures(task, seeds, folds)
    if isinstance(task, ChoiceTask):
        chosen = [(training, select(scored, name)) for training, scored in folds]
        penalties, of_choices = _choice_figures(task, [select(seed, name) for seed in seeds], chosen)
        figures, details = figures | penalties, details | of_choices
    if isinstance(task, BeliefTask):
        details["players_differ"] = where_players_differ(task, seeds, folds)
    if task.at == "tenth":
        details["curve"] = {stage: summary(stage) for stage in STAGES}
    return {
        **summary(None),
        **{key: figure.pop("score") for key, figure in figures.items()},
        **{
            key: value for key, value in details.items() if not isinstance(value, list | dict)
        },  # the short first
        "games": len(games),
        "game_interval": game_interval(games, task.seed_scores),
        "by_seed": by_seed,
        "seed_interval": seed_interval(by_seed),
        "by_wording": {about: summary(about) for about in task.wordings},
        "other_scores": figures,
        **details,
        "simulated": any(prediction.simulated for prediction in seeds[0]),
        **({"hindsight": True} if any(one.hindsight for seed in seeds for one in seed) else {}),
    }


def _ratio_figures(task: Task, seeds: Sequence[Sequence[Prediction]], folds: Sequence[Fold]) -> Scores:
    if type(task).ratios is Task.ratios:
        return {}
    figures = _pooled([[(one, task.ratios(one, one.predicted)) for one in seed] for seed in seeds])
    for baseline, pairs in task.baseline_guesses(folds).items():
        sums = _sums([[(case, task.ratios(case, guess)) for case, guess in pairs]])
        for key, figure in figures.items():
            figure["baselines"][baseline] = _ratio(sums[key]) if key in sums else None
    return figures


def _choice_figures(
    task: ChoiceTask, seeds: Sequence[Sequence[Prediction]], folds: Sequence[Fold]
) -> tuple[Scores, dict[str, Any]]:
    """Computes log loss, Brier score and calibration, and notes a model that gives only one answer."""
    given = [calibration.chances(task, seed) for seed in seeds]
    right = [calibration.right_choices(task, seed) for seed in seeds]
    details = _one_answer(task, seeds)
    # A figure from only some of the cases could not be compared with any other model's.
    lacking = not all(one.probabilities for seed in seeds for one in seed)
    if lacking or all(np.isin(rows, (0, 1)).all() for rows in given):  # bare answers, as a file may give
        return {}, dict.fromkeys(("log_loss", "brier", "calibration_error")) | {"calibration": []} | details
    figures = _pooled(
        [
            [
                (one, {key: (values[at], 1) for key, values in penalties.items()})
                for at, one in enumerate(seed)
            ]
            for seed, penalties in zip(seeds, map(calibration.penalties, given, right), strict=True)
        ]
    )
    for key, value in calibration.frequency_penalties(task, folds).items():
        figures[key]["baselines"]["frequencies"] = value
    return figures, {
        "calibration_error": float(np.mean(list(map(calibration.calibration_error, given, right)))),
        "calibration": calibration.reliability(np.concatenate(given), np.concatenate(right)),
        **details,
    }


def _one_answer(task: ChoiceTask, seeds: Sequence[Sequence[Prediction]]) -> dict[str, Any]:
    given = [{task.choice_in(one.predicted) for one in seed} for seed in seeds]
    constant = [answers.pop() for answers in given if len(answers) == 1 and None not in answers]
    if not constant or len({task.choice_in(one.answer) for one in seeds[0]}) == 1:
        return {"one_answer": None}
    who = f"{len(constant)} of {len(seeds)} seeds give" if seeds[1:] else "the model gives"
    answers = " or ".join(dict.fromkeys(constant))
    return {"one_answer": constant[0], "warnings": [f"On {task.name}, {who} only one answer: {answers}."]}


def _pooled(seeds: Sequence[Sequence[tuple[Case, Ratios]]]) -> Scores:
    return {
        key: {"score": _ratio(games), "game_interval": rate_interval(games), "baselines": {}}
        for key, games in _sums(seeds).items()
    }


def _sums(seeds: Sequence[Sequence[tuple[Case, Ratios]]]) -> dict[str, np.ndarray]:
    """Adds up each ratio's numerator and denominator, by game and seed."""
    sums: dict[str, dict[str, np.ndarray]] = defaultdict(
        lambda: defaultdict(lambda: np.zeros((len(seeds), 2)))
    )
    for seed, cases in enumerate(seeds):
        for case, ratios in cases:
            for key, ratio in ratios.items():
                sums[key][case.game][seed] += ratio
    return {key: np.array([games[game] for game in sorted(games)]) for key, games in sums.items()}


def _ratio(games: np.ndarray) -> float | None:
    above, below = games.sum(0).T
    return float((above / below).mean()) if below.all() else None
