"""The paper's analysis of its corpus (sections 3.4 and 4), for any games."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.origin import NOT_MINECRAFT_NOTE
from mindcraft_jax.game.formats.reading import find_games, read_games
from mindcraft_jax.game.types import OUR_WORLD, PERSON, PLAYERS, Game
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.reports.corpus.agreement import agreement_outcomes, answer_pairs, f1_title, human_table
from mindcraft_jax.reports.corpus.chat_windows import FIGURE_3, chat_parts
from mindcraft_jax.reports.corpus.configurations import configuration_parts
from mindcraft_jax.reports.corpus.overview import (
    few_games_notes,
    origin_facts,
    overview_parts,
    reader_notes,
    reader_warnings,
)
from mindcraft_jax.reports.corpus.tenths import tenth_parts
from mindcraft_jax.reports.pages.document import Document, LeftOut, Part
from mindcraft_jax.reports.pages.drawing import INK
from mindcraft_jax.reports.pages.sheets import Sheet, Sheets, game_sheets
from mindcraft_jax.reports.pages.viewer import TaskQuestions, make_viewer

_FIGURE_2 = "Figure 2. Agreement by tenth of the game"
_PLAYERS_LOOK = {"color": INK, "marker": "x"}

_log = logging.getLogger(__name__)


def read_corpus_document(games_path: str | os.PathLike[str], options: ReadOptions) -> Document:
    games = list(read_games(games_path, replace(options, video=False)))
    sheets: Sheets = {}
    if options.video:
        games, sheets = _with_frames(games_path, games, options)
    return corpus_document(Path(games_path).resolve().name, games, sheets)


def _with_frames(
    games_path: str | os.PathLike[str], games: Sequence[Game], options: ReadOptions
) -> tuple[list[Game], Sheets]:
    """Reads the games again for their frames, one game at a time.

    A video that cannot be read gives a warning, so that the statistics still get their page.
    """
    seconds, warned = len(PLAYERS) * sum(game.seconds for game in games), []
    sheets: dict[tuple[str, int], Sheet] = {}
    with find_games(games_path, options) as corpus:
        both = zip(games, corpus.sources, strict=True)
        for game, source in tqdm(both, "Frames", len(games), unit="game", leave=False, disable=None):
            try:
                filmed = source.read(replace(options, strict=False))
            except MindCraftError as error:
                filmed = replace(game, warnings=(*game.warnings, f"its frames are left out: {error}"))
            for warning in filmed.warnings:
                if warning not in game.warnings:
                    _log.warning("%s", printable(f"{game.name}: {warning}"))
            sheets |= game_sheets(filmed, seconds)
            warned.append(replace(game, warnings=filmed.warnings))
    return warned, sheets


def corpus_document(title: str, games: Sequence[Game], sheets: Sheets | None = None) -> Document:
    simulated = sum(game.simulated for game in games)
    counts = {
        "Games": len(games),
        "With a plan": sum(game.plan is not None for game in games),
        "With reports": sum(bool(game.reports) for game in games),
        "Simulated": simulated,
    }
    if outside_minecraft := sum(game.played_in == OUR_WORLD for game in games):
        counts["Not in Minecraft"] = outside_minecraft
        counts["With a machine in one seat"] = sum(
            (game.played_by or ()).count(PERSON) == 1 for game in games
        )
    viewer = make_viewer("corpus-questions", games, dict.fromkeys(KINDS, TaskQuestions()), sheets or {})
    sections: dict[str, list[Part]] = {
        "Corpus": overview_parts(games),
        "Game viewer": [viewer, *reader_warnings("corpus-warnings", games)],
        "Skills and knowledge": configuration_parts(games),
        **_agreement_sections(games),
    }
    facts = [*((name, f"{count:,}") for name, count in counts.items()), *origin_facts(games)]
    # Intervals are over the games that have both players' answers.
    paired = sum(any(answer_pairs(game, kind) for kind in KINDS) for game in games)
    notes = [*few_games_notes(paired or len(games)), *reader_notes(games)]
    warnings = [NOT_MINECRAFT_NOTE] if outside_minecraft else []
    return Document("corpus", title, facts, simulated > 0, sections, notes=notes, warnings=warnings)


def _agreement_sections(games: Sequence[Game]) -> dict[str, list[Part]]:
    outcomes = agreement_outcomes(games)
    if not any(outcomes.values()):
        reason = "It takes both players' answers to one popup, and no game has them."
        return {"Agreement": [LeftOut(title, reason) for title in (f1_title(games), _FIGURE_2, FIGURE_3)]}
    caption = "A match is a question to which both players gave the same answer."
    return {
        "Agreement": [
            human_table(games),
            *tenth_parts("figure2", _FIGURE_2, caption, outcomes, {"": _PLAYERS_LOOK}),
        ],
        "Chat": chat_parts(games),
    }
