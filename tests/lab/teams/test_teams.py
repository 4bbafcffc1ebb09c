"""What the teams' page makes of complete teams."""

import re
import shutil
from dataclasses import replace

import pytest
from sklearn.metrics import f1_score

from mindcraft_jax import (
    Belief,
    Dataset,
    Plan,
    Report,
    Utterance,
    analyze,
    build,
    read_games,
    simulate,
    write_transcript,
)
from mindcraft_jax.game.identity import related_groups
from mindcraft_jax.lab.play.events import Abandoned
from mindcraft_jax.lab.play.export import export
from mindcraft_jax.lab.sim.plans import Deal, _hiding
from mindcraft_jax.lab.sim.recording import Moment, Recording
from mindcraft_jax.lab.teams.accuracy import true_answers
from mindcraft_jax.lab.teams.record import TeamRecord
from mindcraft_jax.reports.corpus.agreement import answer_pairs
from mindcraft_jax.sim import Answers, GaveUp, Player, ScriptedPartner
from tests.lab.play.pairs import Rehearsal
from tests.lab.sim.test_executor import BLUE, GOLD, IRON, LIME, NODES, RED, new_world
from tests.lab.teams.pages import SMALL, Page


class GivesUpOnShortPlans(ScriptedPartner):
    def act(self, seen):
        if len(seen.plan) < 8:
            raise GaveUp
        return super().act(seen)


class SameAnswers(ScriptedPartner):
    def answer(self, popup):
        return Answers("NO", "YES", "NOT_SURE")


class Stalls(Player):
    def act(self, seen):
        if seen.second > 400:
            raise GaveUp

    answer = SameAnswers.answer


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("teams")
    simulate(home / "usual", 8, video=False)
    simulate(home / "others", 3, video=False, seed=1)
    simulate(home / "picky", 8, video=False, player1=GivesUpOnShortPlans)
    for name, cls in (("steady", SameAnswers), ("stalling", Stalls)):
        simulate(home / name, 8, video=False, player1=cls, player2=cls)
    return home


def test_the_verdict_comes_first_and_every_pair_has_one(home, tmp_path, mindcraft):
    done = mindcraft("analyze", home / "stalling", home / "usual", home / "steady", "--out", tmp_path)
    first, second, third = done.out.split("\n\n")[:3]
    assert done.code == 0 and "(simulated games)" in done.out and "Human" not in done.out
    assert re.match("usual .*better .*stalling.*8 of 8.*0 of 8", first)
    assert re.match("steady .*better .*stalling", second) and re.match("steady .*faster .*usual", third)
    page = (tmp_path / "teams.html").read_text()
    assert page.index("better") < page.index("<table")


def test_two_language_models_are_not_announced_as_scripts(player, tmp_path):
    for name, cap in (("short", 1), ("long", 2)):
        simulate(tmp_path / name, 1, player1=player, player2=player, max_requests=cap, **SMALL)
    page = analyze([tmp_path / "short", tmp_path / "long"], tmp_path / "out").page.read_text()
    header = page[page.index("<header") : page.index("</header")].lower()
    assert "language model" in header and "1 of 1" in header and "script" not in header


def test_a_zipped_team_is_the_same_team(home, tmp_path):
    shutil.make_archive(tmp_path / "steady", "zip", home, "steady")
    zipped, plain = Page(home / "usual", tmp_path / "steady.zip"), Page(home / "usual", home / "steady")
    assert str(zipped.tables).replace("steady.zip", "steady") == str(plain.tables)


def test_deleting_a_slow_game_does_not_make_a_team_faster(home, tmp_path):
    slowest = max(read_games(home / "steady"), key=lambda game: game.seconds)
    shutil.copytree(home / "steady", tmp_path / "steady", ignore=shutil.ignore_patterns(slowest.name))
    page = Page(home / "usual", tmp_path / "steady")
    assert "faster" not in page.verdict and "truth file" in page.verdict
    assert [row["Beyond noise"] for row in page.tables["teams-differences"]] == ["no", "not ranked"]


def test_a_small_difference_is_not_a_verdict(home):
    page = Page(home / "usual", home / "others")
    assert "do not differ" in page.verdict
    assert {(row["Paired"], row["Beyond noise"]) for row in page.tables["teams-differences"]} == {
        ("no", "no")
    }
    assert page.row("teams", Team="usual")["95% over deals"] is None, "Eight wins do not prove a rate of 1"


def test_a_difference_stands_beside_the_means_of_the_deals_that_both_won(home):
    usual, picky = (list(read_games(home / name)) for name in ("usual", "picky"))
    won = [at for at, game in enumerate(usual) if len(game.plan.full) >= 8]
    assert 1 < len(won) < 5
    page = Page(home / "usual", home / "picky")
    assert [row["Goal reached"] for row in page.tables["teams"]] == [1, len(won) / 8]
    row = page.row("teams-differences", Measure="Seconds to the goal")
    # A game ends ten seconds after its goal.
    means = [sum(games[at].seconds - 10 for at in won) / len(won) for games in (picky, usual)]
    assert [row["Its mean"], row["Other's mean"]] == pytest.approx(means)
    assert row["Difference"] == pytest.approx(means[0] - means[1])
    assert (row["Its deals"], row["95% over deals"], row["Beyond noise"]) == (len(won), None, "no")


def test_stalling_raises_the_share_of_right_answers_and_wins_nothing(home):
    page = Page(home / "steady", home / "stalling", home / "usual")
    steady, stalling, usual = page.rows("teams-beliefs", Player="1", Task="Current task")
    assert stalling["Right"] == stalling["Right with one answer"] == 1 > steady["Right"]
    assert stalling["Answers"] > steady["Answers"] > 0
    constant = [row for name in ("teams-beliefs", "teams-agreement") for row in page.tables[name]]
    assert {row["Above chance"] for row in constant if row["Team"] != "usual"} == {0}
    assert usual["Above chance"] > 0.1
    compared = page.rows("teams-other-differences", Team="stalling", Against="steady")
    assert {row["Difference"] for row in compared if row["Measure"] != "Lines"} == {0}


def test_agreement_is_scored_by_the_weighted_f1_and_a_team_without_answers_keeps_its_rows(home):
    page = Page(home / "usual", home / "others", home / "picky")
    pairs = [pair for game in read_games(home / "usual") for pair in answer_pairs(game, "status")]
    own, guessed = [pair.about_self for pair in pairs], [pair.about_other for pair in pairs]
    row = page.rows("teams-agreement", Team="usual")[0]
    chance = sum(right == guess for right in own for guess in guessed) / len(pairs) ** 2
    assert (row["Answers"], row["Above chance"]) == (len(pairs), pytest.approx(row["Right"] - chance))
    assert [row["Weighted F1"], row["F1 with one answer"]] == pytest.approx(
        [f1_score(own, given, average="weighted") for given in (guessed, [row["That answer"]] * len(own))]
    )
    write_transcript([replace(game, reports=()) for game in read_games(home / "others")], home / "mute.jsonl")
    mute = Page(home / "usual", home / "mute.jsonl").rows("teams-agreement", Answers=0)
    assert [row["Right"] for row in mute] == [None] * 3


def test_a_corpus_without_truth_files_is_compared_on_the_rest_and_a_damaged_one_is_named(
    home, tmp_path, mindcraft
):
    write_transcript(read_games(home / "others"), tmp_path / "games.jsonl")
    copy = shutil.copytree(home / "others", tmp_path / "others")
    assert "no truth file for 3 games" in str(analyze([copy, tmp_path / "games.jsonl"], tmp_path / "out"))
    with_truth, without = Page(copy, tmp_path / "games.jsonl").tables["teams"]
    assert with_truth["Lines"] == without["Lines"]
    assert (with_truth["Goal reached"], without["Goal reached"]) == (1, None)
    (damaged := next(copy.rglob("truth_*"))).write_bytes(damaged.read_bytes()[:-20])
    for others, message in ((home / "others", f"{damaged} is damaged"), (copy, "once")):
        done = mindcraft("analyze", copy, others, "--out", tmp_path / "out")
        assert done.code == 2 and message in done.err


def test_a_studys_abandoned_games_count_against_it(home, tmp_path):
    played = Rehearsal(tmp_path / "study").finish()
    for _ in range(3):
        played.start().apply(Abandoned())
    for match in played.pair.matches:
        export(match, played.study)
    page = Page(tmp_path / "study", home / "others")
    assert page.tables["teams"][0]["Goal reached"] == 0.25
    assert page.tables["teams-endings"][0]["Abandoned"] == 3
    # What is shared of a study has the record and only the finished games.
    endings = {match.name: match.outcome for match in played.pair.matches}
    TeamRecord(("person", "person"), {}, endings).save(tmp_path / "study")
    shutil.rmtree(played.study.folder)
    assert Page(tmp_path / "study", home / "others").row("teams", Team="study")["Goal reached"] == 0.25


def test_games_of_one_deal_share_a_split_and_a_fold(home, tmp_path):
    from mindcraft_jax.experiments.cross_validation import assign_folds, hold_out

    for team in ("usual", "steady", "stalling"):
        shutil.copytree(home / team, tmp_path / "games" / team)
    build(tmp_path / "games", tmp_path / "data")
    games = Dataset(tmp_path / "data").games()
    splits = [[game for game in games if game.split == split] for split in ("train", "validation", "test")]
    assert len(games) == 24 and len(related_groups(games)) == 8
    for parts in (splits, assign_folds(games).values(), hold_out(games, 0)):
        deals = [{game.name[-6:] for game in part} for part in parts]
        assert all(deals) and sum(map(len, deals)) == 8


def test_an_answer_about_the_partner_is_judged_by_what_happened():
    start = new_world().state
    holding = start._replace(
        bodies=(start.bodies[0], start.bodies[1]._replace(holding=IRON)), made=((), (IRON,))
    )
    end = start._replace(made=((), (IRON, BLUE, LIME, RED, GOLD)))
    truth = [Moment(state, (None, None)) for state in (start, holding, holding, end)]
    chat = [Utterance(0, 2, "blue and lime?"), Utterance(1, 1, "it is lime on blue")]
    recording = Recording(Deal(Plan(NODES, NODES, _hiding(NODES, [1])), ()), truth, chat)

    def true(second, kind, material=None):
        popup = Report(second, 1, *[Belief("other")] * 3)
        return set(true_answers(recording, replace(popup, **{kind: Belief("other", material)}), kind))

    assert [true(second, "status", IRON) for second in (0, 1)] == [{"NO"}, {"YES"}]
    assert [true(1, "knowledge", RED), true(2, "knowledge", RED), true(0, "knowledge", GOLD)] == [
        {"NO"},
        {"YES"},
        {"YES"},
    ]
    assert [true(second, "task") for second in (1, 3)] == [{IRON, BLUE, RED}, {"NOT_SURE"}]
