"""What a release stored must keep opening. Never regenerate its test data; add a folder beside it."""

import json
import shutil

import numpy as np
import pytest

from mindcraft_jax import (
    Config,
    Dataset,
    crossval,
    evaluate,
    import_weights,
    load_config,
    predict,
    sweep,
    train,
)
from mindcraft_jax.encoders.vision import FrameCache
from mindcraft_jax.models.network import Network
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.migration import layout_in_format_1
from mindcraft_jax.runs.scores import Evaluation
from mindcraft_jax.storage import absolute
from tests.paths import ROOT
from tests.small import assert_trees_close, best_weights

STORED = ROOT / "tests" / "data" / "format-1"
# Commit 7396b6e's work on that dataset, stopped by SIGTERM. `finished/` is what it wrote when it went on.
UNFINISHED = ROOT / "tests" / "data" / "format-1-unfinished"
# Commit 3267fa8's work. `runs/` were stopped by SIGTERM, and `finished/` is what it wrote when they went on.
SECOND = ROOT / "tests" / "data" / "3267fa8"
# The same for commit 238ea0e, on the dataset of the first release. Its runs have pins.
THIRD = ROOT / "tests" / "data" / "238ea0e"
TINY = {"task": "status", "width": 2, "epochs": 3, "batch_size": 4}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def test_the_dataset_opens_whole(stored):
    games = Dataset(stored / "data").games()
    assert [(game.split, len(game.reports), len(game.utterances)) for game in games] == [
        (split, 6, 8) for split in ("train", "train", "validation", "test")
    ]
    assert games[0].videos["player1"].load()[:, 0, 0, 0].tolist() == list(range(20))


def test_the_run_gives_the_stored_predictions_and_resumes(stored):
    folder = absolute(stored / "run" / "evaluation" / "test")
    (before,) = Evaluation.load(folder).predictions
    evaluate(stored / "run", data_dir=stored / "data")
    for old, new in zip(before, Evaluation.load(folder).predictions[0], strict=True):
        assert new.probabilities == pytest.approx(old.probabilities, abs=1e-5)

    shutil.rmtree(stored / "run" / "checkpoints" / "latest" / "2")
    shutil.rmtree(stored / "run" / "checkpoints" / "best")
    config = Config(**json.loads((stored / "run" / "run.json").read_text())["config"])
    assert train(config, stored / "data", stored / "run")["epochs"] == 2
    assert_trees_close(best_weights(stored / "run"), best_weights(STORED / "run"), 1e-3)


@pytest.mark.parametrize(("preset", "inputs"), [("paper_lstm", "D+V"), ("transformer", "D")])
def test_the_standard_models_weights_are_those_of_the_first_release_renamed(preset, inputs):
    config = load_config(preset, inputs=inputs)
    shapes = Network(config, 1024).shapes
    former = (
        layout_in_format_1(config, name, leaf.shape) for name, leaf in (shapes.params | shapes.stats).items()
    )
    wanted = json.loads((STORED / "weights.json").read_text())[preset]
    assert {name: str(shape) for name, shape in former} == wanted


def read(path):
    text = path.read_text()
    return json.loads(text) if path.suffix == ".json" else [json.loads(line) for line in text.splitlines()]


def assert_holds(got, wanted, where):
    """Later releases may store more keys."""
    if isinstance(wanted, dict):
        if "game_interval" in wanted and wanted.get("games", 5) < 5:  # too few for the interval once given
            wanted = wanted | {"game_interval": None}
        for key in wanted.keys() - {"seconds", "data_dir", "format_version"}:
            assert_holds(got[key], wanted[key], f"{where}/{key}")
    elif isinstance(wanted, list):
        for at, pair in enumerate(zip(got, wanted, strict=True)):
            assert_holds(*pair, f"{where}/{at}")
    else:
        assert got == pytest.approx(wanted, abs=1e-4), where


def resume_run(data, workdir):
    """Stopped halfway through its second epoch."""
    config = load_config("paper_transformer", inputs="D", text_encoder="mentions", width=8, epochs=3)
    train(config, data, workdir)
    evaluate(workdir, data_dir=data)


def resume_sweep(data, workdir):
    """One setting is done, one has an epoch to go, and one has not begun."""
    sweep("grounded", data, workdir, **TINY, **{"grid.learning_rate": "0.02,0.05,0.1"})


def resume_crossval(data, workdir):
    """One fold is done, one has an epoch to go, and one has not begun."""
    crossval(load_config("grounded", **TINY), data, workdir, folds=3)


@pytest.mark.parametrize(
    "resume",
    [resume_run, *(pytest.param(many, marks=pytest.mark.slow) for many in (resume_sweep, resume_crossval))],
)
def test_unfinished_work_resumes_to_the_same_results(resume, tmp_path):
    name = resume.__name__.removeprefix("resume_")
    before, finished = UNFINISHED / name, UNFINISHED / "finished" / name
    workdir = shutil.copytree(before, tmp_path / name)
    resume(shutil.copytree(STORED / "data", tmp_path / "data"), workdir)

    results, begun = list(finished.rglob("*.json*")), list(before.rglob("metrics.jsonl"))
    assert results and begun
    for path in results:
        assert_holds(read(workdir / path.relative_to(finished)), read(path), path.relative_to(finished))
    for path in begun:  # an epoch that was trained again would have taken another time
        seconds = [line["seconds"] for line in read(workdir / path.relative_to(before))]
        assert seconds[: len(read(path))] == [line["seconds"] for line in read(path)]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["standard", "grounded", "reader", "graph", "acquisition"])
def test_a_half_trained_run_of_each_model_resumes_to_the_same_results(model, tmp_path, caplog):
    caplog.set_level("INFO", "mindcraft_jax")
    workdir, finished = (
        shutil.copytree(SECOND / "runs" / model, tmp_path / "run"),
        SECOND / "finished" / model,
    )
    data = shutil.copytree(SECOND / "data", tmp_path / "data")
    train(Config(**read(workdir / "run.json")["config"]), data, workdir)
    assert "Resuming" in caplog.text
    evaluate(workdir, data_dir=data)
    for name in ("metrics.jsonl", "result.json", "evaluation/test/predictions.jsonl"):
        assert_holds(read(workdir / name), read(finished / name), name)


def test_an_export_with_a_cnn_gives_the_stored_predictions(tmp_path):
    import_weights(SECOND / "export.safetensors", tmp_path)
    predictions = [one.to_json() for one in predict(tmp_path, Dataset(STORED / "data").games()[:1])]
    assert_holds(predictions, read(SECOND / "export.predictions.jsonl"), "export")


@pytest.mark.parametrize(
    "core", ["lstm", *(pytest.param(one, marks=pytest.mark.slow) for one in ("gru", "transformer"))]
)
def test_a_pinned_run_of_each_core_resumes_under_the_new_names_to_the_same_results(core, stored, caplog):
    caplog.set_level("INFO", "mindcraft_jax")
    workdir = shutil.copytree(THIRD / "runs" / core, stored / core)
    config = RunFolder(workdir).record.config
    assert config.frozen == (("core/layers/1/inputs",) if core == "lstm" else ())
    train(config, stored / "data", workdir)
    assert "Resuming" in caplog.text
    evaluate(workdir)
    for name in ("metrics.jsonl", "result.json", "evaluation/test/predictions.jsonl"):
        assert_holds(read(workdir / name), read(THIRD / "finished" / core / name), name)


def test_a_pinned_export_of_a_deep_transformer_gives_the_stored_predictions(tmp_path):
    import_weights(THIRD / "export.safetensors", tmp_path)
    predictions = [one.to_json() for one in predict(tmp_path, Dataset(STORED / "data").games()[:1])]
    assert_holds(predictions, read(THIRD / "export.predictions.jsonl"), "export")


def test_a_pinned_sweep_keeps_its_scores_and_takes_another_seed(stored):
    root = shutil.copytree(THIRD / "sweep", stored / "sweep")
    before = read(root / "default" / "evaluation" / "test" / "scores.json")["scores"]
    scores = evaluate(root / "default")
    assert "earlier release" in scores["status"]["warnings"].pop()
    assert_holds(scores, before, "scores")
    (setting,) = sweep("grounded", stored / "data", root, **TINY | {"epochs": 2, "seeds": 3}).settings
    assert setting.seeds == [0, 1, 2]
    assert setting.scores["test"]["status"]["by_seed"][:2] == before["status"]["by_seed"]


def test_a_frame_cache_is_read_without_its_encoder(monkeypatch):
    monkeypatch.delattr(FrameCache, "load_model")
    cache = FrameCache(str(SECOND / "frames" / "encoder"), SECOND / "frames")
    vectors = cache.vectors(Dataset(STORED / "data").games()[0].videos["player1"], 22)
    np.testing.assert_array_equal(vectors, read(SECOND / "frames" / "vectors.json"))
