import pytest

from tests.lab.asking.scripted_server import serving
from tests.lab.sim import stand_in


@pytest.fixture
def server(monkeypatch):
    """A chat server that answers YES or NOT_SURE."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving() as scripted:
        yield scripted


@pytest.fixture
def player(server):
    """The spec of a model that plays well. It is served by `server`."""
    server.respond = stand_in.reply
    return f"llm:org/stand-in:7b@{server.url}"
