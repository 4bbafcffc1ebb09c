"""Damaged files either read as a usable game or raise MindCraftError. A seed repeats its case exactly."""

import contextlib
import json
import random
import shutil
import zipfile
from dataclasses import replace

import pytest

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.audit import count_dropped
from mindcraft_jax.game.formats.display import views_to_json, views_to_text
from mindcraft_jax.game.formats.reading import find_games
from mindcraft_jax.game.formats.writing import write_release_game, write_transcript
from mindcraft_jax.game.views import PROTOCOLS
from tests.game.folders import clean_game
from tests.game.videos import numbered, save_gif, save_movie, save_npz

SNIPPETS = (
    *(bytes([byte]) for byte in b'\0\xff\r\n"\\[]{}<>;:,#-9'),
    *(b"\xff\xfe", b"\x1b[", b"\\ud800", b"\\u0000", b"1e999", b"9" * 5000, b"[" * 2000, "²٣İß".encode()),
    *(b"Stopping", b"THEY ARE PLAYER", b"QUESTION:", b"ANSWER:", b"\n# [", b"[23:59:59] "),
)
JSON_VALUES = (
    *(None, True, -1, 0, 3, 0.5, 10**30, 10**400, float("inf"), float("nan")),
    *("", " ", "2", "x", "\0", "\ud800", ".", "a" * 5000, [], [[]], [-1, -1], [None], {}, {"": None}),
)


def damaged_bytes(data, rng):
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, other = rng.randint(0, len(data)), rng.randint(0, len(data))
        inserted = rng.choice([b"", rng.randbytes(1), rng.choice(SNIPPETS), data[other : other + 80]])
        removed = rng.choice([0, 0, len(inserted), len(inserted), 1, 40, len(data)])
        data = data[:at] + inserted + data[at + removed :]
    return data


def damaged_json(value, rng):
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(JSON_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = damaged_json(value[key], rng)
    return value


def make_cases(root):
    """Pairs of a path to read and the file in it to damage."""
    game = clean_game()
    write_release_game(game, root / "game")
    cases = [(root / "game", file) for file in sorted((root / "game").iterdir())]
    write_transcript(
        [replace(game, split="train", fold=1, accounts=(2, 1), simulated=True)], root / "a.jsonl"
    )
    entry = json.loads((root / "a.jsonl").read_bytes()) | {"videos": {"third": "absent.gif"}}
    (root / "a.jsonl").write_text(json.dumps(entry))
    (root / "b.json").write_text(json.dumps([entry], indent=1))
    cases += [(root / name, root / name) for name in ("a.jsonl", "b.json")]
    cases *= 3
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(path := root / f"{method}.zip", "w", method) as archive:
            for file in sorted((root / "game").iterdir()):
                archive.writestr(zipfile.ZipInfo(f"é/{file.name}"), file.read_bytes(), method)
        cases.append((path, path))
    write_release_game(replace(game, seconds=2, reports=()), root / "short")
    for suffix in ("gif", "npz", "mp4", "avi", "mkv"):
        folder = shutil.copytree(root / "short", root / suffix)
        save = {"gif": save_gif, "npz": save_npz}.get(suffix, lambda *args: save_movie(*args, rate=6))
        save(numbered(12), folder / f"play1.{suffix}")
        cases.append((folder, folder / f"play1.{suffix}"))
    return cases


def games_read_after_damage(cases, seed):
    rng = random.Random(seed)
    path, file = rng.choice(cases)
    original = file.read_bytes()
    if "json" in file.suffix and rng.random() < 0.6:
        file.write_text(json.dumps(damaged_json(json.loads(original), rng)))
    else:
        file.write_bytes(damaged_bytes(original, rng))
    games = []
    with contextlib.suppress(MindCraftError), find_games(path) as corpus:
        games += (source.read() for source in corpus.sources)
    file.write_bytes(original)
    for game in games:
        assert game.seconds > 0
        assert not any(str(path.parent) in warning for warning in game.warnings)
        for protocol in PROTOCOLS:
            json.dumps(views_to_json(game, protocol), ensure_ascii=False).encode()
            views_to_text(game, protocol)
            assert min(count_dropped(game, protocol).values()) >= 0
    return len(games)


@pytest.mark.parametrize("seeds", [200, pytest.param(10_000, marks=pytest.mark.slow)])
def test_damage_never_crashes_a_reader(tmp_path, seeds):
    cases = make_cases(tmp_path)
    read = sum(games_read_after_damage(cases, seed) for seed in range(seeds))
    assert seeds / 10 < read < seeds * 9 / 10
