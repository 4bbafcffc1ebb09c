"""What the two pages do with keys, clicks and half-typed lines, in headless browsers."""

import pytest
from selenium.webdriver import ActionChains, Keys

from mindcraft_jax.lab.play.journal import Journal
from mindcraft_jax.lab.play.study import STUDY_FOLDER
from tests.lab.play.browsers import TABLET, Browser
from tests.lab.play.pairs import ANSWERS, Rehearsal
from tests.lab.play.processes import Server, files_with, on_disk

pytestmark = pytest.mark.slow

NEVER = 10_000
"""The length of a game's second, for a clock that stands still."""
PASTE = "line.value = arguments[0]; line.dispatchEvent(new Event('input'))"
KEY = "document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { bubbles: true, ...arguments[0] }))"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(tmp_path_factory, request):
    with Browser(tmp_path_factory.mktemp("profile"), request.param) as started:
        yield started


def open_tab(browser, link):
    browser.driver.switch_to.new_window("window")
    browser.resize(*TABLET)
    browser.driver.get(link)
    return browser.driver.current_window_handle


def test_a_line_is_kept_as_typed_until_it_can_be_sent(browser, tmp_path):
    start = Rehearsal(tmp_path, partner="scripted", complexity=(8, 8)).save().match.world.state
    run, typed = browser.driver.execute_script, "赤\u3000青 \u200fx\U0001f3f4\U000e0067\U000e0062\U000e007f"
    with Server(tmp_path, second=NEVER) as server:
        seat, experimenters_link = server.links.values()
        experimenter, older = open_tab(browser, experimenters_link), open_tab(browser, seat)
        browser.click("#agree")
        browser.sees("#more", "more below")
        while browser.shows("#more", "below"):
            before = run("return plan.scrollTop")
            browser.click("#more")
            browser.until(lambda before=before: run("return plan.scrollTop") > before)
            # The button's words follow the scroll event, which comes with the next frame.
            browser.driver.execute_async_script("requestAnimationFrame(arguments[0])")

        browser.press("first", Keys.ENTER, "was sad x", Keys.ENTER, Keys.ESCAPE, "he waxed", Keys.ENTER)
        run(KEY, {"key": "ArrowUp", "isComposing": True})
        run(PASTE, "x" * 201)
        browser.press(Keys.ENTER)
        assert browser.shows("#too-long", "1") and len(run("return line.value")) == 201
        run(PASTE, typed)
        browser.press(Keys.ENTER, Keys.ESCAPE)
        lines = ["first", "was sad x", "he waxed", typed]
        browser.until(lambda: browser.texts("#chat li:not(.waiting) .text") == lines)
        assert on_disk(tmp_path).live.world.state == start
        browser.press(Keys.UP)
        browser.until(lambda: on_disk(tmp_path).live.world.state.bodies[0].pose.y == 5)

        browser.driver.switch_to.window(experimenter)
        browser.click("#hold", "Pause")
        browser.driver.switch_to.window(older)
        browser.sees("#banner", "experimenter")
        browser.press(Keys.ENTER, "while paused", Keys.ENTER, "half a li")
        newer = open_tab(browser, seat)
        browser.sees("#chat .waiting", "while paused")
        assert run("return line.value") == "half a li"
        browser.driver.switch_to.window(experimenter)
        browser.click("#hold", "Resume")
        browser.until(lambda: on_disk(tmp_path).live.recording.utterances[-1].text == "while paused")
        browser.click("#abandon")
        browser.click("#confirm")
        browser.driver.switch_to.window(older)
        browser.sees("#taken")
        browser.driver.switch_to.window(newer)
        browser.sees("#leftovers", "half a li")
        browser.click("#ready")
        browser.sees("#line")
        assert run("return line.value") == "" and browser.errors() == []


def test_a_sentence_is_recorded_whole_wherever_the_focus_was(browser, tmp_path):
    Rehearsal(tmp_path, partner="scripted").tick(75).save()
    run, typed = browser.driver.execute_script, []

    def say(start, interruption=lambda: None, rest=""):
        browser.press(start)
        interruption()
        browser.press(rest, Keys.ENTER)
        typed.append(start + rest)

    def as_experimenter(*buttons, words=""):
        browser.driver.switch_to.window(experimenter)
        for button in buttons:
            browser.click(button, words)
        browser.driver.switch_to.window(volunteer)

    def wait_for_the_lines():
        browser.until(lambda: not browser.texts("#chat .waiting"))

    with Server(tmp_path, "--pairs", 2, second=NEVER) as server:
        open_tab(browser, server.links["Pair 2, player 1"])
        browser.click("#agree")
        browser.sees("#hint")
        browser.press("a word in the practice", Keys.ENTER)
        assert browser.texts("#chat .text") == ["a word in the practice"] and browser.fits()

        experimenter = open_tab(browser, server.links["Experimenter"])
        volunteer = open_tab(browser, server.links["Pair 1, player 1"])
        browser.click("#agree")
        browser.sees("#questions")
        say("what is this popup?")
        say("did you", lambda: browser.choose(*ANSWERS), " see my answers?")
        assert browser.texts("label:has(:checked)") == ["yes", "maybe", "not sure"]
        browser.click("#answer")
        wait_for_the_lines()
        say("so, after the popup")
        browser.click("#view")
        say("xd sorry")
        run("document.activeElement.blur()")
        say("4 more", lambda: browser.click("[data-move=turn_left]"), " and a turn")
        as_experimenter("#hold", words="Pause")
        browser.sees("#banner")
        say("a pause, I see")
        as_experimenter("#hold", words="Resume")
        wait_for_the_lines()
        browser.driver.refresh()
        browser.sees("#line")
        say("Where was", lambda: browser.press(Keys.RIGHT), " I?")
        wait_for_the_lines()
        as_experimenter("#abandon", "#confirm")
        browser.click("#ready")
        browser.sees("#line")
        say("what do you need?")
        wait_for_the_lines()
        assert browser.errors() == []
    lines = [line for match in on_disk(tmp_path).matches for line in match.recording.utterances]
    assert [line.text for line in lines if line.player == 1] == typed
    entries = Journal(tmp_path / STUDY_FOLDER / "pair001.jsonl", ()).entries()
    assert [entry["move"] for entry in entries if entry["event"] == "Moved"] == ["turn_left", "turn_right"]
    assert not files_with(tmp_path, "in the practice")


def test_the_experimenter_acts_on_the_chosen_pair_through_a_restart_and_a_reload(browser, tmp_path):
    Rehearsal(tmp_path).finish().start().save()
    Rehearsal(tmp_path, 2).save()
    with Server(tmp_path, "--pairs", 19, second=NEVER) as server:
        open_tab(browser, server.links["Experimenter"])
        browser.sees("#live-title", "Pair 1, game 2")
        ActionChains(browser.driver).double_click(browser.find("#add-pair")).perform()
        browser.click("#pairs [name=watch][value='2']")
        browser.sees("#live-title", "Pair 2, game 1")
        browser.click("#abandon")
        assert len(browser.texts("#pairs tr")) == 20
        assert (
            browser.driver.execute_script("return scrollY + hold.getBoundingClientRect().bottom") < TABLET[1]
        )

        server.kill()
        browser.sees("#alert", "No connection")
        server.start()
        browser.until(lambda: not browser.texts("#alert"))
        assert browser.shows("#question", "game 1 of pair 2")
        browser.click("#confirm")
        browser.sees("#live-status", "abandoned")
        assert on_disk(tmp_path, 1).live and not on_disk(tmp_path, 2).live
        browser.driver.refresh()
        browser.sees("#live-title", "Pair 2, game 1")

        browser.click("#games [value='1 1']")
        browser.sees("#live-status", "finished")
        assert browser.texts("#plan .card") and not browser.texts("#hold, #abandon")
        browser.click("#pairs [name=watch][value='1']")
        browser.click("#hold", "Pause pair 1")
        for table in ("#pairs", "#people", "#games"):
            browser.sees(table, "paused by you")

        browser.click("#relink")
        browser.click("#confirm")
        browser.until(lambda: not browser.driver.current_url.startswith(server.links["Experimenter"]))
        browser.driver.refresh()
        browser.sees("#live-title", "Pair 1, game 2")
        assert browser.errors() == []
