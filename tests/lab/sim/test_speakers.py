"""The example in which beliefs about the partner matter."""

import csv
import runpy

import pytest

from tests.paths import ROOT


@pytest.mark.slow
def test_the_oracle_beats_the_blind_speaker_who_beats_silence(tmp_path, monkeypatch):
    monkeypatch.setattr("mindcraft_jax.tune_process", lambda: None)
    example = runpy.run_path(ROOT / "examples" / "four_speakers.py")
    example["main"](tmp_path, 2, 8)
    with (tmp_path / "analysis" / "tables" / "teams-conditions.csv").open() as file:
        teams = {row["Team"]: row["Deals"] for row in csv.DictReader(file)}
    assert teams == dict.fromkeys(("blind", "silent", "trained", "oracle"), "2 of 2")

    from mindcraft_jax import analyze, simulate

    folders = [tmp_path / name for name in ("Blind", "Silent", "Oracle")]
    for folder in folders:
        players = {"player1": example[folder.name], "player2": example["Listener"]}
        simulate(folder, 60, seed=3, **players, **example["SETTING"])
    analyze(folders, tmp_path / "more")
    with (tmp_path / "more" / "tables" / "teams-differences.csv").open() as file:
        highs = {
            (row["Measure"], row["Team"]): float(row["95% over deals high"] or "nan")
            for row in csv.DictReader(file)
            if row["Against"] == "Blind"
        }
    assert highs["Goal reached", "Silent"] < 0 and highs["Seconds to the goal", "Oracle"] < 0
