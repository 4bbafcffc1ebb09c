"""One job at a time in a folder, with and without the system's file locks."""

import errno
import fcntl
import time

import pytest
from etils import epath

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.training import lock


@pytest.fixture
def no_file_locks(monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.2)


@pytest.mark.parametrize("has_file_locks", [True, False])
def test_a_second_job_is_refused_until_the_first_has_ended(tmp_path, request, has_file_locks):
    if not has_file_locks:
        request.getfixturevalue("no_file_locks")
    folder = epath.Path(tmp_path)
    with lock.exclusive(folder):
        with pytest.raises(MindCraftError, match="Another job is running"), lock.exclusive(folder):
            pass
        assert (tmp_path / ".heartbeat").exists() != has_file_locks
    assert not (tmp_path / ".heartbeat").exists()
    with lock.exclusive(folder):
        pass


def test_a_killed_jobs_heartbeat_is_taken_over(tmp_path, no_file_locks):
    (tmp_path / ".heartbeat").write_text("last beat")
    with lock.exclusive(epath.Path(tmp_path)):
        assert (tmp_path / ".heartbeat").read_text() != "last beat"


def test_of_two_jobs_that_start_together_the_overwritten_one_gives_way(tmp_path, no_file_locks, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: (tmp_path / ".heartbeat").write_text("the other's"))
    with pytest.raises(MindCraftError, match="Another job is running"), lock.exclusive(epath.Path(tmp_path)):
        pass
    assert (tmp_path / ".heartbeat").read_text() == "the other's"
