"""Turns SIGTERM into a request that the loop honours between steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from mindcraft_jax.errors import Preempted


@contextmanager
def termination_request() -> Iterator[threading.Event]:
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # only it can handle signals
        yield requested
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: requested.set())
    try:
        yield requested
    finally:
        signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)
    if requested.is_set():  # it came after the loop's last look, and a sweep would go on to its next run
        raise Preempted
