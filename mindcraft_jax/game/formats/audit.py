"""Finds what a game lacks, and what each protocol leaves out of it."""

from collections import Counter
from dataclasses import dataclass, field, replace

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.reading import GameSource
from mindcraft_jax.game.formats.video import DecodedVideo
from mindcraft_jax.game.pairing import reference_pairs, without_repeats
from mindcraft_jax.game.types import CAMERAS, NO_FRAMES, PLAYERS, Game, Video
from mindcraft_jax.game.views import PROTOCOLS, make_view


@dataclass(frozen=True)
class Audit:
    game: str
    location: str
    error: str | None = None
    """Why the game cannot be read. If so, nothing below is known."""
    warnings: tuple[str, ...] = ()
    seconds: int | None = None
    utterances: int | None = None
    reports: int | None = None
    missing: tuple[str, ...] = ()
    video_seconds: dict[str, int] = field(default_factory=dict)
    dropped: dict[str, dict[str, int]] = field(default_factory=dict)
    """How many events are left out, by protocol and then by cause."""
    simulated: bool = False
    played_by: tuple[str, str] | None = None
    played_in: str | None = None


def audit(source: GameSource, options: ReadOptions) -> tuple[Audit, Game | None]:
    """Reads and audits a game. Returns the game too, if it can be read, without its frames to save memory."""
    try:
        game = source.read(options)
    except MindCraftError as error:
        return Audit(source.name, source.location, str(error)), None
    no_video = [f"{camera} video" for camera in CAMERAS if camera not in game.videos]
    reporters = {report.player for report in game.reports}
    missing = [
        *(() if game.plan else ("plan",)),
        *(() if game.utterances else ("chat",)),
        *(f"player{player} reports" for player in PLAYERS if player not in reporters),
        *no_video,
    ]
    found = Audit(
        game=game.name,
        location=source.location,
        warnings=(*game.warnings, *([f"missing {', '.join(no_video)}."] if no_video else [])),
        seconds=game.seconds,
        utterances=len(game.utterances),
        reports=len(game.reports),
        missing=tuple(missing),
        video_seconds={
            camera: video.recorded_seconds if isinstance(video, DecodedVideo) else video.steps
            for camera, video in game.videos.items()
        },
        dropped={protocol: count_dropped(game, protocol) for protocol in PROTOCOLS},
        simulated=game.simulated,
        played_by=game.played_by,
        played_in=game.played_in,
    )
    return found, replace(game, videos=dict.fromkeys(game.videos, Video.of(NO_FRAMES)))


def count_dropped(game: Game, protocol: str) -> dict[str, int]:
    """Counts the utterances that no view has, and the reports that are a target in neither view."""
    views = [make_view(game, player, protocol) for player in PLAYERS]
    if protocol == "paper":
        paired = [report for pair in reference_pairs(game.reports) for report in pair]
        cause, counted = "unpaired_reports", paired
    else:
        cause, counted = "repeated_reports", without_repeats(game.reports)
    targets = Counter(question.partner for view in views for question in view.questions)
    return {
        "utterances": len(game.utterances) - len(views[0].utterances),
        cause: len(game.reports) - len(counted),
        "other_reports": (Counter(counted) - targets).total(),
    }
