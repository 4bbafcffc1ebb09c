"""Drives the report in a headless browser, from a file, as a reader opens it."""

import csv
import re
import shutil
import subprocess
from base64 import b64decode, b64encode
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from mindcraft_jax.config.config import Config
from mindcraft_jax.reports.corpus.corpus import corpus_document
from mindcraft_jax.reports.model.findings import gather
from mindcraft_jax.reports.model.report import report, report_document
from mindcraft_jax.reports.pages.document import Document, Plot
from mindcraft_jax.reports.pages.output import write_document
from mindcraft_jax.tasks.formatting import Table
from tests.lab.play.browsers import Browser
from tests.reports.made_up import (
    ODD_CHAT,
    ODD_NAME,
    bare_guess,
    findings_of,
    game,
    page_of,
    plan,
    plan_findings,
    popup,
    save_sweep,
    staggered_game,
    viewer_of,
)
from tests.reports.pages import THREE_NAMES

pytestmark = pytest.mark.slow

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="module")
def browsers(tmp_path_factory):
    """Starts each kind of browser when it is first asked for."""
    with ExitStack() as started:
        yield cache(lambda kind: started.enter_context(Browser(tmp_path_factory.mktemp("profile"), kind)))


@pytest.fixture
def browser(browsers, request):
    return browsers(getattr(request, "param", "chromium"))


@pytest.fixture(scope="module")
def html(varied_scores, tmp_path_factory):
    return report(varied_scores, tmp_path_factory.mktemp("report"))


class Page:
    def __init__(self, browser):
        self.browser, self._resize = browser.driver, browser.resize

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        """The driver's own scrolling may leave it under the page's bar."""
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", self.one(selector))
        self.one(selector).click()

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return self.browser.execute_script(script, selector)

    def pick(self, index):
        Select(self.one("#game")).select_by_index(index)

    def press(self, *keys):
        """Returns the time that the clock then shows."""
        self.one("#time").send_keys(*keys)
        return self.one("#clock").text.split()[0]

    def visit(self, address):
        self.browser.get("about:blank")
        self.browser.get(address)

    def open(self, document, folder):
        """Without its figures, which are slow to draw."""
        sections = {
            title: [part for part in parts if not isinstance(part, Plot)]
            for title, parts in document.sections.items()
        }
        self.visit(f"file://{write_document(replace(document, sections=sections), folder)}")

    def open_viewer(self, viewer, folder):
        self.open(Document("report", "Viewer", [], False, {"Game viewer": [viewer]}), folder)

    def filter(self, **values):
        for name, value in values.items():
            Select(self.one(f"#filters [name={name}]")).select_by_value(value)

    def column(self, title):
        return self.texts(f"#rows td:nth-child({self.texts('#headings th').index(title) + 1})")

    def download(self, folder):
        """Clicks the list's CSV link, and returns the rows of the file that the browser saves."""
        self.browser.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)}
        )
        self.click("#download")
        (file,) = WebDriverWait(self.browser, 30).until(lambda _: list(folder.glob("*.csv")))
        return list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))

    @property
    def address(self):
        return dict(parse_qsl(urlsplit(self.browser.current_url).fragment))

    @property
    def place(self):
        """The game that the picker names, the time, and the chat that is shown."""
        (name,) = self.texts("#game option:checked")
        return name.rpartition(" (")[0], self.one("#clock").text.split()[0], self.texts("#chat .text")

    @property
    def chosen(self):
        return self.one("#chosen").text

    def in_view(self, selector):
        script = "const {top, bottom} = arguments[0].getBoundingClientRect();"
        script += "return top >= 0 && bottom <= innerHeight"
        return self.browser.execute_script(script, self.one(selector))

    def printed(self, file):
        """The text of each A4 page."""
        if not shutil.which("pdftotext"):
            pytest.skip("pdftotext, of poppler-utils, is not on PATH")
        pdf = self.browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})
        file.write_bytes(b64decode(pdf["data"]))
        return subprocess.check_output(["pdftotext", "-raw", file, "-"], text=True).split("\f")[:-1]

    def resize(self, width, height=800):
        self._resize(width, height)

    def wait_for_colour(self, player, colour):
        script = "return [...arguments[0].getContext('2d').getImageData(48, 48, 1, 1).data]"
        canvas, wanted = self.one(f"#frame-{player}"), pytest.approx([*colour, 255], abs=5)
        WebDriverWait(self.browser, 30).until(lambda _: self.browser.execute_script(script, canvas) == wanted)


@pytest.fixture
def page(browser, html):
    opened = Page(browser)
    opened.resize(1280)
    opened.visit(html.as_uri())
    yield opened
    assert browser.errors() == []


@in_both_browsers
def test_a_game_opens_at_its_first_popup_with_both_answers_and_the_models_probabilities(page):
    assert page.one("#popup-title").text == "Popup 1 of 2, at 0:25"
    status = ".kind:first-child"
    assert page.texts(f"{status} .given") == ["Player 1, at 0:25: yes", "Player 2, at 0:25: no"]
    assert page.texts(f"{status} .percent") == ["15%", "15%", "70%", "70%", "15%", "15%"]
    assert page.texts(f"{status} .badge") == ["Players differ", "Right", "Right"]
    page.click("#next")
    assert page.texts(f"{status} .badge") == ["Players agree", "Wrong", "Wrong"]


@in_both_browsers
def test_the_frames_and_the_chat_follow_the_time(page):
    page.wait_for_colour(1, (50, 0, 0))
    assert page.texts("#chat .text") == list(ODD_CHAT[:2])
    page.press(Keys.PAGE_DOWN)
    page.wait_for_colour(1, (150, 0, 0))
    page.wait_for_colour(2, (0, 0, 150))
    page.press(Keys.HOME)
    assert (page.texts("#chat li"), page.one("#popup-title").text) == ([], "No popup yet")


@in_both_browsers
def test_the_keyboard_does_everything(page):
    keys = (Keys.RIGHT, Keys.PAGE_UP, Keys.PAGE_DOWN, Keys.PAGE_DOWN, Keys.LEFT, Keys.END, Keys.HOME)
    assert [page.press(key) for key in keys] == ["0:26", "0:25", "1:15", "1:15", "1:14", "1:39", "0:00"]
    page.press(Keys.SPACE)
    WebDriverWait(page.browser, 30).until(lambda _: page.texts("#chat li"))
    page.one("#game").send_keys(Keys.DOWN)
    assert (page.one("#clock").text, page.one("#play").text) == ("0:50 / 1:40", "Play")


@in_both_browsers
def test_each_plan_shows_only_the_recipes_that_its_player_knows(page):
    assert [len(page.texts(f"#plan-{player} .edge")) for player in (1, 2)] == [4, 2]
    assert (
        page.texts(".unknown text") == page.texts("#plan-2 .unknown text") == ["red wool", "recipe not known"]
    )


@in_both_browsers
def test_chat_and_names_stay_text(page):
    page.press(Keys.END)
    assert page.texts("#chat .text") == list(ODD_CHAT)
    assert page.texts("#game option")[0] == f"{ODD_NAME} (1:40)"
    assert page.texts("#table-by-game td")[0] == ODD_NAME
    assert page.texts("#planted") == [] and page.browser.title != "ran"


@in_both_browsers
def test_a_game_may_lack_plans_video_and_one_players_reports(page):
    page.pick(1)
    assert page.one("#lacking").text == "(this game has no video and no plans)"
    assert not page.one(".players").is_displayed()
    assert page.texts("#chat .who") == ["P1 -0:03", "P1 0:40"]
    assert page.texts(".kind:first-child .given") == [
        "Player 1, at 0:50: yes",
        "Player 2: no answer recorded",
    ]
    page.pick(2)
    assert page.texts(".frame span") == ["The video has ended", "No video"]
    assert page.one("#frame-1").is_displayed() and not page.one("#plan-1").is_displayed()
    page.press(Keys.HOME, Keys.RIGHT * 30)
    page.wait_for_colour(1, (60, 0, 0))


@pytest.mark.parametrize("width", [360, 390, 800, 1280])
def test_the_page_never_scrolls_sideways_and_its_figures_load(page, width):
    page.resize(width)
    for index in range(3):
        page.pick(index)
        assert page.browser.execute_script("return document.documentElement.scrollWidth") <= width
    widths = page.browser.execute_script("return [...document.images].map((image) => image.naturalWidth)")
    assert min(widths) > 0 and sum(pixels > 500 for pixels in widths) == 5


@in_both_browsers
def test_the_list_finds_a_mistake_and_its_row_opens_the_viewer_there(page):
    assert page.one("#listed").text == "1 to 20 of 21 questions"
    page.click("#later-rows")
    assert page.one("#listed").text == "21 to 21 of 21 questions"
    page.filter(task="status", players="differ")
    assert page.column("Second") == ["25", "25"]
    page.filter(players="", outcome="wrong", wording="self")
    assert page.column("Game") == [ODD_NAME, "short video"]
    page.filter(within="short video")
    page.click("#rows td:nth-child(3)")
    assert page.place[:2] == ("short video", "1:35") and page.in_view("#popup")
    assert page.chosen == "Task status, predicted at 1:35 as player 2."
    assert page.texts(".chosen .badge") == ["Wrong"]


def test_the_list_sorts_by_confidence_and_percentages_are_rounded_once(page, tmp_path):
    findings = findings_of([game("g", popup(10)[:1], popup(20)[:1], popup(30)[:1])], Config(task="status"))
    for prediction, chance in zip(findings.entries[0].predictions[0], (0.49475, 0.9, 0.565), strict=True):
        prediction.probabilities.update(YES=chance, NO=(1 - chance) / 2, MAYBE=(1 - chance) / 2)
    page.open_viewer(viewer_of(findings), tmp_path)
    assert page.texts(".chosen .percent") == ["25%", "25%", "49%"]
    page.filter(sort="most")
    assert page.column("made up: confidence") == ["0.900", "0.565", "0.495"]
    page.filter(sort="least")
    assert page.column("Second") == ["10", "30", "20"]


@in_both_browsers
def test_the_timeline_marks_mistakes_and_next_mistake_visits_each_that_the_filters_leave(page):
    assert page.texts("#marks .asked") == ["1", "2 ✗6"]
    page.filter(task="knowledge")
    assert page.texts("#marks .wrong") == ["2 ✗2"]
    visited = []
    for _ in range(5):
        page.click("#mistake")
        visited.append((page.place[0], page.chosen))
    wanted = [
        (name, f"Knowledge, predicted at {time} as player {view}.")
        for name, time in ((ODD_NAME, "1:15"), ("short video", "1:35"))
        for view in (1, 2)
    ]
    assert visited == [*wanted, wanted[0]]
    page.press("M")
    assert (page.place[0], page.chosen) == wanted[-1]


@in_both_browsers
def test_the_address_follows_the_viewer_and_a_link_or_a_reload_restores_it(page, html):
    page.press(Keys.RIGHT * 20)
    assert page.address == {"game": ODD_NAME, "second": "45"}
    page.filter(outcome="wrong")
    page.click("#rows tr:nth-child(4) a")
    page.click("nav a")
    link, seen = page.browser.current_url, (page.place, page.chosen, page.column("Second"))
    page.browser.refresh()
    assert (page.place, page.chosen, page.column("Second")) == seen
    page.visit(link)
    assert (page.place, page.chosen, page.column("Second")) == seen and page.in_view("#time")

    page.browser.get(f"{html.as_uri()}#game=bare&second=41")  # pasted over the open page
    assert page.place == ("bare", "0:41", ["line at -3", "line at 40"])
    for fields, time in (
        ({"second": 9999}, "1:39"),
        ({"second": "soon", "question": 99, "sort": "x"}, "0:50"),
    ):
        page.browser.get(f"{html.as_uri()}#{urlencode({'game': 'bare', **fields})}")
        assert page.place[:2] == ("bare", time)
    page.browser.get(f"{html.as_uri()}#game=<b>gone")
    assert page.one("#notice").text == "This page has no game called “<b>gone”."


@in_both_browsers
def test_back_restores_the_game_under_its_own_name(page):
    first = page.place
    page.pick(1)
    page.press(Keys.LEFT)
    bare = page.place
    assert bare == ("bare", "0:49", ["line at -3", "line at 40"])
    page.click("#figure-figure5 a[href$=png]")
    assert page.browser.current_url.endswith("figure5.png")
    page.browser.back()
    assert page.place == bare
    page.browser.back()
    assert page.place == first
    page.browser.forward()
    assert page.place == bare


def test_players_who_answer_at_different_seconds_each_get_their_own_time_and_chat(page, tmp_path):
    page.open_viewer(viewer_of(findings_of([staggered_game()], right=lambda case: True)), tmp_path)
    assert page.one("#popup-title").text == "Popup 1 of 1, at 0:50 and 1:05"
    assert page.texts(".kind:first-child .head") == [
        "Predicted at 0:50, as player 2Right",
        "Predicted at 1:05, as player 1Right",
    ]
    assert page.chosen == "Task status, predicted at 0:50 as player 2. made up had seen 1 line of chat."
    assert page.texts("#chat li") == [
        *("P1 0:10line at 10", "Player 1 answered at 0:50"),
        *("P1 0:58line at 58not seen", "Player 2 answered at 1:05"),
    ]
    page.click(".kind:first-child .p2 .guess")
    assert page.chosen.endswith("at 1:05 as player 1. made up had seen 2 lines of chat.") and not page.texts(
        ".unseen"
    )
    page.click("#rows a")
    assert page.place == ("staggered", "0:50", ["line at 10"])
    assert len(page.texts(".answer.later.p2")) == 3 and not page.texts(".answer.later.p1")


@in_both_browsers
def test_the_strip_shows_which_line_moved_the_model_and_keeps_its_question(page, tmp_path):
    viewer = viewer_of(findings_of([game("g", popup(20), popup(50), chat=(10, 30))], Config(task="status")))
    for question in viewer.data["games"][0]["questions"]:
        question["guesses"][0]["traces"] = [("YES", b64encode(bytes([20] * 30 + [70] * 70)).decode())]
    page.open_viewer(viewer, tmp_path)
    page.press(Keys.PAGE_DOWN)
    assert page.texts("#chat .line") == ["P1 0:10line at 10", "P1 0:30line at 30yes 20 → 70%"]
    assert page.one("#readings").text == "yes (given) 70%"
    page.one("#strip-time").send_keys(Keys.LEFT * 21)
    for _ in range(2):
        assert (page.one("#readings").text, page.one("#popup-title").text) == (
            "yes (given) 20%",
            "Popup 2 of 2, at 0:50",
        )
        page.browser.refresh()
    page.press(Keys.HOME)
    page.one("#strip-time").send_keys(Keys.END)
    assert page.one("#popup-title").text == "Popup 2 of 2, at 0:50"


def test_page_down_moves_a_popup_after_a_click_on_a_mark_or_a_button(page):
    for selector in ("#marks .asked", "#previous"):
        page.click(selector)
        webdriver.ActionChains(page.browser).send_keys(Keys.PAGE_DOWN).perform()
        assert page.place[1] == "1:15"


def test_the_arrows_home_and_end_work_after_a_click_on_anything(page, tmp_path):
    def times_after_a_click(selector):
        page.click(selector)
        for key in (Keys.END, Keys.LEFT, Keys.HOME, Keys.RIGHT):
            webdriver.ActionChains(page.browser).send_keys(key).perform()
            yield page.place[1]

    for selector in ("#next", ".guess", "#chat", "#plan-1", "#popup-title"):
        assert list(times_after_a_click(selector)) == ["1:39", "1:38", "0:00", "0:01"], selector
        page.press(Keys.PAGE_DOWN)
    page.open_viewer(viewer_of(plan_findings()), tmp_path)
    assert list(times_after_a_click("#chat .label")) == ["1:40", "1:39", "0:00", "0:01"]


def test_a_card_marks_the_prediction_with_or_without_probabilities(page, tmp_path):
    page.press(Keys.PAGE_DOWN)
    assert (page.texts(".chosen .option.predicted"), page.texts(".chosen .option.true")) == (
        ["yes"],
        ["maybe"],
    )
    findings = findings_of([game("g", popup(10))], Config(task="status"), predict=bare_guess)
    page.open_viewer(
        viewer_of(replace(findings, entries=[replace(findings.entries[0], config=None)])), tmp_path
    )
    assert (page.texts(".chosen .predicted"), page.texts(".percent")) == (["yes"], [])


def test_two_models_disagree_on_the_same_moves_and_recipes_in_the_table_and_the_list(page, tmp_path):
    first, second = plan_findings(), plan_findings()
    predictions = second.entries[0].predictions[0]
    for one in predictions:  # other items on every line, another move on one, and other recipes throughout
        changes = {"1:BLUE_WOOL": 2, "AnsAff": 0.9 * (one.step == 30)} if one.task == "move" else {}
        one.probabilities.update(changes | ({"RED_WOOL": 0.0} if one.task == "partner_missing" else {}))
    page.open(page_of(first=first, second=second), tmp_path)
    assert page.texts("#table-disagreements td:nth-child(4)") == ["1", "0", "1"]
    page.filter(outcome="disagree")
    assert page.column("Task") == ["Dialogue move", "Partner's missing recipes"]
    page.filter(wording="70%")
    assert page.column("Second") == ["70"] and page.texts("#arrows .key") == ["first", "second"]
    page.press(Keys.HOME)
    assert "line 1" not in page.one("#popup").text
    page.press(Keys.RIGHT * 10)
    assert "line 1" in page.one("#popup").text


@in_both_browsers
def test_two_models_and_their_game_fit_on_one_screen(page, tmp_path):
    games = [game("g", popup(10), popup(70), popup(90), plan=plan())]
    page.open(
        page_of(early=findings_of(games), late=findings_of(games, right=lambda case: case.step > 80)),
        tmp_path,
    )
    page.filter(outcome="disagree")
    assert page.column("Second") == ["10"] * 6 + ["90"] * 6
    page.click("#rows tr:last-child a")
    assert page.texts(".chosen .bars .head") == ["earlyWrong", "lateRight"]
    assert all(map(page.in_view, ("#game", "#mistake", "#time", "#popup", "#chat", "#plan-2")))


def test_each_of_three_models_is_in_the_list_the_viewer_and_the_filtered_download(
    page, written_page, tmp_path
):
    html = written_page("three runs")
    page.visit(html.as_uri())
    everything = list(csv.DictReader((html.parent / "tables" / "questions.csv").read_text().splitlines()))
    verdicts = [f"{name}: right" for name in THREE_NAMES]
    assert page.texts(".chosen .bars .name") == list(THREE_NAMES)
    for title in verdicts:
        assert page.column(title) == [row[title] for row in everything[:20]]

    page.filter(outcome="wrong")
    wrong = [row for row in everything if "no" in map(row.get, verdicts)]
    assert 20 < len(wrong) < len(everything) and page.one("#listed").text.endswith(
        f"of {len(wrong)} questions"
    )
    assert page.download(tmp_path / "wrong") == wrong
    assert list(wrong[0]) == [*page.texts("#headings th"), "Simulated", "Warnings"]

    page.click("#models input")  # the first model is no longer chosen
    page.filter(outcome="disagree", task="status")
    page.browser.refresh()
    assert page.texts(".chosen .bars .name") == list(THREE_NAMES[1:])
    assert page.download(tmp_path / "disagree") == [
        {title: text for title, text in row.items() if not title.startswith("lstm: ")}
        for row in everything
        if row["Task"] == "Task status" and row["transformer: predicted"] != row["grounded: predicted"]
    ]


@pytest.mark.parametrize(
    ("name", "table"),
    [("three runs", "difference"), ("three runs", "table2"), ("five teams", "teams-differences")],
)
def test_a_phone_shows_the_verdict_and_each_rows_result_and_keeps_its_labels(page, written_page, name, table):
    def edges(selector):
        script = "const {left, right} = arguments[0].getBoundingClientRect(); return [left, right]"
        return page.browser.execute_script(script, page.one(selector))

    page.resize(390)
    page.visit(written_page(name).as_uri())
    assert page.in_view(".verdict") and "better" in page.one(".verdict").text
    assert page.browser.execute_script("return document.documentElement.scrollWidth") <= 390
    row = f"#table-{table} tbody tr"
    assert any(" to " in text for text in page.texts(f"{row} .number + .number"))
    assert edges(f"{row} .number + .number")[1] <= edges(f"#table-{table} .scroll")[1] + 1
    before = edges(f"{row} td")
    assert page.browser.execute_script(
        "arguments[0].scrollLeft = 999; return arguments[0].scrollLeft", page.one(f"#table-{table} .scroll")
    )
    assert edges(f"{row} td") == pytest.approx(before, abs=1)
    labels = page.one(f"{row} td").get_attribute("data-labels").replace("• ", "").splitlines()
    assert labels and labels == page.texts(f"{row}:first-child .label")


def test_a_phone_gets_each_figure_with_its_panels_stacked(page):
    def shape():
        script = "return arguments[0].complete && arguments[0].naturalHeight / arguments[0].naturalWidth"
        return page.browser.execute_script(script, page.one("#figure-figure5 img"))

    assert shape() < 0.5
    page.resize(390)
    WebDriverWait(page.browser, 30).until(lambda _: shape() > 1)
    assert page.one("#figure-figure5 img").size["width"] <= 390


def test_tasks_from_outside_get_a_card_a_label_on_the_chat_and_rows(page, tmp_path):
    tasks = ",".join(f"tests.outside_parts:{name}" for name in ("CallLastCoin", "CallLineCoin", "Wording"))
    page.open(
        report_document(findings_of([game("g", popup(30), chat=(10, 70))], Config(task=tasks)), 0), tmp_path
    )
    assert set(page.texts(".kind h4")) >= {"CallLastCoin", "CallLineCoin", "Wording"}
    page.click("#mistake")
    assert page.chosen.startswith("CallLineCoin, predicted at 1:10")
    assert (
        page.texts("#chat .line:first-child .label.good")
        and "✗ made up:" in page.texts("#chat .label.bad")[0]
    )
    assert page.one("#listed").text == "8 questions"


def test_moves_are_on_the_chat_and_predicted_recipes_on_the_plans_as_the_game_goes(page, tmp_path):
    page.open(report_document(plan_findings(), 0), tmp_path)
    page.press(Keys.HOME, Keys.RIGHT * 30)
    assert page.texts("#chat .label.good") == [
        "Inquiry-Recipe, red wool",
        "Inquiry-Recipe, blue wool · made up: Inquiry-Recipe, red wool",
    ]
    assert page.texts("#chat .label.bad") == ["AnsAff ✗ made up: Inquiry-Recipe, red wool"]
    assert page.texts("#plan-2 .guessed.bad") == ["made up: red wool ← gray wool"] and not page.texts(
        "#plan-1 .gap"
    )
    page.press(Keys.END)
    assert page.texts(".guessed.good") == ["made up: red wool ← blue wool", "made up: red wool ← lime wool"]
    assert page.texts("#plan-1 .gap") == ["✓ partner lacks"]


def test_a_corpus_of_a_thousand_games_is_listed_a_page_at_a_time(page, tmp_path):
    games = [game(f"g{at}", popup(30, "NO" if at == 999 else "YES"), chat=[5]) for at in range(1000)]
    page.open(corpus_document("games", games), tmp_path)
    assert (page.one("#listed").text, len(page.column("Game"))) == ("1 to 20 of 6,000 questions", 20)
    page.filter(players="differ")
    page.click("#rows a")
    assert page.place == ("g999", "0:30", ["line at 5"]) and not page.texts("#mistake, .guess")


def test_a_phone_labels_both_plans_and_a_dark_theme_is_followed(page):
    page.resize(390)
    assert [page.one(f".recipes.p{player} h4").text for player in (1, 2)] == [
        "Player 1's plan",
        "Player 2's plan",
    ]
    for theme, paper in (("dark", "rgba(26, 31, 40, 1)"), ("light", "rgba(255, 255, 255, 1)")):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        assert page.one("#viewer").value_of_css_property("background-color") == paper


def wide_corpus(varied_data, folder):
    plans = [plan(skills=at % 2 == 1, knowledge=at % 4 > 1) for at in range(56)]
    games = [
        game(f"172_31_25_15_20210405_1000{at:02}", popup(30), chat=range(at), plan=one)
        for at, one in enumerate(plans)
    ]
    return corpus_document("games", games)


def wide_sweep(varied_data, folder):
    values = {
        "core": "transformer",
        "learning_rate": "0.0001",
        "text_encoder": "google/bert_uncased_L-2_H-128_A-2",
    }
    save_sweep(
        folder, varied_data, [(values, Config(protocol="paper"), {"crossval": 0.5})]
    )  # enough games for intervals
    return report_document(gather(folder, None, None), 0)


@pytest.mark.parametrize("make", [wide_corpus, wide_sweep])
def test_print_keeps_every_column_and_row_of_every_table_and_strands_no_heading(
    page, varied_data, tmp_path, make
):
    document = make(varied_data, tmp_path / "sweep")
    page.open(document, tmp_path)
    pages = page.printed(tmp_path / "page.pdf")
    text = re.sub(r"\s", "", "".join(pages))
    tables = [part for part in document.parts if isinstance(part, Table)]
    assert any(table.folded for table in tables) and max(len(table.shown()[0]) for table in tables) >= 14
    for table in tables:
        columns, cells = table.shown()
        for row in [[column.title for column in columns], *cells]:
            assert re.sub(r"\s", "", "".join(row)) in text, table.name
    headings = {*document.sections, *page.texts("h3, summary")}
    assert not headings & {one.strip().splitlines()[-1] for one in pages}
    assert "`" not in text
