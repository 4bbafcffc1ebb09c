"""The dialogue move of each thing that a scripted player can say."""

from mindcraft_jax.game.formats.moves import Label
from mindcraft_jax.lab.sim.chat import Message, Topic

_MOVES = {
    Topic.RECIPE: "Statement-Recipe",
    Topic.INGREDIENTS: "Statement-Recipe",
    Topic.STACK: "Directive-PutOn",
    Topic.ASK_RECIPE: "Inquiry-Recipe",
    Topic.FETCH: "Directive-PickUp",
    Topic.MAKING: "Statement-OwnAct",
    Topic.MADE: "Statement-StepDone",
    Topic.ASK_TASK: "Inquiry-Act",
    Topic.GREETING: "OPENING",
    Topic.AGREE: "AGREEMENT",
    Topic.THANKS: "ACKNOWLEDGEMENT",
    Topic.PRAISE: "ACKNOWLEDGEMENT",
    Topic.SORRY: "APOLOGY",
    Topic.PUZZLED: "BACKCHANNEL",
    Topic.IDLE: "BACKCHANNEL",
    Topic.NO_TOOL: "Statement-Inability",
    Topic.FAREWELL: "CLOSING",
}


def label_of(message: Message) -> Label:
    """Returns the dialogue move that the player meant, whatever a typo made of it."""
    return _MOVES[message.topic], message.materials
