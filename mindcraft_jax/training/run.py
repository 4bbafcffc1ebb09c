"""A run while it trains: its progress, and what it logs and saves. Files are written in the background."""

import json
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any

import jax
import jax.numpy as jnp
from tqdm import tqdm

from mindcraft_jax import storage
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError, Preempted, TrainingFailed
from mindcraft_jax.models.network import Weights
from mindcraft_jax.runs.ancestry import ancestors_of
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.folder import FORMAT_VERSION, RunFolder, RunRecord
from mindcraft_jax.runs.metrics_log import MetricsLog
from mindcraft_jax.tasks.formatting import number
from mindcraft_jax.tasks.tables import metric_title
from mindcraft_jax.training.callbacks import OnEpoch
from mindcraft_jax.training.checkpoints import best_checkpoints, latest_checkpoints, start_from
from mindcraft_jax.training.continuing import check_continues, stopping_rule_changed
from mindcraft_jax.training.dependencies import with_missing_pins
from mindcraft_jax.training.devices import replicate
from mindcraft_jax.training.hosts import Hosts
from mindcraft_jax.training.optimizer import TrainState
from mindcraft_jax.training.programs import Programs
from mindcraft_jax.training.progress import Progress, mean_f1

_log = logging.getLogger(__name__)


class Run:
    """A run in training. All of its hosts call each method together, and only their leader writes."""

    def __init__(
        self,
        folder: RunFolder,
        record: RunRecord,
        data: PreparedData,
        hosts: Hosts,
        terminated: threading.Event,
        label: str = "",
        on_epoch: OnEpoch | None = None,
    ) -> None:
        assert record.dataset is not None
        self.folder, self.record, self.config = folder, record, record.config
        self.progress, self._data = Progress(), data
        self._dataset, self._hosts, self._terminated = record.dataset, hosts, terminated
        self._label, self._on_epoch = f"{label}, " if label else "", on_epoch
        # A latest checkpoint also holds the best weights, so that the two can never disagree.
        self._latest = latest_checkpoints(folder)
        self._best: Weights | None = None
        self._saved_update = self._published_epoch = 0
        self._saved_at = time.monotonic()
        self._held, self._writer = ExitStack(), _Writer()

    @property
    def finished(self) -> bool:
        return self.progress.finished(self.config)

    @property
    def stopping(self) -> bool:
        """Several hosts learn of SIGTERM only together, in `save_if_due`."""
        return self._terminated.is_set() and not self._hosts.multi_process

    def open(self, programs: Programs) -> TrainState:
        """Locks the run's folder, and gives the restored or new training state."""
        self._hosts.run_on_leader(lambda: self._held.enter_context(self.folder.exclusive()))
        with self._hosts.propagate_errors():
            check_continues(self.folder, self.config, self._dataset, self._data)
            state = self._restore(programs) or self._start(programs)
        self._check_hosts_agree()
        self._hosts.run_on_leader(self._begin_writing)
        return state

    def rescore_best_if_edited(self, validate: Callable[[Weights], Mapping[str, float]]) -> None:
        """Scores the best epoch again if the code has changed since, so that later epochs compete fairly."""
        progress = self.progress
        if self._best is None or progress.best_f1 is None:
            return
        scored_at = progress.history[progress.best_epoch - 1]["step"]
        if any(change.step >= scored_at for change in self.folder.record.accepted):
            progress.best_f1 = mean_f1(validate(self._best))
            self._hosts.run_on_leader(lambda: self._publish(self._best, progress))

    def close(self) -> None:
        """Finishes the pending writes, and only then releases the folder's lock."""
        with self._held:
            self._writer.close()

    @contextmanager
    def progress_bar(self, updates: int, remaining: int) -> Iterator[None]:
        """Shows an epoch's progress. In a log file the bar is off, and each epoch gets a line instead."""
        title, hidden = f"{self._label}epoch {self.progress.epochs + 1}", not self._hosts.is_leader or None
        with tqdm(
            desc=title, total=updates, initial=updates - remaining, unit="update", leave=False, disable=hidden
        ) as self._bar:
            yield

    def count_updates(self, losses: Sequence[float], seconds: float) -> None:
        self.progress.epoch_seconds += seconds
        for loss in losses:
            self.progress.step += 1
            self.progress.epoch_loss += loss
            if not math.isfinite(loss):
                raise self._failure(f"The loss is {loss} at update {self.progress.step}")
        self._bar.update(len(losses))

    def end_epoch(self, updates: int, scores: dict[str, float], state: TrainState) -> None:
        weights = self._snapshot(state.weights)
        if self.progress.end_epoch(updates, scores, self.config.early_stopping):
            self._best = weights
        history = list(self.progress.history)
        self._hosts.run_on_leader(lambda: self._writer.add(lambda: self._metrics.add_epoch(history)))
        if self._hosts.is_leader:
            _log.info("%s%s", self._label, self._describe_epoch())
        try:
            self._hosts.run_on_leader(self._call_on_epoch)
        except Exception:  # the user's code has failed, which must not cost the epoch
            self.save(state)
            raise
        # The first epoch is saved at once, so that a folder that cannot be written fails early.
        self.save_if_due(state, now=self.finished or self.progress.epochs == 1)

    def save_if_due(self, state: TrainState, *, now: bool = False) -> None:
        """Saves a checkpoint if one is due. If any host has had SIGTERM, it saves and raises Preempted."""
        overdue = time.monotonic() - self._saved_at >= self.config.checkpoint_seconds
        terminated, overdue = self._hosts.any(self._terminated.is_set(), overdue)
        if now or terminated or overdue:
            self.save(state)
        if terminated or self.finished:
            self._hosts.run_on_leader(self._writer.wait)
        if terminated:
            _log.info("Stopped, and saved %s. Run the same command to continue.", self.folder.path)
            raise Preempted

    def save(self, state: TrainState) -> None:
        """Saves a checkpoint in the background, while training goes on.

        It first waits for the previous save, so that copies of the state cannot pile up.
        """
        self._hosts.run_on_leader(self._writer.wait)
        state, progress, best = self._snapshot(state), deepcopy(self.progress), self._best
        self._hosts.run_on_leader(lambda: self._writer.add(lambda: self._write(state, best, progress)))
        self._saved_update, self._saved_at = progress.step, time.monotonic()

    def _call_on_epoch(self) -> None:
        if self._on_epoch:
            facts = {"workdir": str(self.folder.path), "finished": self.finished}
            self._on_epoch(self.progress.history[-1] | {"simulated": self._dataset.simulated} | facts)

    def _write(self, state: TrainState, best: Weights | None, progress: Progress) -> None:
        self._latest.save(progress.step, {"state": state, "best": best or state.weights}, asdict(progress))
        self._publish(best, progress)

    def _publish(self, weights: Weights | None, progress: Progress) -> None:
        """Writes the best weights, and a finished run's result. Doing so again after a kill is harmless."""
        best, epoch = best_checkpoints(self.folder), progress.best_epoch
        if weights is not None and epoch != self._published_epoch and not best.holds_only(epoch):
            best.save(epoch, weights, {"validation_f1": progress.best_f1})
        self._published_epoch = epoch
        if progress.finished(self.config):
            self._latest.prune(progress.step, keep=1)  # enough to extend the run
            summary = {
                "format_version": FORMAT_VERSION,
                "epochs": progress.epochs,
                "steps": progress.step,
                "best_epoch": progress.best_epoch,
                "validation_f1": progress.best_f1,
                "simulated": self._dataset.simulated,
                **({"hindsight": True} if self.config.has_hindsight else {}),
            }
            storage.write_json(self.folder.result, summary)

    def _start(self, programs: Programs) -> TrainState:
        state = programs.initialise(self.config.seed)
        if not (self.config.init_from or self.config.trains_text):
            return state
        weights = programs.network.with_pretrained(jax.device_get(state.weights))
        if self.config.init_from:
            weights = start_from(RunFolder(self.config.init_from), weights, self.config)
        return state._replace(weights=replicate(weights, programs.mesh))

    def _restore(self, programs: Programs) -> TrainState | None:
        weights = programs.network.to_restore()
        like = {"state": programs.state_shapes._replace(weights=weights), "best": weights}
        if (restored := self._latest.restore(like)) is None:
            return None
        self.progress = Progress(**restored.facts)
        if self.finished and self.progress.step > (end := self.progress.history[-1]["step"]):
            restored = self._latest.restore(like, up_to=end) or restored  # an extension is taken back
            self.progress = Progress(**restored.facts)
        arrays = restored.arrays
        self._saved_update = self.progress.step
        self._best = arrays["best"] if self.progress.epochs else None
        if self._hosts.is_leader:
            what = "Already finished:" if self.finished else "Resuming"
            updates, epochs = self.progress.step, self.progress.epochs
            _log.info("%s %s at update %d, after %d epochs", what, self.folder.path, updates, epochs)
            if self.finished and epochs < self.config.epochs:
                _log.info("It stopped early. To go on, raise patience or min_epochs.")
        return replicate(arrays["state"], programs.mesh)

    def _check_hosts_agree(self) -> None:
        settings = json.dumps(asdict(self.config), sort_keys=True)
        if not self._hosts.all_equal(settings + self._dataset.fingerprint):
            raise MindCraftError(
                "The processes of this job have different configs or datasets, but train one run together. "
                "For a separate run in each, set MINDCRAFT_PROCESS_COUNT=1."
            )
        if not self._hosts.all_equal(str(self.progress.step)):
            raise MindCraftError(
                f"The processes of this job see different checkpoints in {self.folder.path}. "
                "It must be on a file system or in a bucket that they all share."
            )

    def _begin_writing(self) -> None:
        if not self.progress.step:
            if self.folder.holds_a_run() and self.folder.finished():
                _log.warning("The checkpoints of %s are gone, so it is trained again.", self.folder.path)
            record = replace(self.record, ancestors=ancestors_of(self.config), code=Code.running(self.config))
            self.folder.write_record(with_missing_pins(record, self._data))
        elif not self.finished:
            self.folder.write_record(with_missing_pins(self.folder.record, self._data))
        if not (self.finished and self.folder.finished()):
            storage.remove(self.folder.result)  # it is being extended, or its last checkpoint was lost
            self._metrics = MetricsLog(self.folder, self.progress.history, simulated=self._dataset.simulated)
        if stopping_rule_changed(self.folder, self.config):
            self.folder.write_record(replace(self.folder.record, config=self.config))
        self._publish(self._best, self.progress)

    def _snapshot(self, tree: Any) -> Any:
        copy, finite = _copy_and_check(tree)
        if not finite:
            raise self._failure(f"The weights are not finite at update {self.progress.step}")
        return copy

    def _failure(self, cause: str) -> TrainingFailed:
        saved = self._saved_update
        kept = f"The checkpoint of update {saved} is kept" if saved else "Nothing was saved"
        return TrainingFailed(
            f"{cause}, so the run in {self.folder.path} has stopped. {kept}. Try a lower learning_rate."
        )

    def _describe_epoch(self) -> str:
        line, progress = self.progress.history[-1], self.progress
        if line["validation_f1"] is None:
            return f"epoch {line['epoch']}: loss {line['loss']:.3f}, {line['seconds']:.1f} s"
        metric = metric_title(self.config.task, short=True) + " on simulated games" * self._dataset.simulated
        metric += " with hindsight" * self.config.has_hindsight
        best = f" (best {number(progress.best_f1)} at epoch {progress.best_epoch})"
        return (
            f"epoch {line['epoch']}: loss {line['loss']:.3f}, "
            f"validation {metric} {number(line['validation_f1'])}{best * self.config.early_stopping}, "
            f"{line['seconds']:.1f} s"
        )


@jax.jit
def _copy_and_check(tree: Any) -> tuple[Any, jax.Array]:
    """Copies a tree on the device, and says whether it is finite.

    The copy outlives the next update, which reuses the state's memory.
    """
    finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()
    return jax.tree.map(jnp.copy, tree), finite


class _Writer:
    """Does its work in order, on one thread. An error is raised by the next call."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._pending: deque[Future] = deque()

    def add(self, work: Callable[[], None]) -> None:
        while self._pending and self._pending[0].done():
            self._pending.popleft().result()
        self._pending.append(self._thread.submit(work))

    def wait(self) -> None:
        while self._pending:
            self._pending.popleft().result()

    def close(self) -> None:
        with self._thread:
            self.wait()
