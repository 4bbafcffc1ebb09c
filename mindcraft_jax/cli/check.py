"""List every problem with the games, and everything that a protocol drops.

Games that have the names of the authors' release are also compared with what is known of it. Exits with 2 if
they differ from it, or if a game, or the split file among them, cannot be read.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from mindcraft_jax.cli._reading import add_reading_arguments, read_options
from mindcraft_jax.data.release import RELEASES, release_of
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.origin import describe_origin

if TYPE_CHECKING:
    from mindcraft_jax.game.formats.audit import Audit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each game")
    parser.add_argument(
        "--release", choices=RELEASES, help="the release that these should be (default: by the games' names)"
    )
    parser.add_argument(
        "--save", metavar="FILE", help="write the comparison with the release as JSON, with no chat in it"
    )


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.data.release_check import check_release
    from mindcraft_jax.data.splits import read_split_file
    from mindcraft_jax.game.formats.audit import audit
    from mindcraft_jax.game.formats.fields import printable
    from mindcraft_jax.game.formats.reading import find_games

    options, audits, games = read_options(args), [], []
    with find_games(args.games, options) as corpus:
        for source in corpus.sources:
            found, game = audit(source, options)
            audits.append(found)
            games += [game] if game else []
            lines = [json.dumps(asdict(found))] if args.json else map(printable, _lines(found))
            print(*lines, sep="\n", flush=True)
        errors = [found.error for found in audits if found.error]
        if not args.json:
            warned = sum(bool(found.warnings) for found in audits)
            print(f"\nGames: {len(audits)}. With an error: {len(errors)}. With warnings: {warned}.")
        if corpus.split_file:
            read_split_file(corpus.split_file, {found.game for found in audits})
    if year := args.release or release_of(found.game for found in audits):
        check = check_release(games, year, unreadable=[found.game for found in audits if found.error])
        # With --json, standard output keeps to a line for each game.
        shown = [*check.details(), *[check.verdict] * check.passed]
        print("\n" + "\n\n".join(shown), file=sys.stderr if args.json else sys.stdout, flush=True)
        if args.save:
            check.save(args.save)
        if not check.passed:
            advice = f"{args.save} has" if args.save else "--save FILE writes"
            raise MindCraftError(f"{check.verdict} {advice} a report with no chat in it, for a bug report.")
    elif args.save:
        raise MindCraftError("No game has a name of the authors' release, so there is nothing for --save.")
    if errors:
        raise MindCraftError(f"{len(errors)} of {len(audits)} games cannot be read. The first: {errors[0]}")


def _lines(found: "Audit") -> Iterator[str]:
    if found.error:
        yield found.game
        yield f"  error: {found.error}"
        return
    yield f"{found.game}: {found.seconds} s, {found.utterances} utterances, {found.reports} reports"
    if origin := describe_origin(found.simulated, found.played_by, found.played_in):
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
