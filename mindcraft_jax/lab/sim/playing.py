"""Plays one game between two players, and records it."""

from collections.abc import Sequence

from mindcraft_jax.game.types import PLAYERS, Utterance
from mindcraft_jax.game.vocabulary import POPUP_SECONDS
from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.labels import label_of
from mindcraft_jax.lab.sim.player import GaveUp, Player, report_of
from mindcraft_jax.lab.sim.popups import random_popup
from mindcraft_jax.lab.sim.randomness import StableRandom
from mindcraft_jax.lab.sim.recording import FINISHED, OUT_OF_TIME, Moment, Recording
from mindcraft_jax.lab.sim.scripted import ScriptedPlayer
from mindcraft_jax.lab.sim.world import World

LONGEST_GAME_SECONDS = 30 * 60
_CLOSING_SECONDS = 10


def play_game(world: World, players: Sequence[Player], recording: Recording, popups: StableRandom) -> str:
    """Plays from the start to the end, and says how the game ended.

    Args:
        world: A new world.
        players: Player 1 and player 2.
        recording: Is given each second, line and report.
        popups: Draws the questions.
    """
    end, seats = LONGEST_GAME_SECONDS, list(zip(PLAYERS, players, strict=True))
    try:
        while (second := world.second) < end:
            # Scripts take their leave after the goal. A model is not paid for that.
            decisions = [
                player.act(world.observe(seat))
                if not world.finished or isinstance(player, ScriptedPlayer)
                else Action()
                for seat, player in seats
            ]
            recording.truth.append(Moment(world.state, tuple(player.beliefs() for player in players)))
            if world.finished:
                end = min(end, second + _CLOSING_SECONDS)
            # The release layout dates a game by its first report, so no popup can follow an empty first one.
            elif second == POPUP_SECONDS or (recording.reports and second % POPUP_SECONDS == 0):
                for popup, player in zip(random_popup(world.plan, second, popups), players, strict=True):
                    if (answers := player.answer(popup)) is not None:
                        recording.reports.append(report_of(popup, answers))
            world.step(*decisions)
            for seat, player in seats:
                if line := world.said(seat):
                    label = label_of(player.last_sent) if isinstance(player, ScriptedPlayer) else (None, ())
                    recording.utterances.append(Utterance(second, seat, line, *label))
    except GaveUp as stop:
        if len(recording.truth) == world.second:
            recording.truth.append(Moment(world.state, (None, None)))
        return FINISHED if world.finished else stop.ending
    # A goal that is made in the very last second is in no frame, and does not count.
    return FINISHED if recording.goal_second is not None else OUT_OF_TIME
