"""The benchmark's PyTorch baseline is the same model too."""

import numpy as np
import pytest

from mindcraft_jax import make_view
from tests import reference

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("core", ["lstm", "gru", "transformer"])
def test_it_gives_the_sample_logits(core):
    from benchmarks.torch_baseline import Baseline, densify

    model = Baseline(core).eval()
    model.load_state_dict({key: torch.tensor(value) for key, value in reference.state_dict(core).items()})
    for case in reference.expected(core)["logits"][::5]:
        view = make_view(reference.model_game(), case["view"], "paper")
        vectors = {line.text: reference.drawn(line.text, 1024) for line in view.utterances}
        with torch.no_grad():
            logits = model(densify(view, vectors, case["inputs"]), "q23")
        np.testing.assert_allclose(logits, case["heads"]["q23"], rtol=0, atol=1e-5)
