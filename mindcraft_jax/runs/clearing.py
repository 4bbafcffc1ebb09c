"""Removes runs and their scores, for `--overwrite`. The user's own files stay."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.runs.checkpoint_files import checkpoint_numbers
from mindcraft_jax.runs.folder import CHECKPOINTS, RECORD_FILE, SCORES_FILE, RunFolder
from mindcraft_jax.runs.metrics_log import event_files
from mindcraft_jax.runs.scores import PREDICTIONS_FILE, refuse_foreign_scores


def clear_runs(homes: Sequence[RunFolder]) -> None:
    """Removes each folder's run, or its seeds and folds, and all their scores. A refusal removes nothing."""
    runs = [run for home in homes for run in _runs_in(home)]
    places = [place for folder in (*homes, *runs) for place in storage.children(folder.evaluations)]
    with ExitStack() as locks:
        for run in runs:
            locks.enter_context(run.exclusive())
        for place in places:
            refuse_foreign_scores(place)
        for place in places:
            remove_scores(place)
        for run in runs:
            _remove_run(run)


def remove_scores(place: epath.Path) -> None:
    for name in (SCORES_FILE, PREDICTIONS_FILE):
        storage.remove(place / name)
    _remove_if_empty(place)


def _runs_in(home: RunFolder) -> list[RunFolder]:
    if home.holds_a_run():
        return [home]
    return [*home.runs_in("seed").values(), *home.runs_in("seed", r"(fold|inner\d+(-half)?)").values()]


def _remove_run(run: RunFolder) -> None:
    """Removes `run.json` last, so that what a kill leaves behind is still known to be ours."""
    for file in (run.result, run.metrics, *event_files(run)):
        storage.remove(file)
    for folder in (run.checkpoints / name for name in CHECKPOINTS.values()):
        for number in checkpoint_numbers(folder):
            (folder / str(number)).rmtree()
        _remove_if_empty(folder)
    _remove_if_empty(run.checkpoints)
    storage.remove(run.path / RECORD_FILE)
    run.forget_record()


def _remove_if_empty(folder: epath.Path) -> None:
    if not storage.is_remote(folder):  # a bucket has no empty folders
        with suppress(OSError):
            Path(folder).rmdir()
