"""Put each question to a language model behind an OpenAI-compatible server, and score its answers.

The key, if the server needs one, comes from the environment variable OPENAI_API_KEY.
"""

import argparse
import json
from typing import Any

from mindcraft_jax.cli._prompting import add_parameter_argument, add_prompt_arguments, add_sending_arguments
from mindcraft_jax.cli._running import add_json_argument, add_question_arguments, print_scores
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.plugins import listed_names

_OPTIONS = (
    *("tasks", "prompt", "rules", "examples", "seed", "frames"),
    *("workers", "retries", "timeout", "reuse_replies", "keep_going"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--endpoint", required=True, metavar="URL", help="the server, such as http://127.0.0.1:8080/v1")
    add("--model", required=True, metavar="NAME", help="the model's name on that server")
    add_question_arguments(parser)
    add("--workdir", required=True, metavar="W", help="where to keep replies and scores")
    add("--tasks", type=listed_names, help="which tasks to ask (default: status,knowledge,task)")
    add_prompt_arguments(parser)
    add("--examples", type=int, metavar="N", help="first show N answered questions of training games")
    add("--seed", type=int, metavar="N", help="chooses the examples (default: 0)")
    add("--frames", type=int, metavar="N", help="show N frames of the observer's video, at most 75")
    add_parameter_argument(parser)
    add("--workers", type=int, metavar="N", help="how many requests to send at once (default: 4)")
    add_sending_arguments(parser)
    add("--keep-going", action="store_true", help="give a score even if most replies are no answer")
    add("--dry-run", action="store_true", help="show a prompt and the number of requests, and send none")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.lab.asking.ask import AskOptions, AskRun

    given = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    options = AskOptions(parameters=dict(args.set), **given)
    job = AskRun(args.endpoint, args.model, args.data_dir, args.workdir, args.split, options)
    if args.dry_run:
        print(json.dumps(job.preview()) if args.json else _describe(job.preview()))
    else:
        print_scores(job.run(), args.json)


def _describe(preview: dict[str, Any]) -> str:
    return (
        "\n".join(map(printable, preview["prompt"].split("\n")))
        + f"\n\nParameters: {json.dumps(preview['parameters'])}\n"
        f"{preview['questions']} questions of the {preview['split']} split; "
        f"{preview['requests']} requests to send."
    )
