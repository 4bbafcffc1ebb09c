"""When a scripted player chats: replies, requests, announcements and small talk."""

from collections import deque

from mindcraft_jax.sim.chance import Chance
from mindcraft_jax.sim.chat import Message, typed
from mindcraft_jax.sim.habits import Habits
from mindcraft_jax.sim.mind import Mind
from mindcraft_jax.sim.phrases import Topic

_LETTERS_A_SECOND = 5
_PATIENCE_SECONDS = 60
_UNORDERED_RECIPE = 0.3


class Voice:
    """A player stands still while they type, and types one line at a time."""

    def __init__(self, mind: Mind, habits: Habits, chance: Chance) -> None:
        self._mind, self._habits, self._chance = mind, habits, chance
        self._drafts: deque[tuple[Message, str]] = deque()
        self._seconds_typed = 0
        self._said_at: dict[Message, int] = {}

    @property
    def typing(self) -> bool:
        return bool(self._drafts)

    def type_on(self) -> str | None:
        """Types for a second. Returns the line if that finishes it."""
        message, text = self._drafts[0]
        self._seconds_typed += 1
        if self._seconds_typed < 2 + len(text) / _LETTERS_A_SECOND:
            return None
        self._drafts.popleft()
        self._seconds_typed = 0
        self._mind.have_said(message)
        return text

    def say(self, topic: Topic, *materials: str) -> bool:
        """Says nothing, and returns False, if the player has lately said the same."""
        message, now = Message(topic, materials), self._mind.seen.second
        if now < self._said_at.get(message, -_PATIENCE_SECONDS) + _PATIENCE_SECONDS:
            return False
        self._said_at[message] = now
        self._drafts.append((message, typed(message, self._chance, self._habits.full_names)))
        return True

    def maybe(self, probability: float, topic: Topic, *materials: str) -> bool:
        return self._chance.happens(probability * self._habits.talk) and self.say(topic, *materials)

    def tell_recipe(self, product: str) -> None:
        topic = Topic.INGREDIENTS if self._chance.happens(_UNORDERED_RECIPE) else Topic.RECIPE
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
