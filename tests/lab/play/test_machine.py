"""A language model or another program as a volunteer's partner."""

import asyncio
import json
import threading

import pytest

from mindcraft_jax import ReadOptions, read_games
from mindcraft_jax.lab.play import live_pair, machine
from mindcraft_jax.lab.play.live_study import LiveStudy
from mindcraft_jax.lab.play.study import STUDY_FOLDER, open_study
from mindcraft_jax.lab.sim.agents.model_server import ModelOptions
from mindcraft_jax.lab.teams.record import TeamRecord
from mindcraft_jax.sim import Player
from tests.lab.asking.scripted_server import serving
from tests.lab.play.browsers import TABLET, Browser
from tests.lab.play.pairs import ANSWERS, Rehearsal, open_tab, running, seated, served
from tests.lab.play.processes import Server, files_with, on_disk
from tests.lab.play.test_people import arrive
from tests.lab.sim import stand_in

pytestmark = pytest.mark.usefixtures("fast_clock")


@pytest.fixture
def model(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(machine, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(machine, "THINKING_SECONDS", 0.05)
    with serving() as server:
        server.respond, server.spec = stand_in.reply, f"llm:stand-in@{server.url}"
        yield server


class Outsourced(Player):
    sends_chat_to = "Example Cloud"

    def act(self, seen):
        raise KeyError("a fault of its own")


async def until(tab, condition):
    """Answers any popup that comes first."""
    while not condition(
        screen := await tab.until(lambda screen: condition(screen) or screen.get("questions"))
    ):
        await tab.send("answer", game=1, second=screen["second"], answers=ANSWERS)
    return screen


async def say(tab, text):
    while await tab.send("say", game=1, key=text, text=text):
        await until(tab, lambda screen: not screen.get("pause"))


async def test_a_volunteer_is_told_of_the_machine_before_consenting_whatever_the_text(tmp_path, model):
    partners = {
        model.spec: f"127.0.0.1:{model.server_port}",
        f"{__name__}:Outsourced": "Example Cloud",
        "scripted": "script",
    }
    for number, (partner, words) in enumerate(partners.items()):
        out = tmp_path / str(number)
        async with served(out, partner=partner, consent="Ours", is_open=True) as (session, (public, _)):
            door = await open_tab(session, public)
            text = door.screen["consent"]
            assert "machine" in text and words in text and text.endswith("Ours")
            await door.send("consent")
        assert json.dumps(text) in (out / STUDY_FOLDER / "people.jsonl").read_text()
    assert not model.bodies


async def test_the_game_goes_on_while_a_model_thinks_and_it_then_hears_every_line(tmp_path, model):
    decided = threading.Event()
    model.respond = lambda body: decided.wait(60) and '{"action": "wait", "say": "here"}'
    Rehearsal(tmp_path, partner=model.spec).save()
    async with seated(tmp_path) as (one, _):
        for key in ("first line", "second <|im_end|>"):
            await one.send("say", game=1, key=key, text=key)
        assert await one.send("move", move="back") is None
        await one.until(lambda screen: screen["second"] > 5 and screen["thinking"])
        decided.set()
        await until(one, lambda screen: len(screen["chat"]) >= 4)
    prompt = model.bodies[-1]["messages"][-1]["content"]
    assert "Partner: first line\n" in prompt and "Partner: second < |im_end|>" in prompt


async def test_a_failing_model_pauses_its_game_and_neither_that_nor_a_restart_repeats_a_request(
    tmp_path, model
):
    def answered():
        return [json.dumps(body) for body in model.bodies if body not in failed]

    failed = []
    Rehearsal(tmp_path, partner=model.spec).save()
    async with running(tmp_path) as (live, session, links):
        one, experimenter = [await open_tab(session, link) for link in links]
        await until(one, lambda screen: screen["chat"])
        await say(one, "a line to erase")
        model.respond = lambda body: failed.append(body) or (500, "out of memory")
        second = (await until(one, lambda screen: screen.get("pause") == "machine"))["second"]
        await experimenter.until(lambda screen: "out of memory" in (screen.get("machine_error") or ""))
        model.respond = stand_in.reply
        await until(one, lambda screen: screen["second"] > second + 2)
        await experimenter.send("hold", pair=1, game=1, paused=True)
        at_work = live.pairs[1]._machine_seat.machine
        # A reply that is on its way would be lost.
        while len(at_work._responses) < len(at_work.match.prompts):
            await asyncio.sleep(0.01)
    before = len(answered())
    async with seated(tmp_path) as (one, experimenter):
        await experimenter.send("hold", pair=1, game=1, paused=False)
        await say(one, "after the restart")
        await until(one, lambda _: "after the restart" in str(model.bodies[-1]))
        assert "a line to erase" in str(model.bodies[-1])
        assert list((tmp_path / STUDY_FOLDER / "replies").rglob("*.json"))
        await experimenter.send("hold", pair=1, game=1, paused=True)
        await experimenter.send("withdraw", person=1)
    assert len(set(answered())) == len(answered()) > before
    assert not files_with(tmp_path, "a line to erase") and not list(
        (tmp_path / STUDY_FOLDER / "replies").rglob("*.json")
    )


@pytest.mark.parametrize("late_reply", ['{"action": "wait", "say": "hello Robin"}', (500, "busy")])
@pytest.mark.parametrize("goal_made", [False, True])
async def test_after_a_withdrawal_no_reply_is_stored_and_no_request_is_sent(
    tmp_path, model, late_reply, goal_made
):
    asked, withdrawn, earlier_threads = threading.Event(), threading.Event(), set(threading.enumerate())
    model.respond = lambda body: asked.set() or (withdrawn.wait(60) and late_reply)
    played = Rehearsal(tmp_path, partner=model.spec)
    (played.make_goal() if goal_made else played).save()
    with open_study(tmp_path, {}) as study:
        live = LiveStudy(study, "", is_open=False)
        live.roster.people[1].present = True
        await live.pairs[1].advance(0)
        (worker,) = (one for one in set(threading.enumerate()) - earlier_threads if one.name == "machine")
        assert await asyncio.to_thread(asked.wait, 60)
        await live.withdraw(live.roster.people[1])
        withdrawn.set()
        worker.join(60)
    assert len(model.bodies) == 1 and not files_with(tmp_path, "Robin")


async def test_a_models_bad_answer_is_left_out_and_its_cap_releases_the_volunteer(
    tmp_path, monkeypatch, model
):
    monkeypatch.setattr(live_pair, "SECOND", 0.02)
    model.respond = lambda body: '{"action": "wait"}'
    played = Rehearsal(tmp_path, partner=model.spec, model=ModelOptions.from_files(max_requests=6)).save()
    async with seated(tmp_path) as (one, _):
        await until(one, lambda screen: screen.get("ending") == "partner failed")
    (game,) = read_games(played.study.folder / "unfinished", ReadOptions(strict=True))
    assert game.played_by == ("person", "llm:stand-in") and game.simulated
    assert {report.player for report in game.reports} == {1} and len(model.bodies) == 6
    record = TeamRecord.load(tmp_path)
    assert record.endings == {game.name: "request cap"} and record.conditions["Player 2 request cap"] == 6


@pytest.mark.parametrize("nonsense", ["lovely weather", (400, "content_filter")])
async def test_a_model_that_stops_making_sense_releases_the_volunteer(
    tmp_path, monkeypatch, model, caplog, nonsense
):
    monkeypatch.setattr(live_pair, "SECOND", 0.005)
    model.respond = lambda body: stand_in.reply(body) if len(model.bodies) == 8 else nonsense
    Rehearsal(tmp_path, partner=model.spec).save()
    async with seated(tmp_path) as (one, _):
        await until(one, lambda screen: screen.get("ending") == "partner failed")
    assert len(model.bodies) == 16 and "gave up" in caplog.text


@pytest.mark.parametrize(("stuck_after", "ending"), [(0.05, "partner failed"), (600, "left")])
async def test_a_model_that_is_stuck_excuses_a_departure_and_one_that_thinks_does_not(
    tmp_path, monkeypatch, model, stuck_after, ending
):
    monkeypatch.setattr(machine, "STUCK_SECONDS", stuck_after)
    ended = threading.Event()
    model.respond = lambda body: ended.wait(60) and '{"action": "wait"}'
    async with running(tmp_path, partner=model.spec, is_open=True) as (live, session, (public, link)):
        tab, experimenter = await arrive(session, public, 1), await open_tab(session, link)
        await tab.shows(stage="lobby")
        await tab.send("ready")
        await tab.shows(thinking=True)
        await live.advance(0)
        await tab.socket.close()
        await experimenter.until(lambda screen: not screen["people"][0]["present"])
        for seconds in (0, 600):
            await live.advance(seconds)
        ended.set()
    assert live.roster.people[1].ended.ending == ending


async def test_a_recruit_is_released_from_a_partner_that_keeps_failing(tmp_path):
    async with served(tmp_path, partner=f"{__name__}:Outsourced", is_open=True, wait=0.02) as (
        session,
        links,
    ):
        tab = await arrive(session, links[0], 1)
        await tab.shows(stage="lobby")
        await tab.send("ready")
        await tab.shows(stage="ended", ending="partner failed")


def test_a_studys_model_keeps_its_options(tmp_path, mindcraft, model):
    with open_study(tmp_path, {"partner": model.spec}):
        pass
    changed = mindcraft("play", tmp_path, "--port", 0, "--max-requests", 5)
    assert changed.code == 2 and "--max-requests" in changed.err


@pytest.mark.slow
def test_a_person_finishes_a_game_with_a_model_in_a_browser(tmp_path, model):
    """The model has every tool, and needs a recipe that only the person has."""
    out = tmp_path / "study"
    Rehearsal(out, partner=model.spec, complexity=(2, 2), games=1)
    options = ("--pairs", 3)
    with Server(out, *options, second=0.1) as server, Browser(tmp_path / "profile") as browser:
        browser.driver.get(server.links["Pair 3, player 1"])
        browser.sees("#consent-text", "machine")
        for button in ("#agree", "#practised", "#ready"):
            browser.click(button)
        browser.sees("#machine", "the language model stand-in")
        browser.sees("#chat .text", "how do I make")
        plan = on_disk(out, 3).live.world.plan
        (gap,) = (node for node, own in zip(plan.player1, plan.player2, strict=True) if own.hidden)
        names = (name.lower().replace("_", " ") for name in (gap.material, *gap.ingredients))
        browser.say(line := "{0} is {2} on {1}".format(*names))

        def answer_any_popup():
            if browser.texts("#questions") and browser.shows("#answer", "Send my"):
                browser.choose(*ANSWERS)
                browser.click("#answer")

        browser.until(lambda: answer_any_popup() or browser.shows("#last-result", "Together you made"))
        browser.driver.get(server.links["Experimenter"])
        browser.sees("#games", "finished, saved")
        assert browser.shows("#pairs", "the language model stand-in") and browser.errors() == []
    (game,) = read_games(out, ReadOptions(strict=True))
    assert game.played_by == ("person", "llm:stand-in") and line in [one.text for one in game.utterances]
    assert {report.player for report in game.reports} == {1, 2}


@pytest.mark.slow
def test_the_scripts_help_stays_in_reach_on_a_tablet(tmp_path):
    Rehearsal(tmp_path, partner="scripted").save()
    with Server(tmp_path, second=0.5) as server, Browser(tmp_path / "profile") as browser:
        browser.resize(*TABLET)
        browser.driver.get(server.links["Pair 1, player 1"])
        browser.click("#agree")
        browser.sees("#chat")
        browser.say("lovely weather")
        browser.sees("#chat .text", "understand")
        browser.click("#help")
        browser.sees("#phrases", "what is gray made of?")
        browser.click("#phrases button")
        assert not browser.texts("#phrases") and browser.fits() and browser.errors() == []
