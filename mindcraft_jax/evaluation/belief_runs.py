"""Gives a belief run's predictions to the plan model whose `beliefs` names it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mindcraft_jax.encoders.beliefs import COLUMNS, Beliefs, Rows
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.trained import TrainedModel
from mindcraft_jax.game.views import View
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS
from mindcraft_jax.runs.ancestry import belief_runs, lineage, seen_before


def predicted_beliefs(folder: str, views: Sequence[View]) -> list[Rows]:
    """Predicts the probabilities at each popup of each view. A question with no task in the run gets zeros.

    Of a cross-validation, a game gets the first fold's run that has not seen it.
    """
    if not (runs := belief_runs(folder)):
        raise MindCraftError(
            f"beliefs={folder} holds no run or cross-validation. Name one, or `answers` or `noise`."
        )
    waiting, chances = [view for view in views if view.questions], defaultdict(list)
    for run in runs:
        _check_usable(model := TrainedModel(run.path))
        shaped_by = {name: one for part in lineage(run) for name, one in part.games.items()}
        seen = {} if run is runs[-1] else seen_before((view.game for view in waiting), shaped_by)
        for one in model.predict(model.feed([view for view in waiting if view.game.name not in seen])):
            if one.task in KINDS:
                chances[one.game, one.view, one.task].append(
                    [one.probabilities[name] for name in ANSWERS[one.task]]
                )
        waiting = [view for view in waiting if view.game.name in seen]

    def rows(view: View) -> Rows:
        filled = np.zeros((len(view.questions), Beliefs.width))
        for kind, columns in COLUMNS.items():
            filled[:, columns] = chances.get((view.game.name, view.observer, kind), 0)
        return filled

    return list(map(rows, views))


def _check_usable(model: TrainedModel) -> None:
    config = model.config
    faults = {
        f"predicts none of {', '.join(KINDS)}": not set(KINDS) & set(config.task),
        "has protocol=paper, under which a model knows when the game will end": config.protocol != "causal",
        "was given labels with hindsight": config.has_hindsight,
        "has not finished training": model.record.dataset is not None and not model.finished,
    }
    for fault, found in faults.items():
        if found:
            raise MindCraftError(f"beliefs={model.folder.path} cannot be used: that run {fault}.")
