"""Random games."""

import numpy as np
from hypothesis import strategies as st

from mindcraft_jax.game.formats.fields import join_accents
from mindcraft_jax.game.types import CAMERAS, PLAYERS, Belief, Game, Plan, PlanNode, Report, Utterance, Video
from mindcraft_jax.game.vocabulary import ANSWERS, ITEMS, KINDS, MATERIALS, MINES, MOVES, TOOLS, WORDINGS

TRICKY_CHAT = (
    "Stopping the server",
    "THEY ARE PLAYER TWO (2).",
    "PLAYER eve HAS JOINED.",
    "a > b > c",
    "<sledmcc2> not me",
    "[12:00:00] [Server thread/INFO]: Stopping",
    "one\u2028line",
    "sledmcc2: not me",
)
_chat = st.sampled_from([*TRICKY_CHAT, "see §5, §§a and §r"]) | st.text(
    st.characters(codec="utf-8", exclude_characters="\r\n\x1b\x00"), max_size=20
).map(lambda text: join_accents(text).strip())


@st.composite
def plans(draw):
    materials = draw(st.lists(st.sampled_from(MATERIALS), min_size=1, max_size=7, unique=True))
    disparate = draw(st.booleans())
    tools = st.sampled_from(TOOLS) if disparate else st.just(draw(st.sampled_from(TOOLS)))
    full = []
    for index, material in enumerate(materials):
        later = materials[index + 1 :]
        if later and draw(st.booleans()):
            ingredients = draw(st.tuples(st.sampled_from(later), st.sampled_from(later)))
            full.append(PlanNode(material, draw(tools), ingredients))
        else:
            full.append(PlanNode(material, draw(tools), mine=draw(st.sampled_from(MINES))))

    def shown_to_a_player():
        hide = [node.ingredients and draw(st.booleans()) for node in full]
        return tuple(PlanNode(n.material, n.tool) if h else n for n, h in zip(full, hide, strict=True))

    return Plan(tuple(full), shown_to_a_player(), shown_to_a_player(), disparate)


def _beliefs(kind):
    material = st.none() if kind == "task" else st.sampled_from(MATERIALS)
    return st.builds(Belief, st.sampled_from(WORDINGS), material, st.sampled_from(ANSWERS[kind]))


def _in_time_order(events):
    return st.lists(events, max_size=5).map(
        lambda drawn: tuple(sorted(drawn, key=lambda event: event.second))
    )


@st.composite
def games(draw, longest=400):
    """Games that both formats can hold. Only short ones have video, to keep tests quick."""
    seconds, player = draw(st.integers(1, 4) | st.integers(1, longest)), st.sampled_from(PLAYERS)
    line = (Utterance, st.integers(-60, seconds + 60), player, _chat)
    label = st.sampled_from(MOVES), st.lists(st.sampled_from(ITEMS), max_size=3).map(tuple)
    utterances = draw(_in_time_order(st.builds(*line) | st.builds(*line, *label)))
    report = st.builds(Report, st.integers(0, seconds - 1), player, *map(_beliefs, KINDS))
    reports = draw(_in_time_order(report).filter(lambda drawn: not drawn or drawn[0].second <= 75))
    videos = {}
    for camera in draw(st.lists(st.sampled_from(CAMERAS), unique=True)) if seconds <= 4 else ():
        random = np.random.default_rng(draw(st.integers(0, 99)))
        steps = draw(st.integers((seconds + 1) // 2, seconds))
        videos[camera] = Video.of(random.integers(0, 256, (steps, 96, 96, 3), np.uint8))
    accounts = draw(st.sampled_from([(1, 2), (2, 1)]))
    plan, simulated = draw(plans()), draw(st.booleans())
    seat = st.sampled_from(["person", "script"])
    origin = {
        "simulated": simulated,
        "played_by": draw(st.none() | st.tuples(seat, seat)),
        "played_in": draw(st.sampled_from([None, "minecraft", "mindcraft-jax"])),
    }
    return Game("game", seconds, utterances, reports, plan, videos, accounts, **origin)
