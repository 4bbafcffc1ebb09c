"""Sample games to alter, and the ways a reading can end."""

from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.reading import ReadOptions, read_games
from tests.paths import SAMPLES

CHATTY = SAMPLES / "main_logs" / "10_0_0_7_20210405_102000"
NO_VIDEO = ReadOptions(video=False)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


def read_one(path, **options):
    (game,) = read_games(path, ReadOptions(**options))
    return game


def refusal(path, **options):
    with pytest.raises(MindCraftError) as raised:
        list(read_games(path, ReadOptions(**options)))
    assert "\n" not in str(raised.value)
    return str(raised.value)


def read_with_warning(path, *words):
    """The game less its one warning, which must hold `words` and be an error when strict."""
    game = read_one(path)
    (warning,) = game.warnings
    assert all(word in warning for word in words), warning
    assert warning in refusal(path, strict=True)
    return replace(game, warnings=())


def clean_game():
    return read_one(CHATTY, video=False)


@dataclass
class GameFolder:
    path: Path

    def file(self, prefix):
        (path,) = self.path.glob(f"{prefix}*")
        return path

    def edit(self, prefix, change):
        """Applies `change`, which returns text or bytes, to a file's text."""
        path = self.file(prefix)
        changed = change(path.read_text("utf-8"))
        changed = changed.encode("utf-8", "surrogateescape") if isinstance(changed, str) else changed
        assert changed != path.read_bytes()
        path.write_bytes(changed)

    def replace(self, prefix, old, new, count=-1):
        self.edit(prefix, lambda text: text.replace(old, new, count))
