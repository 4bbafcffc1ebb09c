"""A score keeps its warnings in every output, and the choice of a setting never flatters one."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from mindcraft_jax import (
    Dataset,
    MindCraftError,
    build,
    compare,
    crossval,
    evaluate,
    export_questions,
    predict,
    report,
    score_predictions,
    train,
    write_transcript,
)
from mindcraft_jax.tasks.statistics import paired_difference
from tests.evaluation.project import Project
from tests.small import build_small, random_game, small_config


@pytest.fixture
def run(small_run, tmp_path):
    return shutil.copytree(small_run, tmp_path / "run")


@pytest.mark.slow
def test_every_table_of_a_report_has_its_warnings(run, tmp_path):
    report(run, tmp_path / "out", split="train", traced_games=0)
    tables = list((tmp_path / "out" / "tables").iterdir())
    assert {path.suffix for path in tables} == {".csv", ".tex"}
    assert all("trained on 8 of the 8" in path.read_text() for path in tables)


@pytest.mark.parametrize("form", ["jsonl", "csv", "stored"])
def test_scoring_a_runs_predictions_keeps_its_training_games_and_hindsight(run, small_data, tmp_path, form):
    lines = [
        replace(one, hindsight=True).to_json() for one in predict(run, Dataset(small_data).games("train"))
    ]
    with (file := tmp_path / "predictions").open("w") as out:
        if form == "csv":
            writer = csv.DictWriter(out, lines[0])
            writer.writeheader()
            writer.writerows(lines)
        else:
            out.write("\n".join(map(json.dumps, lines)))
    wanted = evaluate(run, split="train")["status"]
    if form == "stored":
        file = run / "evaluation" / "train" / "predictions.jsonl"
    scores = score_predictions(file, small_data, split="train")["status"]
    assert scores["weighted_f1"] == wanted["weighted_f1"]
    assert "trained on 8 of the 8" in scores["warnings"][0]
    assert scores.get("hindsight", False) == (form != "stored")


def test_compare_says_which_dataset_it_scores_and_takes_another(run, small_data, tmp_path):
    other, copy = build_small(tmp_path, first_seed=50), shutil.copytree(run, tmp_path / "copy")
    elsewhere = evaluate(copy, data_dir=other)["status"]["weighted_f1"]
    compared = compare(run, copy)["status"]
    assert compared["data_dirs"] == dict.fromkeys(("first", "second"), str(small_data))
    assert any(f"also scored on {other}" in text for text in compared["warnings"])
    assert compare(run, copy, data_dir=other)["status"]["second"] == elsewhere


def test_too_few_games_give_no_interval(run):
    assert evaluate(run)["status"]["game_interval"] is None
    low, high = evaluate(run, split="train")["task"]["game_interval"]
    assert low < high


@pytest.mark.slow
def test_views_without_video_are_counted(tmp_path):
    splits = {0: "train", 1: "test", 2: "test"}
    write_transcript(
        [random_game(at, video=at < 2, split=one) for at, one in splits.items()], tmp_path / "games.jsonl"
    )
    build(tmp_path / "games.jsonl", tmp_path / "data")
    config = small_config(model="grounded", inputs="D+V", text_encoder="mentions", epochs=1)
    train(config, tmp_path / "data", tmp_path / "run")
    assert "2 of the 4 views have none" in evaluate(tmp_path / "run")["status"]["warnings"][0]


@pytest.mark.slow
def test_a_report_shows_the_nested_score_and_only_while_it_holds(small_data, tmp_path, monkeypatch):
    project, root = Project(tmp_path, monkeypatch), tmp_path / "sweep"
    project.sweep(small_data, root, folds=3, task="task", **{"grid.learning_rate": "0.01,0.1,1"})
    rival = root / "learning_rate-0.1"
    report(root, tmp_path / "out", against=rival, traced_games=0)
    (row,) = csv.DictReader((tmp_path / "out" / "tables" / "difference.csv").open())
    best = max(evaluate(setting)["task"]["weighted_f1"] for setting in root.glob("learning_rate*"))
    assert float(row["Its F1"]) == compare(root, rival)["task"]["first"] != best

    crossval(project.config(task="task", epochs=2), small_data, rival, folds=3)
    for command in (lambda: report(root, tmp_path / "out"), lambda: evaluate(root)):
        with pytest.raises(MindCraftError, match="out of date"):
            command()


def test_a_comparisons_work_grows_with_the_sum_of_its_seeds_and_each_seed_counts_equally():
    rng, widths = np.random.default_rng(0), set()
    first, second = rng.random((6, 10, 1)) + 1, rng.random((6, 9, 1))

    def metric(totals):
        widths.add(len(totals))
        return totals[:, 0]

    result = paired_difference(first, second, metric)
    assert 2**6 * 18 in widths and max(widths) < 2**6 * 90  # the test tries 2**6 swaps at once
    assert result["difference"] == pytest.approx(first.sum(0).mean() - second.sum(0).mean())
    assert result["p_value"] == 2 / 2**6


def test_an_exported_question_lists_at_most_an_hours_popups(tmp_path):
    reports = [replace(random_game(0).reports[0], second=75 * at) for at in range(60)]
    write_transcript(
        [replace(random_game(0, split="test"), seconds=4500, reports=tuple(reports))], tmp_path / "a.jsonl"
    )
    build(tmp_path / "a.jsonl", tmp_path / "data")
    *_, last = export_questions(tmp_path / "data")
    assert [popup["step"] for popup in last["popups"]] == list(range(750, 4500, 75))
