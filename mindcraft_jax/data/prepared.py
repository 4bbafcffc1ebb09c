"""A dataset made ready for models: its views, text vectors and encoded arrays, shared between runs."""

import hashlib
import logging
import threading
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.encoding import TextSource, ViewEncoder, Viewpoint, text_source
from mindcraft_jax.encoders.cache import TextVectors
from mindcraft_jax.encoders.encoders import warn_of_untrained_pooler
from mindcraft_jax.encoders.tokens import TextTokens
from mindcraft_jax.encoders.vision import FrameCache
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import PLAYERS, Game
from mindcraft_jax.game.views import View, make_view
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.predictions import answered_cases

if TYPE_CHECKING:  # reading a stored score opens the dataset, and needs no JAX
    from mindcraft_jax.data.feed import DeviceCache, Feed

_log = logging.getLogger(__name__)


class PreparedData:
    """A dataset, with the caches that the runs of one process share."""

    def __init__(self, data_dir: epath.PathLike) -> None:
        self.dataset = Dataset(data_dir)
        self.path = storage.absolute(data_dir)
        self._vectors: dict[tuple, TextVectors | TextTokens] = {}
        self._trained_with: set[tuple] = set()
        self._text_sources: dict[tuple, TextSource] = {}
        self._frames: dict[str, FrameCache] = {}
        self._encoding = threading.RLock()

    @cached_property
    def device_cache(self) -> "DeviceCache":
        from mindcraft_jax.data.feed import DeviceCache

        return DeviceCache()

    def __reduce__(self) -> tuple:
        """Pickles only the path, so that each Ray worker opens the dataset itself, once."""
        return _reopened, (str(self.path), self.dataset.fingerprint)

    def feed(self, config: Config, games: Sequence[Game], *, training: bool = False) -> "Feed":
        """Returns a feed of the views of `games` that have an answer to one of the config's tasks."""
        from mindcraft_jax.data.feed import Feed

        viewpoint = Viewpoint.of(config)
        views = training_views(config, games) if training else answered_views(config, games)
        if training:
            if cause := next(why_untrainable(config, games), None):
                raise MindCraftError(cause)
            _warn_of_missing_video(config, views)
        with self._encoding:  # runs on other devices want the same vectors
            encoder = ViewEncoder(
                viewpoint,
                self._text_vectors(config, training),
                training,
                self._frame_vectors(viewpoint, views),
            )
        return Feed(views, encoder, self.device_cache)

    def text_source(self, config: Config) -> TextSource:
        key = (config.text_encoder, config.text_pooling, config.trains_text)
        with self._encoding:
            if key not in self._text_sources:
                cache_dir = self.dataset.text_cache_dir
                self._text_sources[key] = text_source(config, cache_dir, read_only=False)
            return self._text_sources[key]

    def frame_cache(self, name: str) -> FrameCache:
        with self._encoding:
            if name not in self._frames:
                self._frames[name] = FrameCache(name, self.path, read_only=False)
            return self._frames[name]

    def _text_vectors(self, config: Config, training: bool) -> TextVectors | TextTokens | None:
        if not config.uses_dialogue:
            return None
        name, pooling, viewpoint = config.text_encoder, config.text_pooling, Viewpoint.of(config)
        key = (name, pooling, config.trains_text, config.protocol)
        if training and key not in self._trained_with:
            self._trained_with.add(key)
            warn_of_untrained_pooler(name, pooling)
        if key not in self._vectors:
            texts = viewpoint.texts(viewpoint.views(self.dataset.games()))
            self._vectors[key] = self.text_source(config).vectors(texts)
        return self._vectors[key]

    def _frame_vectors(self, viewpoint: Viewpoint, views: Sequence[View]) -> FrameCache | None:
        if (name := viewpoint.frame_model) is None:
            return None
        frames = self.frame_cache(name)
        frames.prepare(filter(None, map(viewpoint.video, views)))
        return frames


@cache
def _reopened(path: str, fingerprint: str) -> PreparedData:
    if (data := PreparedData(path)).dataset.fingerprint != fingerprint:
        raise MindCraftError(f"The dataset in {path} is no longer the one that the command began with.")
    return data


def answered_views(config: Config, games: Sequence[Game]) -> list[View]:
    return [view for view in Viewpoint.of(config).views(games) if _answered_tasks(config, view)]


def training_views(config: Config, games: Sequence[Game]) -> list[View]:
    """Returns the views of the games that `train_games` keeps. A larger number keeps those and more."""
    views = answered_views(config, games)
    if not config.train_games:
        return views
    names = {view.game.name for view in views}
    if config.train_games > len(names):
        raise MindCraftError(
            f"train_games={config.train_games}, but only {len(names)} training games have answers."
        )
    drawn = sorted(names, key=lambda name: hashlib.sha256(f"train {config.seed} {name}".encode()).digest())
    kept = set(drawn[: config.train_games])
    return [view for view in views if view.game.name in kept]


def _answered_tasks(config: Config, view: View) -> set[str]:
    return {case.task for case in answered_cases([view], config.task)}


def why_untrainable(config: Config, games: Sequence[Game]) -> Iterator[str]:
    """Yields each reason why these training games cannot serve the config."""
    views = training_views(config, games)
    answered = {task for view in views for task in _answered_tasks(config, view)}
    if missing := [task for task in config.task if task not in answered]:
        cause = "There may be no training games, or no reports in them."
        if missing[0] == "move":
            cause = "It needs labelled lines: see `mindcraft build --moves`."
        elif missing[0] in ("own_missing", "partner_missing"):
            cause = "It needs games with plans."
        elif missing[0] not in TASKS:
            cause = "There may be no training games, or the task gives None for all their right answers."
        elif config.protocol == "paper":
            cause += " `paper` needs both players' reports; `protocol=causal` needs only one's."
        elif TASKS[missing[0]].subject != "partner":
            cause += " This task needs both players' reports."
        yield f"The training games have no answers for {', '.join(missing)}. {cause}"
    if config.moves == "labelled" and not any(line.move for view in views for line in view.utterances):
        yield "moves=labelled needs labelled lines: see `mindcraft build --moves`."
    views = views or [make_view(game, player, config.protocol) for game in games for player in PLAYERS]
    if views and len(_without_video(config, views)) == len(views):
        yield (
            f"inputs={config.inputs} needs {config.camera}-person video, and no training game has any. "
            "Use inputs=D, or build the dataset from games with video."
        )


def _without_video(config: Config, views: Sequence[View]) -> list[View]:
    """Returns the views that lack the video that the config needs."""
    videos = map(Viewpoint.of(config).video, views)
    pairs = zip(views, videos, strict=True)
    return [view for view, video in pairs if config.uses_video and not (video and video.steps)]


def _warn_of_missing_video(config: Config, views: Sequence[View]) -> None:
    if blind := _without_video(config, views):
        names = sorted({view.game.name for view in blind})
        _log.warning(
            "%d of %d training views have no %s-person video and get black frames: %s%s",
            *(len(blind), len(views), config.camera, ", ".join(names[:3]), ", ..." if len(names) > 3 else ""),
        )
