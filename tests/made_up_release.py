"""Made-up games with the names, the counts of chat lines and the rough statistics of the authors' release."""

import random

import numpy as np

from mindcraft_jax.data.release import released_games
from mindcraft_jax.game.types import FRAME_SHAPE, Belief, Game, Plan, PlanNode, Report, Utterance, Video
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, MATERIALS, MINES, TOOLS

CHAT = "a private line"
_SECONDS = 300
_AGREEING = {"status": (0, 1), "knowledge": (1, 2), "task": (0,)}


def release_games(year="2021"):
    """In every other game, account 2 joined first."""
    known = released_games(year)
    by_chat = sorted(known, key=lambda name: (known[name].collection, sum(known[name].chat)))
    return [_game(name, known[name], at) for at, name in enumerate(by_chat)]


def _game(name, known, at):
    rng, accounts = random.Random(name), (1, 2) if at % 2 else (2, 1)
    lines = [
        Utterance(second, accounts.index(account) + 1, CHAT)
        for account, count in enumerate(known.chat, 1)
        for second in rng.sample(range(-5, _SECONDS), count)
    ]
    materials = rng.sample(MATERIALS, 6)
    return Game(
        name,
        _SECONDS,
        tuple(sorted(lines, key=lambda line: line.second)),
        tuple(report for number in range(3) for report in _popup(rng, number, materials[number])),
        _plan(materials, skills=at % 4 > 1, knowledge=at % 2 == 1),
        {"player1": Video.of(np.zeros((1, *FRAME_SHAPE), np.uint8))},
        accounts,
        collection=known.collection,
    )


def _popup(rng, number, material):
    own, guess = [], []
    for kind in KINDS:
        answer, another = rng.sample(ANSWERS[kind], 2)
        asked = None if kind == "task" else material
        own.append(Belief("self", asked, answer))
        guess.append(Belief("other", asked, answer if number in _AGREEING[kind] else another))
    return Report(75 * (number + 1), 1, *own), Report(75 * (number + 1), 2, *guess)


def _plan(materials, *, skills, knowledge):
    made = [
        PlanNode(name, TOOLS[0], (materials[at + 1], materials[-1])) for at, name in enumerate(materials[:4])
    ]
    mined = [PlanNode(name, TOOLS[0], mine=mine) for name, mine in zip(materials[4:], MINES, strict=False)]
    partial = [made[0], PlanNode(materials[1], TOOLS[0]), *made[2:]] if knowledge else made
    return Plan((*made, *mined), (*made, *mined), (*partial, *mined), skills)
