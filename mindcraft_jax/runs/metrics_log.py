"""A run's metrics, as JSON Lines and for TensorBoard."""

import io
import json
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

from etils import epath
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from mindcraft_jax import storage
from mindcraft_jax.runs.folder import RunFolder

Line = Mapping[str, Any]
_EVENTS = "events.out.tfevents.{}.mindcraft"

_log = logging.getLogger(__name__)


class MetricsLog:
    """Writes a run's metrics. Epochs logged after a killed run's last checkpoint are replaced on resuming."""

    def __init__(self, folder: RunFolder, history: Sequence[Line], *, simulated: bool) -> None:
        self._folder, self._simulated = folder, simulated
        self._events_file = folder.tensorboard / _EVENTS.format(f"{time.time():.6f}")
        self._events = io.BytesIO()
        self._add_event(file_version="brain.Event:2")
        # TensorBoard drops the earlier files' points from this step on.
        self._add_event(
            step=history[-1]["step"] + 1 if history else 0, session_log=SessionLog(status="START")
        )
        self._write_lines(history)

    def add_epoch(self, history: Sequence[Line]) -> None:
        self._write_lines(history)
        prefix = "simulated/" if self._simulated else ""
        values = [
            Summary.Value(tag=prefix + name, simple_value=value)
            for name, value in history[-1].items()
            if name != "step" and value is not None
        ]
        self._add_event(step=history[-1]["step"], summary=Summary(value=values))
        self._folder.tensorboard.mkdir(parents=True, exist_ok=True)
        if storage.is_remote(self._events_file):  # a bucket cannot append
            self._events_file.write_bytes(self._events.getvalue())
        else:
            with self._events_file.open("ab") as file:
                file.write(self._events.getvalue()[file.tell() :])

    def _add_event(self, **fields: Any) -> None:
        RecordWriter(self._events).write(Event(wall_time=time.time(), **fields).SerializeToString())

    def _write_lines(self, history: Sequence[Line]) -> None:
        lines = ({**line, "simulated": self._simulated} for line in history)
        storage.write_json_lines(self._folder.metrics, lines)


def read_metrics(folder: RunFolder) -> list[dict[str, Any]]:
    """Reads a run's metrics, and leaves out with a warning any line that is damaged or cut short."""
    lines = []
    for number, text in enumerate((storage.read_if_present(folder.metrics) or b"").strip().splitlines(), 1):
        try:
            lines.append({"epoch": (line := json.loads(text))["epoch"], **line})
        except (ValueError, KeyError, TypeError):
            _log.warning("%s is cut short or damaged at line %d, which is left out.", folder.metrics, number)
    return lines


def event_files(folder: RunFolder) -> list[epath.Path]:
    """Returns the TensorBoard files that the run's own logs wrote."""
    return [path for path in storage.children(folder.tensorboard) if path.match(_EVENTS.format("*"))]
