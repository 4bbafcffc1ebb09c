"""Write games as a sharded TFDS dataset.

A dataset that is already in the folder is replaced once the new one is whole.
"""

import argparse

from mindcraft_jax.cli._reading import add_reading_arguments, read_options
from mindcraft_jax.data.layout import ARRAY_RECORD, FILE_FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument("more_games", nargs="*", metavar="GAMES", help="more games for the same dataset")
    parser.add_argument(
        "--data-dir", required=True, metavar="D", help="a folder, or a gs:// path, for the dataset"
    )
    parser.add_argument(
        "--splits",
        metavar="FILE",
        help="a file like the authors' dataset_splits.json, or 2021 or 2023 for that release alone",
    )
    parser.add_argument("--moves", metavar="FILE", help="a file like the authors' dialogue_move_labels.json")
    parser.add_argument(
        "--text-encoder", metavar="NAME", help="also cache this encoder's vectors of the chat"
    )
    parser.add_argument("--skip-invalid", action="store_true", help="leave out games that cannot be read")
    parser.add_argument(
        "--file-format",
        choices=FILE_FORMATS,
        default=ARRAY_RECORD,
        help="tfrecord is for tfds.load, and needs the tfds extra (default: %(default)s)",
    )
    parser.add_argument(
        "--workers", type=int, metavar="N", help="games to decode at once (default: one per core, up to 8)"
    )


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.data.builder import build

    if args.text_encoder:  # BERT uses a device
        from mindcraft_jax.training.hosts import use_local_devices_only

        use_local_devices_only()
    summary = build(
        [args.games, *args.more_games],
        args.data_dir,
        splits=args.splits,
        moves=args.moves,
        text_encoder=args.text_encoder,
        skip_invalid=args.skip_invalid,
        options=read_options(args),
        workers=args.workers,
        file_format=args.file_format,
    )
    print(summary)
