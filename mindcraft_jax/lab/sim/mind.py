"""What a scripted player believes, from their plan, sight and chat, and the jobs that follow from it."""

from typing import NamedTuple

from mindcraft_jax.lab.sim.chat import Message, Topic
from mindcraft_jax.lab.sim.observation import Blocks, Observation
from mindcraft_jax.lab.sim.room import BENCH

_CLAIM_SECONDS = 90
_GLIMPSE_SECONDS = 25


class Beliefs(NamedTuple):
    """One player's beliefs in one second, before any doubt or slip in reporting them."""

    task: str | None
    knows: tuple[str, ...]
    partner_task: str | None
    partner_made: tuple[str, ...]
    partner_knows: tuple[str, ...]
    partner_lacks: tuple[str, ...]


class Clue(NamedTuple):
    material: str
    until: int


class Mind:
    """What a scripted player remembers and believes.

    Nothing here iterates over a set, whose order would differ between processes.
    """

    def __init__(self, seen: Observation, remakes: bool = False) -> None:
        self.seen = seen
        self._remakes = remakes
        self.materials = [node.material for node in seen.plan]
        self.mined = [node.material for node in seen.plan if node.mine]
        self.movable = [node.material for node in seen.plan if node.tool in seen.tools]
        self.given = {node.material: node.ingredients for node in seen.plan if node.ingredients}
        self.recipes = dict(self.given)
        self.bench: list[Blocks] = [()] * len(BENCH)
        self.task: str | None = None
        self.made: dict[str, int] = {}
        """With the second at which this player last made each material."""
        self.partner_made: dict[str, int] = {}
        self.partner_knows: dict[str, bool] = {}
        self.claim: Clue | None = None
        """What the partner's chat suggests that they are making."""
        self.glimpse: Clue | None = None
        """What the partner was last seen to carry or make."""

    def see(self, seen: Observation) -> list[str]:
        """Takes in one second's observation, and returns what the partner turns out to have combined."""
        self.seen = seen
        if seen.made:
            self.made[seen.made] = seen.second
        news = []
        for slot, stack in enumerate(seen.bench):
            if stack is not None and stack != self.bench[slot]:
                self.bench[slot] = stack
                news += self._see_stack(stack)
        if block := self.partner_carries():
            self.glimpse = Clue(block, seen.second + _GLIMPSE_SECONDS)
            if block in self.mined or not self.exists(block):
                self._credit_partner(block)
        return news

    def hear(self, message: Message) -> None:
        topic, materials = message
        if topic in (Topic.RECIPE, Topic.INGREDIENTS):
            self._learn(*materials)
        elif topic == Topic.ASK_RECIPE:
            self.partner_knows[materials[0]] = False
        elif topic == Topic.MADE:
            self._credit_partner(materials[0])
        elif topic == Topic.MAKING:
            self.partner_knows[materials[0]] = True
        elif topic == Topic.STACK and (product := self.product_of(*materials)):
            self.partner_knows[product] = True
            self._expect(product)
        if topic in (Topic.MAKING, Topic.ASK_RECIPE):
            self._expect(materials[0])

    def have_said(self, message: Message) -> None:
        """Updates the beliefs after the player's own line, which they assume was read."""
        topic, materials = message
        if topic in (Topic.RECIPE, Topic.INGREDIENTS):
            self.partner_knows[materials[0]] = True
        elif topic == Topic.FETCH:
            self._expect(materials[0])
        elif topic == Topic.STACK and (product := self.product_of(*materials)):
            self._expect(product)

    def exists(self, material: str) -> bool:
        """Checks whether either player is believed to have made `material`."""
        return material in self.made or material in self.partner_made

    def knows(self, material: str) -> bool:
        return material in self.mined or material in self.recipes

    def product_of(self, lower: str, upper: str) -> str | None:
        return next((product for product, pair in self.recipes.items() if pair == (lower, upper)), None)

    def unmade(self) -> list[str]:
        """Returns the combined materials that are still to make."""
        left = [name for name in self.materials if name not in self.mined and not self.exists(name)]
        if not self._remakes:
            return left
        about = [*self.mined, *sum(self.bench, ()), self.seen.me.holding, self.partner_carries()]
        goal = self.materials[0]
        wanted = left if goal in about else [goal, *left]
        for product in wanted:  # which grows
            wanted += [block for block in self.recipes.get(product, ()) if block not in (*about, *wanted)]
        return [name for name in self.materials if name in wanted]

    def slot_of(self, stack: Blocks) -> int | None:
        """Finds the slot nearest the middle that is remembered to hold exactly `stack`."""
        slots = [slot for slot, held in enumerate(self.bench) if held == stack]
        return min(slots, key=lambda slot: abs(slot - len(BENCH) // 2), default=None)

    def claimed(self) -> str | None:
        """Returns the material that the partner has claimed, until it is made or the claim grows old."""
        if self.claim and self.seen.second < self.claim.until:
            material, until = self.claim
            made_at = max(self.made.get(material, -1), self.partner_made.get(material, -1))
            if made_at < until - _CLAIM_SECONDS or self.seen.second - made_at < _GLIMPSE_SECONDS:
                return material
        return None

    def partner_carries(self) -> str | None:
        return self.seen.partner.holding if self.seen.partner else None

    def partner_task(self) -> str | None:
        """Guesses from the partner's hands, else their words, else their last deed, else by elimination."""
        if carried := self.partner_carries():
            return carried
        if claimed := self.claimed():
            return claimed
        if self.glimpse and self.seen.second < self.glimpse.until:
            return self.glimpse.material
        left = self.unmade()
        return left[-1] if 0 < len(left) <= 2 else None

    def beliefs(self) -> Beliefs:
        return Beliefs(
            self.task,
            (*self.mined, *self.recipes),
            self.partner_task(),
            tuple(self.partner_made),
            tuple(material for material, knows in self.partner_knows.items() if knows),
            tuple(material for material, knows in self.partner_knows.items() if not knows),
        )

    def _see_stack(self, stack: Blocks) -> list[str]:
        if len(stack) == 2 and (product := self.product_of(*stack)):
            # They did not combine, so a recipe from the chat was taken upside down.
            self.recipes[product] = (stack[1], stack[0])
        news = [block for block in stack if not self.exists(block)]
        for block in news:
            self._credit_partner(block)
            self.glimpse = Clue(block, self.seen.second + _GLIMPSE_SECONDS)
        return [block for block in news if block not in self.mined]

    def _credit_partner(self, material: str) -> None:
        self.partner_made[material] = self.seen.second
        self.partner_knows[material] = True
        for ingredient in self.recipes.get(material, ()):
            if not self.exists(ingredient):
                self._credit_partner(ingredient)

    def _learn(self, product: str, lower: str, upper: str) -> None:
        self.partner_knows[product] = True
        if product not in self.given and product not in self.mined:
            self.recipes[product] = (lower, upper)

    def _expect(self, material: str) -> None:
        self.claim = Clue(material, self.seen.second + _CLAIM_SECONDS)


class Job(NamedTuple):
    """Carry `block` onto the block `onto`, or to a free slot, for the sake of `product`."""

    block: str
    onto: str | None = None
    product: str | None = None


def open_jobs(mind: Mind) -> list[Job]:
    """Returns the next step of each known recipe that can go ahead, whoever has the tool for it."""
    jobs = []
    for product in mind.unmade():
        if product in mind.recipes and all(is_available(mind, block) for block in mind.recipes[product]):
            lower, upper = mind.recipes[product]
            jobs.append(Job(upper, lower, product) if (lower,) in mind.bench else Job(lower, None, product))
    return jobs


def is_available(mind: Mind, block: str) -> bool:
    return block in mind.mined or (block,) in mind.bench


def can_do(mind: Mind, job: Job) -> bool:
    has_base = job.onto is None or (job.onto,) in mind.bench
    return job.block in mind.movable and is_available(mind, job.block) and has_base


def failed_stack(mind: Mind) -> int | None:
    """Finds a slot with two blocks that did not combine, if this player can take the top one off."""
    return next(
        (slot for slot, stack in enumerate(mind.bench) if stack[1:] and stack[1] in mind.movable), None
    )


def slot_to_clear(mind: Mind) -> int | None:
    """Finds a slot to clear when the bench is nearly full: one with a duplicate or an unneeded block."""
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
