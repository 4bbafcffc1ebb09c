"""Do beliefs about a partner help? Four speakers who differ only in which recipes they tell, and when.

python examples/four_speakers.py WORKDIR [GAMES [TRAINING_GAMES]]

The speaker knows every recipe, and has the words for three. The listener lacks three of the eight that it
could lack, and has the words for a few lines. Run it again to go on after an interruption.
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path

import mindcraft_jax as mindcraft
from mindcraft_jax.sim import Action, Answers, Observation, Player, ScriptedPlayer

SETTING = {"plans": "authors", "complexity": (8, 8), "gaps": (0, 3), "talk_budget": (15, 20), "video": False}
TRAINING_SEED, TEST_SEED = 1, 4  # The setting and the patience were chosen on the deals of seed 0.
WORDS_A_RECIPE = 5
LISTENERS: dict[int | str, ScriptedPlayer] = {}


class Listener(ScriptedPlayer):
    """The usual script. It signs a list, so that the oracle can read its mind."""

    def __init__(self, first: Observation, seed: int | str) -> None:
        super().__init__(first, seed, remakes=True)
        LISTENERS[seed] = self
        self.unread: str | None = None

    def act(self, seen: Observation) -> Action:
        """The script misses one line in twenty, which no speaker could afford. So it reads each twice."""
        again, self.unread = self.unread, seen.heard
        return super().act(seen._replace(heard=seen.heard or again))


class Silent(Player):
    """Works as the usual script does, and says nothing. The others add a line to its moves."""

    def __init__(self, first: Observation, seed: int | str) -> None:
        self.seed, self.body = seed, ScriptedPlayer(first, seed, remakes=True)
        self.mined = {node.material for node in first.plan if node.mine}
        liftable = {node.material for node in first.plan if node.tool in first.tools}
        self.recipes = {node.material: node.ingredients for node in first.plan[1:] if node.ingredients}
        self.needs_listener = [
            product
            for product, (lower, upper) in self.recipes.items()
            if upper not in liftable or lower in self.mined - liftable
        ]
        self.bench = [()] * len(first.bench)
        self.waited = dict.fromkeys(self.needs_listener, 0)
        """For each of those that was never made, the seconds for which its ingredients have been ready."""
        self.told: dict[str, int] = {}

    def act(self, seen: Observation) -> Action:
        action = self.body.act(seen._replace(words_left=0))
        self.bench = [old if new is None else new for old, new in zip(self.bench, seen.bench, strict=True)]
        for product in list(self.waited):
            if (product,) in self.bench:
                del self.waited[product]
            elif all(block in self.mined or (block,) in self.bench for block in self.recipes[product]):
                self.waited[product] += 1
        if not seen.words_left or not (product := next(self.worth_telling(seen), None)):
            return action
        self.told[product] = seen.second
        if product in self.waited:
            self.waited[product] = 0
        names = (name.split("_")[0].lower() for name in (product, *self.recipes[product]))
        return action._replace(say="{0} is {2} on {1}".format(*names))

    def worth_telling(self, seen: Observation) -> Iterator[str]:
        return iter(())

    def answer(self, popup: mindcraft.Report) -> Answers:
        return self.body.answer(popup)


class Blind(Silent):
    """Answers a question, tells all that is left if it has the words, and else waits for a stall."""

    usual_patience = 300.0

    def worth_telling(self, seen: Observation) -> Iterator[str]:
        asked = self.body.beliefs().partner_lacks
        yield from (product for product in self.waited if product in asked and product not in self.told)
        untold = [one for one in self.waited if one not in self.told and self.may_lack(one)]
        if len(untold) <= seen.words_left // WORDS_A_RECIPE:
            yield from untold
        yield from (product for product, seconds in self.waited.items() if seconds > self.patience(product))

    def may_lack(self, product: str) -> bool:
        return True

    def patience(self, product: str) -> float:
        return self.usual_patience


class Trained(Blind):
    """The same, but a trained model says how likely it is that the listener lacks each recipe."""

    run: Path

    def __init__(self, first: Observation, seed: int | str) -> None:
        super().__init__(first, seed)
        self.observer = mindcraft.LiveObserver(self.run, first.player, first.plan)
        self.lacks = self.lacks_at_first = self.observer.missing_recipes(0)["partner_missing"]

    def act(self, seen: Observation) -> Action:
        action = super().act(seen)
        for player, second, line in ((2, seen.second - 1, seen.heard), (1, seen.second, action.say)):
            if line and seen.words_left:
                self.observer.hear(second, player, line)
                self.lacks = self.observer.missing_recipes(second)["partner_missing"]
        return action

    def may_lack(self, product: str) -> bool:
        return self.lacks[product] > 0.1

    def patience(self, product: str) -> float:
        """The usual patience, scaled by how far the chat has moved the chance that the listener knows it."""
        knows = (1 - self.lacks[product]) / (1 - self.lacks_at_first[product])
        return self.usual_patience * (1 if product in self.told else knows)


class Oracle(Silent):
    """Knows what the listener knows, and so also whether a line was read."""

    def worth_telling(self, seen: Observation) -> Iterator[str]:
        known = LISTENERS[self.seed].beliefs().knows
        for product in (*self.needs_listener, *self.recipes):
            if product not in known and seen.second > self.told.get(product, -math.inf) + 2:
                yield product


def main(workdir: Path, games: int = 200, training_games: int = 300) -> None:
    Trained.run = workdir / "run"
    mindcraft.tune_process()
    examples = workdir / "training"
    mindcraft.simulate(
        examples, training_games, seed=TRAINING_SEED, player1=Blind, player2=Listener, **SETTING
    )
    if not (workdir / "data").exists():
        mindcraft.build(examples, workdir / "data")
    mindcraft.train(mindcraft.load_config("plans", task="partner_missing"), workdir / "data", Trained.run)

    teams = {workdir / speaker.__name__.lower(): speaker for speaker in (Blind, Silent, Trained, Oracle)}
    for folder, speaker in teams.items():
        mindcraft.simulate(folder, games, seed=TEST_SEED, player1=speaker, player2=Listener, **SETTING)
    print(mindcraft.analyze(list(teams), workdir / "analysis"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
