"""Opens and checks the stored scores of a folder of any kind. Every command reads them through here."""

import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.runs.folder import SCORES_FILE, RunFolder
from mindcraft_jax.runs.scores import (
    CROSSVAL,
    FILE,
    RUNS,
    Evaluation,
    refuse_foreign_scores,
    stored_facts,
)
from mindcraft_jax.tasks.statistics import FEWEST_GAMES
from mindcraft_jax.training.dependencies import check_pins

PREFERRED_SPLITS = (CROSSVAL, *reversed(SPLITS))

_log = logging.getLogger(__name__)


def stored_evaluation(
    folder: RunFolder, split: str | None, data: PreparedData | epath.PathLike | None = None
) -> Evaluation | None:
    """Gives stored scores with all their warnings, or refuses them if a fresh computation could differ.

    Args:
        folder: The folder of a run, a cross-validation, a sweep or one of its settings, or outside scores.
        split: A split, or `crossval`. The default is the first of PREFERRED_SPLITS that is stored.
        data: The scored dataset, or where it has moved to.
    """
    places = (folder.evaluations / name for name in ([split] if split else PREFERRED_SPLITS))
    place = next((place for place in places if storage.exists(place / SCORES_FILE)), None)
    if place is None:
        return None
    evaluation = Evaluation.load(place)
    if data is None:
        data = data_if_any(evaluation.data_dir)
    elif not isinstance(data, PreparedData):
        data = PreparedData(data)
    change = None
    if evaluation.split != place.name:
        change = f"they are those of the {evaluation.split} split"
    elif _own_fingerprint(folder) not in (None, evaluation.fingerprint):
        change = "they come from another dataset than the run's"
    elif evaluation.source:
        change = evaluation.source.what_changed(folder)
    if change:
        raise MindCraftError(
            f"The scores in {place} are out of date: {change}. Run the command that made them again."
        )
    if data and data.dataset.fingerprint != evaluation.fingerprint:
        raise MindCraftError(
            f"The dataset in {data.path} is not the one that the scores in {place} come from. "
            "Name that one with --data-dir, or move this one away."
        )
    runs = _scored_runs(folder, evaluation)
    for run in runs:
        check_pins(run, data)
    unsaid = [text for text in data.dataset.warnings if text not in evaluation.warnings] if data else []
    return _by_todays_rules(evaluation, runs).warned(unsaid)


def data_if_any(data_dir: str) -> PreparedData | None:
    with suppress(MindCraftError):
        return PreparedData(data_dir)
    return None


def _scored_runs(folder: RunFolder, evaluation: Evaluation) -> list[RunFolder]:
    names = (
        evaluation.source.weights
        if evaluation.source
        else [".", *folder.runs_in("seed"), *folder.runs_in("seed", "fold")]
    )
    return list(filter(RunFolder.holds_a_run, (RunFolder(folder.path / name) for name in names)))


def _by_todays_rules(evaluation: Evaluation, runs: list[RunFolder]) -> Evaluation:
    """Earlier releases gave intervals from two games, and the first stored no warnings."""
    warnings = []
    if evaluation.source and evaluation.source.weights and not runs:
        warnings.append("The scored runs are gone, so nothing shows whether their code has changed since.")
    if evaluation.source is None and runs:
        warnings.append("These scores are from a release that did not record which weights it scored.")
        if evaluation.split == "validation" and runs[0].record.chooses_checkpoint:
            warnings.append("The validation games chose the checkpoint, so scores on them are optimistic.")
        if evaluation.split == "train":
            warnings.append("These are the training games, so the scores say nothing about new ones.")

    def without_intervals(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: None if key == "game_interval" else without_intervals(one) for key, one in value.items()}

    scores = {
        name: without_intervals(task) if task["games"] < FEWEST_GAMES else task
        for name, task in evaluation.scores.items()
    }
    return replace(evaluation, scores=scores).warned(warnings)


def holds_other_seeds(folder: RunFolder, split: str, seeds: Iterable[int], data: PreparedData) -> bool:
    """Whether stored scores that still hold would lose a seed if those of `seeds` replaced them."""
    with suppress(MindCraftError):
        if earlier := stored_evaluation(folder, split, data):
            return not {run.record.config.seed for run in _scored_runs(folder, earlier)} <= set(seeds)
    return False


def place_for(folder: RunFolder, split: str, fingerprint: str, checkpoint: str = "best") -> epath.Path:
    """Where scores go, so that those of other weights or data stay. Someone's file there is refused."""
    place = folder.evaluations / (split if checkpoint == "best" else f"{split}-{checkpoint}")
    # Imported weights have no dataset of their own, so the first that they are scored on stands in.
    own = _own_fingerprint(folder) or stored_facts(place).get("fingerprint", fingerprint)
    if own != fingerprint:
        place = place.parent / f"{place.name}-{fingerprint[:8]}"
    refuse_foreign_scores(place)
    return place


def check_replaceable(
    folder: RunFolder, split: str, kind: str, model: str | None = None, tasks: Collection[str] | None = None
) -> None:
    """Refuses to store a split's scores over someone's file, another model's, or those of other tasks."""
    if not (facts := stored_facts(place := folder.evaluations / split)):
        return
    trained = folder.runs_in("seed") or folder.runs_in("seed", "fold")
    source = facts.get("source") or {"kind": RUNS if trained else FILE, "name": "another model"}
    if source["kind"] != kind or model not in (None, source["name"]):
        raise MindCraftError(
            f"{place / SCORES_FILE} holds the scores of {source['name']}, which would be replaced. "
            "Use another --workdir."
        )
    if lost := [task for task in facts["scores"] if tasks is not None and task not in tasks]:
        raise MindCraftError(
            f"{place / SCORES_FILE} also holds scores for {', '.join(lost)}, which would be lost. "
            "Include those tasks, or use another --workdir."
        )


def _own_fingerprint(folder: RunFolder) -> str | None:
    """That of the dataset that the run here, or the first seed, was trained on."""
    run = folder if folder.holds_a_run() else next(iter(folder.runs_in("seed").values()), None)
    return run.record.dataset.fingerprint if run and run.record.dataset else None


def no_scores(workdir: epath.PathLike, split: str | None, *, sweeps: bool) -> MindCraftError:
    return MindCraftError(
        f"{workdir} holds no {f'{split} ' if split else ''}scores. Name the folder of a run, "
        f"{'a sweep, ' if sweeps else ''}one setting of a sweep, a cross-validation, "
        "or the --workdir of `score`."
    )
