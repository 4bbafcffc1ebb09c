import gzip
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.reading import ReadOptions, read_games
from mindcraft_jax.lab.sim import recording
from mindcraft_jax.lab.sim.simulation import simulate, simulate_game
from tests.paths import SAMPLES

STRICT = ReadOptions(strict=True)


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()
    }


@settings(max_examples=25)
@given(seed=st.integers(0, 2**64 - 1))
def test_written_games_read_back_unchanged(tmp_path_factory, seed):
    out = tmp_path_factory.mktemp("games")
    simulate(out, 2, seed=seed, video=False)
    assert list(read_games(out, STRICT)) == [simulate_game(seed, index, video=False).game for index in (0, 1)]


def test_video_reads_back_unchanged_and_changes_nothing_else(tmp_path):
    simulate(tmp_path, 1)
    (game,) = read_games(tmp_path, STRICT)
    assert game == simulate_game(0, 0).game and game.simulated
    assert [video.steps for video in game.videos.values()] == [game.seconds] * 3
    assert replace(game, videos={}) == simulate_game(0, 0, video=False).game
    with np.load(next(tmp_path.rglob("play1*.npz"))) as cache:
        assert np.array_equal(cache["data"], game.videos["player1"].load()[..., ::-1].repeat(6, axis=0))


def test_the_truth_file_has_each_seconds_state_and_beliefs(tmp_path):
    simulate(tmp_path, 1, video=False)
    (path,) = tmp_path.rglob("truth_*.json.gz")
    stored, simulated = json.loads(gzip.decompress(path.read_bytes())), simulate_game(0, 0, video=False)
    assert stored["format_version"] == 1 and len(stored["seconds"]) == simulated.game.seconds
    for entry, (state, beliefs) in zip(stored["seconds"], simulated.truth, strict=True):
        assert entry["bench"] == list(map(list, state.bench))
        for player, body, believed in zip(entry["players"], state.bodies, beliefs, strict=True):
            assert ((player["x"], player["y"], player["facing"]), player["holding"]) == body
            assert (player["task"], player["partner_task"]) == (believed.task, believed.partner_task)


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_a_seed_gives_the_same_games_in_any_process_and_needs_no_jax(tmp_path, hash_seed):
    code = (
        "import sys; from mindcraft_jax.lab.sim.simulation import simulate;"
        "simulate(sys.argv[1], 8, seed=5, video=False); assert 'jax' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", code, tmp_path], env=os.environ | {"PYTHONHASHSEED": hash_seed}, check=True
    )
    files = [
        gzip.decompress(data) if path.suffix == ".gz" else data
        for path, data in contents(tmp_path / "main_logs").items()
        if not path.name.startswith("moves_")
    ]
    # Changing this digest changes every user's games.
    assert hashlib.sha256(b"".join(files)).hexdigest()[:16] == "2cb2b84390c906d7"


@pytest.mark.parametrize(
    ("seed", "games", "video", "released"),
    [
        (0, 100, False, "5614aa6c3311faa7"),
        (2**64 - 1, 8, False, "4312ec0ee3b1fcd6"),
        (3, 2, True, "31bccfae7285914a"),
    ],
)
def test_a_seed_gives_the_games_that_it_gave_in_the_first_release(hundred, seed, games, video, released):
    digest = hashlib.sha256()
    for index in range(games):
        simulated = hundred[index] if seed == 0 else simulate_game(seed, index, video=video)
        game = simulated.game
        digest.update(
            repr(
                (game.name, game.seconds, game.plan, game.utterances, game.reports, simulated.truth)
            ).encode()
        )
        for camera in sorted(game.videos):
            digest.update(game.videos[camera].load().tobytes())
    assert digest.hexdigest()[:16] == released


def test_every_line_is_labelled_and_recipes_are_the_plans(hundred):
    for game in (simulated.game for simulated in hundred):
        recipes = {(node.material, *node.ingredients) for node in game.plan.full if node.ingredients}
        assert all(line.move for line in game.utterances)
        for line in game.utterances:
            if line.move == "Statement-Recipe":
                assert {line.items, (line.items[0], *line.items[:0:-1])} & recipes


def test_seeds_give_different_games_with_different_names():
    games = [simulate_game(seed, index, video=False).game for seed, index in [(1, 11), (11, 1), (1, 1)]]
    assert len({game.name for game in games}) == len({game.plan for game in games}) == 3


def test_a_second_run_adds_games_and_video_and_replaces_nothing(tmp_path):
    simulate(tmp_path, 1, video=False)
    (tmp_path / "notes.txt").write_text("mine")
    times = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*") if path.name != "team.json"}
    simulate(tmp_path, 2)
    simulate(tmp_path, 2, video=False)
    assert {path: path.stat().st_mtime_ns for path in times} == times
    assert list(read_games(tmp_path, STRICT)) == [simulate_game(0, index).game for index in (0, 1)]


def edit_chat(out):
    simulate(out, 1, video=False)
    (log,) = out.rglob("mcc*.log")
    log.write_text(log.read_text().replace("> ", "> edited ", 1))


def lose_plan(out):
    simulate(out, 1, video=False)
    next(out.rglob("plan*")).unlink()


@pytest.mark.parametrize(
    "fill",
    [
        lambda out: simulate(out, 1, seed=1, video=False),
        lambda out: simulate(out, 3, video=False),
        lambda out: simulate(out / "nested", 1, video=False),
        lambda out: shutil.copytree(SAMPLES / "saved_logs", out / "saved_logs"),
        lambda out: (out / "games.jsonl").write_text('{"game": "a", "utterances": [], "reports": []}'),
        edit_chat,
        lose_plan,
    ],
)
def test_a_folder_with_other_games_is_refused_and_left_alone(tmp_path, fill):
    fill(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(MindCraftError, match="no other games"):
        simulate(tmp_path, 2, video=False)
    assert contents(tmp_path) == before


def test_an_interrupted_run_leaves_no_part_of_a_game(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(recording, "write_truth", interrupt)
    with pytest.raises(KeyboardInterrupt):
        simulate(tmp_path, 1, video=False)
    assert list(map(str, contents(tmp_path))) == ["team.json"]


KILLED_WHILE_WRITING = """
import os, signal, sys
from mindcraft_jax.lab.sim import recording, simulation
recording.write_truth = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
simulation.simulate(sys.argv[1], 1, video=False)
"""


def test_a_rerun_removes_a_killed_runs_partial_folder_and_nobody_elses(tmp_path):
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path]).returncode == -signal.SIGKILL
    )
    (killed,) = (tmp_path / "main_logs").iterdir()
    annotated = shutil.copytree(killed, killed.with_name(".partial-my_notes"))
    (annotated / "simulated_seed0_000000" / "notes.txt").write_text("mine")
    killed.with_name(".partial-an_empty").mkdir()
    killed.with_name(".partial-one_file").write_text("mine")
    kept = {path for path in tmp_path.rglob("*") if not path.is_relative_to(killed)}
    simulate(tmp_path, 1, video=False)
    assert not killed.exists() and kept < set(tmp_path.rglob("*"))


def test_a_live_writers_partial_folder_is_left_to_it(tmp_path, monkeypatch):
    write_truth = recording.write_truth

    def meanwhile_another_run_tidies(*arguments):
        recording.remove_partial_games(tmp_path / "main_logs")
        write_truth(*arguments)

    monkeypatch.setattr(recording, "write_truth", meanwhile_another_run_tidies)
    simulate(tmp_path, 1, video=False)
    assert len(list(read_games(tmp_path, STRICT))) == 1


def test_a_link_in_a_missing_files_place_is_not_replaced(tmp_path):
    simulate(tmp_path, 1, video=False)
    (truth,) = tmp_path.rglob("truth_*")
    truth.unlink()
    truth.symlink_to(tmp_path / "unmounted")
    simulate(tmp_path, 1, video=False)
    assert truth.is_symlink()


def test_the_command_simulates_the_authors_plans(tmp_path, mindcraft):
    words = ("simulate", tmp_path, "--games", 2, "--no-video")
    assert mindcraft(*words, "--plans", "authors", "--complexity", 3, 3).code == 0
    games = list(read_games(tmp_path, STRICT))
    assert games == [
        simulate_game(0, index, video=False, plans="authors", complexity=(3, 3)).game for index in (0, 1)
    ]
    assert [sum(not node.mine for node in game.plan.full) for game in games] == [4, 4]
    assert "no other games" in mindcraft(*words).err
    assert "--plans authors" in mindcraft(*words, "--complexity", 3, 3).err
    assert "the lower first" in mindcraft(*words, "--plans", "authors", "--complexity", 4, 2).err


@pytest.mark.parametrize("value", [-1, 2**64, 1.5, "3", True, None])
def test_a_bad_count_seed_or_index_is_named(tmp_path, value):
    with pytest.raises(MindCraftError, match="number of games"):
        simulate(tmp_path / "out", value)
    with pytest.raises(MindCraftError, match="seed"):
        simulate(tmp_path / "out", 1, seed=value)
    with pytest.raises(MindCraftError, match="index"):
        simulate_game(0, value)
    assert not (tmp_path / "out").exists()


def test_the_command_writes_games_that_pass_check(tmp_path, mindcraft):
    outcome = mindcraft("simulate", tmp_path, "--games", 3, "--seed", 4, "--no-video")
    assert outcome.code == 0 and "3 simulated games" in outcome.out
    assert "3/3" in outcome.err and not list(tmp_path.rglob("*.npz"))
    assert mindcraft("check", tmp_path).code == 0


@pytest.mark.parametrize(
    ("out", "games", "words"),
    [("new", 0, "from 1 to"), ("file", 1, "is a file"), ("made-up://x", 1, "local folder")],
)
def test_the_command_explains_a_mistake(tmp_path, monkeypatch, mindcraft, out, games, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    outcome = mindcraft("simulate", out, "--games", games)
    assert outcome.code == 2 and words in outcome.err
