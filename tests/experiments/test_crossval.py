import json
from dataclasses import replace

import pytest

from mindcraft_jax import MindCraftError, build, crossval, evaluate, write_transcript
from mindcraft_jax.experiments.cross_validation import assign_folds
from tests.small import SMALL_OVERRIDES, random_game, small_config

KNOWN_ROW = {"status": 0.359, "knowledge": 0.594, "task": 0.085}


@pytest.mark.slow
def test_each_game_is_scored_once_by_a_model_that_never_saw_it(mindcraft, small_data, tmp_path):
    words = ["--data-dir", small_data, "--workdir", tmp_path, "--json", *SMALL_OVERRIDES, "folds=3"]
    printed = mindcraft("crossval", "transformer", *words).out
    assert json.loads(printed)["status"]["count"] == 12 * 6
    games = {f"game{number}" for number in range(12)}
    scored = []
    for fold in range(3):
        used = json.loads((tmp_path / "seed0" / f"fold{fold}" / "run.json").read_text())["dataset"]
        assert used["validation_games"]
        assert not set(used["training_games"]) & set(used["validation_games"])
        scored += games - {*used["training_games"], *used["validation_games"]}
    assert sorted(scored) == sorted(games)
    again = mindcraft("crossval", "transformer", *words)
    assert (again.out, "epoch" in again.err) == (printed, False)


def test_the_games_own_folds_are_used_and_must_be_whole():
    games = [random_game(number, fold=number % 2 * 7) for number in range(5)]
    assert assign_folds(games) == {0: games[::2], 7: games[1::2]}
    with pytest.raises(MindCraftError, match="such as game9"):
        assign_folds([*games, random_game(9)])
    with pytest.raises(MindCraftError, match="fix 2 folds"):
        assign_folds(games, 5)


def test_weights_trained_on_these_games_are_refused(small_run, small_data, tmp_path):
    with pytest.raises(MindCraftError, match="has seen 10 of these games"):
        crossval(small_config(init_from=small_run), small_data, tmp_path)


@pytest.mark.slow
def test_the_most_frequent_answer_scores_as_expected_on_the_real_games(real_games, tmp_path):
    build(real_games / "games.jsonl", tmp_path / "data")
    config = small_config(model="examples.my_parts:QuestionOnly", inputs="none", epochs=1)
    scores = crossval(config, tmp_path / "data", tmp_path / "run")
    assert {task: round(one["baselines"]["most_frequent"], 3) for task, one in scores.items()} == KNOWN_ROW
    assert scores["task"]["count"] == 241


@pytest.fixture(scope="module")
def folded(tmp_path_factory):
    """Two folds with a copy of game0 in the other one, and a game without reports. Two seeds."""
    home = tmp_path_factory.mktemp("folded")
    games = [random_game(at, fold=at % 2, split="train") for at in range(3)]
    games += [replace(games[0], name="again", fold=1), replace(random_game(9, split="train"), reports=())]
    write_transcript(games, home / "games.jsonl")
    build(home / "games.jsonl", home / "data")
    words = ["crossval", "transformer", "--data-dir", home / "data", "--workdir", home / "run"]
    return home / "run", [*words, *SMALL_OVERRIDES, "epochs=1", "early_stopping=false"]


@pytest.mark.slow
def test_it_keeps_copies_together_and_tells_of_games_left_out_and_the_ensemble(mindcraft, folded):
    run, words = folded
    result = mindcraft(*words, "seeds=2")
    assert all(part in result.err for part in ("1 of 5 games", "no reports: game9"))
    assert "trained on" not in result.out
    assert json.loads((run / "seed0/fold0/run.json").read_text())["dataset"]["training_games"] == ["game1"]
    assert "ensemble of 2" in result.out
    assert evaluate(run) == json.loads(mindcraft(*words, "seeds=2", "--json").out)


@pytest.mark.slow
def test_a_second_cross_validation_never_replaces_the_first(mindcraft, folded):
    run, words = folded
    mindcraft(*words, "seeds=2")
    first = evaluate(run)
    result = mindcraft(*words, "seed=5", "dropout=0.5")
    assert (result.code, "dropout was 0.2 and is now 0.5" in result.err) == (2, True)
    assert "crossval-seeds1-1" in mindcraft(*words, "seed=1").err
    assert evaluate(run) == first


def test_a_folder_with_a_run_is_refused(small_run, small_data):
    with pytest.raises(MindCraftError, match="as a single run does"):
        crossval(small_config(), small_data, small_run)
