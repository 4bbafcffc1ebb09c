"""Texts for the tiny BERT, and a way to change a copy of it."""

import json

TEXTS = [
    "",
    "ok",
    "do you have the blue wool ?",
    "caf é 好 🙂",
    "put gold on iron , then " * 5,
    "wool " * 700,
]
SHORT = TEXTS[:2]


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
