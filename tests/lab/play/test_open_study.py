"""An open study from the public link to payment, in headless Chromium."""

import csv
import io
from urllib.request import ProxyHandler, build_opener

import pytest

from mindcraft_jax import read_games
from tests.lab.play.browsers import Browser, Window
from tests.lab.play.processes import Server, files_with, on_disk
from tests.lab.play.volunteers import Volunteers

pytestmark = pytest.mark.slow

FINISHED, RELEASED = "https://recruiter.example/complete?cc=ALL", "SOME"


def agree(window):
    window.click("#agree")
    window.click("#practised")
    window.sees("#partner-status")
    return window


def begin(out, number, *both):
    for window in both:
        window.click("#ready")
    for window in both:
        window.sees("#line")
    return Volunteers(out, *both, pair=number)


def confirm(experimenter, action, person):
    experimenter.click(f"#people [name={action}][value='{person}']")
    experimenter.sees("#question", f"person {person} ")
    experimenter.click("#confirm")


def test_six_arrivals_with_a_no_show_a_dropout_a_replaced_link_and_a_withdrawal(tmp_path):
    out = tmp_path / "study"
    options = ("--open", "--max-people", 6, "--games", 1, "--seed", 0, "--complexity", 2, 2)
    codes = ("--completion", FINISHED, "--released-completion", RELEASED)
    with Browser(tmp_path / "profile") as browser, Server(out, *options, *codes, second=0.1) as server:
        assert list(server.links) == ["Public link", "Experimenter"]
        experimenter = Window(browser, "experimenter")
        experimenter.open(server.links["Experimenter"])

        def visitor(name):
            window = Window(browser, name)
            window.open(f"{server.links['Public link']}?PROLIFIC_PID=id-of-{name}")
            return window

        ann = agree(visitor("ann"))
        ann.sees("#partner-status", "Looking for a partner")
        assert "id-of-ann" not in ann.driver.current_url
        bo = agree(visitor("bo"))
        first = begin(out, 1, ann, bo)
        ann.say("words of ann")
        first.see(bo, "#chat", "words of ann")
        ann.until(lambda: first.answer_any_popup() or first.match().recording.reports)

        # Person 4 drops out in mid game, and someone else takes the seat with a new link.
        cy, di = (agree(visitor(name)) for name in ("cy", "di"))
        second, dead_link = begin(out, 2, cy, di), di.driver.current_url
        di.say("words of di")
        second.see(cy, "#chat", "words of di")
        di.driver.get("about:blank")
        experimenter.sees("#pairs tr:nth-child(2)", "away")

        # Person 6 never shows up for a game, and the seventh visitor finds no place.
        ed, flo = (agree(visitor(name)) for name in ("ed", "flo"))
        ed.click("#ready")
        flo.driver.get("about:blank")
        ed.sees("#countdown", "released")
        gus = visitor("gus")
        gus.sees("#full")

        gus.open(dead_link.replace("di.localhost", "127.0.0.1"))
        gus.sees("#used", "used")
        confirm(experimenter, "replace", 4)
        gus.sees("#retired")
        gus.open(experimenter.find("#pairs [name=copy]").get_attribute("value"))
        cy.sees("#new-partner")
        second = begin(out, 2, cy, agree(gus))
        experimenter.sees("#missing-ids", "person 7")
        assert not gus.texts("#chat li")
        overflow = "const panel = people.closest('.panel'); return panel.scrollWidth - panel.clientWidth"
        assert experimenter.driver.execute_script(overflow) == 0, "Every button is in sight"

        server.kill()
        server.second = 1
        server.start()
        for pair in (first, second):
            for window in pair.both:
                window.until(lambda window=window: not window.texts("#alert"))
            pair.both[1].say(f"hello in pair {pair.pair}")
            pair.see(pair.both[0], "#chat", "hello in pair")
            pair.make_goal()
        for window in (ann, bo, cy, gus):
            window.sees(f"#completion a[href='{FINISHED}']")
        experimenter.sees("#people tr:nth-child(5)", "lobby, ready")

        server.kill()
        server.start("--wait", 0.05)
        ed.sees("#completion code", RELEASED)

        experimenter.until(lambda: "".join(experimenter.texts("#games")).count("finished, saved") == 2)
        assert len(files_with(out, "words of ann")) == 2
        confirm(experimenter, "withdraw", 1)
        name = on_disk(out).matches[0].name
        experimenter.sees("#withdrawals", name)
        ann.sees("#own-number", "withdrawn")
        assert "words of ann" not in ann.driver.execute_script("return JSON.stringify(localStorage)")
        assert files_with(out, "words of ann") == []

        text = build_opener(ProxyHandler({})).open(f"{server.links['Experimenter']}/payments.csv").read()
        assert [
            (row["recruiter_id"], row["status"], row["games_finished"])
            for row in csv.DictReader(io.StringIO(text.decode("utf-8-sig")))
        ] == [
            ("id-of-ann", "withdrawn", "1"),
            ("id-of-bo", "finished", "1"),
            ("id-of-cy", "finished", "1"),
            ("id-of-di", "replaced", "0"),
            ("id-of-ed", "partner left", "0"),
            ("id-of-flo", "left", "0"),
            ("", "finished", "1"),
        ]
        assert experimenter.errors() == []
    assert [path.name for path in files_with(out, "id-of-")] == ["recruiter_ids.jsonl"]
    assert [line.text for game in read_games(out) for line in game.utterances] == ["hello in pair 2"]


def test_a_browser_that_blocks_site_data_joins_and_is_released_with_its_own_address(tmp_path):
    options = ("--open", "--completion", "https://sona.example/credit?survey_code={id}")
    with (
        Browser(tmp_path / "profile", block_site_data=True) as browser,
        Server(tmp_path / "study", *options, second=1) as server,
    ):
        browser.driver.get(f"{server.links['Public link']}?id=1234")
        assert browser.driver.execute_script("try { localStorage.length } catch { return true }")
        browser.click("#agree")
        browser.sees("#hint")
        browser.driver.refresh()
        browser.sees("#hint")
        own_tab = browser.driver.current_window_handle
        browser.driver.switch_to.new_window("window")
        browser.driver.get(server.links["Experimenter"])
        confirm(browser, "release", 1)
        browser.driver.switch_to.window(own_tab)
        browser.sees("#completion a[href$='survey_code=1234']")
        assert browser.errors() == []
