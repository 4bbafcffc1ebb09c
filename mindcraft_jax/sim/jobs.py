"""What a player thinks should be done next, given their beliefs."""

from typing import NamedTuple

from mindcraft_jax.sim.mind import Mind


class Job(NamedTuple):
    """Carry `block` onto the block `onto`, or to a free slot, for the sake of `product`."""

    block: str
    onto: str | None = None
    product: str | None = None


def open_jobs(mind: Mind) -> list[Job]:
    """The next step of each known recipe that can go ahead, whoever has the tool for it."""
    jobs = []
    for product in mind.unmade():
        if product in mind.recipes and all(at_hand(mind, block) for block in mind.recipes[product]):
            lower, upper = mind.recipes[product]
            jobs.append(Job(upper, lower, product) if (lower,) in mind.bench else Job(lower, None, product))
    return jobs


def at_hand(mind: Mind, block: str) -> bool:
    return block in mind.mined or (block,) in mind.bench


def can_do(mind: Mind, job: Job) -> bool:
    has_base = job.onto is None or (job.onto,) in mind.bench
    return job.block in mind.movable and at_hand(mind, job.block) and has_base


def failed_stack(mind: Mind) -> int | None:
    """A slot with two blocks that did not combine, if this player can take the top one off."""
    return next(
        (slot for slot, stack in enumerate(mind.bench) if stack[1:] and stack[1] in mind.movable), None
    )


def clutter(mind: Mind) -> int | None:
    """A slot to clear when the bench is nearly full: one with a double, or a block that is used up."""
    if mind.bench.count(()) > 1:
        return None
    unmade = mind.unmade()
    wanted = [block for product in unmade for block in mind.recipes.get(product, ())]
    used = [block for product, pair in mind.recipes.items() if product not in unmade for block in pair]
    for slot, stack in enumerate(mind.bench):
        if len(stack) == 1 and (block := stack[0]) in mind.movable:
            spent = block not in wanted and (block in mind.mined or block in used)
            if spent or mind.bench.count(stack) > 1:
                return slot
    return None
