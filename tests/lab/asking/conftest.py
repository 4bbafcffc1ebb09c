import pytest


@pytest.fixture
def command(mindcraft, server, small_data, tmp_path):
    def run(*words):
        where = ("--data-dir", small_data, "--workdir", tmp_path / "run")
        return mindcraft("ask", "--endpoint", server.url, "--model", "tiny", *where, *words)

    return run


@pytest.fixture
def by_id(tmp_path):
    (tmp_path / "id.txt").write_text("{{ id }}")
    return tmp_path / "id.txt"


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr("mindcraft_jax.tasks.statistics.RESAMPLES", 20)
