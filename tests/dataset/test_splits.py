import json
import shutil
from dataclasses import replace

import pytest

from mindcraft_jax.data import splits
from mindcraft_jax.data.builder import build
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.game.types import Belief, Report
from mindcraft_jax.game.vocabulary import MATERIALS
from tests.dataset.corpora import copy_samples, game, split_file, transcript
from tests.paths import SAMPLES


def assignment(data_dir):
    return {game.name: game.split for game in Dataset(data_dir).games()}


def with_pairs(name, pairs, collection="main_logs", unpaired=0):
    asked = [
        Report(0, 1, Belief("self", material), Belief("self", material), Belief("self"))
        for material in MATERIALS[: pairs + unpaired]
    ]
    reports = (*asked, *(report.mirrored() for report in asked[:pairs]))
    return replace(game(name, None, collection=collection), reports=reports)


def test_the_authors_rule_ranks_by_pairs_then_path_and_splits_new_logs_apart():
    games = [
        with_pairs("a", 2, "saved_logs"),
        with_pairs("b", 2),
        with_pairs("c", 0, unpaired=15),
        *(with_pairs(name, 1) for name in "gfed"),
        with_pairs("x", 0, "new_logs"),
        with_pairs("y", 9, "new_logs"),
    ]
    assert splits.splits_of_games(games).by_game == {
        **{"b": "test", "a": "validation", "d": "train", "e": "train", "f": "train"},
        **{"g": "test", "c": "validation", "y": "test", "x": "validation"},
    }


def test_one_game_alone_builds(mindcraft, tmp_path, data_dir):
    done = mindcraft("build", transcript(tmp_path, game("a", None)), "--data-dir", data_dir)
    assert assignment(data_dir) == {"a": "test"}
    assert "the authors' rule" in done.out
    assert "not the official split" in done.out
    assert "evaluation only" in done.err


def test_the_flag_beats_the_file_in_the_data_which_beats_split_keys(mindcraft, tmp_path, data_dir):
    games = transcript(tmp_path / "games", game("a", "train")).parent
    assert "split keys" in mindcraft("build", games, "--data-dir", data_dir).out
    assert assignment(data_dir) == {"a": "train"}
    split_file(games / "dataset_splits.json", validation=["a"])
    assert "dataset_splits.json" in mindcraft("build", games, "--data-dir", data_dir).out
    assert assignment(data_dir) == {"a": "validation"}
    mine = split_file(tmp_path / "mine.json", test=["a"])
    assert "mine.json" in mindcraft("build", games, "--data-dir", data_dir, "--splits", mine).out
    assert assignment(data_dir) == {"a": "test"}


def test_unlisted_games_are_left_out_and_absent_ones_give_a_warning(mindcraft, tmp_path, data_dir):
    games = transcript(tmp_path, *map(game, ["a", "b", "c/d", "unlisted"]))
    file = split_file(
        tmp_path / "s.json",
        training=["data/main_logs/a/", "main_logs/ghost", "c/d"],
        test=["x\\b"],
        validaton=[],
    )
    done = mindcraft("build", games, "--data-dir", data_dir, "--splits", file)
    assert assignment(data_dir) == {"a": "train", "c/d": "train", "b": "test"}
    assert "unlisted" in done.out
    assert "not found (1): ghost" in done.err
    assert "Did you mean 'validation'" in done.err
    metadata = Dataset(data_dir).metadata
    assert (metadata["left_out"], metadata["absent"]) == (["unlisted"], ["ghost"])


@pytest.mark.parametrize(
    "keys", [("train", "val", "test"), ("Training", "Validation", "Test"), ("TRAIN", "valid ", "testing")]
)
def test_a_split_may_go_by_its_usual_names(tmp_path, data_dir, keys):
    file = split_file(tmp_path / "s.json", **{key: [name] for key, name in zip(keys, "abc", strict=True)})
    build(transcript(tmp_path, *map(game, "abc")), data_dir, splits=file)
    assert assignment(data_dir) == {"a": "train", "b": "validation", "c": "test"}


def test_a_game_without_a_split_key_among_games_with_one_is_left_out(tmp_path, data_dir):
    assert build(transcript(tmp_path, game("a"), game("b", None)), data_dir).metadata["left_out"] == ["b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"training": ["main_logs/a"], "test": ["saved_logs/a"]}', "a is in both train and test"),
        ('{"training": ["a"', "cut off"),
        ('{"test": ["a"], "training": ["b"], "test": []}', "the key 'test' is repeated"),
        ('["a"]', "maps 'training'"),
        ('{"training": "a"}', "'training' must be a list"),
        ('{"training": ["other"]}', "None of the games"),
        (None, "cannot be read"),
    ],
)
def test_a_bad_split_file_is_named_and_nothing_is_written(mindcraft, tmp_path, data_dir, content, cause):
    file = tmp_path / "bad.json"
    if content:
        file.write_text(content)
    done = mindcraft("build", transcript(tmp_path, game("a")), "--data-dir", data_dir, "--splits", file)
    assert done.code == 2
    assert cause in done.err
    assert "bad.json" in done.err
    assert not data_dir.parent.exists()


def test_a_release_folder_follows_its_own_split_file(tmp_path, data_dir):
    games = copy_samples(tmp_path / "games")
    paths = [f"saved_logs/{path.name}" for path in (games / "saved_logs").iterdir()]
    split_file(games / "dataset_splits.json", training=paths)
    metadata = build(games, data_dir).metadata
    assert (metadata["games"], len(metadata["left_out"])) == ({"train": 3}, 3)


def test_the_real_split_file_is_the_official_one(real_games, data_dir):
    build(real_games / "games.jsonl", data_dir, splits=real_games / "dataset_splits.json")
    dataset = Dataset(data_dir)
    assert dataset.official_split == "2021 (56 of 102 games)"
    stated = map(json.loads, (real_games / "games.jsonl").read_text().splitlines())
    assert assignment(data_dir) == {entry["game"]: entry["split"] for entry in stated}


def test_the_real_games_in_another_split_give_a_warning(mindcraft, real_games, tmp_path, data_dir):
    official = json.loads((real_games / "dataset_splits.json").read_text())
    file = split_file(tmp_path / "s.json", training=official["validation"], test=official["training"])
    done = mindcraft("build", real_games / "games.jsonl", "--data-dir", data_dir, "--splits", file)
    assert "not its official split" in done.err
    assert Dataset(data_dir).metadata["copies"] == []


def test_control_codes_in_a_left_out_name_do_not_reach_the_terminal(mindcraft, tmp_path, data_dir):
    for name in ("a", "b\x1b[2J"):
        shutil.copytree(SAMPLES / "saved_logs" / "10_0_0_7_20210318_093000", tmp_path / "games" / name)
    file = tmp_path / "splits\x1b[1m.json"
    file.write_text(json.dumps({"train": ["a", "absent\x1b[3m"]}))
    done = mindcraft("build", tmp_path / "games", "--data-dir", data_dir, "--splits", file)
    assert (done.code, "\x1b" in done.out + done.err) == (0, False)
    assert ("[2J" in done.out, "[1m" in done.out, "[3m" in done.err) == (True, True, True)
