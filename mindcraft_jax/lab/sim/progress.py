"""How much of a game's work is done, for a reward that does not wait for the goal."""

from collections import Counter

from mindcraft_jax.game.types import Plan
from mindcraft_jax.lab.sim.world import State


def progress(plan: Plan, state: State) -> float:
    """Returns the share of the minings and combinings of `plan` that the blocks in `state` stand for.

    A block counts only as often as the goal still needs it. A mined one counts half until it lies by itself
    on the bench. It depends on the state alone, so nothing is earned by doing and undoing.
    """
    recipes = {node.material: node.ingredients or () for node in plan.full}
    placed = Counter(blocks[0] for blocks in state.bench if len(blocks) == 1)
    loose = Counter([*(body.holding for body in state.bodies), *sum(state.bench, ())]) - Counter(placed)

    def work(material: str) -> int:
        return 1 + sum(map(work, recipes[material]))

    def done(material: str) -> float:
        for blocks, mined_share in ((placed, 1), (loose, 0.5)):
            if blocks[material] > 0:
                blocks[material] -= 1
                return work(material) if recipes[material] else mined_share
        return sum(map(done, recipes[material]))

    goal = plan.full[0].material
    return done(goal) / work(goal)
