"""Training from the command line, and what it leaves in a run folder."""

import json
import shutil
from unittest import mock

import jax
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mindcraft_jax import TrainingFailed, evaluate, sweep, train
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.feed import NO_VIEW
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.training.programs import Programs
from mindcraft_jax.training.progress import Progress, epoch_batches
from tests.small import SMALL, SMALL_OVERRIDES, assert_trees_close, best_weights, build_small, small_config
from tests.training.runs import train_words


def metrics(workdir):
    return [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]


def test_a_run_folder_records_what_was_run(small_run, small_data):
    record = json.loads((small_run / "run.json").read_text())
    assert (record["format_version"], record["config"]["seed"], record["config"]["width"]) == (2, 0, 32)
    assert record["dataset"]["fingerprint"] == Dataset(small_data).fingerprint
    assert record["versions"]["jax"] == jax.__version__
    assert [(line["epoch"], line["step"]) for line in metrics(small_run)] == [(1, 16), (2, 32)]
    board = EventAccumulator(str(small_run / "tensorboard")).Reload()
    assert [point.value for point in board.Scalars("loss")] == pytest.approx(
        [line["loss"] for line in metrics(small_run)]
    )


def test_it_learns_stops_early_and_keeps_the_best_epoch(small_data, tmp_path):
    result = train(small_config(task="status", epochs=50, min_epochs=0, patience=2), small_data, tmp_path)
    assert result["validation_f1"] == 1
    assert result["epochs"] == result["best_epoch"] + 3
    assert [path.name for path in (tmp_path / "checkpoints" / "best").iterdir()] == [
        str(result["best_epoch"])
    ]
    assert evaluate(tmp_path, split="validation")["status"]["weighted_f1"] == 1


def test_the_best_checkpoint_gives_the_logged_validation_score(small_run):
    best = max(metrics(small_run), key=lambda line: line["validation_f1"])
    for task, scores in evaluate(small_run, split="validation").items():
        assert scores["weighted_f1"] == best[f"validation_f1/{task}"]


@pytest.mark.parametrize(("best_epoch", "stops_after"), [(1, 102), (95, 116)])
def test_the_stop_is_the_authors(best_epoch, stops_after):
    progress, config = Progress(), small_config(epochs=1000, min_epochs=100, patience=20)
    while not progress.finished(config):
        progress.end_epoch(1, {"status": float(progress.epochs + 1 >= best_epoch)}, early_stopping=True)
    assert (progress.epochs, progress.best_epoch) == (stops_after, best_epoch)


def test_an_epoch_has_every_view_once_in_an_order_of_its_own():
    batches = epoch_batches(10, 4, seed=0, epoch=0)
    assert sorted(batches.flat) == [NO_VIEW, NO_VIEW, *range(10)]
    assert not np.array_equal(batches, epoch_batches(10, 4, seed=0, epoch=1))
    assert not np.array_equal(batches, epoch_batches(10, 4, seed=1, epoch=0))


@pytest.mark.slow
def test_seeds_trained_together_match_runs_on_their_own_and_stop_on_their_own(small_data, tmp_path):
    assert not sweep(
        "transformer",
        small_data,
        tmp_path,
        **SMALL | {"epochs": 8},
        min_epochs=0,
        patience=0,
        seeds=5,
        together=2,
    ).failures
    folders = {seed: RunFolder(tmp_path / "default" / f"seed{seed}") for seed in range(5)}
    epochs = {seed: folder.finished()["epochs"] for seed, folder in folders.items()}
    assert len(set(epochs.values())) > 1
    for seed in (min(epochs, key=epochs.get), max(epochs, key=epochs.get)):
        alone = train(
            small_config(epochs=8, min_epochs=0, patience=0, seed=seed), small_data, tmp_path / f"{seed}"
        )
        assert alone == folders[seed].finished()
        assert_trees_close(best_weights(folders[seed].path), best_weights(tmp_path / f"{seed}"), 1e-4)


@pytest.mark.slow
def test_fine_tuning_starts_from_the_other_runs_weights(small_run, small_data, tmp_path):
    settings = {"init_from": small_run, "learning_rate": 0, "epochs": 1, "task": "status,own_task"}
    train(small_config(**settings), small_data, tmp_path)
    before, after = best_weights(small_run).params, best_weights(tmp_path).params
    assert "heads/own_task/output/bias" in after
    for name in ("core/layers/0/query/kernel", "heads/status/output/kernel"):
        np.testing.assert_array_equal(after[name], before[name])


@pytest.mark.slow
def test_agreement_trains_on_one_view_a_game_with_third_person_video(tmp_path):
    data = build_small(tmp_path, video=True, seconds=18)
    result = train(small_config(task="agree_task", inputs="V", epochs=1), data, tmp_path / "run")
    assert result["steps"] == 8
    assert evaluate(tmp_path / "run")["agree_task"]["answers"] == ["DISAGREE", "AGREE"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("inputs=V", "no training game has any"),
        ("epoch=3", "Did you mean 'epochs'?"),
        ("core=ltsm", "Did you mean 'lstm'?"),
        ("core=no_such_module:Core", "Cannot load core=no_such_module:Core"),
        ("model=os:system", "not a subclass of mindcraft_jax.Model"),
        ("width=30", "multiple of 8"),
        ("init_from=nowhere", "is not a run folder"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_run(mindcraft, small_data, tmp_path, override, message):
    result = mindcraft(
        "train", "transformer", "--data-dir", small_data, "--workdir", tmp_path, *SMALL_OVERRIDES, override
    )
    assert result.code == 2
    assert message in result.err
    assert not (tmp_path / "run.json").exists()


@pytest.mark.slow
def test_a_run_that_saved_nothing_gives_way_to_another_config(small_data, tmp_path):
    with pytest.raises(TrainingFailed, match="Nothing was saved"):
        train(small_config(learning_rate=1e30), small_data, tmp_path)
    assert train(small_config(), small_data, tmp_path)["epochs"] == 2
    assert RunFolder(tmp_path).record.config == small_config()


def test_views_without_video_are_a_warning(tmp_path, caplog):
    from mindcraft_jax import build
    from tests.paths import SAMPLES

    build(SAMPLES, tmp_path)
    data = PreparedData(tmp_path)
    data.feed(small_config(inputs="V"), data.dataset.games(), training=True)
    assert "5 of 10 training views have no first-person video" in caplog.text


def test_a_run_from_a_later_release_is_refused(mindcraft, small_run, tmp_path):
    shutil.copytree(small_run, tmp_path / "run")
    record = tmp_path / "run" / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    result = mindcraft("evaluate", tmp_path / "run")
    assert (result.code, "Upgrade" in result.err) == (2, True)


def test_compiling_is_announced_and_a_profile_is_written(mindcraft, small_data, tmp_path):
    with mock.patch("mindcraft_jax.training.job.programs_for", Programs):  # so that nothing is compiled yet
        result = mindcraft(*train_words(small_data, tmp_path), "--profile")
    assert result.err.count("Compiling training for 1 size") == 1
    (trace,) = (tmp_path / "tensorboard").rglob("*.xplane.pb")
    planes = jax.profiler.ProfileData.from_file(str(trace)).planes
    assert (
        sum(event.name == "update" for plane in planes for line in plane.lines for event in line.events) == 16
    )
