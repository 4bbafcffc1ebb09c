"""Converts between games and records, and defines the TFDS features of a record.

A record here holds the hash of the frames in place of the frames. It is plain JSON, with sequences stored
as columns, as TFDS gives them. An absent name is "", and an absent number is -1.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mindcraft_jax.game.types import (
    CAMERAS,
    FRAME_SHAPE,
    NO_FRAMES,
    Belief,
    Frames,
    Game,
    Plan,
    PlanNode,
    Report,
    Utterance,
    Video,
)
from mindcraft_jax.game.vocabulary import KINDS

if TYPE_CHECKING:
    from tensorflow_datasets.core.features import FeaturesDict

Record = dict[str, Any]

PLAN_PARTS = ("full", "player1", "player2")
_CHAT_COLUMNS = ("second", "player", "text")
_UNRECORDED_ORIGIN: Record = {"played_by": ["", ""], "played_in": ""}
"""Early datasets lack these features."""


def game_features() -> "FeaturesDict":
    import tensorflow_datasets as tfds  # Slow to import, and reading a dataset does not need it.

    sequence, text = tfds.features.Sequence, np.str_
    event = {"second": np.int64, "player": np.int64}
    belief = dict.fromkeys(("about", "material", "answer"), text)
    node = dict.fromkeys(("material", "tool", "lower", "upper", "mine"), text)
    frames = tfds.features.Tensor(
        shape=(None, *FRAME_SHAPE), dtype=np.uint8, encoding="zlib", doc="RGB, one frame a second"
    )
    return tfds.features.FeaturesDict(
        {
            "name": text,
            "seconds": np.int64,
            "utterances": sequence(event | dict.fromkeys(("text", "move", "items"), text)),
            "reports": sequence(event | dict.fromkeys(KINDS, belief)),
            "plan": {part: sequence(node) for part in PLAN_PARTS}
            | {"present": np.bool_, "disparate_skills": np.bool_},
            "videos": {camera: {"frames": frames, "steps": np.int64, "sha256": text} for camera in CAMERAS},
            "accounts": sequence(np.int64, length=2),
            "start": np.int64,
            "collection": text,
            "split": text,
            "fold": np.int64,
            "simulated": np.bool_,
            "warnings": sequence(text),
            "played_by": sequence(text, length=2),
            "played_in": text,
        }
    )


def to_record(game: Game, frames: Mapping[str, Frames]) -> Record:
    """Turns a game into a record. `frames` holds the game's videos, already loaded."""
    return {
        "name": game.name,
        "seconds": game.seconds,
        "utterances": _columns(game.utterances, "second", "player", "text")
        | {
            "move": [line.move or "" for line in game.utterances],
            "items": [" ".join(line.items) for line in game.utterances],
        },
        "reports": _columns(game.reports, "second", "player")
        | {kind: _belief_columns([report.belief(kind) for report in game.reports]) for kind in KINDS},
        "plan": {part: _node_columns(getattr(game.plan, part, ())) for part in PLAN_PARTS}
        | {
            "present": game.plan is not None,
            "disparate_skills": bool(game.plan and game.plan.disparate_skills),
        },
        "videos": {camera: _video_summary(frames.get(camera)) for camera in CAMERAS},
        "accounts": list(game.accounts),
        "start": -1 if game.start is None else game.start,
        "collection": game.collection,
        "split": game.split or "",
        "fold": -1 if game.fold is None else game.fold,
        "simulated": game.simulated,
        "warnings": list(game.warnings),
        "played_by": list(game.played_by or ("", "")),
        "played_in": game.played_in or "",
    }


def to_example(record: Record, frames: Mapping[str, Frames]) -> Record:
    """Returns the record with its frames, ready for `game_features`."""
    example = _with_bytes(record)
    for camera, video in example["videos"].items():
        video["frames"] = frames.get(camera, NO_FRAMES)
    return example


def from_record(record: Record, load_frames: Callable[[str], Frames]) -> Game:
    """Turns a record into a game. `load_frames` takes a camera, and is called only when it is needed."""
    record = _UNRECORDED_ORIGIN | record
    reports = record["reports"]
    beliefs = [_beliefs(reports[kind]) for kind in KINDS]
    return Game(
        name=record["name"],
        seconds=record["seconds"],
        utterances=_utterances(record["utterances"]),
        reports=tuple(map(Report, reports["second"], reports["player"], *beliefs)),
        plan=_plan(record["plan"]),
        videos={
            camera: Video(video["steps"], partial(load_frames, camera), sha256=video["sha256"])
            for camera, video in record["videos"].items()
            if video["sha256"]
        },
        accounts=tuple(record["accounts"]),
        start=None if record["start"] == -1 else record["start"],
        collection=record["collection"],
        split=record["split"] or None,
        fold=None if record["fold"] == -1 else record["fold"],
        simulated=record["simulated"],
        warnings=tuple(record["warnings"]),
        played_by=tuple(record["played_by"]) if all(record["played_by"]) else None,
        played_in=record["played_in"] or None,
    )


def fingerprint(records: Iterable[Record]) -> str:
    """Hashes the games and their splits, in any order. Warnings do not count, as they name paths."""

    def counted(record: Record) -> Record:
        """Drops an empty origin and empty moves, so that the same games give an early dataset's hash."""
        kept = {key: value for key, value in record.items() if (key, value) not in _UNRECORDED_ORIGIN.items()}
        if not any(record["utterances"].get("move", ())):
            kept["utterances"] = {name: record["utterances"][name] for name in _CHAT_COLUMNS}
        return kept | {"warnings": []}

    lines = sorted(json.dumps(counted(record), sort_keys=True) for record in records)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def exact_digest(game: Game) -> str:
    """Hashes exactly what was said, reported and planned. Runs of earlier releases store these."""
    record = to_record(game, {})
    chat = [record["utterances"][column] for column in _CHAT_COLUMNS]
    content = [chat, record["reports"], record["plan"]]
    if not (record["utterances"]["second"] or record["reports"]["second"]):
        content.append(record["seconds"])  # Little else tells two such games apart.
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def _columns(rows: Sequence[Any], *names: str) -> Record:
    return {name: [getattr(row, name) for row in rows] for name in names}


def _utterances(columns: Record) -> tuple[Utterance, ...]:
    blank = [""] * len(columns["text"])  # Early datasets have no moves.
    moves = [move or None for move in columns.get("move", blank)]
    items = [tuple(names.split()) for names in columns.get("items", blank)]
    return tuple(map(Utterance, *(columns[name] for name in _CHAT_COLUMNS), moves, items))


def _belief_columns(beliefs: Sequence[Belief]) -> Record:
    return _columns(beliefs, "about", "answer") | {"material": [belief.material or "" for belief in beliefs]}


def _beliefs(columns: Record) -> list[Belief]:
    materials = [material or None for material in columns["material"]]
    return list(map(Belief, columns["about"], materials, columns["answer"]))


def _node_columns(nodes: Sequence[PlanNode]) -> Record:
    return _columns(nodes, "material", "tool") | {
        "lower": [node.ingredients[0] if node.ingredients else "" for node in nodes],
        "upper": [node.ingredients[1] if node.ingredients else "" for node in nodes],
        "mine": [node.mine or "" for node in nodes],
    }


def _nodes(columns: Record) -> tuple[PlanNode, ...]:
    rows = zip(*(columns[name] for name in ("material", "tool", "lower", "upper", "mine")), strict=True)
    return tuple(
        PlanNode(material, tool, (lower, upper) if lower else None, mine or None)
        for material, tool, lower, upper, mine in rows
    )


def _plan(stored: Record) -> Plan | None:
    if not stored["present"]:
        return None
    return Plan(
        **{part: _nodes(stored[part]) for part in PLAN_PARTS}, disparate_skills=stored["disparate_skills"]
    )


def _video_summary(frames: Frames | None) -> Record:
    if frames is None:
        return {"steps": 0, "sha256": ""}
    return {"steps": len(frames), "sha256": hashlib.sha256(np.ascontiguousarray(frames).data).hexdigest()}


def _with_bytes(value: Any) -> Any:
    """Encodes all text as UTF-8. TFDS would fail on a warning that names a file in another encoding."""
    if isinstance(value, dict):
        return {key: _with_bytes(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_bytes(item) for item in value]
    return value.encode(errors="replace") if isinstance(value, str) else value
