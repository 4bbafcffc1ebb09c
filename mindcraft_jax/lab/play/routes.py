"""The server's addresses, and who may use them."""

import json
import logging
import math
import re
import time
from contextlib import suppress
from pathlib import Path
from secrets import compare_digest
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web

from mindcraft_jax.game import textures
from mindcraft_jax.game.vocabulary import MATERIALS, MINES
from mindcraft_jax.lab.play.connection import SEAT_TAKEN, Connection
from mindcraft_jax.lab.play.experimenter_tabs import ExperimenterTabs
from mindcraft_jax.lab.play.live_study import PUBLIC_LINK_ID, LiveStudy
from mindcraft_jax.lab.play.people import Person
from mindcraft_jax.lab.play.people_table import payments_csv, people_csv
from mindcraft_jax.lab.play.recruiters import read_visit
from mindcraft_jax.lab.play.volunteer_tabs import VolunteerTabs
from mindcraft_jax.lab.sim import room
from mindcraft_jax.lab.sim.lines import LONGEST_LINE

_ASSETS = Path(__file__).with_name("assets")
_LONGEST_MESSAGE_BYTES = 4096
_PING_SECONDS = 8
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_UNKNOWN_LINK = (
    "This link is not one of this study's. Check that you copied all of it, and nothing after it, such as a "
    "full stop."
)

_log = logging.getLogger(__name__)


class Routes:
    """Checks each request's link, and hands its socket to the right tabs.

    Args:
        live: The study.
        volunteers: Takes the sockets of the volunteers' links and of the public link.
        experimenters: Takes the sockets of the experimenter's link.
    """

    def __init__(self, live: LiveStudy, volunteers: VolunteerTabs, experimenters: ExperimenterTabs) -> None:
        self._live, self._volunteers, self._experimenters = live, volunteers, experimenters
        self._warned_of_origin = False

    def application(self) -> web.Application:
        """Builds the web application with these routes."""

        async def constants(_: web.Request) -> web.StreamResponse:
            return web.Response(text=script, content_type="text/javascript")

        async def unknown(_: web.Request) -> web.StreamResponse:
            raise web.HTTPNotFound(text=_UNKNOWN_LINK)

        async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
            response.headers.update(_HEADERS)

        script = "".join(
            f"export const {key} = {json.dumps(value)};\n" for key, value in _constants().items()
        )
        token = "{token:[0-9A-Za-z]+}"
        link = f"/{{role:play|join|experimenter}}/{token}"
        application = web.Application(client_max_size=_LONGEST_MESSAGE_BYTES)
        application.add_routes(
            [
                web.get(link, self._page),
                web.get(f"{link}/socket", self._socket),
                web.post(f"{link}/check", self._check),
                web.get(f"/{{role:experimenter}}/{token}/{{table:people|payments}}.csv", self._table),
                web.get("/assets/constants.js", constants),
                web.static("/assets", _ASSETS),
                web.get("/{rest:.*}", unknown),
            ]
        )
        application.on_response_prepare.append(add_headers)
        return application

    def _holder(self, request: web.Request) -> Person | None:
        """Returns the person whose link this is, or None for the public link and the experimenter's."""
        live, role, token = self._live, request.match_info["role"], request.match_info["token"]
        if role == "play" and (person := live.people_by_token.get(token)):
            return person
        link_id = {"join": PUBLIC_LINK_ID, "experimenter": live.roster.experimenter_link_id}.get(role)
        if link_id and compare_digest(token, live.study.settings.token(link_id)):
            return None
        raise web.HTTPNotFound(text=_UNKNOWN_LINK)

    def _check_origin(self, request: web.Request) -> None:
        origin = request.headers.get("Origin", "").lower()
        if origin not in _origins(self._live.url, request.host):
            advice = f"start `mindcraft play` again with --url {origin or 'and the address that people use'}"
            if not self._warned_of_origin:
                _log.warning("A page at another address was turned away. If it is yours, %s", advice)
                self._warned_of_origin = True
            raise web.HTTPForbidden(
                text=f"The server does not know this address. The experimenter must {advice}"
            )

    async def _page(self, request: web.Request) -> web.StreamResponse:
        self._holder(request)
        is_experimenter = request.match_info["role"] == "experimenter"
        return web.FileResponse(_ASSETS / ("experimenter.html" if is_experimenter else "player.html"))

    async def _check(self, request: web.Request) -> web.StreamResponse:
        """Says why a socket would be refused, which a browser does not tell the page."""
        try:
            self._holder(request)
            self._check_origin(request)
        except web.HTTPClientError as refusal:
            return web.json_response({"refusal": refusal.text})
        return web.json_response({"refusal": None})

    async def _table(self, request: web.Request) -> web.StreamResponse:
        self._holder(request)
        text = {"people": people_csv, "payments": payments_csv}[request.match_info["table"]](self._live)
        # Without the mark, Excel takes UTF-8 for the local code page.
        return web.Response(body=text.encode("utf-8-sig"), content_type="text/csv", charset="utf-8")

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        person, role, query = self._holder(request), request.match_info["role"], request.query
        self._check_origin(request)
        if not re.fullmatch("[0-9a-f]{32}", browser := query.get("browser", "")):
            raise web.HTTPBadRequest(text="Please reload the page.")
        socket = web.WebSocketResponse(
            heartbeat=_PING_SECONDS, max_msg_size=_LONGEST_MESSAGE_BYTES, compress=False, timeout=2
        )
        await socket.prepare(request)
        tab = Connection(socket, _first_opened(query.get("opened", "")))
        if person:
            await self._volunteers.serve(tab, person, read_visit(browser, query.items()))
        elif role == "join":
            await self._volunteers.serve_visitor(tab, read_visit(browser, query.items()))
        else:
            await self._experimenters.serve(tab)
        return socket


def _first_opened(given: str) -> float:
    """Returns when a tab first connected. A new tab gives no time, and is the newest."""
    with suppress(ValueError):
        if math.isfinite(opened := float(given)):
            return min(opened, time.time())
    return time.time()


def _constants() -> dict[str, Any]:
    """Returns what the pages share with the simulator, so that a block looks as it does in the videos."""
    looks = (*MATERIALS, *MINES, "body 1", "body 2", "face", "head")
    return {
        "TEXTURES": {
            look: [["#" + texel.tobytes().hex() for texel in row] for row in textures.texture(look)]
            for look in looks
        },
        "COLOURS": {
            "floor": textures.FLOOR_COLOURS,
            "bench": textures.BENCH_COLOURS,
            "wall": textures.WALL_COLOURS,
        },
        "ROOM": {"width": room.WIDTH, "depth": room.DEPTH, "bench": room.BENCH, "facings": room.FACINGS},
        "LONGEST_LINE": LONGEST_LINE,
        "SEAT_TAKEN": SEAT_TAKEN,
    }


def _origins(url: str, host: str) -> list[str]:
    """Returns the allowed origins: that of the links, and that of a page which this host served itself."""
    parts = urlsplit(url)
    usual_port = ":443" if parts.scheme == "https" else ":80"
    return [f"{parts.scheme}://{parts.netloc}".lower().removesuffix(usual_port), f"http://{host.lower()}"]
