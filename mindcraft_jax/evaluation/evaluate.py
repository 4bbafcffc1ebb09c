"""Gives a folder's stored scores, and computes those that a run lacks. Reading them needs no JAX."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.ensembles import as_different_models, check_distinct, check_poolable
from mindcraft_jax.evaluation.summary import NO_TEST_ANSWERS, open_data, pool_seeds, scores_alike_today, store
from mindcraft_jax.runs.folder import CHECKPOINTS, RunFolder
from mindcraft_jax.runs.lookup import (
    find_dataset,
    scored_dataset,
    scores_folder,
    stored_evaluation,
    with_changes_noted,
)
from mindcraft_jax.runs.scores import CROSSVAL, Evaluation, stored_facts
from mindcraft_jax.tasks.scores import Scores, headline, mean_score
from mindcraft_jax.training.launchers import process_number

_log = logging.getLogger(__name__)


def evaluate(
    workdir: epath.PathLike | Sequence[epath.PathLike],
    *,
    split: str | None = None,
    data_dir: epath.PathLike | None = None,
    checkpoint: str = "best",
    accept_changes: bool = False,
) -> Scores:
    """Gives a run's stored scores. If it has none for this split, they are computed and stored.

    Args:
        workdir: A run's folder. Several runs, or a folder of seeds, give their mean and their ensemble.
        split: The split to score. The default is `test`, or `validation` if `test` has no answers.
        data_dir: The dataset. The default is the one that the run was trained on.
        checkpoint: `best` or `last`.
        accept_changes: Pins the run to today's code and scores it again, if an edit has changed what it pins.

    Returns:
        For each task, its score with intervals, baselines and warnings.
    """
    if checkpoint not in CHECKPOINTS:
        raise MindCraftError(f"checkpoint is {' or '.join(CHECKPOINTS)}, not {checkpoint!r}.")
    named = [workdir] if isinstance(workdir, str | os.PathLike) else workdir
    home, *others = runs = [RunFolder(path) for path in named]
    seeds = {} if others or home.holds_a_run() else _finished_seeds(home)
    runs = list(seeds.values()) or runs
    if accept_changes:
        from mindcraft_jax.evaluation.scoring import accept_for_scoring

        accept_for_scoring(runs, split, data_dir, same_settings=bool(seeds))
    if not (others or home.holds_a_run()) and (
        pooled := _pooled_record(home, seeds, split, data_dir, checkpoint)
    ):
        return with_changes_noted(pooled).scores

    unlike = check_poolable([(run, run.record) for run in runs], same_settings=bool(seeds))
    first = run_evaluation(runs[0], split, data_dir, checkpoint)
    if not (others or seeds):
        return with_changes_noted(first).scores
    data = open_data(runs[0], data_dir)
    each = [first, *(run_evaluation(run, first.split, data.path, checkpoint) for run in runs[1:])]
    each = with_one_code_version(runs, each, data, checkpoint)
    check_distinct(runs, each)
    pooled = pool_seeds(runs[0].record.config, data, dict(zip(seeds or map(str, named), each, strict=True)))
    if unlike:
        pooled = as_different_models(pooled, unlike)
    if seeds and is_first_process():
        store(pooled, scores_folder(home, pooled.split, pooled.fingerprint, checkpoint))
    return with_changes_noted(pooled).scores


def run_evaluation(
    run: RunFolder, split: str | None, data_dir: epath.PathLike | None, checkpoint: str = "best"
) -> Evaluation:
    """Returns a run's stored scores if they are those of its present weights, and else scores it."""
    stored = _current_record(run, split, data_dir, checkpoint)
    # The first release did not say which weights it had scored.
    if stored and (stored.source or not scored_dataset(stored, data_dir)):
        return stored
    data = open_data(run, data_dir)
    from mindcraft_jax.evaluation.scoring import score_unless_stored

    return score_unless_stored(run, split, data, checkpoint=checkpoint, stores=is_first_process())


def is_first_process() -> bool:
    """Says whether this process stores and prints. Others that a launcher started with it only score."""
    return process_number(os.environ)[0] == 0


def _current_record(
    folder: RunFolder, split: str | None, data_dir: epath.PathLike | None, checkpoint: str
) -> Evaluation | None:
    """Returns stored scores that still hold. The default split is `test`, unless no game is in it."""
    with suppress(MindCraftError):
        stored = stored_evaluation(folder, split or "test", data_dir, checkpoint)
        if stored or split:
            return stored
        if stored := stored_evaluation(folder, "validation", data_dir, checkpoint):
            dataset = scored_dataset(stored, data_dir)
            if dataset is None or not dataset.games("test"):
                _log.warning(NO_TEST_ANSWERS if dataset else "Only the validation split has stored scores.")
                return stored
    return None


def with_one_code_version(
    runs: Sequence[RunFolder], each: Sequence[Evaluation], data: PreparedData, checkpoint: str = "best"
) -> list[Evaluation]:
    """Returns evaluations that may be pooled. Today's code computes them again if it would mix versions."""
    mixed = any(one.code.differs_from(other.code) for one in each for other in each)
    if not mixed and scores_alike_today(runs[0].record.config, data, each[0]):
        return list(each)
    from mindcraft_jax.evaluation.scoring import rescore_if_code_differs

    return [rescore_if_code_differs(run, one, data, checkpoint) for run, one in zip(runs, each, strict=True)]


def current_evaluation(
    folder: RunFolder, split: str | None, data_dir: epath.PathLike | None = None
) -> Evaluation | None:
    """Returns the scores that `compare` and `report` show for any folder, or None if it has none."""
    if not folder.holds_a_run() or split == CROSSVAL:
        evaluation = stored_evaluation(folder, split, data_dir)
    elif data_dir is not None:
        evaluation = run_evaluation(folder, split, data_dir)
    else:
        can_score = (own := folder.record.dataset) and find_dataset(own.path)
        evaluation = run_evaluation(folder, split, None) if can_score else stored_evaluation(folder, split)
        evaluation = evaluation and evaluation.with_warnings(_other_datasets(folder, evaluation))
    if evaluation is None:
        return None
    _check_metrics(folder, evaluation)
    return with_changes_noted(evaluation)


def _check_metrics(folder: RunFolder, evaluation: Evaluation) -> None:
    """Refuses an edited metric, since intervals and tests compute the score again from the predictions."""
    for task, scores in evaluation.scores.items():
        if abs((mean_score(task, evaluation.predictions) or 0) - headline(task, scores)) > 1e-6:
            raise MindCraftError(
                f"The task {task} now scores the predictions in {folder.path} otherwise than when they were "
                "stored. Undo the change, or repeat the command that scored them. For trained runs, add "
                "--accept-changes to it."
            )


def _pooled_record(
    home: RunFolder,
    seeds: dict[str, RunFolder],
    split: str | None,
    data_dir: epath.PathLike | None,
    checkpoint: str,
) -> Evaluation | None:
    """Returns the stored scores of folds, of a model from elsewhere, or of exactly these seeds."""
    if not seeds:
        return stored_evaluation(home, split, data_dir, checkpoint)
    stored = _current_record(home, split, data_dir, checkpoint)
    return stored if stored and stored.source and stored.source.weights.keys() == seeds.keys() else None


def _finished_seeds(folder: RunFolder) -> dict[str, RunFolder]:
    seeds = folder.runs_in("seed")
    finished = {name: run for name, run in seeds.items() if run.finished()}
    if waiting := [name for name in seeds if name not in finished]:
        _log.warning("Not finished, and so left out: %s.", ", ".join(waiting))
    return finished


def _other_datasets(folder: RunFolder, shown: Evaluation) -> list[str]:
    places = (
        place for place in storage.children(folder.evaluations) if place.name.startswith(f"{shown.split}-")
    )
    others = {
        facts["data_dir"]
        for facts in map(stored_facts, places)
        if facts and facts["fingerprint"] != shown.fingerprint
    }
    return [
        f"These scores are on {shown.data_dir}. The run was also scored on {other}: see --data-dir."
        for other in sorted(others)
    ]
