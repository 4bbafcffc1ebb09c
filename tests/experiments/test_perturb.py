"""`evaluate --perturb`, and `train_games`."""

import json
import shutil
from collections import Counter

import pytest

from mindcraft_jax import Dataset, MindCraftError, crossval, evaluate, make_view, perturb, predict
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.game.perturbations import PERTURBATIONS
from mindcraft_jax.tasks.scores import mean_score
from tests.small import random_game, small_config

GAMES = [random_game(number, seconds=40 + number) for number in range(3)]


def heard(game):
    """The lines that each question has seen."""
    view = make_view(game, 1)
    return [
        Counter((line.player, line.text) for line in view.utterances if line.second <= question.step)
        for question in view.questions
    ]


def test_shuffled_chat_has_another_order_and_shows_no_question_a_later_line():
    for game, shuffled in zip(GAMES, PERTURBATIONS["shuffled-chat"](GAMES), strict=True):
        assert shuffled.utterances != game.utterances and heard(shuffled) == heard(game)
        assert [line.second for line in shuffled.utterances] == [line.second for line in game.utterances]


def test_other_chat_comes_from_a_game_of_like_length_and_never_from_the_same():
    swapped = PERTURBATIONS["other-chat"](GAMES[::-1])
    assert [game.reports for game in swapped] == [game.reports for game in GAMES]
    assert [game.utterances for game in swapped] == [GAMES[at].utterances for at in (1, 2, 1)]


def test_a_perturbed_score_is_that_of_the_changed_games(mindcraft, small_run, small_data, tmp_path):
    run, games = shutil.copytree(small_run, tmp_path / "run"), Dataset(small_data).games("test")
    results = json.loads(mindcraft("evaluate", run, "--perturb", "no-chat,no-plan", "--json").out)
    intact = evaluate(run)["task"]
    for kind, tasks in results.items():
        wanted = mean_score("task", [list(predict(run, PERTURBATIONS[kind](games)))])
        assert (tasks["task"]["perturbed"], tasks["task"]["intact"]) == (wanted, intact["weighted_f1"])
        assert tasks["task"]["log_loss"]["intact"] == pytest.approx(intact["log_loss"])
        assert abs(tasks["task"]["log_loss"]["difference"]) > 1e-5
    assert list(results) == ["no-chat", "no-plan"]
    assert "Perturbed F1  Intact F1" in mindcraft("evaluate", run, "--perturb", "other-chat").out
    for kind, cause in (("no-video", "have no videos"), ("no-chats", "Did you mean 'no-chat'")):
        with pytest.raises(MindCraftError, match=cause):
            perturb(run, kind)


@pytest.mark.slow
def test_in_a_cross_validation_each_run_gets_its_own_fold(small_data, tmp_path, monkeypatch):
    crossval(small_config(epochs=1, train_games=3), small_data, tmp_path, folds=2)
    monkeypatch.setitem(PERTURBATIONS, "no-plan", list)  # so a difference would be a game in the wrong run
    figures = perturb(tmp_path, "no-plan")["no-plan"]["task"]
    assert figures["games"] == 12 and figures["log_loss"]["difference"] == pytest.approx(0, abs=1e-6)
    assert json.loads((tmp_path / "seed0" / "fold0" / "result.json").read_text())["steps"] == 3 * 2


def test_more_training_games_add_to_fewer_and_each_seed_draws_its_own(small_data):
    data = PreparedData(small_data)

    def drawn(count, seed=0, training=True):
        config = small_config(train_games=count, seed=seed)
        return {game.name for game in data.feed(config, data.dataset.games("train"), training=training).games}

    assert [len(drawn(count)) for count in (2, 5, 0)] == [2, 5, 8] and len(drawn(2, training=False)) == 8
    assert drawn(2) < drawn(5) != drawn(5, seed=1)
    with pytest.raises(MindCraftError, match="only 8 training games"):
        drawn(9)
