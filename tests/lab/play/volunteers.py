"""A pair at their browsers."""

from mindcraft_jax.lab.play.study import STUDY_FOLDER
from tests.lab.play.browsers import KEYS
from tests.lab.play.processes import on_disk
from tests.lab.sim.solving import solution

ANSWERS = ("YES", "MAYBE", "NOT_SURE"), ("YES", "NO", "NOT_SURE")


class Volunteers:
    """Each clicks and types in their own browser. The journal tells the test what came of it."""

    def __init__(self, out, one, two, pair=1):
        self.out, self.both, self.pair = out, (one, two), pair

    def match(self):
        return on_disk(self.out, self.pair).matches[-1]

    def moves_saved(self):
        return (self.out / STUDY_FOLDER / f"pair{self.pair:03d}.jsonl").read_text().count('"event": "Moved"')

    def popup_is_open(self):
        return bool(self.match().unanswered)

    def answer_any_popup(self):
        match = self.match()
        wanted = len(match.recording.reports) + len(match.unanswered)
        for player in match.unanswered:
            self.both[player - 1].choose(*ANSWERS[player - 1])
            self.both[player - 1].click("#answer")
        self.both[0].until(lambda: len(self.match().recording.reports) == wanted)

    def see(self, browser, selector, words):
        """A popup may come at any moment, and holds back a line until it is answered."""
        browser.until(lambda: self.answer_any_popup() or browser.shows(selector, words))

    def move(self, player, move):
        """A key that a popup swallows is pressed again."""
        browser, before = self.both[player - 1], self.moves_saved()
        while self.moves_saved() == before:
            browser.until(lambda: self.answer_any_popup() or not browser.texts("#questions"))
            browser.press(KEYS[move])
            browser.until(lambda: self.moves_saved() > before or self.popup_is_open())

    def make_goal(self):
        for move in solution(self.match().recording.deal):
            self.move(*move)
