from dataclasses import replace

import jax
import numpy as np
import pytest
from flax import nnx

from mindcraft_jax import MindCraftError, Plan, PlanNode, Utterance, load_config
from mindcraft_jax.encoders.mentions import MentionEncoder
from mindcraft_jax.game.vocabulary import ANSWERS, MATERIALS
from mindcraft_jax.kernel_options import KERNEL_OPTIONS
from mindcraft_jax.models.grounded.sight import ColourDetector
from mindcraft_jax.models.network import Network
from tests.small import assert_trees_close, encoder_for, random_game, unsaturated_weights

CONFIG = load_config("grounded")


@pytest.fixture(scope="module")
def logits_of():
    network = Network(CONFIG, MentionEncoder.width)
    weights, apply = unsaturated_weights(network), jax.jit(network.apply)

    def logits(game):
        encoder, views = encoder_for(CONFIG, [game])
        return {
            task: np.array(rows[0, :3])
            for task, rows in apply(weights, encoder.encode(views[0]).batch)[0].items()
        }

    return logits


def about(goal, lower, upper):
    """The same game, told with any three materials."""
    game = random_game(0)
    nodes = (
        PlanNode(goal, "IRON_AXE"),
        *(PlanNode(name, "IRON_AXE", mine="OAK_PLANKS") for name in (lower, upper)),
    )
    lines = (
        Utterance(2, 1, f"how do I make {goal}"),
        Utterance(5, 2, f"{lower} on {upper}"),
        Utterance(20, 2, "done"),
    )
    reports = tuple(
        replace(
            one, status=replace(one.status, material=goal), knowledge=replace(one.knowledge, material=lower)
        )
        for one in game.reports
    )
    return replace(game, utterances=lines, reports=reports, plan=Plan(nodes, nodes, nodes))


def test_renaming_the_materials_renames_the_answers(logits_of):
    names, others = MATERIALS[:3], MATERIALS[-3:]
    first, second = logits_of(about(*names)), logits_of(about(*others))
    for task in ("status", "knowledge"):
        np.testing.assert_allclose(first[task], second[task], atol=1e-5)
    chosen = [[ANSWERS["task"].index(name) for name in ("NOT_SURE", *part)] for part in (names, others)]
    np.testing.assert_allclose(first["task"][:, chosen[0]], second["task"][:, chosen[1]], atol=1e-5)
    assert np.ptp(first["task"][:, chosen[0][1:]], axis=1).min() > 1e-3


def test_materials_outside_the_plan_are_unlikely_only_where_there_is_a_plan(logits_of):
    game = about(*MATERIALS[:3])
    assert jax.nn.softmax(logits_of(game)["task"])[:, 4:].sum(1).max() < 0.01
    assert jax.nn.softmax(logits_of(replace(game, plan=None))["task"])[:, 4:].sum(1).min() > 0.5


@pytest.mark.slow
def test_the_detector_skips_padding_on_a_cpu_and_agrees_with_an_accelerators_form():
    rng = np.random.default_rng(0)
    frames, mask = rng.integers(0, 256, (2, 128, 96, 96, 3), np.uint8), np.arange(128) < [[40], [100]]
    probe = rng.normal(size=(2, 128, len(MATERIALS), 3)) * mask[..., None, None]

    def detect(detector):
        seen = detector(frames, mask)
        return (seen * probe).sum(), seen

    gradient, seen = nnx.grad(detect, has_aux=True)(ColourDetector(KERNEL_OPTIONS["cpu"]))
    wanted_gradient, wanted = nnx.grad(detect, has_aux=True)(ColourDetector(KERNEL_OPTIONS["gpu"]))
    assert wanted[0, 64:].any() and not seen[0, 64:].any()
    np.testing.assert_allclose(seen[mask], wanted[mask], atol=1e-5)
    assert_trees_close(gradient, wanted_gradient, 1e-3)


def test_it_refuses_another_text_encoder():
    with pytest.raises(MindCraftError, match="text_encoder=mentions"):
        Network(load_config("grounded", text_encoder="google-bert/bert-base-uncased"), 768)
