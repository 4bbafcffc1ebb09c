"""Let people play in their browsers, with each other or with a machine, and write their games.

Prints a link for each seat, or one public link with --open, and one for the experimenter. After any stop,
the same command carries the study on with the same links.
"""

import argparse
import io
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mindcraft_jax.cli._plans import add_plan_arguments
from mindcraft_jax.cli._prompting import add_playing_arguments, playing_options
from mindcraft_jax.errors import MindCraftError

if TYPE_CHECKING:
    from mindcraft_jax.lab.play.live_study import LiveStudy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder for the study and its games")
    parser.add_argument("--port", type=int, default=8080, metavar="P", help="default: 8080")
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help="default: this machine only")
    parser.add_argument("--url", metavar="U", help="the address that volunteers use, behind a TLS proxy")
    parser.add_argument(
        "--partner",
        metavar="SPEC",
        help="seat 2: person (the default), scripted, module:Class or llm:MODEL@URL",
    )
    parser.add_argument(
        "--pairs", type=int, metavar="N", help="make links for N pairs (default: 1, or none with --open)"
    )
    parser.add_argument("--games", type=int, metavar="N", help="games for each pair (default: 4)")
    parser.add_argument("--consent", metavar="FILE", help="the plain text that a volunteer must agree to")
    add_plan_arguments(parser, usual="authors")
    parser.add_argument(
        "--seed", type=int, metavar="S", help="fixes plans and questions (default: at random)"
    )
    parser.add_argument("--observer", metavar="RUN", help="show the experimenter this model's live beliefs")
    add_playing_arguments(parser)
    recruiting = parser.add_argument_group("recruiting")
    recruiting.add_argument("--open", action="store_true", help="let people join by one public link")
    recruiting.add_argument("--max-people", type=int, metavar="N", help="how many may join (default: 20)")
    recruiting.add_argument(
        "--wait", type=float, metavar="MINUTES", help="how long someone waits, or is waited for (default: 10)"
    )
    recruiting.add_argument(
        "--completion",
        metavar="CODE",
        help="the code or address for those who finish; {id} in an address is replaced by their id at the "
        "recruiter (default: a code of each person's own)",
    )
    recruiting.add_argument(
        "--released-completion",
        metavar="CODE",
        help="the code or address for those who were released (default: as --completion)",
    )


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.lab.play.server import serve
    from mindcraft_jax.lab.sim.agents.model_server import ModelOptions

    model = playing_options(args)
    settings = {
        "partner": args.partner,
        "games": args.games,
        "consent": None if args.consent is None else _consent(args.consent),
        "plans": args.plans,
        "complexity": args.complexity and tuple(args.complexity),
        "seed": args.seed,
        "max_people": args.max_people,
        "wait": args.wait,
        "completion": args.completion,
        "released_completion": args.released_completion,
        "model": ModelOptions.from_files(**model) if model else None,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    with redirect_stdout(_LossyStream(sys.stdout)), redirect_stderr(_LossyStream(sys.stderr)):
        serve(
            args.out,
            given,
            _announce,
            host=args.host,
            port=args.port,
            url=args.url,
            pairs=args.pairs,
            is_open=args.open,
            observer=args.observer,
        )


class _LossyStream(io.StringIO):
    """Passes text on if it can. A full disk or a closed pipe under the log must not end people's games."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
            self._stream.flush()
        return len(text)


def _consent(path: str) -> str:
    from mindcraft_jax.game.formats.textfiles import read_text

    text = read_text(Path(path)).strip()
    if not text or "\0" in text or text.startswith(("%PDF", "{\\rtf")):
        raise MindCraftError(
            f"{path}: the consent text is empty, or is not plain text. Save it as a .txt file."
        )
    return text


def _announce(live: "LiveStudy") -> None:
    settings, links = live.study.settings, live.links()
    games = f"{settings.games} game{'s' * (settings.games > 1)} a pair"
    partner = f", with {settings.machine} as the partner" if settings.machine else ""
    places = f", open to {live.places_left} more" if live.is_open else ""
    print(f"Serving {live.study.out}: {games}{partner}{places}. Ctrl-C stops.")
    for holder, link in links.items():
        print(f"{holder + ':':{max(map(len, links)) + 2}}{link}")
