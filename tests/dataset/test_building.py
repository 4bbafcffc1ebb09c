import errno
import os
import shutil
import signal
import threading
from importlib.util import find_spec

import pytest
import tensorflow_datasets as tfds
from etils import epath

from mindcraft_jax.data import builder, shards
from mindcraft_jax.data.builder import Mindcraft, build
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.staging import staged
from mindcraft_jax.encoders import encoders
from mindcraft_jax.encoders.cache import text_vectors
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats import video
from mindcraft_jax.game.formats.options import Limit
from tests.dataset.corpora import (
    copy_samples,
    files_in,
    game,
    named_twice,
    run_offline,
    stored_examples,
    transcript,
)
from tests.faults import failing
from tests.paths import SAMPLES, TINY_BERT

NO_STOP_LINE = "10_0_0_7_20210406_140500"


def names(data_dir):
    return [game.name for game in Dataset(data_dir).games()]


@pytest.fixture
def with_bad_games(tmp_path, monkeypatch):
    """`cut` fails in the logs. `huge` fails only once its video is opened, and has a shard to itself."""
    monkeypatch.setattr(video, "VIDEO_FRAMES", Limit(30, "frames a video"))
    monkeypatch.setattr(builder, "_SECONDS_PER_SHARD", 3)
    path = transcript(tmp_path, game("good", shade=0), game("huge", seconds=9, shade=0), game("late"))
    path.write_text(path.read_text() + '{"game": "cut", "utter\n')
    return path


def test_all_bad_games_are_listed_at_once_and_nothing_is_written(mindcraft, with_bad_games, data_dir):
    done = mindcraft("build", with_bad_games, "--data-dir", data_dir)
    assert (done.code, done.out) == (2, "")
    for part in ("line 4: the JSON is cut off", "line 2", "over the limit", "--skip-invalid"):
        assert part in done.err
    assert not data_dir.parent.exists()


def test_skipped_games_are_recorded_and_leave_no_empty_shard(mindcraft, with_bad_games, data_dir):
    done = mindcraft("build", with_bad_games, "--data-dir", data_dir, "--skip-invalid")
    assert "Skipped as invalid: 2." in done.out
    assert names(data_dir) == ["good", "late"]
    cut, huge = Dataset(data_dir).metadata["skipped"]
    assert "cut off" in cut
    assert "over the limit" in huge
    assert Mindcraft(data_dir=data_dir).info.splits["train"].shard_lengths == [1, 1]
    assert len(tfds.data_source("mindcraft", split="train", data_dir=data_dir)) == 2
    assert len(list((data_dir / "mindcraft" / "1.0.0").iterdir())) == 2 + 4


def test_skipping_every_game_is_an_error(tmp_path, data_dir):
    with pytest.raises(MindCraftError, match=r"(?s)No game.*named 'a'"):
        build(named_twice(tmp_path), data_dir, skip_invalid=True)


def test_warnings_are_shown_once_and_kept_and_strict_makes_them_errors(mindcraft, tmp_path, data_dir):
    games = copy_samples(tmp_path / "games")
    gif = next(games.glob("saved_logs/*/third*.gif"))
    gif.write_text("version https://git-lfs.github.com/spec/v1\n")
    strict = mindcraft("build", games, "--data-dir", data_dir, "--strict")
    assert (strict.code, data_dir.exists()) == (2, False)
    assert "no stop line" in strict.err
    assert gif.name in strict.err
    done = mindcraft("build", games, "--data-dir", data_dir)
    assert (done.err.count("no stop line"), done.err.count(gif.name)) == (1, 1)
    kept = Mindcraft(data_dir=data_dir).info.metadata["warnings"]
    assert kept.keys() == {NO_STOP_LINE, gif.parent.name}
    assert gif.name in kept[gif.parent.name][0]


def test_a_zip_gives_the_same_records_as_its_folder(built_samples, tmp_path, data_dir):
    build(shutil.make_archive(tmp_path / "release", "zip", SAMPLES), data_dir)
    assert stored_examples(data_dir) == stored_examples(built_samples)


def test_workers_run_at_once_and_do_not_change_the_records(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "_SECONDS_PER_SHARD", 6)
    games = transcript(tmp_path, *(game(f"g{at}", shade=at) for at in range(6)))
    build(games, tmp_path / "one", workers=1)
    all_busy, to_example = threading.Barrier(3, timeout=60), shards.to_example
    monkeypatch.setattr(shards, "to_example", lambda *parts: (all_busy.wait(), to_example(*parts))[1])
    build(games, tmp_path / "three", workers=3)
    assert len(stored_examples(tmp_path / "one")) == 3
    assert stored_examples(tmp_path / "one") == stored_examples(tmp_path / "three")
    with pytest.raises(MindCraftError, match="at least one worker"):
        build(games, tmp_path / "none", workers=0)


def test_a_rebuild_leaves_no_stale_record(tmp_path, data_dir):
    build(transcript(tmp_path, game("a"), game("b", "test")), data_dir)
    build(transcript(tmp_path, game("a", text="changed")), data_dir)
    assert Dataset(data_dir).games() == [game("a", text="changed")]
    assert list(stored_examples(data_dir)) == ["mindcraft-train.array_record-00000-of-00001"]


def test_preparing_through_tfds_rebuilds_when_given_games_and_only_then(tmp_path, data_dir):
    with pytest.raises(MindCraftError, match="--manual_dir"):
        Mindcraft(data_dir=data_dir).download_and_prepare()
    for name, split in [("old", "test"), ("new", "train")]:
        stock = Mindcraft(data_dir=data_dir)
        config = tfds.download.DownloadConfig(manual_dir=transcript(tmp_path, game(name, split)))
        stock.download_and_prepare(download_config=config)
        assert list(stock.info.splits) == [split]
        assert [record["name"] for record in stock.as_data_source(split)] == [name.encode()]
    Mindcraft(data_dir=data_dir).download_and_prepare()
    assert names(data_dir) == ["new"]
    with pytest.raises(MindCraftError, match="parquet"):
        Mindcraft(data_dir=data_dir, file_format="parquet")


@pytest.mark.skipif(bool(find_spec("tensorflow")), reason="TensorFlow is installed")
def test_tfrecord_without_tensorflow_names_the_extra(mindcraft, data_dir):
    done = mindcraft("build", SAMPLES, "--data-dir", data_dir, "--file-format", "tfrecord")
    assert (done.code, "[tfds]" in done.err, data_dir.exists()) == (2, True, False)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError("No space left on device")])
def test_a_failed_rebuild_keeps_the_old_dataset(tmp_path, data_dir, monkeypatch, failure):
    def fail(*_):
        raise failure

    build(transcript(tmp_path, game("old")), data_dir)
    before = files_in(data_dir)
    monkeypatch.setattr(shards, "to_example", fail)
    with pytest.raises((KeyboardInterrupt, OSError)):
        build(transcript(tmp_path, game("new")), data_dir)
    assert files_in(data_dir) == before


@pytest.mark.parametrize(
    "kill",
    [
        "shards.to_example = lambda *_: os.kill(os.getpid(), 9)",
        "sys.addaudithook(lambda event, paths: event == 'os.rename' and "
        "os.path.exists(f'{paths[0]}/../../replaced') and os.kill(os.getpid(), 9))",
    ],
    ids=["while writing", "between the two renames"],
)
def test_the_next_build_clears_up_after_a_kill(tmp_path, data_dir, kill):
    build(transcript(tmp_path, game("old")), data_dir)
    before = files_in(data_dir)
    script = f"from mindcraft_jax.data import builder, shards\n{kill}\nbuilder.build(*sys.argv[1:])"
    done = run_offline(script, transcript(tmp_path, game("new")), data_dir)
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert files_in(data_dir) != before
    with pytest.raises(MindCraftError, match="two games"):
        build(named_twice(tmp_path), data_dir)
    assert files_in(data_dir) == before


def test_a_full_disk_is_one_message_and_keeps_the_old_dataset(tmp_path, data_dir):
    build(transcript(tmp_path, game("old")), data_dir)
    before = files_in(data_dir)
    script = """
import resource
from mindcraft_jax.cli._main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))  # Less than the smallest shard.
sys.exit(main(sys.argv[1:]))
"""
    done = run_offline(script, "build", transcript(tmp_path, game("new")), "--data-dir", data_dir)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "Cannot write" in done.stderr
    assert files_in(data_dir) == before


@pytest.mark.parametrize("inside", ["data", "."])
def test_building_twice_into_a_folder_inside_the_games_gives_the_same_dataset(mindcraft, tmp_path, inside):
    transcript(tmp_path, game("a"), game("b", "test", text="b"))
    first, second = (mindcraft("build", tmp_path, "--data-dir", tmp_path / inside) for _ in range(2))
    assert (second.code, second.err, second) == (0, "", first)


def test_a_second_build_in_the_same_folder_is_refused(tmp_path, data_dir):
    with pytest.raises(MindCraftError, match="Another build"), staged(epath.Path(data_dir)):
        build(transcript(tmp_path, game("a")), data_dir)


def test_a_folder_that_is_no_dataset_is_not_replaced(tmp_path, data_dir):
    games = transcript(data_dir / "mindcraft" / "1.0.0", game("a"))
    with pytest.raises(MindCraftError, match="other than"):
        build(games, data_dir)
    assert games.exists()


@pytest.mark.parametrize(
    "name",
    [
        "notes.txt",
        "notes.txt~",
        "plots/loss.png",
        "mindcraft-train.array_record-00000-of-00001.bak",
        "mindcraft-train.tfrecord-00000-of-00001",
    ],
)
def test_a_rebuild_refuses_to_remove_a_file_that_it_did_not_write(mindcraft, tmp_path, data_dir, name):
    games = transcript(tmp_path, game("a"))
    build(games, data_dir)
    mine = data_dir / "mindcraft" / "1.0.0" / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    before = files_in(data_dir)
    done = mindcraft("build", games, "--data-dir", data_dir)
    assert (done.code, files_in(data_dir)) == (2, before)
    assert done.err.splitlines()[1:] == [f"  {data_dir}/mindcraft/1.0.0/{name.split('/')[0]}"]


@pytest.mark.parametrize(
    "name",
    ["mindcraft", "mindcraft/1.0.0", "mindcraft/1.0.0/dataset_info.json", "mindcraft/1.0.0/outline.jsonl"],
)
def test_someones_file_with_one_of_our_names_is_not_replaced(tmp_path, data_dir, name):
    (data_dir / name).parent.mkdir(parents=True)
    (data_dir / name).write_text("{}")
    before = files_in(data_dir)
    with pytest.raises(MindCraftError, match=f"{name}$"):
        build(transcript(tmp_path, game("a")), data_dir)
    assert files_in(data_dir) == before


def test_a_link_to_a_dataset_is_not_replaced(built_samples, tmp_path, data_dir):
    (data_dir / "mindcraft").mkdir(parents=True)
    (data_dir / "mindcraft" / "1.0.0").symlink_to(built_samples / "mindcraft" / "1.0.0")
    with pytest.raises(MindCraftError, match=r"1\.0\.0$"):
        build(transcript(tmp_path, game("a")), data_dir)
    assert len(names(data_dir)) == 6


def test_a_file_added_during_a_rebuild_is_kept_and_so_are_those_beside_the_dataset(
    tmp_path, data_dir, monkeypatch
):
    beside = [data_dir / name for name in ("mindcraft-incomplete-notes/a", "mindcraft/b", ".lock")]
    for file in beside:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    build(transcript(tmp_path, game("old")), data_dir)
    note, to_example = data_dir / "mindcraft" / "1.0.0" / "note", shards.to_example
    monkeypatch.setattr(shards, "to_example", lambda *parts: (note.write_text("mine"), to_example(*parts))[1])
    with pytest.raises(MindCraftError, match=r"note$"):
        build(transcript(tmp_path, game("new")), data_dir)
    assert [file.read_text() for file in (note, *beside)] == ["mine"] * 4
    assert names(data_dir) == ["old"]


def test_a_folder_that_cannot_be_listed_is_not_taken_for_empty(tmp_path, data_dir):
    build(transcript(tmp_path, game("old")), data_dir)
    before = files_in(data_dir)
    with failing(os, "listdir", number=errno.ESTALE, on="1.0.0"), pytest.raises(OSError, match="Cannot list"):
        build(transcript(tmp_path, game("new")), data_dir)
    assert files_in(data_dir) == before


def test_copies_of_a_game_are_named_and_kept_out_of_other_splits(mindcraft, tmp_path, data_dir):
    games = [
        game("a", text="a"),
        game("a2", text="a"),
        game("b", text="b"),
        game("b2", "test", text="b", shade=0),
        game("c", text="c"),
    ]
    done = mindcraft("build", transcript(tmp_path, *games), "--data-dir", data_dir)
    assert "b, a copy of b2" in done.out
    assert "a (train), a2 (train)" in done.err
    assert [game.name for game in Dataset(data_dir).games()] == ["a", "a2", "c", "b2"]
    assert Dataset(data_dir).metadata["copies"] == [{"a": "train", "a2": "train"}]


def test_building_needs_no_network_no_tensorflow_and_no_jax(data_dir):
    script = """
from mindcraft_jax.cli._main import main
assert main(sys.argv[1:]) == 0 and not {"tensorflow", "jax"} & set(sys.modules)
"""
    done = run_offline(script, "build", SAMPLES, "--data-dir", data_dir)
    assert done.returncode == 0, done.stderr
    assert "3 train, 1 validation, 2 test" in done.stdout.splitlines()[0]


def test_the_text_cache_holds_normalised_chat_and_survives_a_rebuild(
    mindcraft, tmp_path, data_dir, monkeypatch
):
    games = transcript(tmp_path, game("a", text="Got IT!"), game("b", "test", text="got it !"))
    assert (
        f"{TINY_BERT}: 1."
        in mindcraft("build", games, "--data-dir", data_dir, "--text-encoder", TINY_BERT).out
    )
    build(games, data_dir)
    monkeypatch.delattr(encoders, "load_text_encoder")
    assert text_vectors(TINY_BERT, ["got it !"], Dataset(data_dir).text_cache_dir)["got it !"].shape == (128,)
