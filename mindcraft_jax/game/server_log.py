"""The Minecraft server's console: who joined as whom, the chat, and the stop."""

import re
from collections import Counter
from dataclasses import dataclass, field

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.fields import composed, shown
from mindcraft_jax.game.logs import CLOCK, log_lines, single_spaced, time_near
from mindcraft_jax.game.textfiles import TextFile
from mindcraft_jax.game.types import PLAYERS, Utterance, partner_of

_TIMED = re.compile(rf"\[{CLOCK}(?:\s\w+)?\](?:\s*\[[^\]]{{0,100}}\])?:?\s*(?P<message>.*)")
_CHAT = re.compile(r"(?:\[[^\]<]*\]\s?)?<(?P<name>[^<>]+)>(?P<text>.*)")
# `/say`, `/me` and other commands also put what somebody typed into the log.
_TYPED = re.compile(r"\* |\[(?:Server|sledmcc\d+)\] |\S+ issued server command:")
_JOINED = re.compile(r"PLAYER (?P<name>.{1,100}) HAS JOINED")
_ACCOUNTS = {f"sledmcc{number}": number for number in PLAYERS}
_OPERATOR = 0
_LONGEST_SILENCE = 15 * 60


@dataclass(frozen=True)
class ServerLog:
    """Times are in seconds since the midnight before the log began."""

    joined: int
    """When the second player joined."""
    ended: int
    running_until: int
    """The latest time at which the server may have been running."""
    accounts: tuple[int, int]
    utterances: tuple[Utterance, ...]


@dataclass
class _Events:
    """What the lines so far have said."""

    warnings: list[str]
    last_time: int | None = None
    joining: str | None = None
    joins: list[int] = field(default_factory=list)
    stops: list[int] = field(default_factory=list)
    roles: dict[str, int] = field(default_factory=dict)
    chat: list[tuple[int, str, str]] = field(default_factory=list)

    def add(self, line: str, where: str) -> None:
        timed = _TIMED.search(line)
        if timed:
            self.last_time = time_near(timed, self.last_time)
        message, time = timed["message"] if timed else line, self.last_time or 0
        chat, message = _CHAT.match(message), single_spaced(message)
        if chat and timed:
            self.chat.append((time, chat["name"].strip().lower(), composed(chat["text"].strip())))
        elif chat or "Chat Thread" in single_spaced(line):
            self.warnings.append(
                f"{where}: left out a chat line that has no {'speaker' if timed else 'time'}."
            )
        elif _TYPED.match(message):
            pass
        elif joined := _JOINED.search(message):
            self.joining = joined["name"].lower()
        elif "THEY ARE AN OPERATOR" in message:
            self._assign(_OPERATOR, where)
        elif "THEY ARE PLAYER" in message:
            self._assign(2 if "PLAYER TWO" in message or "(2)" in message else 1, where)
            self.joins.append(time)
            if not timed:
                self.warnings.append(f"{where}: the join has no time, so it takes the last one before it.")
        elif timed and "Stopping" in message:
            self.stops.append(time)

    def _assign(self, role: int, where: str) -> None:
        name, self.joining = self.joining, None
        if name is not None and self.roles.setdefault(name, role) != role:
            self.warnings.append(f"{where}: {shown(name)} joins again in another role. The first is kept.")


def read_server_log(file: TextFile, warnings: list[str]) -> ServerLog:
    if not file.text.strip():
        raise MindCraftError(f"{file.label}: the server log is empty.")
    warnings += file.warnings()
    events = _Events(warnings)
    for line in log_lines(file):
        events.add(line.text, file.at(line.number))
    if len(events.joins) < 2 or events.last_time is None:
        raise MindCraftError(
            f"{file.label}: the game never starts. That takes two 'THEY ARE PLAYER' lines with a time."
        )
    accounts = _accounts(events.roles)
    utterances = _utterances(events, accounts, file.label, warnings)
    if events.stops:
        ended, running_until = events.stops[0], events.last_time
        if ended < events.joins[1]:
            warnings.append(f"{file.label}: the first stop line comes before the second player joins.")
    else:
        ended = utterances[-1].second if utterances else events.last_time
        running_until = events.last_time + _LONGEST_SILENCE
        last = "chat line" if utterances else "line"
        warnings.append(f"{file.label}: there is no stop line, so the last {last} stands for it.")
    return ServerLog(events.joins[1], ended, running_until, accounts, utterances)


def _accounts(roles: dict[str, int]) -> tuple[int, int]:
    """By the first player with a numbered account. Players with other names are numbered as they join."""
    for name, role in roles.items():
        if name in _ACCOUNTS and role != _OPERATOR:
            first = _ACCOUNTS[name] if role == 1 else partner_of(_ACCOUNTS[name])
            return first, partner_of(first)
    return 1, 2


def _utterances(
    events: _Events, accounts: tuple[int, int], label: str, warnings: list[str]
) -> tuple[Utterance, ...]:
    # The authors' parser counts the two numbered accounts as players, however they joined.
    numbered = {name: accounts.index(account) + 1 for name, account in _ACCOUNTS.items()}
    roles = events.roles | numbered
    for name, count in Counter(name for _, name, _ in events.chat).items():
        if name not in roles:
            warnings.append(f"{label}: left out {count} chat line(s) of {shown(name)}, who never joined.")
        elif roles[name] != events.roles.get(name):
            warnings.append(f"{label}: {shown(name)} is taken for player {roles[name]}, but did not join so.")
    return tuple(
        Utterance(time, roles[name], text) for time, name, text in events.chat if roles.get(name) in PLAYERS
    )
