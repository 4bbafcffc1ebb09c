"""Keeps each reply in a file of its own, so that none is paid for twice."""

import hashlib
import json
import threading
from dataclasses import asdict

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.llm.replies import Origin, Reply, Request

FORMAT_VERSION = 2
"""Format 1 had only a reply's `text`, `tokens` and `cut_short`."""


def request_key(request: Request) -> str:
    """Returns a hash of the request as it was meant, before any change that a server needed."""
    body = {"model": request.model, "messages": request.messages, **request.parameters}
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:32]


class ReplyCache:
    """The replies in a folder, which must all come from one model. Several threads may use it at once.

    Args:
        folder: Where the files are, each under the key of its request.
        origin: What is known of the server that is asked now.
        any_origin: Whether to accept replies from other servers and models too.
    """

    def __init__(self, folder: epath.Path, origin: Origin, *, any_origin: bool = False) -> None:
        self.folder, self._any_origin = folder, any_origin
        self._origins, self._lock = [origin], threading.Lock()
        self._keys = {path.stem for path in storage.children(folder) if path.suffix == ".json"}
        self._new_keys: set[str] = set()

    def read(self, key: str) -> Reply | None:
        """Returns the reply to the request with this `key`, or None if there is none."""
        if key not in self._keys:
            return None
        path = self.folder / f"{key}.json"
        try:
            stored = storage.read_versioned(path, FORMAT_VERSION)["reply"]
            reply = Reply(**{**stored, "origin": Origin(**stored.get("origin", {}))})
        except (KeyError, TypeError, AttributeError, MindCraftError) as error:
            raise MindCraftError(
                f"Cannot use the reply in {path} ({error}). Delete it to ask again."
            ) from error
        if reply.refused and reply.sent is None:  # Seats once kept a server's errors as if they were replies.
            return None
        self._admit(reply.origin, cached=True)
        return reply

    def check_origin(self) -> None:
        """Raises an error if the folder holds another server's replies. It reads only one of them."""
        any(map(self.read, sorted(self._keys)))

    def write(self, key: str, reply: Reply) -> None:
        """Stores `reply` as the answer to the request with this `key`."""
        self._admit(reply.origin, cached=False)
        stored = {"format_version": FORMAT_VERSION, "reply": asdict(reply)}
        storage.write_atomically(self.folder / f"{key}.json", json.dumps(stored).encode())
        if key not in self._keys:
            self._new_keys.add(key)
        self._keys.add(key)

    def discard_new(self) -> None:
        """Removes the replies that were added since the cache was opened.

        A command that stops without one usable reply calls this. Its server may be broken, and those replies
        must not count against the model once it is mended.
        """
        while self._new_keys:
            self._keys.remove(key := self._new_keys.pop())
            storage.remove(self.folder / f"{key}.json")

    def _admit(self, origin: Origin, *, cached: bool) -> None:
        with self._lock:
            for known in () if self._any_origin else self._origins:
                if conflict := origin.conflict(known) if cached else known.conflict(origin):
                    raise MindCraftError(
                        f"The replies in {self.folder} came from the {conflict}. Use another folder, or give "
                        "--reuse-replies if they count as the same model."
                    )
            if origin not in self._origins:
                self._origins.append(origin)
