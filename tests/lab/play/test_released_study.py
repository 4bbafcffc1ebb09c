"""Studies that earlier releases left in mid game. In that of 3267fa8, a line was typed during a popup."""

import json
import shutil
from dataclasses import replace

import pytest

from mindcraft_jax import ReadOptions, read_games
from mindcraft_jax.lab.play.events import Moved
from mindcraft_jax.lab.play.study import STUDY_FOLDER
from tests.lab.play.pairs import open_tab, running, served
from tests.lab.play.processes import files_with
from tests.lab.play.test_people import table
from tests.lab.sim.solving import solution
from tests.paths import ROOT

pytestmark = pytest.mark.usefixtures("fast_clock")

STORED = ROOT / "tests" / "data" / "3267fa8"
NAME = "played_pair001_game01_1da38f0a"
LINE = "typed during the popup"


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(STORED / "study", tmp_path / "study")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def serve_once(out):
    async with served(out):
        pass


async def test_it_carries_on_with_its_links_its_consent_and_its_game(out):
    printed = json.loads((STORED / "study-links.json").read_text()).values()
    async with served(out) as (session, links):
        assert all(link.endswith(path) for link, path in zip(links, printed, strict=True))
        one, two, three, four, experimenter = [await open_tab(session, link) for link in links]
        people = experimenter.screen["people"]
        assert [person["status"] for person in people] == ["game", "game", "practice", "consent"]
        assert [person["games_finished"] for person in people] == [1, 1, 0, 0]
        assert (people[0]["consented_at"], people[0]["minutes"]) == ("2026-12-29T03:40:12Z", 0.3)
        for tab in (one, two, three):
            await tab.send("consent")
        await one.shows(stage="game", game=2, second=10)
        assert [line["text"] for line in one.screen["chat"]] == ["in the middle of game two"]
        assert (three.screen["stage"], four.screen["stage"]) == ("practice", "consent")
        await experimenter.send("withdraw", person=1)
    assert not files_with(out, LINE) and not files_with(out, "game two")


async def test_its_finished_game_is_written_again_correctly_and_only_once(out):
    (before,) = read_games(out)
    shutil.copytree(out / "main_logs" / NAME, out / "main_logs" / ".partial-abcdefgh" / NAME / ".writing-x")
    await serve_once(out)
    (after,) = read_games(out, ReadOptions(strict=True))
    assert [[line.second for line in game.utterances] for game in (before, after)] == [
        [0, 75, 77],
        [0, 76, 77],
    ]
    assert replace(after, utterances=before.utterances, videos=before.videos) == before
    was, now = contents(STORED / "study" / "main_logs"), contents(out / "main_logs")
    assert [path.name for path in now if now[path] != was.get(path)] == [f"mcc_{NAME}.log"]
    written = contents(out)
    await serve_once(out)
    assert contents(out) == written


async def test_a_kill_during_the_upgrade_loses_nothing(out):
    await serve_once(out)
    people = (out / STUDY_FOLDER / "people.jsonl").read_bytes()
    for name in ("study.jsonl", "pair002.jsonl"):
        shutil.copy(STORED / "study" / STUDY_FOLDER / name, out / STUDY_FOLDER)
    await serve_once(out)
    assert (out / STUDY_FOLDER / "people.jsonl").read_bytes() == people


@pytest.mark.parametrize("change", ["edited", "removed"])
async def test_a_game_that_the_experimenter_has_changed_stays_so_and_the_right_one_is_put_aside(out, change):
    log = out / "main_logs" / NAME / f"mcc_{NAME}.log"
    log.write_text(log.read_text().replace("the first seat", "[name]"))
    if change == "removed":
        shutil.rmtree(log.parent)
    before = contents(out / "main_logs")
    await serve_once(out)
    assert contents(out / "main_logs") == before
    (game,) = read_games(out / STUDY_FOLDER / "corrected")
    assert [line.second for line in game.utterances] == [0, 76, 77]


async def test_a_game_that_was_abandoned_after_its_goal_leaves_the_shared_folder(out):
    journal = out / STUDY_FOLDER / "pair001.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    last_tick = [at for at, line in enumerate(lines) if '"Readied"' in line][2] - 1
    lines[last_tick] = lines[last_tick].replace("Ticked", "Abandoned")
    journal.write_text("".join(lines))
    await serve_once(out)
    assert not contents(out / "main_logs")
    assert [game.name for game in read_games(out / STUDY_FOLDER / "unfinished")] == [NAME]


@pytest.mark.parametrize("killed_in_upgrade", [False, True])
async def test_an_open_study_of_238ea0e_carries_on_and_keeps_the_codes_that_were_shown(
    tmp_path, killed_in_upgrade
):
    stored = STORED.with_name("238ea0e")
    out, paths = (
        shutil.copytree(stored / "study", tmp_path / "study"),
        json.loads((stored / "study-links.json").read_text()),
    )
    if killed_in_upgrade:
        await serve_once(out)
        shutil.copy(stored / "study" / STUDY_FOLDER / "study.jsonl", out / STUDY_FOLDER)
    async with running(out, is_open=True, released_completion="TODAY") as (live, session, links):
        assert links[-2:] == [live.url + paths["Public link"], live.url + paths["Experimenter"]]
        tabs = {
            number: await open_tab(session, live.url + paths[f"Person {number}"], browser=f"{number:032x}")
            for number in (1, 7, 8, 9)
        }
        assert (tabs[1].screen["completion"], tabs[7].screen["stage"]) == ("FIRST", "retired")
        assert [line["text"] for line in tabs[9].screen["chat"]] == ["in the middle of a game"]
        pair = live.pairs[3]
        async with pair.recorder.lock:
            await pair.recorder.commit(*(Moved(*move) for move in solution(pair.pair.live.recording.deal)))
        await tabs[8].shows(stage="ended")
        await live.advance(600)
        payments = await table(session, links[-1], "payments")
    assert [(row["recruiter_id"], row["status"], row["completion"]) for row in payments] == [
        ("", "finished", "FIRST"),
        ("", "finished", "FIRST"),
        ("id-3", "no partner", "EARLY"),
        ("", "withdrawn", "EARLY"),
        ("id-5", "partner left", "LATE"),
        ("id-6", "replaced", "LATE"),
        ("id-8", "finished", "https://sona.example/credit?survey_code=id-8"),
        ("id-9", "finished", "https://sona.example/credit?survey_code=id-9"),
        ("id-10", "interrupted", "TODAY"),
    ]
    assert [len(game.utterances) for game in read_games(out, ReadOptions(strict=True))] == [0, 1]
