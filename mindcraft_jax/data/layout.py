"""Names a dataset's files inside a data folder, and defines what its metadata holds."""

import re
from typing import NotRequired, TypedDict

NAME = "mindcraft"
FORMAT_VERSION = 1
VERSION = f"{FORMAT_VERSION}.0.0"
# The names that TFDS gives these three.
METADATA_FILE, INFO_FILE, FEATURES_FILE = "metadata.json", "dataset_info.json", "features.json"
OUTLINE_FILE = "outline.jsonl"
ARRAY_RECORD, TFRECORD = FILE_FORMATS = ("array_record", "tfrecord")
SHARD_NAME = re.compile(rf"{NAME}-[a-z]+\.({'|'.join(FILE_FORMATS)})-\d+-of-\d+")
TEXT_CACHE = "text_cache"


class MoveCounts(TypedDict):
    lines: int
    labelled: int
    unmatched: list[str]
    """The label file's entries that fit no line of their game."""
    absent: list[str]
    """Games that the label file has, but that were not read."""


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
    outside_minecraft: NotRequired[bool]
    """Whether any game was played in this project's own world. Early datasets lack this key and the next."""
    copies: NotRequired[list[dict[str, str]]]
    """Each group of games with the same content: their splits, by name."""
    copies_left_out: NotRequired[dict[str, str]]
    """Games that have a copy in a more held-out split, each with that copy."""
    moves: NotRequired[MoveCounts]
    """It is present if any line has a dialogue move, or a label file was given."""
