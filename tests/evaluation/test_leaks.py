"""Games are known by their content along a run's whole ancestry, and a tainted score says so."""

import json
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest

from mindcraft_jax import (
    MindCraftError,
    build,
    crossval,
    evaluate,
    export_weights,
    import_weights,
    read_games,
    train,
    write_transcript,
)
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.experiments.cross_validation import assign_folds, hold_out
from mindcraft_jax.runs.ancestry import seen_before
from tests.small import build_small, random_game, small_config
from tests.training.runs import train_words


def warnings(run, **options):
    """All but those of a single answer and of another dataset, which have tests of their own."""
    tasks = evaluate(run, **options).values()
    (said,) = {
        tuple(text for text in task["warnings"] if not re.search("only one answer|another dataset", text))
        for task in tasks
    }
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
    trained, chose = said
    assert all(part in trained for part in ("trained on 1 of the 2", "fresh0", "copy of game0"))
    assert all(part in chose for part in ("1 of the 2", "fresh8", "copy of game8", "checkpoint"))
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
    (run / "run.json").write_text(json.dumps(record | {"format_version": 1}))
    shutil.rmtree(run / "evaluation")
    assert warnings(run, data_dir=disguised) == wanted


def test_a_chain_of_init_from_is_remembered_after_its_folders_are_gone(run, small_data, disguised, tmp_path):
    other, parent, child = build_small(tmp_path, first_seed=50), tmp_path / "parent", tmp_path / "child"
    train(small_config(init_from=run, epochs=1), other, parent)
    with pytest.raises(MindCraftError, match=f"from {run}.*seen 10 "):
        crossval(small_config(init_from=parent), small_data, tmp_path / "folds")
    train(small_config(init_from=parent, epochs=1), other, child)
    for folder in (run, parent):
        shutil.rmtree(folder)
    trained, chose = warnings(child, data_dir=disguised)
    assert f"ancestor {run}" in trained
    assert "trained on 1 of the 2" in trained
    assert f"ancestor {run}" in chose
    assert "checkpoint" in chose


def test_a_name_of_the_release_is_one_game_however_it_was_read(small_data, tmp_path):
    name = "141_212_108_99_20210325_121618"
    game = replace(next(iter(read_games(small_data.parent / "games.jsonl"))), name=name)
    dataset = Dataset(dataset_of(tmp_path, game, random_game(1, split="train")))
    assert seen_before(dataset.games(), {name: "other", "game1": "other"}) == {name: name}


def reworded(game, change):
    return replace(game, utterances=tuple(replace(line, text=change(line.text)) for line in game.utterances))


def reseated(game):
    def swapped(events):
        return tuple(replace(event, player=3 - event.player) for event in events)

    return replace(game, utterances=swapped(game.utterances), reports=swapped(game.reports))


DISGUISES = {
    "spaces": lambda game: reworded(game, lambda text: f"{text.replace(' ', '  ')} "),
    "capitals": lambda game: reworded(game, str.title),
    "seats": reseated,
    "plan": lambda game: replace(game, plan=None),
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_a_disguised_copy_is_known_and_kept_out_of_other_splits(run, tmp_path, disguise):
    copy = replace(disguise(random_game(0, split="test")), name="copy")
    data = dataset_of(tmp_path, random_game(0, split="train"), random_game(50, split="train"), copy)
    assert Dataset(data).metadata["copies_left_out"] == {"game0": "copy"}
    assert [game.name for game in Dataset(data).games()] == ["game50", "copy"]
    assert "(such as copy, a copy of game0)" in warnings(run, data_dir=data)[0]


@pytest.mark.parametrize("own_folds", [False, True])
def test_copies_share_a_fold_and_a_side_of_early_stopping(own_folds):
    games = [random_game(at, fold=at % 3 if own_folds else None) for at in range(12)]
    games += [
        replace(reseated(game), name=f"{game.name}-copy", fold=2 if own_folds else None) for game in games
    ]
    for part in (*assign_folds(games, 3).values(), *hold_out(games, 0)):
        assert set(Counter(game.name.removesuffix("-copy") for game in part).values()) == {2}


def test_an_export_is_held_to_the_rules_of_its_run(run, small_data, tmp_path):
    export_weights(run, file := tmp_path / "model.safetensors")
    assert str(tmp_path).encode() not in file.read_bytes()
    import_weights(file, imported := tmp_path / "imported")
    assert warnings(imported, data_dir=small_data) == []
    assert warnings(imported, data_dir=small_data, split="train") == warnings(run, split="train")
    with pytest.raises(MindCraftError, match="has seen 10 of these games"):
        crossval(small_config(init_from=imported), small_data, tmp_path / "folds")
