"""One page of each kind, with enough games for intervals and enough rows to fill several sheets."""

import random
from dataclasses import replace

from mindcraft_jax import analyze, build, simulate, write_transcript
from mindcraft_jax.config.config import Config
from mindcraft_jax.game.types import Utterance
from mindcraft_jax.game.vocabulary import ANSWERS
from mindcraft_jax.reports.model.report import report, report_document
from mindcraft_jax.reports.pages.output import write_document
from mindcraft_jax.sim import GaveUp, ScriptedPartner
from tests.reports.made_up import (
    ODD_CHAT,
    ODD_NAME,
    game,
    plan,
    plan_findings,
    popup,
    save_run,
    save_scores,
    save_sweep,
)

THREE_NAMES = ("lstm", "transformer", "grounded")
LONG_NAMES = [
    f"{core}_bert-large-uncased_lr0.0003_dropout0.1_{variant}"
    for core in ("transformer", "lstm")
    for variant in ("with_video", "without_video", "WITH_MOVES")
]


def write_games(folder):
    """Writes and builds 45 games, of which 12 are for training and 30 for testing."""
    rng, games = random.Random(0), []
    for at, split in enumerate(["train"] * 12 + ["validation"] * 3 + ["test"] * 30):
        popups = []
        for second in range(20, 300, 75):
            task = rng.choice(ANSWERS["task"])
            reports = popup(second + rng.randrange(40), *rng.choices(ANSWERS["status"], k=2))
            popups.append([replace(one, task=replace(one.task, answer=task)) for one in reports])
        name = f"172_31_25_15_20210405_1000{at:02}" if at else ODD_NAME
        one = game(
            name, *popups, seconds=300 + at, plan=plan(at % 2 == 1, at % 4 > 1), split=split, simulated=True
        )
        chat = [
            Utterance(second, 1, rng.choice(ODD_CHAT)) for second in sorted(rng.sample(range(300), at + 1))
        ]
        games.append(replace(one, utterances=tuple(chat)))
    write_transcript(games, folder / "games.jsonl")
    build(folder / "games.jsonl", folder / "data")


def _runs(folder, corpus, names, config):
    for at, name in enumerate(names):
        save_run(
            folder / name / "seed0", corpus / "data", config, [2 / (epoch + at + 1) for epoch in range(9)]
        )
        save_scores(folder / name, corpus / "data", config, "test", 0.9 - 0.6 * at / len(names))
    first, *others = (folder / name for name in names)
    return report(first, folder / "out", against=others, traced_games=0)


def _sweep(folder, corpus):
    settings = [
        (
            {"core": core, "train_games": str(games)},
            Config(core=core, train_games=games, protocol="paper"),
            dict.fromkeys(("test", "validation"), skill + (games or 12) / 40),
        )
        for core, skill in (("lstm", 0.3), ("transformer", 0.5))
        for games in (2, 5, 0)
    ]
    save_sweep(folder / "sweep", corpus / "data", settings)
    return report(folder / "sweep", folder / "out", traced_games=0)


def _plans(folder, corpus):
    return write_document(report_document(replace(plan_findings(), simulated=True), 0), folder)


class GivesUp(ScriptedPartner):
    def act(self, seen):
        raise GaveUp


def _five_teams(folder, corpus):
    small = {"video": False, "plans": "authors", "complexity": (2, 2)}
    names = [
        "scripted",
        "gives_up",
        "Qwen2.5-72B-Instruct-with-a-scripted-partner",
        "other-deals",
        "one-more",
    ]
    for name, options in zip(names, [{}, {"player1": GivesUp}, {}, {"seed": 1}, {"seed": 2}], strict=True):
        simulate(folder / name, 10, **small, **options)
    return analyze([folder / name for name in names], folder / "out").page


PAGES = {
    "one run": lambda *folders: _runs(*folders, ["run"], Config()),
    "three runs": lambda *folders: _runs(*folders, THREE_NAMES, Config()),
    "six long names": lambda *folders: _runs(
        *folders, LONG_NAMES, Config(task="status,knowledge,own_status")
    ),
    "sweep": _sweep,
    "moves and recipes": _plans,
    "corpus": lambda folder, corpus: analyze(corpus / "games.jsonl", folder).page,
    "five teams": _five_teams,
}
"""Each function takes an empty folder and that of `write_games`, and returns the page's path."""
