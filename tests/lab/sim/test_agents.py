"""Language models and other agents in `simulate`, through an HTTP server on loopback."""

import gzip
import json
import statistics
import threading
from dataclasses import replace

import numpy as np
import pytest

from mindcraft_jax import MindCraftError, ReadOptions, read_games, simulate, simulate_game
from mindcraft_jax.lab.llm.replies import Reply
from mindcraft_jax.lab.sim.agents.language_model import LanguageModelPlayer
from mindcraft_jax.lab.sim.agents.memory import Memory
from mindcraft_jax.lab.sim.agents.model_server import ModelOptions
from mindcraft_jax.lab.sim.agents.replies import Turn, read_answers, read_turn
from mindcraft_jax.lab.sim.observation import Body
from mindcraft_jax.sim import Action, Answers, Fetch, GaveUp, Player, Say, Wait, World, random_deal
from tests.lab.asking.scripted_server import serving
from tests.lab.sim import stand_in
from tests.lab.sim.test_executor import BLUE, RED, new_world
from tests.lab.sim.test_simulate import contents
from tests.training.runs import train_words

STRICT = ReadOptions(strict=True)
SMALL = {"video": False, "plans": "authors", "complexity": (2, 2)}


def truths(out):
    return [json.loads(gzip.decompress(path.read_bytes())) for path in sorted(out.rglob("truth_*"))]


def test_models_play_several_games_at_once_and_each_records_who_played(server, player, tmp_path, mindcraft):
    together = threading.Barrier(2, timeout=60)

    def respond(body):
        if "It is now 0 s" in str(body):
            together.wait()  # for another game's first request
        return stand_in.reply(body)

    server.respond = respond
    done = mindcraft("simulate", tmp_path, "--games", 2, "--no-video", "--player2", player)
    assert done.code == 0 and "2 of 2" in done.err
    games = list(read_games(tmp_path, STRICT))
    assert {(game.played_by, game.simulated) for game in games} == {(("script", "llm:org/stand-in:7b"), True)}
    assert [set(game.plan.full) for game in games] == [
        set(simulate_game(0, index, video=False).game.plan.full) for index in (0, 1)
    ]
    assert all(truth["goal_reached"] for truth in truths(tmp_path))
    assert sum(truth["counts"][1]["requests"] for truth in truths(tmp_path)) == len(server.bodies)
    assert not any(
        str(server.server_port).encode() in data
        for data in contents(tmp_path / "main_logs").values()
        if data.startswith(b"{")
    )


def test_a_run_that_the_server_broke_off_resumes_without_repeating_a_request(server, player, tmp_path):
    def play(out, **options):
        simulate(tmp_path / out, 2, player1=player, player2=player, retries=0, **SMALL, **options)

    play("whole")
    needed = len(server.bodies)
    server.respond = lambda body: (
        stand_in.reply(body) if len(server.bodies) < needed * 7 // 4 else (500, "down")
    )
    with pytest.raises(MindCraftError, match="down"):
        play("broken", workers=1)
    assert len(list(read_games(tmp_path / "broken"))) == 1
    server.respond = stand_in.reply
    play("broken")
    assert len(server.bodies) == 2 * needed + 1
    assert contents(tmp_path / "broken" / "main_logs") == contents(tmp_path / "whole" / "main_logs")


def test_a_folder_is_not_continued_with_another_prompt_model_or_server(server, player, tmp_path):
    simulate(tmp_path, 1, player1=player, **SMALL)
    for change in ({"parameters": {"seed": 1}}, {"talk_budget": 50}, {"player2": player}):
        with pytest.raises(MindCraftError, match="no other games"):
            simulate(tmp_path, 2, player1=player, **SMALL, **change)
    moved = player.replace("/v1", "/v2")
    with pytest.raises(MindCraftError, match="--reuse-replies"):
        simulate(tmp_path, 2, player1=moved, **SMALL)
    simulate(tmp_path, 2, player1=moved, reuse_replies=True, **SMALL)
    assert len(truths(tmp_path)) == 2


def test_one_servers_key_is_not_sent_to_the_other(server, player, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "usual")
    monkeypatch.setenv("PLAYER2_API_KEY", "second")
    with serving() as other:
        other.respond = stand_in.reply
        simulate(tmp_path / "two", 1, player1=player, player2=f"llm:b@{other.url}", max_requests=1, **SMALL)
    assert (server.keys, other.keys) == ({"Bearer none"}, {"Bearer second"})
    simulate(tmp_path / "one", 1, player1=player, player2=player, max_requests=1, **SMALL)
    assert server.keys == {"Bearer none", "Bearer usual"}


def test_the_script_that_imitates_people_can_be_named_and_makes_a_block_again(tmp_path):
    script = "mindcraft_jax.sim:ScriptedPlayer"
    simulate(tmp_path, 4, video=False, plans="authors", complexity=(4, 4), player1=script, player2=script)
    assert all(truth["goal_reached"] for truth in truths(tmp_path))


def test_bad_replies_cost_turns_until_the_cap_and_the_failure_is_kept(server, player, tmp_path):
    server.respond = lambda body: (
        (400, "flagged by moderation") if "now 5 s" in str(body) else "I will fetch it"
    )
    simulate(tmp_path, 1, player1=player, player2=Idle, max_requests=20, keep_going=True, **SMALL)
    (game,), (truth,) = read_games(tmp_path, STRICT), truths(tmp_path)
    assert (truth["goal_reached"], truth["ending"], len(server.bodies)) == (False, "request cap", 20)
    assert truth["counts"][0]["requests"] == truth["counts"][0]["bad_replies"] == 20
    assert game.seconds == 19 * 5 + 1 and not game.reports, "No answer is made up for the popup"
    assert "was no action" in server.bodies[1]["messages"][-1]["content"]


def test_the_prompt_and_the_rules_can_be_replaced(server, player, tmp_path):
    (prompt := tmp_path / "prompt.txt").write_text("{{ second }}: {{ goal }}\r\n{{ questions }}", "utf-16")
    (rules := tmp_path / "rules.txt").touch()
    server.respond = lambda body: '{"action": "wait"}'
    options = {"prompt": prompt, "rules": rules, "max_requests": 1, "parameters": {"temperature": None}}
    simulate(tmp_path / "out", 1, player1=player, **options, **SMALL)
    ((body,), (game,)) = server.bodies, read_games(tmp_path / "out")
    assert body["messages"] == [{"role": "user", "content": f"0: {game.plan.full[0].material}\n[]"}]
    assert "temperature" not in body
    for text, why in (("{{ goal }}", "never shows a popup"), ("{{ partner_plan }}", "is undefined")):
        prompt.write_text(text)
        with pytest.raises(MindCraftError, match=why):
            simulate(tmp_path / "new", 1, player1=player, prompt=prompt)


@pytest.mark.parametrize(
    ("text", "turn"),
    [
        (
            '```json\n{"say": "a {brace}", "action": "Fetch", "material": "red wool"}\n```',
            Turn("a {brace}", Fetch(RED)),
        ),
        ('<think>{"action": "fetch", "material": "RED_WOOL"}</think>{"action": "wait"}', Turn("", Wait())),
        ('{"action": "continue", "say": null}', Turn("", None)),
        ('<think>{"action": "wait"}', None),
        ('{"action": "wait"} would be wrong', None),
        ('{"action": "fetch", "material": "GOLD_BLOCK"}', None),
        ('{"action": "stack", "material": "RED_WOOL"}', None),
        ('{"action": ["wait"]}', None),
        ('{"action": "wait", "say": 3}', None),
        ('{"a": ' * 5000, None),
    ],
    ids=range(10),
)
def test_only_a_replys_conclusion_is_read_and_nothing_is_guessed(text, turn):
    assert read_turn(text, [RED, BLUE]) == turn


def test_a_popup_is_answered_whole_or_not_at_all():
    reply = '{"status": "yes", "knowledge": "Maybe", "task": "%s"}'
    assert read_answers(reply % "not sure", [RED]) == Answers("YES", "MAYBE", "NOT_SURE")
    assert read_answers(reply % BLUE, [RED]) is None


class Canned:
    """In place of a server. It notes the fields of each prompt."""

    options = ModelOptions("", "")

    def __init__(self, **turn):
        self.text, self.asked = json.dumps(turn), []

    def ask(self, fields, schema, reader):
        self.asked.append(fields["second"])
        return Reply(self.text), reader(self.text)


def test_a_model_is_asked_only_when_its_action_ends_or_its_partner_speaks():
    world, server = new_world(), Canned(action="wait")
    model = LanguageModelPlayer(world.observe(1), server)
    for second in range(50):
        world.step(model.act(world.observe(1)), Action(say="hi" if second == 24 else None))
    assert server.asked == [0, 20, 25, 45]


def test_two_models_that_answer_every_line_still_get_their_work_done():
    world = new_world()
    turns = [Canned(say="sure thing", action="fetch", material=block) for block in (BLUE, "IRON_BLOCK")]
    models = [LanguageModelPlayer(world.observe(seat), turn) for seat, turn in enumerate(turns, 1)]
    for _ in range(60):
        world.step(*(model.act(world.observe(seat)) for seat, model in enumerate(models, 1)))
    assert all(len(made) >= 2 for made in world.state.made)


def test_a_prompt_has_nothing_that_its_seat_cannot_see_not_even_in_its_order():
    def fields(plan, tools, hidden_block):
        world = World(plan, tools)
        me, partner = world.state.bodies
        away = Body(me.pose._replace(facing="south"))
        bench = (hidden_block,) * 7
        world.state = world.state._replace(bench=bench, bodies=(away, Body(partner.pose, *hidden_block)))
        memory = Memory(world.observe(1))
        memory.see(world.observe(1))
        return memory.fields(None)

    plan, tools = random_deal(0, complexity=(4, 4))
    turned = tuple(
        replace(node, ingredients=node.ingredients and node.ingredients[::-1]) for node in plan.full
    )
    other = replace(plan, full=turned, player2=turned, player1=(plan.player1[0], *plan.player1[:0:-1]))
    assert fields(plan, tools, ()) == fields(other, [tools[0][::-1], ()], (plan.full[1].material,))


class Idle(Player):
    firsts = []  # noqa: RUF012

    def __init__(self, first, seed):
        self.firsts.append(first)

    def act(self, seen):
        return None


class Quitter(Player):
    def act(self, seen):
        if seen.second == 160:
            raise GaveUp
        return Say(f"at {seen.second}\x1b\n") if seen.second == 3 else None

    def answer(self, popup):
        return Answers("NO", "NO", "NOT_SURE") if popup.player == 2 or popup.second > 75 else None


def test_an_agent_of_ones_own_plays_in_a_deal_whose_order_tells_nothing(tmp_path, mindcraft):
    Idle.firsts.clear()
    players = ("--player1", f"{__name__}:Idle", "--player2", f"{__name__}:Quitter")
    assert mindcraft("simulate", tmp_path, "--games", 3, "--no-video", *players).code == 0
    for first, game in zip(Idle.firsts, read_games(tmp_path, STRICT), strict=True):
        names = [node.material for node in first.plan[1:]]
        assert names == sorted(names) and list(first.tools) == sorted(first.tools)
        assert game.plan.player1 == first.plan and game.played_by[1] == f"agent:{__name__}:Quitter"
        assert [line.text for line in game.utterances] == ["at 3"]
        assert [(report.second, report.player) for report in game.reports] == [(75, 2), (150, 2)]


def test_frames_are_added_later_without_playing_again(tmp_path):
    for out, videos in (("later", [False, True]), ("at once", [True])):
        Idle.firsts.clear()
        for video in videos:
            simulate(tmp_path / out, 1, video=video, player1=Quitter, player2=Idle)
        assert len(Idle.firsts) == 1
    (later,), (at_once,) = (read_games(tmp_path / out, STRICT) for out in ("later", "at once"))
    assert later == at_once and np.ptp(later.videos["third"].load()) and not later.reports


class Careless(Idle):
    def answer(self, popup):
        return Answers("yes", "NO", "NOT_SURE")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--player1", "scriptd"], "Did you mean 'scripted'?"),
        (["--player1", "llm:gpt"], "llm:MODEL@URL"),
        (["--player1", "llm:gpt@ftp://x"], "The endpoint is a URL"),
        (["--player2", "nowhere:Bot"], "put its folder on PYTHONPATH"),
        (["--player2", "pathlib:Path"], "not a subclass of mindcraft_jax.sim.Player"),
        (["--player2", "mindcraft_jax.sim:Player"], "that has `act`"),
        (["--player2", f"{__name__}:Careless"], "A status answer is one of"),
        (["--max-requests", 5], "neither player is llm"),
        (["--player1", "llm:m@http://127.0.0.1:9/v1", "--set", "model=other"], "cannot be set"),
        (["--player1", "llm:m@http://127.0.0.1:9/v1", "--set2", "seed=1"], "player 2 is not"),
        (["--gaps", 0, 2], "--plans authors"),
        (["--talk-budget", 1, 2, 3], "one for each seat"),
        (["--workers", 0], "number of workers"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(tmp_path, mindcraft, words, message):
    done = mindcraft("simulate", tmp_path / "out", "--games", 1, *words)
    assert done.code == 2 and message in done.err and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_two_models_finish_twenty_games_that_build_train_and_show_in_the_viewer(
    server, player, tmp_path, mindcraft
):
    from tests.lab.play.browsers import Browser

    games, data = tmp_path / "games", tmp_path / "data"
    players = ("--player1", player, "--player2", player.replace("7b", "70b"))
    for words in (
        ("simulate", games, "--games", 20, "--plans", "authors", *players),
        ("build", games, "--data-dir", data),
        train_words(data, tmp_path / "run", "epochs=1"),
        ("analyze", games, "--out", tmp_path / "analysis"),
    ):
        done = mindcraft(*words)
        assert done.code == 0, done.err
    assert "human" not in done.out.lower().replace(str(tmp_path).lower(), "")
    assert [truth["goal_reached"] for truth in truths(games)] == [True] * 20
    requests = [sum(seat["requests"] for seat in truth["counts"]) for truth in truths(games)]
    assert statistics.median(requests) < 80 and sum(requests) == len(server.bodies)
    first = next(read_games(games, STRICT))
    with Browser(tmp_path / "profile") as browser:
        browser.driver.get(f"file://{tmp_path}/analysis/corpus.html")
        browser.sees("body", "the language model org/stand-in:70b (player 2)")
        browser.sees("#chat .text", first.utterances[0].text)
        browser.until(
            lambda: (
                np.abs(browser.pixels("#frame-1") - first.videos["player1"].load()[75].astype(int)).mean() < 8
            )
        )
        assert browser.errors() == []
