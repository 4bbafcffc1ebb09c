"""Recruiting, consent, new links and withdrawal, through a server in this process."""

import csv
import io

import aiohttp
import pytest

from mindcraft_jax import read_games
from mindcraft_jax.lab.play.events import Abandoned, Said
from mindcraft_jax.lab.play.people import Withdrawn
from mindcraft_jax.lab.teams.record import TeamRecord
from tests.lab.play.pairs import Rehearsal, open_tab, running, seated, served
from tests.lab.play.processes import files_with, on_disk

pytestmark = pytest.mark.usefixtures("fast_clock")

OTHER_BROWSER = "f" * 32


async def arrive(session, public, number, **query):
    """Returns a tab at the newcomer's own link, after the practice."""
    browser = f"{number:032x}"
    door = await open_tab(session, public, browser=browser, **query)
    await door.send("consent")
    tab = await open_tab(session, f"{public.split('/join/')[0]}/play/{door.screen['token']}", browser=browser)
    await tab.send("practised")
    return tab


async def table(session, experimenter_link, name):
    response = await session.get(f"{experimenter_link}/{name}.csv")
    return list(csv.DictReader(io.StringIO((await response.read()).decode("utf-8-sig"), newline="")))


async def test_arrivals_are_paired_if_present_and_each_takes_one_of_the_limited_places(tmp_path):
    async with served(tmp_path, is_open=True, max_people=3) as (session, (public, experimenter_link)):
        await open_tab(session, public, PROLIFIC_PID="only-looked")
        gone = await arrive(session, public, 1, PROLIFIC_PID="first-id")
        await gone.socket.close()
        for query, stage in (
            ({"browser": f"{1:032x}"}, "joined"),
            ({"PROLIFIC_PID": "first-id"}, "elsewhere"),
        ):
            again = await open_tab(session, public, **query)
            await again.send("consent")
            assert again.screen["stage"] == stage
        early = await open_tab(session, public, browser=OTHER_BROWSER)
        two, three = [
            await arrive(session, public, number, id=id) for number, id in ((2, "=2"), (3, "x;=1+1"))
        ]
        await early.send("consent")
        assert early.screen["stage"] == "full"
        for tab in (two, three):
            await tab.shows(stage="lobby")
            await tab.send("ready")
        await two.shows(stage="game", second=3)
        people = await table(session, experimenter_link, "people")
        assert [(row["person"], row["pair"], row["status"]) for row in people] == [
            ("1", "", "waiting"),
            ("2", "1", "game"),
            ("3", "1", "game"),
        ]
        assert "first-id" not in str(people) and all(row["consented_at"] for row in people)
        payments = await table(session, experimenter_link, "payments")
        assert [(row["person"], row["recruiter_id"]) for row in payments] == [
            ("1", "first-id"),
            ("2", "'=2"),
            ("3", "x;'=1+1"),
        ]
    assert [path.name for path in files_with(tmp_path, "first-id")] == ["recruiter_ids.jsonl"]
    assert not files_with(tmp_path, "only-looked")
    async with served(tmp_path, max_people=9) as (session, (again,)):
        closed = await open_tab(session, again.split("/experimenter/")[0] + public[-38:])
        assert closed.screen["stage"] == "full", "The public link is closed without --open"


async def test_someone_left_waiting_is_released_with_a_code_and_their_time_is_kept(tmp_path):
    codes = {"completion": "ALL", "released_completion": "https://recruiter.example/?cc=SOME"}
    async with served(tmp_path, is_open=True, wait=0.005, **codes) as (session, (public, _)):
        alone = await arrive(session, public, 1)
        await alone.shows(stage="ended", ending="no partner", completion=codes["released_completion"])
    async with running(tmp_path) as (live, *_):
        assert live.roster.people[1].saved_seconds >= 0.29


async def test_a_placeholder_is_no_id_and_an_id_that_comes_later_is_kept(tmp_path, caplog):
    placeholders = ("{{%PROLIFIC_PID%}}", "{{%PROLIFIC_PID%}}", "%SURVEY_CODE%", "${workerId}", "XXXX")
    async with served(tmp_path, is_open=True) as (session, (public, link)):
        for number, placeholder in enumerate(placeholders, 1):
            await arrive(session, public, number, PROLIFIC_PID=placeholder)
        assert caplog.text.count("no id") == len(placeholders)
        for later in ("second-visit", "third-visit"):
            await open_tab(session, public, browser=f"{2:032x}", id=later)
        people = (await open_tab(session, link)).screen["people"]
    assert [person["recruiter_id"] for person in people] == [None, "second-visit", None, None, None]
    assert [person["lacks_id"] for person in people] == [True, False, True, True, True]


async def test_a_preview_takes_no_consent(tmp_path):
    Rehearsal(tmp_path)
    async with running(tmp_path, is_open=True) as (live, session, (public, _)):
        await live.add_pair(1)
        for link in (public, live.links()["Pair 1, player 1"]):
            tab = await open_tab(session, link, assignmentId="ASSIGNMENT_ID_NOT_AVAILABLE")
            await tab.send("consent")
            assert tab.screen["stage"] == "preview"
        assert not any(person.consents for person in live.roster.people.values())


async def test_a_stop_of_the_server_is_nobodys_departure(tmp_path):
    async with served(tmp_path, is_open=True) as (session, (public, _)):
        await arrive(session, public, 1)
    async with running(tmp_path, wait=0.001) as (live, session, (link,)):
        await (await open_tab(session, link)).until(lambda screen: screen["people"][0]["ending"])
        assert live.roster.people[1].ended.ending == "interrupted"


async def test_a_used_link_in_another_browser_shows_only_the_consent_text_and_takes_no_seat(tmp_path):
    Rehearsal(tmp_path).apply(Said(1, "private", "a")).save()
    async with served(tmp_path) as (session, links):
        holder = await open_tab(session, links[0])
        stranger = await open_tab(session, links[0], browser=OTHER_BROWSER)
        await stranger.send("say", game=1, key="b", text="let me in")
        assert stranger.screen["stage"] == "returning" and "private" not in str(stranger.received)
        await holder.send("ready")
        await stranger.send("consent")
        assert [line["text"] for line in stranger.screen["chat"]] == ["private"]
        await holder.close_code()


async def test_a_seats_new_link_is_a_new_persons_and_the_old_one_shows_only_its_holders_ending(tmp_path):
    Rehearsal(tmp_path).finish().start().apply(Said(2, "private", "a")).save()
    async with served(tmp_path) as (session, links):
        one, two, experimenter = [await open_tab(session, link) for link in links]
        assert [bool(await experimenter.send("replace", person=2)) for _ in range(2)] == [False, True]
        await two.shows(stage="ended", status="replaced", person=2, chat=None)
        assert two.screen["completion"]
        new = await open_tab(session, experimenter.screen["people"][2]["link"], PROLIFIC_PID="R")
        assert new.screen["stage"] == "consent"
        await one.shows(stage="lobby", partner_is_new=True)
        for kind in ("consent", "practised", "ready"):
            await new.send(kind)
        await one.send("ready")
        await new.shows(stage="game", game=3)
        assert "private" not in str(new.received)
    assert [(match.people, match.outcome) for match in on_disk(tmp_path).matches] == [
        ((1, 2), "finished"),
        ((1, 2), "abandoned"),
        ((1, 3), None),
    ]
    async with served(tmp_path) as (session, again):
        stranger = await open_tab(session, again[0][:-32] + links[1][-32:], browser=OTHER_BROWSER)
        await stranger.send("consent")
        assert stranger.screen["stage"] == "retired" and "completion" not in stranger.screen
        assert (await table(session, again[-1], "payments"))[2]["recruiter_id"] == "R"
        people = await table(session, again[-1], "people")
    assert [(row["status"], row["games_finished"]) for row in people] == [
        ("game", "1"),
        ("replaced", "1"),
        ("game", "0"),
    ]


async def test_the_experimenters_new_link_is_told_only_to_the_tab_that_asked(tmp_path):
    async with served(tmp_path) as (session, (*_, old)):
        asking, other = [await open_tab(session, old) for _ in range(2)]
        await asking.send("relink")
        await other.close_code()
        assert asking.screen["token"] not in str(other.received)
        with pytest.raises(aiohttp.WSServerHandshakeError, match="404"):
            await open_tab(session, old)
    async with served(tmp_path) as (_, (*_, new)):
        assert new.endswith(asking.screen["token"])


def games_with_secrets(out):
    """Pair 1 has a finished, an abandoned and a live game. Pair 2 has a finished one."""
    played = Rehearsal(out).apply(Said(2, "secret 1", "a")).tick(76).finish()
    played.start().apply(Said(2, "secret 2", "a"), Abandoned())
    played.start().apply(Said(2, "secret 3", "a")).save()
    Rehearsal(out, 2).apply(Said(1, "harmless", "a")).finish().save()
    return played


async def test_a_withdrawal_leaves_nothing_of_the_persons_games_and_says_what_to_rebuild(tmp_path):
    played = games_with_secrets(tmp_path)
    name = played.pair.matches[0].name
    async with seated(tmp_path):
        pass
    assert len(files_with(tmp_path, "secret ")) == 3
    assert list(TeamRecord.load(tmp_path).endings.values()) == ["finished", "abandoned", "finished"]
    (notes := tmp_path / "main_logs" / name / "notes.txt").write_text("mine")
    async with seated(tmp_path) as (one, two, *_, experimenter):
        await experimenter.send("withdraw", person=2)
        await two.shows(status="withdrawn", chat=None)
        await experimenter.until(lambda screen: "withdrawn" in screen["withdrawals"][0])
        (told,) = experimenter.screen["withdrawals"]
        assert "Rebuild" in told and f"remove {name}" in told and str(notes.parent) in told
        assert not files_with(tmp_path, "secret ") and list(notes.parent.iterdir()) == [notes]
        await one.shows(status="partner left", finished=1, chat=None)
        await experimenter.send("watch", pair=1, game=1)
        assert "secret" not in str(experimenter.screen).replace(str(tmp_path), "")
    notes.unlink()
    assert [game[:14] for game in TeamRecord.load(tmp_path).endings] == ["played_pair002"]
    assert {entry["event"] for entry in played.study.pair_journal(1).entries()} == {"Started", "Erased"}
    assert [line.text for game in read_games(tmp_path) for line in game.utterances] == ["harmless"]


async def test_a_withdrawal_that_a_kill_cut_short_is_completed_at_the_next_start(tmp_path):
    roster = games_with_secrets(tmp_path).study.roster_journal()
    roster.entries()
    roster.append(Withdrawn(2))
    async with served(tmp_path) as (_, links):
        assert len(links) == 4
    assert not files_with(tmp_path, "secret ") and len(list(read_games(tmp_path))) == 1


async def test_each_start_sweeps_away_what_has_come_back_of_an_erased_game(tmp_path):
    played = games_with_secrets(tmp_path)
    name = played.pair.matches[0].name
    async with seated(tmp_path) as (*_, experimenter):
        await experimenter.send("withdraw", person=2)
    for path in (
        played.study.replies_folder / name / "a.json",
        tmp_path / "main_logs" / name / f"mcc_{name}.log",
    ):
        path.parent.mkdir(parents=True)
        path.write_text("secret 1")
    async with served(tmp_path):
        pass
    assert not files_with(tmp_path, "secret ")
