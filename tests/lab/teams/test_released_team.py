"""The folder of a team that release 238ea0e wrote.

It was asked for four deals. Two reached the goal, one reached the request cap, and the server failed two
requests into the last.
"""

import json
import shutil

import pytest

from mindcraft_jax import ReadOptions, read_games, simulate
from tests.lab.asking.scripted_server import serving
from tests.lab.sim import stand_in
from tests.lab.sim.test_simulate import contents
from tests.lab.teams.pages import SMALL, Page
from tests.paths import ROOT


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(ROOT / "tests/data/238ea0e/team", tmp_path / "released")


def test_it_opens_and_carries_on_without_repeating_a_request(released, tmp_path):
    before = contents(released)
    assert [game.played_by for game in read_games(released, ReadOptions(strict=True))] == [
        ("llm:stand-in", "script")
    ] * 3
    with serving() as server:
        server.respond = stand_in.reply
        model = {"player1": f"llm:stand-in@{server.url}", "max_requests": 6}
        simulate(released, 4, reuse_replies=True, **model, **SMALL)
        assert len(server.bodies) == 6 - 2
        simulate(tmp_path / "new", 4, **model, **SMALL)
    assert list(read_games(released)) == list(read_games(tmp_path / "new"))
    assert before.items() <= contents(released).items()
    page = Page(released, tmp_path / "new")
    assert "not ranked" not in page.verdict
    assert [note.split()[0] for note in page.document.notes if "earlier release" in note] == ["released"]


def test_its_page_says_what_is_not_known(released, tmp_path):
    simulate(tmp_path / "scripts", 4, **SMALL)
    page = Page(tmp_path / "scripts", released)
    assert "3 of ?" in page.verdict and "not ranked" in page.verdict
    endings = page.tables["teams-endings"][1]
    assert (endings["Goal"], endings["Gave up"], endings["Missing"]) == (2, 1, None)
    assert page.row("teams-other-conditions", Condition="Talk budget")[endings["Team"]] == "not known"
    assert page.row("teams-differences", Measure="Goal reached")["Beyond noise"] == "not ranked"
    assert any("request caps" in note for note in page.document.notes)


def test_a_refusal_that_it_kept_is_asked_again(released, server, player):
    for path in released.glob(".mindcraft-agents/replies1/*.json"):
        path.write_text(json.dumps({"format_version": 2, "reply": {"text": "prohibited", "refused": True}}))
    simulate(released, 4, player1=f"llm:stand-in@{server.url}", max_requests=6, **SMALL)
    assert len(server.bodies) == 6
