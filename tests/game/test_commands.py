import io
import json
import re
import shutil
import subprocess
import sys

import pytest

from mindcraft_jax.cli._main import main
from tests.game.folders import CHATTY
from tests.paths import SAMPLES

SWAPPED = SAMPLES / "main_logs" / "10_0_0_7_20210406_140500"
REPEATS = SAMPLES / "saved_logs" / "10_0_0_7_20210319_151000"


def test_inspect_prints_the_expected_json_and_warns_on_stderr(mindcraft):
    outcome = mindcraft("inspect", SWAPPED, "--protocol", "paper", "--json")
    expected = json.loads((SAMPLES / "expected" / f"{SWAPPED.name}.json").read_text())
    assert json.loads(outcome.out).items() >= expected.items()
    assert outcome.code == 0
    assert outcome.err.startswith(f"warning: {SWAPPED.name}: mcc_")


def test_inspect_shows_the_causal_views_as_text_that_a_terminal_will_not_obey(mindcraft, folder):
    folder.replace("mcc", "anyone here?", "anyone\a")
    out = mindcraft("inspect", folder.path).out
    assert all(word in out.splitlines()[0] for word in (CHATTY.name, "410 steps", "10:20:54", "causal"))
    assert "0  player 1: anyone \\x07\n" in out
    assert "154  [to player 1] Do you know how to make COBBLESTONE? YES (observer: no answer)" in out


def test_strict_makes_a_warning_one_message_and_exit_code_2(mindcraft):
    outcome = mindcraft("inspect", SWAPPED, "--strict")
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert "no stop line" in outcome.err


def test_the_limit_scale_flag_admits_a_longer_game(mindcraft, folder):
    folder.replace("mcc", "[10:27:43]", "[17:27:43]")
    assert "21,600 seconds" in mindcraft("inspect", folder.path).err
    assert "25610 steps" in mindcraft("inspect", folder.path, "--limit-scale", "2").out


def test_inspect_does_not_import_jax():
    script = "import sys; from mindcraft_jax.cli._main import main; main(sys.argv[1:]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script, "inspect", SWAPPED], capture_output=True, check=True)
    modules = run.stdout.splitlines()[-1].split()
    assert b"mindcraft_jax.game.formats.video" in modules
    assert b"jax" not in modules


def test_check_reports_what_is_missing_and_the_videos_length(mindcraft):
    outcome = mindcraft("check", SWAPPED, "--json")
    found = json.loads(outcome.out)
    assert (outcome.code, found["error"]) == (0, None)
    assert found["missing"] == ["player1 video", "third video"]
    assert (found["seconds"], found["video_seconds"]) == (259, {"player2": 262})
    assert all(video in found["warnings"][-1] for video in found["missing"])


def test_check_reports_what_each_protocol_drops(mindcraft, folder):
    assert "paper drops: utterances 3, unpaired reports 1\n" in mindcraft("check", folder.path).out
    assert json.loads(mindcraft("check", REPEATS, "--json").out)["dropped"] == {
        "causal": {"utterances": 0, "repeated_reports": 3, "other_reports": 0},
        "paper": {"utterances": 0, "unpaired_reports": 1, "other_reports": 1},
    }


def test_check_lists_every_bad_game_and_exits_with_2(mindcraft, folder):
    for name, prefix in (("a", "plan"), ("b", "web")):
        copy = shutil.copytree(folder.path, folder.path.with_name(name))
        next(copy.glob(f"{prefix}*")).unlink()
    outcome = mindcraft("check", folder.path.parent)
    assert outcome.code == 2
    for pattern in (r"/a: .*plan\*json", r"/b: .*web\*log", r"Games: 3\b.*error: 2\b"):
        assert re.search(pattern, outcome.out), pattern


def test_check_refuses_a_game_in_two_splits_by_its_place_in_the_zip(mindcraft, folder, tmp_path):
    listed = [f"main_logs/{CHATTY.name}"]
    (folder.path.parent / "dataset_splits.json").write_text(json.dumps({"training": listed, "test": listed}))
    archive = shutil.make_archive(tmp_path / "games", "zip", folder.path.parent)
    outcome = mindcraft("check", archive)
    assert outcome.code == 2
    assert f"error: {archive}/dataset_splits.json" in outcome.err
    assert CHATTY.name in outcome.err


@pytest.mark.parametrize("command", [["inspect"], ["inspect", "--strict"], ["check"], ["check", "--strict"]])
def test_control_codes_in_a_name_do_not_reach_the_terminal(mindcraft, tmp_path, command):
    shutil.copytree(SWAPPED, tmp_path / "a\x1b[2J\x9b\rb", ignore=shutil.ignore_patterns("*.gif"))
    outcome = mindcraft(*command, tmp_path)
    assert "a\\x1b[2J\\x9b\\rb" in outcome.out + outcome.err
    assert (outcome.out + outcome.err).replace("\n", "").isprintable()


def test_chat_that_the_terminal_cannot_encode_is_spelled_out(monkeypatch):
    monkeypatch.setattr(
        sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    )
    assert main(["inspect", str(CHATTY)]) == 0
    assert b"\\xe9" in terminal.buffer.getvalue()


def test_control_codes_in_a_name_do_not_reach_the_terminal_from_build(mindcraft, tmp_path):
    games = tmp_path / "games"
    for name in ("warned\x1b[2J", "broken\x1b[2J"):
        shutil.copytree(SWAPPED, games / name, ignore=shutil.ignore_patterns("*.gif"))
    next((games / name).glob("web*")).unlink()
    for _ in range(2):
        outcome = mindcraft("build", games, "--data-dir", games / "data", "--skip-invalid")
        assert (outcome.code, "broken\\x1b" in outcome.out + outcome.err) == (0, True)
        assert "\x1b" not in outcome.out + outcome.err
