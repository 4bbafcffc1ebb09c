"""Two players who pool their plans and tools, and waste no move."""

from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.observation import mines_of
from mindcraft_jax.lab.sim.room import Move, at_bench, move_towards, poses_reaching
from mindcraft_jax.lab.sim.world import World


def step(world, player, move):
    world.step(*(Action(move if seat == player else Move.WAIT) for seat in (1, 2)))


def do_at(world, player, goals, move):
    while (pose := world.observe(player).me.pose) not in goals:
        step(world, player, move_towards(pose, goals))
    step(world, player, move)


def mine(world, player, material):
    (site,) = (cell for cell, node in mines_of(world.plan.full).items() if node.material == material)
    do_at(world, player, poses_reaching(site), Move.TAKE)


def build(world, material):
    """Leaves the material on the bench. Returns its slot, and who can move it."""
    shown = {node.material: node for node in world.plan.player1 + world.plan.player2 if not node.hidden}

    def size(name):
        return 1 + sum(map(size, shown[name].ingredients or ()))

    node = shown[material]
    owner = next(player for player in (1, 2) if node.tool in world.observe(player).tools)
    if node.mine:
        slot, carrier = world.state.bench.index(()), owner
        mine(world, carrier, material)
    else:
        # The larger part first, so that few slots are in use at once.
        built = {name: build(world, name) for name in sorted(node.ingredients, key=size, reverse=True)}
        (slot, _), (spare, carrier) = map(built.get, node.ingredients)
        do_at(world, carrier, (at_bench(carrier, spare),), Move.TAKE)
    do_at(world, carrier, (at_bench(carrier, slot),), Move.PLACE)
    return slot, owner


def solution(deal):
    """Who moves and how, from the start to the goal."""
    moves = []

    class Noting(World):
        def move(self, player, move):
            if move != Move.WAIT:
                moves.append((player, move))
            super().move(player, move)

    build(Noting(*deal), deal.plan.full[0].material)
    return moves
