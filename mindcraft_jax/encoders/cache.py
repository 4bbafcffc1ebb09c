"""The cache of text vectors, through which each text is encoded only once."""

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
_TEXTS_PER_CHUNK = 4096  # A killed job loses at most this much work.
_TEXTS_CHECKED = 32

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TextVectors:
    """The vector of each text, looked up by the text as it was typed."""

    width: int
    _by_text: Mapping[str, np.ndarray]
    _normalise: Callable[[str], str]

    def __getitem__(self, text: str) -> Float32[np.ndarray, " width"]:
        return self._by_text[self._normalise(text)]

    def __len__(self) -> int:
        return len(self._by_text)


def text_vectors(
    encoder_name: str, texts: Iterable[str], cache_dir: epath.PathLike | None, pooling: str = encoders.AUTO
) -> TextVectors:
    """Returns the vectors of `texts`, given as they were typed, and adds the new ones to the cache."""
    return TextCache(encoder_name, cache_dir, pooling, read_only=False).vectors(texts)


class TextCache:
    """Serves text vectors from a cache. A pretrained encoder is loaded only when a text is missing."""

    def __init__(
        self,
        encoder_name: str,
        cache_dir: epath.PathLike | None,
        pooling: str = encoders.AUTO,
        *,
        read_only: bool = True,
    ) -> None:
        self._name, self._read_only = encoder_name, read_only
        self._pooling = self._cached_pooling(pooling, cache_dir)
        self._normalise = str if encoders.takes_raw_text(encoder_name, self._pooling) else normalise_text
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
        """The hash of a pretrained encoder's files, or its Hub revision. It is empty for a class."""
        return self._pretrained.identity if self._pretrained else ""

    @property
    def encoder(self) -> encoders.TextEncoder:
        if self._encoder is None:
            loaded = encoders.load_text_encoder(self._name, self._pooling)
            if self._pretrained:
                self._pretrained.confirm_revision()
            self._encoder = loaded
        return self._encoder

    def load_model(self) -> None:
        """Loads the encoder now, so that the first line of a live game does not wait for it."""
        self.encoder.encode([""])

    def vectors(self, texts: Iterable[str]) -> TextVectors:
        wanted = set(map(self._normalise, texts))
        missing = sorted(wanted - self._known.keys())
        if missing and not self._read_only:
            _log.info("Encoding %d texts with %s", len(missing), self._name)
        for start in range(0, len(missing), _TEXTS_PER_CHUNK):
            chunk = missing[start : start + _TEXTS_PER_CHUNK]
            self._store(chunk, self.encoder.encode(chunk))
        if self._width is None:  # With no text at all, an empty chunk still records the width.
            self._store([], np.empty((0, self.encoder.width), np.float32))
        assert self._width is not None
        return TextVectors(self._width, {text: self._known[text] for text in wanted}, self._normalise)

    def sample(self, *, load: bool = True) -> np.ndarray | None:
        """Returns the vectors of SAMPLE, or None if they are not cached and `load` is false."""
        if self._pretrained and (cached := self._pretrained.read("sample", "vectors")):
            return cached[0]
        if self._encoder is None and not load:
            return None
        vectors = np.asarray(self.encoder.encode(list(map(self._normalise, SAMPLE))))
        if self._pretrained:
            self._pretrained.write("sample", vectors=vectors)
        return vectors

    def _open(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._width: int | None = None
        self._known: dict[str, np.ndarray] = {}
        for name in filter(_CHUNK_NAME.fullmatch, chunks.names()):
            if chunk := chunks.read(name, "texts", "vectors"):
                self._add_to_memory(json.loads(chunk[0].tobytes()), chunk[1])

    def _open_for_class(self, cache_dir: epath.PathLike | None) -> None:
        """Opens a class's cache. Its source may not show a change, so some texts are encoded to check."""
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

    def _store(self, texts: list[str], vectors: np.ndarray) -> None:
        self._add_to_memory(texts, vectors := np.asarray(vectors))
        if self._pretrained and not self._read_only:
            self.sample()  # now, while the encoder is loaded
        listing = json.dumps(texts).encode()
        name = hashlib.sha256(listing).hexdigest()[:32]
        self._chunks.write(name, texts=np.frombuffer(listing, np.uint8), vectors=vectors)

    def _add_to_memory(self, texts: list[str], vectors: np.ndarray) -> None:
        self._width = vectors.shape[1]
        self._known.update(zip(texts, vectors, strict=True))

    def _cached_pooling(self, pooling: str, cache_dir: epath.PathLike | None) -> str:
        """Resolves `auto` and caches the result, so that a filled cache works without the model's files."""
        if not encoders.pooling_needs_files(self._name, pooling) or Path(self._name).expanduser().is_dir():
            return encoders.settled_pooling(self._name, pooling)
        notes = Chunks(cache_dir, encoders.cache_key(self._name, encoders.OWN), read_only=self._read_only)
        if cached := notes.read("auto", "pooling"):
            return str(cached[0])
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
