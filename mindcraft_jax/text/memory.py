"""Text vectors for texts that arrive a few at a time."""

from collections.abc import Iterable
from functools import cached_property

from etils import epath

from mindcraft_jax.text import encoders
from mindcraft_jax.text.cache import TextVectors, read_cache


class TextMemory:
    """Starts from a cache, which it never writes, and loads the encoder at the first text not in it."""

    def __init__(self, encoder_name: str, cache_dir: epath.PathLike | None) -> None:
        self._name = encoder_name
        self._width, self._known = read_cache(encoder_name, cache_dir)

    @cached_property
    def encoder(self) -> encoders.TextEncoder:
        return encoders.load_text_encoder(self._name)

    def vectors(self, texts: Iterable[str]) -> TextVectors:
        if missing := sorted(set(texts) - self._known.keys()):
            self._known.update(zip(missing, self.encoder.encode(missing), strict=True))
        return TextVectors(self._width or self.encoder.width, self._known)
