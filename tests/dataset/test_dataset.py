import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from pathlib import Path

import grain
import numpy as np
import pytest

from mindcraft_jax.data import builder
from mindcraft_jax.data.builder import build
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.records import exact_digest, game_features
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.reading import read_games
from mindcraft_jax.game.types import OUR_WORLD, PERSON, SCRIPT, Game
from mindcraft_jax.storage import StorageError
from tests.dataset.corpora import files_in, game, run_offline, transcript
from tests.faults import failing
from tests.paths import ROOT, SAMPLES

FORMAT_1 = ROOT / "tests" / "data" / "format-1" / "data"


def test_the_sample_games_come_back_as_they_were_read(built_samples):
    stored = {game.name: replace(game, split=None) for game in Dataset(built_samples).games()}
    assert len(stored) == 6
    assert stored == {game.name: game for game in read_games(SAMPLES)}


def test_every_field_of_a_game_is_a_feature():
    assert set(game_features().keys()) == {field.name for field in fields(Game)}


def test_odd_values_come_back(tmp_path, data_dir):
    odd = game("é 好", text="a\0b\n🙂\0", fold=0, simulated=True, accounts=(2, 1))
    silent = replace(game("silent"), utterances=())
    build(transcript(tmp_path, odd, silent), data_dir)
    assert Dataset(data_dir).games() == [silent, odd]
    assert Dataset(data_dir).simulated


def test_games_come_by_split_then_name_and_an_absent_split_is_empty(tmp_path, data_dir):
    build(transcript(tmp_path, game("c"), game("a", "validation"), game("b")), data_dir)
    dataset = Dataset(data_dir)
    assert [game.name for game in dataset.games()] == ["b", "c", "a"]
    assert [game.name for game in dataset.games("validation")] == ["a"]
    assert (dataset.games("test"), dataset.simulated, dataset.official_split) == ([], False, None)
    with pytest.raises(MindCraftError, match="Did you mean 'validation'"):
        dataset.games("valid")


def test_plain_tfds_reads_the_records_offline_and_without_tensorflow(built_samples, tmp_path):
    done = run_offline(
        """
import numpy as np, tensorflow_datasets as tfds
splits = tfds.data_source("mindcraft", data_dir=sys.argv[1])
records = [record for source in splits.values() for record in source]
frames = {record["name"].decode(): record["videos"]["player1"]["frames"] for record in records}
np.savez(sys.argv[2], **frames)
assert "tensorflow" not in sys.modules and "mindcraft_jax" not in sys.modules
""",
        built_samples,
        tmp_path / "frames.npz",
    )
    assert done.returncode == 0, done.stderr
    frames = np.load(tmp_path / "frames.npz")
    for stored in Dataset(built_samples).games():
        video = stored.videos.get("player1")
        np.testing.assert_array_equal(
            frames[stored.name], video.load() if video else np.zeros((0, 96, 96, 3))
        )


def test_listing_games_needs_no_shard_no_network_and_no_heavy_library(built_samples, data_dir):
    shutil.copytree(built_samples, data_dir, ignore=shutil.ignore_patterns("*.array_record-*"))
    done = run_offline(
        """
from mindcraft_jax.data.dataset import Dataset
print(sum(video.steps for game in Dataset(sys.argv[1]).games() for video in game.videos.values()))
assert not {"tensorflow_datasets", "grain", "jax"} & set(sys.modules)
""",
        data_dir,
    )
    assert done.returncode == 0, done.stderr
    games = Dataset(built_samples).games()
    assert int(done.stdout) == sum(len(video.load()) for game in games for video in game.videos.values())


def test_frames_load_from_many_threads_and_reading_writes_nothing(tmp_path, data_dir, monkeypatch):
    monkeypatch.setattr(builder, "_SECONDS_PER_SHARD", 9)
    build(transcript(tmp_path, *(game(f"g{at}", shade=2 * at) for at in range(8))), data_dir)
    before = files_in(data_dir)
    games = pickle.loads(pickle.dumps(Dataset(data_dir).games()))
    videos = [video for game in games for video in game.videos.values()]
    with ThreadPoolExecutor(8) as pool:
        shades = list(pool.map(lambda video: video.load().mean(), videos * 4))
    assert shades == list(range(16)) * 4
    assert files_in(data_dir) == before


@pytest.mark.parametrize(
    "rebuilt",
    [[game("a", shade=0), game("b", shade=50)], [game("b", shade=10)], [game("b", "test", shade=10)]],
    ids=["other frames", "a shorter shard", "no such shard"],
)
def test_a_rebuild_under_a_reader_never_gives_it_other_frames(tmp_path, data_dir, rebuilt):
    games = transcript(tmp_path, game("a", shade=0), game("b", shade=10))
    build(games, data_dir)
    video = Dataset(data_dir).games()[1].videos["player1"]
    build(games, data_dir)
    assert video.load().mean() == 10
    build(transcript(tmp_path, *rebuilt), data_dir)
    with pytest.raises(MindCraftError, match="rebuilt while in use"):
        video.load()


@pytest.mark.parametrize("spoil", [lambda data: data[:100], lambda data: data[:150] + b"xx" + data[152:]])
def test_a_damaged_shard_is_named(tmp_path, data_dir, spoil):
    build(transcript(tmp_path, game("a", shade=0)), data_dir)
    (shard,) = data_dir.rglob("*.array_record-*")
    shard.write_bytes(spoil(shard.read_bytes()))
    with pytest.raises(MindCraftError, match=shard.name):
        Dataset(data_dir).games()[0].videos["player1"].load()


def test_the_fingerprint_follows_content_and_splits_alone(tmp_path, monkeypatch):
    def fingerprint(folder, *games):
        build(transcript(tmp_path / folder, *games), tmp_path / folder / "data")
        return Dataset(tmp_path / folder / "data").fingerprint

    a, b = game("a"), game("b", shade=0)
    original = fingerprint("original", a, b)
    monkeypatch.setattr(builder, "_SECONDS_PER_SHARD", 1)
    assert fingerprint("moved", b, a) == original
    changes = [game("b", shade=1), game("b", "test", shade=0), game("b", shade=0, text="bye")]
    assert len({original, *(fingerprint("changed", a, change) for change in changes)}) == 4


def test_no_dataset_is_a_clear_error(data_dir):
    with pytest.raises(MindCraftError, match=r"no dataset in .*mindcraft build"):
        Dataset(data_dir)


def test_a_newer_format_is_refused(built_samples, data_dir):
    shutil.copytree(built_samples, data_dir)
    (data_dir / "mindcraft" / "2.0.0").mkdir()
    with pytest.raises(MindCraftError, match="format 2, newer"):
        Dataset(data_dir)
    (data_dir / "mindcraft" / "2.0.0").rmdir()
    (data_dir / "mindcraft" / "1.0.0" / "metadata.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(MindCraftError, match="format 3, newer"):
        Dataset(data_dir)


@pytest.mark.parametrize("name", ["outline.jsonl", "metadata.json"])
def test_a_damaged_dataset_is_refused_and_a_rebuild_mends_it(tmp_path, data_dir, name):
    games = transcript(tmp_path, game("a"))
    build(games, data_dir)
    (data_dir / "mindcraft" / "1.0.0" / name).write_text("")
    with pytest.raises(MindCraftError, match="damaged"):
        Dataset(data_dir)
    build(games, data_dir)
    assert Dataset(data_dir).games() == [game("a")]


@pytest.mark.parametrize(("owner", "call", "on"), [(os, "listdir", "mindcraft"), (Path, "open", "outline")])
def test_failing_storage_is_neither_a_missing_dataset_nor_a_damaged_one(built_samples, owner, call, on):
    with failing(owner, call, times=2, on=on):
        assert len(Dataset(built_samples).games()) == 6
    with failing(owner, call, on=on), pytest.raises(StorageError, match=f"{on}.*: Input/output error"):
        Dataset(built_samples)


def test_a_shard_on_failing_storage_is_read_again_and_never_called_damaged(tmp_path, data_dir, monkeypatch):
    def open_shard(path):
        if path.startswith(str(data_dir)):
            raise RuntimeError("pread() failed: Input/output error")  # As ArrayRecord reports it.
        return real(path)

    build(transcript(tmp_path, game("a", shade=7)), data_dir)
    video, real = Dataset(data_dir).games()[0].videos["player1"], grain.sources.ArrayRecordDataSource
    monkeypatch.setattr(grain.sources, "ArrayRecordDataSource", open_shard)
    with failing(Path, "open", times=2, on="array_record"):
        assert video.load().mean() == 7
    with failing(Path, "open", on="array_record"), pytest.raises(StorageError, match="00001: Input/output"):
        video.load()


def test_a_games_digest_follows_its_content_alone(tmp_path, data_dir):
    real = next(game for game in read_games(SAMPLES) if game.reports and game.videos)
    real = replace(real, split="train", warnings=())
    copy = replace(real, name="copy", fold=3, collection="", videos={}, start=None)
    others = {"chat": {"utterances": real.utterances[1:]}, "answers": {"reports": real.reports[1:]}}
    changed = [replace(copy, name=name, **change) for name, change in others.items()]
    build(transcript(tmp_path, real, copy, *changed), data_dir)
    digests = Dataset(data_dir).content_digests
    assert digests["copy"] == digests[real.name]
    assert len(set(digests.values())) == 3


def test_the_games_of_a_format_1_dataset_keep_their_digests_and_fingerprint(tmp_path, data_dir):
    early = Dataset(FORMAT_1)
    assert exact_digest(early.games()[0]) == "96840160b8f9fb94f3c650c128292de9"
    assert early.content_digests["game0"] == "dafb5bce79961b40299a24c5a5b8e204"
    assert {(game.played_by, game.played_in) for game in early.games()} == {(None, None)}
    shutil.copytree(FORMAT_1, data_dir)
    build(transcript(tmp_path, *early.games()), data_dir)
    again = Dataset(data_dir)
    assert (again.fingerprint, again.content_digests) == (early.fingerprint, early.content_digests)
    assert (early.outside_minecraft, again.outside_minecraft) == (False, False)


@pytest.mark.parametrize(("partner", "simulated"), [(PERSON, False), (SCRIPT, True)])
def test_who_played_and_where_is_kept_and_said(tmp_path, data_dir, partner, simulated):
    unrecorded = build(transcript(tmp_path, game("a", simulated=simulated)), data_dir)
    played = game("a", played_by=(PERSON, partner), played_in=OUR_WORLD)
    summary = build(transcript(tmp_path, played), data_dir)
    dataset = Dataset(data_dir)
    assert (dataset.games(), dataset.simulated, dataset.outside_minecraft) == ([played], simulated, True)
    assert ["not in Minecraft" in str(said) for said in (summary, unrecorded)] == [True, False]
    assert dataset.fingerprint != unrecorded.metadata["fingerprint"]
