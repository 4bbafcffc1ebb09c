"""Decides whether a command may go on with the run that is already in a folder."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.runs.checkpoint_files import checkpoint_numbers
from mindcraft_jax.runs.folder import STOPPING_RULE, DataRecord, RunFolder, RunRecord, differences
from mindcraft_jax.runs.lookup import back_up_scores_of
from mindcraft_jax.runs.pins import LOCATIONS
from mindcraft_jax.training.dependencies import check_pins, matches_at_new_path, with_changes_accepted
from mindcraft_jax.training.progress import last_epoch

_ADVICE = (
    "Use another --workdir, and add init_from=FOLDER to start it from these weights. "
    "`train`, `sweep` and `crossval` also take --overwrite, to train afresh in this one."
)

_log = logging.getLogger(__name__)


def check_continues(folder: RunFolder, config: Config, games: DataRecord, data: PreparedData) -> None:
    """Refuses a run that is not the one already in the folder. Records the new place of what has moved."""
    if (
        folder.holds_saved_work()
        and (record := continued_record(folder, config, games, data)) != folder.record
    ):
        folder.write_record(record)


def continued_record(
    folder: RunFolder, config: Config, games: DataRecord, data: PreparedData, *, accept: bool = False
) -> RunRecord:
    """Returns the record with which the folder's run can go on under `config`, or refuses. Writes nothing."""
    record = folder.record
    if record.dataset is None:
        raise MindCraftError(f"{folder.path} holds imported weights, not a training run. {_ADVICE}")
    renamed = (key for key in LOCATIONS if getattr(config, key) != getattr(record.config, key))
    moved = {key: getattr(config, key) for key in renamed if matches_at_new_path(record, key, config, data)}
    if changes := differences(record.config, config, but=[*moved, *STOPPING_RULE]):
        raise MindCraftError(f"{folder.path} holds a run with another config: {changes}. {_ADVICE}")
    _check_stopping_rule(folder, config)
    held, wanted = (
        (one.fingerprint, one.training_games, one.validation_games) for one in (record.dataset, games)
    )
    if held != wanted:
        raise MindCraftError(
            f"{folder.path} holds a run on another dataset: its games, splits or folds are not those "
            f"now in {games.path}. {_ADVICE}"
        )
    record = replace(
        record, config=replace(record.config, **moved), dataset=replace(record.dataset, path=games.path)
    )
    if accept:
        return with_changes_accepted(folder, record, data, training=True)
    check_pins(folder, data, wanted=config)
    return record


def write_accepted(runs: Sequence[tuple[RunFolder, RunRecord]]) -> None:
    """Writes the records of runs that have accepted changes, and keeps a copy of their earlier scores."""
    changed = [(folder, record) for folder, record in runs if record.accepted != folder.record.accepted]
    with ExitStack() as locks:
        for folder, _ in changed:
            locks.enter_context(folder.exclusive())
        back_up_scores_of([folder for folder, _ in changed])
        for folder, record in changed:
            folder.write_record(record)
            _log.info("%s goes on with today's code, %s.", folder.path, record.code)


def has_ended(folder: RunFolder, config: Config, games: DataRecord, data: PreparedData) -> bool:
    """Says whether exactly this run has ended in the folder. Another run there is an error."""
    folder.forget_record()  # another worker may have been here since
    if not folder.holds_a_run():
        folder.refuse_foreign_files()
        return False
    check_continues(folder, config, games, data)
    return folder.finished() is not None and not stopping_rule_changed(folder, config)


def stopping_rule_changed(folder: RunFolder, config: Config) -> bool:
    return any(getattr(config, key) != getattr(folder.record.config, key) for key in STOPPING_RULE)


def has_only_best_weights(folder: RunFolder) -> bool:
    """Says whether the checkpoints to resume from are gone, as when they were deleted to free space."""
    best, latest = (checkpoint_numbers(folder.checkpoints / name) for name in ("best", "latest"))
    return bool(best) and not latest


def _check_stopping_rule(folder: RunFolder, config: Config) -> None:
    held, changed = folder.record.config, stopping_rule_changed(folder, config)
    if (changed or not folder.finished()) and has_only_best_weights(folder):
        raise MindCraftError(
            f"The run in {folder.path} cannot go on, as checkpoints/latest is gone, and starting again would "
            f"replace its best weights. {_ADVICE}"
        )
    if config.epochs != held.epochs and config.schedule != "constant" and not config.decay_updates:
        raise MindCraftError(
            f"The run in {folder.path} cannot be extended or cut short: its {config.schedule} schedule ends "
            f"with its {held.epochs} epochs, so another number would have changed every update. {_ADVICE}"
        )
    if changed and (progress := folder.checkpoint_facts("last")):
        history, step = progress["history"], progress["step"]
        end = last_epoch(history, config)
        # Part of an epoch can be taken back, while the checkpoint from before it is kept.
        at_its_end = end == len(history) and history[-1]["step"] in checkpoint_numbers(
            folder.checkpoints / "latest"
        )
        if end is not None and not at_its_end:
            reached = len(history) + (step > history[-1]["step"])
            changes = differences(held, config, but=LOCATIONS)
            raise MindCraftError(
                f"{folder.path} holds a run with another config: {changes}. That would end it after epoch "
                f"{end}, and it has reached epoch {reached}. {_ADVICE}"
            )
