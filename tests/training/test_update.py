"""Padding, devices, each platform's kernels and the stock operations all give the same update."""

import re
from dataclasses import replace
from functools import cache, partial
from unittest import mock

import jax
import numpy as np
import pytest
from jax.test_util import check_grads

from mindcraft_jax.data.batch import NO_TARGET
from mindcraft_jax.data.sizes import Size
from mindcraft_jax.kernel_options import KERNEL_OPTIONS
from mindcraft_jax.models.kernels import scan
from mindcraft_jax.models.layers import Compute
from mindcraft_jax.models.network import Network
from mindcraft_jax.models.paper import GRU, LSTM
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.training.devices import make_mesh, replicate
from mindcraft_jax.training.optimizer import initial_state
from mindcraft_jax.training.programs import Programs
from mindcraft_jax.training.train import train_step
from tests.small import SmallText, encoder_for, random_game, small_config, stack

SIZE = Size(steps=32, utterances=8, questions=4, nodes=21)
KEY = jax.random.split(jax.random.key(7))[1]  # the key that Programs gives seed 7


@cache
def setting(**settings):
    """Three views of different lengths, with dropout. `paper` keeps the gradient in the optimiser."""
    config = small_config(protocol="paper", clip_norm=1e6, **settings)
    games = [random_game(seed, seconds, video=config.uses_video) for seed, seconds in enumerate((15, 32, 21))]
    encoder, views = encoder_for(config, games, training=True)
    network = Network(config, SmallText.width)
    state = jax.device_get(
        jax.jit(lambda key: initial_state(network, network.initialise(key)))(jax.random.key(0))
    )
    return network, state, encoder, views[::2]


def batch_of(encoder, views, size=SIZE, empty=0):
    return stack([encoder.encode(view, size) for view in views] + [encoder.blank(size)] * empty)


def stepped(size=SIZE, empty=0, **settings):
    network, state, encoder, views = setting(**settings)
    return jax.jit(partial(train_step, network))(state, batch_of(encoder, views, size, empty), KEY)


plain = cache(stepped)


def assert_same_step(got, wanted, tolerance=1e-4):
    (state, loss), (wanted_state, wanted_loss) = got, wanted
    np.testing.assert_allclose(loss, wanted_loss, rtol=tolerance)
    gradient, wanted_gradient = (one.optimizer["clip"].gradient for one in (state, wanted_state))
    whole = np.sqrt(sum(np.square(leaf).sum() for leaf in wanted_gradient.values()))
    for name, leaf in wanted_gradient.items():
        assert np.linalg.norm(gradient[name] - leaf) <= 10 * tolerance * max(
            np.linalg.norm(leaf), whole / 100
        ), name
    for name, leaf in wanted_state.weights.stats.items():
        np.testing.assert_allclose(
            state.weights.stats[name], leaf, rtol=tolerance, atol=tolerance, err_msg=name
        )


BY_CORE = {"lstm": {"core": "lstm", "inputs": "D+V"}, "transformer": {"core": "transformer"}}
SETTINGS = pytest.mark.parametrize("settings", BY_CORE.values(), ids=str)
VIDEO_WHEN_SLOW = pytest.mark.parametrize(
    "settings", [pytest.param(BY_CORE["lstm"], marks=pytest.mark.slow), BY_CORE["transformer"]], ids=str
)


@VIDEO_WHEN_SLOW
def test_padding_changes_nothing(settings):
    assert_same_step(stepped(Size(80, 20, 7, 23), empty=2, **settings), plain(**settings))


@VIDEO_WHEN_SLOW
def test_four_devices_match_one(settings):
    network, state, encoder, views = setting(**settings)
    programs = Programs(network.config, SmallText.width, make_mesh(4, jax.devices()))
    assert programs.mesh.size == 4
    example = jax.device_put(batch_of(encoder, views, empty=1), programs.by_view)
    state, seed = replicate((state, np.int32(7)), programs.mesh)
    result = jax.device_get(programs.jit(train_step)(state, example, seed))
    assert_same_step(result, plain(**settings))
    (dialogue,) = (name for name in state.weights.params if "inputs/dialogue" in name)
    for name in ("heads/task/output/kernel", dialogue):
        np.testing.assert_allclose(
            result[0].weights.params[name], plain(**settings)[0].weights.params[name], atol=2e-4
        )


@VIDEO_WHEN_SLOW
@pytest.mark.parametrize("platform", ["gpu", pytest.param("tpu", marks=pytest.mark.slow)])
def test_an_accelerators_kernels_match_the_cpus(settings, platform):
    network, state, encoder, views = setting(**settings)
    # Small chunks, so that these short views have several, and some that are padding.
    small = replace(KERNEL_OPTIONS[platform], chunk_frames=8, unrolled_steps=8)
    with mock.patch.dict(KERNEL_OPTIONS, {platform: small}):
        other = Network(network.config, SmallText.width, platform)
    assert_same_step(
        jax.jit(partial(train_step, other))(state, batch_of(encoder, views), KEY), plain(**settings)
    )


@VIDEO_WHEN_SLOW
def test_the_fast_forms_match_the_plain_model_with_dropout_on(settings):
    """The loss, the running statistics and the gradient of every weight."""
    network, state, encoder, views = setting(**settings)
    stock = Network(replace(network.config, fast_forms=False), SmallText.width)
    assert_same_step(
        plain(**settings), jax.jit(partial(train_step, stock))(state, batch_of(encoder, views), KEY)
    )


@VIDEO_WHEN_SLOW
def test_bfloat16_is_close_and_keeps_float32_weights(settings):
    (state, loss), (wanted_state, wanted_loss) = stepped(precision="bfloat16", **settings), plain(**settings)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(state)} == {"float32", "int32"}
    assert 0 < abs(loss - wanted_loss) < 0.02
    ours, theirs = (
        np.concatenate([leaf.ravel() for leaf in one.optimizer["clip"].gradient.values()])
        for one in (state, wanted_state)
    )
    assert np.corrcoef(ours, theirs)[0, 1] > 0.97


@SETTINGS
@pytest.mark.parametrize(
    ("platform", "precision", "asked"),
    [("cpu", "float32", "HIGHEST"), ("gpu", "float32", "HIGHEST"), ("gpu", "tensorfloat32", "HIGH")],
)
def test_every_product_asks_for_its_precision(settings, platform, precision, asked):
    """A CPU ignores the request, but a GPU or TPU rounds the operands without it."""
    network, state, encoder, views = setting(**settings)
    network = Network(replace(network.config, precision=precision), SmallText.width, platform)
    program = jax.jit(partial(train_step, network)).lower(state, batch_of(encoder, views), KEY).as_text()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", program)
    assert len(products) > 10
    # The plan's small GRUs always take full precision.
    assert [product for product in products if not re.search(rf"({asked}|HIGHEST)\b", product)] == []
    assert sum(bool(re.search(rf"{asked}\b", product)) for product in products) > len(products) / 2


@pytest.mark.parametrize(("cell", "chunk"), [(LSTM, 1), (GRU, 3)])
def test_the_recurrences_own_backward_pass_matches_finite_differences(cell, chunk):
    rng, gates = np.random.default_rng(0), 3 * cell.gates
    shapes = ((cell.states, 2, 3), (2, 9, gates), (3, gates), gates)
    arrays = [rng.normal(0, 0.5, shape).astype("f") for shape in shapes]
    compute = Compute("float32", replace(KERNEL_OPTIONS["gpu"], unrolled_steps=chunk))

    def outputs_and_state(first, *others):
        outputs, last = scan(compute, cell, tuple(first), *others, 4)
        return outputs[:, :4], last

    check_grads(jax.jit(outputs_and_state), arrays, 1, ["rev"], eps=1e-2)


@pytest.mark.parametrize(
    ("task", "shares"),
    [
        ("agree_status", [1, 2 / 3]),
        ("agree_knowledge", [1, 5 / 6]),
        ("agree_task", [5 / 6, 1]),
        ("status", [1, 1]),
    ],
)
def test_agreement_losses_thin_out_one_class(task, shares):
    targets = np.repeat([[NO_TARGET], [0], [1]], 20_000, 1)
    counted = find_task(task).counted(targets, jax.random.split(KEY, 3))
    np.testing.assert_allclose(counted.mean(1), [0, *shares], atol=0.01)


@pytest.mark.parametrize(("batch", "devices"), [(1, 1), (6, 3), (8, 4)])
def test_the_mesh_uses_the_devices_that_help(batch, devices):
    assert make_mesh(batch, jax.devices()).size == devices
