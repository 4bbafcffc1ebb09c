"""Games are known by their content along a run's whole ancestry, and a tainted score says so."""

import json
import shutil
from dataclasses import replace

import pytest

from mindcraft_jax import MindCraftError, build, crossval, evaluate, read_games, train, write_transcript
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.evaluation.leaks import seen_before
from tests.small import build_small, random_game, small_config
from tests.training.runs import train_words


def warnings(run, **options):
    """All but the flag of a single answer, which is a task's own."""
    tasks = evaluate(run, **options).values()
    (said,) = {tuple(text for text in task["warnings"] if "only one answer" not in text) for task in tasks}
    return list(said)


def dataset_of(folder, *games):
    write_transcript(games, folder / "games.jsonl")
    build(folder / "games.jsonl", folder / "data")
    return folder / "data"


@pytest.fixture
def run(small_run, tmp_path):
    """It trained on games 0 to 7, and 8 and 9 chose its checkpoint."""
    return shutil.copytree(small_run, tmp_path / "run")


@pytest.fixture(scope="module")
def disguised(tmp_path_factory):
    """Games 0 and 8 as test games under other names, and new training games under the old names."""
    new = [replace(random_game(100 + at, split="train"), name=f"game{at}") for at in range(2)]
    copies = [replace(random_game(at, split="test"), name=f"fresh{at}") for at in (0, 8)]
    return dataset_of(tmp_path_factory.mktemp("disguised"), *new, *copies)


def test_copies_under_other_names_are_named_in_json_table_and_store(mindcraft, run, disguised):
    said = warnings(run, data_dir=disguised)
    assert said == [
        "The scores are too high: the model was trained on 1 of the 2 test games "
        "(such as fresh0, a copy of game0).",
        "The scores are optimistic: 1 of the 2 test games (such as fresh8, a copy of game8) chose the "
        "checkpoint of the model.",
    ]
    table = mindcraft("evaluate", run, "--data-dir", disguised).out
    (stored,) = run.glob("evaluation/test-*/scores.json")
    assert all(text in table and text in stored.read_text() for text in said)


def test_only_games_that_were_really_seen_are_called_so(run, disguised):
    assert warnings(run) == warnings(run, data_dir=disguised, split="train") == []
    assert "2 of the 2 validation games (such as game8) chose" in warnings(run, split="validation")[0]
    assert warnings(run, split="validation", checkpoint="last") == []


def test_without_early_stopping_nothing_is_chosen_or_best(mindcraft, small_data, tmp_path):
    result = mindcraft(*train_words(small_data, tmp_path, "early_stopping=false"))
    assert "epoch 2: " in result.err and "best" not in result.err
    assert warnings(tmp_path, split="validation") == []


def test_a_run_of_the_first_release_is_followed_through_its_dataset(run, disguised):
    wanted, record = warnings(run, data_dir=disguised), json.loads((run / "run.json").read_text())
    del record["dataset"]["digests"], record["ancestors"]
    (run / "run.json").write_text(json.dumps(record))
    assert warnings(run, data_dir=disguised) == wanted


def test_a_chain_of_init_from_is_remembered_after_its_folders_are_gone(run, small_data, disguised, tmp_path):
    other, parent, child = build_small(tmp_path, first_seed=50), tmp_path / "parent", tmp_path / "child"
    train(small_config(init_from=run, epochs=1), other, parent)
    with pytest.raises(MindCraftError, match=f"descends from {run}, which has seen 10 of these games"):
        crossval(small_config(init_from=parent), small_data, tmp_path / "folds")
    train(small_config(init_from=parent, epochs=1), other, child)
    for folder in (run, parent):
        shutil.rmtree(folder)
    trained, chose = warnings(child, data_dir=disguised)
    assert f"ancestor {run} was trained on 1 of the 2 test games" in trained
    assert f"chose the checkpoint of the init_from ancestor {run}" in chose


def test_a_name_of_the_release_is_one_game_however_it_was_read(small_data, tmp_path):
    name = "141_212_108_99_20210325_121618"
    game = replace(next(iter(read_games(small_data.parent / "games.jsonl"))), name=name)
    dataset = Dataset(dataset_of(tmp_path, game, random_game(1, split="train")))
    assert seen_before([name, "game1"], dataset, {name: "other", "game1": "other"}) == {name: name}
