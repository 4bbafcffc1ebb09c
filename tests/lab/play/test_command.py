"""`mindcraft play` itself: its mistakes, and a real process that is killed or runs out of disk."""

import os
import resource
import signal
from dataclasses import replace

import aiohttp
import pytest

from mindcraft_jax import read_games
from mindcraft_jax.lab.play import server
from mindcraft_jax.lab.play.study import STUDY_FOLDER, open_study
from mindcraft_jax.lab.teams.record import TeamRecord
from tests.lab.play.pairs import ANSWERS, Rehearsal, open_tab
from tests.lab.play.processes import Server, on_disk


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


async def test_after_a_kill_the_same_command_has_the_same_links_and_every_line_and_answer(tmp_path):
    Rehearsal(tmp_path).tick(72).save()
    with Server(tmp_path, "--seed", 0, second=0.3) as process:
        links = list(process.links.values())
        assert len(links) == 3 and all(link.startswith("http://127.0.0.1:") for link in links)
        async with aiohttp.ClientSession() as session:
            one, two = [await open_tab(session, link) for link in links[:2]]
            assert await two.send("say", game=1, key="a", text="remember me") is None
            await one.shows(pause="questions")
            await one.send("answer", game=1, second=75, answers=ANSWERS)
            asked = (await two.shows(pause="questions"))["questions"]
            process.kill()
            assert list(process.start().values()) == links
            one, two = [await open_tab(session, link) for link in links[:2]]
            assert (one.screen.get("questions"), two.screen["questions"]) == (None, asked)
            assert [line["text"] for line in one.screen["chat"]] == ["remember me"]
            await two.send("answer", game=1, second=75, answers=ANSWERS)
            await one.until(lambda screen: screen["second"] > 75)
            process.process.send_signal(signal.SIGINT)
            assert [await tab.close_code() for tab in (one, two)] == [aiohttp.WSCloseCode.GOING_AWAY] * 2
        process.process.communicate(timeout=30)
        assert process.process.returncode == 0, "It also fails if the server has imported JAX"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_stop_just_after_the_goal_writes_the_game_even_if_the_log_is_broken(tmp_path, stop):
    Rehearsal(tmp_path).make_goal().save()
    Rehearsal(tmp_path, 2).make_goal().save()
    process, (reader, log) = Server(tmp_path, second=1000), os.pipe()
    os.close(reader)
    process.start(log=log)
    os.close(log)
    process.process.send_signal(stop)
    process.process.communicate(timeout=60)
    assert len(list(read_games(tmp_path))) == 2


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
async def test_a_full_disk_pauses_the_game_until_there_is_room(tmp_path):
    journal = Rehearsal(tmp_path).save().study.pair_journal(1).path
    with Server(tmp_path, second=0.1) as process:
        limits = resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(
            process.process.pid, resource.RLIMIT_FSIZE, (journal.stat().st_size + 100, limits[1])
        )
        async with aiohttp.ClientSession() as session:
            one, _, experimenter = [await open_tab(session, link) for link in process.links.values()]
            second = (await one.shows(pause="disk"))["second"]
            await experimenter.until(lambda screen: screen.get("disk_error") == "File too large")
            assert await one.send("say", game=1, key="a", text="hello")
            assert on_disk(tmp_path).live.world.second == second
            resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE, limits)
            await one.shows(pause=None)
            assert await one.send("say", game=1, key="a", text="hello") is None
    assert [line.text for line in on_disk(tmp_path).live.recording.utterances] == ["hello"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["file"], "file"),
        (["made-up://x"], "local folder"),
        (["out", "--games", 0], "one game"),
        (["out", "--pairs", 0], "--pairs"),
        (["out", "--max-people", 0], "--max-people"),
        (["out", "--wait", "nan"], "--wait"),
        (["out", "--completion", "javascript:alert(1)"], "completion"),
        (["out", "--completion", "https://sona.example/credit?id=1&survey_code=XXXX"], "{id}"),
        (["out", "--released-completion", "https://sona.example/?code=%SURVEY_CODE%"], "{id}"),
        (["out", "--completion", "https://sona.example/?code=${e://Field/id}"], "{id}"),
        (["out", "--partner", "llm:gpt"], "llm:MODEL@URL"),
        (["out", "--partner", "nowhere:Bot"], "PYTHONPATH"),
        (["out", "--max-requests", 5], "--partner"),
        (["out", "--port", 70000], "--port"),
        (["out", "--url", "example.org"], "--url"),
        (["out", "--complexity", 1, 9], "from 2 to 8"),
        (["out", "--plans", "tree", "--complexity", 2, 3], "authors"),
        (["out", "--consent", "missing.txt"], "missing.txt"),
        (["out", "--consent", "file"], "plain text"),
        (["out", "--consent", "ansi.txt"], "UTF-8"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(tmp_path, monkeypatch, mindcraft, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text(r"{\rtf1\ansi Agreed?}")
    (tmp_path / "ansi.txt").write_bytes("Ça va?".encode("cp1252"))
    outcome = mindcraft("play", "--port", 0, *words)
    assert outcome.code == 2 and message in outcome.err
    assert {path.name for path in tmp_path.iterdir()} == {"file", "ansi.txt"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_consent_text_may_come_from_windows(tmp_path, monkeypatch, mindcraft, encoding):
    given = {}
    monkeypatch.setattr(server, "serve", lambda _, settings, *__, **___: given.update(settings))
    (tmp_path / "consent.txt").write_bytes("Ça va?\r\n\r\nOui.\r\n".encode(encoding))
    mindcraft("play", tmp_path, "--consent", tmp_path / "consent.txt")
    assert given == {"consent": "Ça va?\n\nOui."}


def test_a_study_keeps_its_settings_and_has_one_server(tmp_path, mindcraft):
    with open_study(tmp_path, {"partner": "scripted", "consent": "Ours"}) as first:
        second = mindcraft("play", tmp_path, "--port", 0)
    assert second.code == 2 and "serving" in second.err
    changed = mindcraft("play", tmp_path, "--port", 0, "--partner", "person")
    assert changed.code == 2 and "scripted" in changed.err
    with open_study(tmp_path, {"games": 6, "complexity": (2, 4)}) as again:
        assert again.settings == replace(first.settings, games=6)
    with open_study(tmp_path / "other", {"seed": first.settings.seed}) as other:
        assert first.settings.token("x") == again.settings.token("x") != other.settings.token("x")


@pytest.mark.parametrize("begun", [False, True])
def test_the_record_of_another_team_is_left_alone(tmp_path, mindcraft, begun):
    if begun:
        Rehearsal(tmp_path)
    TeamRecord(("script", "script"), {}, {"a game": "finished"}).save(tmp_path)
    before = contents(tmp_path)
    outcome = mindcraft("play", tmp_path, "--port", 0)
    assert outcome.code == 2 and "team.json" in outcome.err and contents(tmp_path) == before


@pytest.mark.parametrize("name", ["study.jsonl", "pair001.jsonl", "people.jsonl", "server.lock"])
@pytest.mark.parametrize("begun", [False, True])
def test_a_file_that_play_did_not_write_is_named_and_left_alone(tmp_path, mindcraft, name, begun):
    if begun:
        Rehearsal(tmp_path)
    (tmp_path / STUDY_FOLDER).mkdir(exist_ok=True)
    (tmp_path / STUDY_FOLDER / name).write_text("my notes")
    before = contents(tmp_path)
    outcome = mindcraft("play", tmp_path, "--port", 0)
    assert outcome.code == 2 and name in outcome.err
    assert contents(tmp_path).items() >= before.items()
