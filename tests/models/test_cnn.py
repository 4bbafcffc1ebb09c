"""The rearranged CNN against plain PyTorch layers, in training mode."""

import re
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mindcraft_jax.config.config import Config
from mindcraft_jax.models import reference_weights
from mindcraft_jax.models.network import Network
from tests import reference

torch = pytest.importorskip("torch")

STEPS, PADDED = 27, 48


@cache
def state_with_negative_scales():
    state = reference.state_dict("transformer")
    for key in state:
        if key.startswith("conv") and key.endswith((".1.weight", ".4.weight")):
            state[key][::3] *= -1
    return state


def run_both(rate):
    """Each side's state dict or weights after one pass, and its output and gradients."""
    from benchmarks.torch_baseline import Baseline

    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (PADDED, 96, 96, 3), np.uint8)
    probe = rng.normal(size=(STEPS, 512)).astype(np.float32)
    network = Network(Config(protocol="paper", task="status", dropout=rate), 1024)
    weights = jax.device_put(reference_weights.convert(state_with_negative_scales(), network))

    def loss(params):
        model = network.model(weights._replace(params=params))
        output = model.frame_encoder(
            frames[None], (jnp.arange(PADDED) < STEPS)[None], jax.random.key(1)[None]
        )
        return (output[0, :STEPS] ** 2 * probe).sum(), (output[0, :STEPS], network.weights_of(model).stats)

    gradient, (output, stats) = jax.jit(jax.grad(loss, has_aux=True))(weights.params)

    torch.manual_seed(0)
    baseline = Baseline("transformer", dropout=rate).double()  # in float32 its own gradients are 1% off
    baseline.load_state_dict(
        {key: torch.tensor(value) for key, value in state_with_negative_scales().items()}, strict=False
    )
    wanted = baseline.conv(
        torch.tensor(frames[:STEPS, :, :, ::-1].copy()).permute(0, 3, 1, 2).double()
    ).flatten(1)
    (wanted**2 * torch.tensor(probe)).sum().backward()
    after = {key: value.numpy() for key, value in baseline.state_dict().items()}
    gradients = after | {key: value.grad.numpy() for key, value in baseline.conv.named_parameters("conv")}
    converted = [reference_weights.convert(state, network) for state in (after, gradients)]
    return (output, stats, gradient), (wanted.detach().numpy(), converted[0].stats, converted[1].params)


@pytest.mark.slow
def test_output_running_statistics_and_gradients_match_pytorch():
    (output, stats, gradient), (wanted, wanted_stats, wanted_gradient) = run_both(0.0)
    np.testing.assert_allclose(output, wanted, atol=2e-4)
    for name in stats:
        np.testing.assert_allclose(stats[name], wanted_stats[name], rtol=1e-4, atol=1e-5, err_msg=name)
    # Without dropout a block's second norm cancels its first and its bias: their gradient is rounding error.
    cancelled = re.compile(r"before_pool|conv/bias")
    for name in (
        name for name in gradient if name.startswith("frame_encoder") and not cancelled.search(name)
    ):
        error = np.linalg.norm(gradient[name] - wanted_gradient[name])
        assert error < 1e-2 * np.linalg.norm(wanted_gradient[name]), name


@pytest.mark.slow
def test_dropout_before_pooling_gives_the_statistics_of_pytorchs():
    (_, stats, _), (_, wanted, _) = run_both(0.2)
    start = state_with_negative_scales()
    for norm, key, tolerance in [("0/after_pool", "conv.0.4", 0.02), ("1/before_pool", "conv.1.1", 0.05)]:
        for ours, theirs in [("mean", "running_mean"), ("variance", "running_var")]:
            name, kept = f"frame_encoder/blocks/{norm}/{ours}", 0.9 * start[f"{key}.{theirs}"]
            np.testing.assert_allclose(stats[name] - kept, wanted[name] - kept, rtol=tolerance, atol=2e-3)
