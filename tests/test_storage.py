"""Absence is told from failure, and a folder has one job at a time. Buckets are in `tests/buckets`."""

import errno
import fcntl
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from etils import epath

from mindcraft_jax import simulate, storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.runs.folder import RunFolder
from tests.faults import failing


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "file~").write_text("content")
    return epath.Path(tmp_path)


@pytest.mark.parametrize("name", ["nothing", "file~/below a file"])
def test_what_is_absent_is_no_error(folder, name):
    path = folder / name
    assert (storage.exists(path), storage.children(path), storage.read_if_present(path)) == (False, [], None)
    storage.remove(path)


@pytest.mark.parametrize(
    ("owner", "call", "ask", "answer"),
    [
        (Path, "stat", lambda folder: storage.exists(folder / "file~"), True),
        (os, "listdir", lambda folder: [path.name for path in storage.children(folder)], ["file~"]),
        (Path, "open", lambda folder: storage.read_if_present(folder / "file~"), b"content"),
        (Path, "open", lambda folder: storage.read_bytes(folder / "file~", 1, 2), b"on"),
        (os, "replace", lambda folder: storage.write_atomically(folder / "file~", b"content"), None),
    ],
)
def test_a_failure_is_tried_again_and_then_named(folder, owner, call, ask, answer):
    with failing(owner, call, times=2):
        assert ask(folder) == answer
    with failing(owner, call), pytest.raises(storage.StorageError, match=r"Cannot .*: Input/output error"):
        ask(folder)
    assert [path.name for path in folder.iterdir()] == []  # No partial file. epath hides `file~`.


def test_a_lasting_failure_is_not_tried_again(folder):
    with failing(Path, "open", times=1, number=errno.EACCES), pytest.raises(OSError, match="denied"):
        storage.read_if_present(folder / "file~")


def test_a_killed_commands_partial_file_is_passed_over_and_then_cleared(folder):
    left, mine = folder / f"{'0' * 32}.partial", folder / "mine.partial"
    for path in (left, mine, folder / ".DS_Store", folder / "._file~"):
        path.write_text("half")
    assert [path.name for path in storage.children(folder)] == ["file~", "mine.partial"]
    storage.write_atomically(folder / "new", b"")
    assert (left.exists(), mine.exists()) == (False, True)


def test_a_write_survives_another_processs_clearing_of_the_folder(folder):
    with failing(os, "replace", times=1, number=errno.ENOENT):
        storage.write_atomically(folder / "new", b"content")
    assert (folder / "new").read_bytes() == b"content"


@pytest.fixture
def no_file_locks(monkeypatch):
    monkeypatch.setattr(storage, "HEARTBEAT_SECONDS", 0.2)
    with failing(fcntl, "flock", number=524):
        yield


@pytest.mark.parametrize("has_file_locks", [True, False])
def test_a_second_job_is_refused_until_the_first_has_ended(folder, request, has_file_locks):
    if not has_file_locks:
        request.getfixturevalue("no_file_locks")
    with RunFolder(folder).exclusive():
        with pytest.raises(MindCraftError, match="Another job is running"), RunFolder(folder).exclusive():
            pass
        assert (folder / ".heartbeat").exists() != has_file_locks
    assert not (folder / ".heartbeat").exists()
    with RunFolder(folder).exclusive():
        pass


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, 524])
def test_games_are_written_where_there_are_no_file_locks(tmp_path, monkeypatch, number):
    monkeypatch.setattr(storage, "HEARTBEAT_SECONDS", 0.05)
    with failing(fcntl, "flock", number=number):
        simulate(tmp_path, 1, video=False)
    assert [path.name for path in (tmp_path / "main_logs").iterdir()] == ["simulated_seed0_000000"]


def test_a_worker_thread_may_take_the_lock_and_another_release_it(folder):
    with ExitStack() as held, ThreadPoolExecutor(1) as worker:
        worker.submit(held.enter_context, RunFolder(folder).exclusive()).result()
        with pytest.raises(MindCraftError, match="Another job is running"), RunFolder(folder).exclusive():
            pass
    with RunFolder(folder).exclusive():
        pass


def test_a_killed_jobs_heartbeat_is_taken_over(folder, no_file_locks):
    (folder / ".heartbeat").write_text("0" * 32)
    with RunFolder(folder).exclusive():
        assert (folder / ".heartbeat").read_text() != "0" * 32


def test_of_two_jobs_that_start_together_the_overwritten_one_gives_way(folder, no_file_locks, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: (folder / ".heartbeat").write_text("the other's"))
    with pytest.raises(MindCraftError, match="Another job is running"), RunFolder(folder).exclusive():
        pass
    assert (folder / ".heartbeat").read_text() == "the other's"


def test_someones_own_files_with_the_locks_names_are_not_changed(folder, request):
    for name in (".lock", ".heartbeat"):
        (folder / name).write_text("mine")
    with RunFolder(folder).exclusive():
        pass
    request.getfixturevalue("no_file_locks")
    with pytest.raises(MindCraftError, match="heartbeat was not written by"), RunFolder(folder).exclusive():
        pass
    assert [(folder / name).read_text() for name in (".lock", ".heartbeat")] == ["mine", "mine"]
