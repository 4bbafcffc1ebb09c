"""Builds the dataset, fills the text cache, and says what was done."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from etils import epath

from mindcraft_jax.data.builder import BuildRequest, Mindcraft
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.layout import Metadata
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.options import DEFAULT_OPTIONS, ReadOptions
from mindcraft_jax.game.views import normalise_text
from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.text.cache import text_vectors

_WHERE_TO_GET = (
    "For that, pass dataset_splits.json from https://github.com/sled-group/MindCraft with --splits."
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildSummary:
    """Prints as a few lines for the user."""

    data_dir: str
    metadata: Metadata
    text_encoder: str | None = None
    texts: int = 0

    def __str__(self) -> str:
        facts = self.metadata
        counts = ", ".join(f"{facts['games'].get(split, 0)} {split}" for split in SPLITS)
        year = facts["official_split"]
        verdict = f"the official split of {year}." if year else f"not the official split. {_WHERE_TO_GET}"
        lines = [
            f"Built {'simulated ' if facts['simulated'] else ''}games into {self.data_dir}: {counts}.",
            f"Splits come from {facts['split_method']}. This is {verdict}",
        ]
        if facts["left_out"]:
            lines.append(f"Left out, as no split names them: {', '.join(facts['left_out'])}.")
        if facts["skipped"]:
            lines.append(f"Skipped as invalid: {len(facts['skipped'])}.")
        if self.text_encoder:
            lines.append(f"Texts cached for {self.text_encoder}: {self.texts}.")
        return "\n".join([*lines, f"Fingerprint: {facts['fingerprint']}"])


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
