"""Parses the console logs of the Minecraft server (joins, chat, the stop) and of the web server (reports)."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.fields import canonical, join_accents, parse_name, parse_task_answer, quoted
from mindcraft_jax.game.formats.textfiles import Line, TextFile
from mindcraft_jax.game.types import PLAYERS, Belief, Report, Utterance, partner_of
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, MATERIALS

DAY = 24 * 3600
CLOCK = r"(?P<hours>[01]?\d|2[0-3]):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d)"

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|[=>])|\x00")
COLOUR_CODE = re.compile("§[0-9a-fk-orxA-FK-ORX]")


def log_lines(file: TextFile) -> Iterator[Line]:
    """Yields the file's lines without colour codes and `>` prompts."""
    for line in file.lines():
        text = COLOUR_CODE.sub("", _TERMINAL_CODE.sub("", line.text))
        yield line._replace(text=text.lstrip("> \t\b").rstrip())


def single_spaced(text: str) -> str:
    """Replaces each run of spaces, tabs and no-break spaces with one space."""
    return " ".join(text.split())


def clock_to_seconds(clock: re.Match[str], near: int | None) -> int:
    """Converts a match of `CLOCK` to seconds, on the day nearest to `near`, as a game may pass midnight."""
    hours, minutes, seconds = (int(clock[part]) for part in ("hours", "minutes", "seconds"))
    time = 3600 * hours + 60 * minutes + seconds
    return time if near is None else time + DAY * round((near - time) / DAY)


def clock_text(time: int) -> str:
    return f"{time // 3600 % 24:02}:{time // 60 % 60:02}:{time % 60:02}"


_TAG = r"\[[^\]<]{0,100}\]"
_TIMED = re.compile(
    rf"""
    # `[10:01:21]`, `[10:01:21 INFO]`, `[05Apr2021 10:01:21.123]`, or `2021-04-05 10:01:21` before a level
    (?: (?P<bracket>\[) (?:[\w./,\ -]{{0,30}}?[\ T_])? | ^\d[\d./-]{{7,9}}[\ T] )
    {CLOCK} (?:[.,]\d+)? (?:Z|[+-]\d\d:?\d\d)? (?(bracket) (?:\s\w+)?\] | (?=\s+\[[A-Za-z]) )
    # The thread, the level and the logger
    (?: (?:\s*\[[^\]]{{0,100}}\]){{0,3}}: | \s*\[[^\]]{{0,100}}\] (?:\ \(\w+\))? )?
    \s*(?P<message>.*)
    """,
    re.VERBOSE,
)
_TAGS = rf"(?:{_TAG}\s*){{0,8}}"
"""Tags before a speaker, such as `[Not Secure]`, a channel and a rank."""
_CHAT = re.compile(rf"{_TAGS}<{_TAGS}(?P<name>[^<>]+)>(?P<text>.*)")
_PLUGIN_CHAT = re.compile(rf"{_TAGS}(?P<name>[\w.]+)\s?{_TAGS}(?::|»|>>?)\s(?P<text>.*)")
# `/say`, `/me` and other commands also put what somebody typed into the log.
_COMMAND = re.compile(r"(?:\[Not Secure\] )?(?:\* |\[(?:Server|sledmcc\d+)\] )|\S+ issued server command:")
_STOP = re.compile(r"(?:\[\w+: |CONSOLE: )?Stopping(?: (?:the )?(?:\w+ )?server\b|\W*$)")
_ROUTINE = re.compile(
    r"UUID of player|logged in with entity id|(?:joined|left) the game|lost connection|Disconnecting"
    r"|moved (?:too quickly|wrongly)|was kicked|server operator|has (?:made|reached|completed) the"
    r"|^\[\w+: .*\]$|^(?:Gave|Teleported|Set|Removed|Applied|Killed|Kicked|Opped) |players online"
    r"|^\S+ (?:died|drowned|fell|suffocated|starved|burned|hit the ground|was (?:slain|shot|killed)) ?"
)
"""The messages that every server logs about its players."""
_JOINED = re.compile(r"PLAYER (?P<name>.{1,100}) HAS JOINED")
_ACCOUNTS = {f"sledmcc{number}": number for number in PLAYERS}
_OPERATOR = 0
_LONGEST_SILENCE = 15 * 60


@dataclass(frozen=True)
class ServerLog:
    """The content of a server log. Times are in seconds since the midnight before the log began."""

    joined: int
    """When the second player joined."""
    ended: int
    running_until: int
    """The latest time at which the server may have been running."""
    accounts: tuple[int, int]
    utterances: tuple[Utterance, ...]


class _UnknownLine(NamedTuple):
    """A line that names a player, and is not one of the server's routine messages."""

    where: str
    message: str
    as_chat: tuple[int, str, str] | None = None


def _chat_line(time: int, chat: re.Match[str]) -> tuple[int, str, str]:
    """Returns a chat line's time, speaker and text. The speaker may follow a rank, as in `<Admin alice>`."""
    name = single_spaced(chat["name"]).rpartition(" ")[2]
    return time, name.lower(), join_accents(chat["text"].strip())


@dataclass
class _Events:
    """Collects the joins, stops and chat of a server log, one line at a time."""

    warnings: list[str]
    last_time: int | None = None
    joining: str | None = None
    joins: list[int] = field(default_factory=list)
    stops: list[int] = field(default_factory=list)
    roles: dict[str, int] = field(default_factory=dict)
    chat: list[tuple[int, str, str]] = field(default_factory=list)
    unknown: list[_UnknownLine] = field(default_factory=list)

    def add(self, line: str, where: str) -> None:
        timed = _TIMED.search(line)
        if timed:
            self.last_time = clock_to_seconds(timed, self.last_time)
        message, time = timed["message"] if timed else line, self.last_time or 0
        in_chat_thread = "Chat Thread" in single_spaced(line)
        plugin_chat = _PLUGIN_CHAT.match(message) if timed else None
        chat, message = (
            _CHAT.match(message) or (plugin_chat if in_chat_thread else None),
            single_spaced(message),
        )
        if chat and timed:
            self.chat.append(_chat_line(time, chat))
        elif chat or in_chat_thread:
            self.warnings.append(
                f"{where}: left out a chat line that has no {'speaker' if timed else 'time'}."
            )
        elif _COMMAND.match(message):
            pass
        elif plugin_chat and plugin_chat["name"].lower() in self.players():
            self.unknown.append(_UnknownLine(where, message, _chat_line(time, plugin_chat)))
        elif joined := _JOINED.search(message):
            self.joining = joined["name"].lower()
        elif "THEY ARE AN OPERATOR" in message:
            self._assign_role(_OPERATOR, where)
        elif "THEY ARE PLAYER" in message:
            self._assign_role(2 if "PLAYER TWO" in message or "(2)" in message else 1, where)
            self.joins.append(time)
            if not timed:
                self.warnings.append(f"{where}: the join has no time, so it takes the last one before it.")
        elif timed and _STOP.match(message):
            self.stops.append(time)
        elif not _ROUTINE.search(message) and self.players() & set(re.findall(r"\w+", message.lower())):
            self.unknown.append(_UnknownLine(where, message))

    def players(self) -> set[str]:
        return {name for name, role in self.roles.items() if role != _OPERATOR} | _ACCOUNTS.keys()

    def resolve_unknown_lines(self) -> None:
        """Takes `name: text` lines for chat if the log has no other chat. Plugins also log in that form."""
        if not self.chat:
            self.chat = [line.as_chat for line in self.unknown if line.as_chat]
            self.unknown = [line for line in self.unknown if not line.as_chat]
        if self.unknown:
            first = self.unknown[0]
            self.warnings.append(
                f"{first.where}: left out {len(self.unknown)} line(s) that name a player and are not "
                f"understood. The first is {quoted(first.message)}."
            )

    def _assign_role(self, role: int, where: str) -> None:
        name, self.joining = self.joining, None
        if name is not None and self.roles.setdefault(name, role) != role:
            self.warnings.append(f"{where}: {quoted(name)} joins again in another role. The first is kept.")


def read_server_log(file: TextFile, warnings: list[str]) -> ServerLog:
    if not file.text.strip():
        raise MindCraftError(f"{file.label}: the server log is empty.")
    warnings += file.warnings
    events = _Events(warnings)
    for line in log_lines(file):
        events.add(line.text, file.at(line.number))
    if len(events.joins) < 2 or events.last_time is None:
        raise MindCraftError(
            f"{file.label}: the game never starts. That takes two 'THEY ARE PLAYER' lines with a time."
        )
    events.resolve_unknown_lines()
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
    """Infers both players' accounts from the first numbered one, or else from the order of joining."""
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
            warnings.append(f"{label}: left out {count} chat line(s) of {quoted(name)}, who never joined.")
        elif roles[name] != events.roles.get(name):
            warnings.append(
                f"{label}: {quoted(name)} is taken for player {roles[name]}, but did not join so."
            )
    return tuple(
        Utterance(time, roles[name], text) for time, name, text in events.chat if roles.get(name) in PLAYERS
    )


QUESTIONS = {
    ("status", "self"): "Have you created {} until now",
    ("status", "other"): "Has the other player made {} until now",
    ("knowledge", "self"): "Do you know how to make {}",
    ("knowledge", "other"): "Do you think the other player knows how to make {}",
    ("task", "self"): "What are you making right now",
    ("task", "other"): "What do you think the other player is making right now",
}
_PATTERNS = {key: re.compile(text.format("(.+)"), re.IGNORECASE) for key, text in QUESTIONS.items()}
_AUTHOR = re.compile(r"player ?([12]) ?,", re.IGNORECASE)
_FIELD = re.compile(r"(QUESTION|ANSWER) ?:", re.IGNORECASE)


def read_web_log(file: TextFile, near: int, warnings: list[str]) -> tuple[Report, ...]:
    """Reads the reports in log order. `near` is a time from the server log, which fixes their day."""
    warnings += file.warnings
    if not file.text.strip():
        warnings.append(f"{file.label}: the web log is empty, so the game has no reports.")
    unfinished_line = file.text.count("\n") + 1
    reports = []
    for line in log_lines(file):
        where, text = file.at(line.number), single_spaced(line.text)
        if not text.startswith("# ["):
            if "Number of records inserted" in text and "QUESTION:" in text:
                warnings.append(f"{where}: left out a report that does not start with '# ['.")
            continue
        try:
            report = _parse_report(text, near, line.number == unfinished_line, where, warnings)
        except MindCraftError as error:
            if not line.damaged:
                raise
            warnings.append(f"{error} The report is left out.")
        else:
            if report:
                reports.append(report)
                near = report.second
    return tuple(reports)


def _parse_report(text: str, near: int, unfinished: bool, where: str, warnings: list[str]) -> Report | None:
    head, *rest = _FIELD.split(text)
    fields = [(tag.upper(), value.strip(" ;")) for tag, value in zip(rest[::2], rest[1::2], strict=True)]
    questions = [value for tag, value in fields if tag == "QUESTION"]
    answers = [value for tag, value in fields if tag == "ANSWER"]
    if len(questions) != len(KINDS) or len(answers) < len(KINDS):
        cause = "is cut off" if len(questions) <= len(KINDS) else "runs into another"
        raise MindCraftError(
            f"{where}: the report {cause}. It has {len(questions)} questions and {len(answers)} answers, "
            "not 3 of each."
        )
    if unfinished and _is_start_of_answer(answers[-1]):
        raise MindCraftError(f"{where}: the report is cut off in its last answer, {quoted(answers[-1])}.")
    if len(answers) > len(KINDS):
        warnings.append(f"{where}: took the first 3 of {len(answers)} answers.")
    clock, author = re.search(rf"(?<!\d){CLOCK}", head), _AUTHOR.search(head)
    if clock is None or author is None:
        raise MindCraftError(f"{where}: the report names no {'time' if author else 'player1 or player2'}.")
    beliefs = []
    for kind, question, answer in zip(KINDS, questions, answers, strict=False):
        about, material = _parse_question(kind, question, where, warnings)
        name = parse_task_answer(answer, where, warnings) if kind == "task" else canonical(answer)
        if name not in ANSWERS[kind]:
            warnings.append(f"{where}: left out a report whose {kind} answer is {quoted(answer)}.")
            return None
        beliefs.append(Belief(about, material, name))
    return Report(clock_to_seconds(clock, near), int(author[1]), *beliefs)


def _is_start_of_answer(text: str) -> bool:
    start = canonical(text)
    return any(name.startswith(start) and name != start for name in ANSWERS["task"])


def _parse_question(kind: str, text: str, where: str, warnings: list[str]) -> tuple[str, str | None]:
    """Parses a question into its wording and its material."""
    text = text.rstrip("? ")
    about = "other" if "other" in text.lower() else "self"
    if match := _PATTERNS[kind, about].fullmatch(text):
        return about, None if kind == "task" else parse_name(match[1], MATERIALS, "material", where)
    named = [word for word in re.findall(r"\w+", text.upper()) if word in MATERIALS]
    of_another_kind = any(pattern.fullmatch(text) for pattern in _PATTERNS.values())
    if of_another_kind or len(named) != (kind != "task"):
        raise MindCraftError(f"{where}: {quoted(text)} is not the {kind} question.")
    warnings.append(f"{where}: took {quoted(text)} for the {kind} question, in its {about!r} wording.")
    return about, named[0] if named else None
