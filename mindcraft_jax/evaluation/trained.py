"""A run's best checkpoint, ready to predict for a dataset's games or for any others."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import jax
from etils import epath

from mindcraft_jax.data import layout
from mindcraft_jax.data.encoding import TextSource, ViewEncoder, Viewpoint, text_source
from mindcraft_jax.data.feed import Feed
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.encoders.cache import TextVectors
from mindcraft_jax.encoders.tokens import TextTokens
from mindcraft_jax.encoders.vision import FrameCache
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import Game
from mindcraft_jax.game.views import View
from mindcraft_jax.runs.ancestry import lineage
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.leaks import leak_warnings
from mindcraft_jax.runs.scores import ScoredWeights
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.training import hosts
from mindcraft_jax.training.checkpoints import load_weights
from mindcraft_jax.training.dependencies import check_pins
from mindcraft_jax.training.devices import make_mesh, replicate
from mindcraft_jax.training.inference import predict_views
from mindcraft_jax.training.process import tune_if_deferred
from mindcraft_jax.training.programs import programs_for

_log = logging.getLogger(__name__)


def start_computing() -> None:
    """Prepares a process that has so far only read stored scores. Call it before anything uses a device."""
    hosts.use_local_devices_only()
    tune_if_deferred()


class TrainedModel:
    """A run's checkpoint on one device, however many trained it. It refuses a run whose code has changed."""

    def __init__(
        self,
        workdir: epath.PathLike,
        device: jax.Device | None = None,
        checkpoint: str = "best",
        data: PreparedData | None = None,
    ) -> None:
        start_computing()
        self.folder = RunFolder(workdir)
        check_pins(self.folder, data)
        self.record = self.folder.record
        self.config = self.record.config
        mesh = make_mesh(1, [device or jax.local_devices()[0]])
        self._programs = programs_for(self.config, self.record.text_width, mesh)
        self.network = self._programs.network
        self.finished = self.folder.finished() is not None  # asked first, as the run may be training
        self.weights, stamp = load_weights(self.folder, self.network, checkpoint)
        self.scored = ScoredWeights(checkpoint, stamp, self.finished, len(self.record.accepted))
        self._placed = replicate(self.weights, mesh)

    def feed(self, views: Sequence[View]) -> Feed:
        """Returns a feed of views that need not be in any dataset."""
        viewpoint, (text, frames) = Viewpoint.of(self.config), self._sources
        vectors = text.vectors(viewpoint.texts(views)) if text else None
        return Feed(views, ViewEncoder(viewpoint, vectors, frames=frames))

    @cached_property
    def _sources(self) -> tuple["TextSource | None", FrameCache | None]:
        return self.text_source(), self.frame_cache()

    def predict(self, feed: Feed) -> list[Prediction]:
        self.check_text(feed.encoder.vectors)
        return predict_views(self._programs, self._placed, self._programs.pad_if_faster(feed))

    def warnings(self, feed: Feed, *, counts: bool = True) -> list[str]:
        """Returns the warnings that go with its scores on a feed, besides those about leaks."""
        warnings = [
            f"A scored run was trained, wholly or in part, by earlier code: {change.earlier_code}. "
            "It went on with --accept-changes."
            for change in self.record.accepted
        ]
        if (trained_by := self.record.code).version and trained_by.differs_from(Code.running(self.config)):
            warnings.append(
                f"A scored run was trained by other code, which predicts alike on a made-up game: "
                f"{trained_by}."
            )
        if self.record.dataset and not self.finished:
            warnings.append(f"The run in {self.folder.path} had not finished training when it was scored.")
        videos = list(map(feed.encoder.viewpoint.video, feed.views)) if self.config.uses_video else []
        if blind := sum(not (video and video.steps) for video in videos):
            lacking = (
                "these games have" if blind == len(videos) else f"{blind} of the {len(videos)} views have"
            )
            lacking = lacking if counts else "a view of this game has"
            warnings.append(f"The model uses video, but {lacking} none: it sees black frames.")
        return warnings

    def text_source(self) -> "TextSource | None":
        if not self.config.uses_dialogue:
            return None
        dataset = self.record.dataset
        cache_dir = dataset and epath.Path(dataset.path) / layout.TEXT_CACHE
        return text_source(self.config, cache_dir)

    def frame_cache(self) -> FrameCache | None:
        name, dataset = self.config.frame_model, self.record.dataset
        return FrameCache(name, dataset.path if dataset else None) if name else None

    def check_text(self, vectors: TextVectors | TextTokens | None) -> None:
        if vectors is not None and vectors.width != self.record.text_width:
            raise MindCraftError(
                f"The model in {self.folder.path} takes text vectors of {self.record.text_width} values, "
                f"but {self.config.text_encoder} gives {vectors.width}."
            )


def predict(workdir: epath.PathLike, games: Iterable[Game]) -> Iterator[Prediction]:
    """Yields a run's predictions for games that need not be in any dataset, one game at a time.

    Args:
        workdir: A run's folder. Its best checkpoint is used.
        games: The games, as from `read_games`.
    """
    model = TrainedModel(workdir)
    viewpoint, ancestors = Viewpoint.of(model.config), lineage(model.folder)
    for game in games:
        views = viewpoint.views([game])
        if not views:
            _log.warning("%s has nothing to predict under the %s protocol.", game.name, viewpoint.protocol)
            continue
        feed = model.feed(views)
        warnings = leak_warnings([(ancestors, [game])], None) + model.warnings(feed, counts=False)
        for warning in warnings:
            _log.warning("%s: %s", game.name, warning)
        yield from (replace(one, warnings=warnings) for one in model.predict(feed))
