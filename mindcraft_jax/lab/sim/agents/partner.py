"""A script for a person or a model to play with. It says back what it understood, and what it cannot do."""

from collections import deque

from mindcraft_jax.game.types import Report
from mindcraft_jax.game.vocabulary import NOT_SURE
from mindcraft_jax.lab.sim.actions import Action, Decision, Discard, Fetch, Look, Stack, Wait, WholeAction
from mindcraft_jax.lab.sim.agents.understanding import read_line
from mindcraft_jax.lab.sim.chat import Message, Topic
from mindcraft_jax.lab.sim.lines import can_afford
from mindcraft_jax.lab.sim.mind import (
    Beliefs,
    Job,
    Mind,
    can_do,
    failed_stack,
    is_available,
    open_jobs,
    slot_to_clear,
)
from mindcraft_jax.lab.sim.observation import Observation, in_words
from mindcraft_jax.lab.sim.player import Answers, Player

NOT_UNDERSTOOD = (
    "sorry, I did not understand that. You can ask me for a recipe or a block, or tell me a recipe"
)
_OWN_REPLIES = ("got it: ", "ok: I ", "ok: there is ", "sorry, there is no ", NOT_UNDERSTOOD)
_PATIENCE_SECONDS = 45
"""How long it waits before it asks the same again, or goes back to what it was told to leave."""


class ScriptedPartner(Player):
    """A script that reads free text, makes no slips and does not pause.

    Args:
        first: The seat's first observation.
        seed: Not used, since it draws nothing at random.
    """

    def __init__(self, first: Observation, seed: int | str = 0) -> None:
        self._mind = Mind(first, remakes=True)
        self._tools = {node.material: node.tool for node in first.plan}
        self._outbox: deque[str] = deque()
        self._requests: deque[Job] = deque()
        self._job: Job | None = None
        self._action: WholeAction | None = Look()
        self._interrupted = True
        self._asked: str | None = None
        self._asked_at: dict[str, int] = {}
        self._left_until: dict[str, int] = {}
        self._wrong_pairs: list[tuple[str, ...]] = []

    def act(self, seen: Observation) -> Decision:
        self._see(seen)
        if not seen.doing and not self._interrupted:
            self._finish(seen)
        for line in (seen.heard or "").splitlines():
            self._hear(line)
        if self._action is None:
            self._action, self._interrupted = self._choose(), True
        if self._outbox:
            self._interrupted = True
            return Action(say=self._outbox.popleft())
        resumed, self._interrupted = self._interrupted, False
        return self._action if resumed else None

    def answer(self, popup: Report) -> Answers:
        mind, known = self._mind, str(popup.knowledge.material)
        made = mind.made if popup.status.about == "self" else mind.partner_made
        if popup.knowledge.about == "self":
            knows: bool | None = mind.knows(known)
        else:
            # Mines and the goal's recipe are hidden from nobody, and no recipe from both players.
            certain = known in (*mind.mined, mind.materials[0]) or known not in mind.given
            knows = True if certain else mind.partner_knows.get(known)
        task = mind.task if popup.task.about == "self" else mind.partner_task()
        words = {True: "YES", None: "MAYBE", False: "NO"}
        return Answers(words[popup.status.material in made], words[knows], task or NOT_SURE)

    def beliefs(self) -> Beliefs:
        return self._mind.beliefs()

    def _see(self, seen: Observation) -> None:
        mind, recipes = self._mind, dict(self._mind.recipes)
        mind.see(seen)  # It turns a recipe over when its two blocks do not combine.
        for product, pair in recipes.items():
            if mind.recipes[product] != pair:
                self._wrong_pairs.append(pair)
                if pair[::-1] in self._wrong_pairs:
                    del mind.recipes[product]
                    self._say("{} and {} do not combine either way", *pair)

    def _finish(self, seen: Observation) -> None:
        job, self._job, self._action = self._job, None, None
        if job and self._requests and self._requests[0] == job:
            self._requests.popleft()
            if seen.failure:
                self._say(f"that did not work. {seen.failure}")

    def _say(self, phrase: str, *names: str) -> None:
        line = phrase.format(*map(in_words, names))
        if line not in self._outbox and can_afford(
            " ".join([line, *self._outbox]), self._mind.seen.words_left
        ):
            self._outbox.append(line)

    def _confirm(self, phrase: str, *names: str) -> None:
        """Says a confirmation, unless a talk budget makes it keep its words for the work."""
        if self._mind.seen.words_left is None:
            self._say(phrase, *names)

    def _ask(self, phrase: str, *names: str) -> None:
        key, now = phrase.format(*names), self._mind.seen.second
        if now >= self._asked_at.get(key, -_PATIENCE_SECONDS) + _PATIENCE_SECONDS:
            self._asked_at[key] = now
            self._say(phrase, *names)

    def _hear(self, line: str) -> None:
        # It does not answer another of its kind that is only saying a line back.
        if line.startswith(_OWN_REPLIES):
            return
        if not (messages := read_line(line, self._asked)):
            self._confirm(NOT_UNDERSTOOD)
        for message in messages:
            if strangers := [name for name in message.materials if name not in self._mind.materials]:
                self._confirm("sorry, our plan has no {}", strangers[0])
            else:
                self._reply(message)

    def _reply(self, message: Message) -> None:
        mind = self._mind
        match message:
            case (Topic.ASK_RECIPE, (material,)):
                mind.hear(message)
                self._tell(material)
            case (Topic.RECIPE | Topic.INGREDIENTS, (product, lower, upper)):
                self._learn(message, product, lower, upper)
            case (Topic.FETCH, (material,)):
                self._fetch(material)
            case (Topic.STACK | Topic.COMBINE as topic, (lower, upper)):
                self._stack(lower, upper, ordered=topic == Topic.STACK)
            case (Topic.STOP, materials):
                self._leave(materials or ((self._job.block,) if self._job else ()))
            case (Topic.MAKING, (material,)):
                mind.hear(message)
                self._confirm("got it: you are on {}", material)
            case (Topic.MADE, (material,)):
                mind.hear(message)
                self._confirm("got it: you have made {}", material)
            case (Topic.ASK_TASK, _):
                self._confirm(*("I am working on {}", mind.task) if mind.task else ("I am waiting for you",))
            case (Topic.GREETING, _):
                if self._mind.seen.words_left is None:
                    self._ask("hi")

    def _tell(self, material: str) -> None:
        mind = self._mind
        if material in mind.recipes:
            self._say("{0} is {2} on {1}", material, *mind.recipes[material])
            mind.partner_knows[material] = True
        elif material in mind.mined:
            self._confirm("{} comes from a mine, at a side wall", material)
        else:
            self._confirm("sorry, I have no recipe for {} either", material)

    def _learn(self, message: Message, product: str, lower: str, upper: str) -> None:
        mind, ordered = self._mind, message.topic == Topic.RECIPE
        own = mind.given.get(product)
        if product in mind.mined or (own and own != (lower, upper) and (ordered or own != (upper, lower))):
            self._tell(product)
            return
        mind.hear(message)
        self._asked = None if self._asked == product else self._asked
        doubt = "" if ordered or own else ", or else the other way up"
        self._confirm("got it: {0} is {2} on {1}" + doubt, product, *mind.recipes[product])
        self._stop_waiting()

    def _fetch(self, material: str) -> None:
        mind = self._mind
        self._left_until.pop(material, None)
        if material in mind.mined:
            self._take_on(Job(material), "ok: I will bring {}", material)
        elif (material,) in mind.bench:
            self._confirm("ok: there is {} on the bench already", material)
        elif material not in mind.recipes:
            self._asked = material
            self._say("how do I make {}?", material)
        else:
            self._stack(*mind.recipes[material], ordered=True)

    def _stack(self, lower: str, upper: str, *, ordered: bool) -> None:
        mind = self._mind
        if (product := mind.product_of(upper, lower)) and (product in mind.given or not ordered):
            lower, upper = upper, lower
            if ordered:
                self._tell(product)
        if not (ordered or mind.product_of(lower, upper)) and upper not in mind.movable:
            lower, upper = upper, lower
        job = Job(upper, lower, mind.product_of(lower, upper))
        if absent := [block for block in (lower, upper) if not is_available(mind, block)]:
            self._confirm("sorry, there is no {} on the bench yet", absent[0])
        elif (lower,) in mind.bench or upper not in mind.movable:
            self._take_on(job, "ok: I will put {} on {}", upper, lower)
        elif lower in mind.movable:
            self._take_on(Job(lower), "ok: I will bring {}", lower)
            self._take_on(job, "ok: I will put {} on {}", upper, lower)
        else:
            self._take_on(Job(lower), "")

    def _take_on(self, job: Job, phrase: str, *names: str) -> None:
        if job.block not in self._mind.movable:
            self._confirm("sorry, I cannot lift {}: it takes the {}", job.block, self._tools[job.block])
            return
        self._confirm(phrase, *names)
        if job[:2] not in (one[:2] for one in (*self._requests, self._job) if one):
            self._requests.append(job)
            self._stop_waiting()

    def _leave(self, materials: tuple[str, ...]) -> None:
        """Drops what it was asked or meant to do with `materials`, and keeps off them for a while."""
        self._left_until |= dict.fromkeys(materials[:1], self._mind.seen.second + _PATIENCE_SECONDS)
        self._requests = deque(job for job in self._requests if materials and job.block not in materials)
        if self._job and self._job.block in materials:
            self._job = self._action = None
        self._confirm(
            *("ok: I will leave {} alone for now", materials[0]) if materials else ("ok: I am idle",)
        )

    def _stop_waiting(self) -> None:
        if isinstance(self._action, Wait):
            self._action = None

    def _choose(self) -> WholeAction:
        """Chooses a request, else tidying, else a job of its own. With none, it asks for what is missing."""
        mind, now = self._mind, self._mind.seen.second
        left = [material for material, until in self._left_until.items() if now < until]
        jobs = [job for job in open_jobs(mind) if job.block not in left and job.product not in left]
        jobs.sort(key=lambda job: (mind.claimed() in (job.product, job.block), job.onto is None))
        own = [job for job in jobs if can_do(mind, job) and mind.partner_carries() != job.block]
        if not self._requests:
            if (held := mind.seen.me.holding) and not (own := [job for job in own if job.block == held]):
                return Discard(held) if held in mind.mined else Fetch(held)
            if (slot := failed_stack(mind)) is not None and (
                () in mind.bench or mind.bench[slot][1] in mind.mined
            ):
                return (Discard if mind.bench[slot][1] in mind.mined else Fetch)(mind.bench[slot][1])
            if (slot := slot_to_clear(mind)) is not None:
                return Discard(mind.bench[slot][0])
        if unknown := [material for material in mind.unmade() if material not in mind.recipes]:
            self._asked = self._asked if self._asked in unknown else unknown[0]
            self._ask("how do I make {}?", self._asked)
        self._job = job = next(iter([*self._requests, *own]), None)
        mind.task = job and (job.product if job.onto and job.product else job.block)
        if job:
            return Stack(job.block, job.onto) if job.onto else Fetch(job.block)
        if jobs and mind.partner_carries() != jobs[0].block:
            block, onto, _ = jobs[0]
            self._ask(*("please put {} on {}", block, onto) if onto else ("please bring {}", block))
        return Wait(5) if None not in mind.seen.bench else Look()
