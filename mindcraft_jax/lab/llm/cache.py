"""Keeps each reply in a file of its own, so that none is paid for twice."""

import hashlib
import json
from dataclasses import asdict

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.llm.replies import Origin, Reply, Request

FORMAT_VERSION = 2
"""Format 1 had only a reply's `text`, `tokens` and `cut_short`."""


def request_name(request: Request) -> str:
    """A hash of the request as it was meant, before any change that a server needed."""
    body = {"model": request.model, "messages": request.messages, **request.parameters}
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:32]


class KeptReplies:
    """The replies in a folder. All that one instance reads and writes must come from the same model.

    Args:
        folder: Where the files are, each under the name of its request.
        origin: What is known of the server that is asked now.
        any_origin: Whether to accept replies from other servers and models too.
    """

    def __init__(self, folder: epath.Path, origin: Origin, *, any_origin: bool = False) -> None:
        self.folder, self._any_origin = folder, any_origin
        self._origins = [origin]
        self._files = {path.name for path in storage.children(folder)}

    def read(self, name: str) -> Reply | None:
        """The reply to the request of that name, or None if there is none."""
        path = self.folder / f"{name}.json"
        if path.name not in self._files:
            return None
        try:
            stored = storage.read_versioned(path, FORMAT_VERSION)["reply"]
            reply = Reply(**{**stored, "origin": Origin(**stored.get("origin", {}))})
        except (KeyError, TypeError, AttributeError, MindCraftError) as error:
            raise MindCraftError(
                f"Cannot use the reply in {path} ({error}). Delete it to ask again."
            ) from error
        for other in self._origins:
            self._refuse(reply.origin.conflict(other))
        self._note(reply.origin)
        return reply

    def read_any(self) -> Reply | None:
        """One of the replies, if there are any. Like `read`, it raises an error if it is another server's."""
        name = min((name for name in self._files if name.endswith(".json")), default="")
        return self.read(name.removesuffix(".json"))

    def write(self, name: str, reply: Reply) -> None:
        """Keeps `reply` as the one to the request of that name."""
        for other in self._origins:
            self._refuse(other.conflict(reply.origin))
        self._note(reply.origin)
        kept = {"format_version": FORMAT_VERSION, "reply": asdict(reply)}
        storage.write_whole(self.folder / f"{name}.json", json.dumps(kept).encode())
        self._files.add(f"{name}.json")

    def _note(self, origin: Origin) -> None:
        if origin not in self._origins:
            self._origins.append(origin)

    def _refuse(self, conflict: str | None) -> None:
        if conflict and not self._any_origin:
            raise MindCraftError(
                f"The replies in {self.folder} came from the {conflict}. Use another folder, or give "
                "--reuse-replies if they count as the same model."
            )
