"""No command changes a file that it did not write. It works around the file, or refuses and names it."""

import random
import shutil

import pytest

from mindcraft_jax import export_questions, export_weights, train
from mindcraft_jax.own_files import refuse_foreign
from mindcraft_jax.storage import absolute, write_json_lines
from tests.lab.asking.scripted_server import serving
from tests.small import SMALL_OVERRIDES, small_config
from tests.training.runs import at_step, saved_steps, train_words

TRAINING = ["transformer", "--data-dir", "data", "--workdir", "out", *SMALL_OVERRIDES]
COMMANDS = {
    "train": ["train", *TRAINING],
    "sweep": ["sweep", *TRAINING, "together=1"],
    "crossval": ["crossval", *TRAINING, "folds=3"],
    "evaluate": ["evaluate", "run", "--data-dir", "data"],
    "compare": ["compare", "run", "run"],
    "score": ["score", "answers.jsonl", "--data-dir", "data", "--workdir", "out"],
    "ask": ["ask", "--model", "tiny", "--tasks", "status", "--data-dir", "data", "--workdir", "out"],
    "import-weights": ["import-weights", "model.safetensors", "--workdir", "out"],
    "export-weights": ["export-weights", "run", "out/model.safetensors"],
    "build": ["build", "games.jsonl", "--data-dir", "out"],
    "simulate": ["simulate", "out", "--games", "1", "--no-video"],
    "analyze": ["analyze", "games.jsonl", "--out", "out"],
    "report": ["report", "run", "--data-dir", "data", "--out", "out"],
}
QUICK = ("train", "evaluate", "score", "import-weights", "export-weights")
CONTENTS = (
    b"my notes\n",
    b"",
    b"\x80\x02\x00binary",
    b'{"accuracy": 0.9}',
    b'{"format_version": 1, "mine": true}\n',
    b'{"epoch": 1, "loss": 0.5}\n{"epoch": 2, "loss": 0.4}\n',
    b'{"game": "g", "view": 1, "step": 3, "task": "status", "probabilities": {}}\n',
    b"[1, 2]",
)
RESULTS = ("run.json", "metrics.jsonl", "result.json", "sweep.json", "scores.json", "predictions.jsonl")


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def inputs(small_data, small_run, tmp_path_factory):
    """A folder with everything that the commands read."""
    folder = tmp_path_factory.mktemp("inputs")
    shutil.copytree(small_data, folder / "data")
    shutil.copytree(small_run, folder / "run", ignore=shutil.ignore_patterns("evaluation"))
    shutil.copy(small_data.parent / "games.jsonl", folder)
    export_weights(small_run, folder / "model.safetensors")
    asked = [one for one in export_questions(small_data) if one["task"] == "status"]
    answers = [{"id": one["id"], "predicted": "YES"} for one in asked]
    write_json_lines(absolute(folder / "answers.jsonl"), answers)
    return folder


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving() as server:
        yield server.url


def places_to_plant(rng, before, after, *, rerun):
    """Where the command writes, and beside that. On a rerun, a file of ours can be replaced by the user's."""
    written = sorted(path for path in after if path not in before and "tfevents" not in path.name)
    outside_orbax = [path for path in written if "checkpoints" not in path.parts]
    same = [path for path in outside_orbax if path.name in RESULTS] if rerun else outside_orbax
    folders = sorted({folder for path in written for folder in path.parents[:-1] if folder.name != "d"})
    beside = [folder / name for folder in folders for name in ("notes.txt", "7/model.pt")]
    return {rng.choice(some) for some in rng.choice([[same], [beside], [same, beside]]) if some}


@pytest.mark.parametrize(
    ("command", "trials"),
    [(name, 4) for name in QUICK]
    + [pytest.param(name, 12 if name in QUICK else 4, marks=pytest.mark.slow) for name in COMMANDS],
)
def test_no_command_changes_a_foreign_file(
    mindcraft, inputs, endpoint, tmp_path, monkeypatch, command, trials
):
    rng = random.Random(f"{command} {trials}")
    words = COMMANDS[command] + ["--endpoint", endpoint] * (command == "ask")
    monkeypatch.chdir(done := shutil.copytree(inputs, tmp_path / "done"))
    assert mindcraft(*words).code == 0
    before, after = list(files(inputs)), list(files(done))
    for trial in range(trials):
        rerun = trial % 2 == 1
        monkeypatch.chdir(shutil.copytree(done if rerun else inputs, tmp_path / str(trial)))
        places = places_to_plant(rng, before, after, rerun=rerun)
        places |= {rng.choice([path for path in sorted(before) if path.parts[0] == "data"]).with_name("mine")}
        # An empty log of metrics is what a run begins with.
        planted = {path: rng.choice(CONTENTS) or b"\n" * (path.name == "metrics.jsonl") for path in places}
        for path, content in planted.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

        result = mindcraft(*words, *["epochs=3"] * (rerun and "epochs=2" in words))
        assert {path: path.read_bytes() for path in planted} == planted, result.err
        # A game or a checkpoint may be named by its folder.
        names = [path.name for path in planted] + [str(path.parent) for path in planted if path.parts[2:]]
        named = any(name in result.err for name in names)
        assert result.code == 0 or named or "already holds a run" in result.err, (planted, result.err)


@pytest.mark.parametrize("name", ["metrics.jsonl", "result.json", "run.json", "checkpoints/best/7/model.pt"])
def test_train_names_the_file_in_its_way_and_writes_nothing(mindcraft, small_data, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"epoch": 1}')
    before, result = files(tmp_path), mindcraft(*train_words(small_data, tmp_path))
    assert (result.code, files(tmp_path)) == (2, before)
    assert str(tmp_path / name) in result.err


def test_sweep_refuses_someones_sweep_json_before_it_trains(mindcraft, small_data, tmp_path):
    (tmp_path / "sweep.json").write_text('{"method": "bayes"}')
    before = files(tmp_path)
    result = mindcraft("sweep", "transformer", "--data-dir", small_data, "--workdir", tmp_path)
    assert (result.code, files(tmp_path)) == (2, before)
    assert str(tmp_path / "sweep.json") in result.err


def test_a_run_without_its_record_is_not_adopted(mindcraft, small_run, small_data, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run", ignore=shutil.ignore_patterns("run.json"))
    before, result = files(run), mindcraft(*train_words(small_data, run, "learning_rate=0.5"))
    assert (result.code, "has no run.json" in result.err, files(run)) == (2, True, before)


def test_a_note_put_into_a_checkpoint_during_training_keeps_it(small_run, small_data, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run")
    note = run / "checkpoints" / "latest" / "32" / "arrays" / "notes.txt"
    with at_step(33, lambda: note.write_text("mine")):
        train(small_config(epochs=3), small_data, run)
    assert (note.read_text(), saved_steps(run)) == ("mine", [32, 48])


def test_what_a_file_manager_leaves_is_passed_over(mindcraft, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(here := shutil.copytree(inputs, tmp_path / "here"))
    for path in list(here.rglob("*")):
        for name in (".DS_Store", f"._{path.name}"):
            (path.parent / name).write_bytes(b"\0\5\26\7")
    assert mindcraft("build", "games.jsonl", "--data-dir", "data").code == 0
    result = mindcraft(*train_words("data", "run", "epochs=3"))
    assert (result.code, "warning" in result.err, saved_steps(here / "run")) == (0, False, [48])


def test_our_own_file_is_known_wherever_it_is_cut(small_run, tmp_path):
    content, path = (small_run / "metrics.jsonl").read_bytes(), absolute(tmp_path / "metrics.jsonl")
    keys = ("epoch", "step", "loss", "validation_f1")
    for length in range(1, len(content)):
        path.write_bytes(content[:length])
        refuse_foreign(path, keys)
    path.write_bytes(content + b"my remark")
    with pytest.raises(ValueError, match="in the way"):
        refuse_foreign(path, keys)
