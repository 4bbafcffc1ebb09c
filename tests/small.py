"""Small made-up games and small models, for tests of behaviour rather than of parity."""

import random

import jax
import numpy as np

import mindcraft_jax
from mindcraft_jax.config.files import make_config
from mindcraft_jax.data.encoding import ViewEncoder, Viewpoint, text_source
from mindcraft_jax.game.formats.writing import write_transcript
from mindcraft_jax.game.types import FRAME_SHAPE, Belief, Game, Plan, PlanNode, Report, Utterance, Video
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, MATERIALS, MINES, TOOLS, WORDINGS
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.training.checkpoints import load_best
from tests.reference import SampleText


class SmallText(SampleText):
    width = 12


SMALL = {"width": 32, "inputs": "D", "text_encoder": "tests.small:SmallText", "epochs": 2}
SMALL_OVERRIDES = [f"{key}={value}" for key, value in SMALL.items()]


def small_config(**settings):
    return make_config(SMALL, settings)


def random_nodes(rng):
    goal, lower, upper = rng.sample(MATERIALS, 3)
    tool = rng.choice(TOOLS)
    return (
        PlanNode(goal, tool, (lower, upper)),
        PlanNode(lower, tool, mine=MINES[0]),
        PlanNode(upper, tool, mine=MINES[1]),
    )


def random_video(rng, steps):
    return Video.of(
        np.random.default_rng(rng.getrandbits(32)).integers(0, 256, (steps, *FRAME_SHAPE), np.uint8)
    )


def random_popup(rng, second):
    """Both players' reports. Status can be learnt: it is YES exactly when its wording is `self`."""
    asked = [
        Belief(rng.choice(WORDINGS), None if kind == "task" else rng.choice(MATERIALS)) for kind in KINDS
    ]
    first = Report(second, 1, *asked)
    return [answered(rng, first, second), answered(rng, first.mirrored(), second + rng.randrange(2))]


def answered(rng, report, second):
    def answer(kind):
        belief = report.belief(kind)
        learnable = "YES" if belief.about == "self" else "NO"
        return Belief(
            belief.about, belief.material, learnable if kind == "status" else rng.choice(ANSWERS[kind])
        )

    return Report(second, report.player, *map(answer, KINDS))


def random_game(seed, seconds=40, *, video=False, **fields):
    rng = random.Random(seed)
    lines = [
        Utterance(second, rng.choice((1, 2)), f"we need {rng.choice(MATERIALS).lower().replace('_', ' ')}")
        for second in sorted(rng.choices(range(seconds), k=8))
    ]
    reports = [report for third in (1, 2, 3) for report in random_popup(rng, third * seconds // 3 - 3)]
    nodes = random_nodes(rng)
    videos = {camera: random_video(rng, seconds) for camera in ("player1", "player2", "third") if video}
    return Game(
        f"game{seed}", seconds, tuple(lines), tuple(reports), Plan(nodes, nodes, nodes), videos, **fields
    )


def build_small(folder, first_seed=0, **game_options):
    splits = ["train"] * 8 + ["validation"] * 2 + ["test"] * 2
    games = [random_game(first_seed + at, split=split, **game_options) for at, split in enumerate(splits)]
    write_transcript(games, folder / "games.jsonl")
    mindcraft_jax.build(folder / "games.jsonl", folder / "data")
    return folder / "data"


def best_weights(workdir):
    """It writes nothing, as using a run of an earlier release would."""
    record = RunFolder(workdir).record
    return load_best(RunFolder(workdir), Network(record.config, record.text_width))


def unsaturated_weights(network):
    """Random weights through which every input has an effect, made without compiling anything."""
    rng = np.random.default_rng(0)

    def param(name, shape):
        spread = 0.1 if len(shape) == 1 else (np.prod(shape) / min(shape[0], shape[-1])) ** -0.5
        return (rng.normal(name.endswith("scale"), min(spread, 0.1), shape)).astype(np.float32)

    def statistic(name, shape):
        return np.full(
            shape, 255**2 if "0/before_pool/var" in name else name.endswith("variance"), np.float32
        )

    makers = zip((param, statistic), network.shapes, strict=True)
    return Weights(*({name: make(name, leaf.shape) for name, leaf in part.items()} for make, part in makers))


def encoder_for(config, games, training=False):
    viewpoint = Viewpoint.of(config)
    views = viewpoint.views(games)
    vectors = viewpoint.text_encoder and text_source(config, None).vectors(viewpoint.texts(views))
    return ViewEncoder(viewpoint, vectors, training), views


def stack(examples):
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *examples)


def assert_trees_close(got, wanted, tolerance):
    assert jax.tree.structure(got) == jax.tree.structure(wanted)
    for (path, left), right in zip(jax.tree.leaves_with_path(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(
            left, right, rtol=tolerance, atol=tolerance, err_msg=jax.tree_util.keystr(path)
        )
