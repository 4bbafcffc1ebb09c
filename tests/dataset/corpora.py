"""Small corpora for the dataset's tests."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
from array_record.python.array_record_data_source import ArrayRecordDataSource
from tensorflow_datasets.proto import tf_example_pb2

from mindcraft_jax.game.formats.writing import write_transcript
from mindcraft_jax.game.types import FRAME_SHAPE, Game, Utterance, Video
from tests.paths import ROOT, SAMPLES

# Ends the process at once, so that no library can swallow the attempt.
_NO_NETWORK = """
import os, socket, sys
def refuse(event, arguments):
    connects = event == "socket.connect" and arguments[0].family != socket.AF_UNIX
    if connects or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        print("used the network:", arguments, file=sys.stderr, flush=True)
        os._exit(99)
sys.addaudithook(refuse)
"""


def run_offline(script, *words):
    command = [sys.executable, "-c", _NO_NETWORK + script, *map(str, words)]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=ROOT, env=os.environ | {"NO_COLOR": "1"}
    )


def game(name, split="train", *, text=None, seconds=3, shade=None, **fields):
    """With a `shade`, player 1's video is all of that grey and player 2's one lighter."""
    shades = {} if shade is None else {"player1": shade, "player2": shade + 1}
    videos = {
        camera: Video.of(np.full((seconds, *FRAME_SHAPE), value, np.uint8))
        for camera, value in shades.items()
    }
    return Game(
        name,
        seconds,
        (Utterance(0, 1, f"hello {name}" if text is None else text),),
        (),
        videos=videos,
        split=split,
        **fields,
    )


def transcript(folder, *games):
    write_transcript(games, folder / "games.jsonl")
    return folder / "games.jsonl"


def named_twice(folder):
    """A transcript that no build accepts."""
    path = folder / "twice.jsonl"
    path.write_text(transcript(folder, game("a")).read_text() * 2)
    return path


def split_file(path, **lists):
    path.write_text(json.dumps(lists))
    return path


def copy_samples(folder):
    for collection in ("main_logs", "saved_logs"):
        shutil.copytree(SAMPLES / collection, folder / collection, copy_function=shutil.copyfile)
    return folder


def files_in(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def stored_examples(data_dir):
    """By shard. Parsed, as a protocol buffer's bytes may order its features in any way."""
    return {
        shard.name: [tf_example_pb2.Example.FromString(record) for record in ArrayRecordDataSource(shard)]
        for shard in data_dir.glob("mindcraft/*/*.array_record-*")
    }
