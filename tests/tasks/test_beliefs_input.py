"""The setting `beliefs`: what each source gives a plan model, and what it may not have seen."""

import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest

from mindcraft_jax import Dataset, MindCraftError, build, crossval, evaluate, load_config, predict, train
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.encoders.beliefs import COLUMNS
from mindcraft_jax.game.formats.writing import write_transcript
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS
from mindcraft_jax.models.network import Network
from tests.small import small_config, unsaturated_weights


def plans(beliefs, **settings):
    return load_config("plans", task="partner_missing", beliefs=str(beliefs), epochs=1, **settings)


def given(data_dir, beliefs, split="test"):
    """The first view of a split, and its batch."""
    data = PreparedData(data_dir)
    feed = data.feed(plans(beliefs), data.dataset.games(split))
    return feed.views[0], feed.encoder.encode(feed.views[0]).batch


def at_popups(view, batch):
    rows = batch.step_features["beliefs"][0]
    steps = [question.step for question in view.questions]
    assert not np.delete(rows, steps, 0).any()
    return {kind: rows[steps, columns] for kind, columns in COLUMNS.items()}


def predicted(run, view):
    own = [one for one in predict(run, [view.game]) if one.view == view.observer]
    return {kind: [list(one.probabilities.values()) for one in own if one.task == kind] for kind in KINDS}


def test_each_source_gives_a_distribution_over_the_partners_answers_at_each_popup(small_data, small_run):
    view, _ = given(small_data, "noise")
    noise, again, answers, believed = (
        at_popups(*given(small_data, source)) for source in ("noise", "noise", "answers", small_run)
    )
    wanted = predicted(small_run, view)
    for kind in KINDS:
        true = [ANSWERS[kind].index(question.partner.belief(kind).answer) for question in view.questions]
        np.testing.assert_array_equal(answers[kind], np.eye(len(ANSWERS[kind]))[true])
        np.testing.assert_allclose(believed[kind], wanted[kind], atol=1e-5)
        np.testing.assert_allclose(noise[kind].sum(1), 1, atol=1e-5)
        assert (noise[kind] == again[kind]).all() and noise[kind].max() < 1


@pytest.mark.slow
@pytest.mark.parametrize("model", [{}, {"model": "acquisition", "core": "lstm"}])
def test_a_plan_model_reads_a_popups_beliefs_from_then_on(small_data, model):
    view, batch = given(small_data, "answers")
    network = Network(replace(plans("answers", **model), task="own_missing"), batch.text.shape[-1])
    rows = batch.step_features["beliefs"].copy()
    rows[0, step := view.questions[1].step] = 0
    apply, weights = jax.jit(network.apply), unsaturated_weights(network)
    before, after = (
        apply(weights, one)[0]["own_missing"][0]
        for one in (batch, batch._replace(step_features={"beliefs": rows}))
    )
    changed = np.abs(before - after).max(1) > 0
    np.testing.assert_array_equal(changed, batch.steps_of("own_missing")[0] >= step)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"task": "status", "beliefs": "answers"}, "give away status"),
        ({"protocol": "paper"}, "protocol=causal"),
    ],
)
def test_beliefs_are_only_for_causal_plan_models(settings, cause):
    with pytest.raises(MindCraftError, match=cause):
        load_config("plans", **{"beliefs": "noise"} | settings)


def test_a_belief_run_that_has_seen_a_held_out_game_is_refused(small_data, small_run, tmp_path):
    games = Dataset(small_data).games()
    write_transcript([replace(games[0], name="copy", split="test"), *games[1:]], tmp_path / "games.jsonl")
    build(tmp_path / "games.jsonl", tmp_path / "data")
    with pytest.raises(MindCraftError, match="has seen 1 of the games that this run holds out, such as copy"):
        train(plans(small_run), tmp_path / "data", tmp_path / "run")
    with pytest.raises(MindCraftError, match="has seen 10 of the games"):
        crossval(plans(small_run), small_data, tmp_path / "folds")
    with pytest.raises(MindCraftError, match="holds no run"):
        train(plans(tmp_path / "absent"), small_data, tmp_path / "run")


@pytest.mark.slow
def test_a_run_pins_its_belief_run_and_true_answers_are_hindsight(small_data, small_run, tmp_path):
    believer = shutil.copytree(small_run, tmp_path / "believer")
    train(plans(believer), small_data, tmp_path / "run")
    scores = evaluate(tmp_path / "run")["partner_missing"]
    assert "hindsight" not in scores and not scores["warnings"]
    assert "the belief run" in " ".join(
        evaluate(tmp_path / "run", split="train")["partner_missing"]["warnings"]
    )

    moved = believer.rename(tmp_path / "moved")
    train(plans(moved), small_data, tmp_path / "run")
    assert evaluate(tmp_path / "run")["partner_missing"] == scores
    shutil.rmtree(moved)
    train(small_config(seed=1), small_data, moved)
    with pytest.raises(MindCraftError, match=r"The belief run \S+ has changed"):
        evaluate(tmp_path / "run", checkpoint="last")

    train(plans("answers"), small_data, tmp_path / "oracle")
    assert evaluate(tmp_path / "oracle")["partner_missing"]["hindsight"]


@pytest.mark.slow
def test_of_a_cross_validation_a_training_game_gets_the_fold_that_held_it_out(small_data, tmp_path):
    games = [replace(game, fold=(at + 1) % 2) for at, game in enumerate(Dataset(small_data).games("train"))]
    write_transcript(games, tmp_path / "games.jsonl")
    build(tmp_path / "games.jsonl", tmp_path / "data")
    crossval(small_config(epochs=1), tmp_path / "data", folds := tmp_path / "folds")
    for split, fold in (("train", "fold1"), ("test", "fold0")):
        view, batch = given(small_data, folds, split)
        wanted = predicted(folds / "seed0" / fold, view)["task"]
        np.testing.assert_allclose(at_popups(view, batch)["task"], wanted, atol=1e-5)
