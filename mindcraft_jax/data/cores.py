"""Counts the CPU cores that this process may use."""

import os


def usable_cores() -> int:
    """Returns the number of cores that a scheduler has left to this process, which may be few of many."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
