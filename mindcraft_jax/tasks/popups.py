"""Scores across a popup's three questions, and across the two players' answers to one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.predictions import Prediction, tallies_by_game
from mindcraft_jax.tasks.statistics import game_interval, rate_interval
from mindcraft_jax.tasks.task import Case, Fold, Task


def where_players_differ(
    task: Task, seeds: Sequence[Sequence[Prediction]], folds: Sequence[Fold]
) -> dict[str, Any] | None:
    """Scores the answered cases in which the observer's own answer about the partner is wrong."""

    def differ(case: Case) -> bool:
        return case.human not in (None, case.answer)

    chosen = [list(filter(differ, seed)) for seed in seeds]
    if not chosen[0]:
        return None
    games = tallies_by_game(task.name, chosen)
    return {
        task.metric: float(task.seed_scores(games.sum(0)).mean()),
        "count": len(chosen[0]),
        "game_interval": game_interval(games, task.seed_scores),
        "baselines": task.baseline_scores(
            [(training, list(filter(differ, scored))) for training, scored in folds]
        ),
    }


def all_three_right(seeds: Sequence[Sequence[Prediction]], folds: Sequence[Fold]) -> dict[str, Any] | None:
    """Returns the share of popups whose status, knowledge and task are all predicted rightly."""
    by_seed = [_popups((one, one.predicted) for one in seed if one.task in KINDS) for seed in seeds]
    if not by_seed[0]:
        return None
    games = np.array(
        [[(sum(seed[game]), len(seed[game])) for seed in by_seed] for game in sorted(by_seed[0])]
    )
    guesses: dict[str, list] = defaultdict(list)
    for kind in KINDS:
        own = [([*_answered(training, kind)], [*_answered(scored, kind)]) for training, scored in folds]
        for name, pairs in TASKS[kind].baseline_guesses(own).items():
            guesses[name] += pairs
    right = {
        name: [one for game in _popups(pairs).values() for one in game] for name, pairs in guesses.items()
    }
    return {
        "share": float(games[..., 0].sum() / games[..., 1].sum()),
        "count": int(games[:, 0, 1].sum()),
        "game_interval": rate_interval(games),
        "baselines": {name: float(np.mean(some)) if some else None for name, some in right.items()},
    }


def _answered(cases: Iterable[Case], task: str) -> Iterable[Case]:
    return (case for case in cases if case.task == task and case.answer is not None)


def _popups(guesses: Iterable[tuple[Case, Any]]) -> dict[str, list[bool]]:
    """Lists, by game, whether each popup that has three answers was guessed whole."""
    met: Counter[tuple] = Counter()  # two popups can share a second
    popups = defaultdict(list)
    for case, guess in guesses:
        place = case.game, case.view, case.step
        met[place, case.task] += 1
        if case.answer is not None:
            popups[place, met[place, case.task]].append(guess == case.answer)
    by_game = defaultdict(list)
    for ((game, *_), _), right in popups.items():
        if len(right) == len(KINDS):
            by_game[game].append(all(right))
    return dict(by_game)
