"""A pair's games and what is written of them, with no server."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mindcraft_jax import ReadOptions, read_games, write_release_game
from mindcraft_jax.game.views import make_view
from mindcraft_jax.lab.play import export as exporting
from mindcraft_jax.lab.play import match
from mindcraft_jax.lab.play.events import Abandoned, Answered, Moved, Said
from mindcraft_jax.lab.play.experimenter_screen import game_summary
from mindcraft_jax.lab.play.export import export
from mindcraft_jax.lab.play.pair import Pair
from mindcraft_jax.lab.play.practice import hint, practice_world
from mindcraft_jax.lab.play.screens import game_screen
from mindcraft_jax.lab.sim.chat import Message, Topic, parse_line
from mindcraft_jax.lab.sim.lines import chat_line
from mindcraft_jax.lab.sim.observation import Body, mines_of
from mindcraft_jax.lab.sim.room import MINE_SITES
from mindcraft_jax.sim import Move, World, first_person
from tests.lab.play.pairs import ANSWERS, Rehearsal
from tests.lab.play.processes import files_with, on_disk
from tests.small import random_game

STRICT = ReadOptions(strict=True)
TYPED = [
    "café ❤️ 👩‍🔬",
    "<b>red</b> &  'blue'",
    "红色 می‌خواهم",
    "赤\u3000青\u00a0?",
    "\u200fאדום\u200e (red) \u2067כחול\u2069",  # noqa: RUF001
    "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
]


def truth_of(folder):
    return json.loads(gzip.decompress(next(folder.glob("truth_*")).read_bytes()))


def test_pairs_take_the_four_configurations_in_rotation_and_then_are_done(tmp_path):
    orders = []
    for number in (1, 2):
        played = Rehearsal(tmp_path, number).finish()
        for _ in range(3):
            played.start()
            played.finish()
        plans = [game.world.plan for game in played.pair.matches]
        orders.append([(plan.disparate_knowledge, plan.disparate_skills) for plan in plans])
        assert played.pair.done and len(set(plans)) == 4
    assert len(set(orders[0])) == 4 and orders[1] == orders[0][1:] + orders[0][:1]


def test_a_finished_game_reads_back_whole_with_its_videos_and_true_states(tmp_path):
    played = Rehearsal(tmp_path).tick(3)
    played.apply(Said(2, "hello", "a"), Moved(1, Move.BACK), Moved(1, Move.LEFT)).tick(77)
    played.apply(Moved(1, Move.RIGHT), Moved(1, Move.FORWARD)).finish()
    folder = export(played.match, played.study)
    (game,) = read_games(tmp_path, STRICT)
    assert (game.seconds, game.played_by, game.played_in) == (87, ("person", "person"), "mindcraft-jax")
    assert not game.simulated and game.plan == played.match.world.plan
    assert [(line.second, line.player, line.text) for line in game.utterances] == [(3, 2, "hello")]
    first, second = game.reports
    assert first.second == 75 and first.mirrored().status == replace(second.status, answer=None)
    assert [first.status.answer, first.knowledge.answer, first.task.answer] == ANSWERS
    assert [video.steps for video in game.videos.values()] == [87] * 3
    world = World(*played.match.recording.deal)
    assert np.array_equal(game.videos["player1"].load()[3], first_person(world.observe(1)))
    truth = truth_of(folder)
    bodies = [entry["players"][0] for entry in truth["seconds"][3:5]]
    assert [(body["x"], body["y"]) for body in bodies] == [(5, 6), (4, 7)]
    assert truth["tools"] == list(map(list, played.match.recording.deal.tools))
    assert [game.plan.full[0].material] in truth["seconds"][-1]["bench"]


def test_an_unfinished_game_is_kept_apart_and_its_configuration_comes_again(tmp_path):
    played = Rehearsal(tmp_path).tick(75).apply(Answered(2, *ANSWERS), Abandoned())
    first = played.match
    (game,) = read_games(export(first, played.study), STRICT)
    assert [report.player for report in game.reports] == [2] and not (tmp_path / "main_logs").exists()
    played.start()
    again = played.match.world.plan
    assert again != game.plan and again.disparate_knowledge and again.disparate_skills
    assert played.pair.games_finished == 0


@pytest.mark.parametrize("finished", [True, False])
def test_a_line_that_follows_a_popup_is_recorded_after_its_answers(tmp_path, finished):
    played = Rehearsal(tmp_path).tick(74).apply(Said(1, "before", "a")).tick(1)
    played.apply(Answered(1, *ANSWERS), Answered(2, *ANSWERS), Said(1, "after", "b"))
    played.finish() if finished else played.apply(Abandoned())
    (game,) = read_games(export(played.match, played.study), STRICT)
    view = make_view(game, 2)
    assert [(line.second, line.text) for line in view.utterances] == [(74, "before"), (76, "after")]
    assert [question.step for question in view.questions] == [75]


def test_a_game_that_is_abandoned_just_after_its_goal_is_kept_out_of_the_dataset(tmp_path):
    played = Rehearsal(tmp_path).make_goal().tick(2).apply(Abandoned())
    assert export(played.match, played.study).parent.name == "unfinished"
    assert played.pair.games_finished == 0 and not (tmp_path / "main_logs").exists()


def test_no_part_of_a_game_is_in_the_shared_folder_until_all_of_it_is(tmp_path, monkeypatch):
    def write_and_die(game, recording, folder):
        write_release_game(game, folder)
        raise KeyboardInterrupt

    played = Rehearsal(tmp_path).apply(Said(1, "my words", "a")).finish()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(exporting, "write_game", write_and_die)
        export(played.match, played.study)
    assert files_with(tmp_path, "my words") and not (tmp_path / "main_logs").exists()
    folder = export(played.match, played.study)
    assert [path.parent for path in files_with(tmp_path, "my words")] == [folder]


def test_neither_the_order_of_a_seats_plan_nor_the_mines_sites_tell_of_a_hidden_recipe(tmp_path):
    settings = replace(Rehearsal(tmp_path).study.settings, complexity=(4, 4))
    uses = {0: [], -1: []}
    for seed in range(600):
        game = match.Match(Pair(1, replace(settings, seed=seed)).next_game((1, 2)), machine=False)
        plan = game.world.plan
        goal, *others = (node["material"] for node in game_screen(game, 1)["plan"])
        assert goal == plan.full[0].material and others == sorted(others)
        mines = [node.material for site in MINE_SITES if (node := mines_of(plan.full).get(site))]
        lower = [node.ingredients[0] for node, own in zip(plan.full, plan.player1, strict=True) if own.hidden]
        for place, counts in uses.items():
            counts.append(lower.count(mines[place]))
    assert np.mean(uses[0]) == pytest.approx(np.mean(uses[-1]), abs=0.1)


def test_a_game_that_nobody_finishes_runs_out_of_time(tmp_path, monkeypatch):
    monkeypatch.setattr(match, "LONGEST_GAME_SECONDS", 150)
    played = Rehearsal(tmp_path).tick(200)
    assert (played.match.outcome, played.match.world.second) == ("out of time", 150)


def test_a_scripted_partner_answers_a_question_and_finishes_a_game_that_it_can(tmp_path):
    asking = Rehearsal(tmp_path, partner="scripted")
    (lacking,) = [node.material for node in asking.match.world.plan.player1 if node.hidden][:1]
    asking.apply(Said(1, "hi", "a"), Said(1, f"how do I make {lacking}?", "b")).tick(40)
    told = [parse_line(line.text) for line in asking.match.recording.utterances if line.player == 2]
    (recipe,) = [node.ingredients for node in asking.match.world.plan.full if node.material == lacking]
    assert Message(Topic.RECIPE, (lacking, *recipe)) in told
    alone = Rehearsal(tmp_path, number=2).tick(600).save()
    folder = export(alone.match, alone.study)
    (game,) = read_games(tmp_path, STRICT)
    assert game.simulated and game.played_by == ("person", "script")
    assert {report.player for report in game.reports} == {1, 2}
    person, script = truth_of(folder)["seconds"][-1]["players"]
    assert "knows" in script and "knows" not in person
    assert on_disk(tmp_path, 2).matches[0].recording == alone.match.recording


def test_a_seat_is_sent_nothing_of_the_partners_plan_or_answers_or_what_is_out_of_view(tmp_path):
    played = Rehearsal(tmp_path).apply(*[Moved(1, Move.TURN_LEFT)] * 2).tick(75)
    world = played.match.world
    before = [game_screen(played.match, player) for player in (1, 2)]
    played.apply(Answered(2, "NO", "NO", "NOT_SURE"))
    turned_over = [
        replace(node, ingredients=node.ingredients and node.ingredients[::-1]) for node in world.plan.full
    ]
    world.plan = replace(world.plan, full=tuple(turned_over), player2=tuple(turned_over))
    me, partner = world.state.bodies
    moved = Body(partner.pose._replace(x=4), "RED_WOOL")
    world.state = world.state._replace(
        bench=(("RED_WOOL",),) * 7, bodies=(me, moved), made=((), ("RED_WOOL",))
    )
    assert game_screen(played.match, 1) == before[0]
    assert all(
        game_screen(played.match, 2)[part] != before[1][part] for part in ("plan", "scene", "questions")
    )
    assert before[0]["scene"]["mines"] == [] and played.match.name not in json.dumps(before)


def test_the_experimenter_is_told_how_often_the_players_agreed(tmp_path):
    played = (
        Rehearsal(tmp_path)
        .tick(150)
        .apply(Answered(2, "YES", "NO", "RED_WOOL"), Answered(1, "YES", "YES", "RED_WOOL"))
    )
    game = game_summary(played.match)
    assert (game["popups"], game["agreed"]) == (2, [2, 1, 2])


@settings(max_examples=60)
@given(st.text(st.characters(), min_size=1) | st.text("<>[]:§ \n\r\x1b\x85\u2028sledmc12*#/"))
@example("hi\n[12:00:09] [Server thread/INFO]: Stopping the server")
@example("[12:00:09] [Async Chat Thread - #0/INFO]: []<sledmcc2> it was me")
@example("PLAYER sledmcc2 HAS JOINED. THEY ARE PLAYER ONE (1).")
@example("§cred \x1b[31mred \u202eder \ud800")
def test_whatever_is_typed_stays_one_line_of_its_player_in_the_logs(tmp_path_factory, typed):
    line, game = chat_line(f"{typed}."), random_game(0)
    game = replace(game, utterances=(replace(game.utterances[0], text=line),))
    write_release_game(game, folder := tmp_path_factory.mktemp("game"))
    (read,) = read_games(folder, STRICT)
    assert (read.utterances, read.seconds, read.accounts) == (game.utterances, game.seconds, (1, 2))
    assert len(next(folder.glob("mcc*")).read_text(encoding="utf-8").splitlines()) == 6


@pytest.mark.parametrize("text", TYPED)
def test_ordinary_text_is_kept_as_typed_up_to_the_dataset(tmp_path, text):
    assert chat_line(f"  {text}\t") == text
    game = random_game(0)
    write_release_game(replace(game, utterances=(replace(game.utterances[0], text=text),)), tmp_path)
    assert [line.text for read in read_games(tmp_path, STRICT) for line in read.utterances] == [text]


@settings(max_examples=40)
@given(st.lists(st.sampled_from([*Move, *[None] * 20]), max_size=150))
def test_the_practice_hints_lead_to_the_goal_after_any_mistakes(moves):
    world = practice_world()
    for move in [*moves, *[None] * 60]:
        world.move(1, move or hint(world).move or Move.WAIT)
    assert world.finished
