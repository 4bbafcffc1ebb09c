"""Predicts for games that are in no dataset."""

import logging
from collections.abc import Iterable, Iterator

from etils import epath

from mindcraft_jax.data.encoding import ViewEncoder, Viewpoint
from mindcraft_jax.data.feed import Feed
from mindcraft_jax.evaluation.trained import TrainedModel
from mindcraft_jax.game.types import Game
from mindcraft_jax.metrics.predictions import Prediction

_log = logging.getLogger(__name__)


def predict(workdir: epath.PathLike, games: Iterable[Game]) -> Iterator[Prediction]:
    """A prediction for each of the run's tasks at each question, a game at a time."""
    model = TrainedModel(workdir)
    viewpoint = Viewpoint.of(model.config)
    text = model.text_memory()
    for game in games:
        views = viewpoint.views([game])
        if not views:
            _log.warning("%s has no question under the %s protocol.", game.name, viewpoint.protocol)
            continue
        if viewpoint.camera and not all(map(viewpoint.video, views)):
            _log.warning(
                "%s lacks a %s-person video, so the model sees black frames.", game.name, viewpoint.camera
            )
        vectors = text.vectors(viewpoint.texts(views)) if text else None
        yield from model.predict(Feed(views, ViewEncoder(viewpoint, vectors)))
