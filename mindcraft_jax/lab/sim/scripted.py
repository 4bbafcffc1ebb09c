"""A scripted player, who has only their own observations to go on: habits, chat and moves."""

from collections import deque
from collections.abc import Iterator

from mindcraft_jax.game.types import Report
from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.chat import Message, Topic, compose_line, parse_line
from mindcraft_jax.lab.sim.habits import Habits, random_habits
from mindcraft_jax.lab.sim.lines import can_afford, typing_seconds
from mindcraft_jax.lab.sim.mind import Beliefs, Job, Mind, can_do, failed_stack, open_jobs, slot_to_clear
from mindcraft_jax.lab.sim.observation import Observation, mines_of
from mindcraft_jax.lab.sim.player import Answers, Player
from mindcraft_jax.lab.sim.popups import answers_from
from mindcraft_jax.lab.sim.randomness import StableRandom
from mindcraft_jax.lab.sim.room import BENCH, Move, Pose, at_bench, move_towards, poses_reaching

Moves = Iterator[Move]

_MISSED_LINE = 0.05
_WRONG_MINE = 0.08
_LOOK_AROUND = 0.3
_PATIENCE_SECONDS = 60
_UNORDERED_RECIPE = 0.3


class Voice:
    """Types a scripted player's lines, one at a time. The player stands still meanwhile."""

    def __init__(self, mind: Mind, habits: Habits, rng: StableRandom) -> None:
        self._mind, self._habits, self._rng = mind, habits, rng
        self._drafts: deque[tuple[Message, str]] = deque()
        self._seconds_typed = 0
        self._said_at: dict[Message, int] = {}
        self.last_sent = Message(Topic.IDLE)

    @property
    def typing(self) -> bool:
        return bool(self._drafts)

    def type_on(self) -> str | None:
        """Types for a second. Returns the line if that finishes it."""
        message, text = self._drafts[0]
        self._seconds_typed += 1
        if self._seconds_typed < typing_seconds(text):
            return None
        self._drafts.popleft()
        self._seconds_typed = 0
        self._mind.have_said(message)
        self.last_sent = message
        return text

    def say(self, topic: Topic, *materials: str) -> bool:
        """Queues a line. Returns False instead if the player has lately said the same or lacks the words."""
        message, now = Message(topic, materials), self._mind.seen.second
        if now < self._said_at.get(message, -_PATIENCE_SECONDS) + _PATIENCE_SECONDS:
            return False
        self._said_at[message] = now
        text = compose_line(message, self._rng, self._habits.full_names)
        if not can_afford(
            " ".join([text, *(draft for _, draft in self._drafts)]), self._mind.seen.words_left
        ):
            return False
        self._drafts.append((message, text))
        return True

    def maybe(self, probability: float, topic: Topic, *materials: str) -> bool:
        return self._rng.happens(probability * self._habits.talk) and self.say(topic, *materials)

    def tell_recipe(self, product: str) -> None:
        topic = Topic.INGREDIENTS if self._rng.happens(_UNORDERED_RECIPE) else Topic.RECIPE
        self.say(topic, product, *self._mind.recipes[product])

    def reply(self, message: Message) -> None:
        mind, (topic, materials) = self._mind, message
        if topic == Topic.ASK_RECIPE and materials[0] in mind.recipes:
            self.tell_recipe(materials[0])
        elif topic == Topic.STACK and (product := mind.product_of(*materials[::-1])) in mind.given:
            self.say(Topic.RECIPE, product, *mind.given[product])
        elif topic in (Topic.STACK, Topic.FETCH):
            self.maybe(0.7, Topic.AGREE)
        elif topic in (Topic.RECIPE, Topic.INGREDIENTS):
            self.maybe(0.8, Topic.THANKS)
        elif topic == Topic.MAKING:
            self.maybe(0.4, Topic.AGREE)
        elif topic == Topic.MADE:
            self.maybe(0.5, Topic.PRAISE)
        elif topic == Topic.GREETING:
            self.maybe(0.8, Topic.GREETING)
        elif topic == Topic.ASK_TASK and mind.task:
            self.say(Topic.MAKING, mind.task)
        elif topic == Topic.ASK_TASK:
            self.say(Topic.IDLE)


class ScriptedPlayer(Player):
    """A script that plays as people did, with pauses, typos and mistakes.

    Args:
        first: The seat's first observation.
        seed: Fixes the player's habits and slips.
        remakes: Whether a block that is needed and gone is made again. The authors' plans call for that.
    """

    def __init__(self, first: Observation, seed: int | str = 0, *, remakes: bool = False) -> None:
        pair = StableRandom(seed)
        self._rng = pair.fork(f"player {first.player}")
        self.habits = random_habits(self._rng, practice=pair.fraction())
        self.mind = Mind(first, remakes)
        self._voice = Voice(self.mind, self.habits, self._rng)
        self._sites = {node.material: cell for cell, node in mines_of(first.plan).items()}
        self._request: Job | None = None
        self.slips = self._rng.fork("answers")
        """Draws the doubts and slips in its answers."""
        self._moves = self._play()

    @property
    def last_sent(self) -> Message:
        """What the latest line that it typed was meant to say."""
        return self._voice.last_sent

    def act(self, seen: Observation) -> Action:
        if self.mind.see(seen):
            self._voice.maybe(0.25, Topic.PRAISE)
        if seen.heard and not self._rng.happens(_MISSED_LINE):
            self._read(seen.heard)
        if self._voice.typing:
            return Action(say=self._voice.type_on())
        return Action(next(self._moves))

    def answer(self, popup: Report) -> Answers:
        return answers_from(popup, self.mind, self.habits, self.slips)

    def beliefs(self) -> Beliefs:
        return self.mind.beliefs()

    def _read(self, text: str) -> None:
        message = parse_line(text)
        if message is None or any(material not in self.mind.materials for material in message.materials):
            return
        self.mind.hear(message)
        self._voice.reply(message)
        if message.topic == Topic.FETCH:
            self._request = Job(message.materials[0])
        elif message.topic == Topic.STACK:
            lower, upper = message.materials
            if self.mind.product_of(upper, lower) not in self.mind.given:
                self._request = Job(upper, lower, self.mind.product_of(lower, upper))

    def _play(self) -> Moves:
        mind = self.mind
        yield from self._pause(0.3)
        self._voice.maybe(0.25, Topic.GREETING)
        while mind.materials[0] in mind.unmade():
            yield from self._survey()
            if mind.materials[0] not in mind.unmade():
                break
            if holding := mind.seen.me.holding:
                yield from self._deliver(Job(holding))
            elif (slot := failed_stack(mind)) is not None:
                yield from self._lift(slot)
            elif (slot := slot_to_clear(mind)) is not None:
                yield from self._clear(slot)
            elif job := self._choose():
                yield from self._do(job)
        self._voice.maybe(0.6, Topic.FAREWELL)
        while True:
            yield Move.WAIT

    def _survey(self) -> Moves:
        """Stands at the bench and reads the plan. A request cuts that short."""
        middle = len(BENCH) // 2
        yield from self._go_to_slot(middle + self._rng.integer(-1, 1))
        for move in self._pause(0.5):
            yield move
            if self._request:
                return
        if self._rng.happens(_LOOK_AROUND):
            yield from self._rng.shuffled((Move.TURN_LEFT, Move.TURN_RIGHT))
        self._voice.maybe(0.06, Topic.IDLE)

    def _choose(self) -> Job | None:
        """Chooses the partner's request, else a job of its own. With neither, it asks for what is missing."""
        mind = self.mind
        request, self._request = self._request, None
        if request and can_do(mind, request):
            return request
        jobs = self._rng.shuffled(open_jobs(mind))
        # Finish what is begun, and keep off what the partner has claimed.
        jobs.sort(key=lambda job: (mind.claimed() in (job.product, job.block), job.onto is None))
        unknown = [material for material in mind.unmade() if material not in mind.recipes]
        if own := [job for job in jobs if can_do(mind, job)]:
            if unknown:
                self._voice.maybe(0.2, Topic.ASK_RECIPE, self._rng.pick(unknown))
            return own[0]
        if jobs:
            self._ask_for_help(jobs[0])
        elif unknown:
            wanted = self._rng.pick(unknown)
            mind.task = wanted if self._voice.say(Topic.ASK_RECIPE, wanted) else None
        else:
            mind.task = None
            self._voice.maybe(0.2, Topic.ASK_TASK)
        return None

    def _ask_for_help(self, job: Job) -> None:
        mind = self.mind
        mind.task = job.product
        if mind.partner_carries() == job.block:
            return
        if (
            self._voice.say(Topic.STACK, job.onto, job.block)
            if job.onto
            else self._voice.say(Topic.FETCH, job.block)
        ):
            self._voice.maybe(0.2, Topic.NO_TOOL)

    def _do(self, job: Job) -> Moves:
        mind = self.mind
        spare = mind.slot_of((job.block,)) if job.onto else None
        mind.task = (
            job.product if job.product and (self.habits.names_product or spare is not None) else job.block
        )
        self._announce(mind.task, job)
        yield from self._mine(job.block) if spare is None else self._lift(spare)
        if mind.seen.me.holding == job.block:
            yield from self._deliver(job)
        if mind.task == job.block:
            mind.task = None

    def _announce(self, task: str, job: Job) -> None:
        announced = self._voice.maybe(0.3, Topic.MAKING, task)
        if announced and job.product == task and not self.mind.partner_knows.get(task):
            self._voice.maybe(0.5, Topic.RECIPE, task, *self.mind.recipes[task])

    def _mine(self, block: str) -> Moves:
        if self._rng.happens(_WRONG_MINE) and (other := self._rng.pick(self.mind.mined)) != block:
            yield from self._dig(other)
            self._voice.maybe(0.8, Topic.SORRY)
            yield Move.DISCARD
        if block in self._sites:
            yield from self._dig(block)

    def _dig(self, block: str) -> Moves:
        yield from self._go_to(poses_reaching(self._sites[block]))
        yield from self._pause(0.1)
        yield Move.TAKE

    def _lift(self, slot: int) -> Moves:
        expected = self.mind.bench[slot]
        yield from self._go_to_slot(slot)
        if self.mind.bench[slot] == expected:
            yield Move.TAKE

    def _clear(self, slot: int) -> Moves:
        (block,) = self.mind.bench[slot]
        yield from self._lift(slot)
        if self.mind.seen.me.holding == block:
            yield Move.DISCARD

    def _deliver(self, job: Job) -> Moves:
        """Checks the plan with the block in hand, then puts it where the bench now allows."""
        mind = self.mind
        yield from self._go_to_slot(len(BENCH) // 2)
        yield from self._pause(1.8)
        wanted = job.onto and (job.onto,) in mind.bench and job.product in (None, *mind.unmade())
        base = (job.onto,) if job.onto and wanted else ()
        if (slot := mind.slot_of(base)) is None:
            if job.block in mind.mined:
                yield Move.DISCARD
            return
        yield from self._go_to_slot(slot)
        if mind.bench[slot] == base:
            yield Move.PLACE
            self._remark_on(mind.bench[slot], job)

    def _remark_on(self, stack: tuple[str, ...], job: Job) -> None:
        if len(stack) == 2:
            self._voice.maybe(0.9, Topic.PUZZLED)
        elif stack and stack[0] != job.block and stack[0] in self.mind.made:
            self.mind.task = stack[0]
            self._voice.maybe(0.35, Topic.MADE, stack[0])

    def _go_to_slot(self, slot: int) -> Moves:
        return self._go_to((at_bench(self.mind.seen.player, slot),))

    def _go_to(self, goals: tuple[Pose, ...]) -> Moves:
        while self.mind.seen.me.pose not in goals:
            yield move_towards(self.mind.seen.me.pose, goals)

    def _pause(self, share: float) -> Moves:
        for _ in range(1 + int(share * self.habits.pause * self._rng.uniform(0.2, 1.8))):
            yield Move.WAIT
