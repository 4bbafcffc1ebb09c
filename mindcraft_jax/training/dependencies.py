"""Pins what a run depends on besides its settings and games, and refuses to compute if that has changed.

What cannot be found, such as the encoder of a run that was shared without it, has not changed.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.encoding import TextSource, Viewpoint, text_source
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.encoders.encoders import is_pretrained
from mindcraft_jax.encoders.inputs import feature_rows, find_features
from mindcraft_jax.encoders.vision import FrameCache
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.views import View
from mindcraft_jax.models.network import Network
from mindcraft_jax.runs.ancestry import belief_runs
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.folder import AcceptedChange, RunFolder, RunRecord
from mindcraft_jax.runs.pins import LOCATIONS, Pin, random_projection
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.training.checkpoints import latest_checkpoints, load_best
from mindcraft_jax.training.model_probe import model_pin, saturation_pin, training_pin
from mindcraft_jax.training.optimizer import initial_state
from mindcraft_jax.training.probe_game import probe_game

_Outputs = Callable[[Sequence[View]], list]
"""Gives the arrays that some code makes of views."""
_PROBE_SECONDS = 256
_TRAIN_AGAIN = (
    "Or train again: in another folder, or here with --overwrite (`train`, `sweep` and `crossval`)."
)
_DATASET_PINS: WeakKeyDictionary[PreparedData, dict[tuple, Pin]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Dependency:
    key: str
    """Its pin's name in `run.json`."""
    title: str
    measure: Callable[[Pin | None], Pin | None]
    """Gives its pin as it is now. Knowing the stored pin may save loading a large model."""

    def now(self, stored: Pin | None = None) -> Pin | None:
        with suppress(MindCraftError):
            return self.measure(stored)
        return None


def with_missing_pins(record: RunRecord, data: PreparedData | None, *, training: bool = True) -> RunRecord:
    """Pins, as it is now, whatever the record has no pin for. A new run has none at all."""
    missing = (one for one in _dependencies(record, data, training=training) if one.key not in record.pins)
    return replace(record, pins={**record.pins, **{one.key: pin for one in missing if (pin := one.now())}})


def check_pins(folder: RunFolder, data: PreparedData | None = None, *, wanted: Config | None = None) -> None:
    """Refuses to compute with a run if something that its predictions depend on has changed.

    Args:
        folder: The run.
        data: A dataset that is open. The default is the run's own, if that is still there.
        wanted: The config of a command that trains the run. What only training uses is then checked too.
    """
    record = replace(folder.record, config=wanted or folder.record.config)
    data = data or _own_data(record)
    for one, _ in _changes(record, data, training=bool(wanted)):
        advice = f"{_undo_advice(one.key, record)}. {_TRAIN_AGAIN}"
        if _why_incompatible(folder, record, data) is None:
            command = "repeat this command" if wanted else f"run `mindcraft evaluate {folder.path}`"
            advice += f" To go on with today's code, {command} with --accept-changes."
        raise MindCraftError(
            f"{one.title} has changed since the run in {folder.path} began, so results would mix. {advice}"
        )


def check_export(record: RunRecord, file: object) -> None:
    """Refuses exported weights if something that their predictions depend on has changed."""
    for one, _ in _changes(record, None, training=False):
        raise MindCraftError(
            f"{one.title} has changed since the run of {file} began. {_undo_advice(one.key, record)}. "
            "Or score that run with `evaluate --accept-changes`, and export it again."
        )


def with_changes_accepted(
    folder: RunFolder, record: RunRecord, data: PreparedData, *, training: bool
) -> RunRecord:
    """Returns the record pinned to today's code, with a note of what has changed. Writes nothing."""
    if not (pins := {one.key: pin for one, pin in _changes(record, data, training=training)}):
        return record
    if reason := _why_incompatible(folder, record, data):
        raise MindCraftError(
            f"The run in {folder.path} cannot go on with today's code. {reason} Train again in another "
            "--workdir, or in this one with --overwrite."
        )
    step = (folder.finished() or {}).get("steps") or folder.checkpoint_facts("last").get("step", 0)
    accepted = (*record.accepted, AcceptedChange(step, list(pins), record.code))
    return replace(record, pins={**record.pins, **pins}, code=Code.running(record.config), accepted=accepted)


def _changes(
    record: RunRecord, data: PreparedData | None, *, training: bool
) -> Iterator[tuple[_Dependency, Pin]]:
    """Yields each dependency that no longer matches its stored pin, with its pin as it is now."""
    for belief_run in belief_runs(record.config.belief_run):  # its own code and encoders are inputs too
        check_pins(belief_run)
    for one in _dependencies(record, data, training=training):
        stored = record.pins.get(one.key)
        if stored and (now := one.now(stored)) and not stored.matches(now):
            yield one, now


def _why_incompatible(folder: RunFolder, record: RunRecord, data: PreparedData | None) -> str | None:
    """Says why today's code cannot use the run's checkpoints, or returns None if it can."""
    try:
        width = data.feed(record.config, []).encoder.text_width if data else record.text_width
        if width != record.text_width:
            return f"It takes text vectors of {record.text_width} values, and its encoder now gives {width}."
        network = Network(record.config, record.text_width)
        state = jax.eval_shape(partial(initial_state, network), network.shapes)
        if latest_checkpoints(folder).restore({"state": state}) is None:
            load_best(folder, network)
    except MindCraftError as error:
        return str(error)
    return None


def matches_at_new_path(record: RunRecord, key: str, wanted: Config, data: PreparedData | None) -> bool:
    """Says whether the place that `wanted` gives for the setting `key` holds what the run pinned."""
    there = (
        one for one in _dependencies(replace(record, config=wanted), data, training=True) if one.key == key
    )
    stored = record.pins.get(key)
    return any(stored and (now := one.now(stored)) and stored.matches(now) for one in there)


def _undo_advice(key: str, record: RunRecord) -> str:
    stored = record.pins[key]
    if key not in LOCATIONS or not stored.identity:
        return "Undo the change" + f", back to {record.code}" * bool(record.code.commits)
    name = getattr(record.config, key)
    if key == "init_from" or Path(name).is_dir():
        return f"Repeat its training command with {key}=A_COPY_OF_THE_OLD_FOLDER"
    download = f"hf download {name} --revision {stored.identity} --local-dir DIR"
    return f"Run `{download}` and repeat its training command with {key}=DIR"


def _own_data(record: RunRecord) -> PreparedData | None:
    with suppress(MindCraftError):
        return PreparedData(record.dataset.path) if record.dataset else None
    return None


def _dependencies(record: RunRecord, data: PreparedData | None, *, training: bool) -> Iterator[_Dependency]:
    """Yields what a run depends on. Inputs come first, so that an error names a cause and not its effect."""
    config = record.config
    own = data if data and record.dataset and data.dataset.fingerprint == record.dataset.fingerprint else None
    views = cache(lambda: Viewpoint.of(config).views(own.dataset.games() if own else []))

    def of_code(
        key: str, title: str, outputs: _Outputs, sample: _Outputs | None = None
    ) -> Iterator[_Dependency]:
        yield _Dependency(key, title, lambda _: _probe_game_pin(config, sample or outputs))
        if own:  # it may turn on words or names that only the real games have
            yield _Dependency(
                f"{key} on the games", title, lambda _: _dataset_pin(config, own, key, outputs, views)
            )

    if config.uses_dialogue:
        title, text = f"The text encoder {config.text_encoder}", partial(_open_text, config, data)
        if is_pretrained(config.text_encoder):
            yield _Dependency("text_encoder", title, lambda stored: _pretrained_pin(text(), stored))
        else:
            vectors = partial(_text_outputs, config, text)
            yield from of_code("text_encoder", title, vectors, lambda _: [text().sample()])
    if model := config.frame_model:
        frames = partial(data.frame_cache, model) if data else partial(FrameCache, model, None)
        yield _Dependency(
            "frame_encoder", f"The frame encoder {model}", lambda stored: _pretrained_pin(frames(), stored)
        )
    for name in config.features:
        yield from of_code(f"feature {name}", f"The feature {name}", partial(_feature_outputs, name))
    for name in config.task:
        yield from of_code(f"task {name}", f"The task {name}", partial(_task_outputs, name))
        if training:
            yield from of_code(f"targets {name}", f"The task {name}", partial(_task_targets, name))
    if config.belief_run:
        yield _Dependency("beliefs", f"The belief run {config.beliefs}", lambda _: _beliefs_pin(config))
    if training and config.init_from:
        yield _Dependency(
            "init_from",
            f"The best checkpoint of init_from={config.init_from}",
            lambda _: _init_from_pin(config),
        )

    parts = ", ".join(f"{kind}={name}" for kind, name in config.outside_parts.items()) or config.model_name
    title = f"The code of the model ({parts})"
    yield _Dependency("model", title, lambda _: model_pin(config, record.text_width))
    yield _Dependency("saturation", title, lambda _: saturation_pin(config, record.text_width))
    if training:
        title = f"The code for the initial weights, dropout, loss or optimiser of the model ({parts})"
        yield _Dependency("training", title, lambda _: training_pin(config, record.text_width))


def _pretrained_pin(source: "TextSource | FrameCache", stored: Pin | None) -> Pin | None:
    """Pins a pretrained encoder by its files and by a sample of its vectors.

    Other files may still give the same vectors, as after an edit of a README.
    """
    sample = None
    with suppress(MindCraftError):
        sample = source.sample(
            load=bool(stored and stored.behaviour and source.identity not in ("", stored.identity))
        )
    if sample is None:
        return Pin(source.identity) if source.identity else None
    return Pin(source.identity, random_projection([sample]))


def _init_from_pin(config: Config) -> Pin | None:
    stamp = RunFolder(config.init_from).stamp("best")
    return Pin(stamp) if stamp else None


def _beliefs_pin(config: Config) -> Pin | None:
    stamps = [stamp for run in belief_runs(config.belief_run) if (stamp := run.stamp("best"))]
    return Pin(" ".join(stamps)) if stamps else None


def _probe_game_pin(config: Config, outputs: _Outputs) -> Pin | None:
    with suppress(Exception):  # outside code may know only real games
        return Pin(
            behaviour=random_projection(outputs(Viewpoint.of(config).views([probe_game(_PROBE_SECONDS)])))
        )
    return None


def _dataset_pin(
    config: Config, data: PreparedData, key: str, outputs: _Outputs, views: Callable[[], list[View]]
) -> Pin:
    viewpoint, known = Viewpoint.of(config), _DATASET_PINS.setdefault(data, {})
    if (viewpoint, key) not in known:
        known[viewpoint, key] = Pin(behaviour=random_projection(outputs(views())))
    return known[viewpoint, key]


def _open_text(config: Config, data: PreparedData | None) -> TextSource:
    return data.text_source(config) if data else text_source(config, None)


def _text_outputs(config: Config, source: Callable[[], TextSource], views: Sequence[View]) -> list:
    texts = sorted(Viewpoint.of(config).texts(views))
    vectors = source().vectors(texts)
    return [[vectors[text] for text in texts]]


def _feature_outputs(name: str, views: Sequence[View]) -> list:
    (feature,) = find_features((name,))
    return [[row for view in views for row in feature_rows(feature, view)]]


def _task_outputs(name: str, views: Sequence[View]) -> list:
    """Returns a task's right answers, and how it decodes and scores random probabilities."""
    task, random = find_task(name), np.random.RandomState(0)
    cases = [case for view in views for case in task.cases(view) if case.answer is not None]

    def guess(context: Any) -> Any:
        probabilities = {answer: random.rand() for answer in task.possible(context)}
        return task.checked_answer(task.decode(probabilities, context))

    pairs = [(case.answer, guess(case.context)) for case in cases]
    answers = [zlib.crc32(repr(pair).encode()) / 2**32 for pair in pairs]
    return [answers, task.score(task.total(pairs))] if pairs else []


def _task_targets(name: str, views: Sequence[View]) -> list:
    task = find_task(name)
    cases = (case for view in views for case in task.cases(view) if case.answer is not None)
    return [[np.asarray(task.encode(case.answer)) + 1 for case in cases]]
