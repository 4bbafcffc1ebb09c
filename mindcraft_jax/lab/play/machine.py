"""A machine in seat 2 of a live game. It thinks in a thread of its own, so that nobody waits for it."""

import logging
import queue
import shutil
import threading
import time
from collections.abc import Callable
from functools import partial

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import Report
from mindcraft_jax.lab.llm.client import Client
from mindcraft_jax.lab.play.events import Answered, Passed, Resigned, Ticked
from mindcraft_jax.lab.play.match import MACHINE_SEAT, Match
from mindcraft_jax.lab.play.study import Study
from mindcraft_jax.lab.sim.actions import check_decision
from mindcraft_jax.lab.sim.agents.language_model import LanguageModelPlayer
from mindcraft_jax.lab.sim.agents.model_server import ModelServer
from mindcraft_jax.lab.sim.agents.specs import class_of, model_of
from mindcraft_jax.lab.sim.errands import Errands
from mindcraft_jax.lab.sim.lines import chat_line
from mindcraft_jax.lab.sim.observation import Observation
from mindcraft_jax.lab.sim.player import GaveUp, Player, report_of

RETRY_SECONDS = 10.0
_RETRIES, _TIMEOUT = 1, 180.0
"""Far less patient than `simulate`, since a person is waiting."""

_log = logging.getLogger(__name__)


class Machine:
    """The machine's part in `match`: a new player, who is given all that the match has asked of the seat.

    After a restart or a failure it thus goes through the game so far, and comes to the same state of mind. A
    model's replies are kept, so that costs nothing.

    Args:
        make: Gives the player, from its first observation.
        match: The game.
    """

    def __init__(self, make: Callable[[Observation], Player], match: Match) -> None:
        self.match, self._make, self._errands = match, make, Errands()
        self._player: Player | None = None
        self._responses: list[Ticked | Answered | Passed] = []
        self._told = Ticked()
        self.resigned = False

    def respond(self, asked: Observation | Report) -> None:
        """Has the player respond to the next entry that the match has `asked`. This may take long."""
        try:
            self._responses.append(self._answer(asked) if isinstance(asked, Report) else self._act(asked))
        except GaveUp:
            self.resigned = True

    @property
    def tick(self) -> Ticked:
        """The next second, with the machine's move if it has decided on one."""
        response = self._response(self.match.open_turn)
        return response if isinstance(response, Ticked) else Ticked()

    @property
    def due(self) -> Answered | Passed | Resigned | None:
        """Its response to the open popup, once it has one, or else that it has given up."""
        response = self._response(self.match.open_popup)
        if isinstance(response, Answered | Passed):
            return response
        return Resigned() if self.resigned and not self.match.world.finished else None

    def _response(self, number: int | None) -> Ticked | Answered | Passed | None:
        return self._responses[number] if number is not None and number < len(self._responses) else None

    def _act(self, seen: Observation) -> Ticked:
        errands, player = self._errands, self._player or self._make(seen)
        self._player = player
        errands.see(lambda: seen)
        decision = player.act(seen._replace(doing=errands.doing, failure=errands.failure))
        check_decision(decision)
        action = errands.step(decision, lambda: seen)
        told, self._told = self._told, Ticked(None, player.beliefs(), player.counts())
        return Ticked(
            action._replace(say=chat_line(action.say or "") or None),
            self._told.beliefs if self._told.beliefs != told.beliefs else None,
            self._told.counts if self._told.counts != told.counts else None,
        )

    def _answer(self, popup: Report) -> Answered | Passed:
        assert self._player
        if (answers := self._player.answer(popup)) is None:
            return Passed(MACHINE_SEAT)
        report_of(popup, answers)
        return Answered(MACHINE_SEAT, *answers)


class MachineSeat:
    """Keeps a `Machine` at work on one pair's live game, in the study `study`."""

    def __init__(self, study: Study) -> None:
        self.machine: Machine | None = None
        self.fault: str | None = None
        """Why the machine has stopped, until it has caught up with the game again."""
        self._study, self._given = study, 0
        self._inbox: queue.SimpleQueue[Observation | Report | None] = queue.SimpleQueue()
        self._failed_at: float | None = None

    def follow(self, match: Match | None, attended: bool) -> None:
        """Hands on what `match` has newly asked. Nothing is started unless a person has `attended` to it."""
        if self.machine and self.machine.match is not match:
            self._stop()
            self.fault = None
        elif attended and self._failed_at and time.monotonic() > self._failed_at + RETRY_SECONDS:
            self._stop()
        if match and attended and not self.machine:
            self._start(match)
        if self.machine and match:
            self._hand_on(match)

    def _hand_on(self, match: Match) -> None:
        asked, self._given = match.asked[self._given :], len(match.asked)
        for one in asked:
            self._inbox.put(one)

    def _stop(self) -> None:
        self._inbox.put(None)
        self.machine, self._failed_at = None, None

    def _start(self, match: Match) -> None:
        clients: list[Client] = []
        self.machine = Machine(partial(self._player, match, clients), match)
        self._inbox, self._given = queue.SimpleQueue(), 0
        self._hand_on(match)
        # A daemon, since Python would wait for a request even after Ctrl-C.
        threading.Thread(target=self._work, args=(self.machine, self._inbox, clients), daemon=True).start()

    def _player(self, match: Match, clients: list[Client], first: Observation) -> Player:
        settings = self._study.settings
        if not (model := model_of(settings.partner)):
            return class_of(settings.partner)(first, match.seed)
        assert settings.model
        clients.append(Client(model.endpoint, retries=_RETRIES, timeout=_TIMEOUT))
        folder = self._study.replies_folder(match.name)
        return LanguageModelPlayer(first, ModelServer(clients[0], model.name, settings.model, folder))

    def _work(self, machine: Machine, inbox: queue.SimpleQueue, clients: list[Client]) -> None:
        try:
            while (asked := inbox.get()) is not None and self.machine is machine and not machine.resigned:
                machine.respond(asked)
                if inbox.empty() and self.machine is machine:
                    self.fault = None
        except Exception as error:  # A player is a program, which may fail in any way.
            if self.machine is machine:
                if not self.fault:
                    traceback = not isinstance(error, MindCraftError)
                    _log.warning("Paused until the partner works again: %s", error, exc_info=traceback)
                self.fault, self._failed_at = str(error) or repr(error), time.monotonic()
        finally:
            for client in clients:
                client.close()
            if machine.match.outcome:  # A reply may have come after its game was written or erased.
                shutil.rmtree(self._study.replies_folder(machine.match.name), ignore_errors=True)
