"""Computes a run's scores with its model, and stores them as a record."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import jax
from etils import epath

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData, answered_views
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.ensembles import check_poolable
from mindcraft_jax.evaluation.summary import default_split, open_data, score_split, store
from mindcraft_jax.evaluation.trained import TrainedModel, start_computing
from mindcraft_jax.runs.ancestry import lineage
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.leaks import leak_warnings
from mindcraft_jax.runs.lookup import scores_folder, stored_evaluation
from mindcraft_jax.runs.scores import SCORED_SPLITS, Evaluation, Source
from mindcraft_jax.training.continuing import write_accepted
from mindcraft_jax.training.dependencies import with_changes_accepted


def held_out_splits(config: Config, data: PreparedData) -> list[str]:
    """Returns the splits on which a finished run is scored."""
    return [split for split in SCORED_SPLITS if answered_views(config, data.dataset.games(split))]


def score_unless_stored(
    run: RunFolder,
    split: str | None,
    data: PreparedData,
    *,
    checkpoint: str = "best",
    device: jax.Device | None = None,
    stores: bool = True,
) -> Evaluation:
    start_computing()
    split = split or default_split(run.record.config, data)
    if stored := verified_scores(run, split, data, checkpoint):
        return stored
    destination = scores_folder(run, split, data.dataset.fingerprint, checkpoint)
    evaluation = _score(run, split, data, checkpoint, device)
    if stores:
        store(evaluation, destination)
    return evaluation


def verified_scores(
    run: RunFolder, split: str, data: PreparedData, checkpoint: str = "best"
) -> Evaluation | None:
    """Returns stored scores, if they are whole and known to be those of the run's present weights."""
    with suppress(MindCraftError):
        if (stored := stored_evaluation(run, split, data.dataset, checkpoint)) and stored.source:
            return stored
    return None


def rescore_if_code_differs(
    run: RunFolder, stored: Evaluation, data: PreparedData, checkpoint: str
) -> Evaluation:
    """Returns a run's scores as this process's code computes them. Its own record stays as it is."""
    if not stored.code.differs_from(Code.running(run.record.config)):
        return stored
    if run.stamp(checkpoint) is None:
        raise MindCraftError(
            f"The scores of {run.path} were computed by code {stored.code}, and its checkpoints are gone, so "
            "they cannot be pooled with those of other code. Move that folder away, and train the run again."
        )
    return _score(run, stored.split, data, checkpoint, None)


def accept_for_scoring(
    runs: Sequence[RunFolder], split: str | None, data_dir: epath.PathLike | None, *, same_settings: bool
) -> None:
    """Pins runs to today's code, unless one of them could then not be scored."""
    start_computing()
    if not runs[0].holds_a_run():
        raise MindCraftError(
            f"{runs[0].path} holds no run or seeds to score again. For a cross-validation or a whole sweep, "
            "repeat its command with --accept-changes."
        )
    data, accepted = open_data(runs[0], data_dir), []
    for run in runs:
        _check_has_answers(run.record.config, split or default_split(run.record.config, data), data)
        accepted.append((run, with_changes_accepted(run, run.record, data, training=False)))
    check_poolable(accepted, same_settings=same_settings)
    write_accepted(accepted)


def _score(
    run: RunFolder, split: str, data: PreparedData, checkpoint: str, device: jax.Device | None
) -> Evaluation:
    model, dataset = TrainedModel(run.path, device, checkpoint, data), data.dataset
    config = model.config
    _check_has_answers(config, split, data)
    feed = data.feed(config, dataset.games(split))
    source = Source.of_runs(config, {".": model.scored}, Code.running(config))

    itself, *ancestors = lineage(run, dataset)
    if checkpoint == "last" and model.record.dataset and not _stopped_early(run):
        itself = replace(itself, chosen_by={})
    warnings = leak_warnings([([itself, *ancestors], feed.games)], split) + model.warnings(feed)
    if (own := model.record.dataset) and own.fingerprint != dataset.fingerprint:
        warnings.append(
            f"These scores are on another dataset than the run's own. It was trained on {own.path} "
            f"({own.fingerprint[:12]}), and is scored here on {data.path} ({dataset.fingerprint[:12]})."
        )
    return score_split(config, data, split, [model.predict(feed)], source, warnings)


def _check_has_answers(config: Config, split: str, data: PreparedData) -> None:
    if not answered_views(config, data.dataset.games(split)):
        raise MindCraftError(
            f"The {split} split of {data.path} has no answers for {', '.join(config.task)} "
            f"under the {config.protocol} protocol."
        )


def _stopped_early(folder: RunFolder) -> bool:
    result = folder.finished()
    return result is not None and result["epochs"] < folder.record.config.epochs
