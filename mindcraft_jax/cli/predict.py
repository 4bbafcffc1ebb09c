"""Print a checkpoint's answer to every question of some games."""

import argparse
import json
from dataclasses import replace

from mindcraft_jax.cli._reading import add_reading_arguments, read_options
from mindcraft_jax.cli._running import add_json_argument
from mindcraft_jax.encoders.inputs import find_features
from mindcraft_jax.game.formats.display import printable
from mindcraft_jax.game.vocabulary import WORDINGS
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.task import Answer
from mindcraft_jax.training.process import tune_process


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="W", help="a run folder")
    add_reading_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    tune_process()
    from mindcraft_jax.evaluation.trained import predict
    from mindcraft_jax.game.formats.reading import read_games
    from mindcraft_jax.runs.ancestry import belief_runs
    from mindcraft_jax.runs.folder import RunFolder

    config = RunFolder(args.workdir).record.config
    configs = [config, *(run.record.config for run in belief_runs(config.belief_run))]
    features = [feature for one in configs for feature in find_features(one.features)]
    video = any(one.uses_video for one in configs) or any(one.uses_video for one in features)
    options = replace(read_options(args), video=video)
    for prediction in predict(args.workdir, read_games(args.games, options)):
        print(json.dumps(prediction.to_json()) if args.json else printable(_describe(prediction)))


def _describe(one: Prediction) -> str:
    asked = ", ".join(filter(None, (one.about, one.material)))
    predicted = one.predicted
    chance = f" {one.probabilities[predicted]:.2f}" if predicted in one.probabilities else ""
    return (
        f"{one.game}{' (simulated)' * one.simulated}{' (with hindsight)' * one.hindsight}"
        f"  view {one.view}  {one.step:4d} s  {one.task}"
        f"{asked and f' ({asked})'}: {_in_words(predicted)}{chance}, "
        f"{'reported' if one.about in WORDINGS else 'right answer'} {_in_words(one.answer)}"
    )


def _in_words(answer: Answer | None) -> str:
    return f"[{', '.join(answer)}]" if isinstance(answer, tuple) else answer or "-"
