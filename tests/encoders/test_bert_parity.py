"""Our BERT gives what transformers' gives in PyTorch, and does not import PyTorch where that is installed."""

import subprocess
import sys

import numpy as np
import pytest

from mindcraft_jax.config.config import Config
from mindcraft_jax.encoders.encoders import load_text_encoder
from mindcraft_jax.encoders.model_files import ModelFiles
from tests.encoders.tiny_bert import SHORT, TEXTS, change_config
from tests.paths import TINY_BERT

torch = pytest.importorskip("torch")


def pytorch_pooled(name, texts):
    from transformers import AutoTokenizer, BertModel

    folder = ModelFiles(name).weight_files()[0].parent
    tokenizer, model = AutoTokenizer.from_pretrained(folder), BertModel.from_pretrained(folder).eval()
    rows = [tokenizer(text, truncation=True, max_length=512, return_tensors="pt").input_ids for text in texts]
    with torch.no_grad():
        return np.concatenate([model(row, token_type_ids=torch.ones_like(row)).pooler_output for row in rows])


def test_pooled_output_matches_pytorch(tiny):
    vectors = tiny.encode(TEXTS)
    np.testing.assert_allclose(vectors, pytorch_pooled(TINY_BERT, TEXTS), rtol=0, atol=1e-4)


@pytest.mark.slow
def test_bert_large_matches_pytorch():
    vectors = load_text_encoder(Config.text_encoder).encode(TEXTS)
    np.testing.assert_allclose(vectors, pytorch_pooled(Config.text_encoder, TEXTS), rtol=0, atol=1e-4)


@pytest.mark.parametrize("activation", ["relu", "gelu_new"])
def test_other_activations_match_pytorch(folder, activation):
    change_config(folder, hidden_act=activation)
    vectors = load_text_encoder(str(folder)).encode(SHORT)
    np.testing.assert_allclose(vectors, pytorch_pooled(str(folder), SHORT), rtol=0, atol=1e-5)


def test_a_downloaded_model_needs_neither_pytorch_nor_the_network(tiny):
    script = f"""
import socket, sys
socket.socket.connect = socket.getaddrinfo = lambda *_, **__: sys.exit("used the network")
from mindcraft_jax.encoders.encoders import load_text_encoder
load_text_encoder({TINY_BERT!r}).encode(["ok"])
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
