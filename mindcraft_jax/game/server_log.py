"""The Minecraft server's console: who joined as whom, the chat, and the stop."""

import re
from collections import Counter
from dataclasses import dataclass, field

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.fields import shown
from mindcraft_jax.game.logs import CLOCK, log_lines, time_near
from mindcraft_jax.game.textfiles import TextFile
from mindcraft_jax.game.types import PLAYERS, Utterance, partner_of

_TIMED = re.compile(rf"\[{CLOCK}(?: \w+)?\](?: \[(?P<thread>[^\]]{{0,100}})\])?:?\s*(?P<message>.*)")
_CHAT = re.compile(r"(?:\[[^\]<]*\] ?)?<(?P<name>[^<>]+)>(?P<text>.*)")
# `/say`, `/me` and other commands also put what somebody typed into the log.
_TYPED = re.compile(r"\* |\[(?:Server|sledmcc\d+)\] |\S+ issued server command:")
_JOINED = re.compile(r"PLAYER (?P<name>.{1,100}) HAS JOINED")
_ACCOUNTS = {f"sledmcc{number}": number for number in PLAYERS}
_OPERATOR = 0


@dataclass(frozen=True)
class ServerLog:
    """Times are in seconds since the midnight before the log began."""

    joined: int
    """When the second player joined."""
    ended: int
    accounts: tuple[int, int]
    utterances: tuple[Utterance, ...]


@dataclass
class _Events:
    last_time: int | None = None
    joins: list[int] = field(default_factory=list)
    stops: list[int] = field(default_factory=list)
    roles: dict[str, int] = field(default_factory=dict)
    chat: list[tuple[int, str, str]] = field(default_factory=list)


def read_server_log(file: TextFile, warnings: list[str]) -> ServerLog:
    if not file.text.strip():
        raise MindCraftError(f"{file.label}: the server log is empty.")
    warnings += file.warnings()
    events = _scan(file, warnings)
    if len(events.joins) < 2:
        raise MindCraftError(
            f"{file.label}: the game never starts. That takes two 'THEY ARE PLAYER' lines, "
            f"and there are {len(events.joins)}."
        )
    accounts = _accounts(events.roles)
    utterances = _utterances(events, accounts, file.label, warnings)
    if events.stops:
        ended = events.stops[0]
    else:
        ended = utterances[-1].second if utterances else events.last_time or 0
        last = "chat line" if utterances else "line"
        warnings.append(f"{file.label}: there is no stop line, so the last {last} stands for it.")
    return ServerLog(events.joins[1], ended, accounts, utterances)


def _scan(file: TextFile, warnings: list[str]) -> _Events:
    events, joining = _Events(), None
    for line in log_lines(file):
        where = file.at(line.number)
        timed = _TIMED.search(line.text)
        if timed is None:
            if joined := _JOINED.match(line.text):
                joining = joined["name"].lower()
            elif "Chat Thread" in line.text or _CHAT.match(line.text):
                warnings.append(f"{where}: left out a chat line that has no time.")
            continue
        time = events.last_time = time_near(timed, events.last_time, where)
        message = timed["message"]
        if chat := _CHAT.match(message):
            events.chat.append((time, chat["name"].strip().lower(), chat["text"].strip()))
        elif "Chat" in (timed["thread"] or "") or message.startswith("[Async Chat"):
            warnings.append(f"{where}: left out a chat line that names no speaker.")
        elif _TYPED.match(message):
            continue
        elif joined := _JOINED.match(message):
            joining = joined["name"].lower()
        elif "THEY ARE PLAYER" in message or "THEY ARE AN OPERATOR" in message:
            role = _OPERATOR if "OPERATOR" in message else 2 if re.search("TWO|2", message) else 1
            if role != _OPERATOR:
                events.joins.append(time)
            if joining is not None and events.roles.setdefault(joining, role) != role:
                warnings.append(f"{where}: {shown(joining)} joins again in another role. The first is kept.")
            joining = None
        elif "Stopping" in message:
            events.stops.append(time)
    return events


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
