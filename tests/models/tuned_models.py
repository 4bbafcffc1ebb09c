"""Small models with a text encoder inside, and a batch of awkward chat for them."""

from dataclasses import replace

from mindcraft_jax import Utterance
from mindcraft_jax.data.sizes import Size
from tests.encoders.made_up_bert import POSITIONS, shared_bert
from tests.small import encoder_for, random_game, small_config, stack

TEXTS = ["", "We need BLUE wool!", "[PAD] \ud83d?", "gold " * 2 * POSITIONS, "abcdefghijklmnopqrstuvwxyz"]
TEXTS += ["red block", "don't make gold, make wool", "ok"]
GAME = replace(random_game(0), utterances=tuple(Utterance(3 * at, 1, text) for at, text in enumerate(TEXTS)))
SIZE = Size(steps=64, utterances=16, questions=8, nodes=21)


def tuned(way, encoder=None, **settings):
    return small_config(text_encoder=encoder or shared_bert(), text_training=way, task="status", **settings)


def batch_for(config):
    """Two views, whose chat needs more than one window, with a blank view between them."""
    encoder, (first, second) = encoder_for(config, [GAME])
    return stack([encoder.encode(first, SIZE), encoder.blank(SIZE), encoder.encode(second, SIZE)]).batch


def vectors_of(network, weights, batch):
    return network.model(weights).with_vectors(batch).text
