"""What a build tells its user."""

import logging
from dataclasses import dataclass

from mindcraft_jax.data.layout import Metadata
from mindcraft_jax.game.vocabulary import SPLITS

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


def log_warnings(metadata: Metadata) -> None:
    for game, warnings in metadata["warnings"].items():
        for warning in warnings:
            _log.warning("%s: %s", game, warning)
    for cause in metadata["skipped"]:
        _log.warning("Skipped: %s", cause)
    if absent := metadata["absent"]:
        some = ", ".join(absent[:3]) + (", ..." if absent[3:] else "")
        _log.warning("Games in the split file that were not found (%d): %s", len(absent), some)
    if "train" not in metadata["games"]:
        _log.warning("No game is in the train split, so this dataset serves for evaluation only.")
