import logging
from dataclasses import dataclass

import pytest
from hypothesis import settings

from mindcraft_jax.cli._main import main
from tests.paths import REAL_GAMES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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


@pytest.fixture
def real_games():
    if not REAL_GAMES.is_dir():
        pytest.skip("the real games are not beside this checkout")
    return REAL_GAMES
