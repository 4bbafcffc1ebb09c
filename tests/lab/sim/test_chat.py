import itertools
import json

import pytest

from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.lab.sim.chat import (
    PHRASES,
    SHORT_NAMES,
    Message,
    Topic,
    named_materials,
    parse_line,
    words_of,
)

BLOCKS = ("REDSTONE_BLOCK", "SOUL_SAND", "RED_WOOL")
LINES = [(topic, phrase) for topic, phrases in PHRASES.items() for phrase in phrases]


def test_every_phrase_is_understood_as_it_is_meant():
    for (topic, phrase), names in itertools.product(
        LINES, [("redstone", "sand", "red"), ("redstone block", "soul sand", "red wool")]
    ):
        message, blocks = parse_line(phrase.format(*names)), BLOCKS[: phrase.count("{")]
        if topic == Topic.INGREDIENTS:
            assert (message.topic, message.materials[0], set(message.materials)) == (
                topic,
                blocks[0],
                set(blocks),
            )
        elif topic.value <= Topic.GREETING.value:
            assert message == Message(topic, blocks), phrase
        else:
            assert message is None, phrase


@pytest.mark.parametrize("material", MATERIALS)
def test_a_material_is_known_by_its_full_and_short_names(material):
    for name in (material, *SHORT_NAMES[material]):
        assert list(named_materials(words_of(name))) == [material]


def test_a_jumbled_long_name_is_understood_and_a_garbled_cue_is_not():
    assert parse_line("made emreald") == Message(Topic.MADE, ("EMERALD_BLOCK",))
    assert parse_line("mde emerald") is None


def skeleton(text):
    """The words, with every material's name, short or full, as one blank."""
    words = ["_" if named_materials([word]) or word in ("wool", "block") else word for word in words_of(text)]
    return tuple(word for word, _ in itertools.groupby(words))


def test_no_phrase_over_three_words_is_a_real_line_whatever_its_materials(real_games):
    games = map(json.loads, (real_games / "games.jsonl").read_text(encoding="utf-8").splitlines())
    real = [line["text"] for game in games for line in game["utterances"]]
    long_lines = {skeleton(text) for text in real if len(words_of(text)) > 3}
    assert len(long_lines) > 300
    assert [
        phrase for _, phrase in LINES if skeleton(phrase.format("red", "blue", "lime")) in long_lines
    ] == []
