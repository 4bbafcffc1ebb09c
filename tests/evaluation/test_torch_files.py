"""`import-weights` with files that PyTorch saved."""

import pickle

import numpy as np
import pytest

from mindcraft_jax.training.importing import _read_state_dict
from tests.evaluation.importing import assert_import_gives_the_sample_logits

torch = pytest.importorskip("torch")


def test_imported_weights_predict_the_sample_logits(mindcraft, tmp_path):
    def save(state, path):
        torch.save({key: torch.tensor(value) for key, value in state.items()}, path)

    assert_import_gives_the_sample_logits(mindcraft, tmp_path, "transformer", "D+V", "weights.torch", save)


@pytest.mark.parametrize("key", [None, "state_dict", "model_state_dict"])
@pytest.mark.parametrize("prefix", ["", "_orig_mod.", "module._orig_mod."])
def test_a_wrapped_state_dict_reads_as_a_bare_one(tmp_path, key, prefix):
    state = {f"{prefix}q21.4.bias": torch.ones(3)}
    torch.save({"epoch": 3, key: state} if key else state, tmp_path / "w.pt")
    read = _read_state_dict(tmp_path / "w.pt")
    assert {name: value.tolist() for name, value in read.items()} == {"q21.4.bias": [1, 1, 1]}


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickled_code_is_never_run(mindcraft, tmp_path):
    (tmp_path / "w.torch").write_bytes(pickle.dumps(MakesAFile(tmp_path / "made"), protocol=2))
    np.savez(tmp_path / "w.npz", weight=np.array([MakesAFile(tmp_path / "made")]))
    for name in ("w.torch", "w.npz"):
        result = mindcraft(
            "import-weights", tmp_path / name, "--workdir", tmp_path, "--task", "task", "--inputs", "D"
        )
        assert (result.code, "plain tensors" in result.err) == (2, True)
    assert not (tmp_path / "made").exists()
