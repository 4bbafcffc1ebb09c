"""Tasks and inputs from outside the package. The examples' own tests are in test_extending.py."""

import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from sklearn.metrics import f1_score

from mindcraft_jax import (
    Belief,
    ChoiceTask,
    LiveObserver,
    MindCraftError,
    Prediction,
    evaluate,
    make_view,
    predict,
    train,
    write_release_game,
)
from mindcraft_jax.models.network import Network
from mindcraft_jax.tasks.predictions import answered_cases, view_predictions
from mindcraft_jax.tasks.registry import answers_of
from mindcraft_jax.tasks.scores import score
from mindcraft_jax.tasks.tables import score_table
from tests.paths import ROOT
from tests.small import (
    SMALL_OVERRIDES,
    build_small,
    encoder_for,
    random_game,
    small_config,
    unsaturated_weights,
)

PARTS = "tests.outside_parts"
REPLY, WORKED_ON = "new_task:GetsReply", "new_set_task:WorkedOn"
EXAMPLE_INPUTS = "new_input:Silence,new_input:LineShape"


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")


def logits_for(config, game):
    encoder, views = encoder_for(config, [game])
    network = Network(config, 12)
    return jax.jit(network.apply)(unsaturated_weights(network), encoder.encode(views[0]).batch)[0]


@pytest.mark.slow
def test_tasks_at_each_kind_of_place_learn_from_features_alone(small_data, tmp_path):
    tasks = {f"{PARTS}:CallLineCoin": 32, f"{PARTS}:CallLastCoin": 4, f"{PARTS}:Wording": 12}
    features = f"{PARTS}:LineCoin,{PARTS}:LastCoin"
    config = small_config(task=list(tasks), features=features, inputs="none", core="gru", dropout=0)
    train(replace(config, epochs=15, early_stopping=False, learning_rate=0.005), small_data, tmp_path)
    scores = evaluate(tmp_path)
    assert {task: one["count"] for task, one in scores.items()} == tasks
    assert {task: one["weighted_f1"] for task, one in scores.items()} == dict.fromkeys(tasks, 1)

    unasked = replace(random_game(50), reports=())
    predictions = list(predict(tmp_path, [unasked]))
    assert [one.step for one in predictions] == [*(line.second for line in unasked.utterances), 39] * 2
    assert all(one.predicted == one.answer for one in predictions)
    with pytest.raises(MindCraftError, match="cannot be used live: its feature last_coin"):
        LiveObserver(tmp_path, 1)


def test_a_batch_has_features_by_name_and_each_tasks_steps():
    config = small_config(task=["status", REPLY, WORKED_ON], features=EXAMPLE_INPUTS, inputs="none")
    encoder, (view, _) = encoder_for(config, [random_game(0)])
    batch, targets = encoder.encode(view)
    seconds = [line.second for line in view.utterances]
    assert batch.steps_of(REPLY)[batch.utterance_mask].tolist() == seconds
    assert batch.steps_of(WORKED_ON).tolist() == [[39]]
    assert batch.step_features["silence"][0, 39].min() == pytest.approx((39 - seconds[-1]) / 60)
    assert batch.utterance_features["line_shape"][0, 0, 1] == pytest.approx(
        len(view.utterances[0].text.split()) / 10
    )
    assert (targets[REPLY] >= 0).tolist() == batch.utterance_mask.tolist()
    assert targets[WORKED_ON].shape == (1, 1, 21)
    assert batch.text is None
    assert not batch.speaker.any()


@pytest.mark.parametrize(
    "model",
    [
        {"core": "my_parts:FadingCore"},
        pytest.param({"model": "new_model:RecentChat"}, marks=pytest.mark.slow),
        pytest.param({"core": "transformer"}, marks=pytest.mark.slow),
        pytest.param({"core": "lstm"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_prediction_at_an_utterance_uses_nothing_later(model):
    config, game = small_config(task=["status", REPLY], features=EXAMPLE_INPUTS, **model), random_game(0)
    earlier = sum(line.second < 25 for line in game.utterances)
    assert 0 < earlier < len(game.utterances)
    whole, cut = (logits_for(config, one)[REPLY][0, :earlier] for one in (game, game.until(25)))
    np.testing.assert_allclose(whole, cut, atol=1e-5)
    assert np.ptp(whole, 0).min() > 1e-3


def test_a_set_task_is_scored_by_its_own_metric_and_baseline():
    materials, rng = answers_of(WORKED_ON), np.random.default_rng(0)
    views = [make_view(random_game(seed), 1) for seed in range(60)]
    predictions = [
        one for view in views for one in view_predictions(view, [WORKED_ON], {WORKED_ON: rng.random((1, 21))})
    ]
    assert [Prediction.from_json(json.loads(json.dumps(one.to_json()))) for one in predictions] == predictions

    def cells(sets):
        return np.array([[material in one for material in materials] for one in sets])

    right = cells({question.partner.task.answer for question in view.questions} for view in views)
    planned = cells({node.material for node in view.plan} for view in views)
    likely = np.array([list(one.probabilities.values()) for one in predictions]) > 0.5
    scores = score([predictions], [(answered_cases(views, [WORKED_ON]), predictions)])
    ours = scores[WORKED_ON]
    assert ours["mean_f1"] == pytest.approx(f1_score(right, likely & planned, average="samples"))
    assert ours["baselines"] == pytest.approx({"whole_plan": f1_score(right, planned, average="samples")})
    assert ours["game_interval"][0] < ours["mean_f1"] < ours["game_interval"][1]
    assert "Mean F1" in score_table(scores)
    assert "Whole plan" in score_table(scores)


def test_an_empty_set_is_an_answer():
    (one,) = view_predictions(make_view(random_game(0), 1), [WORKED_ON], {WORKED_ON: np.zeros((1, 21))})
    scores = score([[replace(one, answer=())]], [])[WORKED_ON]
    assert (scores["count"], scores["mean_f1"]) == (1, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["task=absent:Task"], "Cannot load task=absent:Task"),
        ([f"task={PARTS}:LineCoin"], "not a subclass of mindcraft_jax.Task"),
        ([f"task={PARTS}:Nowhere"], "`at` is one of popup, utterance, view"),
        ([f"task={PARTS}:TooFew"], "needs 8 right answers for player 1 in game0, but gave 3"),
        ([f"task={PARTS}:Misspelt"], "is not an answer of"),
        ([f"task={PARTS}:Unanswered"], "gives None for all"),
        ([f"task={PARTS}:Fussy"], "is made with no arguments"),
        ([f"task=agree_task,{REPLY}"], "cannot share a run"),
        ([f"task={REPLY}", "model=grounded", "text_encoder=mentions"], "the paper's tasks and inputs only"),
        (["features=silence"], "module:Class"),
        ([f"features={PARTS}:Nameless"], "needs a `name`"),
        ([f"features={PARTS}:LineCoin,{PARTS}:TooWide"], "the same `name`"),
    ],
)
def test_a_mistaken_part_is_refused_before_training(mindcraft, small_data, tmp_path, settings, message):
    chosen = dict(word.split("=") for word in (*SMALL_OVERRIDES, *settings))
    words = [f"{key}={value}" for key, value in chosen.items()]
    outcome = mindcraft("train", "transformer", "--data-dir", small_data, "--workdir", tmp_path / "w", *words)
    assert outcome.code == 2
    assert message in outcome.err
    assert not (tmp_path / "w").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": f"{PARTS}:Fractional"}, "whole numbers"),
        ({"features": f"{PARTS}:TooWide"}, r"needs the shape \(8, 2\), not \(8, 1\)"),
        ({"features": f"{PARTS}:Undefined"}, "not finite for player 1 in game0"),
        ({"task": WORKED_ON, "model": "my_parts:QuestionOnly"}, r"logits of the shape \(1, 1, 21\)"),
    ],
)
def test_mistaken_arrays_are_refused(settings, message):
    with pytest.raises(MindCraftError, match=message):
        logits_for(small_config(**settings), random_game(0))


@pytest.mark.parametrize("bare", ["A", "ME", None])
def test_a_bare_answer_is_not_taken_for_a_list_of_letters(bare):
    class Bare(ChoiceTask):
        name, at, answers = "bare", "view", ("A", "ME")

        def right_answers(self, view):
            return bare

    with pytest.raises(MindCraftError, match=rf"must give a list, such as \[{bare!r}\]"):
        Bare().cases(make_view(random_game(0), 1))


@pytest.mark.slow
def test_features_live_give_the_offline_probabilities(small_data, tmp_path):
    wording = f"{PARTS}:Wording"
    config = small_config(task=["status", wording, REPLY, WORKED_ON], features=EXAMPLE_INPUTS, epochs=1)
    train(config, small_data, tmp_path)
    game = random_game(50)
    observer, live = LiveObserver(tmp_path, 1, game.plan.player1), []
    for second in range(game.seconds):
        for line in game.utterances:
            if line.second == second:
                observer.hear(second, line.player, line.text)
        for report in game.reports:
            if (report.second, report.player) == (second, 2):
                beliefs = {kind: report.belief(kind) for kind in ("status", "knowledge", "task")}
                popup = {kind: Belief(one.about, one.material) for kind, one in beliefs.items()}
                live += observer.ask(second, **popup).values()
                observer.record_popup(second, **popup)
    offline = [one for one in predict(tmp_path, [game]) if one.view == 1 and one.task in ("status", wording)]
    assert len(live) == 6
    assert live == [pytest.approx(one.probabilities, abs=1e-5) for one in offline]


@pytest.mark.slow
def test_predict_loads_the_video_that_a_feature_reads(mindcraft, tmp_path):
    data = build_small(tmp_path, video=True, seconds=15)
    train(small_config(task=WORKED_ON, features=f"{PARTS}:Brightness", epochs=1), data, tmp_path / "run")
    write_release_game(random_game(50, 15, video=True), tmp_path / "new" / "game")
    outcome = mindcraft("predict", tmp_path / "run", tmp_path / "new")
    assert (outcome.code, outcome.out.count(f"{WORKED_ON}: [")) == (0, 2)
    with pytest.raises(MindCraftError, match="none of its tasks is at one"):
        LiveObserver(tmp_path / "run", 1)
