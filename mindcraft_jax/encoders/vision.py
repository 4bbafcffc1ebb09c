"""A frozen image model's vector for each frame, in place of the CNN. Each video is encoded once."""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterable

import numpy as np
from etils import epath
from jaxtyping import Float32
from tqdm import tqdm

from mindcraft_jax.encoders.chunks import ModelChunks
from mindcraft_jax.encoders.model_files import ModelFiles, model_key
from mindcraft_jax.encoders.pytorch import NO_FRAME_VECTOR, ImageEncoder
from mindcraft_jax.game.types import FRAME_SHAPE, Video

FRAME_CACHE = "frame_cache"

_BLACK = Video.of(np.zeros((1, *FRAME_SHAPE), np.uint8))
# Runs pin a model by its vector for this frame, so it must never change.
_SAMPLE = Video.of(
    np.random.RandomState(0).randint(256, size=(1, 8, 8, 3)).astype(np.uint8).repeat(12, 1).repeat(12, 2)
)

_log = logging.getLogger(__name__)


def frame_width(name: str) -> int:
    """Reads the length of a frame's vector from the model's config, so that a run opens without PyTorch."""
    files = _files(name)
    tower = files.config.get("vision_config", files.config)
    if not {"image_size", "patch_size", "num_channels"} & tower.keys() and tower is files.config:
        raise files.error(f"it is a {files.model_type!r} model, which takes no images.")
    if tower.get("mask_ratio"):
        raise files.error(
            "it hides random patches of each frame. Save it with `mask_ratio` 0 in its config.json."
        )
    if files.model_type == "ijepa":  # known from the config, so that vectors in a cache are not used either
        raise files.error(NO_FRAME_VECTOR)
    projected = files.config.get("projection_dim") if tower is not files.config else None
    # Configs leave out a tower's size where it is the usual one.
    return projected or tower.get("hidden_size") or tower.get("hidden_sizes", [768])[-1]


def _files(name: str) -> ModelFiles:
    return ModelFiles(name, "frame encoder")


class FrameCache:
    """Serves frame vectors from a dataset's cache. The model is loaded only when a video is missing."""

    def __init__(self, name: str, data_dir: epath.PathLike | None, *, read_only: bool = True) -> None:
        self._name, self.width = name, frame_width(name)
        cache_dir = None if data_dir is None else epath.Path(data_dir) / FRAME_CACHE
        self._chunks = ModelChunks(cache_dir, name, model_key(name), read_only=read_only)
        self._known: dict[str, np.ndarray] = {}
        self._model: ImageEncoder | None = None
        self._lock = threading.Lock()  # batches are read ahead on several threads

    @property
    def identity(self) -> str:
        """The hash of the model's files, or its Hub revision."""
        return self._chunks.identity

    def load_model(self) -> ImageEncoder:
        if self._model is None:
            loaded = ImageEncoder(_files(self._name))
            self._chunks.confirm_revision()
            self._model = loaded
        return self._model

    def sample(self, *, load: bool = True) -> np.ndarray | None:
        """Returns the vector of a fixed made-up frame, or None if it is not cached and `load` is false."""
        return self._vectors_of(_SAMPLE) if load or self._load_cached(_video_key(_SAMPLE)) else None

    def prepare(self, videos: Iterable[Video]) -> None:
        """Encodes the videos that the cache lacks. A killed job loses one video's work at most."""
        by_name = {_video_key(video): video for video in (_BLACK, *videos) if video.steps}
        missing = {name: video for name, video in by_name.items() if not self._load_cached(name)}
        if frames := sum(video.steps for video in missing.values()):
            _log.info("Encoding %d frames with %s", frames, self._name)
            with tqdm(total=frames, desc="Encoding", unit="frame", disable=None, leave=False) as bar:
                for name, video in missing.items():
                    self._encode(name, video, bar.update)
            self.sample()  # now, while the model is loaded

    def vectors(self, video: Video | None, steps: int) -> Float32[np.ndarray, "step width"]:
        """Returns a vector for each of `steps` steps. Steps without video get that of a black frame."""
        black = self._vectors_of(_BLACK)
        seen = self._vectors_of(video)[:steps] if video and video.steps else black[:0]
        return np.concatenate([seen, black.repeat(steps - len(seen), 0)])

    def _vectors_of(self, video: Video) -> np.ndarray:
        with self._lock:
            if not self._load_cached(name := _video_key(video)):
                self._encode(name, video, lambda frames: None)
        return self._known[name]

    def _load_cached(self, name: str) -> bool:
        if name not in self._known and (chunk := self._chunks.read(name, "vectors")):
            self._known[name] = chunk[0]
        return name in self._known

    def _encode(self, name: str, video: Video, advance: Callable[[int], object]) -> None:
        frames = video.load()
        # A player who stands still sees one frame many times.
        changed = np.r_[True, (frames[1:] != frames[:-1]).any((1, 2, 3))]
        batches = []
        for batch in self.load_model().encode(frames[changed]):
            if batch.shape[1] != self.width:
                raise _files(self._name).error(
                    f"it gives {batch.shape[1]} values a frame, where its config.json implies {self.width}."
                )
            batches.append(batch)
            advance(len(batch))
        advance(int((~changed).sum()))
        self._known[name] = np.concatenate(batches)[changed.cumsum() - 1]
        self._chunks.write(name, vectors=self._known[name])


def _video_key(video: Video) -> str:
    return (video.sha256 or hashlib.sha256(np.ascontiguousarray(video.load()).data).hexdigest())[:32]
