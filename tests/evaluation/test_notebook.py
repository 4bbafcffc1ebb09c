"""`load_model`, `batches` and exported weights."""

import json
import runpy
import shutil

import jax
import numpy as np
import pytest
from flax import nnx
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from mindcraft_jax import Dataset, MindCraftError, batches, export_weights, load_model, predict
from tests.paths import ROOT
from tests.small import best_weights, small_config

STORED = ROOT / "tests" / "data" / "format-1"


@pytest.fixture(scope="module")
def exported(small_run, tmp_path_factory):
    file = tmp_path_factory.mktemp("exported") / "small.safetensors"
    export_weights(small_run, file)
    return file


@nnx.jit
def probabilities(model, batch):
    return jax.tree.map(jax.nn.softmax, model(batch))


def test_a_loaded_model_on_its_batches_gives_the_runs_predictions(small_run, small_data, exported):
    games = Dataset(small_data).games("test")
    wanted = [one.to_json() for one in predict(small_run, games) if one.task == "status"]
    for source in (small_run, exported):
        model, got, answers = load_model(source), [], []
        for batch, targets in batches(source, small_data, split="test", batch_size=3):
            assert batch.question.shape[0] == 3
            got += probabilities(model, batch)["status"][batch.question_mask].tolist()
            answers += targets["status"][targets["status"] >= 0].tolist()
        np.testing.assert_allclose(got, [list(one["probabilities"].values()) for one in wanted], atol=1e-5)
        assert answers == [list(one["probabilities"]).index(one["answer"]) for one in wanted]


def test_shuffled_batches_hold_each_view_once(small_data):
    def views(**options):
        examples = list(batches(small_config(task="status"), small_data, **options))
        assert all(list(targets) == ["status"] for _, targets in examples)
        return [np.asarray(batch.question).tobytes() for batch, _ in examples]

    assert len(set(views())) == 16
    assert views(shuffle_seed=0) == views(shuffle_seed=0) != views()
    assert sorted(views(shuffle_seed=0)) == sorted(views())


@pytest.mark.parametrize(
    ("options", "message"), [({"split": "val"}, "'validation'"), ({"batch_size": 0}, "at least 1")]
)
def test_a_mistake_is_raised_at_the_call(small_data, options, message):
    with pytest.raises(MindCraftError, match=message):
        batches(small_config(), small_data, **options)


def test_an_export_imports_as_the_same_run(mindcraft, small_run, small_data, tmp_path):
    file, received = tmp_path / "new" / "small.safetensors", tmp_path / "received"
    for _ in range(2):
        assert mindcraft("export-weights", small_run, file).code == 0
    assert "has task=" in mindcraft("import-weights", file, "--workdir", received, "--task", "status").err
    assert mindcraft("import-weights", file, "--workdir", received).code == 0
    jax.tree.map(np.testing.assert_array_equal, best_weights(received), best_weights(small_run))
    runs = received, shutil.copytree(small_run, tmp_path / "copy")
    scores = [json.loads(mindcraft("evaluate", run, "--data-dir", small_data, "--json").out) for run in runs]
    assert scores[0] == scores[1]


def test_no_other_file_is_overwritten(mindcraft, small_run, tmp_path):
    save_file({"theirs": np.ones(2)}, tmp_path / "theirs.safetensors")
    (tmp_path / "notes.safetensors").write_text("notes")
    (tmp_path / "empty.safetensors").touch()
    (tmp_path / "games.jsonl").write_text("{}")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        assert mindcraft("export-weights", small_run, path).code == 2
        assert path.read_bytes() == before


def test_a_file_that_cannot_be_loaded_says_why(exported, tmp_path):
    arrays = load_file(exported)
    with safe_open(exported, "numpy") as opened:
        header = json.loads(opened.metadata()["mindcraft_jax"])
    file = tmp_path / "changed.safetensors"

    def refused(message):
        with pytest.raises(MindCraftError, match=message):
            load_model(file)

    refused("does not exist")
    file.write_bytes(exported.read_bytes()[:-9])
    refused("is damaged")
    for change, message in [
        ({"format_version": 99}, "Upgrade"),
        ({"config": {"colour": 1}}, "later release"),
        ({"config": header["config"] | {"width": 64}}, "does not fit .* should be"),
    ]:
        save_file(arrays, file, {"mindcraft_jax": json.dumps(header | change)})
        refused(message)


def test_another_runs_model_is_not_exported(small_run, tmp_path):
    other = shutil.copytree(STORED / "run", tmp_path / "other")
    with pytest.raises(MindCraftError, match="not the run's"):
        export_weights(small_run, tmp_path / "mixed.safetensors", model=load_model(other))


@pytest.mark.slow
def test_the_examples_own_loop_learns(small_run, small_data, tmp_path):
    example, file = runpy.run_path(ROOT / "examples" / "own_loop.py"), tmp_path / "tuned.safetensors"
    example["main"](small_run, small_data, file)
    (everything,) = batches(small_run, small_data, batch_size=100)
    loss_of = nnx.jit(example["loss_of"])
    before, after = (loss_of(load_model(source), *everything, None) for source in (small_run, file))
    assert after < 0.9 * before
