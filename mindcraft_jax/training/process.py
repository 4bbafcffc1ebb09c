"""Settings of the whole process that make it faster. The command line applies them; the library does not."""

import ctypes
import os
import platform
from functools import cache
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_KEPT_BYTES = 200 * 2**20  # larger blocks would fragment the heap by gigabytes


@cache
def tune_process() -> None:
    """Keeps freed memory for the next step, and compiled programs for the next command. Call it first."""
    _reuse_freed_memory()
    _cache_compiled_programs()


def _reuse_freed_memory() -> None:
    # On a CPU, XLA allocates a step's scratch memory anew each time. By default glibc maps and unmaps
    # such large blocks, and the kernel then zeroes every page again.
    if platform.libc_ver()[0] == "glibc" and not any(name.startswith("MALLOC_") for name in os.environ):
        libc = ctypes.CDLL(None)
        for option, value in (
            (_M_ARENA_MAX, 1),
            (_M_MMAP_THRESHOLD, _LARGEST_KEPT_BYTES),
            (_M_TRIM_THRESHOLD, 2 * _LARGEST_KEPT_BYTES),
        ):
            libc.mallopt(option, value)
        import jax.monitoring

        def give_back_compiler_memory(event: str, duration_secs: float, **_: str | int) -> None:
            if event == "/jax/core/compile/backend_compile_duration":
                libc.malloc_trim(0)

        jax.monitoring.register_event_duration_secs_listener(give_back_compiler_memory)


def _cache_compiled_programs() -> None:
    """JAX's own variables, such as JAX_COMPILATION_CACHE_DIR, take precedence."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mindcraft-jax" / "xla"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:  # a compute node's home may be read-only
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
