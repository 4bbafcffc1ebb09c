import json

import pytest

from mindcraft_jax import train
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.metrics_log import read_metrics
from tests.paths import ROOT
from tests.small import SMALL_OVERRIDES, small_config
from tests.training.runs import assert_identical, saved_steps, train_words


def test_a_callback_gets_each_epoch_and_its_failure_loses_none(small_data, small_run, tmp_path):
    def failing_once(line):
        lines.append(line)
        if line["epoch"] == 1:
            raise ConnectionError("the tracker is down")

    lines = []
    with pytest.raises(ConnectionError):
        train(small_config(), small_data, tmp_path, on_epoch=failing_once)
    assert saved_steps(tmp_path) == [16]
    train(small_config(), small_data, tmp_path, on_epoch=failing_once)
    logged = read_metrics(RunFolder(tmp_path))
    assert lines == [line | {"workdir": str(tmp_path), "finished": line["epoch"] == 2} for line in logged]
    assert_identical(tmp_path, small_run)


@pytest.mark.parametrize("name", ["json:nothing", "no_such_module:log", "json", "a b"])
def test_a_mistaken_callback_is_refused_before_training(mindcraft, small_data, tmp_path, name):
    result = mindcraft(*train_words(small_data, tmp_path), "--on-epoch", name)
    assert (result.code, "module:function" in result.err, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.slow
def test_the_mlflow_example_follows_a_sweep_that_is_extended(mindcraft, small_data, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")  # mlflow-skinny has no database
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    monkeypatch.syspath_prepend(ROOT / "examples")
    client = pytest.importorskip("mlflow").MlflowClient()
    words = ["sweep", "transformer", "--data-dir", small_data, "--workdir", tmp_path / "it's mine"]
    words += ["--on-epoch", "track_with_mlflow:log_epoch", *SMALL_OVERRIDES, "seeds=2", "together=1"]
    for epochs in (1, 2):
        result = mindcraft(*words, f"epochs={epochs}", "--json")
        assert json.loads(result.out)["failures"] == {}
    assert "default/seed1, epoch 2" in result.err

    runs = client.search_runs([client.get_experiment_by_name("mindcraft").experiment_id])
    assert sorted((run.data.params["seed"], run.info.status) for run in runs) == [
        (seed, "FINISHED") for seed in "01"
    ]
    for run in runs:
        wanted = [(line["epoch"], line["loss"]) for line in read_metrics(RunFolder(run.info.run_name))]
        assert [(one.step, one.value) for one in client.get_metric_history(run.info.run_id, "loss")] == wanted
