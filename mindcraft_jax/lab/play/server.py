"""The start and end of `mindcraft play`: its socket, its signals and its parts."""

import asyncio
import ipaddress
import logging
import re
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any

from aiohttp import web

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.play.experimenter_tabs import ExperimenterTabs
from mindcraft_jax.lab.play.live_study import LiveStudy
from mindcraft_jax.lab.play.messages import Refused
from mindcraft_jax.lab.play.observer import Observer
from mindcraft_jax.lab.play.routes import Routes
from mindcraft_jax.lab.play.settings import MAX_PAIRS
from mindcraft_jax.lab.play.study import Study, open_study
from mindcraft_jax.lab.play.volunteer_tabs import VolunteerTabs

_SWITCH_INTERVAL_SECONDS = 0.0003
"""While a thread draws a game's videos, a key waits this long for each of its many system calls."""

_log = logging.getLogger(__name__)


def serve(
    out: str,
    settings: Mapping[str, Any],
    announce: Callable[[LiveStudy], None],
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    url: str | None = None,
    pairs: int | None = None,
    is_open: bool = False,
    observer: str | None = None,
) -> None:
    """Serves a study until it is interrupted, terminated or hung up on.

    Args:
        out: The study's folder.
        settings: Fields of `Settings`, to set or to change.
        announce: Called once the links work.
        host: The address to listen on.
        port: The port to listen on.
        url: The address that volunteers use, if it is not the server's own.
        pairs: Pairs are invited until there are this many. By default a new study has one, unless it is open.
        is_open: Whether people may join by the public link.
        observer: The run folder of a model whose beliefs the experimenter is shown.
    """
    if storage.is_remote(out):
        raise MindCraftError(f"{out}: games can only be written to a local folder.")
    if pairs is not None and not 1 <= pairs <= MAX_PAIRS:
        raise MindCraftError(f"--pairs is from 1 to {MAX_PAIRS}, not {pairs}.")
    url = url and _checked_url(url)

    async def until_stopped() -> None:
        stopped = asyncio.Event()
        under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        for stop in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
            asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
        async with serving(study, listener, url, pairs, is_open, model) as live:
            announce(live)
            await stopped.wait()

    with ExitStack() as held:
        listener = held.enter_context(listen(host, port))
        if not url and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            _log.warning(
                "Links and chat will cross the network unencrypted. docs/play.md shows how to use TLS."
            )
        model = held.enter_context(closing(Observer(observer))) if observer else None
        study = held.enter_context(open_study(Path(out), settings))
        held.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
        asyncio.run(until_stopped())


def listen(host: str, port: int) -> socket.socket:
    """Opens a socket that listens on `host` and `port`."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise MindCraftError(
            f"Cannot listen on {host}, port {port}: {error}. Try another --port or --host."
        ) from None


@asynccontextmanager
async def serving(
    study: Study,
    listener: socket.socket,
    url: str | None = None,
    pairs: int | None = None,
    is_open: bool = False,
    observer: Observer | None = None,
) -> AsyncIterator[LiveStudy]:
    """Serves `study` on `listener` while the block runs. `serve` describes the other arguments."""
    live = LiveStudy(study, url or _own_url(listener), is_open)
    wanted = pairs or (0 if is_open or live.roster.people else 1)
    for number in range(max(live.pairs, default=0) + 1, wanted + 1):
        try:
            await live.add_pair(number)
        except Refused:
            raise MindCraftError(f"Cannot write to {study.folder}: {live.disk_error}.") from None
    volunteers, experimenters = VolunteerTabs(live), ExperimenterTabs(live, observer)
    # No access log: it would hold the volunteers' addresses, their tokens and their recruiters' ids.
    application = Routes(live, volunteers, experimenters).application()
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
    await runner.setup()
    async with live.running(), asyncio.TaskGroup() as tasks:
        observing = tasks.create_task(experimenters.observe())
        try:
            site = web.SockSite(runner, listener)
            await site.start()
            yield live
        finally:
            live.stop_clocks()
            observing.cancel()
            volunteers.close()
            experimenters.close()
            await asyncio.sleep(0)
            await runner.cleanup()


def _own_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _checked_url(url: str) -> str:
    if not re.fullmatch(
        r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?(/[\w./~-]*)?", url, re.ASCII | re.IGNORECASE
    ):
        raise MindCraftError(
            f"--url is the address that volunteers use, as in https://example.org/study, not {url!r}."
        )
    return url.rstrip("/")
