"""Paired comparisons of stored evaluations."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, count
from pathlib import PurePath
from typing import Any

import numpy as np
from etils import epath

from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.evaluation.ensembles import ensemble_of
from mindcraft_jax.evaluation.evaluate import current_evaluation
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.lookup import PREFERRED_SPLITS, code_differences, find_dataset, no_scores
from mindcraft_jax.runs.scores import Evaluation
from mindcraft_jax.tasks.calibration import chances, penalties, right_choices
from mindcraft_jax.tasks.choice import ChoiceTask
from mindcraft_jax.tasks.predictions import Prediction, tallies_by_game
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import mean_score, select
from mindcraft_jax.tasks.statistics import CONFIDENCE, adjusted, paired_difference


def compare(
    first: epath.PathLike,
    second: epath.PathLike,
    *,
    split: str | None = None,
    ensemble: bool = False,
    data_dir: epath.PathLike | None = None,
) -> dict[str, dict[str, Any]]:
    """Compares two models on the same games, with a paired interval and test.

    Args:
        first: The folder of a run, a cross-validation, one setting of a sweep, or outside scores.
        second: Another such folder.
        split: A split, or `crossval`. The default is `crossval` if stored, else `test`, else `validation`.
        ensemble: Compares the ensembles of each side's seeds, not the means over them.
        data_dir: The dataset on which single runs are scored. The default is each run's own.

    Returns:
        For each task that both have: each one's score, and first minus second.
    """
    rows = compare_many([first, second], split=split, ensemble=ensemble, data_dir=data_dir)
    return {row.pop("task"): row for row in rows}


def compare_many(
    workdirs: Sequence[epath.PathLike],
    *,
    split: str | None = None,
    ensemble: bool = False,
    data_dir: epath.PathLike | None = None,
) -> list[dict[str, Any]]:
    """Compares every pair of some models, and adjusts the p-values for the number of comparisons.

    Args:
        workdirs: Two or more folders, each as for `compare`.
        split: A split, or `crossval`. The default is `crossval` if stored, else `test`, else `validation`.
        ensemble: Compares the ensembles of each folder's seeds, not the means over them.
        data_dir: The dataset on which single runs are scored. The default is each run's own.

    Returns:
        For each task and each pair that has it: the figures of `compare`, with the `task`.
    """
    if split is not None and split not in PREFERRED_SPLITS:
        raise MindCraftError(f"Unknown split {split!r}. {suggest(split, PREFERRED_SPLITS)}")
    if len(workdirs) < 2:
        raise MindCraftError("A comparison needs at least two folders.")
    leading = next((workdir for workdir in workdirs if not _is_imported(workdir)), workdirs[0])
    lead = _evaluation(leading, split, data_dir)
    scored = [lead if one is leading else _evaluation(one, lead.split, data_dir, lead) for one in workdirs]
    if ensemble:
        scored = [replace(one, predictions=[ensemble_of(one.predictions)]) for one in scored]
    names = folder_names(workdirs)
    rows = [
        {"task": task, "names": {"first": names[a], "second": names[b]}}
        | compare_task(task, scored[a], scored[b], f"{workdirs[a]} and {workdirs[b]}")
        | _origins(task, {"first": (workdirs[a], scored[a]), "second": (workdirs[b], scored[b])})
        for task, a, b in pairs_by_task([one.scores for one in scored], workdirs)
    ]
    return with_verdicts(rows)


def pairs_by_task(tasks: Sequence[Collection[str]], workdirs: Sequence[object]) -> list[tuple[str, int, int]]:
    """Returns each task with the indices of every two folders that have it. `tasks` are each folder's."""
    pairs = [
        (task, a, b)
        for task in dict.fromkeys(task for some in tasks for task in some)
        for a, b in combinations([at for at, some in enumerate(tasks) if task in some], 2)
    ]
    for at, alone in enumerate(workdirs):
        if not any(at in pair for _, *pair in pairs):
            others = workdirs[1 - at] if len(workdirs) == 2 else "the others"
            raise MindCraftError(f"{alone} and {others} have no task in common.")
    return pairs


def folder_names(workdirs: Sequence[epath.PathLike]) -> list[str]:
    """Returns each folder's name, with as many of its parents as it takes to tell them all apart."""
    paths = [RunFolder(workdir).path.parts for workdir in workdirs]
    depth = next(n for n in count(1) if len({parts[-n:] for parts in paths}) == len(set(paths)))
    return [str(PurePath(*parts[-depth:])) for parts in paths]


def _origins(task: str, sides: Mapping[str, tuple[epath.PathLike, Evaluation]]) -> dict[str, Any]:
    warnings = [
        f"{folder}: {text}"
        for folder, side in sides.values()
        for text in side.scores[task].get("warnings", ())
    ]
    return {
        "models": {key: side.source and side.source.name for key, (_, side) in sides.items()},
        "data_dirs": {key: side.data_dir for key, (_, side) in sides.items()},
        "code": {key: side.code.version or None for key, (_, side) in sides.items()},
        "warnings": [*warnings, *code_differences({str(folder): side for folder, side in sides.values()})],
    }


def with_verdicts(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Gives each of `compare_task`'s results its `adjusted_p` among them all, and the `better` side."""
    for tests in (rows, [row["log_loss"] for row in rows if row["log_loss"]]):
        for test, p_value in zip(tests, adjusted([test["p_value"] for test in tests]), strict=True):
            test["adjusted_p"] = p_value
    return [row | {"better": _better(row)} for row in rows]


def compare_task(task: str, ours: Evaluation, theirs: Evaluation, both: str) -> dict[str, Any]:
    """Compares two evaluations on one task. `both` names the two in an error."""
    sides = [[select(seed, task) for seed in side.predictions] for side in (ours, theirs)]
    asked = [Counter((one.game, one.view, one.step, one.answer) for one in side[0]) for side in sides]
    if asked[0] != asked[1]:
        raise MindCraftError(
            f"{both} were not scored on the same {task} questions ({asked[0].total()} and "
            f"{asked[1].total()} of them). A paired comparison needs one dataset, split and protocol. "
            "--data-dir scores single runs on the dataset that it names."
        )
    tallies = [tallies_by_game(task, side) for side in sides]
    difference = paired_difference(tallies[0], tallies[1], find_task(task).seed_scores)
    comparison = {
        "split": ours.split,
        "first": mean_score(task, sides[0]),
        "second": mean_score(task, sides[1]),
        **difference,
        "log_loss": _log_loss(task, ours, theirs),
        "games": ours.scores[task]["games"],
        "simulated": ours.scores[task]["simulated"],
    }
    flags = ("outside_minecraft", "hindsight")
    return comparison | {flag: True for flag in flags if flag in ours.scores[task] | theirs.scores[task]}


def _log_loss(name: str, ours: Evaluation, theirs: Evaluation) -> dict[str, Any] | None:
    """Compares log loss, which shows smaller changes. It returns None unless both give probabilities."""
    task = find_task(name)
    if not isinstance(task, ChoiceTask) or any(
        side.scores[name].get("log_loss") is None for side in (ours, theirs)
    ):
        return None

    def sums(predictions: Sequence[Prediction]) -> np.ndarray:
        """Returns each game's total loss and its number of questions."""
        asked = select(predictions, name)
        losses = penalties(chances(task, asked), right_choices(task, asked))["log_loss"]
        games = np.unique([one.game for one in asked], return_inverse=True)[1]
        return np.stack([np.bincount(games, losses), np.bincount(games)], 1)

    def mean(totals: np.ndarray) -> np.ndarray:
        return totals[:, 0] / totals[:, 1]

    first, second = (np.stack(list(map(sums, side.predictions)), 1) for side in (ours, theirs))
    means = {key: float(mean(side.sum(0)).mean()) for key, side in (("first", first), ("second", second))}
    return means | paired_difference(first, second, mean)


def _better(difference: dict[str, Any]) -> str | None:
    """Names the better side, if the test and the interval agree.

    With few games, the interval alone is too narrow.
    """
    p_value, interval = difference["adjusted_p"], difference["interval"]
    if (
        interval is None
        or p_value is None
        or p_value >= round(1 - CONFIDENCE, 9)
        or interval[0] <= 0 <= interval[1]
    ):
        return None
    return "first" if difference["difference"] > 0 else "second"


def _is_imported(workdir: epath.PathLike) -> bool:
    folder = RunFolder(workdir)
    return folder.holds_a_run() and folder.record.dataset is None


def _evaluation(
    workdir: epath.PathLike,
    split: str | None,
    data_dir: epath.PathLike | None,
    other: Evaluation | None = None,
) -> Evaluation:
    """Returns a folder's scores. Imported weights have no dataset, so they are scored on the other side's."""
    borrowed = other.data_dir if other and _is_imported(workdir) and find_dataset(other.data_dir) else None
    if evaluation := current_evaluation(RunFolder(workdir), split, data_dir or borrowed):
        return evaluation
    raise no_scores(workdir, split, sweeps=False)
