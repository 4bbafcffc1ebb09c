"""The compiled programs of a model on a mesh."""

import json
import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.parts import find_part
from mindcraft_jax.data.batch import Batch, Example
from mindcraft_jax.data.cores import usable_cores
from mindcraft_jax.data.feed import Feed
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.training.devices import VIEWS, check_fits, memory_bytes, program_bytes
from mindcraft_jax.training.optimizer import TrainState, initial_state

_LOOP_SETTINGS = (
    *("seed", "epochs", "min_epochs", "patience", "early_stopping"),
    *("init_from", "checkpoint_seconds", "train_games"),
)
_CACHED_MODELS = 32
"""`reproduce` cycles through the 18 cells of Table 2, so a smaller cache than that would always miss."""
QUICK_TO_COMPILE = {"xla_backend_optimization_level": 0}
"""For a program that runs only once."""
_SMALL_MODEL, _VIEWS_AT_ONE_SIZE = 1_000_000, 256

_log = logging.getLogger(__name__)


class Program:
    """`function(state, batch, *others)`, compiled ahead of use for each shape of batch.

    The batch's views are divided among the devices, and each has the whole of the rest. XLA is given
    flat lists of arrays with no names, so two runs that differ only in what their weights and targets are
    called, as those of `status` and `knowledge` do, are one entry in the compilation cache.
    """

    def __init__(
        self,
        name: str,
        function: Callable,
        others: tuple,
        mesh: Mesh,
        *,
        outputs: PartitionSpec,
        donate_argnums: tuple[int, ...] = (),
    ) -> None:
        self.name, self._others, self._mesh, self._donated = name, others, mesh, donate_argnums
        self._inputs = (PartitionSpec(), PartitionSpec(VIEWS), *[PartitionSpec()] * len(others[1:]))
        if mesh.size > 1:
            function = jax.shard_map(
                function, mesh=mesh, in_specs=self._inputs, out_specs=outputs, check_vma=False
            )
        self._function = function
        self._compiled: dict[tuple, jax.stages.Compiled] = {}
        self._results: dict[tuple, Any] = {}

    def lower(self, batch: Any) -> jax.stages.Lowered:
        state, *others = self._others
        leaves, structures = zip(*map(jax.tree.flatten, (state, batch, *others)), strict=True)

        def flat(*arguments: list[Array]) -> list[Array]:
            results = self._function(*map(jax.tree.unflatten, structures, arguments))
            self._results[_shapes(batch)] = jax.tree.structure(results)
            return jax.tree.leaves(results)

        flat.__name__ = self.name
        return jax.jit(
            flat,
            in_shardings=tuple(NamedSharding(self._mesh, spec) for spec in self._inputs),
            out_shardings=NamedSharding(self._mesh, PartitionSpec()),
            donate_argnums=self._donated,
        ).lower(*leaves)

    def prepare(self, batches: Iterable[Any]) -> None:
        """Compiles for those shapes that are new, side by side, and refuses any that cannot fit."""
        new = {shapes: batch for batch in batches if (shapes := _shapes(batch)) not in self._compiled}
        if not new:
            return
        if jax.process_index() == 0:
            _log.info("Compiling %s for %d size%s of batch", self.name, len(new), "s" * (len(new) > 1))
        # Each compilation has threads of its own, so one for every core would only raise the peak of memory.
        with ThreadPoolExecutor(max(usable_cores() // 2, 1)) as compilers:
            compiling = {shapes: compilers.submit(self.lower(batch).compile) for shapes, batch in new.items()}
        for shapes, future in compiling.items():
            check_fits(self.name.capitalize(), program_bytes(future.result()), memory_bytes(self._mesh))
            self._compiled[shapes] = future.result()

    def __call__(self, state: Any, batch: Any, *others: Any) -> Any:
        shapes = _shapes(batch)
        if shapes not in self._compiled:
            self.prepare([batch])
        results = self._compiled[shapes](*map(jax.tree.leaves, (state, batch, *others)))
        return jax.tree.unflatten(self._results[shapes], results)


class Programs:
    def __init__(self, config: Config, text_width: int, mesh: Mesh) -> None:
        self.mesh, self.by_view = mesh, NamedSharding(mesh, PartitionSpec(VIEWS))
        self.network = Network(config, text_width, mesh.devices.flat[0].platform)
        self.initialise = jax.jit(
            self._initialise,
            out_shardings=NamedSharding(mesh, PartitionSpec()),
            compiler_options=QUICK_TO_COMPILE if mesh.devices.flat[0].platform == "cpu" else None,
        )
        """seed -> state"""
        self.predict = Program(
            "prediction",
            self._predict,
            (self.network.shapes,),
            mesh,
            outputs=PartitionSpec(VIEWS),
        )
        """weights, batch -> probabilities for each task, whole on every host"""
        self.max_prediction_views: int | None = None
        """On each device at once, if more have not fitted."""
        self._steps: dict[Callable, Program] = {}

    @cached_property
    def state_shapes(self) -> TrainState:
        return jax.eval_shape(partial(initial_state, self.network), self.network.shapes)

    def jit(self, train_step: Callable) -> Program:
        """Turns a training step into a program of state, example and seed, which uses up the old state."""

        def step(state: TrainState, example: Example, seed: Array) -> tuple[TrainState, Array]:
            key = jax.random.split(jax.random.key(seed))[1]
            return train_step(self.network, state, example, key, VIEWS if self.mesh.size > 1 else None)

        if train_step not in self._steps:
            others = (self.state_shapes, jax.ShapeDtypeStruct((), jnp.int32))
            self._steps[train_step] = Program(
                "training", step, others, self.mesh, outputs=PartitionSpec(), donate_argnums=(0,)
            )
        return self._steps[train_step]

    def pad_if_faster(self, feed: Feed, views_before: int = 0) -> Feed:
        """Pads a feed to one size while compiling for more would take longer than the padding does.

        That is so for the first few hundred views of a small model without pixels. It depends only on the
        epoch, so a run that is resumed or extended computes exactly what an unbroken one would.
        """
        is_small = sum(leaf.size for leaf in self.network.shapes.params.values()) <= _SMALL_MODEL
        is_cheap = is_small and not feed.encoder.viewpoint.normalises_over_steps
        is_brief = views_before + len(feed.views) <= _VIEWS_AT_ONE_SIZE
        return (
            feed.at_one_size()
            if is_cheap and is_brief and not self.network.kernel_options.one_length
            else feed
        )

    def _initialise(self, seed: Array) -> TrainState:
        return initial_state(self.network, self.network.initialise(jax.random.split(jax.random.key(seed))[0]))

    def _predict(self, weights: Weights, batch: Batch) -> dict[str, Array]:
        logits, _ = self.network.apply(weights, batch)
        return {task: find_task(task).probabilities(logits[task]) for task in self.network.config.task}


def without_loop_settings(config: Config) -> Config:
    """Resets the settings that only the loop reads, such as the seed and the number of epochs."""
    return replace(config, **{key: getattr(Config, key) for key in _LOOP_SETTINGS})


def programs_for(config: Config, text_width: int, mesh: Mesh) -> Programs:
    """Returns a run's programs. Runs of a built-in model that differ only in seed or length share theirs.

    A part from outside might read any setting, so it is given its run's own.
    """
    if not config.outside_parts:
        config = without_loop_settings(config)
    return _cached_programs(mesh)(config, text_width, code_key(config))


def code_key(config: Config) -> tuple:
    """Returns a cache key for a config and the classes that it names.

    It tells apart settings that Python takes for equal, such as 1 and true, and a class that is defined
    again.
    """
    parts = (
        find_part(kind, getattr(config, kind), object)
        for kind in (*config.built_in_parts, *config.outside_parts)
    )
    return json.dumps(asdict(config), sort_keys=True), *parts, *map(find_task, config.task)


@cache
def _cached_programs(mesh: Mesh) -> Callable[[Config, int, tuple], Programs]:
    """Returns the mesh's own cache, so that the devices of a sweep do not evict each other's programs."""
    return lru_cache(_CACHED_MODELS)(lambda config, text_width, code: Programs(config, text_width, mesh))


def _shapes(batch: Any) -> tuple:
    leaves, structure = jax.tree.flatten(batch)
    return structure, *(leaf.shape for leaf in leaves)
