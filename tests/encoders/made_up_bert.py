"""A BERT of a few thousand random weights, written in the Hugging Face layout without PyTorch."""

import atexit
import json
import shutil
import string
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

WIDTH, POSITIONS = 16, 48
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "we", "need", "wool", "block", "gold", "blue", "red"]
VOCABULARY = [*WORDS, *string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase), *"?!,'"]
CONFIG = {
    "model_type": "bert",
    "architectures": ["BertForPreTraining"],
    "vocab_size": len(VOCABULARY),
    "hidden_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "max_position_embeddings": POSITIONS,
}


def write_bert(folder, seed=0, *, pooler=True):
    rng, weights = np.random.default_rng(seed), {}

    def add(name, *shape, mean=0.0):
        weights[name] = rng.normal(mean, 0.25, shape).astype(np.float32)

    def dense(name, inputs=WIDTH, outputs=WIDTH):
        add(f"{name}.weight", outputs, inputs)
        add(f"{name}.bias", outputs)

    def norm(name):
        add(f"{name}.LayerNorm.weight", WIDTH, mean=1)
        add(f"{name}.LayerNorm.bias", WIDTH)

    for name, rows in {"word": len(VOCABULARY), "position": POSITIONS, "token_type": 2}.items():
        add(f"embeddings.{name}_embeddings.weight", rows, WIDTH)
    norm("embeddings")
    for layer in (f"encoder.layer.{at}" for at in range(CONFIG["num_hidden_layers"])):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            dense(f"{layer}.attention.{name}")
        dense(f"{layer}.intermediate.dense", outputs=CONFIG["intermediate_size"])
        dense(f"{layer}.output.dense", inputs=CONFIG["intermediate_size"])
        norm(f"{layer}.attention.output")
        norm(f"{layer}.output")
    if pooler:
        dense("pooler.dense")
    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    return str(folder)


def write_sentence_bert(folder, pooling, *after, longest=20):
    """`pooling` is the pooling module's config, and `after` names the modules that follow it."""
    write_bert(folder, pooler=False)
    kinds = ["Transformer", "Pooling", *after]
    modules = [
        {
            "idx": at,
            "name": str(at),
            "path": (at and f"{at}_{kind}") or "",
            "type": f"sentence_transformers.models.{kind}",
        }
        for at, kind in enumerate(kinds)
    ]
    (folder / "1_Pooling").mkdir()
    files = {
        "modules.json": modules,
        "1_Pooling/config.json": {"word_embedding_dimension": WIDTH} | pooling,
        "sentence_bert_config.json": {"max_seq_length": longest},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)


@cache
def shared_bert():
    """The folder of a BERT that no test changes."""
    folder = tempfile.mkdtemp(prefix="made-up-bert-")
    atexit.register(shutil.rmtree, folder)
    return write_bert(Path(folder))
