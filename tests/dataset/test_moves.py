"""Dialogue-move labels on their way into a dataset, and several downloads as one."""

import json
import shutil
from dataclasses import replace

import pytest

from mindcraft_jax import Dataset, MindCraftError, build, read_games
from mindcraft_jax.game.formats.logs import DAY
from mindcraft_jax.game.formats.moves import read_label_file
from mindcraft_jax.game.formats.writing import write_release_game
from mindcraft_jax.game.types import Utterance
from tests.small import random_game

RECIPE = ("RED_WOOL", "GOLD_BLOCK", "SOUL_SAND")


def write(folder, name, *lines, **fields):
    game = replace(random_game(0), name=name, utterances=lines, reports=(), **fields)
    write_release_game(game, folder / name)
    return folder


def key(game, clock, account):
    return f"main_logs/{game}/mcc_{game}.log#[{clock}]:{account}>"


def labels(folder, entries, encoding="utf-8"):
    (folder / "labels.json").write_text(json.dumps(entries), encoding)
    return folder / "labels.json"


def test_labels_go_by_account_and_clock_and_what_is_left_is_reported(mindcraft, tmp_path):
    lines = (Utterance(1, 1, "hi"), Utterance(1, 1, "again"), Utterance(1, 2, "yo"), Utterance(9, 2, "red"))
    games = write(tmp_path / "games", "late", *lines, accounts=(2, 1), start=DAY - 5)
    entries = {
        key("late", "23:59:56", 2): "OPENING#IGNORE#IGNORE#IGNORE",
        key("late", "00:00:04", 1): "#".join(["Statement-Recipe", *RECIPE, "IGNORE"]),
        key("late", "00:00:04", 2): "other#IGNORE#IGNORE#IGNORE",
        key("gone", "00:00:04", 2): "other#IGNORE#IGNORE#IGNORE",
    }
    file = labels(tmp_path, entries, "utf-16")
    out = mindcraft("build", games, "--data-dir", tmp_path / "data", "--moves", file).out
    (game,) = Dataset(tmp_path / "data").games()
    assert [(line.move, line.items) for line in game.utterances] == [
        ("OPENING", ()),
        (None, ()),
        (None, ()),
        ("Statement-Recipe", RECIPE),
    ]
    assert "2 of 4" in out
    assert "(1): late at 00:00:04, account 2" in out and "(1): gone" in out


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"training": ["a"]}, "expected entries like"),
        ({}, "has no labels"),
        ([], "expected an object"),
        ({key("a", "10:00:00", 1): "Statement-Recipy#IGNORE"}, "unknown move"),
        ({key("a", "10:00:00", 1): "other#RED_WOL"}, "Did you mean 'RED_WOOL'"),
        ({key("a", "10:00:00", 1): "other" + "#RED_WOOL" * 4}, "at most 3 items"),
    ],
)
def test_a_bad_label_file_names_its_fault(tmp_path, entries, message):
    with pytest.raises(MindCraftError, match=message):
        read_label_file(labels(tmp_path, entries))


def test_the_authors_own_file_is_read_whole(real_games):
    by_game = read_label_file(real_games / "dialogue_move_labels.json")
    assert (len(by_game), sum(len(game.labels) for game in by_game.values())) == (129, 2899)


def test_labels_of_a_log_that_has_lost_a_line_are_left_out(tmp_path):
    write(tmp_path, "a", Utterance(1, 1, "hi", "OPENING"), Utterance(2, 1, "bye", "CLOSING"))
    log = tmp_path / "a" / "mcc_a.log"
    log.write_text("".join(line for line in log.read_text().splitlines(True) if "> hi" not in line))
    (game,) = read_games(tmp_path)
    assert game.utterances == (Utterance(2, 1, "bye"),) and "labels 2 lines" in game.warnings[0]


def test_two_downloads_share_their_games_and_take_the_fuller_split_file(mindcraft, tmp_path):
    old = write(tmp_path / "2021" / "main_logs", "a", Utterance(1, 1, "hi")).parent
    new = shutil.copytree(old, tmp_path / "2023")
    write(new / "new_logs", "b", Utterance(1, 1, "yo"))
    (old / "dataset_splits.json").write_text('{"training": ["a"]}')
    (new / "dataset_splits.json").write_text('{"training": ["a"], "test": ["b"]}')
    assert (
        mindcraft("build", old, shutil.make_archive(new, "zip", new), "--data-dir", tmp_path / "d").code == 0
    )
    assert [(game.name, game.split) for game in Dataset(tmp_path / "d").games()] == [
        ("a", "train"),
        ("b", "test"),
    ]
    write(new / "main_logs", "a", Utterance(1, 1, "another game"))
    with pytest.raises(MindCraftError, match="named 'a'"):
        build([old, new], tmp_path / "d")
