"""Games with the shape of the paper's and random content, for when only their sizes matter."""

import random
from statistics import NormalDist

import numpy as np

from mindcraft_jax.game.types import Belief, Game, Plan, PlanNode, Report, Utterance
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, MATERIALS, MINES, TOOLS, WORDINGS

MEAN_STEPS, LONGEST_STEPS, MEAN_UTTERANCES, MEAN_PAIRS = 443, 1646, 20, 4
TRAINING_GAMES, VALIDATION_GAMES = 60, 21


def game_lengths(count: int, longest: int | None = None) -> list[int]:
    """Returns evenly spaced quantiles of a log-normal with the real mean. `longest` replaces the last."""
    fixed = [longest] if longest else []
    spread = np.exp([NormalDist(0, 0.55).inv_cdf((at + 0.5) / count) for at in range(count - len(fixed))])
    return np.rint(spread * (count * MEAN_STEPS - sum(fixed)) / spread.sum()).astype(int).tolist() + fixed


def assumed_games() -> tuple[list[Game], list[Game]]:
    """Returns games for training and for validation. Each has the longest game, since either might."""
    training, validation = (
        [
            assumed_game(number, steps)
            for number, steps in enumerate(game_lengths(count, LONGEST_STEPS), first)
        ]
        for first, count in ((0, TRAINING_GAMES), (TRAINING_GAMES, VALIDATION_GAMES))
    )
    return training, validation


def assumed_game(number: int, steps: int) -> Game:
    rng, share = random.Random(number), steps / MEAN_STEPS
    seconds = sorted(rng.sample(range(steps), round(MEAN_UTTERANCES * share)))
    # BERT makes eight tokens of such a line, as it does of a real one on average.
    lines = tuple(Utterance(at, rng.choice((1, 2)), f"line at second {at}") for at in seconds)
    pairs, reports = max(round(MEAN_PAIRS * share), 1), []
    subjects = rng.sample([(a, b, None) for a in MATERIALS for b in MATERIALS], pairs)
    for at, materials in enumerate(subjects, 1):
        # A real game ends, on average, half a popup's interval after its last one.
        second = steps - 38 - (steps - 38) * (pairs - at) // pairs
        popup = Report(second, 1, *(Belief(rng.choice(WORDINGS), material) for material in materials))
        for report in (popup, popup.mirrored()):
            asked = {kind: report.belief(kind) for kind in KINDS}
            answered = (
                Belief(one.about, one.material, rng.choice(ANSWERS[kind])) for kind, one in asked.items()
            )
            reports.append(Report(report.second, report.player, *answered))
    names = rng.sample(MATERIALS, 8)
    made = [PlanNode(name, TOOLS[0], (names[at + 1], names[at + 2])) for at, name in enumerate(names[:5])]
    nodes = (
        *made,
        *(PlanNode(name, TOOLS[0], mine=mine) for name, mine in zip(names[5:], MINES, strict=False)),
    )
    plan = Plan(nodes, nodes, nodes)
    return Game(f"synthetic{number}", steps, lines, tuple(reports), plan, {}, split="train", simulated=True)
