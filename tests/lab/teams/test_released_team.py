"""The folder of a team that release 238ea0e wrote.

It was asked for four deals. Two reached the goal, one reached the request cap, and the server failed two
requests into the last.
"""

import shutil

import pytest

from mindcraft_jax import ReadOptions, read_games, simulate
from tests.lab.asking.scripted_server import serving
from tests.lab.sim import stand_in
from tests.lab.sim.test_simulate import contents
from tests.paths import ROOT

SETTING = {"video": False, "plans": "authors", "complexity": (2, 2)}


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
        simulate(released, 4, reuse_replies=True, **model, **SETTING)
        assert len(server.bodies) == 6 - 2
        simulate(tmp_path / "new", 4, **model, **SETTING)
    assert list(read_games(released)) == list(read_games(tmp_path / "new"))
    assert before.items() <= contents(released).items()
