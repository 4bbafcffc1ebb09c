"""Scores the choice of a setting by nested cross-validation: no fold has any part in the choice for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean

from mindcraft_jax.evaluation.summary import make_evaluation
from mindcraft_jax.evaluation.trained import TrainedModel
from mindcraft_jax.experiments.cross_validation import CrossValidation, baseline_folds
from mindcraft_jax.game.identity import related_groups
from mindcraft_jax.game.types import Game
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.scores import CROSSVAL, RUNS, Evaluation, ScoredWeights, Source
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.scores import mean_score
from mindcraft_jax.training.job import Job


def inner_jobs(plan: CrossValidation, seed: int) -> list[Job]:
    runs = [job for fold in plan.by_fold for job, _ in _inner_runs(plan, seed, fold)]
    return list({job.label: job for job in runs}.values())


def _inner_runs(plan: CrossValidation, seed: int, outer: int) -> list[tuple[Job, list[Game]]]:
    """Returns the runs that choose a fold's setting, each with the games that it is scored on.

    The run without folds i and j serves both: it is scored on j to choose for i, and on i to choose for j.
    """
    parts = {
        f"inner{min(outer, fold)}-{max(outer, fold)}": games
        for fold, games in plan.by_fold.items()
        if fold != outer
    }
    if len(parts) == 1:  # of two folds, the other is halved
        (games,) = parts.values()
        parts = {f"inner{outer}-half{half}": list(chain(*related_groups(games)[half::2])) for half in (0, 1)}
    return [(plan.job(seed, name, [*plan.by_fold[outer], *games]), games) for name, games in parts.items()]


def _inner_score(plan: CrossValidation, seeds: Sequence[int], outer: int) -> float:
    """Returns a setting's mean score over tasks and seeds, on all the games outside a fold."""

    def predict(job: Job, games: Sequence[Game]) -> list[Prediction]:
        return TrainedModel(job.folder.path, data=plan.data).predict(plan.data.feed(plan.config, games))

    pooled = [[one for run in _inner_runs(plan, seed, outer) for one in predict(*run)] for seed in seeds]
    scores = [mean_score(task, pooled) for task in plan.config.task]
    return fmean(score for score in scores if score is not None)


def nested_evaluation(
    candidates: Mapping[str, tuple[CrossValidation, Evaluation]], seeds: Sequence[int]
) -> tuple[dict[int, str], Evaluation]:
    """Chooses a setting for each fold, and scores each fold's predictions by the setting chosen for it."""
    plan = next(iter(candidates.values()))[0]
    chosen = {
        fold: max(candidates, key=lambda name, fold=fold: _inner_score(candidates[name][0], seeds, fold))  # type: ignore[misc]
        for fold in plan.by_fold
    }
    predictions: list[list[Prediction]] = [[] for _ in seeds]
    warnings = list[str]()
    for fold, name in chosen.items():
        evaluation, games = candidates[name][1], {game.name for game in plan.by_fold[fold]}
        for ours, theirs in zip(predictions, evaluation.predictions, strict=True):
            ours += [one for one in theirs if one.game in games]
        warnings += evaluation.general_warnings
    # Every run had a part in the choice, so a change to any of them puts the scores out of date.
    jobs = (
        job
        for one, _ in candidates.values()
        for seed in seeds
        for job in (*one.jobs(seed), *inner_jobs(one, seed))
    )
    weights = {
        job.label: ScoredWeights(
            "best", job.folder.stamp("best") or "", True, len(job.folder.record.accepted)
        )
        for job in jobs
    }
    source = Source(RUNS, "the setting chosen for each fold", weights=weights, code=Code.running(plan.config))
    baselines = baseline_folds(plan.config, plan.by_fold)
    return chosen, make_evaluation(plan.data, CROSSVAL, predictions, baselines, source, warnings)


def merge_tasks(parts: Sequence[Evaluation]) -> Evaluation | None:
    """Merges evaluations of different tasks. It returns None if a task is in two, as under two protocols."""
    scores = {name: task for part in parts for name, task in part.scores.items()}
    if not parts or parts[0].source is None or len(scores) < sum(len(part.scores) for part in parts):
        return None
    by_seed = zip(*(part.predictions for part in parts), strict=True)
    weights = {run: one for part in parts if part.source for run, one in part.source.weights.items()}
    return replace(
        parts[0],
        scores=scores,
        predictions=[[one for some in seed for one in some] for seed in by_seed],
        source=replace(parts[0].source, weights=weights),
    )
