"""Scores a run, or several seeds and their ensemble, on a split of a dataset."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import jax
from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import FIELDS, Config
from mindcraft_jax.data.prepared import PreparedData, answered_views
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.lookup import place_for, stored_evaluation
from mindcraft_jax.evaluation.summary import score_split
from mindcraft_jax.evaluation.trained import TrainedModel
from mindcraft_jax.runs.ancestry import lineage
from mindcraft_jax.runs.folder import RunFolder, differences
from mindcraft_jax.runs.leaks import leak_warnings
from mindcraft_jax.runs.pins import LOCATIONS
from mindcraft_jax.runs.scores import Evaluation, ScoredWeights, Source
from mindcraft_jax.tasks.scores import Scores
from mindcraft_jax.training import hosts

_log = logging.getLogger(__name__)


def evaluate(
    workdir: epath.PathLike | Sequence[epath.PathLike],
    *,
    split: str | None = None,
    data_dir: epath.PathLike | None = None,
    checkpoint: str = "best",
) -> Scores:
    """Scores a checkpoint, and stores the scores and predictions in its run's folder.

    Args:
        workdir: A run's folder. Several runs, or a folder of seeds, give their mean and their ensemble.
        split: The split to score. The default is `test`, or `validation` if `test` has no answers.
        data_dir: The dataset. The default is the one that the run was trained on.
        checkpoint: `best` or `last`.

    Returns:
        For each task, its score with intervals, baselines and warnings.
    """
    store = hosts.use_local_devices_only()[0] == 0  # of processes that start together, each scores the run
    named = [workdir] if isinstance(workdir, str | os.PathLike) else workdir
    home, *others = runs = [RunFolder(path) for path in named]
    seeds = {} if others or home.holds_a_run() else _finished_seeds(home)
    only_stored = not (others or seeds or home.holds_a_run())  # as of folds, or of a model from elsewhere
    if only_stored and checkpoint == "best" and (stored := stored_evaluation(home, split, data_dir)):
        return stored.scores
    runs = list(seeds.values()) or runs
    _check_alike(runs, same_settings=bool(seeds))

    config, data = runs[0].record.config, open_data(runs[0], data_dir)
    split = split or default_split(config, data)
    each = [evaluate_run(run, split, data, checkpoint=checkpoint, store=store) for run in runs]
    if not (others or seeds):
        return each[0].scores
    _check_distinct(runs, each)
    pooled = pool_seeds(config, data, dict(zip(seeds or map(str, named), each, strict=True)))
    if seeds and store:
        _store(pooled, place_for(home, split, data.dataset.fingerprint, checkpoint))
    return pooled.scores


def _finished_seeds(folder: RunFolder) -> dict[str, RunFolder]:
    seeds = folder.runs_in("seed")
    finished = {name: run for name, run in seeds.items() if run.finished()}
    if waiting := [name for name in seeds if name not in finished]:
        _log.warning("Not finished, and so left out: %s.", ", ".join(waiting))
    return finished


def _check_alike(runs: Sequence[RunFolder], *, same_settings: bool) -> None:
    first, *others = runs
    if len({run.path for run in runs}) < len(runs):
        raise MindCraftError("A run is named twice, and would count twice.")
    for run in others:
        ours, theirs = first.record.config, run.record.config
        # An ensemble needs only the same questions.
        free = {"seed"} if same_settings else FIELDS.keys() - {"task", "protocol"}
        pins = [(key, first.record.pins.get(key), run.record.pins.get(key)) for key in LOCATIONS]
        same = {key: one.matches(other) for key, one, other in pins if one and other}
        changes = differences(ours, theirs, but=free | {key for key in same if same[key]})
        if same_settings and not changes and not same.get("init_from", True):
            changes = "they began from different weights"
        if same_settings and not changes and not same.get("beliefs", True):
            changes = "their belief run had other weights"
        if changes:
            raise MindCraftError(f"{first.path} and {run.path} cannot be scored together: {changes}.")


def _check_distinct(runs: Sequence[RunFolder], each: Sequence[Evaluation]) -> None:
    """Copies would count as seeds that agree, and so give an interval of no width."""
    seen: dict[str, RunFolder] = {}
    for run, evaluation in zip(runs, each, strict=True):
        outputs = repr([run.record.config.seed, *(one.probabilities for one in evaluation.predictions[0])])
        if (original := seen.setdefault(outputs, run)) is not run:
            raise MindCraftError(
                f"{run.path} is a copy of {original.path}, with the same seed and predictions, "
                "and would count twice."
            )


def open_data(folder: RunFolder, data_dir: epath.PathLike | None) -> PreparedData:
    trained_on = folder.record.dataset
    if data_dir is not None:
        return PreparedData(data_dir)
    if trained_on is None:
        raise MindCraftError(f"{folder.path} holds imported weights, so name a dataset with --data-dir.")
    if not storage.exists(epath.Path(trained_on.path)):
        raise MindCraftError(f"The run's dataset is no longer in {trained_on.path}. Name it with --data-dir.")
    data = PreparedData(trained_on.path)
    if data.dataset.fingerprint != trained_on.fingerprint:
        raise MindCraftError(
            f"The dataset in {data.path} has changed since the run in {folder.path} was trained on it. With "
            f"--data-dir, name a copy of the old one, or {data.path} to score the run on the new games."
        )
    return data


def evaluate_run(
    folder: RunFolder,
    split: str | None,
    data: PreparedData,
    *,
    checkpoint: str = "best",
    device: jax.Device | None = None,
    store: bool = True,
) -> Evaluation:
    model, dataset = TrainedModel(folder.path, device, checkpoint, data), data.dataset
    config = model.config
    split = split or default_split(config, data)
    if not answered_views(config, dataset.games(split)):
        raise MindCraftError(
            f"The {split} split of {data.path} has no answers for {', '.join(config.task)} "
            f"under the {config.protocol} protocol."
        )
    destination = place_for(folder, split, dataset.fingerprint, checkpoint)
    feed = data.feed(config, dataset.games(split))
    source = Source.of_runs(config, {".": ScoredWeights(checkpoint, model.stamp, model.finished)})

    itself, *ancestors = lineage(folder, dataset)
    if checkpoint == "last" and model.record.dataset and not _stopped_early(folder):
        itself = replace(itself, chosen_by={})
    warnings = leak_warnings([([itself, *ancestors], feed.games)], split) + model.warnings(feed)
    if (own := model.record.dataset) and own.fingerprint != dataset.fingerprint:
        warnings.append(
            f"These scores are on another dataset than the run's own. It was trained on {own.path} "
            f"({own.fingerprint[:12]}), and is scored here on {data.path} ({dataset.fingerprint[:12]})."
        )
    evaluation = score_split(config, data, split, [model.predict(feed)], source, warnings)
    if store:
        _store(evaluation, destination)
    return evaluation


def pool_seeds(config: Config, data: PreparedData, runs: Mapping[str, Evaluation]) -> Evaluation:
    """One evaluation from those of single runs, which are given by their folders."""
    each = list(runs.values())
    weights = {name: one.source.weights["."] for name, one in runs.items() if one.source}
    warnings = [text for one in each for text in one.general_warnings]
    seeds = [one.predictions[0] for one in each]
    return score_split(config, data, each[0].split, seeds, Source.of_runs(config, weights), warnings)


def _stopped_early(folder: RunFolder) -> bool:
    result = folder.finished()
    return result is not None and result["epochs"] < folder.record.config.epochs


def _store(evaluation: Evaluation, destination: epath.Path) -> None:
    try:
        evaluation.save(destination)
        _log.info("Scores and predictions on the %s split are in %s", evaluation.split, destination)
    except OSError as error:
        _log.warning("The predictions were not stored: %s", error)


def default_split(config: Config, data: PreparedData) -> str:
    if answered_views(config, data.dataset.games("test")):
        return "test"
    _log.warning("The dataset has no test answers, so this is the validation split.")
    return "validation"
