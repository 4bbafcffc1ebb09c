"""`tfds build`, which needs the `tfds` extra."""

import shutil
from importlib.util import find_spec

import numpy as np
import pytest
import tensorflow_datasets as tfds

from mindcraft_jax.data.builder import Mindcraft, build
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.errors import MindCraftError
from tests.dataset.corpora import files_in, game, named_twice, run_offline, stored_examples, transcript
from tests.paths import SAMPLES

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(find_spec, ("tensorflow", "apache_beam", "mlcroissant"))), reason="needs the tfds extra"
    ),
]


def tfds_build(games, data_dir, *words, dataset="datasets/mindcraft", prelude=""):
    script = f"{prelude}\nfrom tensorflow_datasets.scripts.cli.main import launch_cli; launch_cli()"
    return run_offline(script, "build", dataset, "--manual_dir", games, "--data_dir", data_dir, *words)


@pytest.mark.parametrize("zipped", [False, True])
def test_the_stock_command_writes_the_same_records(built_samples, tmp_path, data_dir, zipped):
    if zipped:
        shutil.make_archive(tmp_path / "download" / "release", "zip", SAMPLES)
    done = tfds_build(tmp_path / "download" if zipped else SAMPLES, data_dir)
    assert done.returncode == 0, done.stderr
    assert stored_examples(data_dir) == stored_examples(built_samples)
    assert Dataset(data_dir).metadata == Dataset(built_samples).metadata
    assert "bara2021mindcraft" in done.stdout
    assert "the authors' rule" in done.stdout


def test_the_stock_command_replaces_stale_records_unless_it_fails(tmp_path, data_dir):
    build(transcript(tmp_path, game("old")), data_dir)
    before = files_in(data_dir)
    failed = tfds_build(named_twice(tmp_path), data_dir)
    assert failed.returncode != 0
    assert "two games are named" in failed.stderr
    assert files_in(data_dir) == before
    done = tfds_build(transcript(tmp_path, game("new")), data_dir, "--num-processes", 2)
    assert done.returncode == 0, done.stderr
    assert Dataset(data_dir).games() == [game("new")]


def test_the_installed_builder_works_without_the_checkout(tmp_path, data_dir):
    games = transcript(tmp_path, game("a"))
    done = tfds_build(games, data_dir, "--imports", "mindcraft_jax.data.builder", dataset="mindcraft")
    assert done.returncode == 0, done.stderr
    assert Dataset(data_dir).games() == [game("a")]


@pytest.mark.parametrize("options", ["runner=FnApiRunner", "direct_num_workers=1"])
def test_beam_writes_the_same_records_in_many_uneven_shards(tmp_path, data_dir, options):
    long_games = [game(f"long{at:02}", seconds=900 * (1 + at % 4)) for at in range(24)]
    games = transcript(tmp_path, *long_games, game("filmed", "test", shade=7))
    build(games, tmp_path / "threads")
    only_beam = "from mindcraft_jax.data import builder; del builder.write_on_threads"
    done = tfds_build(games, data_dir, "--beam_pipeline_options", options, prelude=only_beam)
    assert done.returncode == 0, done.stderr
    assert stored_examples(data_dir) == stored_examples(tmp_path / "threads")
    assert files_in(data_dir).keys() == files_in(tmp_path / "threads").keys()
    assert Dataset(data_dir).metadata == Dataset(tmp_path / "threads").metadata
    ours, beams = (
        Mindcraft(data_dir=d).info.splits["train"].shard_lengths for d in (tmp_path / "threads", data_dir)
    )
    assert beams == ours
    assert len(ours) > 10


def test_tfds_load_gives_the_same_records_from_tfrecord_without_this_package(built_samples, tmp_path):
    data_dir = tmp_path / "data"
    shutil.copytree(built_samples, data_dir)
    done = tfds_build(SAMPLES, data_dir, "--file_format", "tfrecord")
    assert done.returncode == 0, done.stderr
    assert not list(data_dir.rglob("*array_record*"))
    assert Dataset(data_dir).fingerprint == Dataset(built_samples).fingerprint
    assert Dataset(data_dir).games() == Dataset(built_samples).games()
    script = """
import numpy as np, tensorflow_datasets as tfds, tree
loaded = tfds.load("mindcraft", data_dir=sys.argv[1])
for split, source in tfds.data_source("mindcraft", data_dir=sys.argv[2]).items():
    for got, wanted in zip(tfds.as_numpy(loaded[split]), source, strict=True):
        tree.map_structure_up_to(got, np.testing.assert_array_equal, got, wanted, check_types=False)
        print(got["name"].decode())
assert "mindcraft_jax" not in sys.modules
"""
    done = run_offline(script, data_dir, built_samples)
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.split()) == sorted(Dataset(built_samples).content_digests)


def test_the_imported_builder_loads_tfrecord_and_says_what_to_do_with_array_record(mindcraft, tmp_path):
    games, data_dir = transcript(tmp_path, game("a", shade=3)), tmp_path / "data"
    build(games, data_dir)
    with pytest.raises(MindCraftError, match="--file-format tfrecord"):
        tfds.load("mindcraft", data_dir=data_dir)
    assert mindcraft("build", games, "--data-dir", data_dir, "--file-format", "tfrecord").code == 0
    (record,) = tfds.load("mindcraft", split="train", data_dir=data_dir)
    assert np.mean(record["videos"]["player2"]["frames"]) == 4
    stock = Mindcraft(data_dir=data_dir)
    stock.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=games))
    assert [record["name"] for record in stock.as_data_source("train")] == [b"a"]


@pytest.mark.parametrize("words", [("--beam_pipeline_options", "runner=FnApiRunner"), ("--num-processes", 2)])
def test_other_processes_write_tfrecord_too(tmp_path, data_dir, words):
    games = [game("a", shade=0), game("b", shade=9)]
    done = tfds_build(transcript(tmp_path, *games), data_dir, "--file_format", "tfrecord", *words)
    assert done.returncode == 0, done.stderr
    assert len(list(data_dir.rglob("*.tfrecord-*"))) == 1
    assert Dataset(data_dir).games() == games


def test_a_damaged_tfrecord_never_gives_other_frames(tmp_path, data_dir):
    build(transcript(tmp_path, game("a", shade=0), game("b", shade=9)), data_dir, file_format="tfrecord")
    (shard,) = data_dir.rglob("*.tfrecord-*")
    whole, video, refused = shard.read_bytes(), Dataset(data_dir).games()[1].videos["player1"], 0
    for at in range(0, len(whole), 7):
        for spoilt in (whole[:at], whole[:at] + b"\xff" + whole[at + 1 :]):
            shard.write_bytes(spoilt)
            try:
                assert (video.load() == 9).all()
            except MindCraftError as error:
                refused += shard.name in str(error)
    assert refused > len(whole) / 7
