"""Builds the dataset, fills the text cache, and says what was done."""

import logging
import os
from pathlib import Path

from etils import epath

from mindcraft_jax.data.builder import BuildRequest, Mindcraft
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.summary import BuildSummary
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.options import DEFAULT_OPTIONS, ReadOptions
from mindcraft_jax.game.views import normalise_text
from mindcraft_jax.text.cache import text_vectors

_log = logging.getLogger(__name__)


def build(
    games: epath.PathLike,
    data_dir: epath.PathLike,
    *,
    splits: epath.PathLike | None = None,
    text_encoder: str | None = None,
    skip_invalid: bool = False,
    options: ReadOptions = DEFAULT_OPTIONS,
    workers: int | None = None,
) -> BuildSummary:
    """Replaces the dataset in `data_dir` with `games`, and caches their text if an encoder is named."""
    if workers is not None and workers < 1:
        raise MindCraftError(f"A build needs at least one worker, not {workers}.")
    split_file = None if splits is None else Path(splits)
    Mindcraft.build(BuildRequest(Path(games), split_file, skip_invalid, options, workers), data_dir)
    dataset = Dataset(data_dir)
    if text_encoder is None:
        return BuildSummary(os.fspath(data_dir), dataset.metadata)
    _log.info("The dataset is built. Filling its text cache.")
    texts = (normalise_text(line.text) for game in dataset.games() for line in game.utterances)
    vectors = text_vectors(text_encoder, texts, dataset.text_cache_dir)
    return BuildSummary(os.fspath(data_dir), dataset.metadata, text_encoder, len(vectors))
