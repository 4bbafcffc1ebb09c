"""Times the answer to a key while many pairs play on one `mindcraft play`, and their games are written.

One seat is a headless Chromium, and the others are bare sockets. Needs the `dev` extra, and chromedriver.
"""

import argparse
import asyncio
import itertools
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import aiohttp
import numpy as np

from benchmarks.workload import processor
from mindcraft_jax.experiments.estimation.assumed_games import MEAN_STEPS
from mindcraft_jax.lab.play.events import Moved
from mindcraft_jax.lab.sim.room import Move
from tests.lab.play.browsers import Browser
from tests.lab.play.pairs import ANSWERS, Rehearsal, Tab, open_tab
from tests.lab.play.processes import Server

KEYS_A_SECOND, KEYS_A_LINE = 5, 25
MOVES = ("forward", "back", "left", "right", "turn_left", "turn_right")
# From a key to the end of the frame that shows it. The view's label is set whenever its scene changes.
TIME_A_KEY = """
const done = arguments[0], start = performance.now();
const watcher = new MutationObserver(() => {
  watcher.disconnect();
  requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));
});
watcher.observe(document.getElementById("view"), { attributeFilter: ["aria-label"] });
dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
"""


def prepare(out: Path, pairs: int) -> None:
    """Stores a game in progress for each pair. All but the browser's are as long as the mean real one."""
    for number in range(1, pairs + 1):
        pair = Rehearsal(out, number)
        for _ in range(MEAN_STEPS if number > 1 else 0):
            pair.apply(*(Moved(player, Move(random.choice(MOVES))) for player in (1, 2))).tick(1)
        pair.save()


async def play(tab: Tab, delays: list[float]) -> None:
    await asyncio.sleep(random.random() / KEYS_A_SECOND)
    for key in itertools.count(random.randrange(KEYS_A_LINE)):
        screen, start = tab.screen, time.perf_counter()
        if screen["stage"] == "lobby":
            await tab.send("ready")
        elif screen.get("questions"):
            await tab.send("answer", game=screen["game"], second=screen["second"], answers=ANSWERS)
        elif key % KEYS_A_LINE == 0:
            await tab.send("say", game=screen["game"], key=str(key), text="how do I make the red wool?")
        elif await tab.send("move", move=random.choice(MOVES)) is None:  # A refused move is not saved.
            delays.append(time.perf_counter() - start)
        await asyncio.sleep(start + 1 / KEYS_A_SECOND - time.perf_counter())


async def play_in_browser(browser: Browser, delays: list[float]) -> None:
    while True:
        delays.append(await asyncio.to_thread(browser.driver.execute_async_script, TIME_A_KEY))
        await asyncio.sleep(1 / KEYS_A_SECOND)


async def end_games(experimenter: Tab, pairs: int, seconds: float) -> int:
    """Abandons the games at even intervals, so that each is written. Returns how many were written."""
    start = time.monotonic()
    for number in range(1, pairs + 1):
        if number > 1:
            await experimenter.send("abandon", pair=number, game=1)
        due = start + seconds * number / pairs
        await experimenter.until(lambda _, due=due: time.monotonic() > due)
    return sum(game["exported"] for pair in experimenter.screen["pairs"] for game in pair["games"])


async def measure(links: list[str], browser: Browser, seconds: float) -> None:
    sockets: list[float] = []
    frames: list[float] = []
    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as group:
        # The browser's partner stands still, so that its view changes only by its own keys.
        _, *others, experimenter = [await open_tab(session, link) for link in links[1:]]
        await experimenter.send("watch", pair=1, game=None)
        began = experimenter.screen["second"]
        players = [
            play_in_browser(browser, frames),
            *(play(tab, sockets) for tab in others),
        ]
        tasks = list(map(group.create_task, players))
        written = await end_games(experimenter, len(links) // 2, seconds)
        for task in tasks:
            task.cancel()
    print(f"{experimenter.screen['second'] - began} s of game time passed, and {written} games were written.")
    for name, delays in (("Key to reply, saved", sockets), ("Key to frame, in Chromium", frames)):
        median, high, worst = 1000 * np.percentile(delays, (50, 99, 100))
        print(f"{name}: {len(delays)} keys, median {median:.0f} ms, 99% {high:.0f} ms, worst {worst:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--seconds", type=int, default=30, help="at most 70: the browser answers no popup")
    args = parser.parse_args()
    print(f"{args.pairs} pairs for {args.seconds} s on {processor()}")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "study")
        prepare(out, args.pairs)
        with Browser(Path(scratch, "profile")) as browser, Server(out, second=1) as server:
            links = list(server.links.values())
            browser.driver.get(links[0])
            browser.click("#agree")
            browser.sees("#view")
            asyncio.run(measure(links, browser, args.seconds))
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            server.kill()
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"The server used {used:.1f} CPU-seconds, its start included.")


if __name__ == "__main__":
    main()
