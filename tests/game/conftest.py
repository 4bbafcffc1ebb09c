import shutil

import pytest

from tests.game.folders import CHATTY, GameFolder


@pytest.fixture
def folder(tmp_path):
    """A copy of a sample game, without its video."""
    path = tmp_path / "main_logs" / CHATTY.name
    shutil.copytree(CHATTY, path, ignore=shutil.ignore_patterns("*.gif"))
    return GameFolder(path)
