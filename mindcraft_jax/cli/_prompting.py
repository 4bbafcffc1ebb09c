"""The arguments of the commands that use a language model."""

import argparse
import json
from contextlib import suppress
from typing import Any


def add_prompt_arguments(parser: argparse.ArgumentParser, filled_from: str = "an exported question") -> None:
    parser.add_argument("--prompt", metavar="FILE", help=f"a Jinja template, filled from {filled_from}")
    parser.add_argument("--rules", metavar="FILE", help="the system message; an empty file sends none")


def add_parameter_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        type=_parse_parameter,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a parameter of each request, such as reasoning_effort=low; the value is JSON or text, "
        "and null leaves the parameter out",
    )


def add_sending_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--retries",
        type=int,
        metavar="N",
        help="how often to send a request again after a temporary failure (default: 6)",
    )
    add("--timeout", type=float, metavar="SECONDS", help="how long to wait for each reply (default: 600)")
    add("--reuse-replies", action="store_true", help="use cached replies of another endpoint or model too")


def add_playing_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the options of a language model in a seat."""
    add_prompt_arguments(parser, "what the model's seat has seen")
    add_parameter_argument(parser)
    parser.add_argument(
        "--max-requests",
        type=int,
        metavar="N",
        help="the most requests that a model may send in one game, which then ends (default: 100)",
    )


def add_seat_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the options of `add_playing_arguments` once more for each seat, as `--prompt1` and so on."""
    add = parser.add_argument_group("one seat's own options, which override those for both").add_argument
    for seat in "12":
        add(f"--prompt{seat}", metavar="FILE", help=f"the template of player {seat}")
        add(f"--rules{seat}", metavar="FILE", help=f"the system message of player {seat}")
        add(
            f"--set{seat}",
            type=_parse_parameter,
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help=f"a parameter of player {seat}'s requests",
        )
        add(f"--max-requests{seat}", type=int, metavar="N", help=f"the request cap of player {seat}")


def playing_options(args: argparse.Namespace, seat: str = "") -> dict[str, Any]:
    """Returns the options that were given for both seats, or for `seat` alone."""
    given = {name: getattr(args, name + seat) for name in ("prompt", "rules", "max_requests")}
    given["parameters"] = dict(getattr(args, f"set{seat}")) or None
    return {name: value for name, value in given.items() if value is not None}


def _parse_parameter(word: str) -> tuple[str, Any]:
    key, equals, value = word.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"{word!r} is not KEY=VALUE")
    with suppress(ValueError):
        return key, json.loads(value.lower() if value in ("True", "False") else value)
    return key, value
