"""Train a model, or resume its training."""

import argparse
import textwrap

from mindcraft_jax.cli._running import add_training_arguments, training_options
from mindcraft_jax.config.files import load_config, parse_overrides, presets
from mindcraft_jax.config.listing import settings_table
from mindcraft_jax.tasks.formatting import number
from mindcraft_jax.tasks.tables import metric_title
from mindcraft_jax.training.process import tune_process


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_arguments(parser)
    parser.add_argument("--profile", action="store_true", help="write a trace of the first updates for XProf")
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _settings_help()


def _settings_help() -> str:
    lines = textwrap.wrap(f"Presets: {', '.join(presets())}.", 80)
    lines += [
        "",
        "Settings are written key=value or section.key=value. A preset changes some of these defaults.",
    ]
    for section, rows in settings_table().items():
        lines += ["", f"{section}:"]
        for key, default, meaning in rows:
            indented = textwrap.wrap(
                meaning, 80, initial_indent=" " * 6, subsequent_indent=" " * 6, break_on_hyphens=False
            )
            lines += [f"  {key}={default}", *indented]
    return "\n".join(lines)


def run(args: argparse.Namespace) -> None:
    tune_process()
    from mindcraft_jax.training import hosts

    hosts.join_cluster()  # reading the config may import the user's module, which may use a device
    config = load_config(args.config, **parse_overrides(args.overrides))
    from mindcraft_jax.experiments.single_run import train

    result = train(config, args.data_dir, args.workdir, profile=args.profile, **training_options(args))
    if hosts.is_leader():
        epochs = f"{result['epochs']} epoch{'s' * (result['epochs'] > 1)}"
        said = f"Trained for {epochs}. Epoch {result['best_epoch']} is kept in {args.workdir}"
        if result["validation_f1"] is not None:
            games = " on simulated games" if result["simulated"] else ""
            games += ", with hindsight" * result.get("hindsight", False)
            metric = metric_title(config.task, short=True)
            said += f", with a validation {metric} of {number(result['validation_f1'])}{games}"
        print(f"{said}.")
