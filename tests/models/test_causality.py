"""Under `causal`, a prediction depends only on what the observer could know by then."""

import random
from dataclasses import replace
from functools import cache

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mindcraft_jax.data.sizes import Size
from mindcraft_jax.game.types import Utterance, Video
from mindcraft_jax.game.views import make_view
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS
from mindcraft_jax.models.network import Network
from tests.encoders.made_up_bert import shared_bert
from tests.small import (
    encoder_for,
    random_game,
    random_nodes,
    random_popup,
    random_video,
    small_config,
    unsaturated_weights,
)

MODELS = {
    "lstm": {"core": "lstm"},
    "gru": {"core": "gru"},
    "transformer": {"core": "transformer"},
    "grounded": {"model": "grounded", "text_encoder": "mentions"},
    "lora": {"inputs": "D", "text_encoder": shared_bert(), "text_training": "lora"},
    "full": {"inputs": "D", "text_encoder": shared_bert(), "text_training": "full"},
}
SIZE = Size(steps=64, utterances=16, questions=8, nodes=21)
seeds, observers = st.integers(0, 10**6), st.sampled_from([1, 2])


@cache
def predictor(name, protocol="causal"):
    config = small_config(**{"inputs": "D+V", "protocol": protocol} | MODELS[name])
    network = Network(config, encoder_for(config, [])[0].vectors.width)
    weights, apply = network.with_pretrained(unsaturated_weights(network)), jax.jit(network.apply)

    def predict(game, observer):
        # As in training, the steps after the last question are left in.
        encoder, _ = encoder_for(config, [game], training=True)
        view = make_view(game, observer, protocol)
        logits = apply(weights, encoder.encode(view, SIZE).batch)[0]
        return np.concatenate([logits[task][0, : len(view.questions)] for task in KINDS], -1)

    return predict


def with_another_future(game, after, rng):
    past, seconds = game.until(after), rng.randint(after + 3, 60)
    lines = [Utterance(second, rng.choice((1, 2)), "gold block next") for second in (after, seconds - 1)]
    videos = {
        camera: Video.of(np.concatenate([video.load(), random_video(rng, seconds - after).load()]))
        for camera, video in past.videos.items()
    }
    reports = random_popup(rng, rng.choice((after, seconds - 2)))
    return replace(
        past,
        seconds=seconds,
        utterances=(*past.utterances, *lines),
        reports=(*past.reports, *reports),
        videos=videos,
    )


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=10)
@given(seed=seeds, observer=observers, question=st.integers(0, 2))
def test_neither_a_cut_nor_another_future_changes_a_prediction(model, seed, observer, question):
    game, predict = random_game(seed, video=True), predictor(model)
    after = make_view(game, observer).questions[question].step + 1
    wanted = predict(game, observer)[: question + 1]
    for changed in (game.until(after), with_another_future(game, after, random.Random(seed))):
        np.testing.assert_allclose(predict(changed, observer)[: question + 1], wanted, rtol=0, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_the_past_does_change_a_prediction(model):
    game, predict = random_game(0, video=True), predictor(model)
    game = replace(game, utterances=(Utterance(8, 2, "making gold block"),))  # just before the first question
    nodes = random_nodes(random.Random(1))
    changes = [{"utterances": ()}, {"plan": replace(game.plan, player1=nodes)}]
    if "text_training" in MODELS[model]:
        changes.append({"utterances": (Utterance(8, 2, "red wool?"),)})
    else:
        changes.append({"videos": {}})
    for change in changes:
        assert np.abs(predict(replace(game, **change), 1) - predict(game, 1)).max() > 1e-4, change


def test_the_paper_protocol_does_leak_the_games_length():
    game, predict = random_game(0, video=True), predictor("transformer", "paper")
    assert np.abs(predict(game.until(20), 1)[0] - predict(game, 1)[0]).max() > 1e-4


@settings(max_examples=25)
@given(seed=seeds, observer=observers)
def test_no_answer_and_nothing_of_the_partners_reaches_the_model(seed, observer):
    game, rng = random_game(seed, video=True), random.Random(seed + 1)
    partner = f"player{3 - observer}"
    reports = [
        replace(
            report, **{kind: replace(report.belief(kind), answer=rng.choice(ANSWERS[kind])) for kind in KINDS}
        )
        for report in game.reports
        if report.player != observer or rng.random() < 0.5
    ]
    changed = replace(
        game,
        reports=tuple(reports),
        plan=replace(game.plan, full=random_nodes(rng), **{partner: random_nodes(rng)}),
        videos={**game.videos, partner: random_video(rng, 40), "third": random_video(rng, 40)},
    )
    encoder, _ = encoder_for(small_config(inputs="D+V"), [game])
    before, after = (encoder.encode(make_view(one, observer), SIZE).batch for one in (game, changed))
    jax.tree.map(np.testing.assert_array_equal, before, after)
