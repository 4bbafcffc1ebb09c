import logging
import pickle
import shutil
import zipfile
from dataclasses import replace

import pytest

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.reading import ReadOptions, find_games, read_games
from mindcraft_jax.game.formats.writing import write_transcript
from tests.game.folders import CHATTY, NO_VIDEO, clean_game, read_one, refusal
from tests.paths import SAMPLES


def zipped(folder, archive, inside=""):
    archive.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
        for file in folder.rglob("*.*"):
            opened.write(file, f"{inside}{file.relative_to(folder)}")
    return archive


def test_deep_odd_paths_and_litter_do_not_matter(folder, tmp_path):
    root = tmp_path / "my [données] (1)"
    game = root / "a b" / "main_logs" / "more" / CHATTY.name
    shutil.copytree(folder.path, game)
    shutil.copytree(folder.path, root / "__MACOSX" / CHATTY.name)
    for litter in (".DS_Store", "._plan.json", "._web.log", "dialogue_1.pkl", "dump.sql"):
        (game / litter).write_bytes(b"\0\5\26\7")
    (root / "webpack.log").write_text("not a game")
    (root / "a b" / "loop").symlink_to(root)
    assert read_one(root) == clean_game()
    assert read_one(zipped(root / "a b" / "main_logs", tmp_path / "main_logs.zip")) == clean_game()


def test_the_current_folder_may_be_the_game(folder, monkeypatch):
    monkeypatch.chdir(folder.path)
    assert read_one(".") == clean_game()


def test_a_zip_gives_the_same_games_as_its_folder_warnings_included(tmp_path):
    archive = zipped(SAMPLES, tmp_path / "download" / "games.zip", "MindCraft/data/")
    expected = list(read_games(SAMPLES, NO_VIDEO))
    assert list(read_games(archive, NO_VIDEO)) == expected
    assert list(read_games(archive.parent, NO_VIDEO)) == expected
    assert list(read_games(zipped(archive.parent, tmp_path / "outer.zip"), NO_VIDEO)) == expected


def test_a_zip_of_one_games_files_takes_the_zips_name(tmp_path):
    game = SAMPLES / "main_logs" / "10_0_0_7_20210405_100000"
    assert read_one(zipped(game, tmp_path / "mine.zip")) == replace(
        read_one(game), name="mine", collection=""
    )


def test_a_zip_is_unpacked_only_for_the_block_and_messages_name_the_zip(folder, tmp_path):
    folder.file("web").unlink()
    (folder.path.parent / "dataset_splits.json").write_text("{}")
    archive = zipped(folder.path.parent, tmp_path / "games.zip", "top/")
    with find_games(archive) as corpus:
        assert corpus.split_file.read_text() == "{}"
        assert corpus.sources[0].location == f"{archive}/top/{CHATTY.name}"
    assert not corpus.split_file.exists()
    assert refusal(archive).startswith(f"{archive}/top/{CHATTY.name}: the web log")


@pytest.mark.parametrize(
    "name", ["../escaped.log", "a/../../escaped.log", "..\\escaped.log", "{}/escaped.log"]
)
def test_a_zip_cannot_write_outside_its_folder(tmp_path, monkeypatch, name):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with zipfile.ZipFile(tmp_path / "games.zip", "w") as archive:
        archive.writestr(name.format(tmp_path), "text")
    assert "leads outside" in refusal(tmp_path / "games.zip")
    assert [path.name for path in tmp_path.rglob("*")] == ["games.zip"]


@pytest.mark.parametrize(
    ("name", "limit"), [("play1.gif", "bytes unpacked"), ("web.log", "bytes a text file")]
)
def test_a_zip_that_unpacks_past_the_limit_is_refused(tmp_path, name, limit):
    with zipfile.ZipFile(tmp_path / "games.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, bytes(2**20))
    assert limit in refusal(tmp_path / "games.zip", limit_scale=1e-4)


def test_zips_share_one_limit(tmp_path):
    for name in "ab":
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("clip.gif", bytes(300_000))
    assert "no games found" in refusal(tmp_path / "a.zip", limit_scale=1e-4)
    assert "b.zip: over the limit" in refusal(tmp_path, limit_scale=1e-4)


def test_a_zip_that_is_cut_off_is_refused(folder, tmp_path):
    archive = zipped(folder.path, tmp_path / "games.zip")
    archive.write_bytes(archive.read_bytes()[:-100])
    assert refusal(archive).startswith(f"{archive}: cannot be unpacked")


def test_a_huge_log_is_refused(folder):
    with folder.file("mcc").open("ab") as file:
        file.truncate(2**32)
    message = refusal(folder.path)
    assert folder.file("mcc").name in message and "67,108,864 bytes" in message


def test_a_folder_of_transcripts_gives_their_games(tmp_path):
    write_transcript([replace(clean_game(), name="b")], tmp_path / "2.jsonl")
    write_transcript([replace(clean_game(), name="a")], tmp_path / "1.json")
    (tmp_path / "plan.json").write_text("{}")
    assert [game.name for game in read_games(tmp_path)] == ["a", "b"]


def test_a_zip_beside_its_unpacked_games_is_passed_over_aloud(folder, tmp_path, caplog):
    zipped(folder.path.parent, tmp_path / "games.zip")
    with caplog.at_level(logging.WARNING):
        assert read_one(tmp_path) == clean_game()
    assert "games.zip: not read" in caplog.text


def test_two_folders_with_one_name_are_refused(folder, tmp_path):
    twin = shutil.copytree(folder.path, tmp_path / "saved_logs" / CHATTY.name)
    message = refusal(tmp_path)
    assert all(str(word) in message for word in (folder.path, twin, "two games"))


def test_a_source_survives_pickling_and_lists_its_files(tmp_path):
    write_transcript([clean_game()], tmp_path / "games.jsonl")
    for path, files in ((CHATTY, sorted(CHATTY.iterdir())), (tmp_path, [tmp_path / "games.jsonl"])):
        with find_games(path) as corpus:
            source = pickle.loads(pickle.dumps(corpus.sources[0]))
            assert source.read(NO_VIDEO).reports == clean_game().reports
            assert list(source.files) == files


def test_a_path_without_games_is_refused(folder, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no games found" in refusal(tmp_path / "empty")
    assert "no such file or folder" in refusal(tmp_path / "absent")
    assert "game's folder" in refusal(folder.file("mcc"))


@pytest.mark.parametrize("scale", [0, -1, float("nan"), float("inf")])
def test_the_limit_scale_must_be_a_positive_number(scale):
    with pytest.raises(MindCraftError, match="limit scale"):
        ReadOptions(limit_scale=scale)


def test_datasets_and_runs_among_the_games_are_not_games(tmp_path, caplog):
    write_transcript([clean_game()], tmp_path / "games.jsonl")
    for name in (
        "data/mindcraft/1.0.0/outline.jsonl",
        "data/mindcraft-incomplete-0/outline.jsonl",
        "run/run.json",
        "run/metrics.jsonl",
        "run/evaluation/test/scores.json",
        "run/evaluation/test/predictions.jsonl",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('{"game": "one"}')
    assert read_one(tmp_path).utterances == clean_game().utterances
    assert not caplog.text
