"""Decodes the video and writes the shards, on threads or through Apache Beam, in a build's second pass."""

import dataclasses
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import Any

import tensorflow_datasets as tfds
from etils import epath
from tqdm import tqdm

from mindcraft_jax.data.cores import usable_cores
from mindcraft_jax.data.records import Record, game_features, to_example, to_record
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.reading import GameSource, ReadOptions

_MOST_DEFAULT_WORKERS = 8  # Each holds a game's video in memory.


@dataclass
class Shard:
    """TFDS's generator of one shard's examples. Running it fills `records` and `invalid`."""

    split: str
    sources: list[GameSource]
    options: ReadOptions
    path: epath.Path
    file_format: tfds.core.FileFormat
    records: list[Record] = field(default_factory=list)
    invalid: list[str] = field(default_factory=list)

    def __call__(self) -> Iterator[tuple[str, Record]]:
        self.records, self.invalid = [], []
        for source in self.sources:
            try:
                yield source.name, self._example(source)
            except MindCraftError as error:
                self.invalid.append(str(error))

    def _example(self, source: GameSource) -> Record:
        game = dataclasses.replace(source.read(self.options), split=self.split)
        frames = {camera: video.load() for camera, video in game.videos.items()}
        self.records.append(to_record(game, frames))
        return to_example(self.records[-1], frames)

    def write(self, after_game: Callable[[], object] = lambda: None) -> None:
        """Writes a game at a time. TFDS's ShardWriter would keep all in memory, to count them."""
        features = game_features()

        def serialised() -> Iterator[tuple[str, bytes]]:
            for name, example in self():
                yield name, features.serialize_example(example)
                del example  # Not held while the next game is decoded.
                after_game()

        try:
            tfds.core.file_adapters.ADAPTER_FOR_FORMAT[self.file_format].write_examples(
                self.path, serialised()
            )
        except self._write_error() as error:
            raise OSError(f"Cannot write {self.path}: {error}") from error

    def _write_error(self) -> type[Exception]:
        """Returns the type of error with which the writer reports a failure, such as a full disk."""
        if self.file_format == tfds.core.FileFormat.TFRECORD:
            import tensorflow as tf

            return tf.errors.OpError
        return RuntimeError


def write_on_threads(shards: Sequence[Shard], workers: int | None) -> None:
    """Writes the shards on threads, which run in parallel while decoding and cannot outlive a kill."""
    stopping = threading.Event()
    games = sum(len(shard.sources) for shard in shards)

    def after_game() -> None:
        bar.update()
        if stopping.is_set():
            raise InterruptedError

    with (
        tqdm(total=games, desc="Writing", unit="game", disable=None, delay=2, leave=False) as bar,
        ThreadPoolExecutor(workers or min(usable_cores(), _MOST_DEFAULT_WORKERS)) as pool,
    ):
        try:
            for done in as_completed([pool.submit(shard.write, after_game) for shard in shards]):
                done.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def write_with_beam(shards: Sequence[Shard], runner: Any, options: Any) -> None:
    """Writes all splits in one pipeline. TFDS's own misorders the lengths of more than ten shards."""
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

    options = options or PipelineOptions([])
    # Beam's default runner downloads a binary.
    runner = runner or options.view_as(StandardOptions).runner or "FnApiRunner"
    with beam.Pipeline(runner=runner, options=options) as pipeline:
        _ = pipeline | beam.Create(shards) | beam.Map(_write_and_report)
    for shard in shards:
        shard.records, shard.invalid = json.loads(_report_path(shard).read_text())
        _report_path(shard).unlink()


def _write_and_report(shard: Shard) -> None:
    shard.write()
    _report_path(shard).write_text(json.dumps([shard.records, shard.invalid]))


def _report_path(shard: Shard) -> epath.Path:
    return shard.path.with_suffix(".json")
