import asyncio
import inspect

import pytest

from mindcraft_jax.lab.play import live_pair, live_study, recorder


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """Gives an `async def` test an event loop."""
    if inspect.iscoroutinefunction(test := pyfuncitem.obj):
        pyfuncitem.obj = lambda **fixtures: asyncio.run(test(**fixtures))
    return (yield)


@pytest.fixture
def fast_clock(monkeypatch):
    """For a server in the test's own process."""
    monkeypatch.setattr(live_pair, "SECOND", 0.05)
    monkeypatch.setattr(live_study, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0.1)
