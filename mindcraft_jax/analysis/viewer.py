"""What the game viewer is given: the scored games, with their frames cut down to a budget."""

import io
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image
from tqdm import tqdm

from mindcraft_jax.analysis.document import Viewer
from mindcraft_jax.analysis.findings import Findings
from mindcraft_jax.analysis.names import task_title
from mindcraft_jax.analysis.plan_layout import lay_out
from mindcraft_jax.analysis.popups import Guesses, game_popups
from mindcraft_jax.analysis.sprites import COLUMNS, make_sheet
from mindcraft_jax.game.display import printable
from mindcraft_jax.game.types import FRAME_SIZE, PLAYERS, Game, Video
from mindcraft_jax.game.vocabulary import KINDS, MATERIALS
from mindcraft_jax.sim.textures import texture

FRAME_BUDGET = 24_000_000
"""Bytes of JPEG for all games together. Base64 adds a third."""


def make_viewer(findings: Findings) -> Viewer:
    names = {one.game for entry in findings.featured.values() for one in entry.predictions[0]}
    games = [findings.games[name] for name in sorted(names)]
    seconds = sum(video.steps for game in games for video in _videos(game).values())
    sheets: dict[str, bytes] = {}
    shown = []
    for game in tqdm(games, "Viewer", unit="game", leave=False, disable=None):
        popups = game_popups(game, _guesses(findings, game))
        videos: list[dict[str, Any] | None] = [None for _ in PLAYERS]
        for player, video in _videos(game).items():
            budget, key = FRAME_BUDGET * video.steps / seconds, f"sheet-{len(sheets)}"
            sheet = make_sheet(video.load(), budget, [popup["second"] for popup in popups])
            sheets[key] = sheet.jpeg
            videos[player - 1] = {
                "id": key,
                "steps": video.steps,
                "stride": sheet.stride,
                "seconds": sheet.seconds,
            }
        shown.append(_game(game) | {"popups": popups, "videos": videos})
    data = {
        "games": shown,
        "kinds": [task_title(kind) for kind in KINDS],
        "swatches": {material: _swatch(material) for material in MATERIALS},
        "sheet": {"columns": COLUMNS, "frame": FRAME_SIZE},
    }
    return Viewer(_caption(findings, shown), data, sheets)


def _videos(game: Game) -> dict[int, Video]:
    videos = {player: game.videos.get(f"player{player}") for player in PLAYERS}
    return {player: video for player, video in videos.items() if video and video.steps}


def _guesses(findings: Findings, game: Game) -> dict[str, Guesses]:
    return {
        task: Guesses(
            entry.config.protocol if entry.config else "causal",
            [one for one in entry.predictions[0] if (one.game, one.task) == (game.name, task)],
        )
        for task, entry in findings.featured.items()
    }


def _game(game: Game) -> dict[str, Any]:
    lines = sorted(game.utterances, key=lambda line: line.second)
    return {
        "name": printable(game.name),
        "seconds": game.seconds,
        "simulated": game.simulated,
        "plan": game.plan and lay_out(game.plan),
        "chat": [{"second": line.second, "player": line.player, "text": line.text} for line in lines],
    }


def _swatch(material: str) -> str:
    file = io.BytesIO()
    Image.fromarray(texture(material)).save(file, "PNG")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"


def _caption(findings: Findings, games: Sequence[Mapping[str, Any]]) -> str:
    sentences = ["Bars are the model's probabilities, and the green one is the answer given."]
    if any(len(entry.predictions) > 1 for entry in findings.featured.values()):
        sentences.append("They are the first seed's.")
    stride = max((video["stride"] for game in games for video in game["videos"] if video), default=1)
    if stride > 1:
        sentences.append(
            f"To keep this file small, frames are up to {stride} s apart; each popup has its own."
        )
    return " ".join(sentences)
