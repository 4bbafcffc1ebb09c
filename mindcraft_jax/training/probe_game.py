"""The made-up game on which a run's code is tried. Runs store what it gave, so it must never change."""

from functools import cache

import numpy as np

from mindcraft_jax.game.types import (
    CAMERAS,
    FRAME_SHAPE,
    Belief,
    Frames,
    Game,
    Plan,
    PlanNode,
    Report,
    Utterance,
    Video,
)

_NODES = (
    PlanNode("GOLD_BLOCK", "IRON_AXE", ("BLUE_WOOL", "RED_WOOL")),
    PlanNode("BLUE_WOOL", "IRON_HOE", ("OBSIDIAN", "LIME_WOOL")),
    PlanNode("RED_WOOL", "IRON_AXE", ("LIME_WOOL", "SOUL_SAND")),
    PlanNode("OBSIDIAN", "IRON_HOE", mine="OAK_PLANKS"),
    PlanNode("LIME_WOOL", "IRON_AXE", mine="BIRCH_PLANKS"),
    PlanNode("SOUL_SAND", "GOLDEN_HOE", mine="JUNGLE_PLANKS"),
)
_CHAT = (
    ("Hi! We need gold", "Statement-Goal", ("GOLD_BLOCK",)),
    ("how do I make blue?", "Inquiry-Recipe", ("BLUE_WOOL",)),
    ("blue is lime on obsidian", "Statement-Recipe", ("BLUE_WOOL", "OBSIDIAN", "LIME_WOOL")),
    ("ok, thanks", "ACKNOWLEDGEMENT", ()),
    ("I don't know red", "Statement-LackKnowledge", ("RED_WOOL",)),
    ("lime + soul sand = red", "Statement-Recipe", ("RED_WOOL", "LIME_WOOL", "SOUL_SAND")),
    ("can you get obsidian? I can't", "Directive-PickUp", ("OBSIDIAN",)),
    ("yes", "AnsAff", ()),
    ("I made the blue", "Statement-StepDone", ("BLUE_WOOL",)),
    ("making red now", "Statement-OwnAct", ("RED_WOOL",)),
    ("no, put red on top", "Directive-PutOn", ("RED_WOOL",)),
    ("done", "CLOSING", ()),
)


@cache
def probe_game(seconds: int) -> Game:
    lines = tuple(Utterance(seconds * at // 13 + 2, 1 + at % 2, *line) for at, line in enumerate(_CHAT))
    reports = []
    for at, answer in enumerate(("NO", "MAYBE", "YES", "NO")):
        for player in (1, 2):
            about, other = ("self", "other") if (at + player) % 2 else ("other", "self")
            status = Belief(about, _NODES[at].material, answer)
            knowledge = Belief(other, _NODES[(at + 1) % 3].material, answer if player == 1 else "YES")
            task = Belief(about, None, _NODES[at + player].material)
            reports.append(Report(seconds * (at + 1) // 4 - 3, player, status, knowledge, task))
    hidden = [
        tuple(PlanNode(node.material, node.tool) if node is _NODES[at] else node for node in _NODES)
        for at in (1, 2)
    ]
    video = Video(seconds, lambda: _frames(seconds))
    return Game(
        "probe",
        seconds,
        lines,
        tuple(reports),
        Plan(_NODES, hidden[0], hidden[1]),
        dict.fromkeys(CAMERAS, video),
    )


def _frames(steps: int) -> Frames:
    """Makes dark frames with a spot of colour. Bright ones would saturate a model with random weights."""
    random = np.random.RandomState(0)
    frames = np.resize(random.randint(4, size=(7, *FRAME_SHAPE)).astype(np.uint8), (steps, *FRAME_SHAPE))
    for frame, (row, column) in zip(frames, random.randint(90, size=(steps, 2)), strict=True):
        frame[row : row + 6, column : column + 6] = random.randint(256, size=3)
    return frames
