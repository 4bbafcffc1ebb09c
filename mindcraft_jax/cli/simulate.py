"""Write simulated games in the release layout.

A seed always gives the same deals. OUT may hold some of the games already, and no others. A player is
scripted, module:Class, or llm:MODEL@URL for a language model behind an OpenAI-compatible server.
"""

import argparse

from mindcraft_jax.cli._plans import add_plan_arguments
from mindcraft_jax.cli._prompting import (
    add_playing_arguments,
    add_seat_arguments,
    add_sending_arguments,
    playing_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder to write into")
    parser.add_argument("--games", type=int, required=True, metavar="N", help="how many games to write")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="chooses the deals (default: 0)")
    parser.add_argument("--no-video", action="store_true", help="write no frames")
    add_plan_arguments(parser, usual="tree")
    parser.set_defaults(plans="tree")
    add = parser.add_argument
    for seat in ("--player1", "--player2"):
        add(seat, default="scripted", metavar="SPEC", help="who takes this seat (default: scripted)")
    add(
        "--gaps",
        type=int,
        nargs=2,
        metavar=("N1", "N2"),
        help="how many recipes each player lacks; needs --plans authors",
    )
    add(
        "--talk-budget",
        type=int,
        nargs="+",
        metavar="WORDS",
        help="the words that each player may send in a game; two numbers give each seat its own",
    )
    add(
        "--workers",
        type=int,
        metavar="N",
        help="how many games to play at once (default: 4 with a language model, else 1)",
    )
    add("--allow-edits", action="store_true", help="add games although a player's code has changed")
    add_playing_arguments(parser)
    add_sending_arguments(parser)
    add(
        "--keep-going",
        action="store_true",
        help="play on even if no reply can be used, and count a refused prompt as a bad reply",
    )
    add_seat_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.lab.sim.simulation import simulate

    budget = args.talk_budget
    sending = {name: value for name in ("retries", "timeout") if (value := getattr(args, name)) is not None}
    simulate(
        args.out,
        args.games,
        seed=args.seed,
        video=not args.no_video,
        plans=args.plans,
        complexity=args.complexity and tuple(args.complexity),
        player1=args.player1,
        player2=args.player2,
        gaps=args.gaps and tuple(args.gaps),
        talk_budget=budget and (tuple(budget) if budget[1:] else budget[0]),
        workers=args.workers,
        allow_edits=args.allow_edits,
        reuse_replies=args.reuse_replies,
        keep_going=args.keep_going,
        options1=playing_options(args, "1"),
        options2=playing_options(args, "2"),
        **sending,
        **playing_options(args),
    )
    print(f"{args.out} holds {args.games} simulated game{'s' * (args.games > 1)} of seed {args.seed}.")
