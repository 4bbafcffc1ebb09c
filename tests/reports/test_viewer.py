import io
import shutil
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from mindcraft_jax import Dataset, LiveObserver
from mindcraft_jax.config.config import Config
from mindcraft_jax.game.types import FRAME_SHAPE, Plan
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.reports.model.findings import gather
from mindcraft_jax.reports.model.guesses import viewer_parts
from mindcraft_jax.reports.model.traces import Tracer
from mindcraft_jax.reports.pages import sheets
from mindcraft_jax.reports.pages.plan_layout import lay_out
from mindcraft_jax.reports.pages.sheets import make_sheet
from mindcraft_jax.runs.folder import RunFolder
from tests.reports.made_up import (
    NODES,
    bare_guess,
    findings_of,
    game,
    plan,
    plan_findings,
    popup,
    save_run,
    save_scores,
    viewer_of,
)


def shown(one, task="status", protocol="causal"):
    findings = findings_of([one], Config(task=task, protocol=protocol), lambda case: False)
    return viewer_of(findings).data["games"][0]


def guessed(data):
    """For each question: its popup, the player whose answer is wanted, the view, and that answer."""
    return sorted(
        (
            one["popup"],
            data["popups"][one["popup"]]["reports"][one["report"]]["player"],
            one["view"],
            one["answer"],
        )
        for one in data["questions"]
    )


def test_each_answer_has_the_guess_made_from_the_right_view():
    one = game("g", popup(10, "YES", "NO"))
    for protocol in ("causal", "paper"):
        assert guessed(shown(one, protocol=protocol)) == [(0, 1, 2, "YES"), (0, 2, 1, "NO")]
    assert guessed(shown(one, "own_status")) == [(0, 1, 1, "YES"), (0, 2, 2, "NO")]
    agreement = shown(one, "agree_status")["questions"][0]
    assert (agreement["answer"], agreement["kind"], "report" in agreement) == ("DISAGREE", 0, False)


def test_one_players_reports_leave_the_other_unanswered():
    data = shown(game("g", popup(10)[:1]))
    card = data["popups"][0]["kinds"][0]
    assert guessed(data) == [(0, 1, 2, "YES")]
    assert (card["answers"], card["agree"]) == ([("self", "YES"), ("other", None)], None)


def test_two_reports_in_one_second_keep_their_own_guesses():
    data = shown(game("g", popup(10, "YES")[:1], popup(10, "NO")[:1]))
    assert guessed(data) == [(0, 1, 2, "YES"), (1, 1, 2, "NO")]
    assert [one["guesses"][0]["predicted"] for one in data["questions"]] == ["NO", "MAYBE"]


def test_an_unlikely_right_answer_is_still_among_the_bars():
    bars = shown(game("g", popup(10)), "task")["questions"][0]["guesses"][0]["bars"]
    assert (len(bars), bars[0], bars[-1]) == (3, ("SOUL_SAND", 7000), ("RED_WOOL", 142))


def test_an_answer_that_came_with_no_probabilities_has_no_bars_and_no_confidence():
    findings = findings_of([game("g", popup(10))], Config(task="status"), predict=bare_guess)
    outside = replace(findings, entries=[replace(findings.entries[0], config=None)])
    (guess,) = viewer_of(outside).data["games"][0]["questions"][0]["guesses"]
    assert (guess["predicted"], guess["confidence"], guess["bars"]) == ("YES", None, [])


def test_a_moves_confidence_is_that_of_its_least_likely_part_with_ingredients_in_either_order():
    findings = plan_findings()
    moves = [one for one in findings.entries[0].predictions[0] if one.task == "move"]
    moves[0].probabilities.update({"1:RED_WOOL": 0.07})
    ingredients = {f"{slot}:{name}": 0.4 for slot in (2, 3) for name in ("BLUE_WOOL", "LIME_WOOL")}
    moves[1].probabilities.update({"Statement-Recipe": 0.97, "2:IGNORE": 0, "3:IGNORE": 0, **ingredients})
    questions = viewer_of(findings).data["games"][0]["questions"]
    assert [one["guesses"][0]["confidence"] for one in questions if "line" in one] == [700, 8000, 6000]


@pytest.mark.parametrize(("protocol", "lines"), [("causal", [0, 1, 2, 3]), ("paper", [1, 3])])
def test_a_task_from_outside_sits_on_the_lines_that_its_protocol_keeps(protocol, lines):
    data = shown(game("g", popup(10), chat=(-3, 5, 5, 20)), "tests.outside_parts:CallLineCoin", protocol)
    assert [one["line"] for one in data["questions"] if one["view"] == 1] == lines


def test_the_first_games_get_traces_that_meet_their_predictions(small_run, small_data, tmp_path):
    stored = gather(shutil.copytree(small_run, tmp_path / "run"), None, None)
    viewer = viewer_parts(stored, 1)[0]
    traced, untraced = viewer.data["games"]
    assert "first 1 of the games" in viewer.caption and "traces" not in untraced["questions"][0]["guesses"][0]
    for question in traced["questions"]:
        (guess,) = question["guesses"]
        for answer, packed in guess["traces"]:
            assert b64decode(packed)[question["second"]] == pytest.approx(
                dict(guess["bars"])[answer] / 100, abs=0.51
            )


def test_a_trace_is_what_the_live_observer_would_answer_at_each_second(small_run, small_data):
    run = RunFolder(small_run)
    view, traces = next(Tracer(run, small_data).trace(run, Dataset(small_data).games("test")))
    live, wanted = LiveObserver(small_run, view.observer, view.plan), []

    def beliefs(question):
        return {kind: question.partner.belief(kind) for kind in KINDS}

    for second in range(view.steps):
        for line in filter(lambda line: line.second == second, view.utterances):
            live.hear(second, line.player, line.text)
        for question in filter(lambda question: question.step == second, view.questions):
            live.record_popup(second, **beliefs(question))
        wanted.append(list(live.ask(second, **beliefs(view.questions[1]))["status"].values()))
    assert np.ptp(wanted, 0).min() > 1e-3
    np.testing.assert_allclose(traces["status"][:, 1], wanted, atol=1e-5)


def test_without_its_weights_a_run_loses_only_its_beliefs_through_time(varied_data, tmp_path):
    save_run(tmp_path / "seed0", varied_data, Config(width=32, inputs="V"))
    save_scores(tmp_path, varied_data, Config(), "test", 1)
    findings = gather(tmp_path, None, None)
    viewer, left_out = viewer_parts(findings, 1)
    assert (len(viewer.data["games"]), left_out.title) == (3, "Beliefs through time")


def test_ingredients_come_before_what_they_make_in_the_same_place_for_both_players():
    first, second = (
        {node["material"]: (node["depth"], node["row"]) for node in nodes}
        for nodes in lay_out(plan(knowledge=True))["players"]
    )
    assert first == second
    assert [depth for depth, _ in first.values()] == [0, 1, 2, 2]
    assert len(set(first.values())) == 4


def test_a_plan_with_a_cycle_is_laid_out():
    cycle = (NODES[0], replace(NODES[1], ingredients=("GOLD_BLOCK", "RED_WOOL")), *NODES[2:])
    nodes = lay_out(Plan(cycle, cycle, cycle))["players"][0]
    assert len({(node["depth"], node["row"]) for node in nodes}) == 4


def test_a_sheet_holds_its_frames_row_by_row():
    frames = np.broadcast_to(np.arange(0, 200, 5, np.uint8)[:, None, None, None], (40, *FRAME_SHAPE))
    sheet = make_sheet(frames, 1e6, [])
    picture = np.asarray(Image.open(io.BytesIO(sheet.jpeg)), int)
    assert (sheet.stride, picture.shape) == (1, (2 * 96, 32 * 96, 3))
    assert abs(picture[96 + 48, 3 * 96 + 48, 0] - 5 * 35) <= 2


def test_a_sheet_is_thinned_to_its_budget_but_keeps_the_popups():
    noise = np.random.default_rng(0).integers(0, 256, (100, *FRAME_SHAPE), np.uint8)
    sheet = make_sheet(noise, 120_000, [37, 500])
    assert 60_000 < len(sheet.jpeg) <= 120_000
    assert sheet.seconds == sorted({*range(0, 100, sheet.stride), 37})
    assert make_sheet(noise, 1, [37]).seconds == [0, 37]


def test_the_games_share_one_budget(varied_scores, monkeypatch):
    findings = gather(varied_scores, None, None)
    whole = sum(map(len, viewer_of(findings).sheets.values()))
    monkeypatch.setattr(sheets, "FRAME_BUDGET", whole // 2)
    thinned = viewer_of(findings)
    assert sum(map(len, thinned.sheets.values())) <= whole // 2
    assert "s apart" in thinned.caption


def test_in_a_cross_validation_a_game_is_traced_by_the_fold_that_held_it_out(
    varied_data, tmp_path, monkeypatch
):
    names = [one.name for one in Dataset(varied_data).games()]
    for seed in range(2):
        for fold in range(2):
            save_run(folder := tmp_path / f"seed{seed}" / f"fold{fold}", varied_data, Config(seed=seed))
            record, others = RunFolder(folder).record, names[1 - fold :: 2]
            data = replace(record.dataset, training_games=others[1:], validation_games=others[:1])
            RunFolder(folder).write_record(replace(record, dataset=data))
    save_scores(tmp_path, varied_data, Config(), "crossval", 1)
    traced = {}
    monkeypatch.setattr(Tracer, "__init__", lambda *_: None)
    monkeypatch.setattr(
        Tracer, "trace", lambda _, run, games: traced.update({run.path: {one.name for one in games}}) or ()
    )
    findings = gather(tmp_path, None, None)
    viewer_parts(findings, 100)
    assert traced == {
        RunFolder(tmp_path / "seed0" / f"fold{fold}").path: {*names[fold::2]} for fold in range(2)
    }
