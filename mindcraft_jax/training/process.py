"""Sets up what the whole process shares: its allocator, compilation cache, log, SIGTERM and profiler."""

import ctypes
import itertools
import logging
import os
import platform
import signal
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from mindcraft_jax.errors import Preempted
from mindcraft_jax.game.formats.fields import printable

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_KEPT_BYTES = 200 * 2**20  # larger blocks would fragment the heap by gigabytes
_PROFILED_UPDATES = 20
# Each option has JAX's default, and then ours.
_CACHE_OPTIONS = {
    "jax_persistent_cache_min_compile_time_secs": (1.0, 0.2),
    # Every worker would write XLA's autotuning cache at once, and a failed write there fails the compilation.
    "jax_persistent_cache_enable_xla_caches": ("xla_gpu_per_fusion_autotune_cache_dir", "none"),
}

_T = TypeVar("_T")
_deferred = threading.Event()
_log = logging.getLogger(__name__)


@cache
def tune_process() -> None:
    """Turns on JAX's compilation cache, and makes the allocator keep freed memory for the next update.

    Both last for the whole process. The commands call this; in your own program, call it before the rest.
    """
    _reuse_freed_memory()
    _cache_compiled_programs()


def defer_tuning() -> None:
    """Leaves `tune_process`, which imports JAX, until a model is needed. Reading stored scores needs none."""
    _deferred.set()


def tune_if_deferred() -> None:
    if _deferred.is_set():
        tune_process()


def _reuse_freed_memory() -> None:
    # On a CPU, XLA allocates a program's scratch memory anew each time. By default glibc maps and unmaps
    # such large blocks, and the kernel then zeroes every page again. Arenas are left as they are:
    # with only one, the compiler's threads wait for each other.
    if platform.libc_ver()[0] == "glibc" and not any(name.startswith("MALLOC_") for name in os.environ):
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_KEPT_BYTES)
        import jax.monitoring

        def give_back_compiler_memory(event: str, duration_secs: float, **_: str | int) -> None:
            if event == "/jax/core/compile/backend_compile_duration":
                libc.malloc_trim(0)

        jax.monitoring.register_event_duration_secs_listener(give_back_compiler_memory)


def _cache_compiled_programs() -> None:
    """Turns on the compilation cache. What the user has set, by JAX's variables or its config, is kept."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        with suppress(OSError, RuntimeError):  # a batch job may have a read-only home, or none
            folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mindcraft-jax", "xla")
            folder.mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
    for name, (jax_default, ours) in _CACHE_OPTIONS.items():
        if name.upper() not in os.environ and jax.config.values[name] == jax_default:
            jax.config.update(name, ours)


def for_terminal(message: object) -> str:
    """Escapes the control codes in a message, since the names in it come from the user's files."""
    return "\n".join(map(printable, str(message).rstrip().split("\n")))


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + for_terminal(record.getMessage()), file=sys.stderr)


def log_to_stderr() -> None:
    logger = logging.getLogger("mindcraft_jax")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


@contextmanager
def termination_request() -> Iterator[threading.Event]:
    """Turns SIGTERM into a request, which the trainer honours between updates."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # only it can handle signals
        yield requested
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: requested.set())
    try:
        yield requested
    finally:
        signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)
    if requested.is_set():  # it came after the loop's last look
        raise Preempted


class Profile:
    """Records a trace of a job's first updates for XProf, if one is wanted."""

    def __init__(self, folder: os.PathLike[str], wanted: bool) -> None:
        self._folder, self._wanted = folder, wanted

    def traced(self, batches: Iterator[_T]) -> Generator[_T, None, None]:
        """Yields the batches. On the first call, it traces the work that is done on the first few."""
        import jax

        if self._wanted:
            self._wanted = False
            options = jax.profiler.ProfileOptions()
            options.python_tracer_level = 0  # it would slow the host until the device waits
            with jax.profiler.trace(os.fspath(self._folder), profiler_options=options):
                for number, batch in enumerate(itertools.islice(batches, _PROFILED_UPDATES)):
                    with jax.profiler.StepTraceAnnotation("update", step_num=number):
                        yield batch
            _log.info("The trace is written. See it with `xprof --logdir %s`.", self._folder)
        yield from batches
