import csv
import shutil
from dataclasses import replace

import pytest

from mindcraft_jax import Belief, Plan, Report, Utterance, analyze, read_games, simulate, write_transcript
from mindcraft_jax.lab.play.events import Abandoned, Resigned
from mindcraft_jax.lab.play.export import export
from mindcraft_jax.lab.sim.plans import Deal, _hiding
from mindcraft_jax.lab.sim.recording import Moment, Recording
from mindcraft_jax.lab.teams.accuracy import true_answers
from mindcraft_jax.sim import GaveUp, ScriptedPartner
from tests.lab.play.pairs import Rehearsal
from tests.lab.sim.test_errands import BLUE, GOLD, IRON, LIME, NODES, RED, new_world


class GivesUpOnShortPlans(ScriptedPartner):
    def act(self, seen):
        if len(seen.plan) < 8:
            raise GaveUp
        return super().act(seen)


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    home = tmp_path_factory.mktemp("teams")
    simulate(home / "usual", 6, video=False)
    simulate(home / "brisk", 6, video=False, player1=GivesUpOnShortPlans)
    simulate(home / "others", 3, video=False, seed=1)
    return home


def table(out, name):
    with (out / "tables" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def test_teams_are_paired_on_the_deals_that_they_share(corpora, tmp_path, mindcraft):
    done = mindcraft("analyze", *(corpora / name for name in ("usual", "brisk", "others")), "--out", tmp_path)
    assert done.code == 0 and "(simulated games)" in done.out and "Human" not in done.out
    assert "GivesUpOnShortPlans (player 1) and a script" in (tmp_path / "teams.html").read_text()
    usual, brisk = (list(read_games(corpora / name)) for name in ("usual", "brisk"))
    finished = [at for at, game in enumerate(usual) if len(game.plan.full) >= 8]
    assert 1 < len(finished) < 6
    assert [float(row["Goal reached"]) for row in table(tmp_path, "teams")] == [1, len(finished) / 6, 1]
    rows = {(row["Measure"], row["Team"]): row for row in table(tmp_path, "teams-differences")}
    seconds, unpaired = rows["Seconds to the goal", "brisk"], rows["Lines", "others"]
    gains = [brisk[at].seconds - usual[at].seconds for at in finished]
    assert float(seconds["Difference"]) == pytest.approx(sum(gains) / len(gains))
    assert (seconds["Paired deals"], seconds["Unpaired p"]) == (str(len(finished)), "")
    assert not unpaired["Paired deals"] and 0 < float(unpaired["Unpaired p"]) <= 1


def test_a_corpus_without_truth_files_is_compared_on_the_rest_and_a_damaged_one_is_named(
    corpora, tmp_path, mindcraft
):
    write_transcript(read_games(corpora / "others"), tmp_path / "games.jsonl")
    copy = shutil.copytree(corpora / "others", tmp_path / "others")
    assert "no truth file for 3 games" in str(analyze([copy, tmp_path / "games.jsonl"], tmp_path / "out"))
    with_truth, without = table(tmp_path / "out", "teams")
    assert with_truth["Lines"] == without["Lines"] and (
        with_truth["Goal reached"],
        without["Goal reached"],
    ) == ("1.0", "")
    (damaged := next(copy.rglob("truth_*"))).write_bytes(damaged.read_bytes()[:-20])
    for others, message in ((corpora / "others", f"{damaged} is damaged"), (copy, "each team's games once")):
        done = mindcraft("analyze", copy, others, "--out", tmp_path / "out")
        assert done.code == 2 and message in done.err


def test_a_studys_failures_count_and_its_abandoned_games_do_not(corpora, tmp_path):
    played = Rehearsal(tmp_path / "study", partner="scripted").apply(Resigned())
    played.start().apply(Abandoned()).start().finish()
    for match in played.pair.matches:
        export(match, played.study)
    analyze([tmp_path / "study", corpora / "others"], tmp_path / "out")
    study = table(tmp_path / "out", "teams")[0]
    assert (study["Games"], study["Goal reached"]) == ("2", "0.5")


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
        return true_answers(recording, replace(popup, **{kind: Belief("other", material)}), kind)

    assert [true(second, "status", IRON) for second in (0, 1)] == [{"NO"}, {"YES"}]
    assert [true(1, "knowledge", RED), true(2, "knowledge", RED), true(0, "knowledge", GOLD)] == [
        {"NO"},
        {"YES"},
        {"YES"},
    ]
    assert [true(second, "task") for second in (1, 3)] == [{IRON, BLUE, RED}, {"NOT_SURE"}]
