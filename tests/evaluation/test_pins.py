"""A run knows what it depends on by content, and no command mixes it with anything that has changed since."""

import json
import shutil
import subprocess
from dataclasses import asdict

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from mindcraft_jax import (
    Dataset,
    MindCraftError,
    compare,
    crossval,
    evaluate,
    export_weights,
    import_weights,
    load_config,
    load_model,
    predict,
    report,
    train,
)
from mindcraft_jax.encoders.cache import text_vectors
from mindcraft_jax.encoders.model_files import ModelFiles
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.pins import Pin
from mindcraft_jax.training.model_probe import model_probe
from tests.encoders.test_bert import TINY_BERT
from tests.evaluation.project import Project
from tests.paths import ROOT
from tests.small import build_small

STORED_PINS = json.loads((ROOT / "tests" / "data" / "pins.json").read_text())


@pytest.fixture
def project(tmp_path, monkeypatch):
    return Project(tmp_path, monkeypatch)


@pytest.fixture
def data(small_data, tmp_path):
    return shutil.copytree(small_data, tmp_path / "data")


def test_every_command_refuses_an_edited_model_until_the_edit_is_undone(project, data, tmp_path):
    root, file = tmp_path / "sweep", tmp_path / "model.safetensors"
    table, run = str(project.sweep(data, root)), root / "default" / "seed0"
    export_weights(run, file)
    project.edit("SIGN = 1", "SIGN = -1", "mine_helpers.py")
    commands = [
        lambda: project.sweep(data, root),
        lambda: project.sweep(data, root, seeds=2),
        lambda: train(project.config(epochs=2), data, run),
        lambda: evaluate(run),
        lambda: compare(root / "default", root / "default"),
        lambda: report(root, tmp_path / "out"),
        lambda: list(predict(run, Dataset(data).games())),
        lambda: load_model(file),
        lambda: import_weights(file, tmp_path / "imported"),
    ]
    for command in commands:
        with pytest.raises(MindCraftError, match=r"code of the model \(model=mine:M\) has changed"):
            command()

    project.edit("SIGN = -1", "# back again\nSIGN = 2 - 1", "mine_helpers.py")
    project.edit("heard", "chat")
    project.edit("class Words", "class Another:\n    pass\n\n\nclass Words")
    assert str(project.sweep(data, root)) == table


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("width = 2", "width = 4", "text encoder mine:Words"),
        ('"cyan" in', '"cobblestone" in', "text encoder mine:Words"),  # only the real games have these words
        ("/ 60", "/ 30", "feature mine:Clock"),
        ("partner.status", "partner.knowledge", "task mine:Wording"),
    ],
)
def test_an_edited_input_or_task_is_named(project, data, tmp_path, old, new, cause):
    train(project.config(features="mine:Clock", task="mine:Wording"), data, tmp_path / "run")
    project.edit(old, new)
    with pytest.raises(MindCraftError, match=f"The {cause} has changed"):
        evaluate(tmp_path / "run")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"), [("1.00", "0.5"), ("rngs=rngs)", "rngs=rngs, bias_init=nnx.initializers.ones)")]
)
def test_an_edit_of_training_alone_stops_training_and_not_evaluation(project, data, tmp_path, old, new):
    results = project.sweep(data, tmp_path / "sweep")
    project.edit(old, new)
    assert evaluate(tmp_path / "sweep" / "default") == results.settings[0].scores["test"]
    with pytest.raises(MindCraftError, match="initial weights, dropout or loss"):
        project.sweep(data, tmp_path / "sweep", seeds=2)


def test_an_edited_text_encoder_gets_new_vectors_and_a_comment_keeps_the_cached_ones(project, tmp_path):
    texts, cache = [f"line {'x' * at}" for at in range(200)] + ["cyan"], tmp_path / "cache"
    assert text_vectors("mine:Words", texts, cache)["cyan"][1] == 1
    chunks = list(cache.rglob("*.npz"))
    project.edit("    width = 2", '    """Counts letters."""\n\n    width = 2  # a comment')
    text_vectors("mine:Words", texts, cache)
    assert list(cache.rglob("*.npz")) == chunks

    (word := tmp_path / "word.txt").write_text("cyan")
    project.edit('"cyan" in text', f"text == open({str(word)!r}).read()")
    assert text_vectors("mine:Words", texts, cache)["cyan"][1] == 1
    word.write_text("line x")
    assert text_vectors("mine:Words", texts, cache)["line x"][1] == 1


def test_an_encoder_that_changes_outside_its_source_gets_new_vectors(project, tmp_path, monkeypatch):
    project.edit("/ 10", '/ int(__import__("os").environ["SCALE"])')
    for scale in (1, 2, 1):
        monkeypatch.setenv("SCALE", str(scale))
        assert text_vectors("mine:Words", ["four"], tmp_path)["four"][0] == 4 / scale


@pytest.mark.slow
def test_an_encoders_folder_may_move_or_get_a_readme_but_not_other_weights(project, data, tmp_path):
    source, run = ModelFiles(TINY_BERT), tmp_path / "run"
    source.tokenizer()
    first = shutil.copytree(source.weight_files()[0].parent, tmp_path / "first")
    train(project.config(text_encoder=str(first)), data, run)
    scores, moved = evaluate(run), first.rename(tmp_path / "moved")
    with pytest.raises(MindCraftError, match="repeat its training command with the new folder"):
        evaluate(run)
    train(project.config(text_encoder=str(moved)), data, run)
    (moved / "config.json").write_text((moved / "config.json").read_text() + "\n")
    assert evaluate(run) == scores

    weights = load_file(moved / "model.safetensors")
    save_file(
        {key: -one if "pooler" in key else one for key, one in weights.items()}, moved / "model.safetensors"
    )
    with pytest.raises(MindCraftError, match=f"The text encoder {moved} has changed"):
        evaluate(run)


def test_seeds_of_two_parents_are_never_pooled_and_a_parent_may_move(project, data, tmp_path):
    parent, root = tmp_path / "parent", tmp_path / "sweep"
    train(project.config(), data, parent)
    project.sweep(data, root, init_from=parent)
    kept = shutil.copytree(parent, tmp_path / "kept")
    train(project.config(epochs=2), data, parent)
    with pytest.raises(MindCraftError, match=f"best checkpoint of init_from={parent} has changed"):
        project.sweep(data, root, init_from=parent, seeds=2)
    assert not (root / "default" / "seed1").exists()
    assert project.sweep(data, root, init_from=kept).settings[0].seeds == [0]
    assert RunFolder(root / "default" / "seed0").record.config.init_from == str(kept)


def test_a_rebuilt_dataset_is_refused_until_it_is_named_and_then_said(project, tmp_path):
    data, run, folds = build_small(tmp_path), tmp_path / "run", tmp_path / "folds"
    train(project.config(), data, run)
    scores = crossval(project.config(), data, folds, folds=2)
    old = shutil.copytree(data, tmp_path / "old")
    build_small(tmp_path, first_seed=50)
    for folder in (run, folds):
        with pytest.raises(MindCraftError, match=f"The dataset in {data} (has changed|is not the one)"):
            evaluate(folder)
    assert evaluate(folds, data_dir=old) == json.loads(json.dumps(scores))
    assert "on another dataset than the run's own" in evaluate(run, data_dir=data)["status"]["warnings"][0]


def test_the_commit_of_outside_code_is_recorded(project, data, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "mine.py"], ["commit", "-m", "Add a model"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    train(project.config(), data, tmp_path / "run")
    assert RunFolder(tmp_path / "run").record.commits == {"mine": {"commit": commit, "edited": False}}
    project.edit("SIGN * head", "-head")
    with pytest.raises(MindCraftError, match=f"mine was at commit {commit[:12]}"):
        evaluate(tmp_path / "run")


def test_a_run_without_pins_is_pinned_when_it_is_next_used(project, data, tmp_path):
    train(project.config(), data, run := tmp_path / "run")
    record = json.loads((run / "run.json").read_text())
    del record["pins"], record["commits"]
    (run / "run.json").write_text(json.dumps(record))
    project.edit(*(renamed := ("self.heads", "self.outputs")))
    with pytest.raises(MindCraftError, match=r"has no params\.outputs"):  # so this code is not pinned
        evaluate(run)
    project.edit(*reversed(renamed))
    evaluate(run)
    assert json.loads((run / "run.json").read_text()).keys() - record.keys() == {"pins"}
    project.edit("SIGN * head", "-head")
    with pytest.raises(MindCraftError, match="has changed"):
        evaluate(run)


@pytest.mark.slow
@pytest.mark.parametrize("stored", STORED_PINS, ids=lambda stored: stored["preset"])
def test_the_built_in_models_still_match_the_pins_that_runs_have_stored(stored):
    """If this fails, every stored run of that model is refused. Never regenerate the file."""
    config = load_config(stored["preset"], **stored["settings"])
    pin = model_probe(config, stored["text_width"]).prediction
    assert pin.matches(Pin(**stored["pin"])), asdict(pin)
    other = load_config(stored["preset"], **stored["settings"] | stored["change"])
    assert not np.allclose(
        model_probe(other, stored["text_width"]).prediction.behaviour, pin.behaviour, atol=1e-3
    )
