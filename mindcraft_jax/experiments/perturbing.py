"""Scores trained runs on games with one input changed, against their scores on the intact games."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from etils import epath

from mindcraft_jax.data.prepared import answered_views
from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.evaluation.evaluate import current_evaluation
from mindcraft_jax.evaluation.trained import TrainedModel
from mindcraft_jax.experiments.comparison import compare_task, with_verdicts
from mindcraft_jax.game.perturbations import PERTURBATIONS
from mindcraft_jax.game.types import Game
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.lookup import no_scores, scored_dataset
from mindcraft_jax.runs.scores import CROSSVAL, Evaluation
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.registry import find_task

_FIELDS = {"no-video": "videos", "no-plan": "plan"}
"""What a perturbation changes in a game, if that is not the chat."""
_SIDES = {"first": "perturbed", "second": "intact"}


def perturb(
    workdir: epath.PathLike,
    perturbations: str | Sequence[str],
    *,
    split: str | None = None,
    data_dir: epath.PathLike | None = None,
) -> dict[str, dict[str, dict[str, Any]]]:
    """Scores a model on changed inputs, with the paired difference from its intact score.

    Args:
        workdir: The folder of a run, a cross-validation or one setting of a sweep.
        perturbations: One or more of `no-chat`, `shuffled-chat`, `other-chat`, `no-video` and `no-plan`.
        split: The split to score. The default is the pooled folds, else `test`, else `validation`.
        data_dir: The dataset. The default is the one that was trained on.

    Returns:
        By perturbation and then by task, the figures of `compare` for `perturbed` minus `intact`. A task
        whose questions come from the changed input, as `move` does from the chat, is left out.
    """
    kinds = list(dict.fromkeys(perturbations.split(",") if isinstance(perturbations, str) else perturbations))
    for kind in kinds:
        if kind not in PERTURBATIONS:
            raise MindCraftError(f"Unknown perturbation {kind!r}. {suggest(kind, PERTURBATIONS)}")
    home = RunFolder(workdir)
    if (intact := current_evaluation(home, split, data_dir)) is None:
        raise no_scores(workdir, split, sweeps=False)
    if not (intact.source and intact.source.weights):
        raise MindCraftError(
            f"The scores in {workdir} name no trained weights, so the model cannot be run again."
        )
    if (dataset := scored_dataset(intact, data_dir)) is None:
        raise MindCraftError(
            f"The scored dataset is no longer in {intact.data_dir}. Name it with --data-dir."
        )
    games, tasks = dataset.games(), {}
    for kind in kinds:
        tasks[kind] = [task for task in intact.scores if _keeps_questions(kind, task)]
        if not tasks[kind]:
            raise MindCraftError(f"{kind} would take away the questions of {', '.join(intact.scores)}.")
    scored = {one.game for one in intact.predictions[0]}
    seeds = _predict(home, intact, [game for game in games if game.name in scored], kinds)
    rows = [
        (
            kind,
            task,
            compare_task(task, replace(intact, predictions=seeds[kind]), intact, f"{kind} and intact games"),
        )
        for kind in kinds
        for task in tasks[kind]
    ]
    results: dict[str, dict[str, dict[str, Any]]] = {kind: {} for kind in kinds}
    for (kind, task, _), row in zip(rows, with_verdicts([row for *_, row in rows]), strict=True):
        row |= {
            "better": _SIDES.get(row["better"]),
            "log_loss": row["log_loss"] and _renamed(row["log_loss"]),
        }
        results[kind][task] = _renamed(row) | {"warnings": intact.scores[task].get("warnings", [])}
    return results


def _keeps_questions(kind: str, task: str) -> bool:
    field = _FIELDS.get(kind, "utterances")
    return (field, find_task(task).at) not in (("utterances", "utterance"), ("plan", "tenth"))


def _renamed(figures: dict[str, Any]) -> dict[str, Any]:
    return {_SIDES.get(key, key): value for key, value in figures.items()}


def _predict(
    home: RunFolder, intact: Evaluation, games: Sequence[Game], kinds: Sequence[str]
) -> dict[str, list[list[Prediction]]]:
    """Returns each seed's predictions by perturbation. A fold's run gets only the games that it held out."""
    for kind in kinds:
        if not any(getattr(game, field := _FIELDS.get(kind, "utterances")) for game in games):
            raise MindCraftError(f"{kind} would change nothing, since the scored games have no {field}.")
    assert intact.source is not None
    by_seed: dict[str, dict[int, list[Prediction]]] = {kind: {} for kind in kinds}
    for name in intact.source.weights:
        model = TrainedModel(home.path / name)
        own = model.record.dataset if intact.split == CROSSVAL else None
        used = {*own.training_games, *own.validation_games} if own else set()
        held_out = [game for game in games if game.name not in used]
        if "other-chat" in kinds and len(held_out) < 2:
            raise MindCraftError(f"other-chat needs two scored games, and {model.folder.path} has one.")
        for kind in kinds:
            feed = model.feed(answered_views(model.config, PERTURBATIONS[kind](held_out)))
            by_seed[kind].setdefault(model.config.seed, []).extend(model.predict(feed))
    return {kind: list(seeds.values()) for kind, seeds in by_seed.items()}
