"""`evaluate`, `predict` and `import-weights`."""

import json
import shutil
from unittest import mock

import numpy as np
import pytest
from safetensors.numpy import save_file
from sklearn.metrics import f1_score

from mindcraft_jax import train
from mindcraft_jax.training import train as trainer
from tests import reference
from tests.evaluation.importing import assert_import_gives_the_sample_logits
from tests.small import build_small, small_config


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_scores_are_those_of_the_stored_predictions(mindcraft, small_run):
    scores = json.loads(mindcraft("evaluate", small_run, "--json").out)
    stored = json_lines((small_run / "evaluation" / "test" / "predictions.jsonl").read_text())
    assert list(scores) == ["status", "knowledge", "task"]
    for task, score in scores.items():
        right, predicted = zip(
            *((one["answer"], one["predicted"]) for one in stored if one["task"] == task), strict=True
        )
        assert score["count"] == len(right) == np.sum(score["confusion"]) == 12
        assert score["weighted_f1"] == pytest.approx(f1_score(right, predicted, average="weighted"))
    assert "Most frequent" in mindcraft("evaluate", small_run).out


def test_predict_gives_what_evaluate_stored(mindcraft, small_run, small_data):
    mindcraft("evaluate", small_run)
    stored = json_lines((small_run / "evaluation" / "test" / "predictions.jsonl").read_text())
    printed = json_lines(mindcraft("predict", small_run, small_data.parent / "games.jsonl", "--json").out)
    assert len(printed) == 12 * 2 * 3 * 3
    assert all({key: one[key] for key in one.keys() - {"repeat"}} in printed for one in stored)


def test_a_moved_run_scores_other_games_and_says_that_they_are_simulated(mindcraft, small_run, tmp_path):
    shutil.copytree(small_run, tmp_path / "moved")
    own = mindcraft("evaluate", tmp_path / "moved", "--json").out
    result = mindcraft(
        "evaluate", tmp_path / "moved", "--data-dir", build_small(tmp_path, 100, simulated=True)
    )
    assert "simulated games" in result.out
    assert json.loads((tmp_path / "moved/evaluation/test/scores.json").read_text())["scores"] == json.loads(
        own
    )


@pytest.mark.parametrize(
    ("core", "inputs", "name", "save"),
    [
        ("lstm", "D", "weights.npz", lambda state, path: np.savez(path, **state)),
        ("gru", "D", "weights.safetensors", save_file),
    ],
)
def test_imported_weights_predict_the_sample_logits(mindcraft, tmp_path, core, inputs, name, save):
    assert_import_gives_the_sample_logits(mindcraft, tmp_path, core, inputs, name, save)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("q21.4.bias"), "no weight 'q21.4.bias'"),
        (lambda state: state.update({"conv.1.0.bias": np.zeros(5)}), "has the shape (5,), not (32,)"),
        (lambda state: state["conv.3.bias"].fill(np.nan), "not finite"),
    ],
)
def test_a_bad_state_dict_is_named(mindcraft, tmp_path, change, message):
    change(state := reference.state_dict("transformer"))
    np.savez(tmp_path / "w.npz", **state)
    result = mindcraft(
        "import-weights",
        tmp_path / "w.npz",
        "--workdir",
        tmp_path / "run",
        "--task",
        "status",
        "--inputs",
        "V",
    )
    assert result.code == 2
    assert "w.npz" in result.err and message in result.err
    assert not (tmp_path / "run").exists()


def test_the_last_checkpoint_is_scored_beside_the_best(mindcraft, small_data, tmp_path):
    """Any epoch after the first is made to look worse."""
    with mock.patch.object(trainer, "mean_score", side_effect=[1.0] * 3 + [0.0] * 3):
        train(small_config(), small_data, tmp_path / "run")
    train(small_config(early_stopping=False), small_data, tmp_path / "keeps-last")
    wanted = mindcraft("evaluate", tmp_path / "keeps-last", "--json").out
    assert mindcraft("evaluate", tmp_path / "run", "--checkpoint", "last", "--json").out == wanted
    mindcraft("evaluate", tmp_path / "run")
    best, last, kept = (
        (tmp_path / place / "predictions.jsonl").read_text()
        for place in ("run/evaluation/test", "run/evaluation/test-last", "keeps-last/evaluation/test")
    )
    assert best != last == kept


def test_a_wide_matrix_gives_way_to_the_commonest_mistakes(mindcraft, small_run):
    scores = json.loads(mindcraft("evaluate", small_run, "--json").out)
    wide = scores["task"] | {"confusion": (np.arange(22 * 22).reshape(22, 22) % 400).tolist()}
    with mock.patch("mindcraft_jax.evaluation.evaluate.evaluate", return_value=scores | {"task": wide}):
        printed = mindcraft("evaluate", small_run).out
    assert "status: right \\ predicted" in printed
    lines = printed.partition("task: the commonest mistakes")[2].splitlines()
    assert (len(lines), lines[2].split()) == (7, [wide["answers"][18], wide["answers"][3], "399"])
