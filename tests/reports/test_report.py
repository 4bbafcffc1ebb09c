import csv
import json
import re
import shutil
from dataclasses import replace

import pytest
from matplotlib.figure import Figure

from mindcraft_jax import analyze, compare
from mindcraft_jax.config.config import Config
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import OUR_WORLD, PERSON
from mindcraft_jax.reports.model.findings import gather
from mindcraft_jax.reports.model.learning_curves import curve_panels
from mindcraft_jax.reports.model.report import report, report_document
from mindcraft_jax.reports.model.side_by_side import side_by_side
from mindcraft_jax.reports.model.training_size import training_size_parts
from mindcraft_jax.reports.pages import output
from mindcraft_jax.reports.pages.document import LeftOut, Plot, Viewer
from mindcraft_jax.reports.pages.drawing import Picture, Rendered, render
from mindcraft_jax.reports.pages.latex import latex_files
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.scores import Evaluation, Source
from mindcraft_jax.tasks.formatting import Table
from mindcraft_jax.tasks.tables import score_table
from tests.paths import ROOT
from tests.reports.made_up import (
    ODD_CHAT,
    ODD_NAME,
    findings_of,
    game,
    page_of,
    part,
    plan_findings,
    popup,
    records,
    save_run,
    save_scores,
    save_sweep,
)

STATUS = Config(task="status", inputs="V", protocol="paper")
STATUS_AND_OWN = Config(task="status,own_status")


def document(folder, split=None, data_dir=None):
    return report_document(gather(folder, split, data_dir), traced_games=0)


def together(*folders):
    return report_document(side_by_side([gather(folder, None, None) for folder in folders]), traced_games=0)


def viewer_in(made):
    return next(one for one in made.parts if isinstance(one, Viewer))


def left_out(made):
    return {one.title.split(".")[0]: one.reason for one in made.parts if isinstance(one, LeftOut)}


@pytest.fixture(scope="module")
def sweep(varied_data, tmp_path_factory):
    """The LSTM is better on validation, and the Transformer on test."""
    folder = tmp_path_factory.mktemp("sweep") / "runs [1]"
    settings = [
        ({"core": "transformer"}, STATUS, {"test": 1, "validation": 0}),
        ({"core": "lstm"}, replace(STATUS, core="lstm"), {"test": 0, "validation": 1}),
        ({"core": "gru"}, replace(STATUS, core="gru"), {}),
    ]
    save_sweep(folder, varied_data, settings)
    return folder


def test_report_scores_a_run_and_writes_a_page_that_needs_no_network(mindcraft, small_run, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run")
    done = mindcraft("report", run, "--out", out := tmp_path / "out")
    assert (done.code, done.out) == (0, f"{out / 'report.html'}\n")
    page = (out / "report.html").read_text()
    for scores in json.loads((run / "evaluation" / "test" / "scores.json").read_text())["scores"].values():
        assert f'<p class="value">{scores["weighted_f1"]:.3f}</p>' in page
    links = {link for link in re.findall(r'(?:src|href)="([^"#]+)"', page) if not link.startswith("data:")}
    continued = set(out.glob("tables/*.tabular?*.tex"))
    assert links == {str(path.relative_to(out)) for path in {*out.glob("*/*")} - continued}
    figures = {"figure5", "figure6", "calibration", "learning-curves", "confusion", "confusion-task"}
    assert {path.stem for path in out.glob("figures/*.pdf")} == figures


def test_table_2_sets_each_setting_beside_its_baselines_and_its_published_cell(sweep):
    made = document(sweep)
    keys = ("Model", "Seeds", "F1", "Published", "Margin", "Published is")
    test, validation = (records(part(made, Table, name)) for name in ("table2", "table2-validation"))
    assert [[row[key] for key in keys] for row in test] == [
        ["transformer", 2, 1, 0.536, 0.015, "not comparable"],
        ["lstm", 2, 0, 0.450, 0.021, "not comparable"],
    ]
    assert [(row["F1"], row["Published"]) for row in validation] == [(0, 0.549), (1, 0.519)]
    # The answers are YES three times, MAYBE twice and NO once; always YES has F1 2/3 on half of them.
    assert test[0]["Most frequent"] == pytest.approx(1 / 3)
    assert test[0]["95% over games"] is None  # there are too few
    assert made.simulated


@pytest.mark.parametrize(
    ("official", "protocol", "split", "verdict"),
    [
        ("2021", "paper", "test", "comparable"),
        ("2021", "causal", "test", "not comparable"),
        ("2023", "paper", "test", "not comparable"),
        ("2021", "paper", "crossval", "not comparable"),
    ],
)
def test_published_values_are_comparable_only_on_the_2021_split_under_paper(
    varied_data, tmp_path, official, protocol, split, verdict
):
    config = replace(STATUS, protocol=protocol)
    save_run(tmp_path / "seed0", varied_data, config)
    save_scores(tmp_path, varied_data, config, split, 1)
    made = report_document(replace(gather(tmp_path, None, None), official_split=official, why_no_games="-"))
    assert records(part(made, Table, "table2"))[0]["Published is"] == verdict
    assert any("not comparable" in note for note in made.notes) == (verdict != "comparable")


def test_a_sweep_features_the_setting_that_is_best_on_validation(sweep):
    assert gather(sweep, None, None).featured["status"].label == "lstm"


def test_one_setting_of_a_sweep_has_a_curve_for_each_seed(sweep):
    findings = gather(sweep / "setting1", "validation", None)
    assert (findings.kind, findings.split) == ("Setting of a sweep", "validation")
    losses = curve_panels(findings.entries)["Training loss", "Task status"]
    assert losses == [("lstm, V", {1: 2.0, 2: 1.0, 3: 0.5}, 2)] * 2


def test_a_cross_validation_has_its_curves_before_it_has_scores(varied_data, tmp_path):
    for fold in range(3):
        save_run(tmp_path / "seed0" / f"fold{fold}", varied_data, STATUS)
    assert [type(one) for one in document(tmp_path).parts] == [LeftOut, Plot]
    save_scores(tmp_path, varied_data, STATUS, "crossval", 1)
    made = document(tmp_path)
    assert (left_out(made), part(made, Table, "table2").title) == (
        {},
        "Table 2. Weighted F1 pooled over folds",
    )


def test_figure_6_places_each_prediction_in_its_tenth(varied_scores):
    rows = records(part(document(varied_scores), Table, "figure6"))[:10]
    counts = {row["Tenth"]: (row["Matches"], row["Questions"]) for row in rows if row["Questions"]}
    assert counts == {3: (2, 2), 6: (1, 1), 8: (0, 2), 10: (0, 2)}


def test_outside_predictions_have_no_curves_and_no_published_value(varied_scores):
    made = document(varied_scores)
    assert list(left_out(made)) == ["Learning curves"]
    assert {row["Published"] for row in records(part(made, Table, "table2"))} == {None}
    viewer = next(one for one in made.parts if isinstance(one, Viewer))
    assert [one["name"] for one in viewer.data["games"]] == [ODD_NAME, "bare", "short video"]
    assert tuple(line["text"] for line in viewer.data["games"][0]["chat"]) == ODD_CHAT


def test_without_its_dataset_a_run_keeps_its_stored_scores(varied_data, tmp_path):
    data = shutil.copytree(varied_data, tmp_path / "data")
    save_run(tmp_path / "run", data, STATUS)
    save_scores(tmp_path / "run", data, STATUS, "test", 1)
    shutil.rmtree(data / "mindcraft")
    made = document(tmp_path / "run")
    assert list(left_out(made)) == ["Game viewer", "Figure 6"]
    assert f"no longer in {data}" in left_out(made)["Figure 6"]
    assert made.simulated and records(part(made, Table, "table2"))[0]["F1"] == 1


def test_a_moved_dataset_can_be_named_and_another_is_refused(varied_data, small_data, tmp_path):
    data = shutil.copytree(varied_data, tmp_path / "data")
    save_scores(tmp_path / "scores", data, Config(), "test", 1)
    shutil.rmtree(data)
    assert "Game viewer" in left_out(document(tmp_path / "scores"))
    shutil.copytree(small_data, data)
    assert "Game viewer" not in left_out(document(tmp_path / "scores", data_dir=varied_data))
    with pytest.raises(MindCraftError, match=r"not the one that the scores in .* come from"):
        document(tmp_path / "scores", data_dir=data)
    assert "Game viewer" in left_out(document(tmp_path / "scores"))  # other games are in its place


def test_a_folder_or_a_split_without_scores_is_refused(mindcraft, sweep, tmp_path):
    for words in ([tmp_path / "nothing"], [sweep, "--split", "train"]):
        done = mindcraft("report", *words, "--out", tmp_path / "out")
        assert done.code == 2 and re.search("holds no (train )?scores", done.err)
    assert not (tmp_path / "out").exists()


def test_two_folders_get_compares_difference_and_counts_of_their_disagreements(
    varied_data, varied_scores, tmp_path
):
    save_scores(tmp_path, varied_data, STATUS_AND_OWN, "test", lambda case: case.step > 40)
    made = together(varied_scores, tmp_path)
    compared = compare(varied_scores, tmp_path)["status"]
    (row,) = records(part(made, Table, "difference"))
    assert [row[key] for key in ("Its F1", "Other's F1", "Difference", "p", "Adjusted p")] == [
        compared[key] for key in ("first", "second", "difference", "p_value", "adjusted_p")
    ]
    # Two answers at 0:25, one at 0:50, and four after a minute.
    names = [varied_scores.name, tmp_path.name]
    assert part(made, Table, "disagreements").rows == [["Task status", *names, 6, 2, 4, 1, 0, 7]]
    assert len(made.verdicts) == 1 and "at least 5 games" in made.verdicts[0]
    assert [row["Model"] for row in records(part(made, Table, "table2"))][:2] == names


def test_three_folders_are_in_every_table_by_name_and_keep_their_looks(varied_data, tmp_path):
    for name, skill in (("a", 1), ("b", 0), ("c", 0.5)):
        save_run(tmp_path / name / "seed0", varied_data, Config(task="status"))
        save_scores(tmp_path / name, varied_data, Config(task="status"), "test", skill)
    made = together(*(tmp_path / name for name in "abc"))
    rows = records(part(made, Table, "difference"))
    assert [row["Model"] + row["Against"] for row in rows] == ["ab", "ac", "bc"] and rows[0][
        "Difference"
    ] == 1
    for name in ("table2", "wording", "other-scores", "by-game", "figure6", "calibration", "confusion"):
        assert {(row["Task"], row["Model"]) for row in records(part(made, Table, name))} == {
            ("Task status", model) for model in "abc"
        }
    viewer = viewer_in(made)
    listed = records(viewer.questions)
    assert {(row["Task"], row["a: right"], row["b: right"], row["c: confidence"]) for row in listed} == {
        ("Task status", "yes", "no", 0.7)
    }
    assert [listed[0][key] for key in ("Game", "Second", "Players", "Answer")] == [
        ODD_NAME,
        25,
        "differ",
        "NO",
    ]
    colours = [model["colour"] for model in viewer.data["models"]]
    assert len(set(colours)) == 3
    for name in ("figure6", "calibration", "learning-curves"):
        assert [part(made, Plot, name).legend[model]["color"] for model in "abc"] == colours


def verdict_on(**skills):
    """Each model is right in the games below its skill, of twelve."""
    games = [game(f"{at:02}", popup(10), popup(20, "NO", "NO")) for at in range(12)]
    sides = {
        name: findings_of(games, Config(task="status"), lambda case, skill=skill: int(case.game) < skill)
        for name, skill in skills.items()
    }
    return page_of(**sides).verdicts[0]


def test_the_page_says_which_model_is_better_or_that_none_clearly_is():
    assert "good is better than poor and bad." in verdict_on(poor=1, good=12, bad=0)
    assert "no model is clearly better" in verdict_on(one=6, other=7)
    tied = verdict_on(good=12, close=11, bad=0)
    assert "no model is clearly the best" in tied and "close is better than bad" in tied


def test_a_sweep_lists_every_setting_by_name_and_opens_on_its_best(sweep):
    made = document(sweep)
    viewer = viewer_in(made)
    assert {model["name"]: model["chosen"] for model in viewer.data["models"]} == {
        "transformer": False,
        "lstm": True,
    }
    assert {(row["transformer: right"], row["lstm: right"]) for row in records(viewer.questions)} == {
        ("yes", "no")
    }
    (row,) = records(part(made, Table, "difference"))
    assert (row["Model"], row["Against"], row["Difference"]) == ("lstm", "transformer", -1)


def test_a_sweep_compares_only_settings_that_answered_the_same_questions(varied_data, tmp_path):
    settings = [
        ({"protocol": protocol}, replace(STATUS, protocol=protocol), {"test": skill})
        for protocol, skill in (("paper", 0), ("causal", 1))
    ]
    save_sweep(tmp_path, varied_data, settings)
    made = document(tmp_path)
    assert not made.verdicts and "other questions: paper" in viewer_in(made).caption
    assert [row["Model"] for row in records(part(made, Table, "table2"))] == ["paper", "causal"]


def test_a_sweep_over_train_games_gets_a_curve_for_each_other_setting(varied_data, tmp_path):
    settings = [
        (
            {"core": core, "train_games": str(games)},
            Config(task="status", core=core, train_games=games),
            {"test": 1 - games},
        )
        for core in ("gru", "lstm")
        for games in (0, 1)
    ]
    save_sweep(tmp_path, varied_data, settings)
    findings = gather(tmp_path, None, None)
    plot, table = training_size_parts(findings)
    assert [row[1:4] for row in table.rows] == [
        [f"{core}, train_games={name}", games, games - 1]
        for core in ("gru", "lstm")
        for name, games in ((1, 1), ("all", 2))
    ]
    assert plot.legend["gru"] == findings.looks["gru, train_games=all"] != plot.legend["lstm"]


@pytest.mark.parametrize("order", [1, -1])
def test_analyze_and_report_share_a_folder_in_either_order(
    varied_data, varied_scores, tmp_path, monkeypatch, order
):
    monkeypatch.setattr(output, "render", lambda *_: Rendered(Picture(b"", 1), Picture(b"", 1), b""))
    commands = [
        lambda: analyze(varied_data.parent / "games.jsonl", tmp_path),
        lambda: report(varied_scores, tmp_path),
    ]
    for command in commands[::order] * 2:
        command()
    headings = [
        next(csv.reader((tmp_path / "tables" / name).read_text().splitlines()))
        for name in ("questions.csv", "corpus-questions.csv")
    ]
    assert ["Outside model: right" in one for one in headings] == [True, False]


def test_one_folder_given_twice_is_refused(varied_scores):
    with pytest.raises(MindCraftError, match="twice"):
        together(varied_scores, varied_scores)


def test_two_folders_with_other_questions_or_no_common_task_are_refused(
    mindcraft, varied_data, varied_scores, tmp_path
):
    for name, config, cause in (
        ("paper", STATUS, "same status questions"),
        ("own", Config(task="own_task"), "no task in common"),
    ):
        save_scores(tmp_path / name, varied_data, config, "test", 1)
        done = mindcraft("report", varied_scores, tmp_path / name, "--out", tmp_path / "out")
        assert done.code == 2 and cause in done.err
    assert not (tmp_path / "out").exists()


def test_a_run_scored_on_another_dataset_says_so(small_run, small_data, varied_data, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run")
    assert "another dataset" not in " ".join(document(run).warnings)
    warning = document(run, data_dir=varied_data).warnings[0]
    assert all(str(text) in warning for text in ("another dataset", small_data, varied_data))


def test_the_page_explains_its_games_its_letters_and_an_empty_human_figure():
    origin = {"played_by": (PERSON, PERSON), "played_in": OUR_WORLD}
    made = report_document(findings_of([game("g", popup(10)[:1], warnings=("no stop line",), **origin)]), 0)
    facts, notes = dict(made.facts), " ".join(made.notes)
    assert (facts["Played by"], facts["Played in"]) == (
        "Two people (1 game)",
        "This project's world (1 game)",
    )
    assert all(text in notes for text in ("D means", "Human is the score", "readers warned of 1 game"))
    assert part(made, Table, "warnings").rows == [["g", "no stop line"]]
    assert "Human is" not in " ".join(report_document(findings_of([game("g", popup(10))]), 0).notes)


@pytest.mark.parametrize(
    ("simulated", "used", "unused"), [(False, "Human", "Players"), (True, "Players", "Human")]
)
def test_the_players_baseline_is_called_human_only_if_people_played(simulated, used, unused):
    findings = findings_of([game("g", popup(10), popup(80, guess="NO"), simulated=simulated)])
    made = report_document(findings, 0)
    tables = [one for one in made.parts if isinstance(one, Table)]
    part(made, Plot, "figure5").panels[0].draw(axes := Figure().add_subplot())
    shown = [
        score_table(findings.entries[0].scores),
        repr(made.headlines),
        " ".join(latex_files(table, simulated)[f"{table.name}.tex"] for table in tables),
        repr(axes.get_yticklabels()),
    ]
    assert [(used in text, unused in text) for text in shown] == [(True, False)] * len(shown)


def test_a_leak_is_warned_of_above_the_scores_and_only_where_there_is_one(small_run, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run")
    for split, leaks in (("train", True), ("test", False)):
        assert ("was trained on 8 of the 8 train games" in " ".join(document(run, split).warnings)) == leaks


def test_outside_scores_have_their_sources_name_and_a_warning_names_its_side(varied_scores, tmp_path):
    stored = Evaluation.load(RunFolder(varied_scores).evaluations / "test")
    scores = {task: one | {"warnings": ["A leak."], "hindsight": True} for task, one in stored.scores.items()}
    replace(stored, scores=scores, source=Source("file", "answers.csv")).save(
        RunFolder(tmp_path).evaluations / "test"
    )
    made = together(varied_scores, tmp_path)
    assert f"Warning: A leak. This holds for {tmp_path.name}." in made.warnings
    assert dict(made.facts)[tmp_path.name].endswith("(answers.csv)")
    assert any("hindsight" in text for text in made.warnings)


def test_an_f1s_interval_over_seeds_stays_within_0_and_1(varied_data, tmp_path):
    stored = save_scores(tmp_path, varied_data, Config(), "test", 0.5, seeds=2)["status"]["seed_interval"]
    made = document(tmp_path)
    assert stored[0] < 0 and stored[1] > 1
    assert records(part(made, Table, "table2"))[0]["95% over seeds"] == [0, 1]
    assert "0.000 to 1.000 over seeds" in made.headlines[0].detail


def test_calibration_has_the_share_right_at_each_confidence(varied_scores):
    made = document(varied_scores)
    assert records(part(made, Table, "calibration"))[0] == pytest.approx(
        {"Task": "Task status", "Model": "Outside model", "From": 0.7, "To": 0.8}
        | {"Predictions": 7, "Confidence": 0.7, "Share right": 3 / 7}
    )
    other = {row["Score"]: row["Value"] for row in records(part(made, Table, "other-scores"))[:3]}
    assert other["Calibration error"] == pytest.approx(0.7 - 3 / 7)


def test_missing_recipes_get_curves_and_a_move_is_right_whatever_its_items():
    made = report_document(plan_findings(), 0)
    # Player 1 lacks nothing, and scores 1 throughout. Player 2 has one ingredient of two, and then both.
    assert part(made, Table, "stages").rows[0] == ["Own missing recipes", "made up", *[0.75] * 6, *[1] * 5]
    assert part(made, Table, "by-game").rows[0] == ["g", "Dialogue move", "made up", 2, 3]
    assert {row["Task"] for row in records(part(made, Table, "figure6"))} == {"Dialogue move"}
    assert render(part(made, Plot, "stages"), simulated=False).page.png.startswith(b"\x89PNG")


def test_the_first_releases_scores_are_reported_without_what_they_lack(tmp_path):
    stored = shutil.copytree(ROOT / "tests" / "data" / "format-1", tmp_path / "stored")
    made = document(stored / "run")
    scores = json.loads((stored / "run" / "evaluation" / "test" / "scores.json").read_text())["scores"]
    assert [row["F1"] for row in records(part(made, Table, "table2"))] == [
        one["weighted_f1"] for one in scores.values()
    ]
    assert "Calibration" not in made.sections
