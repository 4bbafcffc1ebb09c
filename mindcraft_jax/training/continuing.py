"""Decides whether a command may go on with the run that is already in a folder."""

from dataclasses import replace

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.runs.checkpoint_files import checkpoint_numbers
from mindcraft_jax.runs.folder import STOPPING_RULE, DataRecord, RunFolder, differences
from mindcraft_jax.runs.pins import LOCATIONS
from mindcraft_jax.training.dependencies import check_pins, is_found_again
from mindcraft_jax.training.progress import last_epoch

_ADVICE = "Use another --workdir; add init_from=FOLDER to start it from these weights."


def check_continues(folder: RunFolder, config: Config, games: DataRecord, data: PreparedData) -> None:
    """Refuses a run that is not the one already here, with the same or a later end. Notes what has moved."""
    if not folder.holds_saved_work():
        return
    record = folder.record
    if record.dataset is None:
        raise MindCraftError(f"{folder.path} holds imported weights, not a training run. {_ADVICE}")
    renamed = (key for key in LOCATIONS if getattr(config, key) != getattr(record.config, key))
    moved = {key: getattr(config, key) for key in renamed if is_found_again(record, key, config, data)}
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
    check_pins(folder, data, wanted=config)
    if moved or games.path != record.dataset.path:
        places = {
            "config": replace(folder.record.config, **moved),
            "dataset": replace(record.dataset, path=games.path),
        }
        folder.write_record(replace(folder.record, **places))  # type: ignore[arg-type]


def has_ended(folder: RunFolder, config: Config, games: DataRecord, data: PreparedData) -> bool:
    """Whether exactly this run has ended in the folder. Another run there is an error."""
    folder.forget_record()  # another worker may have been here since
    if not folder.holds_a_run():
        folder.refuse_foreign_files()
        return False
    check_continues(folder, config, games, data)
    return folder.finished() is not None and not ends_otherwise(folder, config)


def ends_otherwise(folder: RunFolder, config: Config) -> bool:
    return any(getattr(config, key) != getattr(folder.record.config, key) for key in STOPPING_RULE)


def has_only_best_weights(folder: RunFolder) -> bool:
    """As when the checkpoints to resume from were deleted to free space."""
    best, latest = (checkpoint_numbers(folder.checkpoints / name) for name in ("best", "latest"))
    return bool(best) and not latest


def _check_stopping_rule(folder: RunFolder, config: Config) -> None:
    held, changed = folder.record.config, ends_otherwise(folder, config)
    if (changed or not folder.finished()) and has_only_best_weights(folder):
        raise MindCraftError(
            f"The run in {folder.path} cannot go on, as checkpoints/latest is gone, and starting again would "
            f"replace its best weights. {_ADVICE} Or delete its checkpoints to start again."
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
