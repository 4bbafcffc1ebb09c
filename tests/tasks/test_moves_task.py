"""The task `move`, and moves as an input."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from flax import nnx

from mindcraft_jax import MindCraftError, Prediction, Utterance, load_config, make_view, read_games
from mindcraft_jax.encoders.labels import LabelledMoves
from mindcraft_jax.encoders.words import Words
from mindcraft_jax.game.vocabulary import MOVES
from mindcraft_jax.models.reader import Reader
from mindcraft_jax.tasks.predictions import answered_cases
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import score
from mindcraft_jax.tasks.tables import score_table
from tests.small import encoder_for, random_game

MOVE = find_task("move")
RECIPE = ("Statement-Recipe", "RED_WOOL", "GOLD_BLOCK", "SOUL_SAND")
CHAT = (
    Utterance(1, 1, "how do i make red?", "Inquiry-Recipe", ("RED_WOOL",)),
    Utterance(1, 2, "gold + soul", RECIPE[0], RECIPE[1:]),
    Utterance(1, 1, "use the gold pick on dark oak"),
    Utterance(7, 1, "lime is red and gold", RECIPE[0], ("LIME_WOOL", "RED_WOOL", "GOLD_BLOCK")),
)
GAME = replace(random_game(0), utterances=CHAT)


def line(answer, guess, game="g"):
    slots = [*guess[1:], "IGNORE", "IGNORE", "IGNORE"][:3]
    chances = {guess[0]: 0.9} | {f"{at}:{item}": 0.9 for at, item in enumerate(slots, 1)}
    return Prediction(game, 2, 0, "move", "", None, answer, None, False, chances, context="")


def test_each_labelled_line_is_one_case():
    cases = answered_cases([make_view(GAME, 1), make_view(GAME, 2)], ["move"])
    assert [case.answer for case in cases[:2]] == [("Inquiry-Recipe", "RED_WOOL"), RECIPE] and len(cases) == 3


def test_a_recipe_needs_its_product_and_both_ingredients_in_either_order():
    move, red, gold, soul = RECIPE
    mined = (move, red, "OAK_PLANKS", "OAK_PLANKS")
    lines = [
        line(RECIPE, RECIPE),
        line(RECIPE, (move, red, soul, gold)),
        line(RECIPE, (move, gold, red, soul)),
        line(RECIPE, ("BACKCHANNEL",)),
        line(mined, mined),
        line(("OPENING",), ("OPENING",)),
    ]
    assert lines[4].predicted == mined and lines[5].predicted == ("OPENING",)
    scores = score([lines], [])["move"]
    assert (scores["count"], scores["recipe_accuracy"]) == (6, 2 / 4)
    assert scores["weighted_f1"] == pytest.approx((5 * 8 / 9 + 1) / 6)


def test_a_recipe_is_of_three_different_materials():
    one = line(RECIPE, (RECIPE[0], "RED_WOOL", "GOLD_BLOCK", "GOLD_BLOCK"))
    assert replace(one, probabilities={**one.probabilities, "3:SOUL_SAND": 0.1}).predicted == RECIPE


def test_the_baselines_on_the_real_games(real_games):
    games = list(read_games(real_games / "games.jsonl"))
    cases = [
        answered_cases([make_view(game, 2) for game in games if game.fold == fold], ["move"])
        for fold in range(5)
    ]
    folds = [([case for other in cases if other is not fold for case in other], fold) for fold in cases]
    guessed = MOVE.baseline_guesses(folds)["chat_rules"]
    assert len(guessed) == 1184
    assert np.sum([MOVE.ratios(*pair)["recipe_accuracy"] for pair in guessed], 0).tolist() == [85, 237]
    assert MOVE.baseline_scores(folds)["most_frequent"] == pytest.approx(0.110, abs=5e-4)


def test_the_reader_is_given_no_label_and_no_later_line_even_of_the_same_second():
    whole = Words().encode(make_view(GAME, 2))
    for count in range(1, len(CHAT) + 1):
        so_far = replace(GAME, utterances=CHAT[:count]).unlabelled()
        np.testing.assert_array_equal(Words().encode(make_view(so_far, 2)), whole[:count])
    alone = Words().encode(make_view(replace(GAME, utterances=CHAT[1:2]), 2))
    assert (alone[0] != whole[1]).any()


@pytest.mark.parametrize(
    ("text", "move"),
    [
        ("Hello!", "OPENING"),
        ("oops", "APOLOGY"),
        ("nope", "AnsNeg"),
        ("no idea", "Statement-LackKnowledge"),
        ("what is the recipe for lime?", "Inquiry-Recipe"),
        ("I have the iron hoe", "Statement-Possession"),
        ("gold + soul sand", "Statement-Recipe"),
    ],
)
def test_an_untrained_reader_goes_by_the_usual_phrases(text, move):
    config = load_config("moves")
    encoder, views = encoder_for(config, [replace(GAME, utterances=(Utterance(1, 1, text, "OPENING"),))])
    rows = {name: one[None] for name, one in encoder.encode(views[-1]).batch.utterance_features.items()}
    logits = Reader(config, 0, nnx.Rngs(0))(SimpleNamespace(utterance_features=rows))
    assert MOVES[logits.reshape(-1, len(MOVE.answers))[0, : len(MOVES)].argmax()] == move


def test_labels_have_the_authors_code():
    rows = LabelledMoves().encode(make_view(GAME, 2))
    assert rows.shape == (4, 157)
    assert np.flatnonzero(rows[1]).tolist() == [1, 2 + 31, 37 + 18, 77 + 8, 117 + 19]
    assert np.flatnonzero(rows[2]).tolist() == [0]


def test_only_labelled_moves_put_labels_in_a_batch():
    def batch(moves, game):
        encoder, views = encoder_for(load_config("grounded", moves=moves), [game])
        return encoder.encode(views[-1]).batch.utterance_features

    np.testing.assert_equal(batch("predicted", GAME), batch("predicted", GAME.unlabelled()))
    assert (batch("labelled", GAME)["moves"] != batch("labelled", GAME.unlabelled())["moves"]).any()
    assert not batch("none", GAME)


def test_hindsight_is_stored_and_printed():
    plain = line(RECIPE, RECIPE)
    stored = Prediction.from_json(json.loads(json.dumps(replace(plain, hindsight=True).to_json())))
    assert "hindsight" in score_table(score([[stored]], []))
    assert "hindsight" not in score_table(score([[plain]], [])) + json.dumps(plain.to_json())


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("moves", {"moves": "labelled"}, "its own answers"),
        ("moves", {"inputs": "none"}, "read from the chat"),
        ("transformer", {"moves": "predicted", "task": "move"}, "input to other tasks"),
    ],
)
def test_settings_that_cannot_work_are_refused(preset, settings, message):
    with pytest.raises(MindCraftError, match=message):
        load_config(preset, **settings)


@pytest.mark.parametrize("words", [["moves"], ["grounded", "moves=labelled"]])
def test_unlabelled_games_are_refused(mindcraft, small_data, tmp_path, words):
    outcome = mindcraft("train", *words, "--data-dir", small_data, "--workdir", tmp_path)
    assert outcome.code == 2 and "build --moves" in outcome.err
