"""A run knows what it depends on by content, and no command computes with anything that has changed since."""

import json
import shutil
import subprocess
from dataclasses import asdict

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from mindcraft_jax import (
    Dataset,
    LiveObserver,
    MindCraftError,
    crossval,
    evaluate,
    export_weights,
    import_weights,
    load_config,
    load_model,
    perturb,
    predict,
    train,
)
from mindcraft_jax.encoders.cache import text_vectors
from mindcraft_jax.encoders.model_files import ModelFiles
from mindcraft_jax.game.views import Question
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.pins import Pin
from mindcraft_jax.tasks.beliefs import BeliefTask
from mindcraft_jax.tasks.losses import weighted_loss
from mindcraft_jax.training import model_probe
from tests.dataset.corpora import files_in
from tests.paths import ROOT, TINY_BERT
from tests.small import build_small

TARGET = BeliefTask.target
STORED_PINS = json.loads((ROOT / "tests" / "data" / "pins.json").read_text())


def test_every_command_that_computes_refuses_an_edited_model_until_the_edit_is_undone(
    project, data, tmp_path
):
    root, file = tmp_path / "sweep", tmp_path / "model.safetensors"
    table, run = str(project.sweep(data, root)), root / "default" / "seed0"
    export_weights(run, file)
    project.edit("SIGN = 1", "SIGN = -1", "mine_helpers.py")
    commands = [
        lambda: project.sweep(data, root),
        lambda: project.sweep(data, root, seeds=2),
        lambda: train(project.config(epochs=2), data, run),
        lambda: evaluate(run, split="train"),
        lambda: perturb(run, "no-chat"),
        lambda: LiveObserver(run, player=1),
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
        evaluate(tmp_path / "run", split="train")


def test_an_edit_that_acts_only_on_large_activations_is_noticed(project, data, tmp_path):
    train(project.config(), data, tmp_path / "run")
    project.edit("* noise for", ".clip(-20, 20) * noise for")
    with pytest.raises(MindCraftError, match="code of the model"):
        evaluate(tmp_path / "run", split="train")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"), [("1.00", "0.5"), ("rngs=rngs)", "rngs=rngs, bias_init=nnx.initializers.ones)")]
)
def test_an_edit_of_training_alone_stops_training_and_not_evaluation(project, data, tmp_path, old, new):
    results = project.sweep(data, tmp_path / "sweep")
    project.edit(old, new)
    shutil.rmtree(tmp_path / "sweep" / "default" / "seed0" / "evaluation")
    scores = evaluate(tmp_path / "sweep" / "default" / "seed0")["status"]
    assert scores["log_loss"] == results.settings[0].scores["test"]["status"]["log_loss"]
    assert "trained by other code" in " ".join(scores["warnings"])
    with pytest.raises(MindCraftError, match="initial weights, dropout, loss"):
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

    def scored_again():
        shutil.rmtree(run / "evaluation", ignore_errors=True)
        return evaluate(run)

    scores, moved = scored_again(), first.rename(tmp_path / "moved")
    with pytest.raises(MindCraftError, match="repeat its training command with the new folder"):
        scored_again()
    train(project.config(text_encoder=str(moved)), data, run)
    (moved / "config.json").write_text((moved / "config.json").read_text() + "\n")
    assert scored_again() == scores

    weights = load_file(moved / "model.safetensors")
    save_file(
        {key: -one if "pooler" in key else one for key, one in weights.items()}, moved / "model.safetensors"
    )
    with pytest.raises(MindCraftError, match=f"The text encoder {moved} has changed"):
        scored_again()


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


def test_a_rebuilt_dataset_is_said_beside_old_scores_and_is_scored_only_when_named(project, tmp_path):
    data, run, folds = build_small(tmp_path), tmp_path / "run", tmp_path / "folds"
    train(project.config(), data, run)
    scores = crossval(project.config(), data, folds, folds=2)
    old = shutil.copytree(data, tmp_path / "old")
    build_small(tmp_path, first_seed=50)
    for folder in (run, folds):
        assert "has been rebuilt" in evaluate(folder)["status"]["warnings"][-1]
    with pytest.raises(MindCraftError, match=f"The dataset in {data} has changed"):
        evaluate(run, split="train")
    with pytest.raises(MindCraftError, match="is not the one"):
        evaluate(folds, data_dir=data)
    assert evaluate(folds, data_dir=old)["status"]["by_seed"] == scores["status"]["by_seed"]
    assert "on another dataset than the run's own" in evaluate(run, data_dir=data)["status"]["warnings"][0]


def test_the_commit_of_outside_code_is_recorded(project, data, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "mine.py"], ["commit", "-m", "Add a model"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    train(project.config(), data, tmp_path / "run")
    assert RunFolder(tmp_path / "run").record.code.commits["mine"] == {"commit": commit, "edited": False}
    project.edit("SIGN * head", "-head")
    assert f"mine at commit {commit[:12]}" in evaluate(tmp_path / "run")["status"]["warnings"][-1]
    with pytest.raises(MindCraftError, match=f"mine at commit {commit[:12]}"):
        evaluate(tmp_path / "run", split="train")


def test_a_run_without_pins_is_pinned_when_it_trains_on(project, data, tmp_path):
    train(project.config(), data, run := tmp_path / "run")
    pins = RunFolder(run).record.pins
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | {"pins": {}}))
    train(project.config(epochs=2), data, run)
    assert RunFolder(run).record.pins == pins


@pytest.fixture
def patch_package(monkeypatch):
    """Edits the package in this process, which has cached what the code gave before."""

    def patch(*arguments):
        monkeypatch.setattr(*arguments)
        model_probe._cached.cache_clear()

    yield patch
    model_probe._cached.cache_clear()


def own_answer(task, question):
    return TARGET(task, Question(question.partner, question.own))


PACKAGE_EDITS = {
    "loss": ("mindcraft_jax.training.train.weighted_loss", lambda *given: -100 * weighted_loss(*given)),
    "optimiser": ("mindcraft_jax.training.optimizer.learning_rate", lambda config: -config.learning_rate),
    "task status": ("mindcraft_jax.tasks.beliefs.BeliefTask.target", own_answer),
}


@pytest.mark.parametrize("what", PACKAGE_EDITS)
def test_an_edited_loss_optimiser_or_target_stops_resuming_and_new_seeds(
    project, data, tmp_path, patch_package, what
):
    project.sweep(data, root := tmp_path / "sweep")
    patch_package(*PACKAGE_EDITS[what])
    project.edit("SIGN = 1", "SIGN = +1", "mine_helpers.py")  # a real edit would make a new version too
    before = files_in(root)
    with pytest.raises(MindCraftError, match=f"{what} .*has changed"):
        project.sweep(data, root, seeds=2)
    with pytest.raises(MindCraftError, match=f"{what} .*has changed"):
        train(project.config(epochs=2), data, root / "default" / "seed0")
    assert files_in(root) == before
    train(project.config(seed=1), data, root / "default" / "seed1")
    with pytest.raises(MindCraftError, match="cannot be scored together"):
        evaluate(root / "default")


def test_another_version_of_jax_strands_no_run_and_hides_no_edit(project, data, tmp_path):
    train(project.config(), data, run := tmp_path / "run")
    record = json.loads((run / "run.json").read_text())
    record["pins"]["training"] |= {"identity": "another trace", "libraries": "jax 0.1"}
    (run / "run.json").write_text(json.dumps(record))
    assert train(project.config(epochs=2), data, run)["epochs"] == 2
    project.edit("1.00", "0.5")
    with pytest.raises(MindCraftError, match="has changed"):
        train(project.config(epochs=3), data, run)


def test_a_syntax_error_in_an_outside_module_is_a_message(project, data, tmp_path):
    train(project.config(), data, run := tmp_path / "run")
    project.edit("class Words(TextEncoder):", "class Words(TextEncoder)")
    assert evaluate(run)["status"]["count"]
    with pytest.raises(MindCraftError, match=r"mine\.py has a syntax error at line \d+"):
        train(project.config(epochs=2), data, run)


@pytest.mark.slow
@pytest.mark.parametrize("stored", STORED_PINS, ids=lambda stored: stored["preset"])
def test_the_built_in_models_still_match_the_pins_that_runs_have_stored(stored):
    """If this fails, every stored run of that model is refused. Never regenerate the file."""
    config = load_config(stored["preset"], **stored["settings"])
    pin = model_probe.model_pin(config, stored["text_width"])
    assert pin.matches(Pin(**stored["pin"])), asdict(pin)
    other = load_config(stored["preset"], **stored["settings"] | stored["change"])
    assert not np.allclose(
        model_probe.model_pin(other, stored["text_width"]).behaviour, pin.behaviour, atol=1e-3
    )
