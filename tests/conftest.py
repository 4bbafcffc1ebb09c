import logging
import os
import signal
from dataclasses import dataclass

import pytest
from hypothesis import settings

from mindcraft_jax.cli._main import main
from tests.paths import REAL_GAMES, ROOT

# Read when JAX is first imported. Tests that compile the same program share it through the cache.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(ROOT / ".pytest_cache" / "xla")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.2"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def signals_reach_children():
    """`nohup` and `&` ignore a signal. Child processes would inherit that, but do not inherit a handler."""
    for stop, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, lambda *_: None)):
        if signal.getsignal(stop) == signal.SIG_IGN:
            signal.signal(stop, handler)


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def mindcraft(capsys):
    """Runs the command line in this process."""

    def run(*words):
        capsys.readouterr()
        code = main([str(word) for word in words])
        return Outcome(code, *capsys.readouterr())

    yield run
    logger = logging.getLogger("mindcraft_jax")
    logger.handlers, logger.propagate = [], True


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    """A dataset of 12 short games without video: 8 to train on, 2 to validate, 2 to test."""
    from tests.small import build_small

    return build_small(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def small_run(small_data, tmp_path_factory):
    """A finished run on `small_data`. Copy it before changing it."""
    from mindcraft_jax import train
    from tests.small import small_config

    workdir = tmp_path_factory.mktemp("run")
    train(small_config(), small_data, workdir)
    return workdir


@pytest.fixture
def hub(monkeypatch, tmp_path):
    from tests.hub import serve

    yield from serve(monkeypatch, tmp_path)


@pytest.fixture
def real_games():
    if not REAL_GAMES.is_dir():
        pytest.skip("the real games are not beside this checkout")
    return REAL_GAMES
