"""Text in, BERT's pooled output out."""

from collections import defaultdict
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float32
from tqdm import tqdm

from mindcraft_jax.text.bert import Bert
from mindcraft_jax.text.bert_weights import load_bert, read_config
from mindcraft_jax.text.encoders import TextEncoder
from mindcraft_jax.text.model_files import ModelFiles

_SHORTEST_PADDING = 8
_TOKENS_A_BATCH = 512


class BertEncoder(TextEncoder):
    """Text longer than the model's positions is cut short."""

    def __init__(self, name: str) -> None:
        files = ModelFiles(name)
        config = read_config(files)
        self.width = config.hidden_size
        self._max_tokens = config.max_position_embeddings
        self._model = load_bert(files, config)
        self._tokenizer = files.tokenizer()
        if len(self._tokenizer) > config.vocab_size:
            raise files.error("its tokenizer has more words than its weights.")

    def encode(self, texts: Sequence[str]) -> Float32[np.ndarray, "text width"]:
        tokens = [self._tokenise(text) for text in texts]
        by_length = defaultdict(list)
        for index, row in enumerate(tokens):
            by_length[self._padded_length(len(row))].append(index)
        vectors = np.empty((len(texts), self.width), np.float32)
        with tqdm(total=len(texts), desc="Encoding", unit="text", disable=None, delay=2, leave=False) as bar:
            for length, indices in by_length.items():
                # One shape a length, so a vector does not depend on its neighbours. A lone text, as in
                # a live game, should not wait for a whole batch of padding.
                rows = 1 if len(texts) == 1 else max(1, _TOKENS_A_BATCH // length)
                for start in range(0, len(indices), rows):
                    batch = indices[start : start + rows]
                    vectors[batch] = self._run([tokens[index] for index in batch], (rows, length))
                    bar.update(len(batch))
        return vectors

    def _tokenise(self, text: str) -> list[int]:
        # Half an emoji, which JSON can hold, is not valid Unicode. BERT drops such characters anyway.
        valid = text.encode(errors="ignore").decode()
        return self._tokenizer(valid, truncation=True, max_length=self._max_tokens)["input_ids"]

    def _padded_length(self, length: int) -> int:
        return min(max(1 << (length - 1).bit_length(), _SHORTEST_PADDING), self._max_tokens)

    def _run(self, rows: list[list[int]], shape: tuple[int, int]) -> np.ndarray:
        tokens, mask = np.zeros(shape, np.int32), np.zeros(shape, bool)
        for at, row in enumerate(rows):
            tokens[at, : len(row)], mask[at, : len(row)] = row, True
        return np.asarray(_pooled(self._model, tokens, mask))[: len(rows)]


@jax.jit
def _pooled(model: Bert, tokens: jax.Array, mask: jax.Array) -> jax.Array:
    # GPUs and TPUs would otherwise round the products, and a cache would depend on where it was filled.
    with jax.default_matmul_precision("highest"):
        return model(tokens, mask)
