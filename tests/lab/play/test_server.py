"""The server, in this process, through its links."""

import asyncio
import errno
import os
import re
import time

import aiohttp
import pytest

from mindcraft_jax import read_games
from mindcraft_jax.lab.play import connection, live_pair
from mindcraft_jax.lab.play.connection import SEAT_TAKEN
from tests.lab.play.pairs import ANSWERS, Rehearsal, connect, open_tab, seated, served
from tests.lab.play.processes import on_disk

pytestmark = pytest.mark.usefixtures("fast_clock")


def stop_the_clock(monkeypatch):
    monkeypatch.setattr(live_pair, "SECOND", 1000)


async def test_volunteers_consent_practise_and_start_when_both_are_ready(tmp_path):
    async with seated(tmp_path, consent="May we?") as (one, two, experimenter):
        assert one.screen["consent"] == "May we?"
        await one.send("ready")
        await one.send("practised")
        assert one.screen["stage"] == "consent"
        await one.send("consent")
        while move := one.screen["hint"]["move"]:
            assert await one.send("move", move=move) is None
        await one.send("practised")
        await one.send("ready")
        await experimenter.until(lambda screen: screen["people"][0]["ready"])
        assert one.screen["stage"] == "lobby" and not one.screen["partner_ready"]
        for kind in ("consent", "practised", "ready"):
            await two.send(kind)
        await one.shows(stage="game", second=2)
    assert "May we?" in (tmp_path / ".mindcraft-play" / "people.jsonl").read_text()


async def test_a_move_is_on_disk_when_it_is_answered_and_a_forbidden_one_says_why(tmp_path):
    Rehearsal(tmp_path).save()
    async with seated(tmp_path) as (one, two, _):
        assert await one.send("move", move="forward") is None
        assert on_disk(tmp_path).live.world.state.bodies[0].pose.y == one.screen["scene"]["me"]["y"] == 5
        await two.until(lambda screen: screen["scene"]["partner"]["y"] == 5)
        assert "blocked" in await one.send("move", move="forward")
        assert "nothing to take" in await one.send("move", move="use")


async def test_a_popup_stops_the_game_until_both_have_answered_and_an_answer_counts_once(tmp_path):
    Rehearsal(tmp_path).tick(74).save()
    async with seated(tmp_path) as (one, two, _):
        await one.shows(pause="questions", second=75)
        assert await one.send("answer", game=1, second=75, answers=["YES", "NO", "OBSIDIAN"])
        await one.send("answer", game=1, second=0, answers=ANSWERS)
        assert one.screen["questions"]
        await one.send("answer", game=1, second=75, answers=ANSWERS)
        await one.send("answer", game=1, second=75, answers=["NO", "NO", "NOT_SURE"])
        assert "paused" in await one.send("move", move="back")
        assert "paused" in await one.send("say", game=1, key="a", text="say yes")
        await asyncio.sleep(10 * live_pair.SECOND)
        assert on_disk(tmp_path).live.world.second == 75
        await two.send("answer", game=1, second=75, answers=ANSWERS)
        resumed = time.monotonic()
        await one.until(lambda screen: screen["second"] >= 80)
        assert time.monotonic() - resumed > 2 * live_pair.SECOND, "The pause was made up for"
    assert [report.status.answer for report in on_disk(tmp_path).live.recording.reports] == ["YES", "YES"]


async def test_a_dropped_connection_pauses_and_a_second_tab_takes_the_same_seat(tmp_path):
    Rehearsal(tmp_path).save()
    async with served(tmp_path) as (session, links):
        one, two = [await open_tab(session, link) for link in links[:2]]
        await two.send("say", game=1, key="a", text="hello")
        await two.socket.close()
        second = (await one.shows(pause="absence"))["second"]
        await asyncio.sleep(5 * live_pair.SECOND)
        assert on_disk(tmp_path).live.world.second <= second + 1
        back, other_tab = [await open_tab(session, links[1]) for _ in range(2)]
        assert await back.close_code() == SEAT_TAKEN
        await other_tab.send("say", game=1, key="a", text="hello")
        assert other_tab.screen["player"] == 2 and len(other_tab.screen["chat"]) == 1
        await one.until(lambda screen: screen["second"] > second + 3)


async def test_an_older_tab_that_reconnects_leaves_the_seat_to_the_newer(tmp_path):
    async with served(tmp_path) as (session, links):
        older = await open_tab(session, links[0])
        await older.socket.close()
        newer = await open_tab(session, links[0])
        again = await connect(session, links[0], opened=older.screen["opened"])
        assert await again.close_code() == SEAT_TAKEN
        await newer.send("consent")
        assert newer.screen["stage"] == "practice"


async def test_a_frozen_tab_counts_as_away(tmp_path, monkeypatch):
    monkeypatch.setattr(live_pair, "SECOND", 1)
    monkeypatch.setattr(connection, "KEEP_ALIVE_SECONDS", 0.1)
    Rehearsal(tmp_path).save()
    async with seated(tmp_path) as (one, two, _):
        await one.shows(pause=None)
        two.frozen = True
        await one.shows(pause="absence")


async def test_a_move_out_of_view_sends_the_partner_nothing(tmp_path, monkeypatch):
    stop_the_clock(monkeypatch)
    Rehearsal(tmp_path).save()
    async with seated(tmp_path) as (one, two, _):
        await one.send("move", move="turn_left")
        await one.send("move", move="turn_left")
        one.received.clear()
        await two.send("move", move="back")
        await one.send("ready")
        assert [list(message) for message in one.received if message] == [["reply"]]


async def test_the_experimenter_pauses_abandons_and_adds_a_pair(tmp_path):
    Rehearsal(tmp_path).save()
    async with seated(tmp_path) as (one, _, experimenter):
        assert await one.send("abandon", pair=1, game=1) and one.screen["stage"] == "game"
        await experimenter.send("hold", pair=1, game=1, paused=True)
        await one.shows(pause="experimenter")
        assert experimenter.screen["pairs"][0]["pause"] == "experimenter"
        await experimenter.send("hold", pair=1, game=1, paused=False)
        await one.shows(pause=None)
        assert "over" in await experimenter.send("abandon", pair=1, game=2)
        await experimenter.send("abandon", pair=1, game=1)
        assert (await one.shows(stage="lobby"))["last"]["outcome"] == "abandoned"
        assert [bool(await experimenter.send("add_pair", pair=2)) for _ in range(2)] == [False, True]
        links = [person["link"] for person in experimenter.screen["people"]]
        assert len(set(links)) == len(links) == 4
        await experimenter.send("watch", pair=1, game=1)
        assert (experimenter.screen["outcome"], len(experimenter.screen["scenes"])) == ("abandoned", 2)
    async with served(tmp_path) as (_, again):
        assert [link[-32:] for link in again[:4]] == [link[-32:] for link in links]


async def test_a_game_is_written_once_the_disk_allows_and_never_again(tmp_path):
    Rehearsal(tmp_path).finish().save()
    (tmp_path / "main_logs").write_text("in the way")
    async with seated(tmp_path) as (*_, experimenter):
        await experimenter.until(lambda screen: screen.get("file_error"))
        assert (tmp_path / "main_logs").read_text() == "in the way"
        (tmp_path / "main_logs").unlink()
        await experimenter.until(lambda screen: screen["pairs"][0]["games"][0]["exported"])
    assert len(list(read_games(tmp_path))) == 1
    assert not any(b"127.0.0.1" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    (tmp_path / "main_logs").rename(tmp_path / "moved")
    async with seated(tmp_path):
        pass
    assert not (tmp_path / "main_logs").exists()


async def test_what_could_not_be_flushed_is_refused_and_does_not_count(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Rehearsal(tmp_path).tick(75).save()
    async with seated(tmp_path) as (one, two, _):
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            assert "cannot save" in await one.send("answer", game=1, second=75, answers=ANSWERS)
            await two.shows(pause="disk")
        assert (await one.shows(pause="questions"))["questions"]
    assert on_disk(tmp_path).live.recording.reports == []


async def test_a_wrong_token_or_origin_is_turned_away(tmp_path):
    async with served(tmp_path, url="https://study.example:443/mc", partner="scripted") as (session, links):
        seat, experimenter = links
        wrong = [
            seat[:-1],
            f"{seat}.",
            seat.replace("/play/", "/join/"),
            seat[:-32] + "0" * 32,
            seat.replace("/play/", "/experimenter/"),
            experimenter.replace("/experimenter/", "/play/"),
            experimenter[:-1] + "é",
            seat[:-32],
        ]
        for link in wrong:
            for address in (link, f"{link}/socket"):
                response = await session.get(address)
                assert response.status == 404 and "link" in await response.text()
        assert (await session.get(f"{seat}/people.csv")).status == 404
        assert (await session.get(f"{experimenter[:-1]}/people.csv")).status == 404
        verdict = await session.post(f"{seat}/check", headers={"Origin": "https://tunnel.example"})
        assert "--url https://tunnel.example" in (await verdict.json())["refusal"]
        for link in links:
            for origin in (None, "null", "http://other.example", "https://study.example.other.example"):
                with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                    await session.ws_connect(f"{link}/socket", origin=origin)
            await open_tab(session, link, origin="https://study.example")


async def test_the_pages_load_everything_from_the_server_itself(tmp_path):
    async with served(tmp_path) as (session, links):
        wanted, fetched = {aiohttp.client.URL(link) for link in links}, set()
        while wanted - fetched:
            fetched.add(address := (wanted - fetched).pop())
            response = await session.get(address)
            text = await response.text()
            assert (
                response.status == 200 and "default-src 'self'" in response.headers["Content-Security-Policy"]
            )
            assert not re.search(r"innerHTML\s*=|insertAdjacentHTML", text)
            wanted |= {
                address.join(aiohttp.client.URL(name))
                for name in re.findall(r'"(\.[./\w]+\.(?:js|css))"', text)
            }
        assert len(fetched) == 17


async def test_bad_messages_change_nothing_and_a_huge_one_closes_the_socket(tmp_path, monkeypatch):
    stop_the_clock(monkeypatch)
    journal = Rehearsal(tmp_path).save().study.pair_journal(1).path
    before = journal.read_bytes()
    async with seated(tmp_path) as (one, _, experimenter):
        for tab in (one, experimenter):
            for text in ("", "{", "[" * 4000, "null", '{"type": []}', '{"number": NaN}'):
                await tab.socket.send_str(text)
            assert await tab.send("move", move=["forward"])
        assert await one.send("move", move="fly")
        for text in ("x" * 201, " \x00 ", 5):
            assert await one.send("say", game=1, key="a", text=text)
        assert await experimenter.send("watch", pair=7, game=None)
        assert await experimenter.send("watch", pair=1, game=2)
        await one.socket.send_str("x" * 5000)
        assert await one.close_code() == aiohttp.WSCloseCode.MESSAGE_TOO_BIG
    assert journal.read_bytes() == before


async def test_chat_and_messages_are_limited_in_rate(tmp_path, monkeypatch):
    stop_the_clock(monkeypatch)
    Rehearsal(tmp_path).save()
    async with seated(tmp_path) as (one, *_):
        began = time.monotonic()
        refusals = [await one.send("say", game=1, key=str(key), text="spam") for key in range(50)]
        took = time.monotonic() - began
    assert 6 <= refusals.count(None) == len(one.screen["chat"]) <= 6 + took
    assert took >= (49 - 40) / 20
