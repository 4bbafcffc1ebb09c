"""Addresses, proxies and replies as people's servers have them. `ask` and the seats must treat them alike."""

import json
import os
import socket
import socketserver
import threading
from contextlib import closing, contextmanager

import pytest

from mindcraft_jax import MindCraftError, simulate
from mindcraft_jax.lab.llm.addresses import Endpoint
from mindcraft_jax.lab.llm.client import Cancelled, Client
from mindcraft_jax.lab.llm.parsing import final_object, find_choice
from mindcraft_jax.lab.llm.replies import Request
from mindcraft_jax.lab.teams.record import TeamRecord
from tests.lab.asking.scripted_server import serving
from tests.lab.sim import stand_in
from tests.lab.teams.pages import SMALL

ELSEWHERE = "http://model.invalid/v1"
"""Only a stand-in proxy is ever asked for it."""


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def send(endpoint):
    with closing(Client(endpoint, retries=0, timeout=60)) as client:
        return client.send(Request("tiny", [{"role": "user", "content": "Well?"}], {}))


@pytest.mark.parametrize(
    ("given", "path"),
    [
        (
            "/deployments/lab?api-version=2025-01-01",
            "/deployments/lab/chat/completions?api-version=2025-01-01",
        ),
        ("/lab/chat/completions?api-version=1&key=a%2Bb", "/lab/chat/completions?api-version=1&key=a%2Bb"),
        ("/v1/#models ", "/v1/chat/completions"),
        ("", "/chat/completions"),
    ],
)
def test_a_pasted_address_reaches_the_chat_and_its_query_is_not_recorded(server, given, path):
    reply = send(server.url.removesuffix("/v1") + given)
    assert server.paths == [path] and "=" not in reply.origin.endpoint


@pytest.mark.parametrize("scheme", ["http", "socks", "socks5h", "socks4"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_server_on_this_machine_is_reached_whatever_the_proxy(server, monkeypatch, scheme, host):
    with serving() as proxy:
        proxy.respond = lambda body: (503, "cannot connect")
        for name in ("http_proxy", "HTTPS_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, f"{scheme}://127.0.0.1:{proxy.server_port}")
        assert (send(server.url.replace("127.0.0.1", host)).text, proxy.bodies) == ("YES", [])


def test_another_server_is_reached_through_the_proxy_which_an_error_names(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"me:secret@127.0.0.1:{server.server_port}")
    assert (send(ELSEWHERE).text, server.paths) == ("YES", [f"{ELSEWHERE}/chat/completions"])
    server.respond = lambda body: (503, "cannot connect")
    with pytest.raises(MindCraftError, match=f"proxy at 127.0.0.1:{server.server_port}") as raised:
        send(ELSEWHERE)
    assert "no_proxy" in str(raised.value) and "secret" not in str(raised.value)
    monkeypatch.setenv("http_proxy", f"socks4://127.0.0.1:{server.server_port}")
    with pytest.raises(MindCraftError, match="proxy at socks4"):
        send(ELSEWHERE)


@contextmanager
def socks_proxy(server):
    """Accepts any SOCKS 5 connection, and has `server` answer on it."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(3, socket.MSG_WAITALL)
            self.request.sendall(b"\5\0")
            length = self.request.recv(5, socket.MSG_WAITALL)[-1]
            self.request.recv(length + 2, socket.MSG_WAITALL)
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            server.finish_request(self.request, self.client_address)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield proxy.server_address[1]
        proxy.shutdown()


@pytest.mark.parametrize("scheme", ["socks", "socks5", "socks5h"])
def test_a_socks_proxy_carries_a_request(server, monkeypatch, scheme):
    with socks_proxy(server) as port:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{port}")
        assert send(ELSEWHERE).text == "YES"


@pytest.mark.parametrize(
    ("host", "direct"),
    [("gpu.lab.invalid", True), ("192.0.2.7:80", True), ("[::1]:80", True), ("198.51.100.7", False)],
)
def test_no_proxy_may_name_domains_and_networks(monkeypatch, host, direct):
    monkeypatch.setenv("http_proxy", "127.0.0.1:1")
    monkeypatch.setenv("no_proxy", ".lab.invalid, 192.0.2.0/24,[::2]")
    assert (Endpoint.parse(f"http://{host}/v1").proxy() is None) == direct


MESSAGES = {
    "tool call": lambda text: {
        "content": None,
        "tool_calls": [{"function": {"name": "f", "arguments": text}}],
    },
    "parsed call": lambda text: {
        "content": "Here.",
        "tool_calls": [{"function": {"arguments": json.loads(text)}}],
    },
    "function call": lambda text: {"content": None, "function_call": {"name": "f", "arguments": text}},
    "parsed content": lambda text: {"content": json.loads(text)},
    "all reasoning": lambda text: {"content": "", "reasoning_content": text},
    "tagged call": lambda text: {
        "content": f'<tool_call>\n{{"name": "f", "arguments": {text}}}\n</tool_call>'
    },
    "quoted call": lambda text: {"content": json.dumps({"name": "f", "arguments": text})},
    "wrapped": lambda text: {"content": f'{{"reply": {text}}}'},
    "listed": lambda text: {"content": f"[{text}]"},
    "python": lambda text: {"content": repr(json.loads(text))},
    "last comma": lambda text: {"content": f"{text[:-1]},\n}}"},
    "capitals": lambda text: {"content": text.replace("answer", "Answer")},
    "farewell": lambda text: {"content": f"```json\n{text}\n```\nI hope that helps!"},
}


@pytest.mark.parametrize("form", MESSAGES)
def test_a_reply_that_is_right_but_for_its_form_is_read_by_both_readers(server, form):
    server.respond = lambda body: {"message": MESSAGES[form]('{"answer": "NO"}'), "finish_reason": "stop"}
    text = send(server.url).text
    assert final_object(text) == {"answer": "NO"} and find_choice(text, ["YES", "NO"]).choice == "NO"


def test_reasoning_is_not_taken_for_a_reply(server):
    message = {"content": None, "reasoning_content": 'Perhaps {"answer": "NO"}'}
    server.respond = lambda body: {"message": message, "finish_reason": "stop"}
    assert send(server.url).text == ""


def test_a_model_plays_by_tool_calls_and_with_a_schema_that_its_server_takes(server, player, tmp_path):
    def respond(body):
        if any("" in one.get("enum", ()) for one in properties(body).values()):
            return 400, "properties[material].enum[0]: cannot be empty"
        return {"message": MESSAGES["tool call"](stand_in.reply(body)), "finish_reason": "tool_calls"}

    def properties(body):
        return body["response_format"]["json_schema"]["schema"]["properties"]

    server.respond = respond
    simulate(tmp_path, 1, player1=player, **SMALL)
    assert list(TeamRecord.load(tmp_path).endings.values()) == ["finished"]
    assert all(len(properties(body)["material"]["enum"]) == 5 for body in server.bodies[1:])


def test_a_reply_that_comes_after_the_client_was_closed_is_thrown_away(server):
    client = Client(server.url, retries=2, timeout=60)
    server.respond = lambda body: client.close() or "YES"
    with pytest.raises(Cancelled):
        client.send(Request("tiny", [{"role": "user", "content": "Well?"}], {}))
    assert len(server.bodies) == 1
