import shutil

import pytest

from mindcraft_jax.encoders.encoders import load_text_encoder
from mindcraft_jax.encoders.model_files import ModelFiles
from tests.paths import TINY_BERT


@pytest.fixture(scope="module")
def tiny():
    return load_text_encoder(TINY_BERT)


@pytest.fixture
def folder(tiny, tmp_path):
    """A copy of the tiny BERT that a test may change."""
    source = ModelFiles(TINY_BERT).weight_files()[0].parent
    for name in ("config.json", "model.safetensors", "vocab.txt"):
        shutil.copyfile(source / name, tmp_path / name)
    return tmp_path
