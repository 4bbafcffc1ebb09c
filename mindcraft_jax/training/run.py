"""One seed's run while it trains: its folder, its progress, and what it saves."""

import json
import logging
import math
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict

import jax
import numpy as np

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError, TrainingFailed
from mindcraft_jax.models.network import Weights
from mindcraft_jax.training import hosts
from mindcraft_jax.training.best_weights import best_checkpoints, start_from
from mindcraft_jax.training.checkpoints import Checkpoints
from mindcraft_jax.training.lock import exclusive
from mindcraft_jax.training.metrics_log import MetricsLog
from mindcraft_jax.training.programs import Programs
from mindcraft_jax.training.progress import Progress
from mindcraft_jax.training.run_folder import FORMAT_VERSION, RunFolder, RunRecord
from mindcraft_jax.training.step import TrainState

_log = logging.getLogger(__name__)


class Run:
    def __init__(self, folder: RunFolder, record: RunRecord) -> None:
        self.folder, self.record, self.config = folder, record, record.config
        self.progress = Progress()
        self.failure: Exception | None = None
        # A latest checkpoint also holds the best weights, so that the two can never disagree.
        self._latest = Checkpoints(folder.checkpoints / "latest", keep=2)
        self._best: Weights | None = None
        self._metrics: MetricsLog | None = None
        self._saved_step = self._published_epoch = 0

    @property
    def active(self) -> bool:
        return self.failure is None and not self.progress.finished(self.config)

    def open(self, programs: Programs, cleanup: ExitStack) -> TrainState:
        """Takes the folder, and gives the state to go on from."""
        hosts.as_leader(lambda: cleanup.enter_context(exclusive(self.folder.path)))
        with hosts.failing_together():
            self.folder.check_continues(self.record)
            state = self._restore(programs) or self._start(programs)
        self._check_hosts_agree()

        def begin_writing() -> None:
            if not self.folder.holds_saved_work():
                self.folder.write_record(self.record)
            self._publish()
            if self.active:
                self.folder.result.unlink(missing_ok=True)  # if the last checkpoint was lost
                assert self.record.dataset is not None
                self._metrics = MetricsLog(
                    self.folder, self.progress.history, simulated=self.record.dataset.simulated
                )

        hosts.as_leader(begin_writing)
        return state

    def count_steps(self, losses: Iterable[float], seconds: float) -> None:
        self.progress.epoch_seconds += seconds
        for loss in losses:
            self.progress.step += 1
            self.progress.epoch_loss += loss
            if not math.isfinite(loss):
                self._fail(f"The loss is {loss} at step {self.progress.step}")
                return

    def end_epoch(self, steps: int, f1_by_task: dict[str, float], weights: Weights) -> None:
        if not self._check_finite(weights):
            return
        if self.progress.end_epoch(steps, f1_by_task, self.config.early_stopping):
            self._best = weights
        hosts.as_leader(self._log_epoch)

    @property
    def has_unsaved_steps(self) -> bool:
        return self.failure is None and self.progress.step > self._saved_step

    def save(self, state: TrainState) -> None:
        def write() -> None:
            content = {"state": state, "best": self._best or state.weights}
            self._latest.save(self.progress.step, content, asdict(self.progress))
            self._publish()

        if self._check_finite(state):
            hosts.as_leader(write)
            self._saved_step = self.progress.step

    def _check_hosts_agree(self) -> None:
        assert self.record.dataset is not None
        settings = json.dumps(asdict(self.config), sort_keys=True)
        if not hosts.same_on_all_hosts(settings + self.record.dataset.fingerprint):
            raise MindCraftError(
                "The processes of this job have different configs or datasets, but train one run together. "
                "For a separate run in each, set MINDCRAFT_PROCESS_COUNT=1."
            )
        if not hosts.same_on_all_hosts(str(self.progress.step)):
            raise MindCraftError(
                f"The processes of this job see different checkpoints in {self.folder.path}. "
                "It must be on a file system or in a bucket that they all share."
            )

    def _log_epoch(self) -> None:
        assert self._metrics is not None
        self._metrics.add_epoch(self.progress.history)

    def _start(self, programs: Programs) -> TrainState:
        state = jax.device_get(programs.initialise(self.config.seed))
        if self.config.init_from:
            return state._replace(weights=start_from(RunFolder(self.config.init_from), state.weights))
        return state

    def _restore(self, programs: Programs) -> TrainState | None:
        shapes = programs.initialise.eval_shape(0)
        restored = self._latest.restore({"state": shapes, "best": shapes.weights})
        if restored is None:
            return None
        self.progress = Progress(**restored[1])
        self._saved_step = self.progress.step
        self._best = restored[0]["best"] if self.progress.epochs else None
        if hosts.is_leader():
            what = "Resuming" if self.active else "Already finished:"
            step, epochs = self.progress.step, self.progress.epochs
            _log.info("%s %s at step %d, after %d epochs", what, self.folder.path, step, epochs)
        return restored[0]["state"]

    def _publish(self) -> None:
        """Writes what follows from the latest checkpoint. Doing so again, after a kill, is harmless."""
        best, epoch = best_checkpoints(self.folder), self.progress.best_epoch
        if self._best is not None and epoch != self._published_epoch and not best.holds_only(epoch):
            best.save(epoch, self._best, {"validation_f1": self.progress.best_f1})
        self._published_epoch = epoch
        if self.progress.finished(self.config):
            assert self.record.dataset is not None
            summary = {
                "format_version": FORMAT_VERSION,
                "epochs": self.progress.epochs,
                "steps": self.progress.step,
                "best_epoch": self.progress.best_epoch,
                "validation_f1": self.progress.best_f1,
                "simulated": self.record.dataset.simulated,
            }
            storage.write_json(self.folder.result, summary)

    def _check_finite(self, tree: object) -> bool:
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
            self._fail(f"The weights are not finite at step {self.progress.step}")
        return self.failure is None

    def _fail(self, cause: str) -> None:
        kept = (
            f"The checkpoint of step {self._saved_step} is kept" if self._saved_step else "Nothing was saved"
        )
        self.failure = TrainingFailed(
            f"{cause}, so the run in {self.folder.path} has stopped. {kept}. Try a lower learning_rate."
        )
