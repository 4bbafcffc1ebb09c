"""Sends requests, one or many at a time, and decides which replies are cached."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from tqdm import tqdm

from mindcraft_jax.lab.llm.cache import ReplyCache, request_key
from mindcraft_jax.lab.llm.client import Cancelled, Client, PromptRefused
from mindcraft_jax.lab.llm.replies import Reply, Request, chat_text
from mindcraft_jax.lab.llm.truncation import TruncationCheck

_Job = TypeVar("_Job")


def send_and_cache(client: Client, request: Request, cache: ReplyCache, truncation: TruncationCheck) -> Reply:
    """Sends `request`, and caches whatever the model replied to the whole prompt.

    A server's error is raised and never cached, even if it refuses only this prompt. It cost nothing, and the
    next run may succeed.

    Args:
        client: Sends the request.
        request: The request.
        cache: Where the reply is written.
        truncation: Raises an error if the server cut the prompt.
    """
    truncation.check(request, reply := client.send(request))
    cache.write(request_key(request), reply)
    return reply


def send_all(
    client: Client,
    requests: Mapping[str, Request],
    cache: ReplyCache,
    on_reply: Callable[[str, Reply], None],
    workers: int,
) -> None:
    """Sends one request alone, to learn what the server takes, and then the rest in parallel.

    After an error no request starts, and the replies that are on their way are still cached. An interrupt
    does not wait for them.

    Args:
        client: Sends the requests. After an error it is cancelled.
        requests: By `request_key`.
        cache: Where replies are written.
        on_reply: Gets each key and its reply or refusal, from one thread at a time. It may raise an error.
        workers: The number of requests that are open at once.
    """
    texts = {key: chat_text(request.messages) for key, request in requests.items()}
    lock, truncation = threading.Lock(), TruncationCheck(client)

    def send(key: str) -> Reply:
        try:
            reply = send_and_cache(client, requests[key], cache, truncation)
        except PromptRefused as refusal:
            reply = Reply(str(refusal), refused=True)
        with lock:
            bar.update()
            on_reply(key, reply)
        return reply

    with tqdm(total=len(requests), desc="Asking", unit="request", disable=None, leave=False) as bar:
        # If the longest prompt fits the server's context, then all do.
        waiting = sorted(requests, key=lambda key: len(texts[key]))
        while waiting and send(waiting.pop()).refused:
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
