"""The live observer gives the probabilities of offline evaluation, for every kind of model."""

from dataclasses import replace

import numpy as np
import pytest

from mindcraft_jax import Belief, LiveObserver, MindCraftError, Utterance, make_view, predict
from mindcraft_jax.evaluation import live
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.models.network import Network
from mindcraft_jax.runs.folder import RunFolder, RunRecord
from mindcraft_jax.training.checkpoints import best_checkpoints
from tests.encoders.made_up_bert import shared_bert
from tests.small import encoder_for, random_game, small_config, unsaturated_weights

MODELS = {
    "lstm": {"core": "lstm", "inputs": "D+V"},
    "gru": {"core": "gru"},
    "transformer": {"core": "transformer"},
    "deep_gru": {"core": "gru", "layers": 2, "fast_forms": False},
    "deep_transformer": {"core": "transformer", "layers": 2, "residual": True, "attention_heads": 2},
    "grounded": {"model": "grounded", "text_encoder": "mentions", "inputs": "D+V"},
    "outside": {"core": "examples.my_parts:FadingCore"},
    "deep_text": {"text_encoder": shared_bert(), "text_training": "lora"},
}
POPUP = {
    "status": Belief("self", "OBSIDIAN"),
    "knowledge": Belief("other", "RED_WOOL"),
    "task": Belief("self"),
}


def untrained_run(folder, **settings):
    config = small_config(**settings)
    width = encoder_for(config, [])[0].vectors.width
    best_checkpoints(RunFolder(folder)).save(0, unsaturated_weights(Network(config, width)), {})
    RunFolder(folder).write_record(RunRecord(config, width, None))
    return folder


@pytest.mark.parametrize(
    "model", [pytest.param(name, marks=pytest.mark.slow) if "deep" in name else name for name in MODELS]
)
def test_it_matches_offline_evaluation_however_often_it_is_asked(model, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "_FIRST_CAPACITY", 24)  # so that the state has to grow
    workdir, game = untrained_run(tmp_path, **MODELS[model]), random_game(3, video=True)
    extra = [
        (-4, 1, "How do I make Lime?"),
        (9, 2, "gold + iron"),
        (9, 1, "done"),
        (22, 1, "lime + cyan = gray"),
    ]
    lines = sorted([*game.utterances, *(Utterance(*line) for line in extra)], key=lambda line: line.second)
    game = replace(game, utterances=tuple(lines))
    view, frames = make_view(game, 2), game.videos["player2"].load()
    offline = {(one.step, one.task): one.probabilities for one in predict(workdir, [game]) if one.view == 2}

    observer, compared = LiveObserver(workdir, player=2, plan=game.plan.player2), 0
    for second in range(game.seconds):
        observer.see(second, frames[second])
        for line in game.utterances:
            if max(line.second, 0) == second:
                observer.hear(line.second, line.player, line.text)
        observer.ask(second + second % 3, **POPUP)
        for question in (question for question in view.questions if question.step == second):
            popup = {kind: question.partner.belief(kind) for kind in KINDS}
            before = observer.ask(second, **popup)
            observer.record_popup(second, **popup)
            assert observer.ask(second, **popup) == before
            for task, probabilities in before.items():
                assert probabilities == pytest.approx(offline[second, task], abs=2e-6)
                compared += 1
    assert compared == len(offline) == 9


def test_one_question_can_be_asked_alone_and_mistakes_are_named(small_run):
    observer = LiveObserver(small_run, player=1)
    observer.see(5, np.zeros((720, 1280, 3), np.uint8))
    answer = observer.ask(9, status=POPUP["status"])
    assert list(answer) == ["status"]
    assert sum(answer["status"].values()) == pytest.approx(1)
    for call, message in [
        (lambda: observer.hear(4, 1, "late"), "at second 5"),
        (lambda: observer.hear(5, 3, "who"), "1 or 2"),
        (lambda: observer.see(5, np.zeros((96, 96, 3))), "uint8 RGB"),
        (lambda: observer.ask(5), "at least one"),
        (lambda: observer.ask(5, status=Belief("self", "obsidain")), "Did you mean 'OBSIDIAN'"),
    ]:
        with pytest.raises(MindCraftError, match=message):
            call()
    assert observer.ask(9, status=POPUP["status"]) == answer


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protocol": "paper"}, "trained under `causal`"),
        ({"model": "examples.my_parts:QuestionOnly"}, "cannot run live"),
    ],
)
def test_a_model_that_cannot_run_live_is_refused(tmp_path, settings, message):
    with pytest.raises(MindCraftError, match=message):
        LiveObserver(untrained_run(tmp_path, **settings), player=1)
