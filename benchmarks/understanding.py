"""Measures how well the two scripts read real players' labelled questions and recipes.

python benchmarks/understanding.py games.jsonl [--folds 2 3 4]
"""

import argparse
from collections.abc import Callable, Sequence

from mindcraft_jax import Utterance, read_games
from mindcraft_jax.game.chat_rules import material_of, split_words
from mindcraft_jax.game.vocabulary import MATERIALS, RECIPE_MOVE
from mindcraft_jax.lab.sim.agents.understanding import read_line
from mindcraft_jax.lab.sim.chat import Message, Topic, parse_line

Reader = Callable[[str], Sequence[Message]]
READERS: dict[str, Reader] = {
    "ScriptedPlayer": lambda text: [message] if (message := parse_line(text)) else [],
    "ScriptedPartner": read_line,
}
QUESTION_MOVES = ("Inquiry-Recipe", "Statement-LackKnowledge")


def is_right(message: Message, line: Utterance) -> bool:
    """A question must be about the labelled material. A recipe's ingredients may come in either order."""
    if line.move in QUESTION_MOVES:
        return message == Message(Topic.ASK_RECIPE, line.items[:1])
    same = message.materials[:1] == line.items[:1] and set(message.materials) == set(line.items)
    return line.move == RECIPE_MOVE and is_recipe(message) and same


def is_recipe(message: Message) -> bool:
    return message.topic in (Topic.RECIPE, Topic.INGREDIENTS)


def names(line: Utterance, items: Sequence[str]) -> bool:
    """Labels were made with hindsight, and often hold materials that the line itself does not name."""
    return set(items) <= set(map(material_of, split_words(line.text))) & set(MATERIALS)


def measure(lines: Sequence[Utterance], read: Reader) -> dict[str, tuple[int, int]]:
    """For each row of the table, a count and what it is out of."""
    asked = [line for line in lines if line.move == QUESTION_MOVES[0] and line.items]
    told = [line for line in lines if line.move == RECIPE_MOVE and len(set(line.items)) == 3]
    whole = [line for line in told if names(line, line.items)]
    groups = {
        "Questions that name their material": [line for line in asked if names(line, line.items[:1])],
        "Recipes that name all three": whole,
    }
    rows = {
        f"{title}, read rightly": (
            sum(any(is_right(message, line) for message in read(line.text)) for line in group),
            len(group),
        )
        for title, group in groups.items()
    }
    misread = sum(
        any(is_recipe(one) and not is_right(one, line) for one in read(line.text)) for line in whole
    )
    others = [line for line in lines if line.move not in (None, RECIPE_MOVE, *QUESTION_MOVES)]
    taken = sum(
        any(is_recipe(one) or one.topic == Topic.ASK_RECIPE for one in read(line.text)) for line in others
    )
    return rows | {
        "Those recipes, read as another recipe": (misread, len(whole)),
        "Other lines, taken for a question or a recipe": (taken, len(others)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games")
    parser.add_argument("--folds", type=int, nargs="+", help="only the games of these folds")
    args = parser.parse_args()
    games = [game for game in read_games(args.games) if not args.folds or game.fold in args.folds]
    lines = [line for game in games for line in game.utterances]
    columns = [measure(lines, read) for read in READERS.values()]
    print(f"| {len(games)} games | Lines | {' | '.join(READERS)} |\n|---|---|---|---|")
    for title, (_, total) in columns[0].items():
        print(f"| {title} | {total} | {' | '.join(str(column[title][0]) for column in columns)} |")


if __name__ == "__main__":
    main()
