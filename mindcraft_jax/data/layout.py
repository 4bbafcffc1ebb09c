"""Where a dataset's files lie inside a data folder, and what its metadata holds."""

from typing import TypedDict

NAME = "mindcraft"
FORMAT_VERSION = 1
VERSION = f"{FORMAT_VERSION}.0.0"
METADATA_FILE = "metadata.json"  # TFDS's name
OUTLINE_FILE = "outline.jsonl"
TEXT_CACHE = "text_cache"


class Metadata(TypedDict):
    format_version: int
    fingerprint: str
    outline_sha256: str
    games: dict[str, int]
    """How many there are in each split that has any."""
    simulated: bool
    split_method: str
    official_split: str | None
    left_out: list[str]
    """Games that no split names."""
    absent: list[str]
    """Games that the split file names, but that were not found."""
    skipped: list[str]
    """Why each invalid game was skipped."""
    warnings: dict[str, list[str]]
    """What the reader tolerated, by game."""
