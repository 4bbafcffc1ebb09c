import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from mindcraft_jax import load_config
from mindcraft_jax.experiments.estimation.forecast import DAY, forecast
from mindcraft_jax.game.formats.writing import write_release_game, write_transcript
from tests.folders import contents
from tests.made_up_release import release_games
from tests.paths import ROOT
from tests.small import SMALL_OVERRIDES, random_game

SMALL = [*SMALL_OVERRIDES, "epochs=1", "core=transformer", "task=status,knowledge", "blank_cnn=false"]
# Release 238ea0e made this folder with `--anyway` and these settings, from three simulated games.
# Its report and its last checkpoint were then deleted, and its paths made relative.
STORED = ROOT / "tests" / "data" / "238ea0e" / "reproduce"
AS_STORED = ["seeds=1", "task=status", "core=transformer", "inputs=D", "width=8", "epochs=1"]
AS_STORED += ["text_encoder=mentions", "--anyway"]


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("mindcraft_jax.reports.model.reproduction.report", lambda *_: "slow to draw")


def test_the_forecast_follows_the_settings_and_the_games():
    def of(games=None, **settings):
        return forecast({load_config("paper_lstm", inputs="D", **settings): 10}, games, builds=True)

    usual, small = of(), of(width=512, text_encoder="mentions")
    assert usual.cpu_seconds == pytest.approx(10 * 102 * 120 * 443 / 2046)
    assert small.cpu_seconds == pytest.approx(usual.cpu_seconds / 4)
    assert ("BERT" in str(usual), "BERT" in str(small)) == (True, False)
    assert of(blank_cnn=True).cpu_seconds > DAY > of([random_game(0)], blank_cnn=True).cpu_seconds


@pytest.mark.parametrize("driver", [None, "nvidia-smi"])
def test_days_on_a_cpu_are_refused_before_the_download_unless_asked_for(
    mindcraft, hub, tmp_path, monkeypatch, driver
):
    monkeypatch.setattr(shutil, "which", lambda _: driver)
    words = ["reproduce", tmp_path / "work", "task=status", "core=lstm", "inputs=D", "text_encoder=mentions"]
    refused = mindcraft(*words)
    assert (refused.code, hub.sent, (tmp_path / "work").exists()) == (2, [], False)
    assert "CPU" in refused.err.splitlines()[0] and "--allow-cpu" in refused.err
    assert ("NVIDIA" in refused.err) == bool(driver)
    assert "no games found" in mindcraft(*words, "--allow-cpu").err and hub.sent


def test_it_stops_before_building_if_games_are_absent_and_says_how_to_go_on(mindcraft, tmp_path):
    write_transcript(release_games()[:3], games := tmp_path / "games.jsonl")
    done = mindcraft("reproduce", tmp_path / "work", "--games", games, *SMALL)
    assert (done.code, (tmp_path / "work").exists()) == (2, False)
    assert "99 are absent" in done.err and "--anyway" in done.err


def test_a_dataset_of_the_users_is_not_replaced(mindcraft, small_data, tmp_path):
    shutil.copytree(small_data, tmp_path / "data")
    before, done = contents(tmp_path), mindcraft("reproduce", tmp_path, "--games", "absent", *SMALL)
    assert (done.code, contents(tmp_path)) == (2, before) and "in the way" in done.err


@pytest.mark.slow
def test_a_folder_of_the_last_release_goes_on_as_it_began_and_is_judged_anew(mindcraft, tmp_path):
    work = shutil.copytree(STORED, tmp_path / "work")
    before = contents(work)
    refused = mindcraft("reproduce", work, *AS_STORED[:-1])
    assert (refused.code, "--anyway" in refused.err, contents(work)) == (2, True, before)

    done = mindcraft("reproduce", work, *AS_STORED, "--json")
    assert (done.code, ", epoch" in done.err) == (0, False), done.err
    old, new = json.loads(before[Path("reproduce.json")])["verdict"], json.loads(done.out)
    assert json.loads((work / "reproduce.json").read_text())["verdict"] == new
    assert [(cell["seeds"], cell["ours"]) for cell in new["cells"]] == [(1, old["cells"][0]["ours"])]
    assert (new["reproduced"], new["outcome"]) == (None, "not comparable")
    assert "blank_cnn=false" in new["qualifications"][0] and (work / "report" / "report.html").exists()


@pytest.mark.slow
def test_it_goes_on_with_edited_code_only_if_told_to(mindcraft, tmp_path, no_report):
    work = shutil.copytree(STORED, tmp_path / "work")
    (record,) = (work / "runs").glob("*/seed0/run.json")
    stored = json.loads(record.read_text())
    stored["pins"]["model"]["behaviour"][0] += 1  # as if the model had been edited since
    record.write_text(json.dumps(stored))
    refused = mindcraft("reproduce", work, *AS_STORED)
    assert (refused.code, "--accept-changes" in refused.err) == (2, True)
    done = mindcraft("reproduce", work, *AS_STORED, "--accept-changes")
    assert (done.code, "earlier code" in done.out) == (0, True), done.err


@pytest.mark.slow
def test_it_runs_from_the_hub_to_a_verdict_seed_by_seed_and_resumes(mindcraft, hub, tmp_path, no_report):
    for game in release_games():
        write_release_game(game, tmp_path / "release" / game.collection / game.name)
    hub.files["logs.zip"] = Path(
        shutil.make_archive(tmp_path / "logs", "zip", tmp_path / "release")
    ).read_bytes()
    hub.withheld, work = {"logs.zip"}, tmp_path / "work"
    assert mindcraft("reproduce", work, *SMALL, "seeds=2").code == 2
    hub.withheld = set()
    done = mindcraft("reproduce", work, *SMALL, "seeds=2")
    assert (done.code, json.loads((work / "check.json").read_text())["matching"]) == (0, 102)
    assert re.findall(r"/seed(\d), epoch", done.err) == ["0", "0", "1", "1"]
    assert re.search(r"status, transformer, D +2 +0\.\d+ +0\.398 ", done.out)
    assert "width" in done.out and "reproduced" not in done.out

    shutil.rmtree(work / "games")
    hub.withheld = set(hub.files)
    again = mindcraft("reproduce", work, *SMALL, "seeds=2")
    assert (again.code, again.out, ", epoch" in again.err) == (0, done.out, False)


@pytest.mark.slow
def test_the_papers_games_without_their_video_are_refused(mindcraft, tmp_path):
    write_transcript([replace(game, videos={}) for game in release_games()], games := tmp_path / "g.jsonl")
    done = mindcraft("reproduce", tmp_path / "work", "--games", games, *SMALL)
    assert (done.code, "players with video" in done.err, (tmp_path / "work").exists()) == (2, True, False)


@pytest.mark.slow
def test_transcripts_are_told_what_they_cannot_serve_and_then_get_a_table(mindcraft, tmp_path, no_report):
    """Like the public transcripts, these have no video, no test split and only one player's reports."""
    games = [random_game(at, split=split) for at, split in enumerate(["train", "train", "validation"])]
    games = [replace(game, reports=tuple(one for one in game.reports if one.player == 1)) for game in games]
    write_transcript(games, tmp_path / "games.jsonl")
    words = ["reproduce", tmp_path / "work", "--games", tmp_path / "games.jsonl", "--anyway", "seeds=1"]
    words += ["task=status", "core=transformer", "width=32", "epochs=1", "text_encoder=mentions"]
    refused = mindcraft(*words)
    assert (refused.code, (tmp_path / "work").exists()) == (2, False)
    assert "inputs=D," in refused.err and "protocol=causal" in refused.err

    done = mindcraft(*words, "inputs=D", "protocol=causal", "--json")
    assert done.code == 0, done.err
    verdict = json.loads(done.out)
    assert (verdict["reproduced"], verdict["split"], verdict["qualifications"]) == (None, "validation", [])
    assert [(cell["published"], cell["verdict"]) for cell in verdict["cells"]] == [(None, "not comparable")]
    (record,) = (tmp_path / "work" / "runs").glob("*/seed0/run.json")
    assert json.loads(record.read_text())["config"]["blank_cnn"] is True
