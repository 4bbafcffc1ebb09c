"""Sends many requests: one first, to learn what the server takes, and then the rest in parallel."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from tqdm import tqdm

from mindcraft_jax.lab.llm.client import Cancelled, Client, PromptRefused
from mindcraft_jax.lab.llm.kept import KeptReplies
from mindcraft_jax.lab.llm.replies import Reply, Request, chat_text
from mindcraft_jax.lab.llm.truncation import check_by_shortening, check_token_count

_Job = TypeVar("_Job")


def send_all(
    client: Client,
    requests: Mapping[str, Request],
    kept: KeptReplies,
    on_reply: Callable[[str, Reply], None],
    workers: int,
) -> None:
    """Sends each request, and keeps its reply as it arrives.

    After an error no request starts, and the replies that are on their way are still kept. An interrupt
    does not wait for them.

    Args:
        client: Sends the requests. After an error it is cancelled.
        requests: By `request_name`.
        kept: Where replies are written. A prompt that was refused with an error cost nothing and may be
            taken later, so its refusal is not written.
        on_reply: Gets each name and reply, from one thread at a time. It may raise an error to stop.
        workers: The number of requests that are open at once.
    """
    texts = {name: chat_text(request.messages) for name, request in requests.items()}
    one_at_a_time = threading.Lock()

    def send(name: str, *, first: bool = False) -> Reply:
        try:
            reply = client.send(requests[name])
        except PromptRefused as refusal:
            reply = Reply(str(refusal), refused=True)
        else:
            check_token_count(requests[name], reply)
            if first:
                check_by_shortening(client, requests[name], reply)
            with one_at_a_time:
                kept.write(name, reply)
        with one_at_a_time:
            bar.update()
            on_reply(name, reply)
        return reply

    with tqdm(total=len(requests), desc="Asking", unit="request", disable=None, leave=False) as bar:
        # If the longest prompt fits the server's context, then all do.
        waiting = sorted(requests, key=lambda name: len(texts[name]))
        while waiting and send(waiting.pop(), first=True).refused:
            pass
        # Prompts that begin alike go one after another, so that a server can reuse its work on them.
        in_threads(send, deque(sorted(waiting, key=texts.__getitem__)), workers, client.cancel)


def in_threads(
    work: Callable[[_Job], object], jobs: deque[_Job], count: int, cancel: Callable[[], None]
) -> None:
    """Does `work` on each of `jobs`, in `count` threads. An error calls `cancel`, and is raised here.

    The threads are daemons. Python would wait for those of a ThreadPoolExecutor even after Ctrl-C.
    """
    errors: queue.SimpleQueue[Exception] = queue.SimpleQueue()

    def run() -> None:
        while True:
            try:
                job = jobs.popleft()
            except IndexError:
                return
            try:
                with suppress(Cancelled):
                    work(job)
            except Exception as error:
                errors.put(error)
                cancel()

    threads = [threading.Thread(target=run, daemon=True) for _ in range(min(count, len(jobs)))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException:
        cancel()
        raise
    if not errors.empty():
        raise errors.get()
