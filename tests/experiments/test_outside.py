"""`export`, `score` and `compare`."""

import json
from dataclasses import replace

import pytest
from scipy import stats

from mindcraft_jax import (
    Dataset,
    MindCraftError,
    build,
    compare,
    crossval,
    evaluate,
    export_questions,
    read_games,
    score_predictions,
    train,
)
from mindcraft_jax.experiments.cross_validation import assign_folds
from mindcraft_jax.game.formats.writing import write_transcript
from tests.small import small_config


def write_lines(path, entries):
    path.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    return path


def test_an_export_holds_no_answer_and_nothing_from_later(small_data, tmp_path):
    def other_answers(report):
        return replace(
            report,
            status=replace(report.status, answer="MAYBE"),
            task=replace(report.task, answer="OBSIDIAN"),
        )

    cut = [game.until(26) for game in read_games(small_data.parent / "games.jsonl")]
    write_transcript(
        [replace(game, reports=tuple(map(other_answers, game.reports))) for game in cut],
        tmp_path / "cut.jsonl",
    )
    build(tmp_path / "cut.jsonl", tmp_path / "data")
    early = [question for question in export_questions(small_data) if question["step"] < 26]
    assert list(export_questions(tmp_path / "data")) == early
    assert len(early) == 2 * 2 * 2 * 3
    assert any(question["chat"] and question["plan"] for question in early)


def test_outside_predictions_are_scored_and_compared_like_a_runs(mindcraft, small_data, small_run, tmp_path):
    questions = [json.loads(line) for line in mindcraft("export", "--data-dir", small_data).out.splitlines()]
    guesses = [
        {"id": one["id"], "predicted": "yes" if one["about"] == "self" else "No"}
        for one in questions
        if one["task"] == "status"
    ]
    words = [
        write_lines(tmp_path / "guesses.jsonl", guesses),
        "--data-dir",
        small_data,
        "--workdir",
        tmp_path / "mine",
    ]
    scores, runs = json.loads(mindcraft("score", *words, "--json").out), evaluate(small_run)
    assert (list(scores), scores["status"]["weighted_f1"]) == (["status"], 1)
    assert scores["status"]["baselines"] == runs["status"]["baselines"]
    compared = json.loads(mindcraft("compare", tmp_path / "mine", small_run, "--json").out)
    assert compared["status"]["difference"] == pytest.approx(1 - runs["status"]["weighted_f1"])


def test_a_runs_stored_predictions_score_the_same(mindcraft, small_data, small_run):
    wanted = json.loads(mindcraft("evaluate", small_run, "--json").out)
    stored = small_run / "evaluation" / "test" / "predictions.jsonl"
    assert json.loads(mindcraft("score", stored, "--data-dir", small_data, "--json").out) == wanted


@pytest.mark.parametrize("number", [float, str])
def test_an_array_with_respelled_numbers_scores_the_same(mindcraft, small_data, small_run, tmp_path, number):
    wanted = json.loads(mindcraft("evaluate", small_run, "--json").out)
    stored = map(
        json.loads, (small_run / "evaluation" / "test" / "predictions.jsonl").read_text().splitlines()
    )
    entries = [one | {"view": number(one["view"]), "step": number(one["step"])} for one in stored]
    (file := tmp_path / "table.json").write_text(json.dumps(entries, indent=2))
    assert json.loads(mindcraft("score", file, "--data-dir", small_data, "--json").out) == wanted


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([], "has no predictions"),
        ([{"predicted": "YES"}], "11 questions have no prediction"),
        ([{"predicted": "YES"}] * 2, "line 2: game10/1/1/status has been answered before"),
        ([{"predicted": "YESS"}], "Did you mean 'YES'"),
        ([{"probabilities": {"YES": -1}}], "not a number from 0 up"),
        ([{"id": "elsewhere", "predicted": "NO"}], "not a question of this split"),
    ],
)
def test_a_bad_file_is_refused(mindcraft, small_data, tmp_path, entries, message):
    file = write_lines(tmp_path / "guesses.jsonl", [{"id": "game10/1/1/status"} | entry for entry in entries])
    result = mindcraft("score", file, "--data-dir", small_data)
    assert result.code == 2
    assert message in result.err


def score_guesses(data, workdir, right):
    """On every game. The guess is right in the games numbered under `right`."""
    guesses = [
        {
            "id": one["id"],
            "predicted": ("NO", "YES")[(one["about"] == "self") == (int(one["game"][4:]) < right)],
        }
        for one in export_questions(data, split="crossval")
        if one["task"] == "status"
    ]
    file = write_lines(workdir.with_suffix(".jsonl"), guesses)
    score_predictions(file, data, split="crossval", workdir=workdir)
    return workdir


@pytest.mark.parametrize(
    ("right", "better", "verdict", "comment"),
    [(0, "first", "all is better", False), (8, None, "no clear", True), (11, None, "no clear", False)],
)
def test_a_comparison_names_its_sides_and_gives_one_verdict(
    mindcraft, small_data, tmp_path, right, better, verdict, comment
):
    """Winning 4 of 12 games and losing none gives an interval without 0, and a p-value of 1/8."""
    sides = [score_guesses(small_data, tmp_path / name, one) for name, one in (("all", 12), ("some", right))]
    printed = mindcraft("compare", *sides, "--split", "crossval").out
    for name, line in zip(("all", "some"), printed.splitlines(), strict=False):
        assert line.startswith(f"{name}: {name}.jsonl")
        assert str(small_data) in line
    assert (verdict in printed, "disagree" in printed) == (True, comment)
    assert compare(*reversed(sides))["status"]["better"] == (better and "second")


def test_many_models_are_named_by_their_folders_and_a_marginal_win_does_not_survive_the_adjustment(
    mindcraft, small_data, tmp_path
):
    (tmp_path / "old").mkdir()
    rights = {"all": 12, "some": 6, "old/some": 9}
    sides = [score_guesses(small_data, tmp_path / name, right) for name, right in rights.items()]
    rows = json.loads(mindcraft("compare", *sides, "--json").out)
    assert len(rows) == 3 and rows[-1]["names"] == {"first": f"{tmp_path.name}/some", "second": "old/some"}
    assert [row["adjusted_p"] for row in rows] == pytest.approx(
        stats.false_discovery_control([row["p_value"] for row in rows])
    )
    assert rows[0]["p_value"] < 0.05 and rows[0]["interval"][0] > 0 and not any(row["better"] for row in rows)


def test_exported_questions_have_the_splits_and_the_folds_that_crossval_uses(small_data):
    games = Dataset(small_data).games()
    wanted = {game.name: (game.split, fold) for fold, some in assign_folds(games).items() for game in some}
    exported = export_questions(small_data, split="crossval")
    assert {one["game"]: (one["split"], one["fold"]) for one in exported} == wanted


def test_outside_scores_and_trained_ones_never_replace_each_other(small_data, tmp_path):
    folder = score_guesses(small_data, tmp_path / "outside", 12)
    with pytest.raises(MindCraftError, match=r"holds the scores of outside\.jsonl"):
        crossval(small_config(), small_data, folder)
    with pytest.raises(MindCraftError, match="belongs to no run here"):
        train(small_config(), small_data, folder)
