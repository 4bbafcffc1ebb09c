import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from mindcraft_jax.config.files import read_settings
from mindcraft_jax.experiments.grid import make_grid
from mindcraft_jax.experiments.seed_table import SettingResult, SweepResults
from mindcraft_jax.experiments.verdict import judge
from mindcraft_jax.game.formats.writing import write_release_game, write_transcript
from mindcraft_jax.tasks.published import TABLE_2
from tests.made_up_release import release_games
from tests.small import SMALL_OVERRIDES

SMALL = [*SMALL_OVERRIDES, "epochs=1", "core=transformer", "task=status,knowledge"]
BEST_CELL = ("status", "transformer", "V")


def results(shift=lambda key: 0, **overrides):
    """Seeds with the published mean and spread. `shift` moves a cell by so many published margins."""
    grid, settings = make_grid(read_settings("table2"), overrides), []
    spread = stats.zscore(np.arange(len(grid.seeds)), ddof=1) * 10**0.5 / 1.96
    for one in grid.settings:
        paper = TABLE_2[key := (*one.config.task, one.config.core, one.config.inputs)]
        scores = {key[0]: {"by_seed": (paper.test + (spread + shift(key)) * paper.test_margin).tolist()}}
        settings.append(SettingResult(one.name, one.values, one.config, list(grid.seeds), {"test": scores}))
    return SweepResults(len(grid.seeds), "2021", False, settings, {})


@pytest.mark.parametrize(
    ("margins", "said", "reproduced"),
    [
        (1, "explained", True),
        (1.8, "explained, as one of many", True),
        (4, "higher", False),
        (-4, "lower", False),
    ],
)
def test_a_cell_is_judged_by_welchs_test_and_the_table_allows_for_having_many(margins, said, reproduced):
    verdict = judge(results(lambda key: margins * (key == BEST_CELL)), None)
    cell = next(cell for cell in verdict.cells if cell.name == ", ".join(BEST_CELL))
    deviation = 0.015 / 1.96 * 10**0.5
    wanted = stats.ttest_ind_from_stats(0.015 * margins, deviation, 10, 0, deviation, 10, equal_var=False)
    assert (cell.difference, cell.p_value) == pytest.approx((0.015 * margins, wanted.pvalue))
    assert (cell.verdict, verdict.reproduced) == (said, reproduced)
    assert ("Table 2 is reproduced" in str(verdict)) == reproduced


def test_a_table_that_is_a_little_low_in_every_cell_is_not_reproduced():
    verdict = judge(results(lambda key: -1), None)
    assert [cell.verdict for cell in verdict.cells] == ["explained"] * 18 + ["lower"]
    assert verdict.reproduced is False


@pytest.mark.parametrize(
    ("overrides", "games", "cause"),
    [
        ({}, "Other games.", "Other games."),
        ({"epochs": 999}, None, "epochs"),
        ({"precision": "bfloat16"}, None, "precision"),
        ({"seeds": 9}, None, "18 of the 18 cells have fewer"),
        ({"core": "lstm"}, None, "9 of the 18 cells"),
    ],
)
def test_other_games_or_settings_are_never_called_reproduced(overrides, games, cause):
    verdict = judge(results(**overrides), games)
    assert verdict.reproduced is None and cause in verdict.conclusion and "reproduced" not in str(verdict)
    assert {cell.published is None for cell in verdict.cells} == {games is not None}


def test_it_stops_before_building_if_games_are_absent_and_says_how_to_go_on(mindcraft, tmp_path):
    write_transcript(release_games()[:3], games := tmp_path / "games.jsonl")
    done = mindcraft("reproduce", work := tmp_path / "work", "--games", games, *SMALL)
    assert done.code == 2 and "99 are absent" in done.err and "add --anyway" in done.err
    assert done.err.startswith("Runs to train: 20.\nTime") and "Disk: " in done.err
    assert json.loads((work / "check.json").read_text())["matching"] == 3
    assert not (work / "data").exists() and not (work / "runs").exists()


def test_a_dataset_of_the_users_is_not_replaced(mindcraft, small_data, tmp_path):
    shutil.copytree(small_data, tmp_path / "data")
    done = mindcraft("reproduce", tmp_path, "--games", tmp_path / "absent", *SMALL)
    assert done.code == 2 and "data is in the way" in done.err


@pytest.mark.slow
def test_it_runs_from_the_hub_to_a_verdict_seed_by_seed_and_resumes(mindcraft, hub, tmp_path, monkeypatch):
    for game in release_games():
        write_release_game(game, tmp_path / "release" / game.collection / game.name)
    hub.files["logs.zip"] = Path(
        shutil.make_archive(tmp_path / "logs", "zip", tmp_path / "release")
    ).read_bytes()
    hub.withheld, work = {"logs.zip"}, tmp_path / "work"
    assert mindcraft("reproduce", work, *SMALL, "seeds=2").code == 2
    hub.withheld = set()
    done = mindcraft("reproduce", work, *SMALL, "seeds=2")
    assert done.code == 0 and "These games match the 2021 release" in done.err
    assert re.findall(r"task-(\w+)/seed(\d), epoch", done.err) == [
        (task, seed) for seed in "01" for task in ("status", "knowledge")
    ]
    assert re.search(r"status, transformer, D +2 +0\.\d+ +0\.398 ", done.out)
    assert "width" in done.out and "reproduced" not in done.out
    assert (work / "report" / "report.html").exists()

    shutil.rmtree(work / "games")
    hub.withheld = set(hub.files)
    monkeypatch.setattr("mindcraft_jax.reports.model.reproduction.report", lambda *_: "slow to draw again")
    again = mindcraft("reproduce", work, *SMALL, "seeds=2")
    assert (again.code, again.out, ", epoch" in again.err) == (0, done.out, False)


@pytest.mark.slow
def test_games_without_video_stop_it_and_then_get_no_published_value(mindcraft, tmp_path):
    write_transcript(
        [replace(game, videos={}) for game in release_games()], games := tmp_path / "games.jsonl"
    )
    words = ["reproduce", tmp_path / "work", "--games", games, *SMALL, "task=status", "seeds=1"]
    stopped = mindcraft(*words)
    assert stopped.code == 2 and "Share of players with video" in stopped.err
    assert not (tmp_path / "work" / "runs").exists()
    verdict = json.loads(mindcraft(*words, "--anyway", "--json").out)
    assert (verdict["reproduced"], verdict["cells"][0]["verdict"]) == (None, "not comparable")
