"""The statistics, against scikit-learn and against cases small enough to work out on paper."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, brier_score_loss, f1_score, log_loss

from mindcraft_jax.game.vocabulary import ANSWERS
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.f1 import accuracy, confusion_matrix, weighted_f1
from mindcraft_jax.tasks.predictions import Prediction, tallies_by_game
from mindcraft_jax.tasks.scores import score
from mindcraft_jax.tasks.statistics import (
    game_interval,
    paired_difference,
    seed_interval,
)
from mindcraft_jax.tasks.tables import score_table

answers = st.sampled_from(ANSWERS["task"][:6])


def one(answer, predicted="YES", *, game="g", about="self", step=75, human=None):
    return Prediction(game, 1, step, "status", about, "OBSIDIAN", answer, human, False, {predicted: 1.0})


def games(*outcomes, questions=1):
    """A game for each outcome, in which every question is answered rightly or every one wrongly."""
    cases = [one("YES", "YES" if right else "NO", game=f"{at}") for at, right in enumerate(outcomes)]
    return tallies_by_game("status", [cases * questions])


@given(st.lists(st.tuples(answers, answers), min_size=1))
def test_f1_and_accuracy_match_scikit_learn(pairs):
    confusion, (right, predicted) = confusion_matrix(pairs, ANSWERS["task"]), zip(*pairs, strict=True)
    assert weighted_f1(confusion) == pytest.approx(f1_score(right, predicted, average="weighted"), abs=1e-12)
    assert accuracy(confusion) == pytest.approx(accuracy_score(right, predicted))


def test_baselines():
    training = [one("NO")] * 5 + [one("YES", step=400)] * 6 + [one("MAYBE", about="other")] * 2
    scored = [
        one("NO", human="NO"),
        one("YES", step=450, human="NO"),
        one("YES", step=150),
        one("YES", about="other"),
    ]
    assert TASKS["status"].baseline_scores([(training, scored)]) == pytest.approx(
        {
            # Recall is 1/3, and precision the answer's share: F1 is 2/7 for NO and 6/13 for YES.
            "chance": (1 * 2 / 7 + 3 * 6 / 13) / 4,
            "most_frequent": 3 / 4 * 6 / 7,
            # The last two have too few training cases like them, and fall back to YES.
            "prior": 1.0,
            "human": (2 / 3 + 0) / 2,
        }
    )


def test_baselines_that_the_data_cannot_support_are_absent():
    scores = TASKS["status"].baseline_scores([([], [one("YES")])])
    assert (scores["most_frequent"], scores["prior"], scores["human"]) == (None, None, None)


def test_the_bootstrap_resamples_games_and_not_questions():
    # Of the resamples, 8% hold only right games. 1% hold only wrong ones, and 8% just one right game.
    assert game_interval(games(True, True, True, False, False, questions=500)) == pytest.approx((1 / 3, 1))
    assert game_interval(games(True, True, False, False)) is None


def test_the_bootstrap_matches_the_binomial():
    # Of 100 games drawn, 40 to 60 are right 95% of the time, and F1 is then 2k / (k + 100).
    assert game_interval(games(*[True, False] * 50)) == pytest.approx((80 / 140, 120 / 160), abs=0.011)


def test_the_interval_over_seeds_is_students():
    half = 4.3027 * 0.1 / np.sqrt(3)
    assert seed_interval([0.4, 0.5, 0.6]) == pytest.approx((0.5 - half, 0.5 + half), abs=1e-4)
    assert seed_interval([0.4]) is None


def test_a_paired_comparison():
    # Of the 32 ways to swap five games, only none and all give so large a difference.
    assert paired_difference(games(*[True] * 5), games(*[False] * 5)) == {
        "difference": 1,
        "interval": (1, 1),
        "p_value": 2 / 32,
    }
    mixed = games(True, False, True, False, True)
    assert paired_difference(mixed, mixed) == {"difference": 0, "interval": (0, 0), "p_value": 1}


def test_scores_are_split_by_wording_and_averaged_over_seeds():
    seeds = [[one("YES"), one("NO", guess, about="other"), one(None)] for guess in ("NO", "MAYBE")]
    status = score(seeds, [([], seeds[0])])["status"]
    assert (status["count"], status["by_seed"], status["weighted_f1"]) == (2, [1, 0.5], 0.75)
    assert {about: part["weighted_f1"] for about, part in status["by_wording"].items()} == {
        "self": 1,
        "other": 0.5,
    }


def test_scores_say_when_games_were_not_played_in_minecraft():
    assert "not in Minecraft" in score_table(score([[one("YES")]], [], outside_minecraft=True))
    assert "Minecraft" not in score_table(score([[one("YES")]], []))


def unsure(answer, yes, game="g"):
    return replace(
        one(answer, game=game), probabilities={"NO": (1 - yes) / 2, "MAYBE": (1 - yes) / 2, "YES": yes}
    )


def test_log_loss_and_brier_match_scikit_learn():
    cases = [unsure("YES", 0.92), unsure("NO", 0.96, "h"), unsure("MAYBE", 0.2), unsure("YES", 0.55)]
    status = score([cases], [([one("YES")], cases)])["status"]
    labels, right = sorted(ANSWERS["status"]), [case.answer for case in cases]
    given = [[case.probabilities[label] for label in labels] for case in cases]
    assert status["log_loss"] == pytest.approx(log_loss(right, given, labels=labels))
    assert status["brier"] == pytest.approx(brier_score_loss(right, given, labels=labels))
    assert status["other_scores"]["log_loss"]["baselines"] == {"frequencies": pytest.approx(1.5 * np.log(2))}
    bins = [(one["low"], one["count"], one["accuracy"]) for one in status["calibration"]]
    assert bins == [(0.4, 1, 0), (0.5, 1, 1), (0.9, 2, 0.5)]
    assert status["calibration_error"] == pytest.approx((0.4 + 0.45 + 2 * 0.44) / 4)


def test_bare_answers_have_no_log_loss():
    assert score([[one("YES"), one("NO")]], [])["status"]["log_loss"] is None


def test_a_model_that_always_gives_one_answer_is_flagged():
    varied, constant = [one("YES"), one("NO", "NO")], [one("YES"), one("NO")]
    assert "1 of 2 seeds give only one answer: YES" in score_table(score([varied, constant], []))
    for honest in (varied, [one("YES"), one("YES")]):
        assert score([honest], [])["status"]["one_answer"] is None


def test_the_questions_on_which_the_players_differ_are_scored_apart():
    cases = [
        one("YES", human="YES"),
        one("YES", human=None),
        one("YES", human="NO"),
        one("NO", human="MAYBE"),
    ]
    scores = score([cases], [(cases, cases)])
    differ = scores["status"]["players_differ"]
    assert (differ["count"], differ["weighted_f1"], differ["baselines"]["human"]) == (
        2,
        pytest.approx(1 / 3),
        0,
    )
    assert "players differ  2" in score_table(scores)
    assert score([cases[:2]], [(cases, cases[:2])])["status"]["players_differ"] is None


def test_a_popup_is_right_only_if_all_three_answers_are():
    def popup(step, *right):
        return [
            replace(one(ANSWERS[task][1], ANSWERS[task][1 if hit else 0], step=step), task=task)
            for task, hit in zip(("status", "knowledge", "task"), right, strict=False)
        ]

    # Two popups share a second, and the last lacks an answer.
    first = [*popup(75, 1, 1, 1), *popup(75, 1, 1, 0), *popup(150, 0, 1, 1), *popup(225, 1, 1)]
    second = [*popup(75, 1, 1, 1), *popup(75, 1, 1, 1), *popup(150, 0, 0, 0), *popup(225, 1, 1)]
    whole = score([first, second], [(first, first)])["task"]["all_three_right"]
    assert (whole["count"], whole["share"], whole["baselines"]["most_frequent"]) == (3, 0.5, 1)
    assert "all_three_right" not in score([popup(75, 1, 1)], [([], popup(75, 1, 1))])["status"]
