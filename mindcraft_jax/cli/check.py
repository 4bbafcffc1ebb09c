"""List every problem with the games, and everything that a protocol drops.

Exits with 2 if a game, or the split file among them, cannot be read.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from mindcraft_jax.cli._reading import add_reading_arguments, read_options
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.origin import origin_in_words

if TYPE_CHECKING:
    from mindcraft_jax.game.formats.audit import Audit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each game")


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.data.splits import read_split_file
    from mindcraft_jax.game.formats.audit import audit
    from mindcraft_jax.game.formats.fields import printable
    from mindcraft_jax.game.formats.reading import find_games

    options, audits = read_options(args), []
    with find_games(args.games, options) as corpus:
        for source in corpus.sources:
            audits.append(found := audit(source, options))
            lines = [json.dumps(asdict(found))] if args.json else map(printable, _lines(found))
            print(*lines, sep="\n", flush=True)
        errors = [found.error for found in audits if found.error]
        if not args.json:
            warned = sum(bool(found.warnings) for found in audits)
            print(f"\nGames: {len(audits)}. With an error: {len(errors)}. With warnings: {warned}.")
        if corpus.split_file:
            read_split_file(corpus.split_file, {found.game for found in audits})
    if errors:
        raise MindCraftError(f"{len(errors)} of {len(audits)} games cannot be read. The first: {errors[0]}")


def _lines(found: "Audit") -> Iterator[str]:
    if found.error:
        yield found.game
        yield f"  error: {found.error}"
        return
    yield f"{found.game}: {found.seconds} s, {found.utterances} utterances, {found.reports} reports"
    if origin := origin_in_words(found.simulated, found.played_by, found.played_in):
        yield f"  {', '.join(origin)}"
    for warning in found.warnings:
        yield f"  warning: {warning}"
    if lacking := [part for part in found.missing if not part.endswith("video")]:
        yield f"  missing: {', '.join(lacking)}"
    if lengths := [f"{camera} {seconds} s" for camera, seconds in found.video_seconds.items()]:
        yield f"  video: {', '.join(lengths)}, against the game's {found.seconds} s"
    for protocol, counts in found.dropped.items():
        causes = [f"{cause.replace('_', ' ')} {count}" for cause, count in counts.items() if count]
        yield f"  {protocol} drops: {', '.join(causes) or 'nothing'}"
