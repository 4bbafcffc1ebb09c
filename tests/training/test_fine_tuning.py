"""Runs that fine-tune their text encoder: what they can learn, what they store, and what can use them."""

import json
import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from mindcraft_jax import (
    MindCraftError,
    Utterance,
    batches,
    build,
    export_weights,
    import_weights,
    load_model,
    predict,
    train,
    write_transcript,
)
from mindcraft_jax.data.layout import TEXT_CACHE
from mindcraft_jax.game.vocabulary import MATERIALS
from tests.encoders.made_up_bert import write_bert
from tests.small import assert_trees_close, best_weights, random_game, small_config
from tests.training.runs import last_arrays, losses

pytestmark = pytest.mark.slow

SETTINGS = {"task": "status", "plan": False, "dropout": 0, "early_stopping": False}
SETTINGS |= {"learning_rate": 3e-3, "text_learning_rate": 3e-3, "epochs": 30}


def game_about(number, word):
    """Games differ only in their one word of chat, which gives away the answer."""
    game, answer = random_game(0), "YES" if word == "gold" else "NO"
    reports = (
        # Another answer to a question that is not predicted keeps it from being left out as a copy.
        replace(
            one,
            second=0,
            status=replace(one.status, answer=answer),
            task=replace(one.task, answer=MATERIALS[number]),
        )
        for one in game.reports[:2]
    )
    line = Utterance(0, 1, word)
    changes = {"name": f"game{number}", "split": "train" if number < 8 else "test"}
    return replace(game, utterances=(line,), reports=tuple(reports), **changes)


GAMES = [game_about(number, word) for number, word in enumerate(["gold", "wool"] * 5)]


def new_data(folder):
    write_transcript(GAMES, folder / "games.jsonl")
    build(folder / "games.jsonl", folder / "data")
    return folder / "data"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return new_data(tmp_path_factory.mktemp("words"))


@pytest.fixture(scope="module")
def deaf_bert(tmp_path_factory):
    """Its values are zero, so no word reaches the first token and all lines have one vector."""
    write_bert(folder := tmp_path_factory.mktemp("bert"))
    weights = load_file(folder / "model.safetensors")
    zeroed = {name: 0 * array for name, array in weights.items() if ".value." in name}
    save_file(weights | zeroed, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def config_for(deaf_bert):
    return lambda way, **more: small_config(
        **SETTINGS | {"text_encoder": deaf_bert, "text_training": way} | more
    )


@pytest.fixture(scope="module")
def runs(data, config_for, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for way in ("lora", "full"):
        train(config_for(way), data, folder / way)
    return folder


def probabilities(workdir):
    return [one.probabilities["YES"] for one in predict(workdir, GAMES[-2:])]


def test_each_way_fits_what_the_frozen_vectors_cannot_and_init_from_goes_on_from_those(
    runs, config_for, tmp_path
):
    data = new_data(tmp_path)
    train(config_for("frozen"), data, tmp_path / "frozen")
    assert min(losses(tmp_path / "frozen")) > 0.6  # log 2, less what the order of an epoch gives away
    for way in ("lora", "full"):
        assert probabilities(runs / way) == pytest.approx([1, 1, 0, 0], abs=0.05)
    train(
        config_for("lora", init_from=tmp_path / "frozen", epochs=1, learning_rate=0), data, tmp_path / "tuned"
    )
    before, after = (best_weights(tmp_path / run).params for run in ("frozen", "tuned"))
    assert_trees_close({name: after[name] for name in before}, before, 0)


def test_a_trained_encoder_leaves_the_frozen_cache_alone(runs, data):
    probabilities(runs / "lora")
    assert not list((data / TEXT_CACHE).rglob("*"))


def test_lora_stores_its_adapters_and_names_its_base(runs, deaf_bert, tmp_path):
    export_weights(runs / "lora", file := tmp_path / "lora.safetensors")
    for stored in (last_arrays(runs / "lora"), load_file(file)):
        of_encoder = [name for name in stored if "text_encoder" in name]
        assert of_encoder
        assert all("adapters" in name for name in of_encoder)
    assert import_weights(file, tmp_path / "imported").text_encoder == str(deaf_bert)
    assert probabilities(tmp_path / "imported") == probabilities(runs / "lora")


@pytest.mark.parametrize("way", ["lora", "full"])
def test_an_export_runs_on_batches_in_a_notebook(way, runs, data, tmp_path):
    export_weights(runs / way, file := tmp_path / "model.safetensors")
    batch, targets = next(batches(file, data, batch_size=8))
    logits = jax.jit(load_model(file).__call__)(batch)["status"]
    assert logits[:, 0].argmax(-1).tolist() == targets["status"][:, 0].tolist()


def test_one_device_learns_what_several_do(config_for, data, tmp_path, monkeypatch):
    config = config_for("full", optimizer="sgd", batch_size=4, epochs=1)  # Adam would magnify rounding
    train(config, data, tmp_path / "several")
    monkeypatch.setattr(jax, "devices", lambda: jax.local_devices()[:1])
    train(config, data, tmp_path / "one")
    assert_trees_close(best_weights(tmp_path / "one"), best_weights(tmp_path / "several"), 1e-5)


def test_init_from_keeps_what_the_encoder_learnt_or_refuses(runs, config_for, data, tmp_path):
    for way in ("frozen", "full"):
        with pytest.raises(MindCraftError, match="text_training=lora, and frozen=text_encoder"):
            train(config_for(way, init_from=runs / "lora"), new_data(tmp_path), tmp_path / "next")
    train(
        config_for("lora", init_from=runs / "lora", frozen="text_encoder", epochs=1), data, tmp_path / "next"
    )
    before, after = (best_weights(run).params for run in (runs / "lora", tmp_path / "next"))
    changed = {name.partition("/")[0] for name in before if not np.array_equal(before[name], after[name])}
    assert "heads" in changed
    assert "text_encoder" not in changed
    assert losses(tmp_path / "next")[0] < 0.05


def test_the_base_model_may_move_but_not_change(config_for, deaf_bert, data, tmp_path):
    first, moved, run = shutil.copytree(deaf_bert, tmp_path / "first"), tmp_path / "moved", tmp_path / "run"
    train(config_for("lora", text_encoder=first, epochs=1), data, run)
    first.rename(moved)
    train(config_for("lora", text_encoder=moved, epochs=2), data, run)
    assert len(losses(run)) == 2
    write_bert(moved, seed=1)
    with pytest.raises(MindCraftError, match=r"text encoder .* has changed"):
        probabilities(run)


def test_a_cross_validation_shows_that_the_chat_is_used(deaf_bert, data, tmp_path, mindcraft):
    settings = SETTINGS | {
        "epochs": 80,
        "inputs": "D",
        "width": 32,
        "text_encoder": deaf_bert,
        "text_training": "lora",
    }
    words = ["folds=2", *(f"{key}={value}" for key, value in settings.items())]
    done = mindcraft("crossval", "transformer", "--data-dir", data, "--workdir", tmp_path, *words)
    assert done.code == 0, done.err
    done = mindcraft("evaluate", tmp_path, "--perturb", "no-chat", "--json")
    assert done.code == 0, done.err
    scores = json.loads(done.out)["no-chat"]["status"]
    assert scores["intact"] == 1
    assert scores["perturbed"] < 0.6
