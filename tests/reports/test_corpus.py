import csv
import shutil
from dataclasses import replace

import pytest

from mindcraft_jax.game.formats.reading import ReadOptions, read_games
from mindcraft_jax.game.formats.writing import write_transcript
from mindcraft_jax.game.types import OUR_WORLD, PERSON, SCRIPT, Plan, Utterance
from mindcraft_jax.reports.corpus.corpus import corpus_document
from mindcraft_jax.reports.corpus.overview import steps_to_goal
from mindcraft_jax.reports.pages.document import LeftOut, Viewer
from mindcraft_jax.tasks.formatting import Table
from tests.paths import SAMPLES
from tests.reports.made_up import NODES, ODD_CHAT, ODD_NAME, game, part, plan, popup, records


def table(name, *games):
    return records(part(corpus_document("games", games), Table, name))


def left_out(*games):
    return [one.title for one in corpus_document("games", games).parts if isinstance(one, LeftOut)]


def test_the_summary_counts_time_chat_and_plans():
    games = [
        game("a", popup(30), seconds=60, chat=[1], plan=plan()),
        game("b", seconds=180, chat=[1, 2, 3, 4]),
    ]
    rows = {row["In a game"]: list(row.values())[1:-1] for row in table("corpus", *games)}
    assert rows["Minutes"] == [2, 2, 2, 1, 3, 4]
    assert rows["Utterances"] == [2, 2.5, 2.5, 1, 4, 5]
    assert rows["Pairs of reports"] == [2, 0.5, 0.5, 0, 1, 1]
    assert rows["Materials"] == [1, 4, 4, 4, 4, 4]


def test_an_ingredient_used_twice_is_made_twice_and_a_cycle_never_ends():
    assert steps_to_goal(plan()) == 5  # blue twice, lime, red, gold
    cycle = (NODES[0], replace(NODES[1], ingredients=("GOLD_BLOCK", "LIME_WOOL")), *NODES[2:])
    assert steps_to_goal(Plan(cycle, cycle, cycle)) is None


def test_human_f1_scores_the_guess_against_the_players_own_word():
    answers = [("YES", "YES"), ("YES", "YES"), ("YES", "NO"), ("NO", "NO")]
    status, knowledge, _ = table("human", game("g", *(popup(at, *two) for at, two in enumerate(answers))))
    # F1 is 4/5 for YES and 2/3 for NO, weighted 3 to 1. The other way round it would be 1 to 1.
    assert status["Human F1"] == pytest.approx(3 / 4 * 4 / 5 + 1 / 4 * 2 / 3)
    assert (status["Pairs"], status["Agreement"], knowledge["Agreement"]) == (4, 3 / 4, 1)


def test_a_pair_that_one_player_wrote_is_no_agreement():
    first, _ = popup(10)
    assert table("human", game("g", (first, first, first), popup(50, "YES", "NO")))[0]["Pairs"] == 1


def test_table_1_groups_games_by_skills_and_knowledge_and_tests_them_against_both_shared():
    shared = [game(f"s{n}", popup(9), chat=range(n), plan=plan()) for n in (1, 2, 3)]
    skills = [
        game(f"d{n}", popup(9, "NO"), chat=range(n), seconds=30, plan=plan(skills=True)) for n in (4, 6, 8)
    ]
    games = [*shared, *skills, game("k", plan=plan(knowledge=True)), game("no plan")]
    _, knowledge, disparate = table("table1", *games)
    assert list(disparate.values()) == ["Disparate", "Shared", 3, 6, 2, 4, 8, 0.5, 0, 0.5, 0.5, 3, 0, 1, 1]
    assert (knowledge["Knowledge"], knowledge["Utterances SD"]) == ("Disparate", None)
    tests = table("table1-tests", *games)
    assert [row["Difference"] for row in tests] == pytest.approx([4, 0.5 - 100 / 60, -1, 0, 0])
    assert [row["p"] for row in tests] == pytest.approx([0.1, 0.1, 0.1, 1, 1])
    assert tests[0]["Adjusted p"] == pytest.approx(0.1 * 5 / 3)


def test_table_1_takes_only_the_pilot_study_where_there_is_one():
    games = list(read_games(SAMPLES, ReadOptions(video=False)))
    assert (len(games), sum(row["Games"] for row in table("table1", *games))) == (6, 3)


def test_figure_2_counts_matches_in_each_tenth_and_each_half():
    games = [game("a", popup(5, "NO"), popup(95)), game("b", popup(12), popup(199), seconds=200)]
    status = [(row["Tenth"], row["Matches"], row["Questions"]) for row in table("figure2", *games)[:10]]
    assert [row for row in status if row[2]] == [(1, 1, 2), (10, 2, 2)]
    trend = table("figure2-trend", *games)[0]
    assert [trend[key] for key in ("First half", "Second half", "Change")] == [0.5, 1, 0.5]


def test_figure_3_counts_the_75_seconds_on_each_side():
    # Around second 100, the windows are 25 to 99 and 100 to 174.
    agreed = game("a", popup(100), seconds=300, chat=(24, 25, 99, 100, 120, 174, 175))
    before, after, *_ = table("figure3", agreed, game("b", popup(100, "NO"), seconds=300, chat=[50]))
    keys = ("Utterances, match", "Utterances, mismatch", "Difference")
    assert [[row[key] for key in keys] for row in (before, after)] == [[2, 1, 1], [3, 0, 3]]


def test_what_the_games_cannot_support_is_left_out():
    one_sided = left_out(game("g", popup(10)[:1]))
    assert [title.split(".")[0] for title in one_sided] == ["Table 1", "Human F1", "Figure 2", "Figure 3"]
    assert left_out(game("g", popup(10), plan=plan())) == ["Significance tests"]


def test_the_real_transcripts_give_their_known_counts(real_games):
    games = list(read_games(real_games / "games.jsonl"))
    totals = {row["In a game"]: (row["Games"], row["Total"]) for row in table("corpus", *games)}
    assert (totals["Utterances"], totals["Reports"]) == ((56, 1213), (56, 241))
    assert "Human F1" in left_out(*games)


def test_analyze_prints_its_tables_and_writes_users_text_as_text(mindcraft, tmp_path):
    chat = tuple(Utterance(1, 1, text) for text in ODD_CHAT)
    odd = replace(game(ODD_NAME, popup(30), simulated=True), utterances=chat)
    write_transcript([odd, game("b", popup(70, "NO"), simulated=True)], tmp_path / "games.jsonl")
    done = mindcraft("analyze", tmp_path / "games.jsonl", "--out", out := tmp_path / "out")
    assert done.code == 0
    assert "Agreement and players' F1 (simulated games)" in done.out
    assert "Left out: Table 1" in done.out
    figures = {path.name: path.read_bytes()[:4] for path in (out / "figures").iterdir()}
    assert figures == {
        f"{name}.{suffix}": start
        for name in ("games", "figure2", "figure3")
        for suffix, start in (("pdf", b"%PDF"), ("png", b"\x89PNG"))
    }
    page = (out / "corpus.html").read_text()
    assert page.count("<script") == 3 and "<b id" not in page
    assert "&lt;script&gt;document.title" in page and "{{ 7 * 7 }}" in page
    with (out / "tables" / "chat.csv").open(encoding="utf-8") as file:
        assert ["'=1+1", "1", "yes"] in csv.reader(file)
    assert r"\textbackslash{}input\{secret\}" in (out / "tables" / "chat.tex").read_text()


def test_the_page_cautions_of_few_games_and_says_who_played_where_and_what_the_readers_warned():
    games = [
        game("a", popup(10), played_by=(PERSON, PERSON), played_in=OUR_WORLD),
        game("b", popup(10), played_by=(SCRIPT, PERSON), played_in=OUR_WORLD, warnings=("no stop line",)),
        *(game(f"quiet{at}") for at in range(10)),
    ]
    made = corpus_document("games", games)
    assert (
        dict(made.facts)["Played by"] == "Not recorded (10 games); Two people (1 game); "
        "A script (player 1) and a person (player 2) (1 game)"
    )
    assert "not in Minecraft" in made.warnings[0] and "only 2 games" in made.notes[0]
    assert part(made, Table, "corpus-warnings").rows == [["b", "no stop line"]]
    viewer = next(one for one in made.parts if isinstance(one, Viewer))
    assert viewer.data["games"][0]["origin"] == "played by two people, in this project's world, not Minecraft"
    assert corpus_document("games", [game(f"g{at}", popup(10)) for at in range(10)]).notes == []


def test_the_viewer_has_frames_unless_told_otherwise_and_a_bad_video_costs_only_its_own(mindcraft, tmp_path):
    folder = shutil.copytree(next(SAMPLES.glob("main_logs/*_102000")), tmp_path / "game")
    next(folder.glob("play2*")).write_bytes(b"not a GIF")
    for flags, sheets in (([], 1), (["--no-video"], 0)):
        done = mindcraft("analyze", folder, "--out", tmp_path / "out", *flags)
        assert (done.code, "play2" in done.err) == (0, bool(sheets))
        assert (tmp_path / "out" / "corpus.html").read_text().count('id="sheet-') == sheets
