"""Text vectors, each computed once."""

import hashlib
import itertools
import json
import logging
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from etils import epath
from jaxtyping import Float32

from mindcraft_jax.encoders import encoders
from mindcraft_jax.encoders.chunks import Chunks, ModelChunks
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.views import normalise_text
from mindcraft_jax.outside_code import source_digest

SAMPLE = (
    "Hi! What do you need?",
    "put the RED wool on blue to make gold",
    "I don't know how to make iron, do you?",
    "ok, done",
)
"""Runs pin an encoder by its vectors for these lines, so they must never change."""

_CHUNK_NAME = re.compile(r"[0-9a-f]{32}")
_TEXTS_A_CHUNK = 4096  # A killed job loses at most this much work.
_TEXTS_CHECKED = 32

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TextVectors:
    """The vector of each text, looked up by the text as it was typed."""

    width: int
    _by_text: Mapping[str, np.ndarray]
    _as_encoded: Callable[[str], str]

    def __getitem__(self, text: str) -> Float32[np.ndarray, " width"]:
        return self._by_text[self._as_encoded(text)]

    def __len__(self) -> int:
        return len(self._by_text)


def text_vectors(
    encoder_name: str, texts: Iterable[str], cache_dir: epath.PathLike | None, pooling: str = encoders.AUTO
) -> TextVectors:
    """The vectors of `texts`, which are as typed."""
    return TextMemory(encoder_name, cache_dir, pooling, read_only=False).vectors(texts)


class TextMemory:
    """Starts from a cache. A pretrained encoder is loaded at the first text that is not in it."""

    def __init__(
        self,
        encoder_name: str,
        cache_dir: epath.PathLike | None,
        pooling: str = encoders.AUTO,
        *,
        read_only: bool = True,
    ) -> None:
        self._name, self._read_only = encoder_name, read_only
        self._pooling = self._remembered_pooling(pooling, cache_dir)
        self._as_encoded = str if encoders.takes_raw_text(encoder_name, self._pooling) else normalise_text
        self._encoder: encoders.TextEncoder | None = None
        self._pretrained: ModelChunks | None = None
        if encoders.is_pretrained(encoder_name):
            key = encoders.cache_key(encoder_name, self._pooling)
            self._pretrained = ModelChunks(cache_dir, encoder_name, key, read_only=read_only)
            self._open(self._pretrained)
        else:
            self._open_for_class(cache_dir)

    @property
    def identity(self) -> str:
        """Stands for a pretrained encoder's files or revision. It is empty for a class."""
        return self._pretrained.identity if self._pretrained else ""

    @property
    def encoder(self) -> encoders.TextEncoder:
        if self._encoder is None:
            loaded = encoders.load_text_encoder(self._name, self._pooling)
            if self._pretrained:
                self._pretrained.confirm_revision()
            self._encoder = loaded
        return self._encoder

    def vectors(self, texts: Iterable[str]) -> TextVectors:
        wanted = set(map(self._as_encoded, texts))
        missing = sorted(wanted - self._known.keys())
        if missing and not self._read_only:
            _log.info("Encoding %d texts with %s", len(missing), self._name)
        for start in range(0, len(missing), _TEXTS_A_CHUNK):
            chunk = missing[start : start + _TEXTS_A_CHUNK]
            self._keep(chunk, self.encoder.encode(chunk))
        if self._width is None:  # With no text at all, an empty chunk still records the width.
            self._keep([], np.empty((0, self.encoder.width), np.float32))
        assert self._width is not None
        return TextVectors(self._width, {text: self._known[text] for text in wanted}, self._as_encoded)

    def sample(self, *, load: bool = True) -> np.ndarray | None:
        """The vectors of SAMPLE. None if they need a pretrained encoder that is not to be loaded."""
        if self._pretrained and (noted := self._pretrained.read("sample", "vectors")):
            return noted[0]
        if self._encoder is None and not load:
            return None
        vectors = np.asarray(self.encoder.encode(list(map(self._as_encoded, SAMPLE))))
        if self._pretrained:
            self._pretrained.write("sample", vectors=vectors)
        return vectors

    def _open(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._width: int | None = None
        self._known: dict[str, np.ndarray] = {}
        for name in filter(_CHUNK_NAME.fullmatch, chunks.names()):
            if chunk := chunks.read(name, "texts", "vectors"):
                self._learn(json.loads(chunk[0].tobytes()), chunk[1])

    def _open_for_class(self, cache_dir: epath.PathLike | None) -> None:
        """Its source does not show all that a class depends on, so some cached texts are encoded again."""
        source = source_digest(type(self.encoder))
        for generation in itertools.count():
            key = hashlib.sha256(f"{self._name} {source} {generation}".encode()).hexdigest()
            self._open(Chunks(cache_dir, key, read_only=self._read_only))
            texts = sorted(self._known)[:: len(self._known) // _TEXTS_CHECKED + 1]
            if not texts:
                self._width = None
                return
            cached, fresh = np.array([self._known[text] for text in texts]), self.encoder.encode(texts)
            if cached.shape == np.shape(fresh) and np.allclose(cached, fresh, atol=1e-4 * abs(cached).max()):
                return

    def _keep(self, texts: list[str], vectors: np.ndarray) -> None:
        self._learn(texts, vectors := np.asarray(vectors))
        if self._pretrained and not self._read_only:
            self.sample()  # now, while the encoder is loaded
        listing = json.dumps(texts).encode()
        name = hashlib.sha256(listing).hexdigest()[:32]
        self._chunks.write(name, texts=np.frombuffer(listing, np.uint8), vectors=vectors)

    def _learn(self, texts: list[str], vectors: np.ndarray) -> None:
        self._width = vectors.shape[1]
        self._known.update(zip(texts, vectors, strict=True))

    def _remembered_pooling(self, pooling: str, cache_dir: epath.PathLike | None) -> str:
        """The cache notes what `auto` came to, so that a filled one serves without the model's files."""
        if not encoders.needs_looking_up(self._name, pooling) or Path(self._name).expanduser().is_dir():
            return encoders.settled_pooling(self._name, pooling)
        notes = Chunks(cache_dir, encoders.cache_key(self._name, encoders.OWN), read_only=self._read_only)
        if noted := notes.read("auto", "pooling"):
            return str(noted[0])
        try:
            pooling = encoders.settled_pooling(self._name, pooling)
        except MindCraftError as error:
            if not Chunks(cache_dir, encoders.cache_key(self._name, encoders.POOLER)).names():
                raise
            raise MindCraftError(
                f"{error} For the vectors in the cache, give text_pooling=pooler."
            ) from error
        notes.write("auto", pooling=np.array(pooling))
        return pooling
