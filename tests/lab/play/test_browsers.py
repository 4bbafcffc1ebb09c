"""Two people's study from consent to the report, in headless browsers."""

import json
from contextlib import ExitStack

import numpy as np
import pytest
from selenium.webdriver import Keys

from mindcraft_jax import read_games
from mindcraft_jax.game.formats.origin import NOT_MINECRAFT_NOTE
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.lab.play.practice import hint, practice_world
from tests.lab.play.browsers import KEYS, LAPTOP, TABLET, TABLET_UPRIGHT, Browser
from tests.lab.play.processes import Server, tls_proxy
from tests.lab.play.volunteers import ANSWERS, Volunteers
from tests.ports import free_port
from tests.training.runs import train_words

pytestmark = pytest.mark.slow

CONSENT = "I agree <script>alert(1)</script>"
LINES = ("<img src=x onerror=alert(1)> & <b>hello</b>", "ça va? typed while the server was down")


def practise(browser):
    """Follows the glowing button."""
    browser.sees("#hint", "Step 1 of 4")
    browser.press(KEYS["discard"])
    browser.sees("#notice", "empty")
    world = practice_world()
    while move := hint(world).move:
        browser.click(f".glow[data-move={'use' if move in ('take', 'place') else move}]")
        world.move(1, move)
    browser.sees("#hint", "green wool")


def play(volunteers, server):
    one, two = volunteers.both
    for browser, link in zip(volunteers.both, server.links.values(), strict=False):
        browser.driver.get(link)
        browser.sees("#consent-text", CONSENT)
        browser.click("#agree")
    practise(one)
    for browser in volunteers.both:
        browser.click("#practised")
        browser.click("#ready")

    for browser in volunteers.both:
        browser.sees("#questions")
        assert browser.texts("#plan .unknown"), "a gap in the recipes"
    volunteers.answer_any_popup()

    # The second popup holds the clock for as long as the test needs.
    for browser in volunteers.both:
        browser.sees("#clock", "2:30")
    for size in (TABLET, TABLET_UPRIGHT, LAPTOP):
        one.resize(*size)
        assert one.fits()
    one.choose(*ANSWERS[0])
    one.click("#answer")
    one.sees("#banner", "Waiting")
    one.say(LINES[0])
    one.driver.refresh()
    one.sees("#chat .waiting", LINES[0])
    two.choose(*ANSWERS[1])
    two.driver.refresh()
    two.until(lambda: len(two.texts("label:has(:checked)")) == 3)

    server.kill()
    for browser in volunteers.both:
        browser.sees("#alert", "Connecting")
    one.say(LINES[1])
    two.click("#answer")
    server.second = 1  # or the rest of the game would be all popups
    server.start()
    two.until(lambda: not volunteers.popup_is_open())
    volunteers.see(two, "#chat .text", LINES[1])
    assert two.texts("#chat .text") == list(LINES)

    volunteers.make_goal()
    for browser in volunteers.both:
        browser.sees("#result", "Together you made")
        browser.sees("#ready", "game 2")


def checked_game(out):
    (game,) = read_games(out)
    assert [(line.player, line.text) for line in game.utterances] == [(1, text) for text in LINES]
    assert game.utterances[0].second > 150, "It was typed during the popup at 2:30"
    popups = range(75, game.reports[-1].second + 1, 75)
    assert len(popups) >= 2
    assert [
        (report.second, tuple(report.belief(kind).answer for kind in KINDS)) for report in game.reports
    ] == [(second, answers) for second in popups for answers in ANSWERS]
    return game


def test_two_people_play_in_firefox_through_a_tls_proxy(tmp_path):
    out, consent, port = tmp_path / "study", tmp_path / "consent.txt", free_port()
    consent.write_text(CONSENT)
    with ExitStack() as started:
        one, two = (started.enter_context(Browser(tmp_path, "firefox")) for _ in range(2))
        server = Server(out, "--seed", 0, "--complexity", 2, 2, "--consent", consent, second=0.03)
        started.enter_context(tls_proxy(tmp_path / "proxy", port, server.port))
        started.enter_context(server)
        one.driver.get(
            server.links["Experimenter"].replace(
                f"http://127.0.0.1:{server.port}", f"https://127.0.0.1:{port}/study"
            )
        )
        one.sees("#alert", f"--url https://127.0.0.1:{port}")
        server.kill()
        server.arguments += ["--url", f"https://127.0.0.1:{port}/study"]
        assert all(link.startswith("https://") for link in server.start().values())
        one.sees("#pairs", "Pair 1")
        play(Volunteers(out, one, two), server)
        one.driver.get(server.links["Experimenter"])
        one.sees("#games", "finished, saved")
        assert one.errors() == two.errors() == []
    checked_game(out)


def test_two_people_play_a_game_that_builds_trains_and_shows_in_the_report(tmp_path, mindcraft):
    out, consent = tmp_path / "study", tmp_path / "consent.txt"
    consent.write_text(CONSENT)
    options = ("--seed", 0, "--complexity", 2, 2, "--consent", consent)
    with Browser(tmp_path / "one") as one:
        with Server(out, *options, second=0.03) as server, Browser(tmp_path / "two") as two:
            play(Volunteers(out, one, two), server)
            one.driver.get(server.links["Experimenter"])
            one.sees("#games", "finished, saved")
            assert one.texts("#all-games .number")[-3:] == ["100%", "0%", "100%"]
            two.sees("#partner-status", "not here")
            assert one.errors() == two.errors() == []

        game = checked_game(out)
        popups = range(75, game.reports[-1].second + 1, 75)

        data, run, splits = tmp_path / "data", tmp_path / "run", tmp_path / "splits.json"
        splits.write_text(json.dumps({"train": [game.name]}))
        printed = {}
        for words in (
            ("check", out),
            ("build", out, "--data-dir", data, "--splits", splits),
            ("analyze", out, "--out", tmp_path / "analysis"),
            train_words(data, run, "epochs=1"),
            ("evaluate", run, "--split", "train"),
            ("report", run, "--split", "train", "--out", tmp_path / "report"),
        ):
            outcome = mindcraft(*words)
            assert outcome.code == 0, outcome.err
            printed[words[0]] = " ".join(outcome.out.split())
        assert "played by two people" in printed["check"]
        assert NOT_MINECRAFT_NOTE in printed["analyze"] and NOT_MINECRAFT_NOTE in printed["evaluate"]

        one.driver.get(f"file://{printed['report']}")
        one.sees("body", NOT_MINECRAFT_NOTE)
        one.sees("#popup-title", f"Popup 1 of {len(popups)}, at 1:15")
        assert one.texts(".kind:first-child .given") == ["Player 1, at 1:15: yes", "Player 2, at 1:15: yes"]
        frame = game.videos["player1"].load()[75].astype(int)
        one.until(lambda: np.abs(one.pixels("#frame-1") - frame).mean() < 8)
        one.find("#time").send_keys(Keys.END)
        assert one.texts("#chat .text") == list(LINES)
        assert one.errors() == []
