"""The models of moves and of missing recipes learn from simulated games, and answer the same live."""

from dataclasses import replace

import pytest

from mindcraft_jax import (
    LiveObserver,
    MindCraftError,
    build,
    evaluate,
    load_config,
    make_view,
    predict,
    train,
)
from mindcraft_jax.game.formats.writing import write_transcript
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.lab.sim.simulation import simulate_game
from tests.evaluation.test_live import untrained_run
from tests.tasks.test_missing import GAME, TASKS
from tests.tasks.test_moves_task import GAME as LABELLED

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Cut to one padded size, so that each model compiles once."""
    folder = tmp_path_factory.mktemp("authors")
    games = [simulate_game(0, index, video=False, plans="authors").game.until(200) for index in range(30)]
    write_transcript(
        [replace(game, utterances=game.utterances[:32]) for game in games], folder / "games.jsonl"
    )
    build(folder / "games.jsonl", folder / "data")
    return folder / "data"


def test_the_reader_beats_the_rules(data, tmp_path):
    train(load_config("moves", epochs=20), data, tmp_path)
    scores = evaluate(tmp_path)["move"]
    assert scores["weighted_f1"] > 0.7 > scores["baselines"]["chat_rules"]
    assert scores["recipe_accuracy"] > 0.7 and "hindsight" not in scores


def test_the_graph_model_gains_from_the_chat(data, tmp_path):
    train(load_config("plans", task="own_missing", epochs=15, batch_size=8), data, tmp_path)
    scores = evaluate(tmp_path, split="train")["own_missing"]
    assert scores["f1"] > max(scores["curve"]["0%"]["f1"], scores["baselines"]["plan_prior"])


@pytest.mark.parametrize(
    "settings", [{"model": "graph", "text_encoder": "mentions"}, {"model": "acquisition", "core": "lstm"}]
)
def test_missing_recipes_are_the_same_live(settings, tmp_path):
    workdir = untrained_run(tmp_path, task=TASKS, **settings)
    offline = {(one.step, one.task): one.probabilities for one in predict(workdir, [GAME]) if one.view == 1}
    assert offline[40, TASKS[0]] != offline[50, TASKS[0]]
    observer = LiveObserver(workdir, player=1, plan=GAME.plan.player1)
    for second in range(0, 51, 10):
        for line in (line for line in GAME.utterances if second - 10 < line.second <= second):
            observer.hear(line.second, line.player, line.text)
        found = observer.missing_recipes(second)
        assert found == {task: pytest.approx(offline[second, task], abs=1e-5) for task in TASKS}


def test_predicted_moves_are_the_same_live_where_there_are_no_labels(tmp_path):
    workdir = untrained_run(tmp_path, model="grounded", text_encoder="mentions", moves="predicted")
    predictions = list(predict(workdir, [LABELLED]))
    question, observer = make_view(LABELLED, 2).questions[0], LiveObserver(workdir, 2, LABELLED.plan.player2)
    for line in LABELLED.utterances:
        observer.hear(line.second, line.player, line.text)
    live = observer.ask(question.step, **{kind: question.partner.belief(kind) for kind in KINDS})
    offline = {
        one.task: one.probabilities for one in predictions if (one.view, one.step) == (2, question.step)
    }
    assert live == {task: pytest.approx(offline[task], abs=1e-4) for task in KINDS}
    assert not any(one.hindsight for one in predictions)


def test_labelled_moves_are_hindsight_and_cannot_run_live(tmp_path):
    workdir = untrained_run(tmp_path, task="status", moves="labelled")
    seen, unseen = (list(predict(workdir, [game])) for game in (LABELLED, LABELLED.unlabelled()))
    assert all(one.hindsight for one in seen) and seen[0].probabilities != unseen[0].probabilities
    with pytest.raises(MindCraftError, match="moves=predicted"):
        LiveObserver(workdir, player=1)
