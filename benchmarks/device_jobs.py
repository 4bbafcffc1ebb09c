"""Worker of `on_device.py`: does the jobs that it is given, in order, and prints a line of JSON for each."""

import itertools
import json
import math
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.workload import TEXT_ENCODER, RandomText, processor, synthetic_games
from mindcraft_jax import Config, load_config, tune_process
from mindcraft_jax.data.encoding import ViewEncoder, Viewpoint
from mindcraft_jax.data.feed import DeviceCache, Feed
from mindcraft_jax.encoders.cache import text_vectors
from mindcraft_jax.experiments.estimation.assumed_games import MEAN_STEPS, TRAINING_GAMES
from mindcraft_jax.experiments.estimation.chips import CHIPS
from mindcraft_jax.kernel_options import KERNEL_OPTIONS
from mindcraft_jax.models import kernels, layers
from mindcraft_jax.models.paper import LSTM
from mindcraft_jax.training.devices import make_mesh, memory_bytes
from mindcraft_jax.training.hosts import Hosts
from mindcraft_jax.training.inference import prediction_schedule
from mindcraft_jax.training.optimizer import TrainState
from mindcraft_jax.training.process import Profile
from mindcraft_jax.training.programs import Programs
from mindcraft_jax.training.progress import Progress
from mindcraft_jax.training.run import Run
from mindcraft_jax.training.train import fit, train_step

EPOCHS = 4
RUNS_A_CELL, EPOCHS_A_RUN = 30, 102
"""In Table 2: three tasks with ten seeds, and the fewest epochs."""

Result = dict[str, Any]


class Stopwatch(Run):
    """A run that writes nothing."""

    stopping = False

    def __init__(self, config: Config) -> None:
        self.config, self.progress = config, Progress()
        self._hosts, self._label = Hosts(multi_process=False), ""
        self.ends: list[float] = []

    def open(self, programs: Programs) -> TrainState:
        return programs.initialise(self.config.seed)

    def save_if_due(self, state: TrainState, *, now: bool = False) -> None:
        pass

    def end_epoch(self, updates: int, scores: Mapping[str, float | None], state: TrainState) -> None:
        self.progress.end_epoch(updates, {}, early_stopping=False)
        self.ends.append(time.perf_counter())


class Jobs:
    """A job is a kind and its arguments, as in `jax lstm D`."""

    def __init__(self, games: int, precision: str, rehearse: str | None) -> None:
        self.count, self.precision, self.chip = games, precision, rehearse and CHIPS[rehearse]
        if self.chip:
            jax.config.update("jax_platforms", "cpu")
            jax.config.update("jax_enable_compilation_cache", False)
        else:
            tune_process()
        self.device = self.chip.device() if self.chip else jax.devices()[0]

    def time_jax(self, core: str, inputs: str, *changes: str) -> Result:
        """Our training loop. `changes` are to the kernel options, as in `chunk_frames=128`."""
        changed = {key: int(value) for key, value in (change.split("=") for change in changes)}
        options = replace(KERNEL_OPTIONS[self.device.platform], **changed)
        with mock.patch.dict(KERNEL_OPTIONS, {self.device.platform: options}):
            return self._train(core, inputs)

    def _train(self, core: str, inputs: str) -> Result:
        text = {"text_encoder": TEXT_ENCODER} if "D" in inputs else {}
        config = load_config(f"paper_{core}", inputs=inputs, precision=self.precision, epochs=EPOCHS, **text)
        viewpoint, cache = Viewpoint.of(config), DeviceCache()
        views = [viewpoint.views(synthetic_games(count)) for count in (self.count, math.ceil(self.count / 3))]
        vectors = text_vectors(TEXT_ENCODER, viewpoint.texts(itertools.chain(*views)), None) if text else None
        training, validation = (
            Feed(some, ViewEncoder(viewpoint, vectors, trains), cache, self.device.platform)
            for some, trains in zip(views, (True, False), strict=True)
        )

        started, cpu_started = time.perf_counter(), sum(os.times()[:4])
        programs = Programs(config, RandomText.width * bool(text), make_mesh(1, [self.device]))
        memory = self.chip.usable_bytes if self.chip else memory_bytes(programs.mesh)
        schedule = prediction_schedule(programs, validation, memory)
        for program, batches in {
            programs.jit(train_step): [training.shapes(size, 1) for size in set(training.sizes)],
            programs.predict: [
                validation.shapes(size, len(schedule[0])).batch
                for size in set(map(validation.size, schedule))
            ],
        }.items():
            if self.chip:
                for batch in batches:
                    program.lower(batch).compile()
            else:
                program.prepare(batches)
        compiling = {
            "compile_seconds": time.perf_counter() - started,
            "compile_cpu_seconds": sum(os.times()[:4]) - cpu_started,
        }
        if self.chip:
            return compiling

        run = Stopwatch(config)
        fit(run, programs, training, validation, Profile(Path(), wanted=False))
        # The first epoch puts the views on the device.
        updating = statistics.median(line["seconds"] for line in run.progress.history[1:])
        epoch = statistics.median(end - start for start, end in itertools.pairwise(run.ends))
        hours = epoch * TRAINING_GAMES / self.count * EPOCHS_A_RUN * RUNS_A_CELL / 3600
        return {"update_ms": 1000 * updating / len(training.views), "table2_hours": hours} | compiling

    def time_torch(self, core: str, inputs: str) -> Result:
        from benchmarks.time_torch import time_baseline

        def timed(*, skip_cnn: bool) -> float:
            games = synthetic_games(self.count)
            measured = time_baseline(core, inputs, games, self.precision, skip_cnn=skip_cnn, evaluates=False)
            if (measured["device"] == "cpu") != (self.device.platform == "cpu"):
                raise RuntimeError(
                    f"JAX is on the {self.device.platform}, but PyTorch on {measured['device']}"
                )
            return 1000 * measured["epoch_seconds"] / (2 * self.count)

        without_cnn = {"no_cnn_update_ms": timed(skip_cnn=True)} if inputs == "D" else {}
        return {"update_ms": timed(skip_cnn=False)} | without_cnn

    def check_parity(self, core: str, check: str) -> Result:
        """The test suite's own checks, which otherwise run only on a CPU."""
        from tests.models import test_parity
        from tests.training import test_update

        if check == "logits":
            test_parity.test_all_nine_heads_give_the_sample_logits(core, "D+V")
        elif check == "losses":
            test_parity.test_six_training_steps_give_the_sample_losses(core)
        else:
            test_update.test_the_fast_forms_match_the_plain_model_with_dropout_on(test_update.BY_CORE[core])
        return {"passed": True}

    def time_cudnn_lstm(self) -> Result:
        """The LSTM alone, forward and backward, by our kernel and by cuDNN or, off a GPU, a stand-in."""
        from jax.experimental import rnn

        steps, inputs, width = 512, 612, 1024  # the inputs of V
        shape, needed = (inputs, width, 1), jnp.array([MEAN_STEPS], jnp.int32)
        weights = rnn.init_lstm_weight(jax.random.key(0), *shape, False)
        x, zeros = jax.random.normal(jax.random.key(1), (1, steps, inputs)), jnp.zeros((1, 1, width))
        precision = "float32" if self.precision == "float32" else "tensorfloat32"  # cuDNN's has no bfloat16

        def ours(weights: jax.Array, x: jax.Array, needed: jax.Array) -> jax.Array:
            into, within, into_bias, bias = (
                one[0] for one in rnn.unpack_lstm_weights(weights, *shape, False)
            )
            rows = layers.contract("vsi,gi->vsg", x, into, precision=precision) + into_bias
            compute = layers.Compute.of(Config(precision=precision))
            return kernels.scan(compute, LSTM, (zeros[0], zeros[0]), rows, within.T, bias, needed[0])[0]

        def theirs(weights: jax.Array, x: jax.Array, needed: jax.Array) -> jax.Array:
            if self.device.platform == "gpu":
                both = (layers.product_precision(precision),) * 2
                return rnn.lstm(x, zeros, zeros, weights, needed, *shape, 0.0, False, both)[0]
            unpacked = rnn.unpack_lstm_weights(weights, *shape, False)
            return rnn.lstm_ref(x, zeros, zeros, *unpacked, needed, *shape, 0.0, False)[0]

        def timed(lstm: Callable) -> tuple[float, np.ndarray]:
            gradients = jax.jit(jax.grad(lambda *given: (lstm(*given)[:, :MEAN_STEPS] ** 2).sum(), (0, 1)))
            gradient = np.asarray(gradients(weights, x, needed)[0])
            started, repeats = time.perf_counter(), 1 if self.device.platform == "cpu" else 20
            jax.block_until_ready([gradients(weights, x, needed) for _ in range(repeats)])
            return 1000 * (time.perf_counter() - started) / repeats, gradient

        (our_ms, wanted), (their_ms, got) = timed(ours), timed(theirs)
        theirs_name = "cudnn_ms" if self.device.platform == "gpu" else "stand_in_ms"
        error = float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))
        return {"our_ms": our_ms, theirs_name: their_ms, "relative_gradient_error": error}


def main(settings: str, *names: str) -> None:
    jobs = Jobs(**json.loads(settings))
    device = "a compiler alone" if jobs.chip else jobs.device.device_kind
    kinds = {
        "jax": jobs.time_jax,
        "torch": jobs.time_torch,
        "parity": jobs.check_parity,
        "cudnn_lstm": jobs.time_cudnn_lstm,
    }
    for name in names:
        kind, *arguments = name.split()
        try:
            result = kinds[kind](*arguments)
        except Exception as error:  # the other jobs are still worth the device's time
            traceback.print_exc()
            result = {"error": repr(error)[:300]}
        print(json.dumps(result | {"machine": f"{device}; {processor()}; JAX {jax.__version__}"}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
