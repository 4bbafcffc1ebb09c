"""Show games as the model sees them: each player's plan, the chat, and the questions."""

import argparse
import json

from mindcraft_jax.cli._reading import add_reading_arguments, read_options
from mindcraft_jax.game.views import PROTOCOLS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument("--protocol", choices=PROTOCOLS, default="causal", help="default: causal")
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each game")


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.game.formats.display import views_to_json, views_to_text
    from mindcraft_jax.game.formats.reading import read_games

    for game in read_games(args.games, read_options(args)):
        if args.json:
            print(json.dumps(views_to_json(game, args.protocol)))
        else:
            print(views_to_text(game, args.protocol), end="\n\n")
