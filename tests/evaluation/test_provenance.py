"""A stored score says where it came from and that it is whole, and is checked before it is used."""

import json
import shutil

import pytest

from mindcraft_jax import MindCraftError, compare, evaluate, export_weights, import_weights, load_model, train
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.lookup import stored_evaluation
from mindcraft_jax.runs.metrics_log import read_metrics
from mindcraft_jax.runs.scores import Evaluation
from mindcraft_jax.storage import absolute
from tests.paths import ROOT
from tests.small import build_small, small_config
from tests.training.runs import metrics, train_until


@pytest.fixture(scope="module")
def scored_once(small_run, tmp_path_factory):
    evaluate(run := shutil.copytree(small_run, tmp_path_factory.mktemp("scored") / "run"))
    return run


@pytest.fixture
def scored(scored_once, tmp_path):
    return shutil.copytree(scored_once, tmp_path / "run")


def test_a_score_names_its_weights_settings_and_data(scored):
    evaluation, run = stored_evaluation(RunFolder(scored), "test"), RunFolder(scored)
    assert evaluation.fingerprint == run.record.dataset.fingerprint
    assert (evaluation.source.name, evaluation.source.settings["width"]) == ("transformer, D", 32)
    assert evaluation.source.weights["."].stamp.startswith(f"{run.finished()['best_epoch']}:")
    shutil.rmtree(scored / "checkpoints")  # as when only results are shared
    assert stored_evaluation(RunFolder(scored), "test") == evaluation


@pytest.mark.parametrize("of_the_release", [False, True])
def test_predictions_cut_at_a_lines_end_are_refused(scored, tmp_path, of_the_release):
    source = ROOT / "tests/data/format-1/run" if of_the_release else scored
    place = absolute(shutil.copytree(source / "evaluation" / "test", tmp_path / "test"))
    whole, lines = Evaluation.load(place), (place / "predictions.jsonl").read_bytes().splitlines()
    (place / "predictions.jsonl").write_bytes(b"\r\n".join([*lines, b"", b""]))
    assert Evaluation.load(place) == whole
    for kept in (0, 1, len(lines) - 1):
        (place / "predictions.jsonl").write_bytes(b"".join(line + b"\n" for line in lines[:kept]))
        with pytest.raises(MindCraftError, match=r"predictions\.jsonl is cut short"):
            Evaluation.load(place)


def other_weights(run):
    facts = next((run / "checkpoints" / "best").iterdir()) / "facts" / "metadata"
    facts.write_text(json.dumps({"crc32": 1}))


def other_record(old, new):
    return lambda run: (run / "run.json").write_text((run / "run.json").read_text().replace(old, new))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (other_weights, "has other weights now"),
        (other_record('"dropout": 0.2', '"dropout": 0.5'), "dropout was 0.2 and is now 0.5"),
        (other_record('"fingerprint": "', '"fingerprint": "0'), "another dataset"),
    ],
)
def test_scores_of_other_weights_settings_or_data_are_refused(scored, change, cause):
    change(scored)
    with pytest.raises(MindCraftError, match=f"out of date: .*{cause}"):
        stored_evaluation(RunFolder(scored), "test")


def test_an_unfinished_runs_score_says_so_and_expires(small_data, tmp_path):
    train_until(26, small_config(), small_data, tmp_path)
    assert "had not finished training" in evaluate(tmp_path)["status"]["warnings"][0]
    evaluate(tmp_path, split="train")
    train(small_config(), small_data, tmp_path)
    assert "had not finished" not in " ".join(stored_evaluation(RunFolder(tmp_path), "test").warnings)
    with pytest.raises(MindCraftError, match="out of date"):
        stored_evaluation(RunFolder(tmp_path), "train")


def test_imported_weights_keep_their_scores_on_each_dataset(scored, small_data, tmp_path):
    export_weights(scored, tmp_path / "model.safetensors", model=load_model(scored))
    import_weights(tmp_path / "model.safetensors", run := tmp_path / "imported")
    datasets = [build_small(tmp_path, first_seed=50), small_data]
    scores = [evaluate(run, data_dir=data) for data in datasets]
    stored = [Evaluation.load(absolute(place)) for place in sorted((run / "evaluation").iterdir())]
    assert [one.scores for one in stored] == json.loads(json.dumps(scores))
    compared = compare(run, scored)["status"]
    assert compared["difference"] == 0
    assert compared["warnings"][0] == f"{run}: {stored[1].general_warnings[0]}"
    assert "training games of the model are unknown" in compared["warnings"][0]


def test_a_cut_log_of_metrics_gives_its_whole_lines_and_is_mended(scored, small_run, small_data, caplog):
    path = scored / "metrics.jsonl"
    path.write_bytes(path.read_bytes()[:-20])
    assert [line["epoch"] for line in read_metrics(RunFolder(scored))] == [1]
    assert "cut short or damaged at line 2" in caplog.text
    train(small_config(epochs=3), small_data, scored)
    assert metrics(scored)[:2] == metrics(small_run)
