"""`paper.py` is the model that runs, and the first changes that people try need no edit at all."""

import sys
import types
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

from mindcraft_jax import (
    Dataset,
    LiveObserver,
    batches,
    export_weights,
    load_config,
    load_model,
    make_view,
    predict,
    train,
)
from mindcraft_jax.data.sizes import Size
from mindcraft_jax.experiments.seed_table import published
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.models import paper
from mindcraft_jax.models.kernels import conv_blocks
from mindcraft_jax.models.network import Network
from mindcraft_jax.models.traces import trace_digest
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.training.optimizer import initial_state
from mindcraft_jax.training.train import train_step
from tests.evaluation.test_live import untrained_run
from tests.models.test_plain import assert_each_close, batch_for, both_forms
from tests.small import SmallText, best_weights, encoder_for, random_game, small_config, unsaturated_weights
from tests.training.runs import losses, train_until

LAYER_NORM = {
    "        layer = ResidualBlock if": "        self.norm = nnx.LayerNorm(config.width, rngs=rngs)\n",
    "        for layer in self.layers:\n            # The last": "        x = self.norm(x)\n",
}
VIDEO, RECURRENT, DEEP = {"inputs": "D+V", "cnn_channels": "2,4,4"}, {"core": "lstm"}, {"layers": 2}
EDITS = {
    "convolution": (VIDEO, "return nnx.relu(x)", "return nnx.gelu(x)"),
    "pooling": (VIDEO, "nnx.max_pool(", "nnx.avg_pool("),
    "projection": (RECURRENT, "self.dialogue(timeline.dialogue)", "self.dialogue(3 * timeline.dialogue)"),
    "cell": (RECURRENT, "nnx.sigmoid(forget)", "nnx.sigmoid(forget + 3)"),
    "attention": (DEEP, "queries.shape[-1] ** -0.5", "30"),
    "plan encoder": (RECURRENT, "(states * is_last[..., None])", "9 * (states * is_last[..., None])"),
    "head": (RECURRENT, "nnx.gelu(x, approximate=False)", "nnx.relu(x)"),
}


def edited(*edits):
    source = Path(paper.__file__).read_text()
    for old, new in edits:
        assert source.count(old) == 1
        source = source.replace(old, new)
    copy = types.ModuleType("my_copy")
    exec(source, vars(copy))
    return copy


@pytest.fixture
def with_a_layer_norm(monkeypatch, small_run):
    """A copy of `paper.py` with two more lines takes its place."""
    copy = edited(*((line, added + line) for line, added in LAYER_NORM.items()))
    monkeypatch.setitem(sys.modules, paper.__name__, copy)


def offline_and_live(run, game):
    """The probabilities at the first popup."""
    question = make_view(game, 1).questions[0]
    offline = next(one for one in predict(run, [game]) if (one.view, one.task) == (1, "status"))
    observer = LiveObserver(run, player=1, plan=game.plan.player1)
    for second in range(question.step + 1):
        if game.videos:
            observer.see(second, game.videos["player1"].load()[second])
        for line in (line for line in game.utterances if line.second == second):
            observer.hear(line.second, line.player, line.text)
    live = observer.ask(question.step, **{kind: question.partner.belief(kind) for kind in KINDS})
    return offline.probabilities, live["status"]


def update_digest(run):
    network = Network(RunFolder(run).record.config, SmallText.width)
    state = jax.eval_shape(partial(initial_state, network), network.shapes)
    encoder, views = encoder_for(network.config, [random_game(0, 20, video=True)], training=True)
    return trace_digest(partial(train_step, network), state, encoder.encode(views[0]), jax.random.key(0))


@pytest.mark.slow
@pytest.mark.parametrize("layer", EDITS)
def test_an_edit_to_any_layer_of_a_copy_reaches_training_prediction_and_live_use(
    layer, tmp_path, monkeypatch
):
    (settings, *edit), game = EDITS[layer], random_game(3, video=True)
    monkeypatch.setitem(sys.modules, "my_copy", edited())
    run = untrained_run(tmp_path, model="my_copy:PaperModel", task="status", **settings)
    before, update = next(predict(run, [game])).probabilities, update_digest(run)

    monkeypatch.setitem(sys.modules, "my_copy", edited(edit))
    offline, live = offline_and_live(run, game)
    assert offline != pytest.approx(before, abs=2e-5)
    assert live == pytest.approx(offline, abs=2e-6)
    assert update_digest(run) != update


@pytest.mark.parametrize(
    ("old", "new", "is_fused"),
    [
        ("return nnx.relu(x)", "activated = nnx.relu(x)  # a comment\n        return activated", True),
        ("nnx.relu(self.output(x))", "nnx.gelu(self.output(x))", True),
        ("return nnx.relu(x)", "return nnx.gelu(x)", False),
        (
            "dropout(self.after_pool(x, mask, dropout.training), self.rate)",
            "self.after_pool(x, mask, True)",
            False,
        ),
        ("+= 0.1 * change", "+= 0.2 * change", False),
        ("((3, 1), (5, 2), (5, 2))", "((5, 1), (5, 2), (5, 2))", False),
    ],
)
def test_the_fused_cnn_runs_only_while_the_blocks_compute_the_same(old, new, is_fused, monkeypatch, caplog):
    conv_blocks._warn_of_slow_path.cache_clear()
    monkeypatch.setitem(sys.modules, paper.__name__, edited((old, new)))
    network = Network(small_config(**VIDEO, task="status"), SmallText.width)
    with mock.patch.object(conv_blocks, "fused_blocks", wraps=conv_blocks.fused_blocks) as kernel:
        jax.eval_shape(network.apply, network.shapes, batch_for(network.config), jax.random.key(0)[None])
    assert kernel.called == is_fused
    assert caplog.text.count("slower") == (not is_fused)


@pytest.mark.slow
def test_an_added_layer_is_trained_resumed_exported_and_live(
    with_a_layer_norm, small_data, small_run, tmp_path
):
    run = tmp_path / "run"
    train_until(20, small_config(), small_data, run)
    train(small_config(), small_data, run)
    assert abs(losses(run)[0] - losses(small_run)[0]) > 1e-3
    scale = best_weights(run).params["core/norm/scale"]
    assert np.abs(scale - 1).max() > 1e-3

    game = Dataset(small_data).games("test")[0]
    offline, live = offline_and_live(run, game)
    assert live == pytest.approx(offline, abs=2e-6)

    export_weights(run, tmp_path / "run.safetensors")
    model = load_model(tmp_path / "run.safetensors")
    np.testing.assert_array_equal(model.core.norm.scale[...], scale)
    logits = jax.jit(lambda batch: model(batch))(next(batches(run, small_data, split="test")).batch)
    assert jax.nn.softmax(logits["status"][0, 0]) == pytest.approx(list(live.values()), abs=2e-6)


@pytest.mark.parametrize(
    ("settings", "weight", "shape"),
    [
        ({"core": "lstm", "layers": 3}, "core/layers/2/inputs/kernel", (32, 128)),
        ({"layers": 2}, "core/layers/1/query/kernel", (32, 32)),
        ({"attention_heads": 2}, "core/layers/0/key", (2, 16, 32)),
        ({"residual": True}, "core/layers/0/feed_forward/layers/1/kernel", (32, 128)),
        ({"inputs": "V", "cnn_channels": "4,6"}, "frame_encoder/output/kernel", (6 * 12 * 12, 512)),
    ],
)
def test_a_setting_shapes_the_model_which_is_then_not_the_papers(settings, weight, shape):
    assert Network(small_config(**settings), SmallText.width).shapes.params[weight].shape == shape
    assert published(load_config("paper_transformer"), "status")
    assert published(load_config("paper_transformer", **settings), "status") is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"core": "lstm", "layers": 2}, {"layers": 2, "residual": True, "inputs": "D+V", "cnn_channels": "3,5"}],
    ids=str,
)
def test_the_kernels_agree_with_stock_operations_on_a_changed_model(settings):
    config = small_config(task="task", **settings)
    networks, batch = both_forms(config), batch_for(config)
    weights = jax.device_put(unsaturated_weights(networks[0]))

    def gradient(network):
        def loss(params):
            logits, _ = network.apply(weights._replace(params=params), batch, jax.random.key(1)[None])
            return (logits["task"][0, :3] ** 2).sum()

        return jax.jit(jax.grad(loss))(weights.params)

    fast, stock = map(gradient, networks)
    assert all(np.any(leaf) for name, leaf in fast.items() if name.startswith("core/layers/1"))
    assert_each_close(fast, stock, 5e-3, but=r"conv/bias")  # a norm takes those away


@pytest.mark.parametrize(
    "settings",
    [
        {"inputs": "D+V"},
        {"inputs": "D+V", "core": "gru", "moves": "predicted"},
        {"inputs": "D+V", "core": "lstm", "model": "acquisition", "task": "partner_missing"},
        {"inputs": "D+V", "model": "grounded", "text_encoder": "mentions"},
    ],
    ids=str,
)
def test_without_fast_forms_no_model_calls_a_kernel(settings, monkeypatch):
    config = small_config(**settings)
    encoder, views = encoder_for(config, [random_game(0, 20, video=True)])
    batch = encoder.encode(views[0], Size(32, 8, 4, 21)).batch

    def refuse(*arguments):
        raise NotImplementedError

    for kernel in (
        "kernels.recurrence._recur",
        "kernels.conv_blocks.fused_blocks",
        "grounded.sight.map_chunks",
    ):
        monkeypatch.setattr(f"mindcraft_jax.models.{kernel}", refuse)
    fast, stock = (Network(replace(config, fast_forms=on), encoder.vectors.width) for on in (True, False))
    assert jax.eval_shape(stock.apply, stock.shapes, batch)[0].keys() == set(config.task)
    with pytest.raises(NotImplementedError):
        jax.eval_shape(fast.apply, fast.shapes, batch)


@pytest.mark.parametrize("protocol", ["paper", "causal"])
@pytest.mark.parametrize("given", [None, True, False])
def test_each_quirk_of_the_papers_training_is_set_apart_from_its_protocol(protocol, given):
    def quirks(**settings):
        network = Network(small_config(protocol=protocol, task="status", **settings), SmallText.width)
        clipping = jax.eval_shape(lambda weights: initial_state(network, weights), network.shapes).optimizer
        return bool(jax.tree.leaves(clipping["clip"])), network.model(network.shapes).heads[
            "status"
        ].logit_rate > 0

    usual = protocol == "paper"
    wanted = usual if given is None else given
    assert quirks(carry_gradients=given) == (wanted, usual)
    assert quirks(logit_dropout=given) == (usual, wanted)
    assert bool(published(load_config("transformer", protocol=protocol, logit_dropout=given), "status")) == (
        wanted == usual
    )
