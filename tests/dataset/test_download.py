"""`mindcraft download`, against a stand-in for the Hub on the loopback address."""

import os
import shutil
from pathlib import Path

import pytest

from mindcraft_jax.data.dataset import Dataset
from tests.hub import COMMIT
from tests.paths import SAMPLES


def test_a_downloaded_zip_builds(mindcraft, hub, built_samples, tmp_path, data_dir):
    hub.files["deep/whatever.zip"] = Path(
        shutil.make_archive(tmp_path / "zipped", "zip", SAMPLES)
    ).read_bytes()
    done = mindcraft("download", tmp_path / "games")
    assert f"at commit {COMMIT}: 3 files" in done.out
    assert {name: (tmp_path / "games" / name).read_bytes() for name in hub.files} == hub.files
    assert mindcraft("build", tmp_path / "games", "--data-dir", data_dir).code == 0
    assert Dataset(data_dir).fingerprint == Dataset(built_samples).fingerprint


def test_a_broken_download_fails_and_the_next_fetches_only_the_rest(mindcraft, hub, tmp_path):
    hub.withheld = {"any/name é.bin"}
    assert mindcraft("download", tmp_path / "games").code == 2
    hub.withheld = set()
    assert mindcraft("download", tmp_path / "games").code == 0
    assert sorted(hub.sent) == sorted(hub.files)


@pytest.mark.parametrize("words", [("--repo", "nobody/absent"), ("--revision", "absent")])
def test_an_unknown_repository_or_revision_is_one_message(mindcraft, hub, tmp_path, words):
    done = mindcraft("download", tmp_path / "games", *words)
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert "absent" in done.err
    assert not (tmp_path / "games").exists()


def test_without_a_network_a_folder_with_files_is_not_taken_for_done(mindcraft, hub, tmp_path):
    (tmp_path / "something").touch()
    hub.shutdown()
    hub.server_close()
    done = mindcraft("download", tmp_path)
    assert done.code == 2
    assert "Cannot download" in done.err


def test_a_users_file_is_never_replaced_and_our_own_is_updated(mindcraft, hub, tmp_path, monkeypatch):
    readme = tmp_path / "out" / "README.md"
    readme.parent.mkdir()
    readme.write_text("my project")
    refused = mindcraft("download", readme.parent)
    assert (refused.code, str(readme) in refused.err, hub.sent) == (2, True, [])
    assert readme.read_text() == "my project"

    readme.unlink()
    assert mindcraft("download", readme.parent).code == 0
    monkeypatch.setattr("tests.hub.COMMIT", "1" * 40)
    hub.files["README.md"] = b"more games"
    assert (mindcraft("download", readme.parent).code, readme.read_text()) == (0, "more games")

    readme.write_text("more games, and my notes")
    os.utime(readme, (2**32, 2**32))  # the Hub's client overlooks an edit within a second of its download
    assert (mindcraft("download", readme.parent).code, readme.read_text()) == (2, "more games, and my notes")
