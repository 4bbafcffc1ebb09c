"""Sets simulated games beside the real ones, and times `simulate`.

python benchmarks/simulator.py [--games N] [--seed S] [--real games.jsonl] [--no-timing]
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from mindcraft_jax.game.formats.reading import read_games
from mindcraft_jax.game.pairing import reference_pairs
from mindcraft_jax.game.types import Game, Report
from mindcraft_jax.game.vocabulary import KINDS, NOT_SURE, POPUP_SECONDS
from mindcraft_jax.lab.sim.chat import named_materials, words_of
from mindcraft_jax.lab.sim.simulation import simulate, simulate_game

PUBLISHED = {
    "Seconds a game": 443,
    "Utterances a game": 20.5,
    "Pairs a game": 4.4,
    "Agreement on status": 0.66,
    "Agreement on knowledge": 0.61,
    "Agreement on task": 0.36,
}


def mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))


def agreement(games: Sequence[Game], kind: str, when: Callable[[float], bool] = lambda _: True) -> float:
    """Over the pairs whose place in their game, from 0 to 1, passes `when`."""
    return mean(
        first.belief(kind).answer == second.belief(kind).answer
        for game in games
        for first, second in reference_pairs(game.reports)
        if when(first.second / game.seconds)
    )


def headline(games: Sequence[Game]) -> dict[str, float]:
    return {
        "Seconds a game": mean(game.seconds for game in games),
        "Utterances a game": mean(len(game.utterances) for game in games),
        "Pairs a game": mean(len(reference_pairs(game.reports)) for game in games),
        **{f"Agreement on {kind}": agreement(games, kind) for kind in KINDS},
    }


def named_lately(game: Game, report: Report) -> bool:
    lines = (line for line in game.utterances if 0 <= report.second - line.second <= POPUP_SECONDS)
    return any(report.task.answer in named_materials(words_of(line.text)) for line in lines)


def chat_and_answers(games: Sequence[Game]) -> dict[str, str]:
    lines = [words_of(line.text) for game in games for line in game.utterances]
    gaps = [b.second - a.second for game in games for a, b in itertools.pairwise(game.utterances)]
    reports = [(game, report) for game in games for report in game.reports]
    named = [named_lately(game, report) for game, report in reports if report.task.answer != NOT_SURE]
    rows = {
        "Words a line": f"{mean(map(len, lines)):.1f}",
        "Lines that name a material": f"{mean(bool(named_materials(words)) for words in lines):.0%}",
        "Seconds between lines (quartiles)": " / ".join(
            f"{q:.0f}" for q in np.percentile(gaps, (25, 50, 75))
        ),
        "Task's material named in the last 75 s": f"{mean(named):.0%}",
    }
    for kind, about in itertools.product(KINDS, ("self", "other")):
        answers = [belief.answer for _, report in reports if (belief := report.belief(kind)).about == about]
        names = (NOT_SURE,) if kind == "task" else ("YES", "MAYBE", "NO")
        shares = (f"{answers.count(name) / len(answers):.0%}" for name in names)
        rows[f"{kind.capitalize()}, {about}: {' / '.join(names)}"] = " / ".join(shares)
    return rows


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def print_statistics(games: Sequence[Game], real: Path | None) -> None:
    print_table(
        ("", "Real", "Simulated", "Difference"),
        (
            (
                name,
                f"{PUBLISHED[name]:g}",
                f"{value:.{2 if value < 1 else 1}f}",
                f"{value / PUBLISHED[name] - 1:+.0%}",
            )
            for name, value in headline(games).items()
        ),
    )
    rows = []
    for skills, knowledge in itertools.product((False, True), repeat=2):
        group = [
            g for g in games if (g.plan.disparate_skills, g.plan.disparate_knowledge) == (skills, knowledge)
        ]
        names = ["disparate" if disparate else "shared" for disparate in (skills, knowledge)]
        rows.append((*names, str(len(group)), f"{mean(len(game.utterances) for game in group):.1f}"))
    print_table(("Skills", "Knowledge", "Games", "Utterances"), rows)
    thirds = [lambda place, third=third: int(3 * place) == third for third in range(3)]
    print_table(
        ("Agreement", "First third", "Second third", "Last third"),
        ((kind.capitalize(), *(f"{agreement(games, kind, when):.2f}" for when in thirds)) for kind in KINDS),
    )
    columns = {"Real": chat_and_answers(list(read_games(real)))} if real else {}
    columns["Simulated"] = chat_and_answers(games)
    print_table(
        ("", *columns), ((row, *(cells[row] for cells in columns.values())) for row in columns["Simulated"])
    )


def timing(games: int, seed: int, video: bool) -> tuple[str, str, str]:
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        simulate(out, games, seed=seed, video=video)
        seconds = time.perf_counter() - started
        size = sum(file.stat().st_size for file in Path(out).rglob("*.*"))
    return "With video" if video else "Without video", f"{seconds:.1f}", f"{size / 1e6:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=100, help="8 or more")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real", type=Path, help="real games to compare chat and answers with")
    parser.add_argument("--no-timing", action="store_true")
    args = parser.parse_args()
    if not args.no_timing:
        rows = [timing(args.games, args.seed, video) for video in (False, True)]
        print_table((f"{args.games} games", "Seconds", "MB"), rows)
    print_statistics([simulate_game(args.seed, i, video=False).game for i in range(args.games)], args.real)


if __name__ == "__main__":
    main()
