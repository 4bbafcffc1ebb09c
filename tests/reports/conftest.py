from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from mindcraft_jax import build
from mindcraft_jax.config.config import Config
from mindcraft_jax.game.formats.writing import write_transcript
from mindcraft_jax.game.types import FRAME_SHAPE, Utterance, Video
from tests.reports.made_up import ODD_CHAT, ODD_NAME, game, plan, popup, save_scores
from tests.reports.pages import PAGES, write_games


def clock_video(steps, channel):
    """Each frame is one colour, which gives its second."""
    frames = np.zeros((steps, *FRAME_SHAPE), np.uint8)
    frames[..., channel] = 2 * np.arange(steps)[:, None, None]
    return Video.of(frames)


@pytest.fixture(scope="session")
def varied_data(tmp_path_factory):
    """Simulated games. Of the three for testing, one is whole, one is bare, and one has a short video."""
    whole = game(
        ODD_NAME,
        popup(25, "YES", "NO"),
        popup(75, "MAYBE", "MAYBE"),
        plan=plan(knowledge=True),
        videos={"player1": clock_video(100, 0), "player2": clock_video(100, 2)},
    )
    chat = tuple(Utterance(10 + 15 * at, 1 + at % 2, text) for at, text in enumerate(ODD_CHAT))
    tested = [
        replace(whole, utterances=chat),
        game("bare", popup(50)[:1], chat=(-3, 40)),
        game("short video", popup(95), videos={"player1": clock_video(40, 0)}),
    ]
    games = [replace(one, split="test") for one in tested]
    games += [
        game(f"{split}{at}", popup(second), split=split)
        for split, second in (("train", 30), ("validation", 31))
        for at in (1, 2)
    ]
    folder = tmp_path_factory.mktemp("varied")
    write_transcript([replace(one, simulated=True) for one in games], folder / "games.jsonl")
    build(folder / "games.jsonl", folder / "data")
    return folder / "data"


@pytest.fixture(scope="session")
def varied_scores(varied_data, tmp_path_factory):
    """Outside predictions that are right in the first minute of a game, and wrong after it."""
    folder = tmp_path_factory.mktemp("scores")
    save_scores(folder, varied_data, Config(), "test", lambda case: case.step < 60)
    return folder


@pytest.fixture(scope="session")
def written_page(tmp_path_factory):
    """Writes each of `PAGES` when it is first asked for."""
    write_games(corpus := tmp_path_factory.mktemp("corpus"))
    return cache(lambda name: Path(PAGES[name](tmp_path_factory.mktemp("page"), corpus)))
