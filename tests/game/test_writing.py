import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.logs import DAY
from mindcraft_jax.game.formats.reading import ReadOptions, read_games
from mindcraft_jax.game.formats.writing import write_release_game, write_transcript
from mindcraft_jax.game.types import Utterance, Video
from mindcraft_jax.game.vocabulary import SPLITS
from tests.game.folders import CHATTY, clean_game, read_one
from tests.game.strategies import games

encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
line_ends = st.sampled_from(["\n", "\r\n", "\r", " \n\n"])


def save_again(path, encoding, line_end):
    path.write_bytes(path.read_bytes().decode().replace("\n", line_end).encode(encoding))


@settings(max_examples=60)
@given(games(), st.integers(0, DAY - 1) | st.integers(DAY - 100, DAY - 1), encodings, line_ends)
def test_a_game_in_the_release_layout_reads_back_unchanged(game, start, encoding, line_end):
    game = replace(game, start=start, collection="new_logs")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "new_logs", game.name)
        write_release_game(game, folder)
        for path in [*folder.glob("*.log"), *folder.glob("*.json")]:
            save_again(path, encoding, line_end)
        assert read_one(scratch) == game


@settings(max_examples=60)
@given(games(), st.none() | st.sampled_from(SPLITS), st.none() | st.integers(0, 4), encodings, line_ends)
def test_a_transcript_reads_back_unchanged(game, split, fold, encoding, line_end):
    game = game.until(game.seconds)
    written = [replace(game, split=split, fold=fold), replace(game, name="no/plan é", plan=None)]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "games.jsonl")
        write_transcript(written, path)
        save_again(path, encoding, line_end)
        assert list(read_games(path, ReadOptions(strict=True))) == written


@settings(max_examples=30)
@given(games())
def test_a_transcript_as_an_array_with_numbers_as_strings_reads_the_same(game):
    game = game.until(game.seconds)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "games.json")
        write_transcript([game], path)
        path.write_text(json.dumps([json.loads(path.read_bytes(), parse_int=str)], indent=1))
        assert read_one(path) == game


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda game: {"plan": None}, "no plan"),
        (lambda game: {"reports": game.reports[2:]}, "at most 75 s before its first report"),
        (lambda game: {"seconds": 100}, "after its end"),
        (lambda game: {"reports": (game.reports[0].mirrored(),)}, "lacks an answer"),
        (lambda game: {"utterances": (Utterance(1, 1, "two\nlines"),)}, "line break"),
    ],
)
def test_a_game_that_would_read_back_changed_is_not_written(tmp_path, change, reason):
    with pytest.raises(MindCraftError, match=reason):
        write_release_game(replace(clean_game(), **change(clean_game())), tmp_path / "game")
    assert not (tmp_path / "game").exists()


def filmed(shade=1):
    video = Video.of(np.full((3, 96, 96, 3), shade, np.uint8))
    return replace(clean_game().until(3), name="game", collection="", videos={"player1": video})


def held(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


WRITERS = {
    "release": lambda game, folder: write_release_game(game, folder / "game"),
    "transcript": lambda game, folder: write_transcript([replace(game, start=None)], folder / "games.jsonl"),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_writing_again_replaces_the_game_and_gives_the_same_bytes(tmp_path, monkeypatch, write):
    write(filmed(), tmp_path)
    first = held(tmp_path)
    for game in (filmed(2), replace(clean_game(), videos={})):
        write(game, tmp_path)
        assert (read_one(tmp_path).videos, read_one(tmp_path).reports) == (game.videos, game.reports)
    monkeypatch.setattr("time.time", lambda: 2e9)
    write(filmed(), tmp_path)
    assert held(tmp_path) == first


def numpys_own(path):
    np.savez_compressed(path, data=np.zeros((18, 96, 96, 3), np.uint8))


def edited(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("writer", "name", "change"),
    [
        ("release", "game/plan_game.json", edited("{", '{"note": "mine",')),
        ("release", "game/mcc_game.log", lambda path: shutil.copyfile(next(CHATTY.glob("mcc*")), path)),
        ("release", "game/web_game.log", lambda path: shutil.copyfile(next(CHATTY.glob("web*")), path)),
        ("release", "game/play1_game.npz", numpys_own),
        ("release", "game/third_game.npz", numpys_own),
        ("transcript", "games.jsonl", lambda path: path.write_text("my notes")),
        ("transcript", "games.jsonl", edited('"text"', '"move": "Inquiry", "text"')),
        ("transcript", "games_videos/1_player1.npz", numpys_own),
    ],
)
def test_a_file_that_we_did_not_write_is_named_and_nothing_changes(tmp_path, writer, name, change):
    WRITERS[writer](filmed(), tmp_path)
    change(tmp_path / name)
    before = held(tmp_path)
    with pytest.raises(MindCraftError, match=f"{name} is in the way"):
        WRITERS[writer](filmed(2), tmp_path)
    assert held(tmp_path) == before


def test_a_failure_part_way_keeps_the_old_transcript_and_its_videos(tmp_path):
    def one_then_failure():
        yield filmed(2)
        raise MindCraftError("a bad game")

    write_transcript([filmed()], tmp_path / "games.jsonl")
    before = held(tmp_path)
    with pytest.raises(MindCraftError, match="a bad game"):
        write_transcript(one_then_failure(), tmp_path / "games.jsonl")
    assert held(tmp_path) == before


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_files_that_no_list_names_are_replaced_only_by_the_same_bytes(tmp_path, write):
    write(filmed(), tmp_path)
    (listing,) = tmp_path.rglob(".*-files.json")
    listing.unlink()
    with pytest.raises(MindCraftError, match="is in the way"):
        write(filmed(2), tmp_path)
    write(filmed(), tmp_path)
    write(filmed(2), tmp_path)
    assert read_one(tmp_path).videos == filmed(2).videos


def test_two_games_of_one_name_are_not_written(tmp_path):
    with pytest.raises(MindCraftError, match="Two games are named 'game'"):
        write_transcript([filmed(), filmed(2)], tmp_path / "games.jsonl")
    assert not held(tmp_path)
