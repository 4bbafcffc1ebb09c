"""A trained model's beliefs about each player of a live game.

The model runs in a process of its own, at low priority, so that no player ever waits for it.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import mindcraft_jax
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import PLAYERS, Belief, partner_of
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.lab.play.match import Match
from mindcraft_jax.lab.sim.cameras import first_person
from mindcraft_jax.lab.sim.recording import Recording

_log = logging.getLogger(__name__)


class Observer:
    """Starts the model's process, and checks that the run in `workdir` can be used live."""

    def __init__(self, workdir: str) -> None:
        self._workdir = workdir
        self._worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker)
        self._error: str | None = None
        try:
            self._worker.submit(_check, workdir).result()
        except BaseException:
            self.close()
            raise

    async def beliefs(self, pair: int, match: Match) -> dict[str, Any]:
        """Returns the beliefs after the last whole second of `match`, which is the live game of pair `pair`.

        A model that fails says so, and never stops a game.
        """
        live = match.recording
        # Copied here, because it is pickled on another thread while the game goes on.
        past = Recording(live.deal, live.truth[:-1], live.utterances[:], live.reports[:])
        if not self._error:
            try:
                loop = asyncio.get_running_loop()
                players = await loop.run_in_executor(
                    self._worker, _follow, self._workdir, pair, match.name, past
                )
                return {"second": len(past.truth) - 1, "players": players}
            except Exception as error:
                self._error = f"The observer has stopped: {error}"
                _log.warning(self._error)
        return {"error": self._error}

    def close(self) -> None:
        """Ends the model's process."""
        self._worker.shutdown(cancel_futures=True)


class Follower:
    """Shows a model what the player in `seat` sees, and predicts what their partner would answer.

    Args:
        workdir: The model's run folder.
        seat: The player whose view it has.
        recording: The game, from which it takes that player's plan.
    """

    def __init__(self, workdir: str, seat: int, recording: Recording) -> None:
        self._model = mindcraft_jax.LiveObserver(workdir, seat, recording.deal.plan.of(seat))
        self._seat, self._seconds_seen = seat, 0

    def beliefs(self, recording: Recording) -> dict[str, dict[str, float]]:
        """Predicts for each material whether the partner says they have made it, know it, or are making it.

        Args:
            recording: The game so far.
        """
        self._catch_up(recording)
        beliefs: dict[str, dict[str, float]] = {}
        materials = [node.material for node in recording.deal.plan.full]
        for material in materials:
            question = Belief("self", material)
            answers = self._model.ask(
                self._seconds_seen - 1, status=question, knowledge=question, task=Belief("self")
            )
            for kind in filter(answers.__contains__, ("status", "knowledge")):
                beliefs.setdefault(kind, {})[material] = answers[kind]["YES"]
            # One question has all the materials as its answers, so its chances come from one popup.
            if "task" in answers and "task" not in beliefs:
                beliefs["task"] = {name: answers["task"][name] for name in materials}
        return beliefs

    def _catch_up(self, recording: Recording) -> None:
        for second, seen in enumerate(recording.seen(self._seat, self._seconds_seen), self._seconds_seen):
            self._model.see(second, first_person(seen))
            for line in recording.utterances:
                if line.second == second:
                    self._model.hear(second, line.player, line.text)
            for report in recording.reports:
                if report.second == second and report.player != self._seat:
                    self._model.record_popup(second, **{kind: report.belief(kind) for kind in KINDS})
        self._seconds_seen = len(recording.truth)


_following: dict[int, tuple[str, list[Follower]]] = {}
"""In the worker: for each pair, the name of its game and the models that follow player 1 and player 2."""


def _follow(workdir: str, pair: int, name: str, recording: Recording) -> list[dict[str, dict[str, float]]]:
    if pair not in _following or _following[pair][0] != name:
        _following[pair] = name, [Follower(workdir, partner_of(player), recording) for player in PLAYERS]
    return [follower.beliefs(recording) for follower in _following[pair][1]]


def _check(workdir: str) -> None:
    try:
        model = mindcraft_jax.LiveObserver(workdir, 1)
        question = Belief("self", "RED_WOOL")
        model.ask(0, status=question, knowledge=question, task=Belief("self"))
    except MindCraftError as error:
        raise MindCraftError(f"--observer: {error}") from None


def _start_worker() -> None:
    def exit_with_server() -> None:
        if server := multiprocessing.parent_process():
            server.join()
            os._exit(0)

    threading.Thread(target=exit_with_server, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(10)
    mindcraft_jax.tune_process()
