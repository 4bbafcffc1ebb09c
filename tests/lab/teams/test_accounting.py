"""Every deal of a team is accounted for, whatever its model and its server do."""

import json
import random
import re
import shutil
import sys
from collections import Counter
from contextlib import nullcontext

import pytest

from mindcraft_jax import MindCraftError, analyze, simulate
from mindcraft_jax.lab.teams.record import TeamRecord
from tests.lab.sim import stand_in
from tests.lab.sim.test_simulate import contents
from tests.lab.teams.pages import SMALL, Page

WORDS = ("--games", 8, "--plans", "authors", "--complexity", 2, 2, "--no-video", "--retries", 0)
PARTNER = "mindcraft_jax.sim:ScriptedPartner"


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    simulate(out := tmp_path_factory.mktemp("teams") / "scripts", 8, player1=PARTNER, **SMALL)
    return out


def endings(folder):
    return Counter(TeamRecord.load(folder).endings.values())


@pytest.mark.parametrize("failure", [(500, "down"), (403, "Access is prohibited")])
def test_a_team_whose_server_failed_is_not_ranked_until_the_rest_is_played(
    server, player, scripts, tmp_path, mindcraft, failure
):
    out = tmp_path / "model"
    server.respond = lambda body: failure if (out / "main_logs").exists() else stand_in.reply(body)
    command = ("simulate", out, *WORDS, "--player1", player, "--workers", 1)
    failed = mindcraft(*command)
    assert failed.code == 2 and "1 of 8" in failed.err and failure[1] in failed.err
    assert endings(out) == {"finished": 1, "missing": 7}

    page = Page(scripts, out)
    assert "not ranked" in page.verdict and "teams-differences" not in page.tables
    assert page.row("teams", Team="model (1 of 8 deals)")["Goal reached"] is None
    assert page.row("teams-endings", Missing=7)["Goal"] == 1
    assert not re.search(r"\bmodel (?!.*1 of 8)", page.verdict + page.document.title)
    for row in (row for rows in page.tables.values() for row in rows):
        assert "model" not in row.values() or "1 of 8" in row.values()

    server.respond = stand_in.reply
    assert mindcraft(*command).code == 0
    assert endings(out) == {"finished": 8} and "not ranked" not in Page(scripts, out).verdict


def test_the_page_of_one_corpus_says_which_deals_it_lacks(scripts, tmp_path):
    shutil.copytree(scripts, tmp_path / "team")
    for game in sorted((tmp_path / "team" / "main_logs").iterdir())[1:]:
        shutil.rmtree(game)
    assert "1 of 8" in str(analyze(tmp_path / "team", tmp_path / "out"))


def test_a_context_that_overflows_counts_against_the_model(server, player, scripts, tmp_path):
    def dither(body):
        """It plays the two deals with one tool, and in the others talks until the chat is too long."""
        prompt = body["messages"][-1]["content"]
        if "cannot lift" not in prompt:
            return stand_in.reply(body)
        too_long = prompt.count("] You: hm") >= 2
        return (400, "maximum context length") if too_long else '{"say": "hm", "action": "look"}'

    server.respond = dither
    simulate(tmp_path / "model", 8, player1=player, **SMALL)
    assert endings(tmp_path / "model") == {"finished": 2, "context limit": 6}
    page = Page(scripts, tmp_path / "model")
    assert page.row("teams", Team="model")["Goal reached"] == 0.25
    goal = page.row("teams-differences", Measure="Goal reached")
    assert goal["Difference"] == -0.75 and goal["95% over deals"][0] < -0.75 < goal["95% over deals"][1]


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ((403, "This key is prohibited"), "is prohibited"),
        ((403, "Forbidden"), "Forbidden"),
        ((400, "exceeds the available context size"), "context size"),
        ("I will fetch it", "I will fetch it"),
        ({"message": {"content": '{"say": "he'}, "finish_reason": "length"}, "max_tokens"),
    ],
)
def test_a_command_without_one_usable_reply_stops_early_and_blames_no_model(
    server, player, scripts, tmp_path, mindcraft, reply, shown
):
    server.respond = lambda body: reply
    failed = mindcraft("simulate", tmp_path / "model", *WORDS, "--player1", player)
    assert failed.code == 2 and shown in failed.err and "0 of 8 deals" in failed.err
    assert len(server.bodies) <= 8 + 3 and endings(tmp_path / "model") == {"missing": 8}
    assert re.search("0 of 8.*not ranked", Page(scripts, tmp_path / "model").verdict)
    if isinstance(reply, tuple):
        assert not list((tmp_path / "model").glob(".mindcraft-agents/replies*"))


def test_a_broken_servers_replies_do_not_count_once_it_is_mended(server, player, tmp_path):
    simulate(tmp_path / "untroubled", 8, player1=player, **SMALL)
    server.respond = lambda body: ""
    with pytest.raises(MindCraftError, match="could be used"):
        simulate(tmp_path / "mended", 8, player1=player, **SMALL)
    server.respond = stand_in.reply
    simulate(tmp_path / "mended", 8, player1=player, **SMALL)
    assert contents(tmp_path / "mended" / "main_logs") == contents(tmp_path / "untroubled" / "main_logs")


@pytest.mark.parametrize(("context", "is_cut"), [(1900, True), (2300, True), (9000, False)])
def test_a_seat_stops_if_its_server_cuts_the_prompt_at_once_or_in_mid_game(
    server, player, tmp_path, context, is_cut
):
    def tokens(body):
        return sum(len(message["content"]) for message in body["messages"]) // 3

    (rules := tmp_path / "rules.txt").write_text("Cooperate. " * 480)
    server.respond = lambda body: json.dumps({"say": "hm " * 60, "action": "look"})
    server.usage = lambda body: {"prompt_tokens": min(tokens(body), context)}
    with pytest.raises(MindCraftError, match="OLLAMA_CONTEXT_LENGTH") if is_cut else nullcontext():
        simulate(tmp_path / "model", 1, player1=player, rules=rules, max_requests=12, **SMALL)
    assert (tokens(server.bodies[0]) > context) == (context == 1900)
    assert is_cut or len(server.bodies) == 12 + 1


def test_refusals_count_against_a_model_only_if_the_user_says_so(server, player, scripts, tmp_path):
    server.respond = lambda body: (400, "flagged") if "now 0 s" in str(body) else stand_in.reply(body)
    with pytest.raises(MindCraftError, match="--keep-going"):
        simulate(tmp_path / "model", 2, player1=player, **SMALL)
    simulate(tmp_path / "model", 2, player1=player, keep_going=True, **SMALL)
    page = Page(scripts, tmp_path / "model")
    assert page.row("teams", Team="model")["Bad replies"] > 0
    assert (
        page.row("teams-other-conditions", Condition="Player 1 refused by the server")["model"]
        == "some prompts"
    )


@pytest.mark.parametrize(
    ("change", "condition", "value"),
    [
        ({"max_requests": 1}, "Player 1 request cap", "1"),
        ({"talk_budget": 500}, "Talk budget", "500, 500"),
        ({"complexity": (3, 3)}, "Complexity", "3, 3"),
        ({"parameters": {"seed": 7}}, "Player 1 parameters", "seed=7"),
    ],
)
def test_what_differs_between_two_teams_of_one_model_comes_first(player, tmp_path, change, condition, value):
    simulate(tmp_path / "usual", 1, player1=player, **SMALL)
    simulate(tmp_path / "changed", 1, player1=player, **SMALL | change)
    page = Page(tmp_path / "usual", tmp_path / "changed")
    assert page.document.parts[0].name == "teams-conditions"
    assert list(page.row("teams-conditions", Team="changed").items())[3:] == [(condition, value)]
    assert page.row("teams", Team="changed")["Conditions that differ"] == f"{condition}: {value}"
    assert condition in page.verdict and ("not ranked" in page.verdict) == (condition == "Complexity")
    ending = page.row("teams-endings", Team="changed")
    assert (ending["Request cap"], ending["Gave up"]) == ("max_requests" in change, 0)


def test_each_seat_can_have_its_own_prompt_and_settings(server, player, tmp_path, mindcraft):
    (rules := tmp_path / "rules.txt").write_text("Be brief.")
    both = ("--games", 1, "--no-video", "--player1", player, "--player2", player, "--max-requests", 2)
    own = ("--rules2", rules, "--set", "seed=1", "--set", "top_p=1", "--set2", "seed=2", "--max-requests1", 3)
    assert mindcraft("simulate", tmp_path / "own", *both, *own).code == 0
    sent = {
        (body["messages"][0]["content"] == "Be brief.", body["seed"], body["top_p"]) for body in server.bodies
    }
    assert sent == {(False, 1, 1), (True, 2, 1)}
    assert mindcraft("simulate", tmp_path / "own", *both).code == 2
    assert mindcraft("simulate", tmp_path / "same", *both).code == 0
    row = Page(tmp_path / "same", tmp_path / "own").row("teams-conditions", Team="own")
    assert row["Player 1 request cap"] == "3" and "Player 2 rules" in row and "Player 1 rules" not in row


def test_a_parameter_that_one_server_refused_is_a_difference(server, player, tmp_path):
    simulate(tmp_path / "cold", 1, player1=player, **SMALL)
    server.respond = lambda body: (400, "no temperature") if "temperature" in body else stand_in.reply(body)
    for _ in range(2):  # The second run sends nothing, and must not forget it.
        simulate(tmp_path / "warm", 1, player1=player, **SMALL)
    row = Page(tmp_path / "cold", tmp_path / "warm").row("teams-conditions", Team="warm")
    assert row["Player 1 refused by the server"] == "temperature"


@pytest.mark.parametrize("with_records", [True, False])
def test_two_teams_in_one_folder_are_not_pooled(scripts, tmp_path, mindcraft, with_records):
    simulate(tmp_path / "both" / "a", 1, player1=PARTNER, **SMALL)
    simulate(tmp_path / "both" / "b", 1, player1=PARTNER, talk_budget=3, **SMALL)
    for record in [] if with_records else list(tmp_path.rglob("team.json")):
        record.unlink()
    refused = mindcraft("analyze", scripts, tmp_path / "both", "--out", tmp_path / "out")
    assert refused.code == 2 and "more than one team" in refused.err and not (tmp_path / "out").exists()


def test_one_team_may_span_two_seeds_or_be_given_by_its_games_folder(scripts, tmp_path):
    for seed in (1, 2):
        simulate(tmp_path / "both" / str(seed), 2, seed=seed, player1=PARTNER, **SMALL)
    page = Page(scripts / "main_logs", tmp_path / "both")
    assert [(row["Deals"], row["Seed"]) for row in page.tables["teams-conditions"]] == [
        ("8 of 8", "0"),
        ("4 of 4", "1, 2"),
    ]


def test_deleting_the_lost_games_does_not_raise_a_score(player, scripts, tmp_path):
    simulate(tmp_path / "model", 3, player1=player, max_requests=6, **SMALL)
    for name, ending in TeamRecord.load(tmp_path / "model").endings.items():
        if ending != "finished":
            shutil.rmtree(tmp_path / "model" / "main_logs" / name)
    page = Page(scripts, tmp_path / "model")
    assert page.row("teams-differences", Measure="Goal reached")["Its mean"] == pytest.approx(2 / 3)
    assert any("1 game" in note and "absent" in note for note in page.document.notes)


def test_an_edited_player_does_not_carry_a_team_on(tmp_path, monkeypatch, mindcraft):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def play(games, body, *words):
        source = f"from mindcraft_jax.sim import ScriptedPartner\nclass P(ScriptedPartner):\n    {body}\n"
        (tmp_path / "mine.py").write_text(source)
        try:
            return mindcraft(
                "simulate", tmp_path / "out", "--games", games, "--no-video", "--player1", "mine:P", *words
            )
        finally:
            del sys.modules["mine"]

    assert [play(1, "patience = 1").code, play(2, "patience = 1  # a comment").code] == [0, 0]
    before = contents(tmp_path / "out")
    refused = play(3, "patience = 2")
    assert refused.code == 2 and "--allow-edits" in refused.err
    assert play(2, "patience = 2").code == 0 and contents(tmp_path / "out") == before
    assert play(3, "patience = 2", "--allow-edits").code == 0
    assert len(TeamRecord.load(tmp_path / "out").observed["Player 1 code"]) == 2


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda record: {"captain": "me"}, "in the way"),
        (lambda record: record | {"format_version": 2}, "Upgrade"),
        (lambda record: record | {"endings": {"a": "won"}}, "'won'"),
        (lambda record: record | {"endings": 3}, "damaged"),
    ],
)
def test_a_record_that_cannot_be_read_is_named_and_left_alone(scripts, tmp_path, edit, cause):
    path = shutil.copytree(scripts, tmp_path / "team") / "team.json"
    path.write_text(text := json.dumps(edit(json.loads(path.read_text()))))
    with pytest.raises(MindCraftError, match=cause):
        simulate(path.parent, 8, player1=PARTNER, **SMALL)
    with pytest.raises(MindCraftError, match=cause):
        Page(scripts, path.parent)
    assert path.read_text() == text


FAILURES = [
    (500, "down"),
    (429, "slow down"),
    (429, "insufficient_quota"),
    (403, "Forbidden"),
    (403, "Blocked by the guardrail"),
    (200, {"error": {"message": "The provider dropped the connection"}}),
    (200, ["no completion"]),
    {"message": {"content": None}, "finish_reason": None},
]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
@pytest.mark.parametrize("workers", [1, 4])
def test_under_random_failures_a_figure_is_that_of_an_untroubled_run_or_says_what_is_missing(
    server, player, scripts, tmp_path, seed, workers
):
    def play(home):
        simulate(home / "model", 6, player1=player, max_requests=7, retries=0, workers=workers, **SMALL)

    play(tmp_path / "untroubled")
    right = Page(scripts, tmp_path / "untroubled" / "model")
    assert set(endings(tmp_path / "untroubled" / "model")) == {"finished", "request cap"}
    attempts, failed_runs = Counter(), 0

    def fail_at_random(body):
        """The draw depends on the request, and not on the order in which threads send theirs."""
        attempts[str(body)] += 1
        rng = random.Random(f"{seed} {body} {attempts[str(body)]}")
        return rng.choice(FAILURES) if rng.random() < 0.15 else stand_in.reply(body)

    server.respond = fail_at_random
    while True:
        try:
            play(tmp_path)
            break
        except MindCraftError:
            failed_runs += 1
        page, played = Page(scripts, tmp_path / "model"), len(list(tmp_path.glob("model/main_logs/*")))
        assert played < 6 and f"{played} of 6" in page.verdict and "better" not in page.verdict
        for table in page.tables.keys() - {"teams-other-conditions"}:
            for row in page.tables[table]:
                assert row in right.tables[table] or f"{played} of 6" in str(row), table
    page = Page(scripts, tmp_path / "model")
    assert failed_runs and (page.tables, page.verdict) == (right.tables, right.verdict)
