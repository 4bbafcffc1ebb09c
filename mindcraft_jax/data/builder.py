"""Builds the dataset: the TFDS builder behind both `mindcraft build` and `tfds build`."""

import dataclasses
import hashlib
import json
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from etils import epath
from tqdm import tqdm

from mindcraft_jax import storage
from mindcraft_jax.data import layout
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.records import Record, fingerprint, from_record, game_features
from mindcraft_jax.data.release import RELEASES, release_of
from mindcraft_jax.data.release_check import ReleaseCheck, check_release
from mindcraft_jax.data.shards import Shard, write_on_threads, write_with_beam
from mindcraft_jax.data.splits import (
    Splits,
    copies_to_leave_out,
    official_splits,
    read_split_file,
    splits_of_games,
)
from mindcraft_jax.data.staging import staged
from mindcraft_jax.encoders.cache import TextCache, text_vectors
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.game.formats.moves import read_label_file
from mindcraft_jax.game.formats.options import DEFAULT_OPTIONS, ReadOptions
from mindcraft_jax.game.formats.origin import NOT_MINECRAFT_NOTE
from mindcraft_jax.game.formats.reading import Corpus, GameSource, find_games, merge_corpora
from mindcraft_jax.game.identity import copy_groups
from mindcraft_jax.game.types import NO_FRAMES, OUR_WORLD, Game
from mindcraft_jax.game.vocabulary import SPLITS

# An hour of play is at most 300 MB of frames. Shards are the same however many workers write them.
_SECONDS_PER_SHARD = 3600

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildSummary:
    """What a build wrote. It prints as a few lines for the user."""

    data_dir: str
    metadata: layout.Metadata
    text_encoder: str | None = None
    texts: int = 0
    release_check: ReleaseCheck | None = None

    def __str__(self) -> str:
        facts = self.metadata
        counts = ", ".join(f"{facts['games'].get(split, 0)} {split}" for split in SPLITS)
        year, check = facts["official_split"], self.release_check
        verdict = f"the official split of {year}" if year else "not the official split"
        if year and check and not check.passed:
            verdict = f"the official split of {year} in name only"
        lines = [
            f"Built {'simulated ' if facts['simulated'] else ''}games into {self.data_dir}: {counts}.",
            f"Splits come from {facts['split_method']}. This is {verdict}.",
        ]
        if check:
            lines.append(check.verdict if check.passed else f"{check.verdict} {_check_advice(check)}")
        if facts.get("outside_minecraft"):
            lines.append(NOT_MINECRAFT_NOTE)
        if facts["left_out"]:
            lines.append(f"Left out, as no split names them: {', '.join(facts['left_out'])}.")
        if copies := facts.get("copies_left_out"):
            pairs = "; ".join(f"{name}, a copy of {kept}" for name, kept in copies.items())
            lines.append(f"Left out, as a game can be in only one split: {pairs}.")
        if facts["skipped"]:
            lines.append(f"Skipped as invalid: {len(facts['skipped'])}.")
        if moves := facts.get("moves"):
            lines += _describe_moves(moves)
        if self.text_encoder:
            lines.append(f"Texts cached for {self.text_encoder}: {self.texts}.")
        return "\n".join(map(printable, [*lines, f"Fingerprint: {facts['fingerprint']}"]))


def _check_advice(check: ReleaseCheck) -> str:
    return f"`mindcraft check GAMES --release {check.release}` lists every difference."


def _describe_moves(moves: layout.MoveCounts) -> list[str]:
    lines = [f"Dialogue moves: {moves['labelled']} of {moves['lines']} lines are labelled."]
    if unmatched := moves["unmatched"]:
        lines.append(f"Labels that match no line ({len(unmatched)}): {_abbreviate(unmatched, '; ')}")
    if absent := moves["absent"]:
        lines.append(f"Labelled games that were not found ({len(absent)}): {_abbreviate(absent)}")
    return lines


def _abbreviate(names: Sequence[str], between: str = ", ") -> str:
    return between.join([*names[:3], "..."] if names[3:] else names)


def build(
    games: epath.PathLike | Sequence[epath.PathLike],
    data_dir: epath.PathLike,
    *,
    splits: epath.PathLike | None = None,
    moves: epath.PathLike | None = None,
    text_encoder: str | None = None,
    skip_invalid: bool = False,
    options: ReadOptions = DEFAULT_OPTIONS,
    workers: int | None = None,
    file_format: str = layout.ARRAY_RECORD,
) -> BuildSummary:
    """Writes games as a dataset, which replaces any earlier one once it is whole.

    Args:
        games: A folder of games, a transcript file or a zip, or a list of these.
        data_dir: A folder or `gs://` path for the dataset.
        splits: A file like the authors' `dataset_splits.json`, or `"2021"` or `"2023"` for that release's
            games alone. The default is the games' own splits, and the official one for the release's games.
        moves: A file of dialogue moves, like the authors' `dialogue_move_labels.json`.
        text_encoder: An encoder whose vectors of the chat are then cached in the dataset.
        skip_invalid: Leaves out games that cannot be read. Otherwise one such game stops the build.
        options: How the games are read.
        workers: How many shards are written at once. The default is one for each core, up to 8.
        file_format: `array_record`, or `tfrecord` for `tfds.load`.

    Returns:
        A summary to print, with the dataset's `metadata`.
    """
    if workers is not None and workers < 1:
        raise MindCraftError(f"A build needs at least one worker, not {workers}.")
    named = None if splits is None else official_splits(str(splits)) if splits in RELEASES else Path(splits)
    paths = (Path(games),) if isinstance(games, str | os.PathLike) else tuple(map(Path, games))
    if not paths:
        raise MindCraftError("No games were given.")
    label_file = None if moves is None else Path(moves)
    request = BuildRequest(
        paths, named, skip_invalid, options, workers, _parse_file_format(file_format), label_file
    )
    if text_encoder is not None:  # An encoder that does not load is refused before anything is replaced.
        TextCache(text_encoder, storage.absolute(data_dir) / layout.TEXT_CACHE).vectors([])
    Mindcraft.build(request, data_dir)
    dataset = Dataset(data_dir)
    summary = BuildSummary(os.fspath(data_dir), dataset.metadata, release_check=dataset.release_check)
    if text_encoder is None:
        return summary
    _log.info("The dataset is built. Filling its text cache.")
    texts = (line.text for game in dataset.games() for line in game.utterances)
    vectors = text_vectors(text_encoder, texts, dataset.text_cache_dir)
    return dataclasses.replace(summary, text_encoder=text_encoder, texts=len(vectors))


@dataclass(frozen=True)
class BuildRequest:
    """The arguments of `build`, once they are parsed."""

    games: tuple[Path, ...]
    splits: Splits | Path | None = None
    skip_invalid: bool = False
    options: ReadOptions = DEFAULT_OPTIONS
    workers: int | None = None
    file_format: tfds.core.FileFormat = tfds.core.FileFormat.ARRAY_RECORD
    label_file: Path | None = None


@dataclass(frozen=True)
class BuildPlan:
    """The splits and shards of a build. Its first pass decides them from the logs, without the video."""

    splits: Splits
    shards: dict[str, list[list[GameSource]]]
    """Each split's shards, with the games in the order of their names."""
    left_out: list[str]
    absent: list[str]
    invalid: list[str]
    """A message for each game that could not be read."""
    unmatched_labels: list[str]
    absent_labelled: list[str]
    copies_left_out: dict[str, str]


def _plan_build(corpora: Sequence[Corpus], request: BuildRequest) -> BuildPlan:
    sources = merge_corpora(corpora)
    names = {source.name for source in sources}
    labels = read_label_file(request.label_file) if request.label_file else {}
    sources = [one.changed_by(labels[one.name].attach) if one.name in labels else one for one in sources]
    sources_of_splits = [request.splits] if request.splits else [one.split_file for one in corpora]
    lists = [
        read_split_file(one, names) if isinstance(one, Path) else one for one in sources_of_splits if one
    ]
    from_file = max(lists, key=lambda splits: len(names & splits.by_game.keys()), default=None)
    readable, invalid = _read_logs(sources, request.options)
    splits = from_file or splits_of_games([game for _, game in readable])
    copies = copies_to_leave_out([game for _, game in readable], splits)
    kept = [(source, game) for source, game in readable if game.name not in copies]
    shards = {
        split: _into_shards(
            [(source, game) for source, game in kept if splits.by_game.get(game.name) == split]
        )
        for split in SPLITS
    }
    left_out = [game.name for _, game in readable if game.name not in splits.by_game]
    unmatched = [
        one for _, game in readable if game.name in labels for one in labels[game.name].unmatched(game)
    ]
    absent = sorted(splits.by_game.keys() - names)
    return BuildPlan(
        splits, shards, left_out, absent, invalid, unmatched, sorted(labels.keys() - names), copies
    )


def _read_logs(
    sources: Sequence[GameSource], options: ReadOptions
) -> tuple[list[tuple[GameSource, Game]], list[str]]:
    without_video = dataclasses.replace(options, video=False)
    readable, invalid = [], []
    for source in tqdm(sources, "Reading logs", unit="game", disable=None, delay=2, leave=False):
        try:
            readable.append((source, source.read(without_video)))
        except MindCraftError as error:
            invalid.append(str(error))
    return sorted(readable, key=lambda pair: pair[1].name), invalid


def _into_shards(games: list[tuple[GameSource, Game]]) -> list[list[GameSource]]:
    shards, elapsed = defaultdict(list), 0
    for source, game in games:
        shards[elapsed // _SECONDS_PER_SHARD].append(source)
        elapsed += game.seconds
    return list(shards.values())


class Mindcraft(tfds.core.ShardBasedBuilder):
    """The TFDS builder, which writes one record a game. Given games, it always builds afresh."""

    name = layout.NAME
    VERSION = tfds.core.Version(layout.VERSION)
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Run `mindcraft download GAMES`, then pass `--manual_dir GAMES`: "
        "a folder of games, a zip of one, or a transcript file."
    )

    _request: BuildRequest
    _plan: BuildPlan

    def __init__(self, *, file_format: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._format_to_build = _parse_file_format(file_format or layout.ARRAY_RECORD)
        self._original_state["file_format"] = self._format_to_build  # All that TFDS pickles.
        if not self.info.initialized:  # A dataset that is there is read in its own format.
            self.info.set_file_format(self._format_to_build, override=True)

    def _info(self) -> tfds.core.DatasetInfo:
        return self.dataset_info_from_configs(
            description="Games of MindCraft (Bara, CH-Wang and Chai, EMNLP 2021), one record a game.",
            features=game_features(),
            homepage="https://github.com/sled-group/MindCraft",
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    @classmethod
    def build(
        cls,
        request: BuildRequest,
        data_dir: epath.PathLike,
        config: tfds.download.DownloadConfig | None = None,
        check: Callable[[Dataset], None] = lambda staged: None,
    ) -> None:
        """Replaces the dataset in `data_dir`, unless the build fails or `check` refuses the new dataset."""
        if request.file_format.value == layout.TFRECORD and not find_spec("tensorflow"):
            raise MindCraftError(
                "TensorFlow writes TFRecord files: run pip install '.[tfds]' in the checkout."
            )
        with ExitStack() as unpacked:
            corpora = [unpacked.enter_context(find_games(path, request.options)) for path in request.games]
            plan = _plan_build(corpora, request)
            if plan.invalid and not request.skip_invalid:
                _log.info("Some games are invalid. Checking the others' videos, to list every problem.")
            with staged(storage.absolute(data_dir)) as staging:
                builder = cls(data_dir=staging, file_format=request.file_format)
                builder._request, builder._plan = request, plan
                super(Mindcraft, builder).download_and_prepare(download_config=config)
                check(Dataset(staging))

    def download_and_prepare(
        self,
        *,
        download_dir: epath.PathLike | None = None,
        download_config: tfds.download.DownloadConfig | None = None,
        file_format: Any = None,
        **_: Any,
    ) -> None:
        """Builds afresh. TFDS would reuse any dataset of this version, though the games may have changed."""
        file_format = _parse_file_format(file_format or self._format_to_build)
        config = download_config or tfds.download.DownloadConfig()
        if config.download_mode == tfds.download.GenerateMode.UPDATE_DATASET_INFO:
            return super().download_and_prepare(download_config=config)
        default = epath.Path(download_dir or self.data_dir_root / "downloads") / "manual"
        if config.manual_dir is None and not default.exists():
            if self.is_prepared() and not config.download_mode.overwrite_dataset:
                return _log.warning("No --manual_dir was given, so %s stays as it is.", self.data_dir)
            raise MindCraftError(f"No games were given. {self.MANUAL_DOWNLOAD_INSTRUCTIONS}")
        request = BuildRequest((Path(config.manual_dir or default),), file_format=file_format)
        self.build(request, self.data_dir_root, config)
        self.info.set_file_format(file_format, override=True, override_if_initialized=True)
        self.info.read_from_directory(self.data_dir)
        check = Dataset(self.data_dir_root).release_check
        _log.info("%s", BuildSummary(str(self.data_dir_root), self.info.metadata, release_check=check))

    def is_prepared(self) -> bool:
        """Says whether a dataset is there. TFDS would read brackets in a folder's name as a pattern."""
        return storage.exists(self.data_path / layout.METADATA_FILE)

    def _as_dataset(self, *args: Any, **kwargs: Any) -> Any:
        if self.info.file_format.value != layout.TFRECORD:
            raise MindCraftError(
                f"`tfds.load` reads TFRecord, and {self.data_dir} holds ArrayRecord. Use `tfds.data_source`, "
                "or build again with `mindcraft build --file-format tfrecord`."
            )
        return super()._as_dataset(*args, **kwargs)

    def _log_download_bytes(self) -> None:
        """Prints nothing, where TFDS would print the staging folder's name to standard output."""

    _log_download_done = _log_download_bytes

    def _shard_iterators_per_split(self, dl_manager: Any) -> Mapping[str, Sequence[Shard]]:
        options, file_format = self._request.options, self._request.file_format
        return {
            split: [
                Shard(split, sources, options, self.data_path / f"{split}-{index}.unnamed", file_format)
                for index, sources in enumerate(groups)
            ]
            for split, groups in self._plan.shards.items()
        }

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        by_split = self._shard_iterators_per_split(dl_manager)
        shards = [shard for group in by_split.values() for shard in group]
        if download_config.beam_runner or download_config.beam_options:
            write_with_beam(shards, download_config.beam_runner, download_config.beam_options)
        else:
            write_on_threads(shards, self._request.workers)
        invalid = self._plan.invalid + [message for shard in shards for message in shard.invalid]
        records = [record for shard in shards for record in shard.records]
        self._refuse_if_unusable(records, invalid)
        infos = [self._name_shards(split, group) for split, group in by_split.items()]
        self.info.set_splits(tfds.core.SplitDict([info for info in infos if info.shard_lengths]))
        outline = _outline(shards)
        (self.data_path / layout.OUTLINE_FILE).write_bytes(outline)
        metadata = self._metadata(records, invalid, outline)
        self.info.metadata.update(metadata)
        _log_warnings(metadata, records)

    def _refuse_if_unusable(self, records: list[Record], invalid: list[str]) -> None:
        listing = "".join(f"\n  {message}" for message in invalid)
        if invalid and not records:
            raise MindCraftError(f"No game could be built, so nothing was written:{listing}")
        if invalid and not self._request.skip_invalid:
            raise MindCraftError(
                f"Invalid games ({len(invalid)}), so nothing was written. Mend them, or leave them out "
                f"with `mindcraft build --skip-invalid`:{listing}"
            )
        if not records:
            paths = " and ".join(map(str, self._request.games))
            raise MindCraftError(f"None of the games in {paths} is named by {self._plan.splits.method}.")
        if self._request.options.strict and (year := release_of(record["name"] for record in records)):
            check = check_release((from_record(record, lambda _: NO_FRAMES) for record in records), year)
            if not check.passed:
                raise MindCraftError(f"{check.verdict} {_check_advice(check)} (An error under --strict.)")

    def _name_shards(self, split: str, shards: Sequence[Shard]) -> tfds.core.SplitInfo:
        """Gives the shards their final names, which count those that skipped games have not left empty."""
        template = self._get_filename_template(split_name=split)
        for shard in shards:
            if not shard.records:
                shard.path.unlink()
        kept = [shard for shard in shards if shard.records]
        for index, shard in enumerate(kept):
            shard.path = shard.path.rename(template.sharded_filepath(shard_index=index, num_shards=len(kept)))
        return tfds.core.SplitInfo(
            name=split,
            shard_lengths=[len(shard.records) for shard in kept],
            num_bytes=sum(shard.path.stat().length for shard in kept),
            filename_template=template,
        )

    def _metadata(self, records: list[Record], invalid: list[str], outline: bytes) -> layout.Metadata:
        metadata = layout.Metadata(
            format_version=layout.FORMAT_VERSION,
            fingerprint=fingerprint(records),
            outline_sha256=hashlib.sha256(outline).hexdigest(),
            games={split: info.num_examples for split, info in self.info.splits.items()},
            simulated=any(record["simulated"] for record in records),
            split_method=self._plan.splits.method,
            official_split=self._plan.splits.official([record["name"] for record in records]),
            left_out=self._plan.left_out,
            absent=self._plan.absent,
            skipped=invalid,
            warnings={record["name"]: record["warnings"] for record in records if record["warnings"]},
            outside_minecraft=any(record["played_in"] == OUR_WORLD for record in records),
            copies=_copies(records),
            copies_left_out=self._plan.copies_left_out,
        )
        moves = [move for record in records for move in record["utterances"]["move"]]
        if any(moves) or self._request.label_file:
            metadata["moves"] = layout.MoveCounts(
                lines=len(moves),
                labelled=sum(map(bool, moves)),
                unmatched=self._plan.unmatched_labels,
                absent=self._plan.absent_labelled,
            )
        return metadata


def _outline(shards: Sequence[Shard]) -> bytes:
    return "".join(
        json.dumps({"shard": shard.path.name, "index": index, "record": record}, separators=(",", ":")) + "\n"
        for shard in shards
        for index, record in enumerate(shard.records)
    ).encode()


def _parse_file_format(file_format: str | tfds.core.FileFormat) -> tfds.core.FileFormat:
    name = getattr(file_format, "value", file_format)
    if name not in layout.FILE_FORMATS:
        raise MindCraftError(f"This dataset is written as {' or '.join(layout.FILE_FORMATS)}, not as {name}.")
    return tfds.core.FileFormat(name)


def _copies(records: Sequence[Record]) -> list[dict[str, str]]:
    groups = copy_groups(from_record(record, lambda _: NO_FRAMES) for record in records)
    return [{game.name: game.split or "" for game in group} for group in groups if len(group) > 1]


def _log_warnings(metadata: layout.Metadata, records: Sequence[Record]) -> None:
    for game, warnings in metadata["warnings"].items():
        for warning in warnings:
            _log.warning("%s: %s", game, warning)
    for cause in metadata["skipped"]:
        _log.warning("Skipped: %s", cause)
    if absent := metadata["absent"]:
        _log.warning("Games in the split file that were not found (%d): %s", len(absent), _abbreviate(absent))
    if "train" not in metadata["games"]:
        _log.warning("No game is in the train split, so this dataset serves for evaluation only.")
    for group in metadata["copies"]:
        games = ", ".join(f"{name} ({split})" for name, split in group.items())
        _log.warning("One game has several names: %s. It counts more than once.", games)
    if not metadata["official_split"] and release_of(record["name"] for record in records):
        _log.warning(
            "The authors' release has some of these games, but this is not its official split, so scores are "
            "not comparable with published ones. `--splits 2021` or `--splits 2023` gives the official one."
        )
