"""Imports, before any worker thread starts, what libraries would otherwise import on first use.

Two threads that import at once can deadlock, as they do in TFDS's lazy imports, and SIGTERM is then ignored.
"""

import importlib
from collections.abc import Iterable
from contextlib import suppress

import jax

from mindcraft_jax.data.encoding import Viewpoint
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.training.job import Job
from mindcraft_jax.training.programs import code_key

_LAZY_MODULES = (
    "scipy.stats",  # for intervals
    "multiprocessing.synchronize",  # for tqdm's lock
    "encodings.cp437",  # for .npz files
    "importlib.readers",  # for the list of released games
    "filelock",
)


def preload(data: PreparedData, jobs: Iterable[Job]) -> None:
    """Imports the lazy modules, and loads the jobs' encoders and the dataset's reader.

    It does the latter by encoding the jobs' text and reading one video.
    """
    for name in _LAZY_MODULES:
        importlib.import_module(name)
    jax.jit(lambda x: x + 1).lower(0)
    jobs = list(jobs)
    for job in jobs:
        with suppress(MindCraftError):
            code_key(job.config)  # which imports every part that the config names
    for job in {Viewpoint.of(job.config): job for job in jobs}.values():
        with suppress(MindCraftError):  # the job meets it again, and is the one to report it
            data.feed(job.config, [*job.training_games, *job.validation_games]).load_readers()
